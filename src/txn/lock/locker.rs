//! A transaction, as other transactions see it.

use smallvec::SmallVec;

use super::mode::LockMode;
use super::queue::LockName;
use super::wait::Waiting;
use crate::base::clock::Instant;
use crate::base::ids::{TreeId, TrxId};
use crate::base::limits::LOCK_BUDGET;
use crate::base::sync::{Arc, AtomicU64, AtomicUsize, Mutex, OnceLock, Ordering::SeqCst};
use crate::txn::options::Isolation;

pub(crate) struct Locker {
    pub id: TrxId,
    pub isolation: Isolation,
    pub started: Instant,
    /// How many changes a rollback would undo.
    pub changes: AtomicU64,
    /// The cycle that it was rolled back to break.
    pub deadlock: OnceLock<String>,
    pub(super) state: Mutex<LockerState>,
}

#[derive(Default)]
pub(super) struct LockerState {
    /// It is giving up its locks, and takes no more.
    pub ended: bool,
    pub cancelled: bool,
    /// The name of each of its requests. Some may have been withdrawn.
    pub requested: Vec<LockName>,
    /// How much of its budget it has spent.
    spent: usize,
    /// The trees in which it holds ranges.
    pub ranges_in: Vec<TreeId>,
    /// Its intention locks on tables that nobody wanted whole. Whoever later does makes them explicit.
    pub intentions: SmallVec<[(TreeId, LockMode); 3]>,
    /// The counts that it has raised, of those who want a table whole.
    pub wants_whole: Vec<Arc<AtomicUsize>>,
    pub waiting: Option<Box<Waiting>>,
}

impl LockerState {
    /// Pays for one more separate lock, if the budget allows. A long key counts as several.
    pub fn spend(&mut self, key_len: usize) -> bool {
        let allowed = self.spent < LOCK_BUDGET;
        self.spent += usize::from(allowed) * (1 + key_len / 64);
        allowed
    }
}

impl Locker {
    pub fn new(id: TrxId, isolation: Isolation, started: Instant) -> Arc<Locker> {
        Arc::new(Locker {
            id,
            isolation,
            started,
            changes: 0.into(),
            deadlock: OnceLock::new(),
            state: Mutex::default(),
        })
    }

    /// Takes an intention lock by noting it, unless someone wants the table whole.
    pub fn note_intention(&self, table: TreeId, mode: LockMode, wanted_whole: &AtomicUsize) -> bool {
        let mut state = self.state.lock();
        let free = wanted_whole.load(SeqCst) == 0;
        state.intentions.extend(free.then_some((table, mode)));
        free
    }

    /// Sends others' intention locks on a table through its queue until this transaction ends. It comes before the look
    /// for those already noted.
    pub fn want_whole(&self, wanted_whole: &Arc<AtomicUsize>) {
        wanted_whole.fetch_add(1, SeqCst);
        self.state.lock().wants_whole.push(wanted_whole.clone());
    }

    /// The strongest intention that it has noted on a table.
    pub fn intention_on(&self, table: TreeId) -> Option<LockMode> {
        self.state.lock().intentions.iter().rfind(|(noted, _)| *noted == table).map(|&(_, mode)| mode)
    }

    pub fn is_cancelled(&self) -> bool {
        self.state.lock().cancelled
    }

    /// Ends its wait for a lock, and any later one.
    pub fn cancel(&self) {
        let mut state = self.state.lock();
        state.cancelled = true;
        state.waiting.iter().for_each(|waiting| waiting.signal.urge());
    }
}
