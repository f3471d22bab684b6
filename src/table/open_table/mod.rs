//! One immutable version of a table of an open database: its schema, its trees and its foreign keys.

pub(crate) mod counter;
pub(crate) mod draft;
pub(crate) mod lineage;
pub(crate) mod link;

use std::path::PathBuf;

use self::counter::{Counter, Sequence};
use self::draft::Draft;
use self::lineage::Lineage;
use self::link::{Link, Reference};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId, TrxId};
use crate::base::memo::Memo;
use crate::base::sync::{Arc, AtomicBool, CachePadded, Mutex, OnceLock, Ordering::SeqCst, Weak};
use crate::schema::catalog::{TableDef, TableSchema};
use crate::schema::value::Type;
use crate::storage::btree::Tree;
use crate::storage::store::Store;
use crate::txn::lock::{Held, LockInfo, LockKind};
use crate::txn::stamp::Stamp;
use crate::txn::system::System;
use crate::txn::versions::Sight;

/// The position of the primary key among a table's indexes.
pub(crate) const PRIMARY: usize = 0;
const UNIQUE_GUARDS: usize = 64;

#[repr(align(128))] // Keeps the counts of its `Arc` off the lines that readers use.
pub(crate) struct Table {
    pub schema: TableSchema,
    /// One for each of the schema's indexes.
    pub trees: Box<[Arc<Tree>]>,
    births: Box<[Birth]>,
    files: Box<[PathBuf]>,
    /// The transaction that made this version.
    pub since: TrxId,
    lineage: Weak<Lineage>,
    /// Some transaction has made another version, whose rows this one may meet.
    is_superseded: AtomicBool,
    counter: Arc<Counter>,
    /// Its foreign keys, in the schema's order.
    pub parents: Box<[Link]>,
    /// The foreign keys that refer to it.
    pub children: Box<[Link]>,
    /// What the layers above have worked out about this version.
    pub memo: Memo,
    /// One is held, chosen by the value, from the check of a unique value until its entry is in the tree.
    pub(super) unique_guards: CachePadded<[Mutex<()>; UNIQUE_GUARDS]>,
}

/// What a schema change makes, and what goes once nobody can use it. Trees sort before files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Asset {
    Tree(TreeId),
    /// The file that one tree has to itself.
    File(SpaceId),
    Tablespace(SpaceId),
}

/// A tree that was built, or that replaced another, has no versions from before that.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    pub by: TrxId,
    /// It has the effects of this many commits, which the view of its own builder may not see.
    pub commits: u64,
}

impl Birth {
    /// Of a tree that any view can read.
    pub const LONG_AGO: Birth = Birth::by(Stamp::BUILT.writer);

    pub const fn by(by: TrxId) -> Birth {
        Birth { by, commits: 0 }
    }
}

impl Table {
    pub fn new(system: &System, lineage: &Arc<Lineage>, since: TrxId, draft: &Draft) -> Result<Arc<Table>> {
        let Draft { schema, parents, children, .. } = draft;
        let to_parent = |key: &Arc<Reference>| Ok(Link { end: schema.child_end(&key.def)?, key: key.clone() });
        let to_child = |key: &Arc<Reference>| match schema.parent_end(&key.def) {
            Ok(end) => Ok(Link { end, key: key.clone() }),
            Err(_) => Err(key.violated(format!("it needs its unique index of table {:?}", schema.name()))),
        };
        let table = Table {
            parents: parents.iter().map(to_parent).collect::<Result<_>>()?,
            children: children.iter().map(to_child).collect::<Result<_>>()?,
            ..Table::without_links(&system.store, lineage, since, draft)
        };
        // A unique index is read by whoever writes to it, and a temporary one has no log to keep changes in.
        for (index, tree) in schema.indexes().iter().zip(&table.trees) {
            if !index.unique && tree.id == index.place.tree && !tree.space.id().is_temporary() {
                system.change_buffer.serve(tree);
            }
        }
        Ok(Arc::new(table))
    }

