//! All that one table name has stood for, as far back as some view can see.
//!
//! L1. Only a transaction that has the name locked whole adds an era, just before its commit. So under an intention
//!     lock the newest era is committed, and stays the newest.
//! L2. A view sees the newest era whose transaction it sees.

use std::ops::Deref;

use super::Table;
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::{Arc, ArcSwapOption, AtomicU32, AtomicUsize, CachePadded, Loaded, Mutex};
use crate::storage::store::Store;
use crate::table::watch::Watch;
use crate::txn::lock::{LockInfo, LockKind, LockMode};
use crate::txn::view::View;

#[repr(align(128))] // Keeps the counts of its `Arc` off the lines that readers use.
pub(crate) struct Lineage {
    pub name: String,
    /// Tells this opening of this database from every other.
    pub owner: Arc<Health>,
    /// Names the lock on the whole table, and the intention locks.
    pub lock: TreeId,
    newest: ArcSwapOption<Table>,
    /// Oldest first.
    eras: Mutex<Vec<Era>>,
    /// How many transactions want the whole table, or have it.
    pub wanted_whole: Arc<AtomicUsize>,
    /// How long each transaction pauses before it first writes, while an index build cannot catch up.
    pub pause_micros: AtomicU32,
    pub changes: CachePadded<Watch>,
}

struct Era {
    since: TrxId,
    table: Option<Arc<Table>>,
}

/// A version of a table, borrowed without a write to any line that threads share.
pub(crate) struct Version(Loaded<Option<Arc<Table>>>);

impl Version {
    #[inline(always)]
    fn of(table: Loaded<Option<Arc<Table>>>) -> Option<Version> {
        table.is_some().then_some(Version(table))
    }

    pub fn owned(table: Option<Arc<Table>>) -> Option<Version> {
        Version::of(Loaded::from_inner(table))
    }
}

impl Deref for Version {
    type Target = Arc<Table>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Table> {
        self.0.as_ref().expect("it is made only of a table")
    }
}

impl Lineage {
    /// `number` tells it from the database's others.
    pub fn new(name: &str, owner: &Arc<Health>, number: u64) -> Arc<Lineage> {
        Arc::new(Lineage {
            name: name.into(),
            owner: owner.clone(),
            lock: TreeId(u64::MAX - 2 * number),
            newest: ArcSwapOption::empty(),
            eras: Mutex::default(),
            wanted_whole: Arc::default(),
            pause_micros: 0.into(),
            changes: CachePadded::default(),
        })
    }

    /// Names the lock that a schema change takes first. It keeps out other schema changes, but no writer.
    pub fn definition_lock(&self) -> TreeId {
        TreeId(self.lock.0 - 1)
    }

    #[inline(always)]
    pub fn newest(&self) -> Option<Version> {
        Version::of(self.newest.load())
    }

    /// The newest version, if `view` sees it.
    #[inline(always)]
    pub fn newest_in(&self, view: &View) -> Option<Version> {
        self.newest().filter(|table| view.sees(table.since))
    }

    #[inline(always)]
    pub fn seen_by(&self, view: &View) -> Option<Version> {
        self.newest_in(view).or_else(|| self.search(view))
    }

    #[cold]
    fn search(&self, view: &View) -> Option<Version> {
        Version::owned(self.eras.lock().iter().rfind(|era| view.sees(era.since))?.table.clone())
    }

    /// Whether no view sees a table under this name.
    pub fn is_unused(&self) -> bool {
        self.eras.lock().is_empty()
    }

    pub fn begin_era(&self, since: TrxId, table: Option<Arc<Table>>) {
        self.edit_eras(|eras| eras.push(Era { since, table }));
    }

    /// Takes back the era of a transaction that could not commit.
    pub fn cancel_era(&self, since: TrxId) {
        self.edit_eras(|eras| eras.retain(|era| era.since != since));
    }

    /// Lets go of the eras that nobody can see any more.
    pub fn forget_before(&self, horizon: &View) {
        self.edit_eras(|eras| {
            let Some(oldest) = eras.iter().rposition(|era| horizon.sees(era.since)) else { return };
            eras.drain(..oldest + usize::from(eras[oldest].table.is_none()));
        });
    }

    fn edit_eras(&self, edit: impl FnOnce(&mut Vec<Era>)) {
        let mut eras = self.eras.lock();
        edit(&mut eras);
        self.newest.store(eras.last().and_then(|era| era.table.clone()));
    }

    #[inline(always)]
    pub fn check_owner(&self, store: &Store) -> Result<()> {
        if Arc::ptr_eq(&self.owner, &store.health) { store.health.readable() } else { Err(self.foreign()) }
    }

    pub fn describe_lock(&self, mode: LockMode) -> LockInfo {
        LockInfo { table: self.name.clone(), index: "primary".into(), kind: LockKind::Table, mode, keys: String::new() }
    }

    #[cold]
    pub fn gone(&self) -> Error {
        Error::NoSuchTable { table: self.name.clone() }
    }

    #[cold]
    fn foreign(&self) -> Error {
        let table = &self.name;
        Error::misuse(format!("this handle of table {table:?} is from another database, or from before a reopening"))
    }
}
