//! Opening a database: creating it, or bringing it back to where its log ends. Either can be interrupted at any point.

use std::collections::BTreeSet;
use std::path::Path;

use super::catalog::Catalog;
use super::ddl;
use super::dictionary::{Dictionary, Topic, file_in};
use super::state::Engine;
use super::warming::Warming;
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::{SpaceId, TrxId};
use crate::base::progress::{OnProgress, Task};
use crate::base::step::Step;
use crate::base::sync::Mutex;
use crate::schema::catalog::TableSchema;
use crate::storage::btree::Tree;
use crate::storage::replay::replay;
use crate::storage::space::Space;
use crate::storage::store::{Contents, Store, StoreOptions};
use crate::table::open_table::draft::Draft;
use crate::table::open_table::{Birth, Table};
use crate::txn::counters::Counters;
use crate::txn::stamp::Stamp;
use crate::txn::system::{Switches, System};
use crate::txn::transaction::Transaction;
use crate::txn::undo::Undo;
use crate::txn::versions::Sight;

/// Opening undoes about this many changes of unfinished transactions. The rest is done in the background.
const CHANGES_UNDONE_AT_OPEN: usize = 10_000;

pub(crate) struct OpenOptions {
    pub store: StoreOptions,
    pub switches: Switches,
    pub may_create: bool,
    pub warms_pool: bool,
    /// Where a new database's transaction ids start.
    pub first_trx: TrxId,
    pub may_spawn: bool,
    pub progress: OnProgress,
}

impl Engine {
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Engine> {
        let (store, contents) = Store::open(&options.store, path, options.may_create)?;
        match contents {
            Contents::Empty => create(&store, options.first_trx)?,
            Contents::Logged(frames) => {
                // Recovery cannot be cancelled.
                let mut report = |done, total| _ = options.progress.report(Task::Recover, "", done, Some(total));
                replay(&store, &frames, options.may_spawn, &mut report)?
            }
        }
        let (system, unfinished) = System::open(store, options.switches)?;
        if let transactions @ 1.. = unfinished.len() {
            tracing::info!(target: "rowlock::recovery", transactions, "rolling back unfinished transactions");
        }
        let engine = Engine {
            dictionary: Dictionary::open(&system)?,
            catalog: Catalog::new(system.store.health.clone()),
            system,
            may_spawn: options.may_spawn,
            warming: Mutex::new(if options.warms_pool { Warming::Unread } else { Warming::Off }),
            purged_to: Mutex::default(),
            abandoned: Mutex::new(unfinished.into_iter().map(Transaction::resume).collect()),
            leftovers: Mutex::default(),
            deleting: Mutex::default(),
        };
        engine.reconcile_files(&engine.open_tables()?)?;
        // If this fails, say on a damaged page, the rows stay locked and unseen, and all others can still be used.
        let _ = engine.roll_back_abandoned(CHANGES_UNDONE_AT_OPEN);
        Ok(engine)
    }

    /// Finishes the rollbacks that opening has left to the background, for work that would only wait for their rows.
    pub fn finish_recovery(&self) {
        while self.roll_back_abandoned(CHANGES_UNDONE_AT_OPEN).is_ok_and(Step::progressed) {}
    }

    /// Transactions that are still open are left for the next open to roll back.
    pub fn close(&self) -> Result<()> {
        let _ = self.run_out(Engine::give_back_space); // If this fails, the next open goes on with it.
        for table in self.catalog.lineages().iter().filter_map(|lineage| lineage.newest()) {
            // If this fails, some values are skipped, as after a crash.
            let _ = table.sequence(&self.system.store).map(|sequence| sequence.settle());
        }
        self.warming.lock().finish(&self.system.store);
        self.system.store.close()
    }

    /// Opens the tablespaces and tables that have been committed, and returns their files.
    fn open_tables(&self) -> Result<BTreeSet<SpaceId>> {
        const TAKEN: Malformed = Malformed("a table or tablespace names a file that is not its own");
        let (system, view) = (&self.system, self.system.registry.latest_view());
        let (store, sight) = (&system.store, Sight::of(system, &view));
        let (mut files, mut shared, mut drafts) = (BTreeSet::new(), foldhash::HashMap::default(), Vec::new());
        let mut claim = |file: SpaceId| if file.is_for_tables() && files.insert(file) { Ok(file) } else { Err(TAKEN) };
        self.dictionary.each(&sight, Topic::Tablespace, |name, record| {
            let space = Space::open_shared(store, claim(file_in(record)?)?);
            system.spaces.write().insert(space.id(), space.clone());
            shared.insert(name.to_owned(), space);
            Ok(())
        })?;
        self.dictionary.each(&sight, Topic::Table, |_, record| {
            let schema = TableSchema::from_bytes(record)?;
            let home = schema.definition().tablespace_name().map(|name| shared.get(name).ok_or(TAKEN)).transpose()?;
            let places: Vec<_> = schema.indexes().iter().map(|index| index.place).collect();
            let mut draft = Draft::new(schema);
            for (index, place) in places.into_iter().enumerate() {
                let space = match home {
                    Some(space) if space.id() != place.space => return Err(TAKEN),
                    Some(space) => space.clone(),
                    None => Space::open(store, claim(place.space)?),
                };
                home.inspect(|space| space.admit(place.tree));
                draft.set_tree(index, system.register(Tree::open(space, place.tree, place.root)), Birth::LONG_AGO);
            }
            drafts.push((self.catalog.lineage(draft.schema.name()), draft));
            Ok(())
        })?;
        ddl::link(&self.catalog, &mut drafts.iter_mut().map(|(_, draft)| draft).collect::<Vec<_>>());
        let has_unfinished = !self.abandoned.lock().is_empty();
        for (lineage, draft) in &drafts {
            let table = Table::new(&self.system, lineage, Stamp::BUILT.writer, draft)?;
            // An unfinished transaction may have altered it, and then written rows.
            has_unfinished.then(|| table.supersede());
            lineage.begin_era(table.since, Some(table));
        }
        Ok(files)
    }

    /// Refuses a table without its file, and deletes a file without its table: one that was dropped, or never committed.
    fn reconcile_files(&self, named: &BTreeSet<SpaceId>) -> Result<()> {
        let pool = &self.system.store.pool;
        let found: BTreeSet<_> = pool.files.list()?.into_iter().filter(|file| file.is_for_tables()).collect();
        named.difference(&found).try_for_each(|&missing| pool.files.get(missing).map(drop))?;
        let delete = |&orphan| self.system.store.log_deletion(orphan).and_then(|()| pool.remove_space(orphan));
        found.difference(named).try_for_each(delete)
    }
}

fn create(store: &Store, first_trx: TrxId) -> Result<()> {
    let system = Space::create(store, SpaceId::SYSTEM)?;
    Counters::create(store, &system, first_trx)?;
    Dictionary::create(store, system.clone())?;
    System::create_change_buffer(store, system)?;
    Undo::create(store, SpaceId::UNDO)?;
    store.finish_creation()
}
