//! Admission: what a thread must have before it takes its first latch.
//!
//! A1. The threads that hold several latches are few enough that the pool always has a frame for each.
//! A2. Every admitted writer's largest possible record fits in the log's segments.
//! A3. So nobody waits for frames or log that only its own latches stand in the way of. A thread asks for admission only
//!     while it holds no latch and no earlier admission.

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::sync::{AtomicU64, Backoff, CachePadded, Mutex, MutexGuard, Ordering::SeqCst};
use crate::storage::redo::frame::MAX_PAYLOAD;

/// The most latches that one thread holds at once.
pub(crate) const MAX_LATCHES: usize = 6;
/// The largest frame, and the seals that it can lead to.
const LOG_PER_WRITER: u64 = MAX_PAYLOAD as u64 + 1024;
/// Keeps the log that all writers together need within what the control file can list in the smallest segments.
const MAX_THREADS: usize = 1024;

const ONE_THREAD: u64 = 1;
const ONE_WRITER: u64 = 1 << 31;
const FROZEN: u64 = 1 << 63;

pub(super) struct Admission {
    /// Admitted threads, how many of them write, and whether writers are held back.
    state: CachePadded<AtomicU64>,
    max_threads: AtomicU64,
    /// Held while frozen.
    gate: Mutex<()>,
}

impl Admission {
    pub fn new(frames: usize) -> Admission {
        Admission { state: CachePadded::default(), max_threads: threads_for(frames).into(), gate: Mutex::new(()) }
    }

    /// Follows the pool to a new size. Returns once no more threads are admitted than that has frames for.
    pub fn resize(&self, frames: usize) {
        self.max_threads.store(threads_for(frames), SeqCst);
        self.enter(ONE_THREAD);
    }

    /// Returns the place, and the state with it counted.
    #[inline]
    fn enter(&self, weight: u64) -> (Permit<'_>, u64) {
        let mut backoff = Backoff::default();
        loop {
            let state = self.state.fetch_add(weight, SeqCst) + weight;
            let permit = Permit { admission: self, weight };
            if state % ONE_WRITER <= self.max_threads.load(SeqCst) {
                return (permit, state);
            }
            drop(permit);
            backoff.wait();
        }
    }
}

fn threads_for(frames: usize) -> u64 {
    (frames / (2 * MAX_LATCHES)).min(MAX_THREADS) as u64
}

fn writers(state: u64) -> u64 {
    (state & !FROZEN) / ONE_WRITER
}

/// The right to hold several latches.
pub(crate) struct Permit<'a> {
    admission: &'a Admission,
    weight: u64,
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.admission.state.fetch_sub(self.weight, SeqCst);
    }
}

/// The right to hold several latches, and to commit one mini-transaction.
pub(crate) struct Room<'a> {
    pub store: &'a Store,
    _permit: Permit<'a>,
}

/// No page changes while this lives.
pub(crate) struct Frozen<'a> {
    admission: &'a Admission,
    _gate: MutexGuard<'a, ()>,
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.admission.state.fetch_and(!FROZEN, SeqCst);
    }
}

impl Store {
    #[inline]
    pub fn permit(&self) -> Permit<'_> {
        self.admission.enter(ONE_THREAD).0
    }

    #[inline]
    pub fn room(&self) -> Result<Room<'_>> {
        loop {
            let (permit, state) = self.admission.enter(ONE_THREAD + ONE_WRITER);
            self.health.writable()?;
            let (log, needed) = (self.log(), (writers(state) + 1) * LOG_PER_WRITER);
            let end = log.end();
            let age = end.0.saturating_sub(log.checkpoint().0);
            let has_room =
                end.0 + needed <= log.prepared().0 && age <= log.capacity() && !self.is_write_back_overdue(end);
            if state & FROZEN == 0 && has_room {
                if log.is_running_out(end) || self.is_write_back_due(end) {
                    self.pool.cleaner.urge();
                } else {
                    self.pool.cleaner.poke();
                }
                return Ok(Room { store: self, _permit: permit });
            }
            drop(permit);
            self.make_room(needed)?;
        }
    }

    /// Does what the cleaner has not got to.
    #[cold]
    fn make_room(&self, needed: u64) -> Result<()> {
        drop(self.admission.gate.lock());
        self.pause_for_write_back()?;
        let log = self.log();
        let prepared = log.prepared();
        if log.end().0 + needed <= prepared.0 {
            return Ok(());
        }
        match log.extend(prepared) {
            // A checkpoint frees a segment to reuse. Failing that, a crowd can take turns in what is left.
            Err(Error::DiskFull { .. }) => self.checkpoint().and_then(|()| log.extend(prepared)).or_else(|error| {
                let fits_one = log.end().0 + 2 * LOG_PER_WRITER <= log.prepared().0;
                if fits_one && matches!(error, Error::DiskFull { .. }) { Ok(()) } else { Err(error) }
            }),
            extended => extended,
        }
    }

    /// Whether some mini-transaction may be under way.
    pub fn has_writers(&self) -> bool {
        writers(self.admission.state.load(SeqCst)) > 0
    }

    pub fn is_frozen(&self) -> bool {
        self.admission.state.load(SeqCst) & FROZEN != 0
    }

    /// Holds back new mini-transactions, and waits for those under way.
    pub fn freeze(&self) -> Frozen<'_> {
        let frozen = Frozen { _gate: self.admission.gate.lock(), admission: &self.admission };
        self.admission.state.fetch_or(FROZEN, SeqCst);
        let mut backoff = Backoff::default();
        while self.has_writers() {
            backoff.wait();
        }
        frozen
    }
}
