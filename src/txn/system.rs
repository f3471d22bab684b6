//! What all the transactions of one database share.

use super::counters::Counters;
use super::lock::{LockTable, Locker};
use super::options::Isolation;
use super::registry::Registry;
use super::undo::{TreeName, Undo, UndoLog};
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::ids::SpaceId;
use crate::base::sync::{Arc, CachePadded, RwLock, Signal};
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::storage::store::Store;

pub(crate) struct System {
    pub store: Store,
    pub registry: Registry,
    pub undo: Undo,
    pub locks: CachePadded<LockTable>,
    pub counters: Counters,
    /// The tablespaces of trees. An undo record that names another is about a table that is gone.
    pub spaces: RwLock<foldhash::HashMap<SpaceId, Arc<Space>>>,
    /// Wakes whoever runs purge in the background.
    pub purger: Arc<Signal>,
}

/// A transaction that an earlier run left. It stays active, and so keeps its rows locked, until it is rolled back.
pub(crate) type Unfinished = (Arc<Locker>, UndoLog);

impl System {
    pub fn open(store: Store) -> Result<(System, Vec<Unfinished>)> {
        let system_space = Space::open(&store, SpaceId::SYSTEM);
        let counters = Counters::open(&store, system_space.clone())?;
        let (undo, unfinished) = Undo::open(&store)?;
        let unfinished: Vec<_> = unfinished
            .into_iter()
            .map(|(id, log)| (Locker::new(id, Isolation::default(), Instant::now()), log))
            .collect();
        let registry = Registry::new(counters.next_trx(), unfinished.iter().map(|(locker, _)| locker.clone()));
        let spaces = RwLock::new([(SpaceId::SYSTEM, system_space)].into_iter().collect());
        let system =
            System { store, registry, undo, locks: Default::default(), counters, spaces, purger: Arc::default() };
        Ok((system, unfinished))
    }

    pub fn space(&self, id: SpaceId) -> Option<Arc<Space>> {
        self.spaces.read().get(&id).cloned()
    }

    /// The tree that an undo record names, unless it is gone.
    pub fn tree(&self, name: TreeName) -> Option<Tree> {
        Some(Tree::open(self.space(name.space)?, name.id, name.root))
    }
}
