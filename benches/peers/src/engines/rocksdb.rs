//! RocksDB: a `TransactionDB` with Bloom filters and no compression, loaded by ingesting sorted files.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBAccess, DBCompressionType,
    DBRawIteratorWithThreadMode, ErrorKind, IngestExternalFileOptions, Options, ReadOptions, SnapshotWithThreadMode,
    SstFileWriter, Transaction, TransactionDB, TransactionDBOptions, TransactionOptions, WaitForCompactOptions,
    WriteOptions,
};

use super::kv::{self, KvReader, KvWriter, Record};
use crate::data::{self, OwnedRow};
use crate::engine::{Connection, Durability, Engine, Mode, Setup, Writer};

const ROWS: &str = "t";
const INDEX: &str = "by_k";
const BLOCK_BYTES: usize = 4096;
/// For the cache and for the write buffers under the cap, since RocksDB keeps its indexes and filters besides.
const CAPPED_BYTES: usize = 48 << 20;

pub struct Rocks {
    dir: PathBuf,
    options: Options,
    /// `None` only within `as_plain_db`.
    db: Option<TransactionDB>,
    durability: Durability,
    wide: bool,
}

fn options(setup: Setup) -> Options {
    let cache_bytes = if setup.is_capped() { CAPPED_BYTES } else { setup.cache_bytes() };
    let mut table = BlockBasedOptions::default();
    table.set_block_size(BLOCK_BYTES);
    table.set_block_cache(&Cache::new_hyper_clock_cache(cache_bytes, BLOCK_BYTES));
    table.set_bloom_filter(10.0, false);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_compression_type(DBCompressionType::None);
    options.set_block_based_table_factory(&table);
    options.set_memtable_whole_key_filtering(true);
    options.set_memtable_prefix_bloom_ratio(0.02);
    options.set_advise_random_on_open(setup.mode != Mode::ColdScan);
    if setup.is_capped() {
        options.set_db_write_buffer_size(CAPPED_BYTES);
        options.set_write_buffer_size(CAPPED_BYTES / 2);
    }
    options
}

impl Rocks {
    fn families(&self) -> [ColumnFamilyDescriptor; 2] {
        [ROWS, INDEX].map(|name| ColumnFamilyDescriptor::new(name, self.options.clone()))
    }

    fn start(&mut self) -> Result<()> {
        let locking = TransactionDBOptions::new();
        self.db = Some(TransactionDB::open_cf_descriptors(&self.options, &locking, &self.dir, self.families())?);
        Ok(())
    }

    /// Reopens the database around `work`, because the crate's `TransactionDB` can neither ingest nor compact.
    fn as_plain_db(&mut self, work: impl FnOnce(&Self, &DB) -> Result<()>) -> Result<()> {
        self.db = None;
        work(self, &DB::open_cf_descriptors(&self.options, &self.dir, self.families())?)?;
        self.start()
    }

    fn ingest_entries(&self, db: &DB, entries: Vec<(u64, u64)>) -> Result<()> {
        self.ingest(db, INDEX, entries.into_iter().map(|(k, id)| (kv::entry_key(k, id), [])))
    }

    fn ingest<K, V>(&self, db: &DB, family: &str, pairs: impl Iterator<Item = (K, V)>) -> Result<()>
    where
        K: AsRef<[u8]>,
        V: AsRef<[u8]>,
    {
        let path = self.dir.join(family).with_extension("load");
        let mut file = SstFileWriter::create(&self.options);
        file.open(&path)?;
        for (key, value) in pairs {
            file.put(key, value)?;
        }
        file.finish()?;
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        Ok(db.ingest_external_file_cf_opts(handle(db.cf_handle(family))?, &options, vec![path])?)
    }
}

fn handle(family: Option<&ColumnFamily>) -> Result<&ColumnFamily> {
    family.context("a column family is gone")
}

