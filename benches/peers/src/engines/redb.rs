//! redb: typed keys, values of a fixed width, and immediate durability.

use std::ops::Bound;
use std::path::Path;

use anyhow::Result;
use redb::{
    Database, Key, ReadOnlyTable, ReadTransaction, ReadableDatabase, ReadableTable, Table, TableDefinition, Value,
    WriteTransaction,
};

use super::kv::{self, KvReader, KvWriter, RECORD_LEN, Record, WIDE_RECORD_LEN};
use crate::data;
use crate::engine::{Connection, Durability, Engine, Setup};
use crate::lazy::on_first_use;

const INDEX: TableDefinition<(u64, u64), ()> = TableDefinition::new("by_k");

pub type WideRedb = Redb<WIDE_RECORD_LEN>;

/// A record's length is part of its table's type.
pub struct Redb<const LEN: usize = RECORD_LEN> {
    db: Database,
    durability: redb::Durability,
}

impl<const LEN: usize> Engine for Redb<LEN> {
    type Connection<'e> = &'e Self;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let db = Database::builder().set_cache_size(setup.cache_bytes()).create(dir.join("data"))?;
        let redb = Self { db, durability: redb::Durability::Immediate };
        redb.connect()?.write(|tables| tables.index().map(drop))?;
        Ok(redb)
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        let wide = LEN == WIDE_RECORD_LEN;
        self.connect()?.write(|tables| {
            let mut end = tables.rows.upper_bound_mut(Bound::<u64>::Unbounded)?;
            for (id, record) in kv::loaded_records(rows, wide) {
                end.insert_before(id, fixed(&record))?;
            }
            end.close()?;
            tables.append_entries(&data::loaded_entries(rows, wide))
        })
    }

    fn drop_index(&mut self) -> Result<()> {
        self.connect()?.write(|tables| Ok(tables.txn.delete_table(INDEX).map(drop)?))
    }

    fn build_index(&mut self) -> Result<()> {
        let entries = kv::sorted_entries(self)?;
        self.connect()?.write(|tables| tables.append_entries(&entries))
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.durability = match durability {
            Durability::Synced => redb::Durability::Immediate,
            Durability::Unsynced => redb::Durability::None,
        };
        Ok(())
    }

    fn connect(&self) -> Result<&Self> {
        Ok(self)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.db.begin_write()?.commit()?)
    }
}

impl<const LEN: usize> Connection for &Redb<LEN> {
    type Reader<'t> = Tables<&'t ReadTransaction, LEN>;
    type Writer<'t> = Tables<&'t WriteTransaction, LEN>;

    fn read(&mut self, body: impl FnOnce(&mut Self::Reader<'_>) -> Result<()>) -> Result<()> {
        body(&mut Tables::new(&self.db.begin_read()?)?)
    }

    fn write(&mut self, mut body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        let mut txn = self.db.begin_write()?;
        txn.set_durability(self.durability)?;
        body(&mut Tables::new(&txn)?)?;
        Ok(txn.commit()?)
    }
}

/// Either kind of transaction.
pub trait Txn: Copy {
    type Table<K: Key + 'static, V: Value + 'static>: ReadableTable<K, V>;

    fn open<K: Key, V: Value>(self, table: TableDefinition<K, V>) -> Result<Self::Table<K, V>>;
}

impl Txn for &ReadTransaction {
    type Table<K: Key + 'static, V: Value + 'static> = ReadOnlyTable<K, V>;

    fn open<K: Key, V: Value>(self, table: TableDefinition<K, V>) -> Result<Self::Table<K, V>> {
        Ok(self.open_table(table)?)
    }
}

impl<'t> Txn for &'t WriteTransaction {
    type Table<K: Key + 'static, V: Value + 'static> = Table<'t, K, V>;

    fn open<K: Key, V: Value>(self, table: TableDefinition<K, V>) -> Result<Self::Table<K, V>> {
        Ok(self.open_table(table)?)
    }
}

fn fixed<const LEN: usize>(record: &Record) -> &[u8; LEN] {
    record.as_ref().try_into().expect("a record has its table's length")
}

pub struct Tables<T: Txn, const LEN: usize> {
    txn: T,
    rows: T::Table<u64, &'static [u8; LEN]>,
    /// Opened on first use, so that a transaction without it does not pay for it.
    index: Option<T::Table<(u64, u64), ()>>,
}

impl<T: Txn, const LEN: usize> Tables<T, LEN> {
    fn new(txn: T) -> Result<Self> {
        Ok(Self { txn, rows: txn.open(TableDefinition::new("t"))?, index: None })
    }

    fn index(&mut self) -> Result<&mut T::Table<(u64, u64), ()>> {
        on_first_use(&mut self.index, || self.txn.open(INDEX))
    }
}

impl<const LEN: usize> Tables<&WriteTransaction, LEN> {
    fn append_entries(&mut self, entries: &[(u64, u64)]) -> Result<()> {
        let mut end = self.index()?.upper_bound_mut(Bound::<(u64, u64)>::Unbounded)?;
        for entry in entries {
            end.insert_before(entry, ())?;
        }
        Ok(end.close()?)
    }
}

impl<T: Txn, const LEN: usize> KvReader for Tables<T, LEN> {
    fn record(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        if let Some(record) = self.rows.get(id)? {
            visit(record.value());
        }
        Ok(())
    }

    fn records_from(&mut self, first: u64, limit: usize, mut visit: impl FnMut(u64, &[u8])) -> Result<()> {
        for pair in self.rows.range(first..)?.take(limit) {
            let (id, record) = pair?;
            visit(id.value(), record.value());
        }
        Ok(())
    }

    fn first_id(&mut self, k: u64) -> Result<Option<u64>> {
        let first = self.index()?.range((k, 0)..)?.next().transpose()?.map(|(entry, _)| entry.value());
        Ok(first.filter(|entry| entry.0 == k).map(|entry| entry.1))
    }

    fn entries(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for pair in self.index()?.iter()? {
            let (k, id) = pair?.0.value();
            visit(k, id);
        }
        Ok(())
    }
}

impl<const LEN: usize> KvWriter for Tables<&WriteTransaction, LEN> {
    fn add_record(&mut self, id: u64, record: &Record) -> Result<bool> {
        Ok(self.rows.insert(id, fixed(record))?.is_none())
    }

    fn put_record(&mut self, id: u64, record: &Record) -> Result<()> {
        self.rows.insert(id, fixed(record))?;
        Ok(())
    }

    fn delete_record(&mut self, id: u64) -> Result<()> {
        self.rows.remove(id)?;
        Ok(())
    }

    fn put_entry(&mut self, k: u64, id: u64) -> Result<()> {
        self.index()?.insert((k, id), ())?;
        Ok(())
    }

    fn delete_entry(&mut self, k: u64, id: u64) -> Result<()> {
        self.index()?.remove((k, id))?;
        Ok(())
    }
}
