//! How much space each table takes.

use std::collections::hash_map::Entry;

use super::state::Engine;
use crate::base::error::Result;
use crate::storage::file::PAGE_SIZE;

/// The space that a table takes, from [`Db::space_by_table`](crate::Db::space_by_table).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct TableSize {
    /// The table's name.
    pub name: String,
    /// The tablespace that it shares, if any.
    pub tablespace: Option<String>,
    /// The primary key, which has the rows and their long values, and then the secondary indexes.
    pub indexes: Vec<IndexSize>,
}

/// The space that a table's rows take, or one of its indexes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct IndexSize {
    /// The index's name.
    pub name: String,
    /// The bytes of its pages, however full those are.
    pub used_bytes: u64,
    /// The bytes that it keeps from others: its whole file, or its pages in a shared one.
    pub held_bytes: u64,
}

impl TableSize {
    /// The sum of [`IndexSize::used_bytes`].
    pub fn used_bytes(&self) -> u64 {
        self.indexes.iter().map(|index| index.used_bytes).sum()
    }

    /// The sum of [`IndexSize::held_bytes`].
    pub fn held_bytes(&self) -> u64 {
        self.indexes.iter().map(|index| index.held_bytes).sum()
    }
}

impl Engine {
    /// Sorted by name. The first call reads each file's bitmaps, and later ones only those of files that have changed.
    pub fn space_by_table(&self) -> Result<Vec<TableSize>> {
        let (store, view) = (&self.system.store, self.system.registry.published_view()); // It keeps the files.
        let (mut counted, mut sizes) = (foldhash::HashMap::default(), Vec::new());
        store.health.readable()?;
        for table in self.catalog.tables_in(&view) {
            let mut indexes = Vec::new();
            for (index, tree) in table.schema.indexes().iter().zip(&table.trees) {
                let used = match counted.entry(tree.space.id()) {
                    Entry::Occupied(counts) => counts.into_mut(),
                    Entry::Vacant(counts) => counts.insert(tree.space.count_pages(store)?),
                };
                let used = used.of(tree.id);
                let held = if tree.space.is_shared() { used } else { tree.space.length(store)? };
                let [used_bytes, held_bytes] = [used, held].map(|pages| pages * PAGE_SIZE as u64);
                indexes.push(IndexSize { name: index.name.clone(), used_bytes, held_bytes });
            }
            let tablespace = table.schema.definition().tablespace_name().map(Into::into);
            sizes.push(TableSize { name: table.name(), tablespace, indexes });
        }
        Ok(sizes)
    }
}
