//! Letting one thread do a job for all who need it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot_core::{DEFAULT_UNPARK_TOKEN, FilterOp, ParkToken};

use crate::base::clock::Instant;

/// A rising position, and the right to advance it. Threads that need a position take the turn or wait for its holder.
#[derive(Default)]
pub(crate) struct Turn {
    taken: AtomicBool,
    reached: AtomicU64,
    /// One more than the position at which some waiter last undertook to watch the clock.
    timed: AtomicU64,
}

impl Turn {
    pub fn at(position: u64) -> Turn {
        Turn { taken: AtomicBool::new(false), reached: AtomicU64::new(position), timed: AtomicU64::new(0) }
    }

    #[inline]
    pub fn reached(&self) -> u64 {
        self.reached.load(SeqCst)
    }

    /// Returns the turn, or nothing once others have reached `target`.
    pub fn take_unless_reached(&self, target: u64) -> Option<Holder<'_>> {
        self.take_patiently(target, || None)
    }

    /// Like [`take_unless_reached`](Self::take_unless_reached), but leaves a free turn to others for as long as
    /// `patience` gives a deadline, which must be the same for all until the position moves. One waiter sleeps until
    /// then, and the rest until they are woken.
    #[allow(unsafe_code)]
    pub fn take_patiently(&self, target: u64, patience: impl Fn() -> Option<Instant>) -> Option<Holder<'_>> {
        let mut is_timer_at = None;
        loop {
            let (was_taken, position) = (self.taken.load(SeqCst), self.reached());
            if position >= target {
                return None;
            }
            let deadline = match if was_taken { None } else { patience() } {
                None if was_taken => None,
                None if self.taken.swap(true, SeqCst) => continue,
                None => return Some(Holder(self)).filter(|_| self.reached() < target),
                Some(deadline) => {
                    is_timer_at = (is_timer_at == Some(position)
                        || self.timed.swap(position + 1, SeqCst) != position + 1)
                        .then_some(position);
                    is_timer_at.map(|_| deadline)
                }
            };
            let should_park = || self.taken.load(SeqCst) == was_taken && self.reached() == position;
            // SAFETY: the key is this value's own address. The closures only load atomics: they neither panic nor park.
            unsafe {
                parking_lot_core::park(self.key(), should_park, || {}, |_, _| {}, ParkToken(target as usize), deadline)
            };
        }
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
        // The timer may have gone to sleep behind this holder, and the position need not have moved.
        self.0.timed.store(0, SeqCst);
        self.0.wake(1);
    }
}
