//! The background work that keeps writers from waiting: segments, write-back and checkpoints.

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::step::Step;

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
        let target = if hurry { end } else { Lsn(end.0.saturating_sub(log.capacity() / 2)) };
        if pool.oldest_dirty() < target {
            // A whole batch, even if part of it is not yet due, as its syncs cost the same.
            return pool.write_older_than(end);
        }
        if hurry { pool.checkpoint(1) } else { Ok(Step::Idle) }
    }
}
