//! Tables that are never logged, and do not outlast the database's opening.

use rowlock::vfs::SimulatedDisk;
use rowlock::{Action, Alteration, Db, Error, ForeignKey, TableDef, TableHandle, Type};

use super::fixture::*;
use crate::crashes::model::open;
use crate::harness::{assert_fails, ids, would_wait};

fn scratch(db: &Db, rows: u32) -> TableHandle {
    let table = db.create_table(notes_def("scratch").temporary()).unwrap();
    insert_all(db, &table, (0..rows).map(note));
    table
}

/// The undo of temporary tables has a file too.
fn assert_tidy(disk: &SimulatedDisk, db: &Db) {
    assert_tidy_but_for(disk, db, 1..=1);
}

#[test]
fn nothing_that_is_done_to_a_temporary_table_is_logged_or_synced() {
    let (disk, db, _) = notes(1);
    let before = (db.stats().log.bytes, db.stats().log.syncs, disk.syncs());
    let unmoved = |what| assert_eq!((db.stats().log.bytes, db.stats().log.syncs, disk.syncs()), before, "{what}");
    let table = scratch(&db, 100);
    unmoved("create and insert");
    db.write(|tx| table.set(tx, 1, "text", "x".repeat(50_000)).and_then(|()| table.delete(tx, 1))).unwrap();
    table.scan(&db.begin().unwrap()).delete_all().unwrap();
    unmoved("update, delete and roll back");
    db.alter_table("scratch", add_by_text()).and_then(|()| db.truncate_table("scratch")).unwrap();
    db.write(|tx| table.load(tx, (0..100).rev().map(note))).unwrap();
    unmoved("build and load");
    let keyless = db.create_table(TableDef::new("keyless").column("n", Type::U8).temporary()).unwrap();
    insert_all(&db, &keyless, [1, 1]);
    db.rename_table("keyless", "gone").and_then(|()| db.drop_table("gone")).and_then(|()| db.purge()).unwrap();
    unmoved("row ids, drop and purge");
    assert_tidy(&disk, &db);
}

#[test]
fn temporary_rows_follow_rollbacks_snapshots_and_locks_beside_lasting_ones() {
    let (disk, db, lasting) = notes(2);
    let (table, old, tx) = (scratch(&db, 2), db.snapshot(), db.begin().unwrap());
    let both = [&table, &lasting];
    both.iter().for_each(|table| table.insert(&tx, note(2)).unwrap());
    tx.savepoint("here").unwrap();
    both.iter().for_each(|table| assert_eq!(table.scan(&tx).delete_all().unwrap(), 3));
    assert!(would_wait(&db, |tx| table.delete(tx, 0)));
    tx.rollback_to("here").and_then(|()| table.set(&tx, 0, "n", 9)).and_then(|()| tx.commit()).unwrap();
    let tx = db.begin().unwrap();
    both.iter().for_each(|table| table.insert(&tx, note(3)).unwrap());
    tx.rollback().and_then(|()| db.purge()).unwrap();
    let by_n = table.index("by_n").unwrap();
    let seen = [by_n.scan(&old), by_n.scan(&db.snapshot()), lasting.scan(&db.snapshot())].map(ids);
    assert_eq!(seen, [vec![0, 1], vec![1, 2, 0], vec![0, 1, 2]]);
    drop(old);
    assert_tidy(&disk, &db);
}

#[test]
fn a_temporary_table_can_be_larger_than_the_pool() {
    let (disk, db) = fresh();
    let (table, text) = (scratch(&db, 0), |id: u32| format!("{:01500}", id * 7 % 2000));
    let (logged, syncs) = (db.stats().log.bytes, disk.syncs());
    insert_all(&db, &table, (0..2000).map(|id| (id, 0, text(id))));
    db.alter_table_with("scratch", add_by_text(), &least_memory()).unwrap();
    let tx = db.begin().unwrap();
    assert_eq!(table.scan(&tx).range(500..1000).delete_all().unwrap(), 500);
    tx.rollback().unwrap();
    assert!(column::<String>(table.scan(&db.snapshot()), "text").into_iter().eq((0..2000).map(text)));
    assert!(db.stats().pool.pages_read > 0);
    assert_eq!((db.stats().log.bytes, disk.syncs()), (logged, syncs));
    assert_tidy(&disk, &db);
}

#[test]
fn a_temporary_table_and_its_files_are_gone_after_a_close_or_a_crash() {
    let (disk, db, lasting) = notes(1);
    let (table, open_tx) = (scratch(&db, 100), db.begin().unwrap());
    db.write(|tx| table.insert(tx, note(100)).and_then(|()| lasting.insert(tx, note(1)))).unwrap();
    table.insert(&open_tx, note(101)).and_then(|()| lasting.insert(&open_tx, note(2))).unwrap();
    db.checkpoint().unwrap();
    let crashes = [disk.restart(), disk.reboot()];
    assert_ne!(files(&crashes[0], "temp-").len(), 0);
    db.close().unwrap();
    assert_eq!(files(&disk, "temp-").len(), 0);
    for disk in crashes.into_iter().chain([disk]) {
        let db = open(&disk).unwrap();
        assert_eq!(db.table_names(), ["notes"]);
        assert_eq!(ids(db.table("notes").unwrap().scan(&db.snapshot())), [0, 1]);
        super::fixture::assert_tidy(&disk, &db);
        assert_eq!(ids(scratch(&db, 1).scan(&db.snapshot())), [0]);
    }
}

#[test]
fn a_temporary_table_that_takes_a_lasting_ones_name_does_not_bring_it_back() {
    let (disk, db, _) = notes(1);
    scratch(&db, 2);
    db.write(|tx| tx.drop_table("notes").and_then(|()| tx.rename_table("scratch", "notes"))).unwrap();
    assert_eq!(open(&disk.reboot()).unwrap().table_names().len(), 0);
}

#[test]
fn a_foreign_key_joins_temporary_tables_only_to_each_other() {
    let (disk, db, _) = notes(10);
    let (parents, key) = (scratch(&db, 10), |parent| ForeignKey::new("k", ["n"], parent).on_delete(Action::Cascade));
    let child = |parent| db.create_table(notes_def("child").temporary().foreign_key(key(parent).deferred()));
    assert_fails!(child("notes"), Error::InvalidDefinition { .. }, "temporary");
    assert_fails!(
        db.alter_table("notes", Alteration::add_foreign_key(key("scratch"))),
        Error::InvalidDefinition { .. }
    );
    let children = child("scratch").unwrap();
    assert_fails!(db.write(|tx| children.insert(tx, (0, 10, ""))), Error::ForeignKey { .. });
    insert_all(&db, &children, [note(1), note(2)]);
    db.write(|tx| parents.delete(tx, 1)).unwrap();
    assert_eq!(ids(children.scan(&db.snapshot())), [2]);
    assert_tidy(&disk, &db);
}