impl Engine for Rocks {
    type Connection<'e> = Client<'e>;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let (options, wide) = (options(setup), setup.is_wide());
        let mut rocks = Self { dir: dir.to_owned(), options, db: None, durability: Durability::Synced, wide };
        rocks.start()?;
        Ok(rocks)
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        let records = kv::loaded_records(rows, self.wide).map(|(id, record)| (kv::row_key(id), record));
        self.as_plain_db(|rocks, db| {
            rocks.ingest(db, ROWS, records)?;
            rocks.ingest_entries(db, data::loaded_entries(rows, rocks.wide))
        })
    }

    fn drop_index(&mut self) -> Result<()> {
        let db = self.db.as_mut().context("the database is closed")?;
        db.drop_cf(INDEX)?;
        Ok(db.create_cf(INDEX, &self.options)?)
    }

    fn build_index(&mut self) -> Result<()> {
        let entries = kv::sorted_entries(self)?;
        self.as_plain_db(|rocks, db| rocks.ingest_entries(db, entries))
    }

    fn is_log(name: &str) -> bool {
        name.ends_with(".log") || name.starts_with("LOG")
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.durability = durability;
        Ok(())
    }

    fn connect(&self) -> Result<Client<'_>> {
        let db = self.db.as_ref().context("the database is closed")?;
        let mut writing = WriteOptions::new();
        writing.set_sync(self.durability == Durability::Synced);
        let mut locking = TransactionOptions::new();
        locking.set_deadlock_detect(true);
        let mut not_waiting = TransactionOptions::new();
        not_waiting.set_lock_timeout(0);
        let families = Families { db, rows: handle(db.cf_handle(ROWS))?, index: handle(db.cf_handle(INDEX))? };
        Ok(Client { families, writing, locking, not_waiting, newest: ReadOptions::default() })
    }

    /// Compacts to a single level, as after the load, so that no workload reads through another's leftovers.
    fn settle(&mut self) -> Result<()> {
        self.as_plain_db(|_, db| {
            for family in [ROWS, INDEX] {
                db.compact_range_cf(handle(db.cf_handle(family))?, None::<&[u8]>, None::<&[u8]>);
            }
            Ok(db.wait_for_compact(&WaitForCompactOptions::default())?)
        })
    }
}

#[derive(Clone, Copy)]
struct Families<'e> {
    db: &'e TransactionDB,
    rows: &'e ColumnFamily,
    index: &'e ColumnFamily,
}

pub struct Client<'e> {
    families: Families<'e>,
    writing: WriteOptions,
    locking: TransactionOptions,
    not_waiting: TransactionOptions,
    newest: ReadOptions,
}

impl Connection for Client<'_> {
    type Reader<'t> = View<'t, TransactionDB>;
    type Writer<'t> = View<'t, Transaction<'t, TransactionDB>>;

    fn read(&mut self, body: impl FnOnce(&mut Self::Reader<'_>) -> Result<()>) -> Result<()> {
        body(&mut View::new(self, self.families.db))
    }

    fn write(&mut self, mut body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        loop {
            let txn = self.families.db.transaction_opt(&self.writing, &self.locking);
            let outcome = body(&mut View::new(self, &txn));
            match outcome {
                Ok(()) => return Ok(txn.commit()?),
                Err(error) if error.downcast_ref().is_some_and(lost_a_lock) => txn.rollback()?,
                Err(error) => return Err(error),
            }
        }
    }

    fn take_oldest(&mut self, done_below: u64) -> Result<Option<OwnedRow>> {
        let txn = self.families.db.transaction_opt(&self.writing, &self.not_waiting);
        let outcome = View::new(self, &txn).delete_first_unlocked(done_below);
        match outcome {
            Ok(Some(job)) => Ok(txn.commit().map(|()| Some(job))?),
            Err(error) if !error.downcast_ref().is_some_and(lost_a_lock) => Err(error),
            _ => Ok(txn.rollback().map(|()| None)?),
        }
    }
}

fn lost_a_lock(error: &rocksdb::Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::TimedOut)
}

/// The database or a transaction.
pub trait Source: DBAccess + Sized {
    fn cursor(&self, family: &ColumnFamily, options: ReadOptions) -> DBRawIteratorWithThreadMode<'_, Self>;
}

impl Source for TransactionDB {
    fn cursor(&self, family: &ColumnFamily, options: ReadOptions) -> DBRawIteratorWithThreadMode<'_, Self> {
        self.raw_iterator_cf_opt(family, options)
    }
}

impl Source for Transaction<'_, TransactionDB> {
    fn cursor(&self, family: &ColumnFamily, options: ReadOptions) -> DBRawIteratorWithThreadMode<'_, Self> {
        self.raw_iterator_cf_opt(family, options)
    }
}

/// Plain reads share a snapshot, which the first of them takes; locking reads see the newest version.
///
/// Cursors are made once and reused. They and `at_snapshot` point at `snapshot`, so they are declared before it.
pub struct View<'t, S: Source> {
    source: &'t S,
    families: Families<'t>,
    newest: &'t ReadOptions,
    row_cursor: Option<DBRawIteratorWithThreadMode<'t, S>>,
    index_cursor: Option<DBRawIteratorWithThreadMode<'t, S>>,
    at_snapshot: OnceCell<ReadOptions>,
    snapshot: OnceCell<SnapshotWithThreadMode<'t, TransactionDB>>,
}

impl<'t, S: Source> View<'t, S> {
    fn new(client: &'t Client<'_>, source: &'t S) -> Self {
        Self {
            source,
            families: client.families,
            newest: &client.newest,
            row_cursor: None,
            index_cursor: None,
            at_snapshot: OnceCell::new(),
            snapshot: OnceCell::new(),
        }
    }

