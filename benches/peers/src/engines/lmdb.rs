//! LMDB: integer keys, appends for the load, and reads borrowed from the map.
//!
//! The index maps `k` to its ids as sorted duplicates, so that it too compares integers and not bytes.

use std::ops::Bound;
use std::path::Path;

use anyhow::Result;
use heed::types::Bytes;
use heed::{
    CommitOrAbort, Database, DatabaseFlags, Env, EnvFlags, EnvOpenOptions, FlagSetMode, IntegerComparator, MdbError,
    PutFlags, RoTxn, RwTxn, WithTls,
};

use super::kv::{self, KvReader, KvWriter, Record};
use crate::data;
use crate::engine::{Connection, Durability, Engine, Mode, Setup};

const MAP_BYTES: usize = 16 << 30;

// Keys are native integers passed as bytes: heed's integer codecs allocate for each key.
type Rows = Database<'static, Bytes, Bytes, IntegerComparator>;
type Index = Database<'static, Bytes, Bytes, IntegerComparator, IntegerComparator>;

#[inline]
fn integer(bytes: &[u8]) -> u64 {
    u64::from_ne_bytes(bytes.try_into().expect("an integer has 8 bytes"))
}

pub struct Lmdb<const WRITE_MAP: bool> {
    env: Env,
    rows: Rows,
    index: Index,
    wide: bool,
}

impl<const WRITE_MAP: bool> Lmdb<WRITE_MAP> {
    fn append_entries_and_commit(&self, mut txn: RwTxn<'_>, entries: Vec<(u64, u64)>) -> Result<()> {
        for (k, id) in entries {
            self.index.put_with_flags(&mut txn, PutFlags::APPEND, &k.to_ne_bytes(), &id.to_ne_bytes())?;
        }
        Ok(txn.commit()?)
    }
}

impl<const WRITE_MAP: bool> Engine for Lmdb<WRITE_MAP> {
    type Connection<'e> = &'e Self;

    #[allow(unsafe_code)]
    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let mut options = EnvOpenOptions::new();
        options.map_size(MAP_BYTES).max_dbs(2);
        if WRITE_MAP {
            // SAFETY: a writable map is exposed to stray writes and rules out nested transactions. The adapter only
            // reads through shared slices, and nests no transaction.
            unsafe { options.flags(EnvFlags::WRITE_MAP) };
        }
        // With a writable map, read-ahead would fill the page cache with large folios, each written back whole for one
        // dirty page.
        if setup.mode == Mode::ColdRandom || WRITE_MAP && setup.mode != Mode::ColdScan {
            // SAFETY: this flag is only advice to the OS.
            unsafe { options.flags(EnvFlags::NO_READ_AHEAD) };
        }
        // SAFETY: only this process has the directory open, and only here, so nothing but LMDB changes the mapped file.
        let env = unsafe { options.open(dir)? };

        let created = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
            let integer_keys = || opener.database_options().types().key_comparator();
            let rows = integer_keys().name("t").create(txn)?;
            let duplicates = DatabaseFlags::DUP_SORT | DatabaseFlags::DUP_FIXED;
            let index = integer_keys().dup_sort_comparator().flags(duplicates).name("by_k").create(txn)?;
            anyhow::Ok(CommitOrAbort::<_, ()>::Commit((rows, index)))
        })?;
        let (rows, index) = created.unwrap_commit();
        Ok(Self { env, rows, index, wide: setup.is_wide() })
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        let mut txn = self.env.write_txn()?;
        for (id, record) in kv::loaded_records(rows, self.wide) {
            self.rows.put_with_flags(&mut txn, PutFlags::APPEND, &id.to_ne_bytes(), record.as_ref())?;
        }
        self.append_entries_and_commit(txn, data::loaded_entries(rows, self.wide))
    }

    fn drop_index(&mut self) -> Result<()> {
        let mut txn = self.env.write_txn()?;
        self.index.clear(&mut txn)?;
        Ok(txn.commit()?)
    }

    fn build_index(&mut self) -> Result<()> {
        let entries = kv::sorted_entries(self)?;
        self.append_entries_and_commit(self.env.write_txn()?, entries)
    }

    #[allow(unsafe_code)]
    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        let mode = match durability {
            Durability::Synced => FlagSetMode::Disable,
            Durability::Unsynced => FlagSetMode::Enable,
        };
        // SAFETY: `&mut self` keeps every other thread out of the environment. `NO_SYNC` risks the file only in a
        // system crash, and no later process opens it.
        Ok(unsafe { self.env.set_flags(EnvFlags::NO_SYNC, mode) }?)
    }

    fn connect(&self) -> Result<&Self> {
        Ok(self)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.env.force_sync()?)
    }
}

