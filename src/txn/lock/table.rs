//! The lock table: a sharded hash of queues.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use smallvec::SmallVec;

use super::locker::{Locker, Waiting};
use super::queue::{LockName, Mode, Queue, Request};
use crate::base::clock::{self, Duration};
use crate::base::error::Error;
use crate::base::health::Health;
use crate::base::ids::TreeId;
use crate::base::sync::{Arc, AtomicBool, AtomicUsize, CachePadded, Mutex, Ordering::Relaxed, Signal};

const SHARDS: usize = 128;
/// An empty shard with room for more than this gives its memory back.
const KEPT_CAPACITY: usize = 64;

type Queues = foldhash::HashMap<LockName, Queue>;

#[derive(Default)]
struct Shard {
    /// The leaf's latch orders a request against a writer's look at this.
    occupied: AtomicBool,
    queues: Mutex<Queues>,
}

pub(crate) struct LockTable {
    shards: Box<[CachePadded<Shard>]>,
    pub(super) deadlock_search: Mutex<()>,
    waits: AtomicUsize,
}

/// A queued request. Release every latch, and pass it to [`LockTable::wait`].
#[must_use]
pub(crate) struct Wait {
    pub name: LockName,
    signal: Arc<Signal>,
}

/// Why a wait ended without the lock.
pub(crate) enum Refusal {
    Deadlock(String),
    Timeout,
    Stopped(Error),
}

impl Default for LockTable {
    fn default() -> LockTable {
        let shards = (0..SHARDS).map(|_| CachePadded::default()).collect();
        LockTable { shards, deadlock_search: Mutex::new(()), waits: 0.into() }
    }
}

impl LockTable {
    #[inline]
    fn shard(&self, tree: TreeId, key: &[u8]) -> &Shard {
        &self.shards[foldhash::quality::FixedState::default().hash_one((tree, key)) as usize % SHARDS]
    }

    /// Runs `work` on a lock's queue, which exists only while it has requests.
    pub(super) fn with_queue<T>(&self, name: &LockName, work: impl FnOnce(&mut Queue) -> T) -> T {
        let shard = self.shard(name.tree, &name.key);
        let mut queues = shard.queues.lock();
        let mut entry = match queues.entry(name.clone()) {
            Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(Queue::default()),
        };
        let result = work(entry.get_mut());
        if entry.get().0.is_empty() {
            entry.remove();
        }
        if queues.is_empty() && queues.capacity() > KEPT_CAPACITY {
            *queues = Queues::default();
        }
        shard.occupied.store(!queues.is_empty(), Relaxed);
        result
    }

    /// Asks for a lock that stays until the transaction ends. `writer` is the entry's writer, if that is active.
    pub fn lock(&self, me: &Arc<Locker>, name: LockName, mode: Mode, writer: Option<Arc<Locker>>) -> Option<Wait> {
        self.request(me, name, mode, writer, true)
    }

    /// Asks to write an entry, which is then its own lock. Unless it must wait, the request leaves no trace.
    #[inline]
    pub fn clear_to_write(
        &self,
        me: &Arc<Locker>,
        tree: TreeId,
        key: &[u8],
        writer: Option<Arc<Locker>>,
    ) -> Option<Wait> {
        if writer.is_none() && !self.shard(tree, key).occupied.load(Relaxed) {
            return None;
        }
        self.request(me, LockName::new(tree, key), Mode::Exclusive, writer, false)
    }

    /// Makes explicit a lock that `owner` has in some other form, unless it has ended.
    pub fn make_explicit(&self, owner: Arc<Locker>, name: &LockName, mode: Mode) {
        self.with_queue(name, |queue| make_explicit(queue, owner, name, mode));
    }

