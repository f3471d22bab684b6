//! SQLite: WAL, a mapped file, the id as the row id, cached statements and a connection for each thread.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::Params;

use crate::data::{self, OwnedRow, Payload, Row};
use crate::engine::{Connection, Durability, Engine, Mode, Reader, Setup, Writer};

const MAP_BYTES: i64 = 2 << 30;
const COLUMNS: &str = "id INTEGER PRIMARY KEY, k INTEGER NOT NULL, payload BLOB NOT NULL";
const EXTRA_COLUMNS: &str = ", k2 INTEGER NOT NULL, k3 INTEGER NOT NULL";
const CREATE_INDEX: &str = "CREATE INDEX IF NOT EXISTS by_# ON t (#)";
const DROP_INDEX: &str = "DROP INDEX by_#";

pub struct Sqlite {
    path: PathBuf,
    setup: Setup,
    durability: Durability,
    /// Stays open, since closing the last connection checkpoints and deletes the WAL.
    admin: rusqlite::Connection,
    /// Writers queue here, because SQLite's own way to wait is to sleep and poll.
    writer: Mutex<()>,
}

fn open(path: &Path, setup: Setup, durability: Durability) -> Result<rusqlite::Connection> {
    let sql = rusqlite::Connection::open(path)?;
    let synchronous = match durability {
        Durability::Synced => "FULL",
        Durability::Unsynced => "OFF",
    };
    sql.busy_timeout(Duration::from_secs(60))?;
    sql.pragma_update(None, "journal_mode", "WAL")?;
    sql.pragma_update(None, "synchronous", synchronous)?;
    // Under the cap, the OS would read far around each page that a map misses.
    sql.pragma_update(None, "mmap_size", if setup.mode == Mode::ColdRandom { 0 } else { MAP_BYTES })?;
    sql.pragma_update(None, "cache_size", -(setup.cache_bytes() as i64 / 1024))?;
    Ok(sql)
}

impl Sqlite {
    /// Runs `sql` for each indexed column, whose name stands for `#`.
    fn for_each_index(&self, sql: &str) -> Result<()> {
        let mut columns = data::indexed_columns(self.setup.is_wide());
        Ok(columns.try_for_each(|(column, _)| self.admin.execute_batch(&sql.replace('#', column)))?)
    }
}

impl Engine for Sqlite {
    type Connection<'e> = Client<'e>;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        let (path, durability) = (dir.join("data"), Durability::Synced);
        let admin = open(&path, setup, durability)?;
        let extra = if setup.is_wide() { EXTRA_COLUMNS } else { "" };
        admin.execute_batch(&format!("CREATE TABLE IF NOT EXISTS t ({COLUMNS}{extra})"))?;
        let mut sqlite = Self { path, setup, durability, admin, writer: Mutex::new(()) };
        sqlite.build_index()?;
        Ok(sqlite)
    }

    /// Loads without a journal, and builds the index afterwards from a sort.
    fn load(&mut self, rows: u64) -> Result<()> {
        self.admin.execute_batch("PRAGMA journal_mode = OFF; BEGIN")?;
        self.drop_index()?;
        let insert = if self.setup.is_wide() { Statements::insert_wide } else { Statements::insert };
        data::loaded_rows(rows).try_for_each(|row| insert(&mut Statements(&self.admin, self.setup), row.as_row()))?;
        self.build_index()?;
        Ok(self.admin.execute_batch("COMMIT; PRAGMA journal_mode = WAL; PRAGMA shrink_memory")?)
    }

    fn drop_index(&mut self) -> Result<()> {
        self.for_each_index(DROP_INDEX)
    }

    fn build_index(&mut self) -> Result<()> {
        self.for_each_index(CREATE_INDEX)
    }

    fn is_log(name: &str) -> bool {
        name.ends_with("-wal") || name.ends_with("-shm")
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.durability = durability;
        Ok(())
    }

    fn connect(&self) -> Result<Client<'_>> {
        Ok(Client { sql: open(&self.path, self.setup, self.durability)?, setup: self.setup, writer: &self.writer })
    }

    /// Writes a page first: a checkpoint with none to copy would not sync what unsynced checkpoints have left.
    fn settle(&mut self) -> Result<()> {
        self.admin.pragma_update(None, "user_version", 1)?;
        let blocked: bool = self.admin.query_row("PRAGMA wal_checkpoint(RESTART)", (), |row| row.get(0))?;
        ensure!(!blocked, "the checkpoint was blocked");
        Ok(())
    }
}

pub struct Client<'e> {
    sql: rusqlite::Connection,
    setup: Setup,
    writer: &'e Mutex<()>,
}