    /// A version that serves only to read `rows`, and to make their keys.
    pub fn over(store: &Store, lineage: &Arc<Lineage>, schema: &TableSchema, rows: &Arc<Tree>) -> Arc<Table> {
        let mut draft = Draft::new(schema.clone());
        draft.set_tree(PRIMARY, rows.clone(), Birth::LONG_AGO);
        Arc::new(Table::without_links(store, lineage, Stamp::BUILT.writer, &draft))
    }

    /// An index that has no tree gets that of the rows.
    fn without_links(store: &Store, lineage: &Arc<Lineage>, since: TrxId, draft: &Draft) -> Table {
        let Draft { schema, trees, counter, .. } = draft;
        let rows = &trees[&schema.indexes()[PRIMARY].place.tree];
        let (trees, births): (Vec<_>, Vec<_>) =
            schema.indexes().iter().map(|index| trees.get(&index.place.tree).unwrap_or(rows).clone()).unzip();
        Table {
            files: trees.iter().map(|tree| store.path_of(tree.space.id())).collect(),
            trees: trees.into(),
            births: births.into(),
            since,
            lineage: Arc::downgrade(lineage),
            counter: counter.clone(),
            ..Table::without_trees(schema.clone())
        }
    }

    fn without_trees(schema: TableSchema) -> Table {
        let (trees, births, files, lineage, is_superseded, counter, parents, children, memo) = Default::default();
        let (since, unique_guards) = (Stamp::BUILT.writer, [const { Mutex::new(()) }; UNIQUE_GUARDS].into());
        Table {
            schema,
            trees,
            births,
            files,
            since,
            lineage,
            is_superseded,
            counter,
            parents,
            children,
            memo,
            unique_guards,
        }
    }

