//! What all the transactions of one database share.

use super::counters::{Counters, MAX_ID};
use super::lock::{LockTable, Locker};
use super::options::Isolation;
use super::registry::Registry;
use super::undo::{Medium, TreeName, Undo, UndoLog};
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::{Arc, CachePadded, OnceLock, RwLock, Signal};
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::storage::store::Store;

pub(crate) struct System {
    pub store: Store,
    pub registry: Registry,
    pub undo: Undo,
    /// Made with the first temporary table.
    temporary_undo: OnceLock<Undo>,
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
        let (undo, unfinished) = Undo::open(&store, SpaceId::UNDO)?;
        let unfinished: Vec<_> = unfinished
            .into_iter()
            .map(|(id, log)| (Locker::new(id, Isolation::default(), Instant::now()), log))
            .collect();
        let registry = Registry::new(counters.next_trx(), unfinished.iter().map(|(locker, _)| locker.clone()));
        let spaces = RwLock::new([(SpaceId::SYSTEM, system_space)].into_iter().collect());
        let (temporary_undo, locks, purger) = Default::default();
        let system = System { store, registry, undo, temporary_undo, locks, counters, spaces, purger };
        Ok((system, unfinished))
    }

    #[inline(always)]
    pub fn undo_in(&self, medium: Medium) -> &Undo {
        match medium {
            Medium::Logged => &self.undo,
            Medium::Temporary => self.temporary_undo.get().expect("it is made before any temporary tree"),
        }
    }

    /// The media that have undo.
    pub fn media(&self) -> &'static [Medium] {
        &Medium::ALL[..1 + usize::from(self.temporary_undo.get().is_some())]
    }

    /// The ids of a new tree, and of the file that it will have to itself.
    pub fn new_tree_ids(&self, medium: Medium) -> Result<(SpaceId, TreeId)> {
        let store = &self.store;
        if medium == Medium::Logged {
            return Ok((self.counters.new_space(store)?, self.counters.new_tree(store)?));
        }
        if self.temporary_undo.get().is_none() {
            let space = store.new_temporary_space()?;
            if self.temporary_undo.set(Undo::create(store, space)?).is_err() {
                store.pool.remove_space(space)?;
            }
        }
        store.new_temporary_space().map(|space| (space, TreeId(MAX_ID + u64::from(space.0))))
    }

    pub fn space(&self, id: SpaceId) -> Option<Arc<Space>> {
        self.spaces.read().get(&id).cloned()
    }

    /// The tree that an undo record names, unless it is gone.
    pub fn tree(&self, name: TreeName) -> Option<Tree> {
        Some(Tree::open(self.space(name.space)?, name.id, name.root))
    }
}
