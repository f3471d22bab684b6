//! Creating and dropping tables. Each is a transaction on the dictionary, whose commit alone decides it.

use std::collections::BTreeMap;

use super::state::{Dropped, Engine};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::ids::SpaceId;
use crate::base::sync::Arc;
use crate::schema::catalog::{Place, TableDef, TableSchema};
use crate::schema::value::ValueRef;
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::table::open_table::Table;
use crate::table::open_table::link;
use crate::table::session::Session;
use crate::table::write::{Expect, Writer};
use crate::txn::lock::LockMode;
use crate::txn::options::Isolation;
use crate::txn::transaction::{Settings, Transaction};

impl Engine {
    /// Creates all of the tables or none. Their foreign keys may refer to each other.
    pub fn create_tables(&self, defs: impl Iterator<Item = TableDef>, settings: Settings) -> Result<Vec<Arc<Table>>> {
        let defs: Vec<_> = defs.map(TableDef::normalized).collect();
        defs.iter().try_for_each(TableDef::validate)?;
        let _changing = self.changing_tables.lock();
        let mut names = foldhash::HashSet::default();
        if let Some(def) = defs.iter().find(|def| !names.insert(def.name()) || self.table(def.name()).is_ok()) {
            return Err(Error::TableExists { table: def.name().into() });
        }
        let mut spaces = Vec::new();
        // After an unknown outcome the engine has stopped, and the next open decides about the files.
        self.build_and_commit(defs, settings, &mut spaces)
            .inspect_err(|_| spaces.iter().for_each(|&id| self.retire_space(id)))
    }

    fn build_and_commit(
        &self,
        defs: Vec<TableDef>,
        settings: Settings,
        spaces: &mut Vec<SpaceId>,
    ) -> Result<Vec<Arc<Table>>> {
        let build = |def| {
            let id = self.system.counters.new_space(&self.system.store)?;
            spaces.push(id);
            self.build_table(id, def)
        };
        let tables: Vec<_> = defs.into_iter().map(build).collect::<Result<_>>()?;
        let new: BTreeMap<_, _> = tables.iter().map(|table| (table.name(), table.clone())).collect();
        tables.iter().try_for_each(|table| {
            link::resolve(table, |name| new.get(name).cloned().or_else(|| self.table(name).ok()))
        })?;
        self.transact(settings, |session| {
            tables.iter().try_for_each(|table| {
                let row = [ValueRef::Text(table.schema.name()), ValueRef::Bytes(&table.schema.to_bytes())];
                self.edit_dictionary(session, |writer| writer.put(&row, Expect::Absent))
            })
        })?;
        tables.iter().for_each(|table| link::attach(table));
        self.tables.write().extend(new);
        Ok(tables)
    }

    fn build_table(&self, id: SpaceId, def: TableDef) -> Result<Arc<Table>> {
        let store = &self.system.store;
        let space = Space::create(store, id)?;
        self.system.spaces.write().insert(id, space.clone());
        let mut schema = TableSchema::new(def)?;
        for index in 0..schema.indexes().len() {
            let tree = Tree::create(store, space.clone(), self.system.counters.new_tree(store)?)?;
            schema.set_place(index, Place { space: id, tree: tree.id, root: tree.root });
        }
        Ok(Table::new(store, &space, schema))
    }

    /// Drops all of the tables or none, once no transaction locks or writes their rows. Older views can go on reading.
    pub fn drop_tables(&self, names: impl Iterator<Item = impl AsRef<str>>, settings: Settings) -> Result<()> {
        let find = |name: &str| self.table(name).map(|table| (table.name(), table));
        let tables: BTreeMap<_, _> = names.map(|name| find(name.as_ref())).collect::<Result<_>>()?;
        let mut changing = None;
        let dropped = self.transact(settings, |session| {
            tables.values().try_for_each(|table| session.lock_table(&self.system, table, LockMode::Exclusive))?;
            changing = Some(self.changing_tables.lock());
            tables.values().try_for_each(|table| refuse_orphaning(table, &tables))?;
            tables.values().try_for_each(|table| self.delete_from_dictionary(session, table))
        });
        for table in tables.values().filter(|_| changing.is_some()) {
            match table.dropped_by().filter(|_| dropped.is_ok()) {
                Some(dropper) => {
                    link::detach(table);
                    self.tables.write().remove(table.schema.name());
                    self.dropped.lock().push((table.rows().space.id(), Dropped::InView(dropper)));
                    self.system.purger.urge();
                    table.changes.announce();
                }
                None => table.set_dropped_by(None),
            }
        }
        dropped
    }

    fn delete_from_dictionary(&self, session: &mut Session, table: &Table) -> Result<()> {
        let mut key = KeyBuf::new();
        self.dictionary.schema.primary_key(&[ValueRef::Text(table.schema.name())], &mut key)?;
        self.edit_dictionary(session, |writer| writer.delete(&key).map(drop))?;
        table.set_dropped_by(Some(session.trx.id()));
        Ok(())
    }

    fn edit_dictionary(&self, session: &mut Session, edit: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<()> {
        Writer::with(&self.system, session, &self.dictionary, LockMode::Exclusive, edit)
    }

    fn transact(&self, settings: Settings, work: impl FnOnce(&mut Session) -> Result<()>) -> Result<()> {
        let settings = Settings { isolation: Isolation::ReadCommitted, ..settings };
        let mut session = Session::new(Transaction::begin(&self.system, settings));
        match work(&mut session) {
            Ok(()) => self.commit(&mut session),
            Err(error) => self.roll_back(&mut session.trx).and(Err(error)),
        }
    }
}

/// A table can go only with all those that refer to it.
fn refuse_orphaning(table: &Table, going: &BTreeMap<String, Arc<Table>>) -> Result<()> {
    let links = table.links.children().unwrap_or_default();
    let mut children = links.iter().filter_map(|link| Some((link, link.child.upgrade()?.name())));
    children.find(|(_, child)| !going.contains_key(child)).map_or(Ok(()), |(link, child)| {
        let reason = format!("it refers to table {:?}, which therefore cannot be dropped alone", table.name());
        Err(Error::ForeignKey { table: child, foreign_key: link.def.name().into(), reason })
    })
}
