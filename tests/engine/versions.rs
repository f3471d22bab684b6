//! Old versions, and how rollback and purge keep out of their way.

use std::thread;

use rowlock::{Db, Durability, Isolation, Reader, TableHandle};

use crate::harness::*;

fn photo(table: &TableHandle, reader: &impl Reader) -> Vec<u8> {
    table.get(reader, 0).unwrap().unwrap().get("photo").unwrap()
}

#[test]
fn a_scan_outlives_the_rollback_of_the_rows_that_it_has_copied() {
    let (db, table) = users(6);
    let scribble = |seed| {
        let tx = db.begin().unwrap();
        (0..6).for_each(|id| table.update(&tx, (id, 9, None::<&str>, noise(seed, 30_000))).unwrap());
        tx
    };
    for index in ["primary", "by_age"] {
        let first = scribble(1);
        let mut scan = table.index(index).unwrap().scan(&db.snapshot());
        assert_eq!(id_of(scan.next().unwrap()), 0);
        drop(first);
        let _reuses_the_space = scribble(2);
        let rest = scan.map(Result::unwrap).map(|row| (row.get("age").unwrap(), row.get("photo").unwrap()));
        assert_eq!(Vec::from_iter(rest), Vec::from_iter((1..6u32).map(|age| (age, Vec::<u8>::new()))));
    }
    check_clean(&db);
}

#[test]
fn an_entry_whose_revival_is_rolled_back_is_purged_all_the_same() {
    for purges_between in [true, false] {
        let (db, table) = users(2);
        db.write(|tx| table.set(tx, 0, "age", 30).and(table.delete(tx, 1))).unwrap();
        let reviver = db.begin().unwrap();
        table.set(&reviver, 0, "age", 0).and(table.insert(&reviver, user(1, 1, "1@x"))).unwrap();
        if purges_between {
            db.purge().unwrap();
        }
        reviver.rollback().unwrap();
        assert_eq!(ids(table.index("by_age").unwrap().scan(&db.snapshot())), [0]);
        check_clean(&db);
    }
}

#[test]
fn purge_leaves_an_entry_that_a_later_transaction_has_deleted_again() {
    let (db, table) = users(1);
    let set_age = |age| db.write(|tx| table.set(tx, 0, "age", age)).unwrap();
    [30, 0].into_iter().for_each(set_age);
    let snapshot = db.snapshot();
    set_age(40);
    db.purge().unwrap();
    assert_eq!(ids(table.index("by_age").unwrap().scan(&snapshot).prefix(0)), [0]);
    drop(snapshot);
    check_clean(&db);
}

#[test]
fn old_index_keys_are_purged_after_their_row_has_gone() {
    for (updater, deleter) in [(0, 1), (1, 0)] {
        let (db, table) = users(1);
        // Two at once, so that each has an undo slot of its own.
        let mut txns =
            [1, 2].map(|id| db.begin().inspect(|tx| table.insert(tx, (id, 0, None::<&str>, b"")).unwrap()).ok());
        let (updater, deleter) = (txns[updater].take().unwrap(), txns[deleter].take().unwrap());
        table.update(&updater, user(0, 30, "new")).and(updater.commit()).unwrap();
        table.delete(&deleter, 0).and(deleter.commit()).unwrap();
        assert_eq!(db.check().unwrap().deleted_entries, 5);
        check_clean(&db);
    }
}

#[test]
fn rollback_frees_only_the_new_long_value_and_purge_only_the_old() {
    let ((db, table), [old, new]) = (users(1), [1, 2].map(|seed| noise(seed, 200_000)));
    db.write(|tx| table.set(tx, 0, "photo", &old)).unwrap();
    let pages = check_clean(&db);

    let tx = db.begin().unwrap();
    table.set(&tx, 0, "age", 1).and(table.set(&tx, 0, "photo", &new)).and(table.delete(&tx, 0)).unwrap();
    tx.rollback().unwrap();
    db.write(|tx| table.set(tx, 0, "age", 2)).unwrap();
    assert_eq!(check_clean(&db), pages);

    let snapshot = db.snapshot();
    db.write(|tx| table.set(tx, 0, "photo", &new)).unwrap();
    assert!(check_clean(&db) > pages);
    assert!(photo(&table, &snapshot) == old);
    drop(snapshot);
    assert_eq!(check_clean(&db), pages);
    assert!(photo(&table, &db.snapshot()) == new);
}

#[test]
fn check_accounts_for_a_long_value_in_the_middle_of_its_replacement() {
    let (db, table) = users(1);
    db.write(|tx| table.set(tx, 0, "photo", noise(1, 50_000))).unwrap();
    thread::scope(|scope| {
        let owner = db.begin().unwrap();
        table.insert(&owner, user(1, 1, "taken")).unwrap();
        blocked(scope, &db, || db.write(|tx| table.update(tx, user(0, 0, "taken"))).unwrap());
        assert_eq!(db.check().unwrap().rows, 1);
    });
    check_clean(&db);
}

#[test]
fn an_idle_read_committed_transaction_does_not_hold_purge_back() {
    let (db, table) = counters(1);
    let tx = db.begin_with(Isolation::ReadCommitted).unwrap();
    assert_eq!(counter(&table, &tx, 0), Some(0));
    db.write(|tx| table.delete(tx, 0)).unwrap();
    check_clean(&db);
    assert_eq!(counter(&table, &tx, 0), None);
}

#[test]
fn the_background_purges_once_the_last_old_snapshot_goes() {
    let db = Db::in_memory().unwrap();
    let table = counters_in(&db, 100);
    let snapshot = db.snapshot();
    db.write(|tx| (0..100).try_for_each(|id| table.delete(tx, id).map(drop))).unwrap();
    db.purge().unwrap();
    assert_eq!(db.check().unwrap().deleted_entries, 100);
    drop(snapshot);
    wait_until("the rows are purged", || db.check().unwrap().deleted_entries == 0);
}

#[test]
fn purge_keeps_pace_with_sixteen_writers_of_a_queue() {
    const JOBS: u64 = 128_000;
    for background_threads in [true, false] {
        let db = Db::builder().durability(Durability::Lazy).background_threads(background_threads).in_memory().unwrap();
        let table = counters_in(&db, 0);
        on_threads(16, |thread| {
            for id in (thread..JOBS).step_by(16) {
                db.write(|tx| table.insert(tx, (id, 0))).unwrap();
                db.write(|tx| table.delete(tx, id)).unwrap();
            }
        });
        let left = db.check().unwrap().deleted_entries;
        assert!(left < JOBS / 3, "{left} deleted rows await purge");
        check_clean(&db);
    }
}
