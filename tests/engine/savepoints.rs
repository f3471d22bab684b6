//! Savepoints and statement scopes.

use std::thread;

use rowlock::{Error, Isolation, Result};

use crate::harness::*;

#[test]
fn savepoints_nest_and_a_reused_name_replaces_the_old_one() {
    let (db, table) = counters(0);
    let tx = db.begin().unwrap();
    for (id, name) in (0..).zip(["a", "b", "c", "a", "d"]) {
        tx.savepoint(name).and(table.insert(&tx, (id, 0))).unwrap();
    }
    for _ in 0..2 {
        tx.rollback_to("a").unwrap();
        assert_eq!(ids(table.scan(&tx)), [0, 1, 2]);
        table.insert(&tx, (9, 0)).unwrap();
    }
    assert_fails!(tx.rollback_to("d"), Error::NoSuchSavepoint { .. }, "\"d\"");
    tx.release_savepoint("c").unwrap();
    assert_fails!(tx.rollback_to("a"), Error::NoSuchSavepoint { .. });
    assert_fails!(tx.release_savepoint("c"), Error::NoSuchSavepoint { .. });
    assert_fails!(table.insert(&tx, (9, 0)), Error::Duplicate { .. });
    tx.rollback_to("b").and(tx.commit()).unwrap();
    assert_eq!(ids(table.scan(&db.snapshot())), [0]);
    check_clean(&db);
}

#[test]
fn each_savepoint_brings_its_long_value_back_and_none_leaks() {
    let (db, table) = users(1);
    let photo_at = |level: u64| noise(level, 60_000);
    db.write(|tx| table.set(tx, 0, "photo", photo_at(0))).unwrap();
    let (pages, tx) = (check_clean(&db), db.begin().unwrap());
    for level in 0..5 {
        tx.savepoint(&level.to_string()).unwrap();
        table.set(&tx, 0, "age", level + 1).and(table.delete(&tx, 0)).unwrap();
        table.insert(&tx, (0, 0, "0@x", photo_at(level + 1))).unwrap();
    }
    for level in [4, 2, 1] {
        tx.rollback_to(&level.to_string()).unwrap();
        assert!(photo(&table, &tx, 0) == photo_at(level));
    }
    tx.rollback_to("0").and(tx.commit()).unwrap();
    assert!(photo(&table, &db.snapshot(), 0) == photo_at(0));
    let after = check_clean(&db);
    db.write(|tx| table.set(tx, 0, "photo", b"")).unwrap();
    assert!(after >= pages && check_clean(&db) < after);
}

#[test]
fn an_open_scan_yields_nothing_that_has_been_rolled_back() {
    for (index, locks) in [("primary", false), ("by_age", false), ("primary", true), ("by_age", true)] {
        let (db, table) = users(4);
        let tx = db.begin().unwrap();
        tx.savepoint("a").unwrap();
        table.set(&tx, 2, "photo", noise(1, 50_000)).and(table.insert(&tx, user(4, 4, "4@x"))).unwrap();
        let scan = table.index(index).unwrap().scan(&tx);
        let mut scan = if locks { scan.for_update() } else { scan };
        assert_eq!(id_of(scan.next().unwrap()), 0);
        tx.rollback_to("a").unwrap();
        table.insert(&tx, (5, 5, "5@x", noise(2, 50_000))).unwrap();
        let rest =
            scan.map(Result::unwrap).map(|row| (row.get("id").unwrap(), row.get::<&[u8]>("photo").unwrap().len()));
        assert_eq!(rest.collect::<Vec<(u64, _)>>(), [(1, 0), (2, 0), (3, 0)]);
    }
}

