//! Opening a database: creating it, or bringing it back to where its log ends. Either can be interrupted at any point.

use std::collections::BTreeMap;
use std::path::Path;

use super::state::Engine;
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::{PageNo, SpaceId, TreeId, TrxId};
use crate::base::step::Step;
use crate::base::sync::{Arc, Mutex, RwLock};
use crate::schema::catalog::{Place, TableDef, TableSchema};
use crate::schema::value::Type;
use crate::storage::btree::Tree;
use crate::storage::mtr;
use crate::storage::space::Space;
use crate::storage::store::{Contents, Store, StoreOptions};
use crate::table::open_table::link;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::scan::{Walk, Want};
use crate::txn::counters::Counters;
use crate::txn::system::System;
use crate::txn::transaction::Transaction;
use crate::txn::undo::Undo;
use crate::txn::versions::Sight;

/// The page after the counters.
const DICTIONARY_ROOT: PageNo = PageNo(Space::FIRST_PAGE + 1);
/// Opening undoes about this many changes of unfinished transactions. The rest is done in the background.
const CHANGES_UNDONE_AT_OPEN: usize = 10_000;

impl Engine {
    /// `first_trx` is where a new database's transaction ids start.
    pub fn open(options: &StoreOptions, path: &Path, may_create: bool, first_trx: TrxId) -> Result<Engine> {
        let (store, contents) = Store::open(options, path, may_create)?;
        match contents {
            Contents::Empty => create(&store, first_trx)?,
            Contents::Logged(frames) => {
                mtr::replay(&store, &frames, &mut |_, _| ()).and_then(|()| store.finish_replay())?
            }
        }
        let (system, unfinished) = System::open(store)?;
        let dictionary = open_dictionary(&system)?;
        let engine = Engine {
            tables: RwLock::new(read_dictionary(&system, &dictionary)?),
            dictionary,
            system,
            changing_tables: Mutex::new(()),
            purged_to: Mutex::default(),
            abandoned: Mutex::new(unfinished.into_iter().map(Transaction::resume).collect()),
            dropped: Mutex::default(),
        };
        engine.reconcile_files()?;
        // If this fails, say on a damaged page, the rows stay locked and unseen, and all others can still be used.
        let _ = engine.roll_back_abandoned(CHANGES_UNDONE_AT_OPEN);
        Ok(engine)
    }

    /// Transactions that are still open are left for the next open to roll back.
    pub fn close(&self) -> Result<()> {
        while self.delete_dropped().is_ok_and(Step::progressed) {}
        self.system.store.close()
    }

    /// Refuses a table without its file, and deletes a file without its table: one that was dropped, or never committed.
    fn reconcile_files(&self) -> Result<()> {
        let pool = &self.system.store.pool;
        let files: foldhash::HashSet<_> = pool.files.list()?.into_iter().collect();
        let spaces = self.system.spaces.read();
        spaces.keys().filter(|space| !files.contains(space)).try_for_each(|&space| pool.files.get(space).map(drop))?;
        let mut orphans =
            files.into_iter().filter(|space| *space >= SpaceId::FIRST_TABLE && !spaces.contains_key(space));
        orphans.try_for_each(|space| pool.remove_space(space))
    }
}

fn create(store: &Store, first_trx: TrxId) -> Result<()> {
    let system = Space::create(store, SpaceId::SYSTEM)?;
    Counters::create(store, &system, first_trx)?;
    assert_eq!(Tree::create(store, system, TreeId::DICTIONARY)?.root, DICTIONARY_ROOT);
    Undo::create(store)?;
    store.finish_creation()
}

fn open_dictionary(system: &System) -> Result<Arc<Table>> {
    let def =
        TableDef::new("dictionary").column("name", Type::TEXT).column("record", Type::BYTES).primary_key(["name"]);
    let mut schema = TableSchema::new(def)?;
    schema.set_place(PRIMARY, Place { space: SpaceId::SYSTEM, tree: TreeId::DICTIONARY, root: DICTIONARY_ROOT });
    Ok(Table::new(&system.store, &system.space(SpaceId::SYSTEM).expect("it is opened first"), schema))
}

/// Opens the tables that have been committed.
fn read_dictionary(system: &System, dictionary: &Arc<Table>) -> Result<BTreeMap<String, Arc<Table>>> {
    let view = system.registry.latest_view();
    let (sight, mut walk) = (Sight::of(system, &view), Walk::new(PRIMARY));
    let mut tables = BTreeMap::new();
    while walk.advance(&sight, dictionary, Want::Rows)? {
        let row = walk.row(dictionary);
        let damaged = |damage| dictionary.corrupt(PageNo(row.extras.leaf), damage);
        let schema = TableSchema::from_bytes(row.get("record")?).map_err(damaged)?;
        let space = Space::open(&system.store, schema.indexes()[PRIMARY].place.space);
        if space.id() < SpaceId::FIRST_TABLE || system.spaces.write().insert(space.id(), space.clone()).is_some() {
            return Err(damaged(Malformed("a table names a file that is not its own")));
        }
        tables.insert(schema.name().to_owned(), Table::new(&system.store, &space, schema));
    }
    for table in tables.values() {
        link::resolve(table, |name| tables.get(name).cloned())?;
        link::attach(table);
    }
    Ok(tables)
}
