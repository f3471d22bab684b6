//! Scans that lock their rows and gaps, and those that change every row.

use std::thread;

use rowlock::{Db, Error, Isolation, Result, TableHandle, Value};

use crate::harness::*;

/// Users 10, 20 and so on, each as old as its id.
fn spaced(rows: u32) -> (Db, TableHandle) {
    let (db, table) = users(0);
    db.write(|tx| (1..=rows).try_for_each(|i| table.insert(tx, (i * 10, i * 10, format!("{}@x", i * 10), b""))))
        .unwrap();
    (db, table)
}

fn insert_waits(db: &Db, table: &TableHandle, id: u32) -> bool {
    would_wait(db, |tx| table.insert(tx, (id, id, format!("{id}@x"), b"")))
}

fn add(row: &mut [Value], column: usize, amount: i128) {
    let Value::Int(n) = &mut row[column] else { panic!("not an integer") };
    *n += amount;
}

#[test]
fn a_scan_locks_its_rows_and_at_repeatable_read_its_gaps_and_no_more() {
    let (db, table) = spaced(3000);
    for (index, reversed) in [("primary", false), ("primary", true), ("by_age", false), ("by_age", true)] {
        for (isolation, gaps) in [(Isolation::RepeatableRead, true), (Isolation::ReadCommitted, false)] {
            let tx = db.begin_with(isolation).unwrap();
            let scan = table.index(index).unwrap().scan(&tx).range(105..=20_005).for_share();
            let mut found = ids(if reversed { scan.rev() } else { scan });
            if reversed {
                found.reverse();
            }
            assert!(found.into_iter().eq((110..=20_000).step_by(10)));
            assert!((105..=20_005).step_by(10).all(|id| insert_waits(&db, &table, id) == gaps));
            assert!(!insert_waits(&db, &table, 104) && !insert_waits(&db, &table, 20_006));
            let waits = [100, 110, 20_000, 20_010].map(|id| would_wait(&db, |tx| table.delete(tx, id)));
            assert_eq!(waits, [false, true, true, false]);
            assert!(!would_wait(&db, |tx| table.get_for_share(tx, 110)));
        }
    }
}

#[test]
fn a_scan_that_stops_early_has_locked_only_what_it_passed() {
    let (db, table) = spaced(3);
    for (reversed, waits) in [(false, [true, true, false, false]), (true, [false, false, true, true])] {
        let tx = db.begin().unwrap();
        let scan = table.scan(&tx).for_update().limit(2);
        assert_eq!(ids(if reversed { scan.rev() } else { scan })[1], 20);
        assert_eq!([5, 15, 25, 35].map(|id| insert_waits(&db, &table, id)), waits);
    }
}

#[test]
fn a_unique_point_locks_its_row_if_it_hits_and_its_value_if_it_misses() {
    let (db, table) = spaced(3);
    let (tx, by_email) = (db.begin().unwrap(), table.index("by_email").unwrap());
    assert_eq!(ids(by_email.scan(&tx).prefix("20@x").for_update()), [20]);
    assert!(would_wait(&db, |tx| table.get_for_share(tx, 20)));
    assert!(db.activity().transactions[0].locks.iter().all(|lock| lock.kind != rowlock::LockKind::Gap));
    assert!(by_email.get_for_update(&tx, "25@x").unwrap().is_none());
    assert_eq!([24, 25, 26].map(|id| insert_waits(&db, &table, id)), [false, true, false]);
}

#[test]
fn neither_reviving_an_entry_nor_moving_one_passes_a_gap_lock() {
    for (index, column) in [("primary", "id"), ("by_age", "age")] {
        let (db, table) = spaced(3);
        let _keeps_from_purge = db.snapshot();
        db.write(|tx| table.delete(tx, 20)).unwrap();
        let tx = db.begin().unwrap();
        assert_eq!(table.index(index).unwrap().scan(&tx).range(15..25).for_share().count().unwrap(), 0);
        assert!(insert_waits(&db, &table, 20));
        assert!(would_wait(&db, |tx| table.upsert(tx, user(20, 20, "a"))));
        assert!(would_wait(&db, |tx| table.set(tx, 30, column, 20)));
    }
}