#[test]
fn a_rollback_frees_inserted_keys_and_their_waiters_but_keeps_changed_rows_locked() {
    let (db, table) = users(2);
    let tx = db.begin().unwrap();
    tx.savepoint("a").unwrap();
    table.insert(&tx, user(5, 5, "new")).and(table.set(&tx, 0, "age", 9)).and(table.delete(&tx, 1)).unwrap();
    thread::scope(|scope| {
        blocked(scope, &db, || db.write(|tx| table.insert(tx, user(5, 5, "other"))).unwrap());
        blocked(scope, &db, || db.write(|tx| table.insert(tx, user(6, 6, "new"))).unwrap());
        tx.rollback_to("a").unwrap();
    });
    assert!([0, 1].iter().all(|id| would_wait(&db, |tx| table.get_for_share(tx, *id))));
    tx.commit().unwrap();
    assert_eq!(ids(table.scan(&db.snapshot())), [0, 1, 5, 6]);
    check_clean(&db);
}

#[test]
fn a_statement_hides_its_own_writes_from_plain_reads() {
    for isolation in [Isolation::ReadUncommitted, Isolation::ReadCommitted, Isolation::RepeatableRead] {
        let (db, table) = users(2);
        let (tx, by_age) = (db.begin_with(isolation).unwrap(), table.index("by_age").unwrap());
        table.insert(&tx, user(2, 2, "2@x")).unwrap();
        tx.statement(|tx| {
            table.insert(tx, user(3, 3, "3@x")).and(table.delete(tx, 0)).and(table.set(tx, 2, "age", 0))?;
            assert_eq!([ids(table.scan(tx)), ids(by_age.scan(tx))], [[0, 1, 2]; 2]);
            assert_eq!([table.scan(tx).count()?, by_age.scan(tx).count()?], [3; 2], "{isolation:?}");
            assert_eq!(table.get(tx, 2)?.unwrap().get::<u32>("age")?, 2);
            assert!(table.get(tx, 3)?.is_none() && table.get_many(tx, &[0])?[0].is_some());
            Ok::<_, Error>(())
        })
        .unwrap();
        assert_eq!(ids(by_age.scan(&tx)), [2, 1, 3]);
    }
}

#[test]
fn locking_reads_in_a_statement_see_its_writes() {
    for isolation in [Isolation::RepeatableRead, Isolation::Serializable] {
        let (db, table) = users(2);
        let (tx, by_age) = (db.begin_with(isolation).unwrap(), table.index("by_age").unwrap());
        tx.statement(|tx| {
            table.insert(tx, user(3, 3, "3@x")).and(table.set(tx, 0, "age", 2))?;
            assert!(table.get_for_share(tx, 3)?.is_some() && by_age.get_for_share(tx, 3)?.is_some());
            assert_eq!(ids(by_age.scan(tx).for_share()), [1, 0, 3]);
            assert_eq!(table.scan(tx).count()?, if isolation == Isolation::Serializable { 3 } else { 2 });
            table.scan(tx).delete_all().map(|deleted| assert_eq!(deleted, 3))
        })
        .unwrap();
    }
}

#[test]
fn a_statement_has_one_view_at_read_committed() {
    let (db, table) = counters(1);
    let tx = db.begin_with(Isolation::ReadCommitted).unwrap();
    let seen = tx.statement(|tx| {
        let first = counter(&table, tx, 0);
        db.write(|rival| table.update(rival, (0, 1)))?;
        tx.statement(|_| db.purge()).map(|()| [first, counter(&table, tx, 0)])
    });
    assert_eq!((seen.unwrap(), counter(&table, &tx, 0)), ([Some(0); 2], Some(1)));
}

#[test]
fn a_failed_statement_undoes_itself_and_those_within_it() {
    let (db, table) = counters(1);
    let tx = db.begin().unwrap();
    let failing = |id: u64| {
        let inner = |id: u64| tx.statement(|tx| table.insert(tx, (id, 0)).and(tx.savepoint("inner")));
        assert_fails!(tx.statement(|tx| inner(id).and(table.insert(tx, (0, 0)))), Error::Duplicate { .. });
    };
    failing(1);
    tx.statement(|tx| table.insert(tx, (2, 0)).map(|()| failing(3))).unwrap();
    assert_fails!(tx.rollback_to("inner"), Error::NoSuchSavepoint { .. });
    tx.commit().unwrap();
    assert_eq!(ids(table.scan(&db.snapshot())), [0, 2]);
    check_clean(&db);
}
