//! Which transactions are active, which have committed, and the views that follow from that.
//!
//! V1. A commit counts as soon as it is logged. Write transactions see it from then on.
//! V2. It is published, in order, once it and all before it are as durable as each asked to be. Snapshots see only
//!     published commits.
//! V3. The horizon is the oldest view that anyone holds, or could still take. It only moves forward.

use std::collections::VecDeque;

use super::lock::Locker;
use super::options::{Durability, Isolation};
use super::view::View;
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::ids::{Lsn, TrxId};
use crate::base::sync::{Arc, AtomicU64, CachePadded, Mutex, Ordering, Weak};
use crate::storage::redo::Log;

pub(crate) struct Registry {
    state: CachePadded<Mutex<State>>,
    /// No transaction below this is active.
    oldest_active: CachePadded<AtomicU64>,
    /// The first id of this run.
    first_id: u64,
    /// How many of this run's commit records purge has passed.
    purged: CachePadded<AtomicU64>,
}

/// How many transactions of this run are at each stage.
pub(crate) struct Census {
    pub active: u64,
    pub logged: u64,
    pub unpurged: u64,
}

#[derive(Default)]
struct State {
    next_id: u64,
    active: VecDeque<Arc<Locker>>, // By id.
    unpublished: VecDeque<TrxId>,  // In the order of their commits.
    /// What it takes to publish every commit so far.
    all: Ticket,
    newest_commit: Lsn,
    /// The commits that have a record.
    logged: u64,
    latest: Views,
    published: Views,
}

/// What must happen before the first so many commits can be published.
#[derive(Clone, Copy, Default)]
#[must_use]
pub(crate) struct Ticket {
    commits: u64,
    write: Lsn,
    sync: Lsn,
}

impl Ticket {
    fn covering(mut self, lsn: Lsn, durability: Durability) -> Ticket {
        match durability {
            Durability::Sync => self.sync = self.sync.max(lsn),
            Durability::Write => self.write = self.write.max(lsn),
            Durability::Lazy => {}
        }
        self
    }
}

/// The views of one kind, which readers share until something commits.
#[derive(Default)]
struct Views {
    current: Option<Arc<View>>,
    taken: VecDeque<Weak<View>>, // Oldest first.
}

impl Views {
    fn remember(&mut self, view: View) -> Arc<View> {
        if self.taken.len() == self.taken.capacity() {
            self.taken.retain(|view| view.strong_count() > 0);
            self.taken.reserve(self.taken.len());
        }
        let view = Arc::new(view);
        self.taken.push_back(Arc::downgrade(&view));
        self.current.insert(view).clone()
    }

    fn oldest(&self) -> Option<Arc<View>> {
        self.taken.iter().find_map(Weak::upgrade)
    }

    /// The oldest, unless only this cache has it.
    fn oldest_held(&self) -> Option<Arc<View>> {
        self.oldest().filter(|view| {
            Arc::strong_count(view) > 2 || self.current.as_ref().is_none_or(|current| !Arc::ptr_eq(current, view))
        })
    }
}

impl State {
    fn published_commits(&self) -> u64 {
        self.all.commits - self.unpublished.len() as u64
    }

    fn active_ids(&self) -> impl Iterator<Item = TrxId> {
        self.active.iter().map(|locker| locker.id)
    }

    fn position(&self, id: TrxId) -> Option<usize> {
        self.active.binary_search_by_key(&id, |locker| locker.id).ok()
    }

    #[inline]
    fn published_view(&mut self) -> Arc<View> {
        self.published.current.clone().unwrap_or_else(|| {
            let hidden = self.active_ids().chain(self.unpublished.iter().copied()).collect();
            self.published.remember(View::new(self.published_commits(), self.next_id, hidden))
        })
    }
}

impl Registry {
    /// `unfinished` are the transactions that an earlier run left, all below `next_id`.
    pub fn new(next_id: u64, unfinished: impl Iterator<Item = Arc<Locker>>) -> Registry {
        let mut state = State { next_id, active: unfinished.collect(), ..State::default() };
        state.active.make_contiguous().sort_by_key(|locker| locker.id);
        let oldest_active = AtomicU64::new(state.active_ids().next().map_or(next_id, TrxId::get)).into();
        Registry { state: Mutex::new(state).into(), oldest_active, first_id: next_id, purged: CachePadded::default() }
    }

