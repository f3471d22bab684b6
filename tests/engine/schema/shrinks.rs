//! Copying a table to full pages, or to another tablespace, while it is in use.

use std::ops::ControlFlow;

use rowlock::vfs::SimulatedDisk;
use rowlock::{
    Alteration, BuildOptions, ColumnDef, Db, Error, ForeignKey, Isolation, OnProgress, RowVersion, TableDef,
    TableHandle, Task, Type, Value,
};

use super::fixture::*;
use crate::crashes::model::{KIB, MIB, create_with, delete, items, open, put, read_rows};
use crate::harness::{assert_fails, noise, would_wait};

fn held_bytes(db: &Db) -> u64 {
    db.purge().and_then(|()| db.space_by_table()).unwrap()[0].held_bytes()
}

fn versions(db: &Db, table: &TableHandle) -> Vec<RowVersion> {
    table.scan(&db.snapshot()).map(|row| row.unwrap().version().unwrap()).collect()
}

#[test]
fn a_shrink_gives_back_the_space_of_deleted_rows_once_no_snapshot_needs_it() {
    let ((disk, db), mut rows) = (fresh(), items(0..2000, 1, KIB));
    let table = create_with(&db, "t", &rows);
    let (old, all) = (db.snapshot(), rows.clone());
    db.write(|tx| (0..200).try_for_each(|tens| delete(&table, tx, tens * 10 + 1..tens * 10 + 10))).unwrap();
    rows.retain(|id, _| id % 10 == 0);
    let before = held_bytes(&db);
    db.shrink_table("t").unwrap();
    assert!(held_bytes(&db) < before / 6);
    assert_eq!(read_rows(&table, &old).unwrap(), all);
    assert_eq!(read_rows(&table, &db.snapshot()).unwrap(), rows);
    drop(old);
    assert_tidy(&disk, &db);
}

/// A table with a value of two runs, a column that has been dropped, and rows too wide for a leaf.
fn awkward() -> (SimulatedDisk, Db, TableHandle) {
    let (disk, db) = fresh();
    let def = TableDef::new("t").column("id", Type::U32).column("long", Type::BYTES).column("gone", Type::BYTES);
    let def = (0..500).fold(def, |def, i| def.column(format!("c{i}"), Type::BYTES));
    let table = db.create_table(def.primary_key(["id"])).unwrap();
    let row = |(id, long, rest): (u32, usize, usize)| {
        let start = [id.into(), noise(id.into(), long).into(), noise(0, 5 * KIB).into()];
        start.into_iter().chain(vec![Value::from(vec![7u8; rest]); 500]).collect::<Vec<Value>>()
    };
    insert_all(&db, &table, [(0, 9, 0), (1, 9 * MIB, 0), (2, 40 * KIB, 12), (3, 9, 12), (4, 9, 12)].map(row));
    db.alter_table("t", Alteration::drop_column("gone")).and_then(|()| db.alter_table("t", add_stars())).unwrap();
    db.write(|tx| table.delete(tx, 4).and_then(|_| table.set(tx, 0, "stars", 1))).unwrap();
    (disk, db, table)
}

