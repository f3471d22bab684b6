//! Databases on a simulated disk, all that they hold, and which files they should have.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::sync::Mutex;

use rowlock::vfs::{CallKind, File, SimulatedDisk, Vfs};
use rowlock::{
    Alteration, BuildOptions, ColumnDef, Db, ForeignKey, FromValue, IndexDef, OnProgress, Result, Scan, Snapshot,
    TableDef, TableHandle, TableSize, Task, Txn, Type, Value, Values, desc, limits,
};

use crate::crashes::model::{DIR, open};
use crate::harness::check_clean;

/// The values of a row.
macro_rules! row {
    ($($value:expr),*) => { vec![$(rowlock::Value::from($value)),*] };
}
pub(crate) use row;

pub fn fresh() -> (SimulatedDisk, Db) {
    let disk = SimulatedDisk::new(0);
    let db = open(&disk).unwrap();
    (disk, db)
}

pub fn reopen(disk: &SimulatedDisk, db: Db) -> Db {
    db.close().unwrap();
    open(disk).unwrap()
}

pub fn notes_def(name: &str) -> TableDef {
    let def = TableDef::new(name).column("id", Type::U32).column("n", Type::U16).column("text", Type::TEXT);
    def.primary_key(["id"]).index("by_n", ["n"])
}

pub fn note(id: u32) -> (u32, u32, String) {
    (id, id % 10, format!("note {id}"))
}

pub fn notes_in(db: &Db, name: &str, rows: u32) -> TableHandle {
    let table = db.create_table(notes_def(name)).unwrap();
    insert_all(db, &table, (0..rows).map(note));
    table
}

/// A database with the table `notes`.
pub fn notes(rows: u32) -> (SimulatedDisk, Db, TableHandle) {
    let (disk, db) = fresh();
    let table = notes_in(&db, "notes", rows);
    (disk, db, table)
}

pub fn insert_all(db: &Db, table: &TableHandle, rows: impl IntoIterator<Item = impl Values>) {
    let tx = db.begin().unwrap();
    rows.into_iter().for_each(|row| table.insert(&tx, row).unwrap());
    tx.commit().unwrap();
}

pub fn load_with(
    table: &TableHandle,
    tx: &Txn,
    options: &BuildOptions,
    rows: impl IntoIterator<Item = impl Values>,
) -> Result<u64> {
    let mut loader = table.loader(tx, options)?;
    rows.into_iter().try_for_each(|row| loader.push(row))?;
    loader.finish()
}

pub fn least_memory() -> BuildOptions {
    BuildOptions::new().sort_memory(limits::MIN_SORT_BYTES)
}

/// Options under which `work` runs once, when a build reaches `task`.
pub fn when(task: Task, work: impl FnOnce() + Send + 'static) -> BuildOptions {
    let work = Mutex::new(Some(work));
    BuildOptions::new().progress(OnProgress::new(move |progress| {
        work.lock().unwrap().take_if(|_| progress.task == task).into_iter().for_each(|work| work());
        ControlFlow::Continue(())
    }))
}

/// Adds the column `stars`, which is 3 by default.
pub fn add_stars() -> Alteration {
    Alteration::add_column(ColumnDef::new("stars", Type::U8).default(3))
}

pub fn add_by_text() -> Alteration {
    Alteration::add_index(IndexDef::new("by_text", ["text"]).unique())
}

pub fn values(scan: Scan) -> Vec<Vec<Value>> {
    scan.map(|row| row.unwrap().values().unwrap()).collect()
}

pub fn column<T: for<'a> FromValue<'a>>(scan: Scan, name: &str) -> Vec<T> {
    scan.map(|row| row.unwrap().get(name).unwrap()).collect()
}

/// Every table's definition and rows.
#[derive(Clone, PartialEq)]
pub struct Contents(BTreeMap<String, (TableDef, Vec<Vec<Value>>)>);

impl Contents {
    pub fn of(db: &Db) -> Contents {
        Contents::in_snapshot(&db.snapshot())
    }

    pub fn in_snapshot(snapshot: &Snapshot) -> Contents {
        let read = |name: String| {
            let table = (snapshot.definition(&name).unwrap(), values(snapshot.table(&name).unwrap().scan(snapshot)));
            (name, table)
        };
        Contents(snapshot.table_names().into_iter().map(read).collect())
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.values().try_for_each(|(def, rows)| writeln!(f, "{} rows in {def:?}", rows.len()))
    }
}

pub fn files(disk: &SimulatedDisk, prefix: &str) -> Vec<String> {
    let mut names = disk.list(Path::new(DIR)).unwrap();
    names.retain(|name| name.starts_with(prefix));
    names.sort();
    names
}

/// Purges all, and checks that the database is sound, and has one file for each tablespace and each tree outside one.
pub fn assert_tidy(disk: &SimulatedDisk, db: &Db) {
    assert_tidy_but_for(disk, db, 0..=0);
}

/// The same, where some temporary files may be no tree's.
pub fn assert_tidy_but_for(disk: &SimulatedDisk, db: &Db, other_files: RangeInclusive<usize>) {
    check_clean(db);
    let (snapshot, mut trees) = (db.snapshot(), [0, 0]);
    for def in snapshot.table_names().iter().map(|name| snapshot.definition(name).unwrap()) {
        trees[usize::from(def.is_temporary())] += def.tablespace_name().map_or(1 + def.indexes().len(), |_| 0);
    }
    let (lasting, temporary) = (files(disk, "table-"), files(disk, "temp-"));
    let tablespaces = db.tablespace_names().unwrap().len();
    assert_eq!(lasting.len(), trees[0] + tablespaces, "{lasting:?}");
    if tablespaces > 0 {
        let is_lasting = |table: &&TableSize| !snapshot.definition(&table.name).unwrap().is_temporary();
        let owned: u64 = db.space_by_table().unwrap().iter().filter(is_lasting).map(TableSize::used_bytes).sum();
        assert_eq!(lasting.iter().map(|name| used_bytes(disk, name)).sum::<u64>(), owned, "pages have leaked");
    }
    assert!(other_files.contains(&(temporary.len() - trees[1])), "{temporary:?} for {} trees", trees[1]);
}