#[test]
fn nowait_fails_and_skip_locked_passes_over_rows_that_are_locked_in_any_way() {
    let (db, table) = spaced(6);
    let holder = db.begin().unwrap();
    table.get_for_share(&holder, 20).and(table.delete(&holder, 30)).unwrap();
    table.set(&holder, 40, "email", "new").and(table.insert(&holder, user(55, 55, "a"))).unwrap();
    for index in ["primary", "by_age"] {
        let (tx, index) = (db.begin().unwrap(), table.index(index).unwrap());
        for id in [20, 30, 40, 55] {
            assert_fails!(index.scan(&tx).prefix(id).for_update().nowait().first(), Error::LockUnavailable { .. });
        }
        assert_eq!(ids(index.scan(&tx).for_update().skip_locked()), [10, 50, 60]);
        assert_eq!(ids(index.scan(&tx).for_share().skip_locked().rev()), [60, 50, 20, 10]);
        assert_fails!(index.scan(&tx).nowait().first(), Error::Misuse { .. }, "for_update");
    }
    assert_fails!(table.scan(&db.snapshot()).for_update().first(), Error::Misuse { .. }, "snapshot");
}

#[test]
fn a_scan_that_waits_yields_what_the_holder_left() {
    for index in ["primary", "by_age"] {
        let (db, table) = spaced(3);
        let found = thread::scope(|scope| {
            let (holder, index) = (db.begin().unwrap(), table.index(index).unwrap());
            table.delete(&holder, 20).unwrap();
            let tx = db.begin().unwrap();
            let scanner = blocked(scope, &db, move || ids(index.scan(&tx).for_update()));
            table.insert(&holder, user(15, 15, "a")).and(holder.commit()).unwrap();
            scanner.join().unwrap()
        });
        assert_eq!(found, [10, 15, 30]);
    }
}

#[test]
fn a_locking_scan_does_not_start_the_view_nor_end_one() {
    let (db, table) = counters(2);
    let tx = db.begin().unwrap();
    for n in [1, 2] {
        assert_eq!(ids(table.scan(&tx).prefix(0).for_update()), [0]);
        db.write(|rival| table.update(rival, (1, n))).unwrap();
        assert_eq!(counter(&table, &tx, 1), Some(1));
    }
}

#[test]
fn a_scan_that_has_read_plainly_keeps_the_view_when_it_starts_to_lock() {
    let (db, table) = counters(2);
    let tx = db.begin().unwrap();
    let mut scan = table.scan(&tx);
    assert_eq!(id_of(scan.next().unwrap()), 0);
    assert_eq!(ids(scan.for_update()), [1]);
    db.write(|rival| table.update(rival, (0, 1))).unwrap();
    assert_eq!(counter(&table, &tx, 0), Some(0));
}

#[test]
fn a_locking_scan_conflicts_with_a_delete_since_the_view() {
    let (db, table) = counters(3);
    let tx = db.begin().unwrap();
    counter(&table, &tx, 0);
    db.write(|rival| table.delete(rival, 1)).and(db.purge()).unwrap();
    assert_fails!(table.scan(&tx).for_update().count(), Error::WriteConflict { .. }, "(1)");
}

#[test]
fn a_locking_scan_does_not_meet_the_rows_that_it_moves_or_inserts_ahead() {
    for (index, column) in [("primary", "id"), ("by_age", "age")] {
        let (db, table) = spaced(4);
        let (tx, mut seen) = (db.begin().unwrap(), Vec::new());
        for id in table.index(index).unwrap().scan(&tx).for_update().limit(20).map(id_of) {
            table.set(&tx, id, column, id + 15).and(table.insert(&tx, (id + 1, id + 1, None::<&str>, b""))).unwrap();
            table.delete(&tx, 30).unwrap();
            seen.push(id);
        }
        assert_eq!(seen, [10, 20, 40]);
        tx.commit().unwrap();
        check_clean(&db);
    }
}

