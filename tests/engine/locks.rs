//! Waiting for locks, and the ways in which a wait ends.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use rowlock::{Db, Error, Isolation, Result, TableHandle, Txn, TxnOptions};

use crate::harness::*;

fn add_one(table: &TableHandle, tx: &Txn, id: u64) -> Result<()> {
    let n: i64 = table.get_for_update(tx, id)?.expect("the row exists").get("n")?;
    table.update(tx, (id, n + 1))
}

/// Leaves `tx` with a shared lock on a counter.
fn share(table: &TableHandle, tx: &Txn, id: u64) {
    assert_fails!(table.insert(tx, (id, 0)), Error::Duplicate { .. });
}

/// A transaction that gives up long before the test does, so that a deadlock that is missed shows as a timeout.
fn begin_briefly(db: &Db) -> Txn {
    db.begin_with(TxnOptions::new().lock_timeout(Duration::from_secs(10))).unwrap()
}

#[test]
fn a_writer_waits_for_the_holder_and_sees_how_it_ended() {
    for (commits, expected) in [(true, 11), (false, 1)] {
        let (db, table) = counters(1);
        thread::scope(|scope| {
            let holder = db.begin().unwrap();
            table.update(&holder, (0, 10)).unwrap();
            blocked(scope, &db, || db.write(|tx| add_one(&table, tx, 0)).unwrap());
            if commits { holder.commit() } else { holder.rollback() }.unwrap();
        });
        assert_eq!(counter(&table, &db.snapshot(), 0), Some(expected));
        check_clean(&db);
    }
}

#[test]
fn locks_are_granted_in_the_order_of_arrival() {
    let ((db, table), order) = (counters(1), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        let (db, table, order, holder) = (&db, &table, &order, db.begin().unwrap());
        table.get_for_update(&holder, 0).unwrap();
        for i in 0..8 {
            let work = move |tx: &Txn| table.update(tx, (0, i)).map(|()| order.lock().unwrap().push(i));
            blocked(scope, db, move || db.write(work).unwrap());
        }
    });
    assert_eq!(order.into_inner().unwrap(), Vec::from_iter(0..8));
    check_clean(&db);
}

#[test]
fn a_timeout_undoes_only_its_call() {
    let (db, table) = users(2);
    let holder = db.begin().unwrap();
    table.insert(&holder, user(7, 7, "taken")).unwrap();
    let tx = db.begin_with(TxnOptions::new().lock_timeout(Duration::from_millis(5))).unwrap();
    table.set(&tx, 0, "age", 50).unwrap();
    let late = table.update(&tx, (1, 60, "taken", noise(1, 50_000)));
    assert!(!late.as_ref().unwrap_err().is_retryable());
    assert_fails!(late, Error::LockTimeout { .. }, "users", "by_email", "taken", "5ms");
    tx.commit().unwrap();
    drop(holder);
    assert_eq!(ids(table.index("by_age").unwrap().scan(&db.snapshot())), [1, 0]);
    assert_eq!(table.get(&db.snapshot(), 1).unwrap().unwrap().get::<&str>("email").unwrap(), "1@x");
    check_clean(&db);
}

#[test]
fn a_deadlock_of_any_length_costs_the_one_with_least_to_undo() {
    for members in [2, 3, 12] {
        let (db, table) = counters(members);
        let mut txns: Vec<_> = (0..members).map(|id| (id, db.begin().unwrap())).collect();
        for (id, tx) in &txns {
            (0..if *id == 0 { 1 } else { 2 }).for_each(|_| add_one(&table, tx, *id).unwrap());
        }
        let table = &table;
        let next = move |(id, tx): (u64, Txn)| add_one(table, &tx, (id + 1) % members).and(tx.commit());
        thread::scope(|scope| {
            let last = txns.pop().unwrap();
            let mut threads: Vec<_> = txns.into_iter().map(|txn| blocked(scope, &db, move || next(txn))).collect();
            next(last).unwrap();
            assert_fails!(threads.remove(0).join().unwrap(), Error::Deadlock { .. }, "counters", "row (1)");
            threads.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
        });
        let total: i64 = (0..members).map(|id| counter(table, &db.snapshot(), id).unwrap()).sum();
        assert_eq!(total, 3 * (members as i64 - 1));
        check_clean(&db);
    }
}

