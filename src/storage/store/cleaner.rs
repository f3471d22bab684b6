//! The background work that keeps writers from waiting: segments, write-back and checkpoints.

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::step::Step;
use crate::base::sync::Ordering::SeqCst;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// Write back only what the log's size calls for, so that a page absorbs many changes for each write.
    Busy,
    /// Writes have stopped, so write everything back.
    Quiet,
}

impl Store {
    /// Asks the cleaner for a checkpoint at or past `lsn`, the end of some mini-transaction.
    pub fn want_checkpoint(&self, lsn: Lsn) {
        self.wanted_checkpoint.fetch_max(lsn.0, SeqCst);
        self.pool.cleaner.urge();
    }

    /// Does the most pressing piece of work.
    pub fn clean(&self, pace: Pace) -> Result<Step> {
        let (log, pool) = (self.log(), &self.pool);
        let (end, prepared) = (log.end(), log.prepared());
        let mut wanted = Lsn(self.wanted_checkpoint.load(SeqCst));
        if log.is_running_out(end) {
            match log.extend(prepared) {
                Err(Error::DiskFull { .. }) => wanted = end, // A checkpoint frees a segment.
                extended => return extended.map(|()| Step::Progress),
            }
        }
        if pool.launder()?.progressed() || pool.checkpoint(log.capacity() / 16)?.progressed() {
            return Ok(Step::Progress);
        }
        let hurry = pace == Pace::Quiet || wanted > log.checkpoint();
        let target = if pace == Pace::Quiet { end } else { wanted.max(Lsn(end.0.saturating_sub(log.capacity() / 2))) };
        if pool.oldest_dirty() < target {
            // A whole batch, even if part of it is not yet due, as its syncs cost the same.
            return pool.write_older_than(end);
        }
        if hurry { pool.checkpoint(1) } else { Ok(Step::Idle) }
    }
}
