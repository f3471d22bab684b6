//! Counting the pool's hits without slowing them.

use std::cell::Cell;

use crate::base::sync::{AtomicU64, CachePadded, Ordering::Relaxed, thread_number};

const STRIPES: usize = 16;
/// A prime, so that a thread which uses two pools in turn does not always report to the same.
const BATCH: u32 = 251;

/// Each thread counts by itself, and reports a batch at a time to the pool that it is using then.
#[derive(Default)]
pub(super) struct Hits([CachePadded<AtomicU64>; STRIPES]);

impl Hits {
    #[inline(always)]
    pub fn count(&self) {
        thread_local! {
            static UNTIL_REPORT: Cell<u32> = const { Cell::new(BATCH) };
        }
        if UNTIL_REPORT.replace(UNTIL_REPORT.get().wrapping_sub(1)) == 1 {
            UNTIL_REPORT.set(BATCH);
            self.report();
        }
    }

    #[cold]
    fn report(&self) {
        self.0[thread_number() % STRIPES].fetch_add(BATCH.into(), Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|stripe| stripe.load(Relaxed)).sum()
    }
}
