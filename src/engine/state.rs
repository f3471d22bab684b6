//! The state of an open database.

use std::collections::BTreeMap;

use crate::base::error::{Error, Result};
use crate::base::ids::{Lsn, SpaceId, TrxId};
use crate::base::sync::{Arc, Mutex, RwLock};
use crate::table::open_table::Table;
use crate::txn::system::System;
use crate::txn::transaction::Transaction;
use crate::txn::undo::Position;

pub(crate) struct Engine {
    pub system: System,
    /// The table of tables: a name, and its stored definition.
    pub dictionary: Arc<Table>,
    pub tables: RwLock<BTreeMap<String, Arc<Table>>>,
    /// Held to change the dictionary and `tables` together. It is never held while waiting for a user's lock.
    pub changing_tables: Mutex<()>,
    /// How far purge has got in each undo slot. Held for each step of purge.
    pub purged_to: Mutex<Vec<Option<Position>>>,
    /// Transactions that nobody is waiting to see rolled back: from an earlier run, or after a failed rollback.
    pub abandoned: Mutex<Vec<Transaction>>,
    pub dropped: Mutex<Vec<(SpaceId, Dropped)>>,
}

/// Why the file of a dropped table is still there.
#[derive(Clone, Copy)]
pub(crate) enum Dropped {
    /// A view from before this transaction may read it.
    InView(TrxId),
    /// Recovery would replay changes to it from before this LSN.
    InLog(Lsn),
}

impl Engine {
    pub fn table(&self, name: &str) -> Result<Arc<Table>> {
        self.system.store.health.readable()?;
        self.tables.read().get(name).cloned().ok_or_else(|| Error::NoSuchTable { table: name.into() })
    }
}
