//! Filling a commit group.
//!
//! The threads that one sync wakes tend to commit again at once. If the next sync started without them, committers
//! would split into two groups that take turns, and each would wait for two syncs. So it is led by whoever makes the
//! group as large as the last, or else starts half a sync's time after the last one ended.

use crate::base::clock::{Duration, Instant};
use crate::base::sync::{AtomicU64, AtomicUsize, Ordering::Relaxed};

pub(super) struct Gathering {
    /// Threads that have asked for a sync since the last one started.
    arrived: AtomicUsize,
    /// The last group, and those that arrived during its sync.
    expected: AtomicUsize,
    sync_nanos: AtomicU64,
    /// When to stop waiting, in nanoseconds from `origin`.
    deadline: AtomicU64,
    origin: Instant,
}

impl Default for Gathering {
    fn default() -> Gathering {
        let (arrived, expected, sync_nanos, deadline) = Default::default();
        Gathering { arrived, expected, sync_nanos, deadline, origin: Instant::now() }
    }
}

impl Gathering {
    pub fn arrive(&self) {
        self.arrived.fetch_add(1, Relaxed);
    }

    /// Until when the next sync should wait for more committers, if it should.
    pub fn patience(&self) -> Option<Instant> {
        let is_short = self.arrived.load(Relaxed) < self.expected.load(Relaxed);
        is_short
            .then(|| self.origin + Duration::from_nanos(self.deadline.load(Relaxed)))
            .filter(|&deadline| Instant::now() < deadline)
    }

    /// Runs a group's `sync`.
    pub fn lead<T, E>(&self, sync: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let (group, start) = (self.arrived.swap(0, Relaxed), self.origin.elapsed());
        let result = sync()?;
        let end = self.origin.elapsed();
        // One stalled sync must not make the next group patient.
        let nanos = ((end - start).as_nanos() as u64).min(2 * self.sync_nanos.load(Relaxed) + 50_000);
        self.sync_nanos.store(nanos, Relaxed);
        self.deadline.store(end.as_nanos() as u64 + nanos / 2, Relaxed);
        self.expected.store(group + self.arrived.load(Relaxed), Relaxed);
        Ok(result)
    }
}
