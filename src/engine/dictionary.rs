//! The dictionary: a table like any other, whose rows are the other tables' definitions and the database's own notes.

use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::schema::catalog::{TableDef, TableSchema};
use crate::schema::value::{Type, ValueRef};
use crate::storage::btree::{Direction, Tree};
use crate::storage::space::Space;
use crate::storage::store::Store;
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{Birth, PRIMARY, Table};
use crate::table::row::RowBuf;
use crate::table::scan::{Walk, Want, entries_with};
use crate::table::session::Session;
use crate::table::write::{Expect, Writer};
use crate::txn::lock::LockMode;
use crate::txn::stamp::Stamp;
use crate::txn::system::System;
use crate::txn::versions::Sight;

/// The page after the counters.
const ROOT: PageNo = PageNo(Space::FIRST_PAGE + 1);

/// What a row is about. With a name, it is the row's key.
#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Table = 0,
    /// Bytes of the application's own.
    Metadata = 1,
    /// A migration that has run.
    Migration = 2,
    /// A name that a declaration has taken from a table. The record is the name that it gave.
    Renamed = 3,
    /// A file that tables share. The record starts with its number.
    Tablespace = 4,
}

/// The file in the record of a tablespace.
pub(super) fn file_in(record: &[u8]) -> Result<SpaceId, Malformed> {
    let file = record.first_chunk().map(|&number| SpaceId(u32::from_le_bytes(number)));
    file.filter(|file| file.is_for_tables()).ok_or(Malformed("a tablespace names no file of its own"))
}

pub(crate) struct Dictionary {
    lineage: Arc<Lineage>,
    pub table: Arc<Table>,
}

impl Dictionary {
    pub fn create(store: &Store, system: Arc<Space>) -> Result<()> {
        Tree::create(store, system, TreeId::DICTIONARY).map(|tree| assert_eq!(tree.root, ROOT))
    }

    pub fn open(system: &System) -> Result<Dictionary> {
        let def = TableDef::new("dictionary").column("topic", Type::U8).column("name", Type::TEXT);
        let mut draft = Draft::new(TableSchema::new(def.column("record", Type::BYTES).primary_key(["topic", "name"]))?);
        let space = system.space(SpaceId::SYSTEM).expect("it is opened first");
        draft.set_tree(PRIMARY, system.register(Tree::open(space, TreeId::DICTIONARY, ROOT)), Birth::LONG_AGO);
        let lineage = Lineage::new(draft.schema.name(), &system.store.health, 0);
        let table = Table::new(system, &lineage, Stamp::BUILT.writer, &draft)?;
        lineage.begin_era(table.since, Some(table.clone()));
        Ok(Dictionary { lineage, table })
    }

    /// Visits the name and the record of each row about `topic`, in the order of their names.
    pub fn each(
        &self,
        sight: &Sight<'_>,
        topic: Topic,
        mut visit: impl FnMut(&str, &[u8]) -> Result<(), Malformed>,
    ) -> Result<()> {
        let (table, mut walk) = (&self.table, Walk::new(PRIMARY));
        walk.start(entries_with(table, PRIMARY, &[ValueRef::Int(topic as i128)])?, Direction::Forward, None);
        while walk.advance(sight, table, Want::Rows)? {
            let visited = visit(walk.row(table).get("name")?, walk.row(table).get("record")?);
            visited.map_err(|damage| table.corrupt(walk.leaf(), damage))?;
        }
        Ok(())
    }

    /// Locks a row as shared, and reads its newest record.
    pub fn get(&self, system: &System, session: &mut Session, topic: Topic, name: &str) -> Result<Option<Vec<u8>>> {
        let (key, mut row) = (self.key(topic, name)?, RowBuf::default());
        let read = |writer: &mut Writer<'_>| writer.get_locked(&key, LockMode::Shared, &mut row);
        let found = Writer::with(system, session, &self.lineage, LockMode::Shared, read)?;
        found.then(|| row.borrow(&self.table).get("record")).transpose()
    }

    /// Writes a row, or deletes it.
    pub fn set(
        &self,
        system: &System,
        session: &mut Session,
        topic: Topic,
        name: &str,
        record: Option<&[u8]>,
    ) -> Result<()> {
        Writer::with(system, session, &self.lineage, LockMode::Exclusive, |writer| match record {
            Some(record) => writer.put(&row(topic, name, record), Expect::Either).map(drop),
            None => writer.delete(&self.key(topic, name)?).map(drop),
        })
    }

    /// Writes a row that must be new.
    pub fn add(&self, system: &System, session: &mut Session, topic: Topic, name: &str, record: &[u8]) -> Result<()> {
        let add = |writer: &mut Writer<'_>| writer.put(&row(topic, name, record), Expect::Absent).map(drop);
        Writer::with(system, session, &self.lineage, LockMode::Exclusive, add)
    }

    fn key(&self, topic: Topic, name: &str) -> Result<KeyBuf> {
        entries_with(&self.table, PRIMARY, &[ValueRef::Int(topic as i128), ValueRef::Text(name)]).map(|keys| keys.start)
    }
}

fn row<'a>(topic: Topic, name: &'a str, record: &'a [u8]) -> [ValueRef<'a>; 3] {
    [ValueRef::Int(topic as i128), ValueRef::Text(name), ValueRef::Bytes(record)]
}
