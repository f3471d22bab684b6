//! What all the transactions of one database share.

use super::counters::{Counters, MAX_ID};
use super::lock::{LockTable, Locker};
use super::options::Isolation;
use super::registry::Registry;
use super::stamp::Stamp;
use super::undo::{Medium, TreeName, Undo, UndoLog};
use super::view::View;
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::switch::Switch;
use crate::base::sync::{Arc, CachePadded, OnceLock, RwLock, Signal};
use crate::storage::btree::{AdaptiveHash, ChangeBuffer, Direction, KeyRange, Tree};
use crate::storage::space::Space;
use crate::storage::store::Store;

/// In the system tablespace, after the counters and the dictionary.
const CHANGE_BUFFER_ROOT: PageNo = PageNo(Space::FIRST_PAGE + 2);

#[derive(Clone, Copy, Default)]
pub(crate) struct Switches {
    pub change_buffer: Switch,
    pub adaptive_hash: Switch,
}

pub(crate) struct System {
    pub store: Store,
    pub registry: Registry,
    pub undo: Undo,
    /// Made with the first temporary table.
    temporary_undo: OnceLock<Undo>,
    pub locks: CachePadded<LockTable>,
    pub counters: Counters,
    pub change_buffer: Arc<ChangeBuffer>,
    pub adaptive_hash: Arc<AdaptiveHash>,
    /// An undo record that names another tree is about a table that is gone.
    pub trees: RwLock<foldhash::HashMap<TreeId, Arc<Tree>>>,
    /// The tablespaces that outlast their trees: the system's, and those that tables share.
    pub spaces: RwLock<foldhash::HashMap<SpaceId, Arc<Space>>>,
    /// Wakes whoever runs purge in the background.
    pub purger: Arc<Signal>,
}

/// A transaction that an earlier run left. It stays active, and so keeps its rows locked, until it is rolled back.
pub(crate) type Unfinished = (Arc<Locker>, UndoLog);

impl System {
    /// Makes the change buffer of a new database.
    pub fn create_change_buffer(store: &Store, system: Arc<Space>) -> Result<()> {
        Tree::create(store, system, TreeId::CHANGE_BUFFER).map(|tree| assert_eq!(tree.root, CHANGE_BUFFER_ROOT))
    }

    pub fn open(store: Store, switches: Switches) -> Result<(System, Vec<Unfinished>)> {
        let system_space = Space::open(&store, SpaceId::SYSTEM);
        let counters = Counters::open(&store, system_space.clone())?;
        let (undo, unfinished) = Undo::open(&store, SpaceId::UNDO)?;
        let unfinished: Vec<_> = unfinished
            .into_iter()
            .map(|(id, log)| (Locker::new(id, Isolation::default(), Instant::now()), log))
            .collect();
        let registry = Registry::new(counters.next_trx(), unfinished.iter().map(|(locker, _)| locker.clone()));
        let changes = Tree::open(system_space.clone(), TreeId::CHANGE_BUFFER, CHANGE_BUFFER_ROOT);
        let change_buffer = ChangeBuffer::open(&store, changes, switches.change_buffer)?;
        let adaptive_hash = AdaptiveHash::new(&store, switches.adaptive_hash);
        let spaces = RwLock::new([(SpaceId::SYSTEM, system_space)].into_iter().collect());
        let (temporary_undo, locks, trees, purger) = Default::default();
        let system = System {
            store,
            registry,
            undo,
            temporary_undo,
            locks,
            counters,
            change_buffer,
            adaptive_hash,
            trees,
            spaces,
            purger,
        };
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

    /// Makes a tree known to undo, until it is [retired](Self::retire).
    pub fn register(&self, mut tree: Tree) -> Arc<Tree> {
        self.adaptive_hash.serve(&mut tree);
        let tree = Arc::new(tree);
        self.trees.write().insert(tree.id, tree.clone());
        tree
    }

    /// Takes a tree out of the reach of undo and of the change buffer, so that its pages can go.
    pub fn retire(&self, tree: TreeId) {
        let Some(tree) = self.trees.write().remove(&tree) else { return };
        tree.retire();
        tree.space.evict(tree.id);
        self.purger.urge();
    }

    /// The tree that an undo record names, unless it is gone.
    pub fn tree(&self, name: TreeName) -> Option<Arc<Tree>> {
        self.trees.read().get(&name.id).cloned()
    }

    /// Lets a walk jump the leaves ahead of it in which `view` sees every entry as deleted.
    pub fn jump_dead(
        &self,
        tree: &Tree,
        (range, direction): (&mut KeyRange, Direction),
        view: &View,
        jumped: &dyn Fn(KeyRange),
    ) -> Result<()> {
        let is_dead = |value: &[u8]| Stamp::of(value).is_ok_and(|stamp| stamp.deleted && view.sees(stamp.writer));
        tree.jump_dead(&self.store, range, direction, view.commits, &is_dead, jumped)
    }
}
