//! One kind of table, a model of its rows, and what every recovered database must satisfy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rowlock::vfs::SimulatedDisk;
use rowlock::{Builder, Db, Reader, Result, Row, TableDef, TableHandle, Txn, Type, desc};

pub const DIR: &str = "/db";
pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub type Rows = BTreeMap<i64, Item>;
pub type Tables = BTreeMap<String, Rows>;

/// All of a row but its id follows from these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    /// No two rows of a table have the same.
    pub serial: u32,
    pub len: usize,
}

impl Item {
    /// Long, so that a few dozen rows split a page of the unique index.
    fn tag(self) -> String {
        format!("{:x}{}{}", self.serial % 16, "-".repeat(600), self.serial)
    }

    fn body(self) -> &'static [u8] {
        static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let mut bytes = vec![0; 10 * MIB];
            fastrand::Rng::with_seed(0).fill(&mut bytes);
            bytes
        });
        &NOISE[self.serial as usize % 4096..][..self.len]
    }

    pub fn row(self, id: i64) -> (i64, u32, String, &'static [u8]) {
        (id, self.serial, self.tag(), self.body())
    }

    fn of(row: &Row) -> Result<(i64, Item)> {
        let (id, body): (i64, &[u8]) = (row.get("id")?, row.get("body")?);
        let item = Item { serial: row.get("serial")?, len: body.len() };
        assert!(body == item.body() && row.get::<&str>("tag")? == item.tag(), "row {id} was never written so");
        Ok((id, item))
    }
}

/// The smallest pool and log, and no threads, so that a run repeats.
pub fn builder(disk: &SimulatedDisk) -> Builder {
    Db::builder().vfs(disk.clone()).pool_size(2 * MIB).log_size(MIB as u64).background_threads(false)
}

pub fn open(disk: &SimulatedDisk) -> Result<Db> {
    builder(disk).open_or_create(DIR)
}

pub fn definition(name: &str) -> TableDef {
    TableDef::new(name)
        .column("id", Type::I64)
        .column("serial", Type::U32)
        .column("tag", Type::TEXT)
        .column("body", Type::BYTES)
        .primary_key(["id"])
        .unique_index("by_tag", ["tag"])
        .index("by_serial", [desc("serial")])
}

/// Rows whose serials differ from those of any other `version`.
pub fn items(ids: Range<i64>, version: u32, len: usize) -> Rows {
    ids.map(|id| (id, Item { serial: (version * 100_003).wrapping_add(id as u32), len })).collect()
}

pub fn put(table: &TableHandle, tx: &Txn, rows: &Rows) -> Result<()> {
    rows.iter().try_for_each(|(&id, item)| table.upsert(tx, item.row(id)))
}

pub fn delete(table: &TableHandle, tx: &Txn, mut ids: Range<i64>) -> Result<()> {
    ids.try_for_each(|id| table.delete(tx, id).map(drop))
}

pub fn create_with(db: &Db, name: &str, rows: &Rows) -> TableHandle {
    let table = db.create_table(definition(name)).unwrap();
    db.write(|tx| put(&table, tx, rows)).unwrap();
    table
}

pub fn only(name: &str, rows: &Rows) -> Arc<Tables> {
    Arc::new([(name.to_owned(), rows.clone())].into())
}

/// A table's rows, which an index must list too.
pub fn read_rows(table: &TableHandle, reader: &impl Reader) -> Result<Rows> {
    let rows: Rows = table.scan(reader).map(|row| Item::of(&row?)).collect::<Result<_>>()?;
    let entries = table.index("by_serial")?.scan(reader).columns(["id", "serial"]);
    let listed: BTreeMap<i64, u32> =
        entries.map(|row| row.and_then(|row| Ok((row.get("id")?, row.get("serial")?)))).collect::<Result<_>>()?;
    assert_eq!(listed, rows.iter().map(|(&id, item)| (id, item.serial)).collect(), "the index disagrees");
    Ok(rows)
}

pub fn read_tables(db: &Db) -> Result<Tables> {
    let snapshot = db.snapshot();
    db.table_names().into_iter().map(|name| Ok((name.clone(), read_rows(&db.table(&name)?, &snapshot)?))).collect()
}

/// Reads every table, which together must be one of `possible`.
pub fn read_one_of(db: &Db, possible: &[Arc<Tables>]) -> Result<Arc<Tables>> {
    let found = Arc::new(read_tables(db)?);
    assert!(possible.contains(&found), "found {found:?}\nwhich is none of {possible:?}");
    Ok(found)
}

/// Opens a database that must hold one of `possible`, be sound, and take a write. Returns it, and what it then holds.
pub fn recover(disk: &SimulatedDisk, possible: &[Arc<Tables>]) -> Result<(Db, Arc<Tables>)> {
    let db = open(disk)?;
    let mut tables = Tables::clone(&*read_one_of(&db, possible)?);
    db.check()?;
    db.purge()?;
    if tables.is_empty() {
        db.create_table(definition("first"))?;
        tables.insert("first".into(), Rows::new());
    }
    for (name, rows) in &mut tables {
        let (table, id) = (db.table(name)?, rows.keys().next().map_or(-1, |first| first.min(&0) - 1));
        let item = Item { serial: id as u32, len: 10 };
        db.write(|tx| table.insert(tx, item.row(id)))?;
        rows.insert(id, item);
    }
    let report = db.check()?;
    assert_eq!(report.rows, tables.values().map(|rows| rows.len() as u64).sum::<u64>());
    assert_eq!(report.deleted_entries, 0, "purge left something behind");
    Ok((db, Arc::new(tables)))
}

/// The seeds that `ROWLOCK_SEEDS=FROM..TO` names, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("ROWLOCK_SEEDS").map_or(default, |text| {
        let (from, to) = text.split_once("..").expect("ROWLOCK_SEEDS is FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

/// Runs `work`, and says which case it was if it panics.
pub fn in_case<T>(case: impl std::fmt::Display, work: impl FnOnce() -> T) -> T {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| panic!("in the case of {case}"))
}
