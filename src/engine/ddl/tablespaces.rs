//! Tablespaces that tables share.
//!
//! A tablespace is a row of the dictionary, and a file. Whoever puts a table into it locks that row as shared, and
//! whoever drops it locks the row exclusively, and then looks for tables.

use super::Ddl;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NAME_BYTES;
use crate::base::sync::Arc;
use crate::engine::build::Home;
use crate::engine::dictionary::{Topic, file_in};
use crate::engine::state::Engine;
use crate::schema::catalog::TableDef;
use crate::storage::space::Space;
use crate::table::open_table::Asset;
use crate::txn::undo::Medium;
use crate::txn::versions::Sight;

impl Ddl<'_> {
    pub fn create_tablespace(&mut self, name: &str) -> Result<()> {
        let Engine { system, dictionary, .. } = self.engine;
        match name.len() as u64 {
            0 => return Err(Error::misuse("an empty tablespace name is not allowed")),
            size if name.len() > MAX_NAME_BYTES => {
                let what = "the length in bytes of a tablespace's name".into();
                return Err(Error::Limit { what, size, limit: MAX_NAME_BYTES as u64 });
            }
            _ => {}
        }
        let file = system.counters.new_space(&system.store)?;
        match dictionary.add(system, self.session, Topic::Tablespace, name, &file.0.to_le_bytes()) {
            Err(Error::Duplicate { .. }) => return Err(Error::TablespaceExists { tablespace: name.into() }),
            added => added?,
        }
        self.session.adopt(Asset::Tablespace(file));
        let space = Space::open_shared(&system.store, file);
        space.create_file(&system.store)?;
        system.spaces.write().insert(file, space);
        Ok(())
    }

    pub fn drop_tablespace(&mut self, name: &str) -> Result<()> {
        let (Engine { system, dictionary, catalog, .. }, file) = (self.engine, self.hold_tablespace(name)?.id());
        dictionary.set(system, self.session, Topic::Tablespace, name, None)?;
        let view = system.registry.latest_view(); // One view, so that no rename hides a table.
        let mut tables = catalog.lineages().into_iter().filter_map(|lineage| self.session.own_or_in(&lineage, &view));
        if let Some(table) = tables.find(|table| table.rows().space.id() == file) {
            return Err(Error::TablespaceInUse { tablespace: name.into(), table: table.name() });
        }
        let sequence = self.session.trx.take_sequence();
        self.session.edits.get_or_insert_default().drop_tablespace(sequence, file);
        Ok(())
    }

    /// Where the trees of a table that is new, or moves, are to go.
    pub(super) fn home_for(&mut self, def: &TableDef) -> Result<Home> {
        match def.tablespace_name() {
            Some(name) => self.hold_tablespace(name).map(Home::Shared),
            None => Ok(Home::OwnFiles(Medium::new(def.is_temporary()))),
        }
    }

    /// Keeps others from dropping a tablespace until the transaction ends.
    fn hold_tablespace(&mut self, name: &str) -> Result<Arc<Space>> {
        let Engine { system, dictionary, .. } = self.engine;
        let record = dictionary.get(system, self.session, Topic::Tablespace, name)?;
        let space = record.and_then(|record| system.space(file_in(&record).ok()?));
        space.ok_or_else(|| Error::NoSuchTablespace { tablespace: name.into() })
    }
}

impl Engine {
    /// Sorted by name.
    pub fn tablespaces(&self, sight: &Sight<'_>) -> Result<Vec<(String, Arc<Space>)>> {
        let mut found = Vec::new();
        self.dictionary.each(sight, Topic::Tablespace, |name, record| {
            found.extend(self.system.space(file_in(record)?).map(|space| (name.to_owned(), space)));
            Ok(())
        })?;
        Ok(found)
    }
}
