//! How much a page has been used, which decides whether it is worth keeping.
//!
//! Two lookups make a page warm, and so do three scans. The many visits that one long piece of work pays to a page
//! would pass for that, so such work is done [`InPassing`], where no use counts.

use std::cell::Cell;

use crate::base::sync::{AtomicU8, Ordering::Relaxed};

const WARM: u8 = 3;

#[derive(Clone, Copy)]
pub(super) enum Use {
    Scan = 1,
    Lookup = 2,
}

#[derive(zerocopy::FromZeros)]
pub(super) struct Heat(AtomicU8);

impl Heat {
    /// A warm frame is only read.
    #[inline(always)]
    pub fn add(&self, how: Use) {
        let heat = self.0.load(Relaxed);
        if heat < WARM && !InPassing::is_current() {
            self.0.store(heat + how as u8, Relaxed);
        }
    }

    pub fn is_warm(&self) -> bool {
        self.0.load(Relaxed) >= WARM
    }

    /// Returns whether it was warm. Any use makes it so again.
    pub fn cool(&self) -> bool {
        self.is_warm().then(|| self.0.store(WARM - 1, Relaxed)).is_some()
    }

    pub fn make_warm(&self) {
        self.0.store(WARM, Relaxed);
    }

    pub fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}

thread_local! {
    static IS_PASSING: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, what its thread reads or writes pushes no page that is worth keeping out of the pool.
#[must_use]
pub(crate) struct InPassing {
    was_passing: bool,
}

impl InPassing {
    #[inline(always)]
    pub fn start() -> InPassing {
        InPassing { was_passing: IS_PASSING.replace(true) }
    }

    #[inline(always)]
    pub(super) fn is_current() -> bool {
        IS_PASSING.get()
    }
}

impl Drop for InPassing {
    #[inline(always)]
    fn drop(&mut self) {
        IS_PASSING.set(self.was_passing);
    }
}