impl<const WRITE_MAP: bool> Connection for &Lmdb<WRITE_MAP> {
    type Reader<'t> = Tables<RoTxn<'t, WithTls>>;
    type Writer<'t> = Tables<RwTxn<'t>>;

    fn read(&mut self, body: impl FnOnce(&mut Self::Reader<'_>) -> Result<()>) -> Result<()> {
        body(&mut Tables { txn: self.env.read_txn()?, rows: self.rows, index: self.index })
    }

    fn write(&mut self, mut body: impl FnMut(&mut Self::Writer<'_>) -> Result<()>) -> Result<()> {
        let mut tables = Tables { txn: self.env.write_txn()?, rows: self.rows, index: self.index };
        body(&mut tables)?;
        Ok(tables.txn.commit()?)
    }
}

pub struct Tables<T> {
    txn: T,
    rows: Rows,
    index: Index,
}

/// Either kind of transaction.
trait Txn {
    fn reading(&self) -> &RoTxn<'_>;
}

impl Txn for RoTxn<'_, WithTls> {
    fn reading(&self) -> &RoTxn<'_> {
        self
    }
}

impl Txn for RwTxn<'_> {
    fn reading(&self) -> &RoTxn<'_> {
        self
    }
}

impl<T: Txn> KvReader for Tables<T> {
    fn record(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        if let Some(record) = self.rows.get(self.txn.reading(), &id.to_ne_bytes())? {
            visit(record);
        }
        Ok(())
    }

    fn records_from(&mut self, first: u64, limit: usize, mut visit: impl FnMut(u64, &[u8])) -> Result<()> {
        let first = first.to_ne_bytes();
        let bounds = (Bound::Included(&first[..]), Bound::Unbounded);
        for pair in self.rows.range(self.txn.reading(), &bounds)?.take(limit) {
            let (id, record) = pair?;
            visit(integer(id), record);
        }
        Ok(())
    }

    fn first_id(&mut self, k: u64) -> Result<Option<u64>> {
        Ok(self.index.get(self.txn.reading(), &k.to_ne_bytes())?.map(integer))
    }

    fn entries(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for pair in self.index.iter(self.txn.reading())? {
            let (k, id) = pair?;
            visit(integer(k), integer(id));
        }
        Ok(())
    }
}

impl KvWriter for Tables<RwTxn<'_>> {
    fn add_record(&mut self, id: u64, record: &Record) -> Result<bool> {
        match self.rows.put_with_flags(&mut self.txn, PutFlags::NO_OVERWRITE, &id.to_ne_bytes(), record.as_ref()) {
            Ok(()) => Ok(true),
            Err(heed::Error::Mdb(MdbError::KeyExist)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn put_record(&mut self, id: u64, record: &Record) -> Result<()> {
        Ok(self.rows.put(&mut self.txn, &id.to_ne_bytes(), record.as_ref())?)
    }

    fn delete_record(&mut self, id: u64) -> Result<()> {
        self.rows.delete(&mut self.txn, &id.to_ne_bytes())?;
        Ok(())
    }

    fn put_entry(&mut self, k: u64, id: u64) -> Result<()> {
        Ok(self.index.put(&mut self.txn, &k.to_ne_bytes(), &id.to_ne_bytes())?)
    }

    fn delete_entry(&mut self, k: u64, id: u64) -> Result<()> {
        self.index.delete_one_duplicate(&mut self.txn, &k.to_ne_bytes(), &id.to_ne_bytes())?;
        Ok(())
    }
}