#[test]
fn rows_keep_their_values_and_versions_through_shrinks_and_moves() {
    let (disk, db, table) = awkward();
    let before = (values(table.scan(&db.snapshot())), versions(&db, &table));
    db.create_tablespace("shared").unwrap();
    for alteration in [Alteration::move_to_tablespace("shared"), Alteration::move_to_own_files()] {
        db.shrink_table("t").and_then(|()| db.alter_table("t", alteration)).unwrap();
        db.purge().and_then(|()| db.check()).unwrap();
        assert!((values(table.scan(&db.snapshot())), versions(&db, &table)) == before);
    }
    db.write(|tx| table.delete_if(tx, 1, before.1[1])).unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn a_shrink_catches_up_with_wide_rows() {
    let (disk, db, table) = awkward();
    let (other, its) = (db.clone(), table.clone());
    let options = when(Task::Copy, move || {
        other.write(|tx| its.delete(tx, 2).and_then(|_| its.set(tx, 3, "long", noise(1, 30 * KIB)))).unwrap();
    });
    db.shrink_table_with("t", &options).unwrap();
    assert!(
        column::<Vec<u8>>(table.scan(&db.snapshot()), "long") == [noise(0, 9), noise(1, 9 * MIB), noise(1, 30 * KIB)]
    );
    assert_tidy(&disk, &db);
}

#[test]
fn a_shrink_catches_up_with_what_changed_after_its_view() {
    for is_shared in [false, true] {
        let ((disk, db), mut rows) = (fresh(), items(0..40, 1, 20 * KIB));
        let (table, changes) = (create_with(&db, "t", &rows), [items(10..20, 2, 9), items(30..50, 3, 40 * KIB)]);
        is_shared.then(|| share_all(&db));
        rows.retain(|&id, _| id >= 5);
        rows.extend(changes.iter().flatten());
        let (other, its) = (db.clone(), table.clone());
        let options = when(Task::Copy, move || {
            changes.iter().for_each(|changed| other.write(|tx| put(&its, tx, changed)).unwrap());
            other.write(|tx| delete(&its, tx, 0..5)).and_then(|()| other.purge()).unwrap();
        });
        db.shrink_table_with("t", &options).unwrap();
        assert_eq!(read_rows(&table, &db.snapshot()).unwrap(), rows);
        assert_tidy(&disk, &db);
    }
}

#[test]
fn a_shrink_can_be_cancelled_at_each_stage() {
    let (disk, db, _) = notes(100);
    for is_shared in [false, true] {
        is_shared.then(|| share_all(&db));
        let before = (db.purge().map(|()| files(&disk, "table-")).unwrap(), Contents::of(&db));
        for task in [Task::Copy, Task::Read, Task::Write] {
            let cancel = OnProgress::new(move |progress| match progress.task == task && progress.done > 0 {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            });
            assert_fails!(db.shrink_table_with("notes", &BuildOptions::new().progress(cancel)), Error::Cancelled);
            assert_tidy(&disk, &db);
            assert_eq!((files(&disk, "table-"), Contents::of(&db)), before);
        }
    }
}

#[test]
fn generated_keys_go_on_after_a_shrink_and_a_crash() {
    let (disk, db) = fresh();
    let def = TableDef::new("t").with_column(ColumnDef::new("id", Type::U64).auto_increment(1, 1)).primary_key(["id"]);
    let table = db.create_table(def).unwrap();
    let next = |db: &Db| db.write(|tx| tx.table("t")?.insert_auto(tx, [Value::Auto])).unwrap();
    let (other, its) = (db.clone(), table.clone());
    let meanwhile =
        move || other.write(|tx| its.insert(tx, 9000).and_then(|()| its.delete(tx, 9000))).map(drop).unwrap();
    db.shrink_table_with("t", &when(Task::Copy, meanwhile)).unwrap();
    assert_eq!((next(&open(&disk.reboot()).unwrap()), next(&db)), (9001, 9001));
}

#[test]
fn a_shrink_waits_for_those_who_have_locked_rows() {
    let (_, db, table) = notes(3);
    let reader = db.begin().unwrap();
    table.get_for_share(&reader, 1).unwrap();
    assert!(would_wait(&db, |tx| tx.shrink_table("notes")));
}

#[test]
fn a_view_from_before_a_shrink_reads_on_but_cannot_miss_a_conflict() {
    for is_own in [false, true] {
        let (_, db, table) = notes(3);
        let (tx, committed) = (db.begin().unwrap(), db.begin_with(Isolation::ReadCommitted).unwrap());
        assert!(table.get(&tx, 1).unwrap().is_some() && table.get(&committed, 1).unwrap().is_some());
        db.write(|other| table.delete(other, 1)).unwrap();
        if is_own { tx.shrink_table("notes") } else { db.shrink_table("notes") }.unwrap();
        assert!(is_own || table.get(&tx, 1).unwrap().is_some());
        assert_fails!(table.upsert(&tx, note(1)), Error::SchemaChanged { .. });
        table.insert(&committed, note(1)).and_then(|()| committed.commit()).unwrap();
    }
}

#[test]
fn a_statement_that_has_written_cannot_shrink() {
    let (_, db, table) = notes(3);
    let tx = db.begin().unwrap();
    let both = tx.statement(|tx| table.delete(tx, 1).and_then(|_| tx.shrink_table("notes")));
    assert_fails!(both, Error::Misuse { .. }, "statement");
    table.delete(&tx, 1).and_then(|_| tx.statement(|tx| tx.shrink_table("notes"))).unwrap();
}

#[test]
fn a_shrink_lets_no_row_past_its_foreign_key() {
    let (disk, db, parents) = notes(3);
    let def = notes_def("children").foreign_key(ForeignKey::new("of", ["n"], "notes").deferred());
    let children = db.create_table(def).unwrap();
    let loaded = db.write(|tx| children.load(tx, [note(7)]).and_then(|_| tx.shrink_table("children")));
    assert_fails!(loaded, Error::ForeignKey { .. });
    let inserted = db.write(|tx| children.insert(tx, note(7)).and_then(|()| tx.shrink_table("children")));
    assert_fails!(inserted, Error::ForeignKey { .. });
    insert_all(&db, &children, [note(1)]);
    db.shrink_table("children").and_then(|()| db.shrink_table("notes")).unwrap();
    assert_fails!(db.write(|tx| parents.delete(tx, 1)), Error::ForeignKey { .. });
    assert_tidy(&disk, &db);
}
