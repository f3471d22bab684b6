//! The lock table: a sharded hash of queues, and the ranges beside it.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use smallvec::SmallVec;

use super::locker::Locker;
use super::mode::LockMode;
use super::queue::{LockName, Purpose, Queue, Request};
use super::ranges::{Passage, Ranges};
use super::wait::{Blocked, Waiting, Waits};
use crate::base::ids::TreeId;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::{Arc, AtomicBool, CachePadded, Mutex, Signal};
use crate::storage::btree::KeyRange;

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
    pub(super) ranges: Ranges,
    /// Held to search for a deadlock. It describes the last one found.
    pub(super) last_deadlock: CachePadded<Mutex<Option<String>>>,
    pub waits: CachePadded<Waits>,
}

/// What a transaction wants of one key.
#[derive(Clone, Copy)]
pub(crate) struct Ask {
    pub mode: LockMode,
    /// The lock is to stay. Otherwise the request only waits for the key to be free, as before a write.
    pub keeps: bool,
    /// It will make the key live, which a gap lock forbids.
    pub inserts: bool,
    /// It will wait its turn. Otherwise it is refused at once.
    pub waits: bool,
}

impl Ask {
    pub fn to_keep(mode: LockMode) -> Ask {
        Ask { mode, keeps: true, inserts: false, waits: true }
    }
}

impl Default for LockTable {
    fn default() -> LockTable {
        let shards = (0..SHARDS).map(|_| CachePadded::default()).collect();
        LockTable {
            shards,
            ranges: Ranges::default(),
            last_deadlock: CachePadded::default(),
            waits: CachePadded::default(),
        }
    }
}

/// What stands in a request's way.
enum Obstacle {
    Queue(Option<Arc<Signal>>),
    RangeOf(Arc<Locker>, Passage),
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

    /// Asks for a lock. `writer` is the entry's writer, if that is another transaction and is active.
    #[inline]
    pub fn request(
        &self,
        me: &Arc<Locker>,
        tree: TreeId,
        key: &[u8],
        ask: Ask,
        writer: Option<Arc<Locker>>,
    ) -> Option<Blocked> {
        let is_trivial = !ask.keeps
            && writer.is_none()
            && !self.ranges.may_have(tree)
            && !self.shard(tree, key).occupied.load(Relaxed);
        if is_trivial { None } else { self.request_in_queue(me, LockName::new(tree, key), ask, writer) }
    }

    fn request_in_queue(
        &self,
        me: &Arc<Locker>,
        name: LockName,
        ask: Ask,
        writer: Option<Arc<Locker>>,
    ) -> Option<Blocked> {
        // One who will not wait has no need of the writer's lock in the table, where it would outgrow any budget.
        if writer.is_some() && !ask.waits {
            return Some(Blocked { queue: name.clone(), about: name, ask, signal: None });
        }
        loop {
            let obstacle = self.with_queue(&name, |queue| {
                writer
                    .iter()
                    .for_each(|writer| make_explicit(queue, writer, &name, LockMode::Exclusive, Purpose::Write));
                self.try_grant(queue, me, &name, ask)
            })?;
            let (queue, signal) = match obstacle {
                Obstacle::Queue(signal) => (name.clone(), signal),
                Obstacle::RangeOf(_, _) if !ask.waits => (name.clone(), None),
                Obstacle::RangeOf(owner, passage) => {
                    match self.queue_for_end(me, &owner, Some((name.clone(), passage))) {
                        Some(signal) => (LockName::end_of(owner.id), Some(signal)),
                        None => continue,
                    }
                }
            };
            return Some(Blocked { about: name, ask, queue, signal });
        }
    }

    fn try_grant(&self, queue: &mut Queue, me: &Arc<Locker>, name: &LockName, ask: Ask) -> Option<Obstacle> {
        let holds = queue.holds(me.id, ask.mode);
        if !holds && queue.would_block(me.id, ask.mode) {
            return Some(Obstacle::Queue(ask.waits.then(|| enqueue(queue, me, name, ask.mode, None))));
        }
        // A provisional grant is only the queue's consent. The holder before it may have kept the key in a range.
        let has_it = holds && queue.holds_for_good(me.id, ask.mode);
        let passage = Passage { locks: (!has_it).then_some(ask.mode), inserts: ask.inserts };
        if !name.key.is_empty()
            && let Some(owner) = self.ranges.blockers(me.id, name, passage).pop()
        {
            return Some(Obstacle::RangeOf(owner, passage));
        }
        if ask.keeps {
            self.keep(queue, me, name, ask.mode);
        }
        None
    }

    /// Asks to wait until `owner` ends, which keeps nobody else waiting.
    pub fn request_end(&self, me: &Arc<Locker>, owner: &Arc<Locker>) -> Option<Blocked> {
        let (signal, queue) = (self.queue_for_end(me, owner, None)?, LockName::end_of(owner.id));
        Some(Blocked { about: queue.clone(), ask: Ask::to_keep(LockMode::Shared), queue, signal: Some(signal) })
    }