    /// Stands in, for a scan or an empty row, where there is no table.
    pub fn nothing() -> &'static Arc<Table> {
        static NOTHING: OnceLock<Arc<Table>> = OnceLock::new();
        let def = || TableDef::new("?").column("?", Type::Bool).primary_key(["?"]);
        NOTHING.get_or_init(|| Arc::new(Table::without_trees(TableSchema::new(def()).expect("it is valid"))))
    }

    /// The start of another version, which keeps the trees that `schema` names.
    pub fn draft(&self, schema: TableSchema) -> Draft {
        let is_same_rows = schema.indexes()[PRIMARY].place == self.schema.indexes()[PRIMARY].place;
        Draft {
            schema,
            trees: self.trees.iter().zip(&self.births).map(|(tree, &birth)| (tree.id, (tree.clone(), birth))).collect(),
            counter: if is_same_rows { self.counter.clone() } else { Arc::default() },
            parents: Vec::new(),
            children: self.children.iter().map(|link| link.key.clone()).collect(),
        }
    }

    /// A copy that makes rows and keys as this does, but touches no file, even to generate a key.
    pub fn detached(&self, store: &Store) -> Result<Table> {
        let last = self.sequence(store).map_or(Ok(0), Sequence::last)?;
        let draft = Draft { counter: Arc::new(Counter::unlogged(last)), ..self.draft(self.schema.clone()) };
        Ok(Table::without_links(store, &self.lineage()?, self.since, &draft))
    }

    #[inline(always)]
    pub fn rows(&self) -> &Tree {
        &self.trees[PRIMARY]
    }

    /// What is the table's alone.
    pub fn assets(&self) -> impl Iterator<Item = Asset> {
        let files = self.trees.iter().filter(|tree| !tree.space.is_shared()).map(|tree| Asset::File(tree.space.id()));
        self.trees.iter().map(|tree| Asset::Tree(tree.id)).chain(files)
    }

    pub fn name(&self) -> String {
        self.schema.name().to_owned()
    }

    pub fn lineage(&self) -> Result<Arc<Lineage>> {
        self.lineage.upgrade().ok_or_else(|| Error::NoSuchTable { table: self.name() })
    }

    #[inline]
    pub fn is_of(&self, lineage: &Lineage) -> bool {
        std::ptr::eq(self.lineage.as_ptr(), lineage)
    }

    pub fn is_version_of(&self, other: &Table) -> bool {
        self.lineage.ptr_eq(&other.lineage)
    }

    /// The child's end of `key`, if that is in this table.
    pub fn parent_link(&self, key: &Reference) -> Option<&Link> {
        self.parents.iter().find(|link| link.key.is(key))
    }

    /// The parent's end of `key`, if that is in this table.
    pub fn child_link(&self, key: &Reference) -> Option<&Link> {
        self.children.iter().find(|link| link.key.is(key))
    }

    /// Its auto-increment values, or its row ids.
    #[inline]
    pub fn sequence<'a>(&'a self, store: &'a Store) -> Option<Sequence<'a>> {
        let (counter, table) = (&*self.counter, self.schema.name());
        self.schema.auto().map(|auto| Sequence { counter, rows: self.rows(), store, table, auto })
    }

    #[inline(always)]
    pub fn is_superseded(&self) -> bool {
        self.is_superseded.load(SeqCst)
    }

    /// Comes before any row of a later version is written.
    pub fn supersede(&self) {
        self.is_superseded.store(true, SeqCst);
    }

    /// Whether a scan of `index` can go on in `other` just as it would here.
    pub fn scans_like(&self, other: &Table, index: usize) -> bool {
        let is_same = |index: usize| other.trees.get(index).is_some_and(|tree| tree.id == self.trees[index].id);
        is_same(PRIMARY) && is_same(index) && self.schema.has_columns_of(&other.schema)
    }

    #[inline]
    pub fn birth(&self, index: usize) -> Birth {
        self.births[index]
    }

    /// Refuses a reader whose view is from before an index's tree.
    #[inline]
    pub fn check_born(&self, index: usize, sight: &Sight<'_>) -> Result<()> {
        let Birth { by, commits } = self.births[index];
        let is_born = (sight.view.sees(by) || sight.own == Some(by)) && sight.view.commits >= commits;
        if is_born { Ok(()) } else { Err(self.changed()) }
    }

    /// Puts a lock in one of its trees into words.
    pub fn describe_lock(&self, &Held { tree, kind, mode, ref keys }: &Held) -> LockInfo {
        let index = self.trees.iter().position(|its| its.id == tree).unwrap_or(PRIMARY);
        let bound = |key: &[u8]| self.schema.describe_key(index, key);
        let keys = match keys.end.as_deref() {
            Some(end) if kind == LockKind::Record || end.strip_suffix(&[0]) == Some(&keys.start) => bound(&keys.start),
            end => {
                let start = Some(&keys.start[..]).filter(|start| !start.is_empty());
                format!("from {} to {}", start.map_or("the start".into(), bound), end.map_or("the end".into(), bound))
            }
        };
        LockInfo { table: self.name(), index: self.schema.indexes()[index].name.clone(), kind, mode, keys }
    }

    #[cold]
    pub fn changed(&self) -> Error {
        Error::SchemaChanged { table: self.name() }
    }

    #[cold]
    pub fn duplicate(&self, index: usize, key: &[u8]) -> Error {
        let (name, key) = (self.schema.indexes()[index].name.clone(), self.schema.describe_key(index, key));
        Error::Duplicate { table: self.name(), index: name, key }
    }

    #[cold]
    pub fn no_such_row(&self, key: &[u8]) -> Error {
        Error::NoSuchRow { table: self.name(), key: self.schema.describe_key(PRIMARY, key) }
    }

    /// Only a reader without a view can meet a sound row that this version cannot read.
    #[cold]
    pub fn unreadable(&self, body: &[u8], leaf: PageNo, damage: Malformed) -> Error {
        if self.is_superseded() && self.schema.is_later_layout(body) {
            self.changed()
        } else {
            self.corrupt(leaf, damage)
        }
    }

    #[cold]
    pub fn corrupt(&self, page: PageNo, damage: Malformed) -> Error {
        self.corrupt_index(PRIMARY, page, damage)
    }

    #[cold]
    pub fn corrupt_index(&self, index: usize, page: PageNo, Malformed(damage): Malformed) -> Error {
        let (table, name) = (self.schema.name(), &self.schema.indexes()[index].name);
        let damage = format!("{damage} (index {name:?} of table {table:?})");
        Error::Corrupt { file: self.files[index].clone(), page: page.0, damage }
    }
}
