//! The background work that keeps writers from waiting: segments, write-back and checkpoints.
//!
//! Write-back is paced by the log. Each step of it lets the log grow by a stride, which shrinks as the log fills. The
//! cleaner keeps that allowance a little ahead. Writers who catch up with it wait for one step, or take it themselves.
//! So they are slowed by pauses that come more and more often, and none is longer than a batch.

use super::Store;
use crate::base::clock::Instant;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::step::Step;
use crate::base::sync::{AtomicU64, Ordering::Relaxed, Turn};
use crate::storage::redo::Log;

/// No sync of the log has much more than this to write, even if no commit asks for one.
const LONGEST_STRIDE: u64 = 4 << 20;
/// Past this, writers also wait for the sake of the pages that recovery would read.
const MOST_BATCHES_BEHIND: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// Write back only what the log's size calls for, so that a page absorbs many changes for each write.
    Busy,
    /// Writes have stopped, so write everything back.
    Quiet,
}

pub(crate) struct Pacer {
    /// How far writers may take the log. The holder of the turn takes the next step.
    allowance: Turn,
    /// How far ahead of the log's end the cleaner keeps that.
    lead: u64,
    /// The last checkpoint that an event told of.
    announced: AtomicU64,
    pub pauses: AtomicU64,
    pub paused_nanos: AtomicU64,
}

impl Pacer {
    pub(super) fn new(log: &Log) -> Pacer {
        let (lead, (pauses, paused_nanos)) = (log.capacity() / 32, Default::default());
        let allowance = Turn::at(log.end().0 + lead + lead.min(LONGEST_STRIDE));
        Pacer { allowance, lead, announced: log.end().0.into(), pauses, paused_nanos }
    }
}

impl Store {
    #[inline]
    pub(super) fn is_write_back_due(&self, end: Lsn) -> bool {
        end.0 + self.pacer.lead > self.pacer.allowance.reached() || self.pool.batches_behind() > 0
    }

    #[inline]
    pub(super) fn is_write_back_overdue(&self, end: Lsn) -> bool {
        end.0 > self.pacer.allowance.reached() || self.pool.batches_behind() > MOST_BATCHES_BEHIND
    }

    /// Does the most pressing piece of work.
    pub fn clean(&self, pace: Pace) -> Result<Step> {
        let (log, pool) = (self.log(), &self.pool);
        let (end, prepared) = (log.end(), log.prepared());
        let mut hurry = pace == Pace::Quiet;
        if log.is_running_out(end) {
            match log.extend(prepared) {
                Err(Error::DiskFull { .. }) => hurry = true, // A checkpoint frees a segment.
                extended => return extended.map(|()| Step::Progress),
            }
        }
        let is_due = self.is_write_back_due(end);
        if is_due {
            self.step_write_back()?;
        }
        if pool.launder()?.progressed() | pool.checkpoint_if_due()?.progressed() | is_due {
            return Ok(Step::Progress);
        }
        match hurry {
            true if pool.oldest_dirty() < end => pool.write_older_than(end),
            true => pool.checkpoint(),
            false => Ok(Step::Idle),
        }
    }

    /// Holds up a writer that has got ahead of write-back.
    pub(super) fn pause_for_write_back(&self) -> Result<()> {
        let (log, pool, start) = (self.log(), &self.pool, Instant::now());
        let end = log.end();
        if end.0 > log.checkpoint().0 + log.capacity() {
            // Pacing stays clear of this, unless the oldest page is always latched or the log has been made smaller.
            let _ = (pool.write_older_than(end)?, pool.checkpoint()?);
        } else if !self.is_write_back_overdue(end) {
            return Ok(());
        }
        self.step_write_back()?;
        self.pacer.pauses.fetch_add(1, Relaxed);
        self.pacer.paused_nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        Ok(())
    }

    /// Takes a step, or waits for the one that is under way.
    fn step_write_back(&self) -> Result<()> {
        let (Pacer { allowance, lead, .. }, allowed) = (&*self.pacer, self.pacer.allowance.reached());
        let Some(turn) = allowance.take_unless_reached(allowed + 1) else { return Ok(()) };
        let (log, pool, end) = (self.log(), &self.pool, self.log().end());
        let (stride, longest) = (self.stride(end), LONGEST_STRIDE.min(*lead));
        if stride <= longest || pool.batches_behind() > 0 {
            let _ = pool.write_older_than(end)?;
        }
        log.sync_to(Lsn(end.0.saturating_sub(LONGEST_STRIDE)))?;
        let _ = pool.checkpoint_if_due()?;
        let end = log.end().0;
        turn.advance((allowed.clamp(end, end + lead) + stride.min(longest)).max(allowed + 1));
        Ok(())
    }

    /// The log between two batches, such that all dirty pages would go within twice the log that is left. Pages that
    /// were dirtied together then do not come due together, and what is left never runs out.
    fn stride(&self, end: Lsn) -> u64 {
        let (capacity, pool) = (self.log().capacity(), &self.pool);
        let age = end.0.saturating_sub(pool.oldest_dirty().0);
        let left = (capacity / 4 * 3).saturating_sub(age).max(capacity / 128);
        2 * left * pool.batch_pages() as u64 / pool.dirty_pages().max(pool.batch_pages()) as u64
    }

    /// Emits an event if the checkpoint has moved. Checkpoints are made under locks, and the caller of this holds none.
    pub fn announce_checkpoint(&self) {
        let (lsn, end) = (self.log().checkpoint().0, self.log().end().0);
        if self.pacer.announced.fetch_max(lsn, Relaxed) < lsn {
            let dirty_pages = self.pool.dirty_pages();
            tracing::debug!(target: "rowlock::checkpoint", lsn, age = end - lsn, dirty_pages, "checkpoint");
        }
    }
}