    /// Queues until `owner` ends, unless it has.
    fn queue_for_end(
        &self,
        me: &Arc<Locker>,
        owner: &Arc<Locker>,
        barred: Option<(LockName, Passage)>,
    ) -> Option<Arc<Signal>> {
        let name = LockName::end_of(owner.id);
        self.with_queue(&name, |queue| {
            make_explicit(queue, owner, &name, LockMode::Exclusive, Purpose::Kept);
            queue.would_block(me.id, LockMode::Shared).then(|| enqueue(queue, me, &name, LockMode::Shared, barred))
        })
    }

    fn keep(&self, queue: &mut Queue, me: &Arc<Locker>, name: &LockName, mode: LockMode) {
        if queue.granted_to(me.id).any(|request| request.purpose == Purpose::Kept && request.mode.covers(mode)) {
            return;
        }
        let mut state = me.state.lock();
        if !name.key.is_empty() && !state.spend(name.key.len()) {
            drop(state);
            return self.ranges.stretch(me, name, mode);
        }
        if let Some(request) = queue.granted_to(me.id).find(|request| request.mode == mode) {
            request.purpose = Purpose::Kept;
            return;
        }
        state.requested.push(name.clone());
        queue.add_granted(me.clone(), mode, Purpose::Kept);
    }

    /// Keeps others from inserting into `gap`, which must lie within a leaf that the caller has latched.
    pub fn lock_gap(&self, me: &Arc<Locker>, tree: TreeId, gap: KeyRange) {
        if !gap.is_empty() {
            self.ranges.lock_gap(me, tree, gap);
        }
    }

    /// Turns another transaction's note of an intention into a lock in the table's queue.
    pub fn make_intention_explicit(&self, owner: &Arc<Locker>, table: TreeId) {
        if let Some(mode) = owner.intention_on(table) {
            let name = LockName::table(table);
            self.with_queue(&name, |queue| make_explicit(queue, owner, &name, mode, Purpose::Kept));
        }
    }

    /// Decides about the lock that a wait granted, now that the caller has tried again, and perhaps `wrote` the entry.
    pub fn settle(&self, me: &Locker, waited: &Blocked, wrote: bool) {
        let stands_for_write = wrote && waited.ask.mode == LockMode::Exclusive && waited.queue == waited.about;
        self.withdraw(&waited.queue, |request| {
            let is_provisional =
                request.owner.id == me.id && request.granted && request.purpose == Purpose::Provisional;
            if is_provisional && stands_for_write {
                request.purpose = Purpose::Write;
            }
            is_provisional && !stands_for_write
        });
    }

    /// Keeps a row locked whose change is being undone, under its leaf's latch.
    pub fn keep_after_undo(&self, me: &Arc<Locker>, name: &LockName) {
        self.with_queue(name, |queue| self.keep(queue, me, name, LockMode::Exclusive));
    }

    /// Gives up a lock that stood for a write, which is being undone.
    pub fn release_after_undo(&self, me: &Locker, name: &LockName) {
        self.withdraw(name, |request| request.owner.id == me.id && request.purpose == Purpose::Write);
    }

    /// The transaction must no longer be active, so that nobody finds an implicit lock of its afterwards.
    pub fn release_all(&self, me: &Locker) {
        let mut state = me.state.lock();
        if !state.ranges_in.is_empty() {
            // Whoever still finds a range must be able to wait for the end.
            let trees = std::mem::take(&mut state.ranges_in);
            drop(state);
            trees.into_iter().for_each(|tree| self.ranges.release(me.id, tree));
            state = me.state.lock();
        }
        state.ended = true;
        let (requested, wants_whole) = (std::mem::take(&mut state.requested), std::mem::take(&mut state.wants_whole));
        drop(state);
        requested.iter().for_each(|name| self.withdraw(name, |request| request.owner.id == me.id));
        wants_whole.iter().for_each(|wanted| _ = wanted.fetch_sub(1, SeqCst));
    }

    /// Removes requests, and wakes those who can then go on.
    pub(super) fn withdraw(&self, name: &LockName, mut goes: impl FnMut(&mut Request) -> bool) {
        let mut granted = SmallVec::<[_; 1]>::new();
        self.with_queue(name, |queue| {
            queue.0.retain(|request| !goes(request));
            queue.grant(|owner| granted.extend(owner.state.lock().waiting.take()));
        });
        granted.iter().for_each(|waiting| waiting.signal.urge());
    }
}

/// Enters a lock that `owner` has in some other form, unless it has ended.
fn make_explicit(queue: &mut Queue, owner: &Arc<Locker>, name: &LockName, mode: LockMode, purpose: Purpose) {
    let mut state = owner.state.lock();
    if !state.ended && !queue.holds_for_good(owner.id, mode) {
        state.requested.push(name.clone());
        queue.add_granted(owner.clone(), mode, purpose);
    }
}

fn enqueue(
    queue: &mut Queue,
    me: &Arc<Locker>,
    name: &LockName,
    mode: LockMode,
    barred: Option<(LockName, Passage)>,
) -> Arc<Signal> {
    queue.0.push(Request { owner: me.clone(), mode, purpose: Purpose::Provisional, granted: false });
    let mut state = me.state.lock();
    state.requested.push(name.clone());
    state.waiting.insert(Box::new(Waiting::new(name.clone(), mode, barred))).signal.clone()
}
