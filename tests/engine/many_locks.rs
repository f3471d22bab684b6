//! Long queues, long cycles, and transactions that are past their budget of locks.

use std::thread;

use rowlock::limits::LOCK_BUDGET;
use rowlock::{Db, Error, Isolation, LockKind, TableHandle, Txn};

use crate::harness::*;

const BUDGET: u64 = LOCK_BUDGET as u64;

#[test]
fn a_thousand_threads_that_wait_for_one_row_all_get_it() {
    let (db, table) = counters(1);
    let add_one = |tx: &Txn| table.update(tx, (0, table.get_for_update(tx, 0)?.unwrap().get::<i64>("n")? + 1));
    thread::scope(|scope| {
        let holder = db.begin().unwrap();
        add_one(&holder).unwrap();
        (0..1000).for_each(|_| drop(scope.spawn(|| db.write(add_one).unwrap())));
        wait_until("all wait", || db.lock_waits() == 1000);
    });
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(1000));
    assert_eq!(db.activity().last_deadlock, None);
    check_clean(&db);
}

#[test]
fn a_deadlock_among_two_hundred_costs_one_of_them() {
    let (db, table) = counters(200);
    let hold = |id| db.begin().and_then(|tx| table.update(&tx, (id, 1)).map(|()| (id, tx))).unwrap();
    let (txns, table) = (Vec::from_iter((0..200u64).map(hold)), &table);
    let mut errors: Vec<_> = thread::scope(|scope| {
        let next = |(id, tx): (u64, Txn)| scope.spawn(move || table.update(&tx, ((id + 1) % 200, 2)).and(tx.commit()));
        Vec::from_iter(txns.into_iter().map(next)).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    errors.retain(Result::is_err);
    assert_eq!(errors.len(), 1);
    assert_fails!(errors.remove(0), Error::Deadlock { .. }, "192 more");
    check_clean(&db);
}

/// A transaction that has spent its budget on the rows below `BUDGET`. A hundred more rows follow those.
fn spent(isolation: Isolation) -> (Db, TableHandle, Txn) {
    let (db, table) = counters(BUDGET + 100);
    let tx = db.begin_with(isolation).unwrap();
    assert_eq!(table.scan(&tx).range(..BUDGET).for_share().count().unwrap(), BUDGET);
    (db, table, tx)
}

#[test]
fn locks_past_the_budget_still_exclude() {
    let (db, table, tx) = spent(Isolation::RepeatableRead);
    let earlier = impatient(&db);
    table.get_for_update(&earlier, BUDGET + 15).unwrap();
    for id in [10, 20].map(|i| BUDGET + i) {
        table.get_for_share(&tx, id).and(table.get_for_update(&tx, id + 50)).unwrap();
        table.get_for_update(&tx, id + 500).unwrap();
    }
    let waits =
        |id: u64| (would_wait(&db, |tx| table.get_for_share(tx, id)), would_wait(&db, |tx| table.upsert(tx, (id, 1))));
    assert_eq!([0, BUDGET - 1, BUDGET + 10, BUDGET + 20, BUDGET + 510, BUDGET + 520].map(waits), [(false, true); 6]);
    assert_eq!([BUDGET + 60, BUDGET + 70].map(waits), [(true, true); 2]);
    assert_eq!([BUDGET + 40, BUDGET + 90].map(waits), [(false, false); 2]);
    table.update(&earlier, (BUDGET + 15, 1)).unwrap();
    let locks = db.activity().transactions.remove(0).locks;
    assert_eq!(locks.iter().filter(|lock| lock.kind == LockKind::Range).count(), 2);
    thread::scope(|scope| {
        blocked(scope, &db, || table.update(&db.begin().unwrap(), (BUDGET + 60, 1)).unwrap());
        tx.commit().unwrap();
    });
}

/// Waits until a transaction is asleep on a lock of another's, and fails if it goes on instead.
fn stays_behind<T>(db: &Db, waiter: &thread::ScopedJoinHandle<'_, T>, holder: &Txn) {
    wait_until("it waits for the holder", || {
        assert!(!waiter.is_finished(), "it passed the holder's lock");
        let mut waits = db.activity().transactions.into_iter().filter_map(|txn| txn.waiting);
        waits.any(|wait| wait.blocked_by == [holder.id()])
    });
}

#[test]
fn a_lock_that_was_waited_for_past_the_budget_excludes_the_next_in_the_queue() {
    let (db, table, tx) = spent(Isolation::ReadCommitted);
    thread::scope(|scope| {
        let (table, holder) = (&table, db.begin().unwrap());
        table.get_for_update(&holder, BUDGET).unwrap();
        let first = blocked(scope, &db, move || table.get_for_update(&tx, BUDGET).map(|_| tx).unwrap());
        let second = blocked(scope, &db, || db.write(|tx| table.update(tx, (BUDGET, 1))).unwrap());
        drop(holder);
        stays_behind(&db, &second, &first.join().unwrap());
    });
    check_clean(&db);
}

#[test]
fn a_row_whose_update_is_undone_past_the_budget_stays_locked() {
    let (db, table, tx) = spent(Isolation::ReadCommitted);
    tx.savepoint("a").and(table.update(&tx, (BUDGET, 1))).unwrap();
    thread::scope(|scope| {
        let (tx, waiter) = (tx, blocked(scope, &db, || db.write(|tx| table.update(tx, (BUDGET, 2))).unwrap()));
        tx.rollback_to("a").unwrap();
        stays_behind(&db, &waiter, &tx);
    });
}
