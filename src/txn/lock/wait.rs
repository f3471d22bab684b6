//! Waiting for a lock.

use super::locker::Locker;
use super::mode::LockMode;
use super::queue::{LockName, Queue};
use super::ranges::Passage;
use super::report::LockInfo;
use super::table::{Ask, LockTable};
use crate::base::clock::{self, Duration, Instant};
use crate::base::error::Error;
use crate::base::health::Health;
use crate::base::sync::{Arc, AtomicU64, AtomicUsize, Ordering::Relaxed, Signal};

/// A request that was not granted. Release every latch, and pass it to [`LockTable::wait`].
#[must_use]
pub(crate) struct Blocked {
    pub about: LockName,
    pub ask: Ask,
    /// Where it waits: in the key's own queue, or for the end of a transaction whose range is in its way.
    pub(super) queue: LockName,
    /// Absent if it would not wait.
    pub(super) signal: Option<Arc<Signal>>,
}

impl Blocked {
    /// Whether a range is in its way, rather than a lock on the key.
    pub fn is_by_range(&self) -> bool {
        self.queue != self.about
    }
}

/// Why a wait ended without the lock.
pub(crate) enum Refusal {
    Unavailable,
    Deadlock(String),
    Timeout { blocked_by: Vec<u64> },
    Cancelled,
    Stopped(Error),
}

/// Counts of waits. Only a thread that sleeps writes to them.
#[derive(Default)]
pub(crate) struct Waits {
    asleep: AtomicUsize,
    pub ended: AtomicU64,
    pub nanos: AtomicU64,
    pub deadlocks: AtomicU64,
    pub timeouts: AtomicU64,
}

impl Waits {
    fn sleep(&self, since: Instant, signal: &Signal, timeout: Duration) {
        self.asleep.fetch_add(1, Relaxed);
        signal.nap(clock::deadline(timeout));
        self.asleep.fetch_sub(1, Relaxed);
        self.ended.fetch_add(1, Relaxed);
        self.nanos.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    }
}

#[derive(Clone)]
pub(super) struct Waiting {
    pub queue: LockName,
    pub mode: LockMode,
    /// What it wants, if ranges are in its way. It waits for all their owners, though it queues for one at a time.
    pub barred: Option<(LockName, Passage)>,
    pub signal: Arc<Signal>,
    /// What it waits for, in words. Without it, it has yet to search for a deadlock, and so is part of none.
    pub info: Option<LockInfo>,
    /// When it finished that search.
    pub asleep_since: Option<Instant>,
    /// The cycle that it has been chosen to break.
    pub victim_of: Option<String>,
}

impl Waiting {
    pub fn new(queue: LockName, mode: LockMode, barred: Option<(LockName, Passage)>) -> Waiting {
        Waiting { queue, mode, barred, signal: Arc::default(), info: None, asleep_since: None, victim_of: None }
    }
}

impl LockTable {
    /// Sleeps until the request is granted. After `Ok`, try again and then [`settle`](Self::settle).
    pub fn wait(
        &self,
        me: &Arc<Locker>,
        blocked: &Blocked,
        info: LockInfo,
        timeout: Duration,
        health: &Health,
    ) -> Result<(), Refusal> {
        let signal = blocked.signal.as_ref().ok_or(Refusal::Unavailable)?;
        let _watch = health.watch(signal);
        let mut state = me.state.lock();
        if let Some(waiting) = &mut state.waiting {
            waiting.info = Some(info);
        }
        let (has_other_locks, cancelled) = (state.requested.len() > 1 || !state.ranges_in.is_empty(), state.cancelled);
        drop(state);
        if !cancelled && health.writable().is_ok() {
            // To close a cycle it must be waited for. Whoever queues behind it from now on will search through it.
            let is_last = |queue: &mut Queue| queue.0.last().is_some_and(|last| last.owner.id == me.id);
            if has_other_locks || !self.with_queue(&blocked.queue, is_last) {
                self.break_cycles(me);
            }
            let since = Instant::now();
            me.state.lock().waiting.iter_mut().for_each(|waiting| waiting.asleep_since = Some(since));
            self.waits.sleep(since, signal, timeout);
        }
        let blocked_by = self.wait_of(me).map(|wait| wait.blocked_by).unwrap_or_default();
        let Some(waiting) = self.give_up(me, blocked) else { return Ok(()) };
        health.writable().map_err(Refusal::Stopped)?;
        Err(match waiting.victim_of {
            Some(cycle) => {
                self.waits.deadlocks.fetch_add(1, Relaxed);
                Refusal::Deadlock(me.deadlock.get_or_init(|| cycle).clone())
            }
            None if me.is_cancelled() => Refusal::Cancelled,
            None => {
                self.waits.timeouts.fetch_add(1, Relaxed);
                Refusal::Timeout { blocked_by }
            }
        })
    }

    /// Withdraws the request, unless it has been granted.
    fn give_up(&self, me: &Locker, blocked: &Blocked) -> Option<Box<Waiting>> {
        me.state.lock().waiting.as_ref()?;
        let mut withdrawn = None;
        self.withdraw(&blocked.queue, |request| {
            let is_waiting = request.owner.id == me.id && !request.granted;
            is_waiting.then(|| withdrawn = me.state.lock().waiting.take());
            is_waiting
        });
        withdrawn
    }

    /// How many transactions are asleep on a lock.
    pub fn waits(&self) -> usize {
        self.waits.asleep.load(Relaxed)
    }

    /// What a transaction is waiting for and whom, unless it is running or is about to give up.
    pub(super) fn blockers_of(&self, waiter: &Locker) -> Option<(Box<Waiting>, Vec<Arc<Locker>>)> {
        let waiting = waiter.state.lock().waiting.clone().filter(|waiting| waiting.victim_of.is_none())?;
        let blockers = self.with_queue(&waiting.queue, |queue| {
            waiter.state.lock().waiting.as_ref().filter(|now| Arc::ptr_eq(&now.signal, &waiting.signal))?;
            Some(match &waiting.barred {
                Some((name, passage)) => self.ranges.blockers(waiter.id, name, *passage),
                None => queue.blockers(waiter.id, waiting.mode),
            })
        })?;
        Some((waiting, blockers))
    }
}
