//! The background work that keeps writers from waiting: segments, write-back and checkpoints.

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::step::Step;
use crate::base::sync::Ordering::Relaxed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// Write back only what the log's size calls for, so that a page absorbs many changes for each write.
    Busy,
    /// Writes have stopped, so write everything back.
    Quiet,
}

impl Store {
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
        if pool.launder()?.progressed() || pool.checkpoint(log.capacity() / 16)?.progressed() {
            return Ok(Step::Progress);
        }
        match hurry {
            true if pool.oldest_dirty() < end => pool.write_older_than(end),
            true => pool.checkpoint(1),
            false if self.is_write_back_due(end) => self.write_back_in_step_with(end),
            false => Ok(Step::Idle),
        }
    }

    #[inline]
    pub(super) fn is_write_back_due(&self, end: Lsn) -> bool {
        end.0 >= self.next_write_back.load(Relaxed)
    }

    /// Writes a batch, and spaces the next so that all dirty pages would go within twice the log that is left. Pages
    /// that were dirtied together then do not come due together, and the log settles at about two thirds full.
    fn write_back_in_step_with(&self, end: Lsn) -> Result<Step> {
        let (capacity, pool) = (self.log().capacity(), &self.pool);
        let age = end.0.saturating_sub(pool.oldest_dirty().0);
        let left = (capacity / 8 * 7).saturating_sub(age);
        let spacing = 2 * left * pool.batch_pages() as u64 / pool.dirty_pages().max(1) as u64;
        self.next_write_back.store(end.0 + spacing.min(capacity / 16), Relaxed);
        if age > capacity / 4 { pool.write_older_than(end) } else { Ok(Step::Idle) }
    }
}
