//! Letting one thread do a job for all who need it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot_core::{DEFAULT_UNPARK_TOKEN, FilterOp, ParkToken};

/// A rising position, and the right to advance it. Threads that need a position take the turn or wait for its holder.
#[derive(Default)]
pub(crate) struct Turn {
    taken: AtomicBool,
    reached: AtomicU64,
}

impl Turn {
    pub fn at(position: u64) -> Turn {
        Turn { taken: AtomicBool::new(false), reached: AtomicU64::new(position) }
    }

    #[inline]
    pub fn reached(&self) -> u64 {
        self.reached.load(SeqCst)
    }

    /// Returns the turn, or nothing once others have reached `target`.
    #[allow(unsafe_code)]
    pub fn take_unless_reached(&self, target: u64) -> Option<Holder<'_>> {
        while self.reached() < target {
            if !self.taken.swap(true, SeqCst) {
                let holder = Holder(self);
                return (self.reached() < target).then_some(holder);
            }
            let should_park = || self.taken.load(SeqCst) && self.reached() < target;
            // SAFETY: the key is this value's own address. The closures only load atomics: they neither panic nor park.
            unsafe {
                parking_lot_core::park(self.key(), should_park, || {}, |_, _| {}, ParkToken(target as usize), None)
            };
        }
        None
    }

    /// Wakes the waiters whose position is reached, and up to `others` more.
    #[allow(unsafe_code)]
    fn wake(&self, mut others: usize) {
        // Tokens are truncated positions, which are close enough together to compare by their difference.
        let filter = |ParkToken(target)| {
            if (self.reached() as usize).wrapping_sub(target).cast_signed() >= 0 {
                FilterOp::Unpark
            } else if others > 0 {
                others -= 1;
                FilterOp::Unpark
            } else {
                FilterOp::Skip
            }
        };
        // SAFETY: the key is this value's own address. The closures neither panic nor park.
        unsafe { parking_lot_core::unpark_filter(self.key(), filter, |_| DEFAULT_UNPARK_TOKEN) };
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(&self.reached).addr()
    }
}

/// Dropping it wakes the waiters that are satisfied, and one more to take the next turn.
pub(crate) struct Holder<'a>(&'a Turn);

impl Holder<'_> {
    pub fn advance(&self, position: u64) {
        self.0.reached.store(position, SeqCst);
    }
}

impl Drop for Holder<'_> {
    fn drop(&mut self) {
        self.0.taken.store(false, SeqCst);
        self.0.wake(1);
    }
}
