//! The state of an open database.

use super::catalog::Catalog;
use super::dictionary::Dictionary;
use super::warming::Warming;
use crate::base::ids::{SpaceId, TrxId};
use crate::base::step::Step;
use crate::base::sync::{Arc, Mutex};
use crate::storage::space::Space;
use crate::table::open_table::Asset;
use crate::table::open_table::lineage::Lineage;
use crate::txn::system::System;
use crate::txn::transaction::Transaction;
use crate::txn::undo::Position;

pub(crate) struct Engine {
    pub system: System,
    pub dictionary: Dictionary,
    pub catalog: Catalog,
    /// Whether long work may start a thread to help it.
    pub may_spawn: bool,
    pub warming: Mutex<Warming>,
    /// How far purge has got in each undo slot of each medium. Held for each step of purge.
    pub purged_to: Mutex<[Vec<Option<Position>>; 2]>,
    /// Transactions that nobody is waiting to see rolled back: from an earlier run, or after a failed rollback.
    pub abandoned: Mutex<Vec<Transaction>>,
    pub leftovers: Mutex<Vec<Leftover>>,
    /// Held to give space back. That can take a checkpoint, for which writers who help with purge must not wait.
    pub deleting: Mutex<()>,
}

impl Engine {
    /// One step of [`Warming`].
    pub fn warm(&self) -> Step {
        self.warming.lock().step(&self.system, &self.catalog)
    }
}

/// What a schema change has left for purge.
pub(crate) enum Leftover {
    /// Versions of tables, and their trees and files, that a view from before the change may read.
    InView { changer: TrxId, tables: Vec<Arc<Lineage>>, assets: Vec<Asset> },
    /// A shared tablespace, to which a load that was rolled back may still be writing.
    Occupied(Arc<Space>),
    /// A file that nobody can use any more.
    File(SpaceId),
}
