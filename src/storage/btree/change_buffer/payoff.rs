//! Whether buffering pays for one tree. It does not if its leaves are read before their changes have gathered.

use crate::base::sync::{AtomicU32, Ordering::Relaxed};

/// A merge of fewer changes than this has saved less than buffering them cost.
const BREAK_EVEN: u32 = 2;
/// So many changes short of breaking even, on balance, start a pause.
const MAX_LOSS: u32 = 256;
/// How many changes go directly to their leaves before buffering is tried again.
const PAUSE: u32 = 16 * 1024;

/// Updates may race, and be lost.
#[derive(Default)]
pub(super) struct Payoff {
    loss: AtomicU32,
    paused_for: AtomicU32,
}

impl Payoff {
    /// Whether to buffer a change that could be.
    pub fn admits(&self) -> bool {
        self.paused_for.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
    }

    /// A merge that nobody was waiting for counts only in favour.
    pub fn note_merge(&self, changes: u32, on_access: bool) {
        let cost = if on_access { BREAK_EVEN } else { 1 };
        let loss = (self.loss.load(Relaxed) + cost).saturating_sub(changes);
        self.loss.store(loss % MAX_LOSS, Relaxed);
        if loss >= MAX_LOSS {
            self.paused_for.store(PAUSE, Relaxed);
        }
    }
}
