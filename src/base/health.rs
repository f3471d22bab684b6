//! Whether the engine still runs, and why not.

use super::error::{Error, Result};
use super::sync::{Arc, AtomicU8, Mutex, OnDrop, OnceLock, Ordering, Signal, thread};

const RUNNING: u8 = 0;
const READ_ONLY: u8 = 1;
const HALTED: u8 = 2;

/// Only ever gets worse: from running, to refusing writes, to refusing everything.
#[derive(Default)]
pub(crate) struct Health {
    state: AtomicU8,
    cause: OnceLock<Arc<Error>>,
    closed: OnceLock<()>,
    watchers: Mutex<foldhash::HashMap<usize, Arc<Signal>>>,
}

impl Health {
    #[inline]
    pub fn writable(&self) -> Result<()> {
        if self.state.load(Ordering::SeqCst) == RUNNING { Ok(()) } else { Err(self.refusal()) }
    }

    #[inline]
    pub fn readable(&self) -> Result<()> {
        if self.is_readable() { Ok(()) } else { Err(self.refusal()) }
    }

    #[inline(always)]
    pub fn is_readable(&self) -> bool {
        self.state.load(Ordering::SeqCst) < HALTED
    }

    /// Refuses writes from now on, because what the disk holds is no longer known. Returns the refusal.
    pub fn stop(&self, cause: Error) -> Error {
        self.cause.get_or_init(|| Arc::new(cause));
        self.worsen(READ_ONLY);
        self.refusal()
    }

    /// Refuses reads too, because pages in memory may be half changed.
    pub fn halt(&self, during: &'static str) {
        self.cause.get_or_init(|| Arc::new(Error::Panicked { during }));
        self.worsen(HALTED);
    }

    pub fn close(&self) {
        self.closed.get_or_init(|| ());
        self.worsen(HALTED);
    }

    /// Halts the engine if a panic unwinds past the result.
    pub fn halt_on_panic(&self, during: &'static str) -> impl Drop {
        let unwinding_already = thread::panicking();
        OnDrop(move || {
            if thread::panicking() && !unwinding_already {
                self.halt(during);
            }
        })
    }

    /// Urges `signal` if the engine stops before the result is dropped. Check the health after this, and then sleep.
    pub fn watch(&self, signal: &Arc<Signal>) -> impl Drop {
        let key = Arc::as_ptr(signal).addr();
        self.watchers.lock().insert(key, signal.clone());
        OnDrop(move || drop(self.watchers.lock().remove(&key)))
    }

    fn worsen(&self, state: u8) {
        self.state.fetch_max(state, Ordering::SeqCst);
        let watchers: Vec<_> = self.watchers.lock().values().cloned().collect();
        watchers.iter().for_each(|signal| signal.urge());
    }

    #[cold]
    fn refusal(&self) -> Error {
        match (self.closed.get(), self.cause.get()) {
            (None, Some(cause)) => Error::Stopped { cause: cause.clone() },
            _ => Error::Closed,
        }
    }
}
