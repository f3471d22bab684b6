//! A transaction, as other transactions see it.

use smallvec::SmallVec;

use super::queue::{LockName, Mode};
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::{Arc, Mutex, Signal};

pub(crate) struct Locker {
    pub id: TrxId,
    pub(super) state: Mutex<LockerState>,
}

#[derive(Default)]
pub(super) struct LockerState {
    /// It is giving up its locks, and takes no more.
    pub ended: bool,
    /// The name of every request that it has made. Some may have been withdrawn.
    pub requested: Vec<LockName>,
    /// The tables in which it locks or writes rows. This is a shared lock on each, until someone needs it explicit.
    pub tables: SmallVec<[TreeId; 4]>,
    pub waiting: Option<Waiting>,
}

#[derive(Clone)]
pub(super) struct Waiting {
    pub name: LockName,
    pub mode: Mode,
    /// How much it would have to undo.
    pub weight: u64,
    pub signal: Arc<Signal>,
    /// The cycle that it has been chosen to break.
    pub victim_of: Option<String>,
}

impl Locker {
    pub fn new(id: TrxId) -> Arc<Locker> {
        Arc::new(Locker { id, state: Mutex::default() })
    }

    /// Notes the use of a table, unless someone wants it exclusively. They say so before they look for notes.
    pub fn note_table(&self, table: TreeId, is_wanted: impl FnOnce() -> bool) -> bool {
        let mut state = self.state.lock();
        let free = !is_wanted();
        state.tables.extend(free.then_some(table));
        free
    }

    pub fn uses_table(&self, table: TreeId) -> bool {
        self.state.lock().tables.contains(&table)
    }
}
