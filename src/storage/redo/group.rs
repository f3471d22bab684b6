//! Filling a commit group.
//!
//! The threads that one sync wakes tend to commit again at once. If the next sync started without them, committers
//! would split into two groups that take turns, and each would wait for two syncs. So a leader first gives them a
//! moment, which is short beside a sync.

use crate::base::clock::{Duration, Instant};
use crate::base::sync::{AtomicU64, AtomicUsize, Ordering::Relaxed, thread};

#[derive(Default)]
pub(super) struct Gathering {
    /// Threads that have asked for a sync since the last one started.
    arrived: AtomicUsize,
    /// The last group, and those that arrived during its sync.
    expected: AtomicUsize,
    sync_nanos: AtomicU64,
}

impl Gathering {
    pub fn arrive(&self) {
        self.arrived.fetch_add(1, Relaxed);
    }

    /// Waits for the group to fill, and runs its `sync`.
    pub fn lead<T>(&self, sync: impl FnOnce() -> T) -> T {
        let is_full = || self.arrived.load(Relaxed) >= self.expected.load(Relaxed);
        let mut start = Instant::now();
        let deadline = start + Duration::from_nanos(self.sync_nanos.load(Relaxed) / 2);
        while !is_full() && start < deadline {
            thread::yield_now();
            start = Instant::now();
        }
        let group = self.arrived.swap(0, Relaxed);
        let result = sync();
        // One stalled sync must not make the next leader patient.
        let nanos = (start.elapsed().as_nanos() as u64).min(2 * self.sync_nanos.load(Relaxed) + 50_000);
        self.sync_nanos.store(nanos, Relaxed);
        self.expected.store(group + self.arrived.load(Relaxed), Relaxed);
        result
    }
}
