//! Serializable, read uncommitted, and read-only transactions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rowlock::{Error, Isolation, LockMode, Row, Txn, TxnOptions};

use crate::harness::*;

#[test]
fn every_read_at_serializable_locks_what_it_saw_and_what_it_missed() {
    let (db, table) = users(3);
    let by_age = table.index("by_age").unwrap();
    let reads: [&dyn Fn(&Txn); 5] = [
        &|tx| drop([1, 5].map(|id| table.get(tx, id).unwrap())),
        &|tx| drop(table.get_many(tx, &[1, 5]).unwrap()),
        &|tx| drop([1, 5].map(|age| by_age.get(tx, age).unwrap())),
        &|tx| assert_eq!(table.scan(tx).range(1..).count().unwrap(), 2),
        &|tx| assert_eq!(ids(by_age.scan(tx).range(1..).columns(["id"])), [1, 2]),
    ];
    for read in reads {
        let tx = db.begin_with(Isolation::Serializable).unwrap();
        read(&tx);
        assert!(would_wait(&db, |tx| table.delete(tx, 1)) && would_wait(&db, |tx| table.insert(tx, user(5, 5, "a"))));
        assert!(!would_wait(&db, |tx| table.delete(tx, 0).and(table.get_for_share(tx, 1))));
    }
}

#[test]
fn racing_serializable_transactions_never_pass_a_limit_that_each_checks() {
    let (db, table) = users(0);
    let by_age = table.index("by_age").unwrap();
    on_threads(6, |thread| {
        for age in 0..100 {
            let join = |tx: &Txn| match by_age.scan(tx).prefix(age).count()? {
                0..2 => table.insert(tx, (age * 10 + thread, age, None::<&str>, b"")),
                _ => Ok(()),
            };
            db.write_with(Isolation::Serializable, join).unwrap();
        }
    });
    assert!((0..100).all(|age| by_age.scan(&db.snapshot()).prefix(age).count().unwrap() == 2));
    check_clean(&db);
}

#[test]
fn a_dirty_read_sees_changes_until_they_are_rolled_back() {
    let (db, table) = users(3);
    let (reader, writer) = (db.begin_with(Isolation::ReadUncommitted).unwrap(), db.begin().unwrap());
    let seen = || ["primary", "by_age"].map(|index| ids(table.index(index).unwrap().scan(&reader)));
    table.delete(&writer, 0).and(table.set(&writer, 1, "age", 9)).and(table.insert(&writer, user(3, 3, "a"))).unwrap();
    assert_eq!(seen(), [[1, 2, 3], [2, 3, 1]]);
    drop(writer);
    assert_eq!(seen(), [[0, 1, 2]; 2]);
}

#[test]
fn a_dirty_read_gets_whole_long_values_while_they_are_rolled_back_and_purged() {
    let ((db, table), done) = (users(0), AtomicBool::new(false));
    let photos = Vec::from_iter((0..4).map(|age| noise(age, 70_000)));
    let put = |tx: &Txn, age: usize| table.upsert(tx, (0, age as u32, "a", &photos[age][..]));
    let verify =
        |row: Row| assert!(row.get::<&[u8]>("photo").unwrap() == photos[row.get::<u32>("age").unwrap() as usize]);
    db.write(|tx| put(tx, 0)).unwrap();
    on_threads(3, |thread| {
        while thread > 0 && !done.load(Relaxed) {
            let tx = db.begin_with(Isolation::ReadUncommitted).unwrap();
            verify(table.get(&tx, 0).unwrap().unwrap());
            table.scan(&tx).chain(table.index("by_age").unwrap().scan(&tx)).for_each(|row| verify(row.unwrap()));
        }
        if thread == 0 {
            let written = (0..300).try_for_each(|round| {
                let tx = db.begin()?;
                put(&tx, round % 4).and(put(&tx, (round + 1) % 4))?;
                if round % 3 == 0 { tx.commit().and(db.purge()) } else { tx.rollback() }
            });
            done.store(true, Relaxed);
            written.unwrap();
        }
    });
    check_clean(&db);
}

#[test]
fn a_read_only_transaction_neither_writes_nor_locks_nor_waits() {
    use Isolation::*;
    for (isolation, later) in [(ReadUncommitted, 1), (ReadCommitted, 1), (RepeatableRead, 0), (Serializable, 0)] {
        let (db, table) = counters(2);
        let (tx, writer) = (db.begin_with(TxnOptions::new().isolation(isolation).read_only()).unwrap(), impatient(&db));
        table.lock(&writer, LockMode::Exclusive).and(table.update(&writer, (0, 1))).unwrap();
        assert_eq!((counter(&table, &tx, 0), ids(table.scan(&tx))), (Some(0), vec![0, 1]));
        assert_fails!(table.insert(&tx, (5, 0)), Error::Misuse { .. }, "read-only");
        assert_fails!(table.get_for_share(&tx, 1), Error::Misuse { .. }, "read-only");
        assert_fails!(table.lock(&tx, LockMode::IntentionShared), Error::Misuse { .. }, "read-only");
        assert_fails!(table.scan(&tx).delete_all(), Error::Misuse { .. }, "read-only");
        writer.commit().unwrap();
        assert_eq!(counter(&table, &tx, 0), Some(later));
        tx.commit().unwrap();
    }
}