    pub fn begin(&self, isolation: Isolation) -> Arc<Locker> {
        let started = Instant::now();
        let mut state = self.state.lock();
        let locker = Locker::new(TrxId::new(state.next_id).expect("ids start at one"), isolation, started);
        state.next_id += 1;
        state.active.push_back(locker.clone());
        locker
    }

    /// The transaction `id`, if it has neither committed nor finished rolling back.
    #[inline]
    pub fn active(&self, id: TrxId) -> Option<Arc<Locker>> {
        if id.get() < self.oldest_active.load(Ordering::Acquire) {
            return None;
        }
        let state = self.state.lock();
        state.position(id).map(|at| state.active[at].clone())
    }

    pub fn all_active(&self) -> Vec<Arc<Locker>> {
        self.state.lock().active.iter().cloned().collect()
    }

    /// Ends a transaction that has left nothing in any page.
    pub fn forget(&self, id: TrxId) {
        self.deactivate(&mut self.state.lock(), id);
    }

    /// Ends a transaction whose commit record ends at `lsn`. One without a record waits only for what it may have seen.
    pub fn commit(&self, id: TrxId, lsn: Option<Lsn>, durability: Durability) -> Ticket {
        let mut state = self.state.lock();
        state.logged += u64::from(lsn.is_some());
        let lsn = lsn.unwrap_or(state.newest_commit);
        self.deactivate(&mut state, id);
        state.unpublished.push_back(id);
        state.newest_commit = state.newest_commit.max(lsn);
        state.all = Ticket { commits: state.all.commits + 1, ..state.all.covering(lsn, durability) };
        let (ticket, _stale) = (state.all, state.latest.current.take());
        drop(state);
        ticket
    }

    fn deactivate(&self, state: &mut State, id: TrxId) {
        let at = state.position(id).expect("a transaction ends once");
        state.active.remove(at);
        if at == 0 {
            self.oldest_active.store(state.active_ids().next().map_or(state.next_id, TrxId::get), Ordering::Release);
        }
    }

    /// Purge has passed the commit record of `id`.
    pub fn note_purged(&self, id: TrxId) {
        self.purged.fetch_add((id.get() >= self.first_id).into(), Ordering::Relaxed);
    }

    pub fn census(&self) -> Census {
        let state = self.state.lock();
        let unpurged = state.logged.saturating_sub(self.purged.load(Ordering::Relaxed));
        Census { active: state.active.len() as u64, logged: state.logged, unpurged }
    }

    /// The ticket of one who has only read: every commit so far, as durable as its own would have been.
    pub fn ticket(&self, durability: Durability) -> Ticket {
        let state = self.state.lock();
        state.all.covering(state.newest_commit, durability)
    }

    /// Waits for the log, and publishes the ticket's commits.
    pub fn publish(&self, log: &Log, ticket: Ticket) -> Result<()> {
        log.sync_to(ticket.sync)?;
        log.write_to(ticket.write)?;
        let mut state = self.state.lock();
        let count = ticket.commits.saturating_sub(state.published_commits()) as usize;
        state.unpublished.drain(..count);
        let _stale = state.published.current.take_if(|_| count > 0);
        drop(state);
        Ok(())
    }

    /// The view of every commit.
    pub fn latest_view(&self) -> Arc<View> {
        let mut state = self.state.lock();
        state.latest.current.clone().unwrap_or_else(|| {
            let view = View::new(state.all.commits, state.next_id, state.active_ids().collect());
            state.latest.remember(view)
        })
    }

    #[inline]
    pub fn published_view(&self) -> Arc<View> {
        self.state.lock().published_view()
    }

    /// When the oldest view that someone holds was taken, and how many commits it does not see.
    pub fn oldest_held(&self) -> Option<(Instant, u64)> {
        let state = self.state.lock();
        let held = [state.published.oldest_held(), state.latest.oldest_held()].into_iter().flatten();
        held.min_by_key(|view| (view.commits, view.taken)).map(|view| (view.taken, state.all.commits - view.commits))
    }

    /// No reader, now or later, sees less than this.
    pub fn horizon(&self) -> Arc<View> {
        let mut state = self.state.lock();
        let held = [state.published.oldest(), state.latest.oldest()];
        held.into_iter().flatten().fold(state.published_view(), |a, b| if b.commits < a.commits { b } else { a })
    }
}