fn open_file(disk: &SimulatedDisk, name: &str) -> Box<dyn File> {
    disk.open(&Path::new(DIR).join(name)).unwrap()
}

pub fn size_of_file(disk: &SimulatedDisk, name: &str) -> usize {
    open_file(disk, name).size().unwrap() as usize
}

/// What the bitmaps on the disk have in use, in a file that is shared or small.
fn used_bytes(disk: &SimulatedDisk, name: &str) -> u64 {
    const PAGE: u64 = 16 * 1024;
    let bitmap = |group: u8| {
        let mut start = [0; 184];
        open_file(disk, name).read_at(&mut start, (u64::from(group) * 960 + 1) * PAGE).map(|_| start).unwrap()
    };
    let pages = |group| bitmap(group)[64..].iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>() - 2;
    (0..bitmap(0)[32]).map(pages).sum::<u64>() * PAGE
}

pub type Change = fn(&Txn) -> Result<()>;

/// One of each kind of change to the tables of [`shop`]. They also work one after another.
pub fn every_change() -> Vec<(&'static str, Change)> {
    fn alter(tx: &Txn, alteration: Alteration) -> Result<()> {
        tx.alter_table("orders", alteration)
    }
    vec![
        ("create", |tx| tx.create_table(notes_def("new"))?.insert(tx, note(1))),
        ("add a column", |tx| alter(tx, add_stars())),
        ("drop a column", |tx| alter(tx, Alteration::drop_column("scan"))),
        ("widen a column", |tx| alter(tx, Alteration::widen_column("n", Type::I64))),
        ("set a default", |tx| alter(tx, Alteration::set_default("n", Some(7.into())))),
        ("reorder variants", |tx| alter(tx, Alteration::set_variants("state", ["paid", "lost", "open"]))),
        ("add an index", |tx| alter(tx, Alteration::add_index(IndexDef::new("by_id", [desc("id")]).unique()))),
        ("rename an index", |tx| alter(tx, Alteration::rename_index("by_state", "states"))),
        ("add a key", |tx| alter(tx, Alteration::add_foreign_key(ForeignKey::new("of_n", ["n"], "notes")))),
        ("rename a column", |tx| tx.alter_table("notes", Alteration::rename_column("id", "key"))),
        ("rename a key", |tx| alter(tx, Alteration::rename_foreign_key("old", "older"))),
        ("drop a key", |tx| alter(tx, Alteration::drop_foreign_key("of_note"))),
        ("drop an index", |tx| tx.alter_table("notes", Alteration::drop_index("by_n"))),
        ("set metadata", |tx| alter(tx, Alteration::set_metadata(vec![7; 20_000]))),
        ("shrink", |tx| tx.shrink_table("orders").and_then(|()| tx.table("orders")?.set(tx, 1, "n", 8))),
        ("move", |tx| tx.create_tablespace("far").and_then(|()| alter(tx, Alteration::move_to_tablespace("far")))),
        ("load", |tx| {
            let rows = (0..60).map(|i| (i * 7 % 60, i, "long".repeat(if i % 20 == 0 { 6000 } else { 100 })));
            tx.table("empty")?.load(tx, rows).map(drop)
        }),
        ("rename", |tx| tx.rename_table("notes", "memos")),
        ("truncate", |tx| tx.truncate_table("spare")),
        ("drop", |tx| tx.drop_table("spare")),
    ]
}

/// `orders`, which has long values and refers to `notes`; `spare`; and `empty`.
pub fn shop(db: &Db) {
    for (name, rows) in [("notes", 20), ("spare", 5), ("empty", 0)] {
        notes_in(db, name, rows);
    }
    let def = TableDef::new("orders")
        .column("id", Type::U32)
        .column("note", Type::U32)
        .column("n", Type::U8)
        .with_column(ColumnDef::new("state", Type::TEXT).variants(["open", "paid"]))
        .column("scan", Type::BYTES)
        .primary_key(["id"])
        .index("by_state", ["state"])
        .foreign_key(ForeignKey::new("of_note", ["note"], "notes").references(["id"]))
        .foreign_key(ForeignKey::new("old", ["id"], "notes"));
    let order =
        |id: usize| (id, id / 2, id % 3, ["open", "paid"][id % 2], vec![id as u8; if id < 2 { 20_000 } else { 9 }]);
    insert_all(db, &db.create_table(def).unwrap(), (0..12).map(order));
}

/// Moves every table into the new tablespace `shared`.
pub fn share_all(db: &Db) {
    db.create_tablespace("shared").unwrap();
    db.table_names().iter().for_each(|name| db.alter_table(name, Alteration::move_to_tablespace("shared")).unwrap());
}

/// Returns a way to ask whether a temporary file has been written since.
pub fn watch_for_temporary_file(disk: &SimulatedDisk) -> impl Fn() -> bool + use<> {
    let (seen, was_seen) = std::sync::mpsc::channel();
    disk.on_call(move |_, call| {
        if call.kind == CallKind::Write && call.path.to_string_lossy().contains("temp-") {
            let _ = seen.send(());
        }
    });
    move || was_seen.try_recv().is_ok()
}
