//! Waiting for a table to change.

use crate::base::clock::{self, Duration};
use crate::base::error::Result;
use crate::base::health::Health;
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Mutex, OnDrop, Ordering::SeqCst, Signal};

#[derive(Default)]
pub(crate) struct Watch {
    version: AtomicU64,
    has_waiters: AtomicBool,
    waiters: Mutex<Vec<Arc<Signal>>>,
}

impl Watch {
    pub fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    /// Comes after the change is published, so that whoever wakes can see it.
    #[inline]
    pub fn announce(&self) {
        self.version.fetch_add(1, SeqCst);
        if self.has_waiters.load(SeqCst) {
            let waiters = self.waiters.lock().clone();
            waiters.iter().for_each(|waiter| waiter.urge());
        }
    }

    /// Returns false if the version is still `seen` after `timeout`.
    pub fn wait(&self, seen: u64, timeout: Duration, health: &Health) -> Result<bool> {
        let (signal, deadline) = (Arc::<Signal>::default(), clock::deadline(timeout));
        let _waiting = (health.watch(&signal), self.enlist(&signal));
        while self.version() == seen && health.writable().is_ok() && signal.nap(deadline) {
            signal.reset();
        }
        if self.version() == seen { health.writable().map(|()| false) } else { Ok(true) }
    }

    pub async fn changed(&self, seen: u64, health: &Health) -> Result<()> {
        let signal = Arc::<Signal>::default();
        let _waiting = (health.watch(&signal), self.enlist(&signal));
        while self.version() == seen {
            health.writable()?;
            std::future::poll_fn(|context| signal.poll(context)).await;
            signal.reset();
        }
        Ok(())
    }

    fn enlist<'a>(&'a self, signal: &'a Arc<Signal>) -> impl Drop + 'a {
        self.change_waiters(|waiters| waiters.push(signal.clone()));
        OnDrop(|| self.change_waiters(|waiters| waiters.retain(|waiter| !Arc::ptr_eq(waiter, signal))))
    }

    fn change_waiters(&self, change: impl FnOnce(&mut Vec<Arc<Signal>>)) {
        let mut waiters = self.waiters.lock();
        change(&mut waiters);
        self.has_waiters.store(!waiters.is_empty(), SeqCst);
    }
}
