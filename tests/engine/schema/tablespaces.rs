//! Tables that share a file.

use std::thread;

use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, BuildOptions, ColumnDef, Db, Error, TableDef, Type, Value, limits};

use super::fixture::*;
use crate::crashes::model::{KIB, MIB, definition, items, open, put, read_rows};
use crate::harness::{assert_fails, blocked, would_wait};

fn with_tablespace() -> (SimulatedDisk, Db) {
    let (disk, db) = fresh();
    db.create_tablespace("shared").unwrap();
    (disk, db)
}

fn shared_notes(name: &str) -> TableDef {
    notes_def(name).tablespace("shared")
}

fn size_of_shared(disk: &SimulatedDisk) -> usize {
    size_of_file(disk, &files(disk, "table-")[0])
}

#[test]
fn many_small_tables_take_one_file_and_a_page_for_each_tree() {
    let (disk, db) = with_tablespace();
    let tables = db.create_tables((0..600).map(|i| shared_notes(&i.to_string()))).unwrap();
    db.write(|tx| (0..).zip(&tables).try_for_each(|(i, table)| table.insert(tx, note(i)))).unwrap();
    let (before, db) = (Contents::of(&db), reopen(&disk, db));
    assert_eq!((Contents::of(&db), db.check().unwrap().rows), (before, 600));
    assert_eq!(files(&disk, "table-").len(), 1);
    assert!(size_of_shared(&disk) < 1200 * 16 * KIB * 11 / 10);
}

#[test]
fn creating_and_dropping_a_tablespace_are_part_of_their_transaction() {
    let (disk, db) = with_tablespace();
    let (old, tx) = (db.snapshot(), db.begin().unwrap());
    tx.create_tablespace("new").and_then(|()| tx.savepoint("here")).unwrap();
    tx.drop_tablespace("shared").and_then(|()| tx.create_tablespace("undone")).unwrap();
    tx.create_table(notes_def("notes").tablespace("undone")).unwrap().insert(&tx, note(1)).unwrap();
    assert_eq!(tx.tablespace_names().unwrap(), ["new", "undone"]);
    assert_eq!(db.tablespace_names().unwrap(), ["shared"]);
    tx.rollback_to("here").and_then(|()| tx.commit()).unwrap();
    assert_eq!(old.tablespace_names().unwrap(), ["shared"]);
    drop(old);
    assert_tidy(&disk, &db);
    db.drop_tablespace("shared").unwrap();
    assert_tidy(&disk, &db);
    assert_eq!(reopen(&disk, db).tablespace_names().unwrap(), ["new"]);
}

#[test]
fn mistakes_are_refused_and_leave_nothing() {
    let (disk, db) = with_tablespace();
    db.create_table(shared_notes("notes")).unwrap();
    assert_fails!(db.create_tablespace("shared"), Error::TablespaceExists { .. }, "shared");
    assert_fails!(db.create_tablespace(""), Error::Misuse { .. }, "empty");
    assert_fails!(db.create_tablespace(&"x".repeat(limits::MAX_NAME_BYTES + 1)), Error::Limit { .. });
    assert_fails!(db.drop_tablespace("other"), Error::NoSuchTablespace { .. }, "other");
    assert_fails!(db.drop_tablespace("shared"), Error::TablespaceInUse { .. }, "shared", "notes");
    assert_fails!(db.create_table(notes_def("t").tablespace("other")), Error::NoSuchTablespace { .. });
    assert_fails!(db.alter_table("notes", Alteration::move_to_tablespace("other")), Error::NoSuchTablespace { .. });
    assert_fails!(db.create_table(shared_notes("t").temporary()), Error::InvalidDefinition { .. }, "temporary");
    assert_eq!(db.tablespace_names().unwrap(), ["shared"]);
    assert_tidy(&disk, &db);
}

#[test]
fn a_drop_waits_for_a_table_that_is_on_its_way_in() {
    let (disk, db) = with_tablespace();
    let tx = db.begin().unwrap();
    tx.create_table(shared_notes("notes")).and_then(|_| tx.create_tablespace("new")).unwrap();
    assert!(!would_wait(&db, |other| other.create_table(shared_notes("more"))));
    assert!(would_wait(&db, |other| other.create_tablespace("new")));
    thread::scope(|scope| {
        let dropping = blocked(scope, &db, || db.drop_tablespace("shared"));
        tx.commit().unwrap();
        assert_fails!(dropping.join().unwrap(), Error::TablespaceInUse { .. }, "notes");
    });
    assert_tidy(&disk, &db);
}