#[test]
fn update_all_changes_each_row_once() {
    for (index, column) in [("primary", 0), ("primary", 1), ("by_age", 0), ("by_age", 1)] {
        let (db, table) = spaced(1000);
        let scanned = table.index(index).unwrap();
        let changed =
            db.write(|tx| scanned.scan(tx).range(20..).columns(["id"]).update_all(|row| add(row, column, 15)));
        assert_eq!(changed.unwrap(), 999);
        let values = table.scan(&db.snapshot()).map(|row| row.unwrap().get::<u64>(column).unwrap());
        assert!(values.eq([10].into_iter().chain((35..=10_015).step_by(10))));
        check_clean(&db);
    }
}

#[test]
fn update_all_and_delete_all_change_every_row_or_none() {
    let (db, table) = spaced(5);
    let (holder, tx) = (db.begin().unwrap(), impatient(&db));
    let rows = || table.scan(&tx).map(|row| row?.values()).collect::<Result<Vec<_>>>().unwrap();
    table.set(&tx, 10, "photo", noise(0, 50_000)).and(table.get_for_share(&holder, 40)).unwrap();
    let before = rows();
    assert_fails!(table.scan(&tx).update_all(|row| row[2] = Value::Text("same".into())), Error::Duplicate { .. });
    assert_fails!(table.scan(&tx).update_all(|row| row.clear()), Error::ColumnCount { .. });
    assert_fails!(table.scan(&tx).delete_all(), Error::LockTimeout { .. });
    assert_fails!(table.scan(&db.snapshot()).delete_all(), Error::Misuse { .. });
    assert!(rows() == before);
    let by_age = table.index("by_age").unwrap();
    assert_eq!(by_age.scan(&tx).rev().for_update().skip_locked().limit(3).delete_all().unwrap(), 3);
    tx.commit().unwrap();
    assert_eq!(ids(table.scan(&db.snapshot())), [10, 40]);
    check_clean(&db);
}

#[test]
fn a_row_that_the_transaction_moves_is_still_yielded_at_its_old_place() {
    let (db, table) = spaced(4);
    let tx = db.begin().unwrap();
    let mut scan = table.index("by_age").unwrap().scan(&tx).range(..=40).for_update();
    assert_eq!(id_of(scan.next().unwrap()), 10);
    table.set(&tx, 20, "age", 35).unwrap();
    table.set(&tx, 30, "age", 99).unwrap();
    table.delete(&tx, 40).unwrap();
    let rest = scan.map(|row| row.unwrap()).map(|row| (row.get("id").unwrap(), row.get("age").unwrap()));
    assert_eq!(rest.collect::<Vec<(u64, u32)>>(), [(20, 35), (30, 99)]);
}

#[test]
fn skipping_rows_adds_nothing_to_their_writers_locks() {
    let (db, table) = counters(0);
    let writer = db.begin().unwrap();
    (0..500).for_each(|id| table.insert(&writer, (id, 0)).unwrap());
    let worker = db.begin_with(Isolation::ReadCommitted).unwrap();
    assert_eq!(table.scan(&worker).for_update().skip_locked().count().unwrap(), 0);
    let writers = &db.activity().transactions[0];
    assert_eq!((writers.id, writers.locks.len(), writers.more_locks), (writer.id(), 1, 0)); // The table's alone.
}

#[test]
fn another_threads_write_is_refused_during_a_statement_and_so_is_not_undone_with_it() {
    let (db, table) = counters(0);
    let tx = db.begin().unwrap();
    let insert_from_another_thread = || thread::scope(|s| s.spawn(|| table.insert(&tx, (1, 1))).join().unwrap());
    let refusal = tx.statement(|_| insert_from_another_thread());
    assert!(matches!(refusal, Err(Error::Misuse { .. })));
    insert_from_another_thread().unwrap();
    assert_eq!(counter(&table, &tx, 1), Some(1));
}

#[test]
fn a_dirty_read_by_index_never_gives_a_row_with_another_value() {
    let (db, table) = spaced(1);
    let by_age = table.index("by_age").unwrap();
    on_threads(2, |thread| {
        for round in 0..20_000 {
            let tx = db.begin_with(Isolation::ReadUncommitted).unwrap();
            if thread == 0 {
                table.set(&tx, 10, "age", 11 + round).unwrap();
            } else if let Some(row) = by_age.get(&tx, 10).unwrap() {
                assert_eq!(row.get::<u32>("age").unwrap(), 10);
            }
        }
    });
}
