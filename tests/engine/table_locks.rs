//! Locks on whole tables, and deadlocks over every kind of lock.

use std::thread;

use rowlock::LockMode::{self, Exclusive, IntentionExclusive, IntentionShared, Shared};
use rowlock::{Error, Result, Txn};

use crate::harness::*;

const MODES: [LockMode; 4] = [IntentionShared, IntentionExclusive, Shared, Exclusive];
const WAITS: [[bool; 4]; 4] =
    [[false, false, false, true], [false, false, true, true], [false, true, false, true], [true, true, true, true]];

#[test]
fn each_pair_of_modes_conflicts_as_the_matrix_says() {
    let (db, table) = counters(2);
    for (held, waits) in MODES.into_iter().zip(WAITS) {
        let holder = impatient(&db);
        table.lock(&holder, held).unwrap();
        assert_eq!(MODES.map(|mode| would_wait(&db, |tx| table.lock(tx, mode))), waits, "{held}");
        assert_eq!(would_wait(&db, |tx| table.get_for_share(tx, 0)), waits[0], "{held}");
        assert_eq!(would_wait(&db, |tx| table.update(tx, (0, 1))), waits[1], "{held}");
        assert!(!would_wait(&db, |tx| table.get(tx, 0)));
        MODES.into_iter().for_each(|mode| table.lock(&holder, mode).unwrap());
        table.update(&holder, (0, 1)).unwrap();
    }
    check_clean(&db);
}

#[test]
fn locking_a_row_takes_the_intention_that_goes_with_it() {
    let (db, table) = counters(1);
    let (holder, waits) = (db.begin().unwrap(), || MODES.map(|mode| would_wait(&db, |tx| table.lock(tx, mode))));
    table.get(&holder, 0).unwrap();
    assert_eq!(waits(), [false; 4]);
    table.get_for_share(&holder, 0).unwrap();
    assert_eq!(waits(), WAITS[0]);
    table.update(&holder, (0, 1)).unwrap();
    assert_eq!(waits(), WAITS[1]);
    table.lock(&holder, Shared).unwrap();
    assert_eq!(waits(), [false, true, true, true]);
}

#[test]
fn a_waiting_exclusive_lock_goes_before_newcomers_but_not_before_holders() {
    let (db, table) = counters(3);
    thread::scope(|scope| {
        let holder = impatient(&db);
        table.update(&holder, (0, 1)).unwrap();
        blocked(scope, &db, || db.write(|tx| table.lock(tx, Exclusive).and(table.update(tx, (2, 7)))).unwrap());
        let newcomer = blocked(scope, &db, || db.write(|tx| table.get_for_share(tx, 2)).unwrap());
        table.update(&holder, (1, 1)).and(holder.commit()).unwrap();
        assert_eq!(newcomer.join().unwrap().unwrap().get::<i64>("n").unwrap(), 7);
    });
    check_clean(&db);
}

#[test]
fn those_behind_a_waiter_go_on_when_it_gives_up() {
    let (db, table) = counters(2);
    let (holder, greedy) = (db.begin().unwrap(), db.begin().unwrap());
    table.update(&holder, (0, 1)).unwrap();
    thread::scope(|scope| {
        blocked(scope, &db, || assert_fails!(table.lock(&greedy, Exclusive), Error::Cancelled));
        blocked(scope, &db, || db.write(|tx| table.update(tx, (1, 1))).unwrap());
        greedy.canceller().cancel();
    });
    assert_eq!(counter(&table, &db.snapshot(), 1), Some(1));
}

#[test]
fn a_deadlock_over_a_table_a_row_and_a_gap_costs_the_one_with_least_to_undo() {
    for victim in 0..3 {
        let (db, table) = counters(1);
        let whole = db.create_table(users_def()).unwrap();
        let txns = [(); 3].map(|()| db.begin().unwrap());
        let ids = txns.each_ref().map(Txn::id);
        for (i, tx) in txns.iter().enumerate().filter(|&(i, _)| i != victim) {
            table.insert(tx, (100 + i as u64, 0)).unwrap();
        }
        let [first, second, third] = txns;
        whole.lock(&first, Shared).unwrap();
        table.get_for_update(&second, 0).unwrap();
        table.get_for_update(&third, 5).unwrap();
        let results: [Result<()>; 3] = thread::scope(|scope| {
            let first = blocked(scope, &db, || table.update(&first, (0, 1)).and(first.commit()));
            let second = blocked(scope, &db, || table.insert(&second, (5, 1)).and(second.commit()));
            let third = whole.insert(&third, user(0, 0, "a")).and(third.commit());
            [first.join().unwrap(), second.join().unwrap(), third]
        });
        assert_eq!(results.each_ref().map(Result::is_err), [0, 1, 2].map(|i| i == victim));
        let wait =
            |i: usize, over| format!("transaction {} waits for transaction {} over {over}", ids[i], ids[(i + 1) % 3]);
        assert_fails!(
            results[victim].clone(),
            Error::Deadlock { .. },
            &wait(0, "row (0) of table \"counters\" (exclusive)"),
            &wait(1, "the gap (5)"),
            &wait(2, "table \"users\" (intention-exclusive)"),
            &format!("transaction {} was rolled back", ids[victim]),
        );
        check_clean(&db);
    }
}

#[test]
fn a_deadlock_is_found_through_either_holder_of_a_gap() {
    for closer in 0..2 {
        let (db, table) = counters(1);
        let (inserter, holders) = (db.begin().unwrap(), [(); 2].map(|()| db.begin().unwrap()));
        table.update(&inserter, (0, 1)).unwrap();
        holders.iter().for_each(|tx| assert!(table.get_for_update(tx, 5).unwrap().is_none()));
        thread::scope(|scope| {
            let inserting = blocked(scope, &db, || table.insert(&inserter, (5, 0)).unwrap());
            assert_fails!(table.update(&holders[closer], (0, 2)), Error::Deadlock { .. }, "the gap (5)");
            assert!(!inserting.is_finished());
            drop(holders);
        });
    }
}

#[test]
fn two_writers_that_each_want_the_whole_table_deadlock() {
    for mode in [Shared, Exclusive] {
        let (db, table) = counters(2);
        let (first, second) = (db.begin().unwrap(), db.begin().unwrap());
        table.update(&first, (0, 1)).and(table.update(&second, (1, 1))).unwrap();
        thread::scope(|scope| {
            blocked(scope, &db, || table.lock(&first, mode).unwrap());
            assert_fails!(table.lock(&second, mode), Error::Deadlock { .. });
        });
    }
}
