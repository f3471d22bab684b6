//! How much space each table takes, and each file that is no table's own.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use super::state::Engine;
use crate::base::error::Result;
use crate::storage::file::PAGE_SIZE;
use crate::storage::space::Space;
use crate::txn::versions::Sight;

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

/// The sizes of the data files that are no table's own, in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FileSizes {
    /// The old versions of rows.
    pub undo_bytes: u64,
    /// The dictionary and the change buffer.
    pub system_bytes: u64,
    /// Each shared tablespace, by name.
    pub tablespace_bytes: BTreeMap<String, u64>,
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
    pub fn file_sizes(&self) -> Result<FileSizes> {
        let (system, view) = (&self.system, self.system.registry.published_view());
        let bytes = |space: &Space| space.length(&system.store).map(|pages| pages * PAGE_SIZE as u64);
        let tablespaces = self.tablespaces(&Sight::of(system, &view))?.into_iter();
        Ok(FileSizes {
            undo_bytes: bytes(&system.undo.space)?,
            system_bytes: bytes(&system.change_buffer.tree.space)?,
            tablespace_bytes: tablespaces.map(|(name, space)| Ok((name, bytes(&space)?))).collect::<Result<_>>()?,
        })
    }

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
