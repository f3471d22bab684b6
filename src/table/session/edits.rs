//! A transaction's schema changes, until it ends.

use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::table::open_table::Table;
use crate::table::open_table::lineage::Lineage;

/// Everything is listed with its sequence number, oldest first, and so follows savepoints.
#[derive(Default)]
pub(crate) struct Edits {
    /// By the lock of each table. No list is empty.
    tables: foldhash::HashMap<TreeId, Edited>,
    /// The files that it has made.
    files: Vec<(u64, SpaceId)>,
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

    pub fn add_file(&mut self, sequence: u64, space: SpaceId) {
        self.files.push((sequence, space));
    }

    /// What it has made of a table, if it has changed it: a version, or nothing.
    pub fn version_of(&self, lineage: &Lineage) -> Option<Option<&Arc<Table>>> {
        Some(self.tables.get(&lineage.lock)?.versions.last()?.1.as_ref())
    }

    /// Each table that it has changed, as it has left it.
    pub fn outcome(&self) -> impl Iterator<Item = (&Arc<Lineage>, Option<&Arc<Table>>)> {
        self.tables.values().filter_map(|edited| Some((&edited.lineage, edited.versions.last()?.1.as_ref())))
    }

    pub fn files(&self) -> impl Iterator<Item = SpaceId> {
        self.files.iter().map(|&(_, space)| space)
    }

    /// Forgets the changes from a sequence number on, and returns the files that they made.
    pub fn undo_from(&mut self, start: u64) -> impl Iterator<Item = SpaceId> {
        self.tables.retain(|_, Edited { versions, .. }| {
            let undone = versions.drain(versions.partition_point(|&(sequence, _)| sequence < start)..);
            undone.filter_map(|(_, table)| table).for_each(|table| table.supersede());
            !versions.is_empty()
        });
        self.files.drain(self.files.partition_point(|&(sequence, _)| sequence < start)..).map(|(_, space)| space)
    }
}
