//! Waking one thread or task that sleeps until there is something to do.

use std::task::{Context, Poll, Waker};

use super::Ordering::SeqCst;
use super::{AtomicU8, Condvar, Mutex};
use crate::base::clock::Instant;

const POKED: u8 = 1;
const URGED: u8 = 2;

/// Raising a signal that is already raised only reads it, so a hot path may do so every time.
#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicU8,
    task: Mutex<Option<Waker>>,
    condvar: Condvar,
}

impl Signal {
    /// Ends a [`sleep`](Self::sleep), but not a [`nap`](Self::nap).
    #[inline]
    pub fn poke(&self) {
        self.raise(POKED);
    }

    /// Ends a sleep or a nap.
    #[inline]
    pub fn urge(&self) {
        self.raise(POKED | URGED);
    }

    /// Lowers the signal, and returns whether it was raised. Look for work after this, and sleep after that.
    pub fn reset(&self) -> bool {
        self.raised.swap(0, SeqCst) != 0
    }

    pub fn sleep(&self) {
        self.condvar.wait_while(&mut self.task.lock(), |_| self.raised.load(SeqCst) == 0);
    }

    /// Returns false if the deadline came first.
    pub fn nap(&self, deadline: Instant) -> bool {
        let calm = |_: &mut _| self.raised.load(SeqCst) & URGED == 0;
        !self.condvar.wait_while_until(&mut self.task.lock(), calm, deadline).timed_out()
    }

    /// [`sleep`](Self::sleep) for a task. Whoever raises the signal then runs its waker, and so must hold no lock.
    pub fn poll(&self, context: &mut Context<'_>) -> Poll<()> {
        let _earlier = self.task.lock().replace(context.waker().clone());
        if self.raised.load(SeqCst) == 0 { Poll::Pending } else { Poll::Ready(()) }
    }

    #[inline]
    fn raise(&self, bits: u8) {
        if self.raised.load(SeqCst) & bits != bits {
            self.raised.fetch_or(bits, SeqCst);
            let task = self.task.lock().take();
            self.condvar.notify_all();
            task.into_iter().for_each(Waker::wake);
        }
    }
}