#[test]
fn two_upgrades_of_a_shared_lock_deadlock() {
    let (db, table) = counters(1);
    let (first, second) = (db.begin().unwrap(), db.begin().unwrap());
    [&first, &second].into_iter().for_each(|tx| share(&table, tx, 0));
    thread::scope(|scope| {
        blocked(scope, &db, || table.update(&first, (0, 1)).unwrap());
        assert_fails!(table.update(&second, (0, 2)), Error::Deadlock { .. });
    });
    first.commit().unwrap();
    assert_fails!(second.commit(), Error::Deadlock { .. });
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(1));
    check_clean(&db);
}

#[test]
fn an_upgrade_breaks_its_deadlock_with_every_waiter() {
    let (db, table) = counters(2);
    let holder = begin_briefly(&db);
    table.update(&holder, (1, 1)).unwrap();
    share(&table, &holder, 0);
    thread::scope(|scope| {
        let waiters = [(); 4].map(|()| blocked(scope, &db, || table.update(&begin_briefly(&db), (0, 2))));
        table.update(&holder, (0, 1)).unwrap();
        holder.commit().unwrap();
        waiters.into_iter().for_each(|waiter| assert_fails!(waiter.join().unwrap(), Error::Deadlock { .. }));
    });
    check_clean(&db);
}

#[test]
fn a_deadlock_through_a_queue_is_found_behind_its_first_victim() {
    let (db, table) = counters(3);
    let (holder, reader) = (begin_briefly(&db), begin_briefly(&db));
    table.update(&holder, (2, 1)).unwrap();
    table.update(&reader, (1, 1)).unwrap();
    share(&table, &holder, 0);
    thread::scope(|scope| {
        let writers = [(); 4].map(|()| blocked(scope, &db, || table.update(&begin_briefly(&db), (0, 2))));
        blocked(scope, &db, || {
            share(&table, &reader, 0);
            reader.commit().unwrap();
        });
        table.update(&holder, (1, 2)).unwrap();
        holder.commit().unwrap();
        writers.into_iter().for_each(|writer| assert_fails!(writer.join().unwrap(), Error::Deadlock { .. }));
    });
    check_clean(&db);
}

#[test]
fn a_key_without_a_row_is_locked_only_at_repeatable_read() {
    let (db, table) = counters(0);
    for (isolation, locks) in [(Isolation::RepeatableRead, true), (Isolation::ReadCommitted, false)] {
        let holder = db.begin_with(isolation).unwrap();
        assert!(table.get_for_update(&holder, 5).unwrap().is_none());
        assert_eq!(table.insert(&impatient(&db), (5, 0)).is_err(), locks);
    }
    check_clean(&db);
}

#[test]
fn a_failed_insert_keeps_the_lock_that_was_asked_for_on_its_key() {
    let (db, table) = users(2);
    let tx = db.begin().unwrap();
    thread::scope(|scope| {
        let deleter = db.begin().unwrap();
        table.delete(&deleter, 1).unwrap();
        blocked(scope, &db, || assert!(!table.delete(&tx, 1).unwrap()));
        deleter.commit().unwrap();
    });
    assert!(table.get_for_update(&tx, 1).unwrap().is_none());
    assert_fails!(table.insert(&tx, user(1, 1, "0@x")), Error::Duplicate { .. });
    assert_fails!(table.insert(&impatient(&db), user(1, 1, "new")), Error::LockTimeout { .. });
    drop(tx);
    check_clean(&db);
}

