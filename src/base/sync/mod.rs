//! Locks, atomics and parking. The engine takes them from here alone, so that a model checker can replace them.

mod backoff;
mod latch;
mod signal;
mod turn;

pub(crate) use arc_swap::{ArcSwapOption, Guard as Loaded};
pub(crate) use backoff::Backoff;
pub(crate) use crossbeam_utils::CachePadded;
pub(crate) use latch::{Latch, Version};
pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
pub(crate) use signal::Signal;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use std::sync::{Arc, OnceLock, Weak, mpsc};
pub(crate) use std::thread;
pub(crate) use turn::Turn;

/// Runs a closure when it is dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// A small number that tells this thread from the others, to spread them over stripes.
#[inline]
pub(crate) fn thread_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed) % (1 << 16);
    }
    NUMBER.with(|number| *number)
}

#[cfg(test)]
mod tests;
