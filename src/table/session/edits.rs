//! A transaction's schema changes, until it ends.

use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{Asset, Table};

/// Everything is listed with its sequence number, oldest first, and so follows savepoints.
#[derive(Default)]
pub(crate) struct Edits {
    /// By the lock of each table. No list is empty.
    tables: foldhash::HashMap<TreeId, Edited>,
    made: Vec<(u64, Asset)>,
    dropped_tablespaces: Vec<(u64, SpaceId)>,
    /// The tables whose deferred foreign keys must be checked for every row at commit, by the trees of their rows.
    pub unchecked: Vec<TreeId>,
}

struct Edited {
    lineage: Arc<Lineage>,
    versions: Vec<(u64, Option<Arc<Table>>)>,
}

impl Edits {
    pub fn add_version(&mut self, sequence: u64, lineage: &Arc<Lineage>, table: Option<Arc<Table>>) {
        let new = || Edited { lineage: lineage.clone(), versions: Vec::new() };
        self.tables.entry(lineage.lock).or_insert_with(new).versions.push((sequence, table));
    }

    pub(super) fn add_asset(&mut self, sequence: u64, asset: Asset) {
        self.made.push((sequence, asset));
    }

    pub fn drop_tablespace(&mut self, sequence: u64, file: SpaceId) {
        self.dropped_tablespaces.push((sequence, file));
    }

    /// Whether its commit would replace or drop nothing.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.dropped_tablespaces.is_empty()
    }

    /// What it has made of a table, if it has changed it: a version, or nothing.
    pub fn version_of(&self, lineage: &Lineage) -> Option<Option<&Arc<Table>>> {
        Some(self.tables.get(&lineage.lock)?.versions.last()?.1.as_ref())
    }

    /// Each table that it has changed, as it has left it.
    pub fn outcome(&self) -> impl Iterator<Item = (&Arc<Lineage>, Option<&Arc<Table>>)> {
        self.tables.values().filter_map(|edited| Some((&edited.lineage, edited.versions.last()?.1.as_ref())))
    }

    pub fn made(&self) -> impl Iterator<Item = Asset> {
        self.made.iter().map(|&(_, asset)| asset)
    }

    pub fn dropped_tablespaces(&self) -> impl Iterator<Item = SpaceId> {
        self.dropped_tablespaces.iter().map(|&(_, file)| file)
    }

    /// Forgets the changes from a sequence number on, and returns what they made, newest first.
    pub fn undo_from(&mut self, start: u64) -> impl Iterator<Item = Asset> {
        self.tables.retain(|_, Edited { versions, .. }| {
            let undone = versions.drain(versions.partition_point(|&(sequence, _)| sequence < start)..);
            undone.filter_map(|(_, table)| table).for_each(|table| table.supersede());
            !versions.is_empty()
        });
        self.dropped_tablespaces.retain(|&(sequence, _)| sequence < start);
        self.made.drain(self.made.partition_point(|&(sequence, _)| sequence < start)..).rev().map(|(_, asset)| asset)
    }
}
