//! A read view: the transactions that had committed at one moment.

use crate::base::clock::Instant;
use crate::base::ids::TrxId;
use crate::base::sync::{Arc, OnceLock, Signal};

/// Commits are numbered in order, and a view sees the first so many. While it lives, purge keeps what it can read.
pub(crate) struct View {
    pub commits: u64,
    /// Every id below this is seen, and none from `end` on.
    first_hidden: u64,
    end: u64,
    hidden: Box<[TrxId]>, // Sorted.
    pub(super) taken: Instant,
    on_drop: OnceLock<Arc<Signal>>,
}

impl View {
    pub(super) fn new(commits: u64, end: u64, mut hidden: Box<[TrxId]>) -> View {
        hidden.sort_unstable();
        let first_hidden = hidden.first().map_or(end, |id| id.get());
        View { commits, first_hidden, end, hidden, taken: Instant::now(), on_drop: OnceLock::new() }
    }

    /// The view of a dirty read. It keeps nothing from purge.
    pub fn everything() -> &'static View {
        static EVERYTHING: OnceLock<View> = OnceLock::new();
        EVERYTHING.get_or_init(|| View::new(u64::MAX, u64::MAX, Box::default()))
    }

    #[inline(always)]
    pub fn sees_everything(&self) -> bool {
        self.first_hidden == u64::MAX
    }

    #[inline(always)]
    pub fn sees(&self, writer: TrxId) -> bool {
        writer.get() < self.first_hidden || writer.get() < self.end && self.hidden.binary_search(&writer).is_err()
    }

    /// Pokes `signal` when the last reader lets go.
    pub fn poke_when_dropped(&self, signal: &Arc<Signal>) {
        self.on_drop.get_or_init(|| signal.clone());
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.on_drop.get().inspect(|signal| signal.poke());
    }
}