    fn request(
        &self,
        me: &Arc<Locker>,
        name: LockName,
        mode: Mode,
        writer: Option<Arc<Locker>>,
        keep: bool,
    ) -> Option<Wait> {
        let signal = self.with_queue(&name, |queue| {
            if let Some(writer) = writer {
                make_explicit(queue, writer, &name, Mode::Exclusive);
            }
            if keep {
                queue.keep(me.id);
            }
            let blocked = queue.would_block(me.id, mode);
            if queue.holds(me.id, mode) || !blocked && !keep {
                return None;
            }
            queue.0.push(Request { owner: me.clone(), mode, granted: !blocked, implicit: !keep });
            let mut state = me.state.lock();
            state.requested.push(name.clone());
            let waiting = || Waiting { name: name.clone(), mode, weight: 0, signal: Arc::default(), victim_of: None };
            blocked.then(|| state.waiting.insert(waiting()).signal.clone())
        });
        signal.map(|signal| Wait { name, signal })
    }

    /// Sleeps until the request is granted. `weight` is how much the transaction would have to undo.
    pub fn wait(
        &self,
        me: &Arc<Locker>,
        wait: &Wait,
        weight: u64,
        timeout: Duration,
        health: &Health,
    ) -> Result<(), Refusal> {
        // A transaction that has no other lock cannot close a cycle. Whoever waits for it later will search.
        let may_close_cycle = {
            let mut state = me.state.lock();
            state.waiting.iter_mut().for_each(|waiting| waiting.weight = weight);
            state.requested.len() > 1
        };
        if may_close_cycle {
            self.break_cycles(me);
        }
        let _watch = health.watch(&wait.signal);
        self.waits.fetch_add(1, Relaxed);
        let deadline = clock::deadline(timeout);
        if health.writable().is_ok() {
            wait.signal.nap(deadline);
        }
        self.waits.fetch_sub(1, Relaxed);
        if me.state.lock().waiting.is_none() {
            return Ok(());
        }
        let mut withdrawn = None;
        self.withdraw(&wait.name, |request| {
            let is_waiting = request.owner.id == me.id && !request.granted;
            is_waiting.then(|| withdrawn = me.state.lock().waiting.take());
            is_waiting
        });
        match (withdrawn, health.writable()) {
            (None, _) => Ok(()),
            (_, Err(error)) => Err(Refusal::Stopped(error)),
            (Some(waiting), _) => Err(waiting.victim_of.map_or(Refusal::Timeout, Refusal::Deadlock)),
        }
    }

    /// How many transactions are asleep on a lock.
    pub fn waits(&self) -> usize {
        self.waits.load(Relaxed)
    }

    /// Gives up a lock that stood for a write, which has been undone.
    pub fn release_implicit(&self, me: &Locker, name: &LockName) {
        self.withdraw(name, |request| request.owner.id == me.id && request.implicit);
    }

    /// The transaction must no longer be active, so that nobody finds an implicit lock of its afterwards.
    pub fn release_all(&self, me: &Locker) {
        let mut state = me.state.lock();
        state.ended = true;
        let requested = std::mem::take(&mut state.requested);
        drop(state);
        requested.iter().for_each(|name| self.withdraw(name, |request| request.owner.id == me.id));
    }

    fn withdraw(&self, name: &LockName, mut goes: impl FnMut(&Request) -> bool) {
        let mut granted = SmallVec::<[_; 1]>::new();
        self.with_queue(name, |queue| {
            queue.0.retain(|request| !goes(request));
            queue.grant(|owner| granted.extend(owner.state.lock().waiting.take().map(|waiting| waiting.signal)));
        });
        granted.iter().for_each(|signal: &Arc<Signal>| signal.urge());
    }
}

fn make_explicit(queue: &mut Queue, owner: Arc<Locker>, name: &LockName, mode: Mode) {
    let mut state = owner.state.lock();
    if !state.ended && !queue.holds(owner.id, mode) {
        state.requested.push(name.clone());
        drop(state);
        queue.0.insert(0, Request { owner, mode, granted: true, implicit: true });
    }
}
