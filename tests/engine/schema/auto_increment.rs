//! Generated keys.

use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, ColumnDef, Db, Error, Result, TableDef, TableHandle, Type, Value};

use super::fixture::*;
use crate::crashes::model::open;
use crate::harness::{assert_fails, ids, impatient, on_threads};

const NEW: (Value, u8) = (Value::Auto, 0);

fn counting(ty: Type, start: u64, stride: u64) -> (SimulatedDisk, Db, TableHandle) {
    let (disk, db) = fresh();
    let def = TableDef::new("t").with_column(ColumnDef::new("id", ty).auto_increment(start, stride));
    let table = db.create_table(def.column("n", Type::U8).primary_key(["id"])).unwrap();
    (disk, db, table)
}

fn next(db: &Db) -> Result<u64> {
    db.write(|tx| tx.table("t")?.insert_auto(tx, NEW))
}

#[test]
fn keys_follow_their_start_and_stride_and_pass_chosen_ones() {
    let (_disk, db, table) = counting(Type::I32, 100, 10);
    insert_all(&db, &table, [(-5, 0), (7, 0)]);
    assert_eq!([next(&db).unwrap(), next(&db).unwrap()], [100, 110]);
    assert_eq!(db.write(|tx| table.insert_auto(tx, (125, 0))).unwrap(), 125);
    assert_eq!(next(&db).unwrap(), 130);
    db.write(|tx| table.set(tx, 7, "id", 200)).unwrap();
    assert_eq!(next(&db).unwrap(), 210);
    db.write(|tx| table.upsert(tx, (300, Value::Int(0))).and_then(|()| table.upsert(tx, NEW))).unwrap();
    assert_eq!(db.write(|tx| table.insert_auto(tx, (Value::Default, 0))).unwrap(), 320);
}

#[test]
fn a_refused_value_or_a_missing_row_uses_up_no_key() {
    let (_disk, db, table) = counting(Type::U32, 1, 1);
    assert_fails!(db.write(|tx| table.insert(tx, (Value::Auto, 256))), Error::InvalidValue { .. });
    assert_fails!(db.write(|tx| table.update(tx, (50, 0))), Error::NoSuchRow { .. });
    assert_fails!(db.write(|tx| table.update(tx, NEW)), Error::InvalidValue { .. });
    assert_eq!(next(&db).unwrap(), 1);
}

#[test]
fn keys_run_out_at_the_end_of_their_type_until_it_is_widened() {
    let (disk, db, table) = counting(Type::U8, 250, 5);
    assert_eq!([next(&db).unwrap(), next(&db).unwrap()], [250, 255]);
    assert_fails!(next(&db), Error::Limit { .. }, "255");
    insert_all(&db, &table, [(3, 0)]);
    let db = reopen(&disk, db);
    assert_fails!(next(&db), Error::Limit { .. });
    db.alter_table("t", Alteration::widen_column("id", Type::U16)).unwrap();
    assert_eq!(next(&db).unwrap(), 260);

    let (_disk, db, _) = counting(Type::U64, u64::MAX, 1);
    assert_eq!(next(&db).unwrap(), u64::MAX);
    assert_fails!(next(&db), Error::Limit { .. });
}

#[test]
fn a_clean_close_leaves_no_gap() {
    let (disk, mut db, _) = counting(Type::U64, 1, 1);
    let changes: [Change; 5] = [
        |_| Ok(()),
        |tx| tx.truncate_table("t"),
        |tx| tx.rename_table("t", "u").and_then(|()| tx.rename_table("u", "t")),
        |tx| tx.alter_table("t", Alteration::widen_column("n", Type::U16)),
        |tx| tx.truncate_table("t").and_then(|()| tx.table("t")?.load(tx, [(1, 0)]).map(drop)),
    ];
    for (expected, change) in (1..).zip(changes) {
        assert_eq!(next(&db).unwrap(), expected);
        db.write(change).unwrap();
        db = reopen(&disk, db);
    }
    assert_eq!(next(&db).unwrap(), 6);
}

#[test]
fn no_key_comes_back_after_its_row_has_gone_and_the_power_is_cut() {
    let fills: [Change; 3] = [
        |tx| (0..1500).try_for_each(|_| tx.table("t")?.insert(tx, NEW)),
        |tx| tx.table("t")?.insert(tx, (1500, 0)),
        |tx| tx.table("t")?.load(tx, (0..1500).map(|_| NEW)).map(drop),
    ];
    let clears: [Change; 2] = [|tx| tx.table("t")?.scan(tx).delete_all().map(drop), |tx| tx.truncate_table("t")];
    for (fill, clear) in fills.into_iter().flat_map(|fill| clears.map(|clear| (fill, clear))) {
        let (disk, db, table) = counting(Type::U64, 1, 1);
        db.write(fill).unwrap();
        assert_eq!(ids(table.scan(&db.snapshot()).rev().limit(1)), [1500]);
        db.write(clear).unwrap();
        let unpurged = disk.reboot();
        db.purge().unwrap();
        for disk in [unpurged, disk.reboot()] {
            assert!((1501..3000).contains(&next(&open(&disk).unwrap()).unwrap()));
        }
        assert_eq!(next(&db).unwrap(), 1501);
    }
}

#[test]
fn a_key_that_is_taken_after_a_clean_close_outlasts_a_power_cut() {
    let (disk, db, table) = counting(Type::U64, 1, 1);
    insert_all(&db, &table, [NEW, NEW]);
    let db = reopen(&disk, db);
    let key = next(&db).unwrap();
    assert!(db.write(|tx| tx.table("t")?.delete(tx, key)).unwrap());
    assert!(next(&open(&disk.reboot()).unwrap()).unwrap() > key);
}

#[test]
fn inserters_do_not_wait_for_each_other() {
    let (_disk, db, table) = counting(Type::U64, 1, 1);
    let (first, second) = (impatient(&db), impatient(&db));
    assert_eq!([&first, &second, &first].map(|tx| table.insert_auto(tx, NEW).unwrap()), [1, 2, 3]);
    second.commit().and_then(|()| first.rollback()).unwrap();
    on_threads(4, |_| {
        let tx = impatient(&db);
        (0..600).try_for_each(|_| table.insert(&tx, NEW)).and_then(|()| tx.commit()).unwrap();
    });
    assert!(ids(table.scan(&db.snapshot())).into_iter().eq([2].into_iter().chain(4..2404)));
}
