//! Timeouts on each kind of lock, and cancelling from another thread.

use std::thread;
use std::time::{Duration, Instant};

use rowlock::{Error, LockMode, TxnOptions};

use crate::harness::*;

#[test]
fn each_kind_of_wait_times_out_and_names_its_lock() {
    let ((db, table), timeout) = (counters(2), Duration::from_millis(10));
    let (holder, tx) = (db.begin().unwrap(), db.begin_with(TxnOptions::new().lock_timeout(timeout)).unwrap());
    table.get_for_update(&holder, 0).and(table.get_for_update(&holder, 5)).unwrap();
    table.update(&tx, (1, 1)).unwrap();
    let start = Instant::now();
    assert_fails!(table.get_for_share(&tx, 0), Error::LockTimeout { .. }, "row (0)", "(shared)", "10ms");
    assert_fails!(table.insert(&tx, (5, 0)), Error::LockTimeout { .. }, "the gap (5)");
    assert_fails!(table.lock(&tx, LockMode::Shared), Error::LockTimeout { .. }, "table \"counters\" (shared)");
    assert!(start.elapsed() >= 3 * timeout);
    drop(holder);
    assert!(!would_wait(&db, |tx| table.update(tx, (0, 1)).and(table.insert(tx, (5, 0)))));
    tx.commit().unwrap();
    assert_eq!(counter(&table, &db.snapshot(), 1), Some(1));
}

#[test]
fn cancelling_ends_a_wait_and_rolls_back_before_it_returns() {
    for key in [0, 5] {
        let (db, table) = counters(2);
        let (holder, tx) = (db.begin().unwrap(), db.begin().unwrap());
        table.get_for_update(&holder, key).unwrap();
        table.update(&tx, (1, 1)).unwrap();
        thread::scope(|scope| {
            blocked(scope, &db, || assert_fails!(table.upsert(&tx, (key, 1)), Error::Cancelled));
            tx.canceller().cancel();
            assert_eq!(table.get_for_update(&impatient(&db), 1).unwrap().unwrap().get::<i64>("n").unwrap(), 0);
        });
        assert_fails!(tx.commit(), Error::Cancelled);
        check_clean(&db);
    }
}

#[test]
fn cancelling_an_idle_transaction_fails_all_its_later_calls() {
    let (db, table) = counters(2);
    let tx = db.begin().unwrap();
    table.update(&tx, (0, 1)).and(tx.savepoint("a")).unwrap();
    let (mut scan, canceller) = (table.scan(&tx), tx.canceller());
    [canceller.clone(), canceller].iter().for_each(|canceller| canceller.cancel());
    assert!(!would_wait(&db, |tx| table.lock(tx, LockMode::Exclusive)));
    assert_fails!(scan.next().unwrap(), Error::Cancelled);
    assert_fails!(table.get(&tx, 0), Error::Cancelled);
    assert_fails!(tx.rollback_to("a"), Error::Cancelled);
    tx.rollback().unwrap();
}

#[test]
fn a_cancelled_closure_is_not_rerun() {
    let ((db, table), mut runs) = (counters(1), 0);
    let result = db.write(|tx| {
        runs += 1;
        table.update(tx, (0, 1)).map(|()| tx.canceller().cancel())
    });
    assert_fails!(result, Error::Cancelled);
    assert_eq!((runs, counter(&table, &db.snapshot(), 0)), (1, Some(0)));
}

#[test]
fn a_cancellation_that_races_a_commit_takes_all_or_nothing() {
    let (db, table) = counters(2);
    for round in 1..200 {
        let tx = db.begin().unwrap();
        let canceller = tx.canceller();
        let result = thread::scope(|scope| {
            scope.spawn(|| canceller.cancel());
            table.update(&tx, (0, round)).and(table.update(&tx, (1, round))).and(tx.commit())
        });
        canceller.cancel();
        assert!(matches!(result, Ok(()) | Err(Error::Cancelled)));
        assert_eq!([0, 1].map(|id| counter(&table, &db.snapshot(), id) == Some(round)), [result.is_ok(); 2]);
    }
    check_clean(&db);
}
