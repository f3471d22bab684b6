//! A table of an open database: its schema and its trees.

pub(crate) mod link;

use std::path::PathBuf;

use self::link::Links;
use super::watch::Watch;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{PageNo, TrxId};
use crate::base::sync::{Arc, AtomicU64, AtomicUsize, CachePadded, Mutex, Ordering::SeqCst};
use crate::schema::catalog::TableSchema;
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::storage::store::Store;
use crate::txn::lock::{Held, LockInfo, LockKind};
use crate::txn::view::View;

/// The position of the primary key among a table's indexes.
pub(crate) const PRIMARY: usize = 0;
const UNIQUE_GUARDS: usize = 64;

#[repr(align(128))] // Keeps the counts of its `Arc` off the lines that readers use.
pub(crate) struct Table {
    pub schema: TableSchema,
    /// One for each of the schema's indexes.
    pub trees: Box<[Tree]>,
    /// Tells this opening of this database from every other.
    owner: Arc<Health>,
    file: PathBuf,
    dropped_by: AtomicU64,
    /// How many transactions want the whole table, or have it.
    pub wanted_whole: Arc<AtomicUsize>,
    pub links: Links,
    /// One is held, chosen by the value, from the check of a unique value until its entry is in the tree.
    pub(super) unique_guards: CachePadded<[Mutex<()>; UNIQUE_GUARDS]>,
    pub changes: CachePadded<Watch>,
}

impl Table {
    pub fn new(store: &Store, space: &Arc<Space>, schema: TableSchema) -> Arc<Table> {
        Arc::new(Table {
            trees: schema
                .indexes()
                .iter()
                .map(|index| Tree::open(space.clone(), index.place.tree, index.place.root))
                .collect(),
            schema,
            owner: store.health.clone(),
            file: store.path_of(space.id()),
            dropped_by: 0.into(),
            wanted_whole: Arc::default(),
            links: Links::default(),
            unique_guards: [const { Mutex::new(()) }; UNIQUE_GUARDS].into(),
            changes: CachePadded::default(),
        })
    }

    #[inline(always)]
    pub fn rows(&self) -> &Tree {
        &self.trees[PRIMARY]
    }

    pub fn name(&self) -> String {
        self.schema.name().to_owned()
    }

    pub fn health(&self) -> &Health {
        &self.owner
    }

    #[inline]
    pub fn dropped_by(&self) -> Option<TrxId> {
        TrxId::new(self.dropped_by.load(SeqCst))
    }

    pub fn set_dropped_by(&self, dropper: Option<TrxId>) {
        self.dropped_by.store(dropper.map_or(0, TrxId::get), SeqCst);
    }

    #[inline]
    pub fn check_owner(&self, store: &Store) -> Result<()> {
        if Arc::ptr_eq(&self.owner, &store.health) { store.health.readable() } else { Err(self.foreign()) }
    }

    /// A view from before a table was dropped can still read it.
    #[inline]
    pub fn check_readable(&self, store: &Store, view: &View) -> Result<()> {
        self.check_owner(store)?;
        if self.dropped_by().is_some_and(|dropper| view.sees(dropper)) { Err(self.gone()) } else { Ok(()) }
    }

    /// Puts a lock in one of its trees into words.
    pub fn describe_lock(&self, &Held { tree, kind, mode, ref keys }: &Held) -> LockInfo {
        let index = self.trees.iter().position(|its| its.id == tree).unwrap_or(PRIMARY);
        let bound = |key: &[u8]| self.schema.describe_key(index, key);
        let keys = match (kind, keys.end.as_deref()) {
            (LockKind::Table, _) => String::new(),
            (_, Some(end)) if kind == LockKind::Record || end.strip_suffix(&[0]) == Some(&keys.start) => {
                bound(&keys.start)
            }
            (_, end) => {
                let start = Some(&keys.start[..]).filter(|start| !start.is_empty());
                format!("from {} to {}", start.map_or("the start".into(), bound), end.map_or("the end".into(), bound))
            }
        };
        LockInfo { table: self.name(), index: self.schema.indexes()[index].name.clone(), kind, mode, keys }
    }

    #[cold]
    pub fn gone(&self) -> Error {
        Error::NoSuchTable { table: self.name() }
    }

    #[cold]
    pub fn no_such_row(&self, key: &[u8]) -> Error {
        Error::NoSuchRow { table: self.name(), key: self.schema.describe_key(PRIMARY, key) }
    }

    #[cold]
    fn foreign(&self) -> Error {
        let table = self.schema.name();
        Error::misuse(format!("this handle of table {table:?} is from another database, or from before a reopening"))
    }

    #[cold]
    pub fn corrupt(&self, page: PageNo, damage: Malformed) -> Error {
        self.corrupt_index(PRIMARY, page, damage)
    }

    #[cold]
    pub fn corrupt_index(&self, index: usize, page: PageNo, Malformed(damage): Malformed) -> Error {
        let (table, index) = (self.schema.name(), &self.schema.indexes()[index].name);
        let damage = format!("{damage} (index {index:?} of table {table:?})");
        Error::Corrupt { file: self.file.clone(), page: page.0, damage }
    }
}