impl Client<'_> {
    fn transaction(&self, begin: &str, body: impl FnOnce(&mut Statements<'_>) -> Result<()>) -> Result<()> {
        let mut statements = Statements(&self.sql, self.setup);
        statements.execute(begin, ())?;
        let outcome = body(&mut statements);
        let ended = statements.execute(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }, ());
        outcome.and(ended)
    }
}

impl Connection for Client<'_> {
    type Reader<'t> = Statements<'t>;
    type Writer<'t> = Statements<'t>;

    fn read(&mut self, body: impl FnOnce(&mut Statements<'_>) -> Result<()>) -> Result<()> {
        self.transaction("BEGIN", body)
    }

    fn write(&mut self, body: impl FnMut(&mut Statements<'_>) -> Result<()>) -> Result<()> {
        let _turn = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.transaction("BEGIN IMMEDIATE", body)
    }
}

/// Ids and `k`s are below 2^63, so they keep their value and order as SQLite's signed integers.
pub struct Statements<'t>(&'t rusqlite::Connection, Setup);

impl Statements<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn first_row(&self, sql: &str, key: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        if let Some(found) = self.0.prepare_cached(sql)?.query([key as i64])?.next()? {
            visit(row(found)?);
        }
        Ok(())
    }

    fn rows(&self, sql: &str, params: impl Params, limit: usize, mut visit: impl FnMut(Row<'_>)) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        for _ in 0..limit {
            let Some(found) = rows.next()? else { break };
            visit(row(found)?);
        }
        Ok(())
    }
}

fn integer(found: &rusqlite::Row<'_>, column: usize) -> Result<u64> {
    Ok(found.get_ref(column)?.as_i64()? as u64)
}

fn row<'r>(found: &'r rusqlite::Row<'_>) -> Result<Row<'r>> {
    Ok(Row { id: integer(found, 0)?, k: integer(found, 1)?, payload: found.get_ref(2)?.as_blob()?.try_into()? })
}

impl Reader for Statements<'_> {
    fn get(&mut self, id: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        self.first_row("SELECT id, k, payload FROM t WHERE id = ?", id, visit)
    }

    fn get_by_k(&mut self, k: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        self.first_row("SELECT id, k, payload FROM t WHERE k = ?", k, visit)
    }

    fn range(&mut self, first: u64, limit: usize, visit: impl FnMut(Row<'_>)) -> Result<()> {
        self.rows("SELECT id, k, payload FROM t WHERE id >= ? ORDER BY id", [first as i64], limit, visit)
    }

    fn scan(&mut self, visit: impl FnMut(Row<'_>)) -> Result<()> {
        self.rows("SELECT id, k, payload FROM t ORDER BY id", (), usize::MAX, visit)
    }

    fn scan_index(&mut self, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        for (k, tag) in data::indexed_columns(self.1.is_wide()) {
            let mut statement = self.0.prepare(&format!("SELECT {k}, id FROM t INDEXED BY by_{k} ORDER BY {k}, id"))?;
            let mut entries = statement.query(())?;
            while let Some(entry) = entries.next()? {
                visit(integer(entry, 0)? | tag, integer(entry, 1)?);
            }
        }
        Ok(())
    }
}

impl Writer for Statements<'_> {
    fn get_for_update(&mut self, id: u64) -> Result<Option<OwnedRow>> {
        let mut found = None;
        self.get(id, |row| found = Some(row.to_owned()))?;
        Ok(found)
    }

    fn insert(&mut self, row: Row<'_>) -> Result<()> {
        self.execute("INSERT INTO t VALUES (?, ?, ?)", (row.id as i64, row.k as i64, &row.payload[..]))
    }

    fn insert_wide(&mut self, row: Row<'_>) -> Result<()> {
        let [k2, k3] = data::extra_keys(row.id).map(|key| key as i64);
        self.execute("INSERT INTO t VALUES (?, ?, ?, ?, ?)", (row.id as i64, row.k as i64, &row.payload[..], k2, k3))
    }

    fn set_k(&mut self, old: Row<'_>, k: u64) -> Result<()> {
        self.execute("UPDATE t SET k = ? WHERE id = ?", (k as i64, old.id as i64))
    }

    fn set_payload(&mut self, old: Row<'_>, payload: &Payload) -> Result<()> {
        self.execute("UPDATE t SET payload = ? WHERE id = ?", (&payload[..], old.id as i64))
    }

    fn delete(&mut self, old: Row<'_>) -> Result<()> {
        self.execute("DELETE FROM t WHERE id = ?", [old.id as i64])
    }
}