/// Has `fail` write a row and then wait for a unique value, which turns out to be a duplicate. Meanwhile another
/// transaction comes to wait for the row.
fn fail_with_a_waiter(id: u64, stays_locked: bool, fail: impl Fn(&TableHandle, &Txn) -> Result<()> + Sync) {
    let (db, table) = users(1);
    thread::scope(|scope| {
        let (db, table, fail, owner) = (&db, &table, &fail, db.begin().unwrap());
        table.insert(&owner, user(9, 9, "taken")).unwrap();
        let failing = blocked(scope, db, move || db.begin().map(|tx| (fail(table, &tx), tx)).unwrap());
        let waiter = blocked(scope, db, move || db.write(|tx| table.upsert(tx, user(id, 1, "other"))).unwrap());
        owner.commit().unwrap();
        let (failure, tx) = failing.join().unwrap();
        assert_fails!(failure, Error::Duplicate { .. }, "by_email");
        if stays_locked {
            table.set(&tx, id, "age", 2).unwrap();
            assert!(!waiter.is_finished() && db.lock_waits() == 1);
        } else {
            waiter.join().unwrap();
        }
    });
    assert_eq!(table.get(&db.snapshot(), id).unwrap().unwrap().get::<&str>("email").unwrap(), "other");
    check_clean(&db);
}

#[test]
fn undoing_a_failed_insert_wakes_those_who_wait_for_its_key() {
    fail_with_a_waiter(5, false, |table, tx| table.insert(tx, user(5, 5, "taken")));
}

#[test]
fn undoing_a_failed_update_keeps_its_waiters_until_the_transaction_ends() {
    fail_with_a_waiter(0, true, |table, tx| table.update(tx, user(0, 5, "taken")));
}

#[test]
fn a_failed_update_leaves_its_row_locked() {
    let (db, table) = users(2);
    let tx = db.begin().unwrap();
    assert_fails!(table.update(&tx, user(0, 0, "1@x")), Error::Duplicate { .. });
    assert_fails!(table.set(&impatient(&db), 0, "age", 9), Error::LockTimeout { .. });
    drop(tx);
    check_clean(&db);
}

#[test]
fn a_unique_value_in_flight_makes_its_rival_wait_at_every_level() {
    for isolation in [Isolation::ReadCommitted, Isolation::RepeatableRead] {
        for (deletes, commits) in [(false, false), (false, true), (true, false), (true, true)] {
            let (db, table) = users(deletes.into());
            let result = thread::scope(|scope| {
                let first = db.begin_with(isolation).unwrap();
                if deletes { table.delete(&first, 0).map(drop) } else { table.insert(&first, user(0, 0, "0@x")) }
                    .unwrap();
                let rival = blocked(scope, &db, || db.write_with(isolation, |tx| table.insert(tx, user(1, 1, "0@x"))));
                if commits { first.commit() } else { first.rollback() }.unwrap();
                rival.join().unwrap()
            });
            assert_eq!(
                result.is_err_and(|error| error.is_duplicate(table.index("by_email").unwrap())),
                deletes != commits
            );
            assert_eq!(table.scan(&db.snapshot()).count().unwrap(), 1);
            check_clean(&db);
        }
    }
}

#[test]
fn readers_and_writers_of_other_rows_never_wait() {
    let (db, table) = users(6);
    let holder = db.begin().unwrap();
    table.update(&holder, user(0, 1, "new")).unwrap();
    table.delete(&holder, 2).unwrap();
    table.get_for_update(&holder, 4).unwrap();
    table.insert(&holder, (10, 1, None::<&str>, b"")).unwrap();
    let tx = impatient(&db);
    for index in ["primary", "by_age", "by_email"] {
        assert_eq!(ids(table.index(index).unwrap().scan(&tx)), [0, 1, 2, 3, 4, 5]);
    }
    assert!(table.get_many(&tx, &[0, 2, 4]).unwrap().iter().all(Option::is_some));
    table.update(&tx, user(1, 0, "newer")).unwrap();
    table.delete(&tx, 3).unwrap();
    table.insert(&tx, (11, 1, None::<&str>, b"")).unwrap();
    tx.commit().and(holder.commit()).unwrap();
    check_clean(&db);
}
