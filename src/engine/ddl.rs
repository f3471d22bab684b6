//! Creating and dropping tables. Each is a transaction on the dictionary, whose commit alone decides it.

use super::state::{Dropped, Engine};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::ids::SpaceId;
use crate::base::sync::{Arc, Ordering::SeqCst};
use crate::schema::catalog::{TableDef, TableSchema};
use crate::schema::value::ValueRef;
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::table::open_table::Table;
use crate::table::session::Session;
use crate::table::write::{Expect, Writer};
use crate::txn::transaction::{Settings, Transaction};

impl Engine {
    pub fn create_table(&self, def: TableDef, settings: Settings) -> Result<Arc<Table>> {
        def.validate()?;
        let _changing = self.changing_tables.lock();
        if self.table(def.name()).is_ok() {
            return Err(Error::TableExists { table: def.name().into() });
        }
        let store = &self.system.store;
        let id = self.system.counters.new_space(store)?;
        let created = self.build_table(id, def).and_then(|table| {
            let row = [ValueRef::Text(table.schema.name()), ValueRef::Bytes(&table.schema.to_bytes())];
            self.transact(settings, |session| {
                Writer::with(&self.system, session, &self.dictionary, |writer| writer.put(&row, Expect::Absent))
            })?;
            self.tables.write().insert(table.name(), table.clone());
            Ok(table.clone())
        });
        // After an unknown outcome the engine has stopped, and the next open decides about the file.
        created.inspect_err(|_| self.retire_space(id))
    }

    fn build_table(&self, id: SpaceId, def: TableDef) -> Result<Arc<Table>> {
        let store = &self.system.store;
        let space = Space::create(store, id)?;
        self.system.spaces.write().insert(id, space.clone());
        let new_tree = |_| {
            let tree = Tree::create(store, space.clone(), self.system.counters.new_tree(store)?)?;
            Ok((tree.id, tree.root))
        };
        let trees: Vec<_> = (0..=def.indexes().len()).map(new_tree).collect::<Result<_>>()?;
        Ok(Table::new(store, &space, TableSchema::new(def, id, &trees)?))
    }

    /// Waits for the transactions that lock or write its rows. Older views can go on reading it.
    pub fn drop_table(&self, name: &str, settings: Settings) -> Result<()> {
        let (table, mut key, mut changing) = (self.table(name)?, KeyBuf::new(), None);
        self.dictionary.schema.primary_key(&[ValueRef::Text(name)], &mut key)?;
        table.wanted_whole.fetch_add(1, SeqCst);
        let dropped = self.transact(settings, |session| {
            session.take_whole(&self.system, &table)?;
            if table.dropped_by().is_some() {
                return Err(table.gone());
            }
            changing = Some(self.changing_tables.lock());
            Writer::with(&self.system, session, &self.dictionary, |writer| writer.delete(&key))?;
            table.set_dropped_by(session.trx.id());
            Ok(())
        });
        if changing.is_some() {
            match table.dropped_by().filter(|_| dropped.is_ok()) {
                Some(dropper) => {
                    self.tables.write().remove(name);
                    self.dropped.lock().push((table.schema.space(), Dropped::InView(dropper)));
                    self.system.purger.urge();
                    table.changes.announce();
                }
                None => table.set_dropped_by(None),
            }
        }
        table.wanted_whole.fetch_sub(1, SeqCst);
        dropped
    }

    fn transact(&self, settings: Settings, work: impl FnOnce(&mut Session) -> Result<()>) -> Result<()> {
        let mut session = Session::new(Transaction::new(settings));
        match work(&mut session) {
            Ok(()) => self.commit(&mut session),
            Err(error) => self.roll_back(&mut session.trx).and(Err(error)),
        }
    }
}