    fn new_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.set_snapshot(self.snapshot.get_or_init(|| self.families.db.snapshot()));
        options
    }

    fn at_snapshot(&self) -> &ReadOptions {
        self.at_snapshot.get_or_init(|| self.new_options())
    }

    fn row_cursor(&mut self) -> &mut DBRawIteratorWithThreadMode<'t, S> {
        let cursor =
            self.row_cursor.take().unwrap_or_else(|| self.source.cursor(self.families.rows, self.new_options()));
        self.row_cursor.insert(cursor)
    }

    fn index_cursor(&mut self) -> &mut DBRawIteratorWithThreadMode<'t, S> {
        let cursor =
            self.index_cursor.take().unwrap_or_else(|| self.source.cursor(self.families.index, self.new_options()));
        self.index_cursor.insert(cursor)
    }
}

impl View<'_, Transaction<'_, TransactionDB>> {
    /// The transaction must not wait for locks.
    fn delete_first_unlocked(&mut self, first: u64) -> Result<Option<OwnedRow>> {
        self.row_cursor().seek(kv::row_key(first));
        while let Some(id) = self.row_cursor().key().map(kv::parse_row_key) {
            match self.get_for_update(id) {
                Ok(Some(job)) => {
                    self.delete(job.as_row())?;
                    return Ok(Some(job));
                }
                Err(error) if !error.downcast_ref().is_some_and(lost_a_lock) => return Err(error),
                _ => self.row_cursor().next(),
            }
        }
        self.row_cursor().status()?;
        Ok(None)
    }
}

fn walk<S: Source>(
    cursor: &mut DBRawIteratorWithThreadMode<'_, S>,
    first: &[u8],
    limit: usize,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    for position in 0..limit {
        if position == 0 {
            cursor.seek(first)
        } else {
            cursor.next()
        }
        let Some((key, value)) = cursor.item() else { break };
        visit(key, value);
    }
    Ok(cursor.status()?)
}

impl<S: Source> KvReader for View<'_, S> {
    fn record(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        if let Some(record) = self.source.get_pinned_cf_opt(self.families.rows, kv::row_key(id), self.at_snapshot())? {
            visit(&record);
        }
        Ok(())
    }

    fn records(&mut self, ids: &[u64], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        let keys = ids.iter().map(|&id| (self.families.rows, kv::row_key(id)));
        for (position, record) in self.source.multi_get_cf_opt(keys, self.at_snapshot()).into_iter().enumerate() {
            if let Some(record) = record? {
                visit(position, &record);
            }
        }
        Ok(())
    }

    fn records_from(&mut self, first: u64, limit: usize, mut visit: impl FnMut(u64, &[u8])) -> Result<()> {
        walk(self.row_cursor(), &kv::row_key(first), limit, |key, record| visit(kv::parse_row_key(key), record))
    }

    fn first_id(&mut self, k: u64) -> Result<Option<u64>> {
        let mut first = None;
        walk(self.index_cursor(), &kv::entry_key(k, 0), 1, |key, _| first = Some(kv::parse_entry_key(key)))?;
        Ok(first.filter(|entry| entry.0 == k).map(|entry| entry.1))
    }

    fn entries(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        walk(self.index_cursor(), &[], usize::MAX, |key, _| {
            let (k, id) = kv::parse_entry_key(key);
            visit(k, id);
        })
    }
}

impl KvWriter for View<'_, Transaction<'_, TransactionDB>> {
    fn record_for_update(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        let (rows, exclusive) = (self.families.rows, true);
        if let Some(record) = self.source.get_pinned_for_update_cf_opt(rows, kv::row_key(id), exclusive, self.newest)? {
            visit(&record);
        }
        Ok(())
    }

    fn add_record(&mut self, id: u64, record: &Record) -> Result<bool> {
        let mut free = true;
        self.record_for_update(id, |_| free = false)?;
        self.put_record(id, record)?;
        Ok(free)
    }

    fn put_record(&mut self, id: u64, record: &Record) -> Result<()> {
        Ok(self.source.put_cf(self.families.rows, kv::row_key(id), record)?)
    }

    fn delete_record(&mut self, id: u64) -> Result<()> {
        Ok(self.source.delete_cf(self.families.rows, kv::row_key(id))?)
    }

    fn put_entry(&mut self, k: u64, id: u64) -> Result<()> {
        Ok(self.source.put_cf(self.families.index, kv::entry_key(k, id), [])?)
    }

    fn delete_entry(&mut self, k: u64, id: u64) -> Result<()> {
        Ok(self.source.delete_cf(self.families.index, kv::entry_key(k, id))?)
    }
}