#[test]
fn an_old_snapshot_reads_a_table_whose_tablespace_has_been_dropped() {
    let (disk, db) = with_tablespace();
    insert_all(&db, &db.create_table(shared_notes("notes")).unwrap(), (0..2000).map(note));
    let (before, old) = (Contents::of(&db), db.snapshot());
    db.write(|tx| tx.drop_table("notes").and_then(|()| tx.drop_tablespace("shared"))).unwrap();
    db.purge().and_then(|()| db.evict_pages()).unwrap();
    assert_eq!(Contents::in_snapshot(&old), before);
    drop(old);
    assert_tidy(&disk, &db);
}

#[test]
fn the_pages_of_a_dropped_table_are_reused_or_cut_off() {
    let (disk, db) = with_tablespace();
    let rows = items(0..200, 1, 40 * KIB);
    let fill = |name| {
        let table = db.create_table(definition(name).tablespace("shared")).unwrap();
        db.write(|tx| put(&table, tx, &rows)).map(|()| size_of_shared(&disk)).unwrap()
    };
    let (one, two) = (fill("first"), fill("second"));
    db.drop_table("first").and_then(|()| db.purge()).unwrap();
    assert!(fill("third") < two + MIB);
    db.truncate_table("second").and_then(|()| db.purge()).unwrap();
    db.shrink_table("second").and_then(|()| db.purge()).unwrap();
    assert!(size_of_shared(&disk) < one + 3 * MIB, "{} of {two}", size_of_shared(&disk));
    assert_eq!(read_rows(&db.table("third").unwrap(), &db.snapshot()).unwrap(), rows);
    db.drop_tables(["second", "third"]).unwrap();
    assert_tidy(&disk, &db);
    assert!(size_of_shared(&disk) < 100 * KIB);
    assert_eq!(fill("fourth") / MIB, one / MIB);
    db.check().unwrap();
}

#[test]
fn each_table_has_its_own_generated_keys() {
    let (disk, db) = with_tablespace();
    let create = |db: &Db, name| {
        let def = TableDef::new(name).with_column(ColumnDef::new("id", Type::U64).auto_increment(1, 1));
        db.create_table(def.primary_key(["id"]).tablespace("shared")).unwrap()
    };
    let next = |db: &Db, name| db.write(|tx| tx.table(name)?.insert_auto(tx, [Value::Auto])).unwrap();
    insert_all(&db, &create(&db, "high"), [500_000]);
    create(&db, "low");
    assert_eq!((next(&db, "high"), next(&db, "low")), (500_001, 1));
    let crashed = open(&disk.reboot()).unwrap();
    assert!(next(&crashed, "high") > 500_001 && (2..2000).contains(&next(&crashed, "low")));

    let db = reopen(&disk, db);
    db.truncate_table("low").and_then(|()| db.drop_table("high")).and_then(|()| db.purge()).unwrap();
    create(&db, "new"); // Its root is where that of `high` was.
    assert_eq!((next(&db, "new"), next(&db, "low")), (1, 2));
}

#[test]
fn a_load_can_go_on_after_its_tablespace_has_been_rolled_back() {
    let (disk, db) = fresh();
    let tx = db.begin().unwrap();
    tx.savepoint("start").and_then(|()| tx.create_tablespace("shared")).unwrap();
    let mut loader = tx.create_table(shared_notes("notes")).unwrap().loader(&tx, &BuildOptions::new()).unwrap();
    tx.rollback_to("start").and_then(|()| db.purge()).unwrap();
    (0..5000).for_each(|id| loader.push(note(id)).unwrap());
    db.checkpoint().unwrap();
    assert_fails!(loader.finish(), Error::NoSuchTable { .. });
    tx.commit().unwrap();
    assert_tidy(&disk, &db);
    assert_tidy(&disk, &reopen(&disk, db));
}

#[test]
fn a_failed_load_or_build_gives_its_pages_back() {
    let (disk, db) = with_tablespace();
    let table = db.create_table(shared_notes("notes")).unwrap();
    let rows = || (0..3000).map(|id| (id * 7 % 3000, 0, "text".repeat(50)));
    assert_fails!(db.write(|tx| table.load(tx, rows().chain(rows().take(1)))), Error::Duplicate { .. });
    assert_tidy(&disk, &db);
    db.write(|tx| table.load(tx, rows())).unwrap();
    assert_fails!(db.alter_table("notes", add_by_text()), Error::Duplicate { .. });
    assert_tidy(&disk, &db);
    disk.set_capacity(Some(disk.used()));
    assert_fails!(db.shrink_table("notes"), Error::DiskFull { .. });
    assert_tidy(&disk, &db);
    assert_eq!(db.check().unwrap().rows, 3000);
}
