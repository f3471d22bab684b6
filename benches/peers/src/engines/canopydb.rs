//! canopydb: trees of fixed widths, and concurrent write transactions that commit unsynced and then share a `sync`.

use std::path::Path;

use anyhow::{Context, Result};
use canopydb::{Database, DbOptions, EnvOptions, Error, Transaction, Tree, TreeOptions};

use super::kv::{self, KvReader, KvWriter, Record};
use crate::data;
use crate::engine::{Connection, Durability, Engine, Setup};
use crate::lazy::on_first_use;

const ROWS: &[u8] = b"t";
const INDEX: &[u8] = b"by_k";

pub struct Canopy {
    db: Database,
    durability: Durability,
    wide: bool,
}

impl Canopy {
    /// One exclusive transaction, synced.
    fn write_alone(&self, body: impl FnOnce(&mut Trees<'_>) -> Result<()>) -> Result<()> {
        let txn = self.db.begin_write()?;
        body(&mut Trees::new(&txn)?)?;
        txn.commit_with(true)?;
        Ok(())
    }
}

impl Engine for Canopy {
    type Connection<'e> = &'e Self;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let mut options = EnvOptions::new(dir);
        options.page_cache_size = setup.cache_bytes();
        let mut limits = DbOptions::new();
        if setup.is_capped() {
            // Changes wait in memory besides the cache, by default as much as the whole cap.
            limits.checkpoint_target_size = 16 << 20;
            (limits.throttle_memory_limit, limits.stall_memory_limit) = (32 << 20, 32 << 20);
        }
        let (db, wide) = (Database::with_options(options, limits)?, setup.is_wide());
        let txn = db.begin_write()?;
        for (name, key_len, value_len) in [(ROWS, 8, kv::record_len(wide).try_into()?), (INDEX, 16, 0)] {
            let mut options = TreeOptions::new();
            (options.fixed_key_len, options.fixed_value_len) = (key_len, value_len);
            txn.get_or_create_tree_with(name, options)?;
        }
        txn.commit_with(true)?;
        Ok(Self { db, durability: Durability::Synced, wide })
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        self.write_alone(|trees| {
            kv::loaded_records(rows, self.wide).try_for_each(|(id, record)| trees.put_record(id, &record))?;
            data::loaded_entries(rows, self.wide).into_iter().try_for_each(|(k, id)| trees.put_entry(k, id))
        })
    }

    fn drop_index(&mut self) -> Result<()> {
        self.write_alone(|trees| Ok(trees.index()?.clear()?))
    }

    fn build_index(&mut self) -> Result<()> {
        let entries = kv::sorted_entries(self)?;
        self.write_alone(|trees| entries.into_iter().try_for_each(|(k, id)| trees.put_entry(k, id)))
    }

    fn is_log(name: &str) -> bool {
        name.starts_with("WAL")
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.durability = durability;
        Ok(())
    }

    fn connect(&self) -> Result<&Self> {
        Ok(self)
    }

    fn settle(&mut self) -> Result<()> {
        self.db.sync()?;
        Ok(self.db.checkpoint()?)
    }
}

impl Connection for &Canopy {
    type Reader<'t> = Trees<'t>;
    type Writer<'t> = Trees<'t>;

    fn read(&mut self, body: impl FnOnce(&mut Trees<'_>) -> Result<()>) -> Result<()> {
        let txn = self.db.begin_read()?;
        body(&mut Trees::new(&txn)?)
    }

    fn write(&mut self, mut body: impl FnMut(&mut Trees<'_>) -> Result<()>) -> Result<()> {
        loop {
            let txn = self.db.begin_write_concurrent()?;
            body(&mut Trees::new(&txn)?)?;
            match txn.commit_with(false) {
                Ok(_) => break,
                Err(Error::WriteConflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
        if self.durability == Durability::Synced {
            self.db.sync()?;
        }
        Ok(())
    }
}

pub struct Trees<'t> {
    txn: &'t Transaction,
    rows: Tree<'t>,
    /// Opened on first use, so that a transaction without it does not pay for it.
    index: Option<Tree<'t>>,
}

impl<'t> Trees<'t> {
    fn new(txn: &'t Transaction) -> Result<Self> {
        Ok(Self { txn, rows: txn.get_tree(ROWS)?.context("the table is gone")?, index: None })
    }

    fn index(&mut self) -> Result<&mut Tree<'t>> {
        on_first_use(&mut self.index, || self.txn.get_tree(INDEX)?.context("the index is gone"))
    }
}

impl KvReader for Trees<'_> {
    fn record(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        if let Some(record) = self.rows.get(&kv::row_key(id))? {
            visit(&record);
        }
        Ok(())
    }

    fn records_from(&mut self, first: u64, limit: usize, mut visit: impl FnMut(u64, &[u8])) -> Result<()> {
        for pair in self.rows.range(kv::row_key(first)..)?.take(limit) {
            let (key, record) = pair?;
            visit(kv::parse_row_key(&key), &record);
        }
        Ok(())
    }

    fn first_id(&mut self, k: u64) -> Result<Option<u64>> {
        let first = self.index()?.range_keys(kv::entry_key(k, 0)..)?.next().transpose()?;
        Ok(first.map(|key| kv::parse_entry_key(&key)).filter(|entry| entry.0 == k).map(|entry| entry.1))
    }

    fn entries(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for key in self.index()?.keys()? {
            let (k, id) = kv::parse_entry_key(&key?);
            visit(k, id);
        }
        Ok(())
    }
}

impl KvWriter for Trees<'_> {
    fn add_record(&mut self, id: u64, record: &Record) -> Result<bool> {
        let len_before = self.rows.len();
        self.put_record(id, record)?;
        Ok(self.rows.len() > len_before)
    }

    fn put_record(&mut self, id: u64, record: &Record) -> Result<()> {
        Ok(self.rows.insert(&kv::row_key(id), record.as_ref())?)
    }

    fn delete_record(&mut self, id: u64) -> Result<()> {
        self.rows.delete(&kv::row_key(id))?;
        Ok(())
    }

    fn put_entry(&mut self, k: u64, id: u64) -> Result<()> {
        Ok(self.index()?.insert(&kv::entry_key(k, id), &[])?)
    }

    fn delete_entry(&mut self, k: u64, id: u64) -> Result<()> {
        self.index()?.delete(&kv::entry_key(k, id))?;
        Ok(())
    }
}
