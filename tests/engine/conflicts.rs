//! Write conflicts, reruns, and panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use rowlock::{Error, Isolation, Result, TableHandle, Txn, TxnOptions, Value};

use crate::harness::*;

const WRITES: [fn(&TableHandle, &Txn) -> Result<()>; 7] = [
    |table, tx| table.insert(tx, (0, 1)),
    |table, tx| table.update(tx, (0, 1)),
    |table, tx| table.upsert(tx, (0, 1)),
    |table, tx| table.set(tx, 0, "n", 1),
    |table, tx| table.modify(tx, 0, |row| row[1] = Value::Int(1)),
    |table, tx| table.delete(tx, 0).map(drop),
    |table, tx| table.get_for_update(tx, 0).map(drop),
];

#[test]
fn no_write_passes_over_an_update_or_a_delete_since_the_view() {
    let (db, table) = counters(2);
    for (write, deletes) in WRITES.into_iter().flat_map(|write| [(write, false), (write, true)]) {
        db.write(|tx| table.upsert(tx, (0, 0))).unwrap();
        let tx = db.begin().unwrap();
        assert_eq!(counter(&table, &tx, 0), Some(0));
        table.update(&tx, (1, 9)).unwrap();
        db.write(|tx| if deletes { table.delete(tx, 0).map(drop) } else { table.update(tx, (0, 5)) }).unwrap();
        db.purge().unwrap();
        assert_fails!(write(&table, &tx), Error::WriteConflict { .. }, "counters", "(0)");
        table.get_for_update(&impatient(&db), 1).unwrap();
        assert_fails!(table.get(&tx, 1), Error::WriteConflict { .. });
        assert!(tx.commit().is_err_and(|error| error.is_retryable() && !error.outcome_unknown()));
        let after = [0, 1].map(|id| counter(&table, &db.snapshot(), id));
        assert_eq!(after, [(!deletes).then_some(5), Some(0)]);
    }
    check_clean(&db);
}

#[test]
fn a_wait_ends_in_a_conflict_only_at_repeatable_read_and_only_after_a_commit() {
    let (db, table) = counters(1);
    for isolation in [Isolation::RepeatableRead, Isolation::ReadCommitted] {
        for commits in [true, false] {
            let tx = db.begin_with(isolation).unwrap();
            counter(&table, &tx, 0);
            let result = thread::scope(|scope| {
                let holder = db.begin().unwrap();
                table.update(&holder, (0, 1)).unwrap();
                let waiter = blocked(scope, &db, || table.update(&tx, (0, 2)));
                if commits { holder.commit() } else { holder.rollback() }.unwrap();
                waiter.join().unwrap()
            });
            let conflicts = commits && isolation == Isolation::RepeatableRead;
            assert_eq!(result.map_err(|error| error.is_retryable()), if conflicts { Err(true) } else { Ok(()) });
        }
    }
    check_clean(&db);
}

#[test]
fn a_rerun_holds_the_row_that_it_lost_on_even_if_the_error_was_swallowed() {
    let ((db, table), mut runs) = (counters(1), 0);
    db.write(|tx| {
        runs += 1;
        let n = counter(&table, tx, 0).unwrap();
        let rival = impatient(&db);
        assert_eq!(table.update(&rival, (0, 10)).and(rival.commit()).is_ok(), runs == 1);
        let _ = table.update(tx, (0, n + 1));
        Ok::<_, Error>(())
    })
    .unwrap();
    assert_eq!((runs, counter(&table, &db.snapshot(), 0)), (2, Some(11)));
    check_clean(&db);
}

#[test]
fn reruns_are_bounded() {
    let ((db, table), mut runs) = (counters(10), 0);
    let result = db.write_with(TxnOptions::new().max_reruns(3), |tx| {
        runs += 1;
        counter(&table, tx, runs);
        db.write(|rival| table.update(rival, (runs, 1)))?;
        table.update(tx, (runs, 2))
    });
    assert_fails!(result, Error::WriteConflict { .. });
    assert_eq!(runs, 4);
    check_clean(&db);
}

#[test]
fn a_hot_row_loses_no_update_and_starves_nobody() {
    let (db, table) = counters(1);
    let add_one = |tx: &Txn| table.update(tx, (0, counter(&table, tx, 0).unwrap() + 1));
    on_threads(16, |_| (0..300).for_each(|_| db.write_with(TxnOptions::new().max_reruns(1), add_one).unwrap()));
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(16 * 300));
    check_clean(&db);
}

#[test]
fn an_error_or_a_panic_in_write_rolls_back_and_wakes_the_waiters() {
    let (db, table) = counters(2);
    let refused =
        db.write(|tx| table.update(tx, (1, 1)).map(|()| Err::<(), Box<dyn std::error::Error>>("no".into()))?);
    assert_eq!(refused.unwrap_err().to_string(), "no");
    thread::scope(|scope| {
        let work = |tx: &Txn| -> Result<()> {
            table.update(tx, (0, 1)).and(table.update(tx, (1, 1)))?;
            blocked(scope, &db, || db.write(|tx| table.update(tx, (0, 7))).unwrap());
            panic!("on purpose");
        };
        assert!(catch_unwind(AssertUnwindSafe(|| db.write(work))).is_err());
    });
    assert_eq!([0, 1].map(|id| counter(&table, &db.snapshot(), id)), [Some(7), Some(0)]);
    check_clean(&db);
}

#[test]
fn a_panic_in_modify_dooms_its_transaction_and_nothing_else() {
    let (db, table) = counters(2);
    let tx = db.begin().unwrap();
    table.update(&tx, (1, 1)).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| table.modify(&tx, 0, |_| panic!("on purpose")))).is_err());
    assert_eq!(table.get_for_update(&impatient(&db), 1).unwrap().unwrap().get::<i64>("n").unwrap(), 0);
    assert_fails!(table.get(&tx, 0), Error::TransactionPanicked);
    assert_fails!(tx.commit(), Error::TransactionPanicked);
    check_clean(&db);
}
