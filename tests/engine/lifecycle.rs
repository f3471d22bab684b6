//! Handles, opening and closing, dropping tables, and waiting for changes.

use std::time::Duration;
use std::{fs, thread};

use rowlock::vfs::{MemoryVfs, Vfs};
use rowlock::{Db, Error, IndexHandle, Row, Scan, Snapshot, TableHandle, Txn, TxnOptions};

use crate::harness::*;

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Db, Txn, Snapshot, Scan, TableHandle, IndexHandle, Row, Error)>();
};

#[test]
fn threads_share_a_transaction_and_dropping_it_rolls_back() {
    let (db, table) = counters(0);
    let tx = db.begin().unwrap();
    on_threads(4, |thread| (0..100).for_each(|i| table.insert(&tx, (i * 4 + thread, 0)).unwrap()));
    assert_eq!(table.scan(&tx).count().unwrap(), 400);
    thread::spawn(|| drop(tx)).join().unwrap();
    assert_eq!(table.scan(&db.snapshot()).count().unwrap(), 0);
    check_clean(&db);
}

#[test]
fn a_directory_opens_once_and_is_free_when_the_last_handle_goes() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("shop");
    assert_fails!(Db::open(&dir), Error::NoDatabase { .. }, "shop");
    assert!(!dir.exists());
    let db = Db::open_or_create(&dir).unwrap();
    let stale = counters_in(&db, 3);
    let scan = stale.scan(&db.snapshot());
    drop(db);
    assert_fails!(Db::open(&dir), Error::AlreadyOpen { .. }, "shop");
    assert_eq!(ids(scan), [0, 1, 2]);

    let db = Db::open(&dir).unwrap();
    assert_fails!(stale.get(&db.snapshot(), 0), Error::Misuse { .. }, "reopening");
    assert_fails!(db.write(|tx| stale.delete(tx, 0)), Error::Misuse { .. }, "reopening");
    assert_eq!(db.check().unwrap().rows, 3);
}

#[test]
fn a_path_that_holds_something_else_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("notes.txt");
    fs::write(&file, "mine").unwrap();
    assert_fails!(Db::open_or_create(dir.path()), Error::NotADatabase { .. }, "notes.txt");
    assert_fails!(Db::open_or_create(&file), Error::NotADatabase { .. }, "not a directory");
    assert_eq!((fs::read_dir(dir.path()).unwrap().count(), fs::read(file).unwrap()), (1, b"mine".to_vec()));
}

#[test]
fn closing_wakes_the_waiters_and_fails_every_handle() {
    let open = reopener(Db::builder().lock_timeout(PATIENCE));
    let db = open();
    let table = counters_in(&db, 2);
    let (holder, idle, snapshot) = (db.begin().unwrap(), db.begin().unwrap(), db.snapshot());
    table.update(&holder, (0, 1)).unwrap();
    let mut scan = table.scan(&snapshot);
    scan.next().unwrap().unwrap();
    thread::scope(|scope| {
        let watcher = scope.spawn(|| table.wait_changed(table.version(), PATIENCE));
        let writer = blocked(scope, &db, || db.write(|tx| table.update(tx, (1, 1)).and(table.update(tx, (0, 2)))));
        let dropper = blocked(scope, &db, || db.drop_table("counters"));
        db.close().unwrap();
        assert_fails!(watcher.join().unwrap(), Error::Closed);
        [writer, dropper].into_iter().for_each(|thread| assert_fails!(thread.join().unwrap(), Error::Closed));
    });
    let reopened = open();
    let results = [
        scan.next().unwrap().map(drop),
        table.get(&snapshot, 0).map(drop),
        table.get(&db.snapshot(), 0).map(drop),
        table.get_for_update(&holder, 0).map(drop),
        table.insert(&holder, (5, 5)),
        holder.commit(),
        idle.commit(),
        db.begin().map(drop),
        db.table("counters").map(drop),
        db.create_table(users_def()).map(drop),
        db.check().map(drop),
        db.purge(),
        db.checkpoint(),
        db.step().map(drop),
    ];
    for (call, result) in results.into_iter().enumerate() {
        assert!(matches!(result, Err(Error::Closed)), "call {call} gave {result:?}");
    }
    db.close().unwrap();
    let table = reopened.table("counters").unwrap();
    assert_eq!([0, 1].map(|id| counter(&table, &reopened.snapshot(), id)), [Some(0); 2]);
    check_clean(&reopened);
}

#[test]
fn closing_under_load_keeps_exactly_the_commits_that_returned() {
    let open = reopener(Db::builder().pool_size(rowlock::limits::MIN_POOL_BYTES));
    let table = counters_in(&open(), 8);
    for round in 1..=20 {
        let db = open();
        let table = db.table(table.name()).unwrap();
        let count_up = |id| {
            let mut n = counter(&table, &db.snapshot(), id).unwrap();
            loop {
                match db.write(|tx| table.update(tx, (id, n + 1))) {
                    Ok(()) => n += 1,
                    Err(Error::Closed) => return n..=n,
                    Err(error) if error.outcome_unknown() => return n..=n + 1,
                    Err(error) => panic!("{error}"),
                }
            }
        };
        let before = [0, 1, 2, 3].map(|id| counter(&table, &db.snapshot(), id));
        let allowed = thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|id| scope.spawn(move || count_up(id)));
            let has_moved = |id: u64| counter(&table, &db.snapshot(), id) != before[id as usize];
            wait_until("all have committed", || (0..4).all(has_moved));
            db.close().unwrap();
            threads.map(|thread| thread.join().unwrap())
        });
        let db = open();
        for (id, allowed) in (0..).zip(allowed) {
            let n = counter(&db.table("counters").unwrap(), &db.snapshot(), id).unwrap();
            assert!(allowed.contains(&n), "round {round}: {n} is not in {allowed:?}");
        }
        check_clean(&db);
    }
}

#[test]
fn dropping_a_table_waits_for_its_writers_and_keeps_later_ones_out() {
    let (db, table) = counters(2);
    thread::scope(|scope| {
        let holder = db.begin().unwrap();
        table.update(&holder, (0, 1)).unwrap();
        let droppers = [(); 2].map(|()| blocked(scope, &db, || db.drop_table("counters")));
        let late = blocked(scope, &db, || db.write(|tx| table.update(tx, (1, 1))));
        table.insert(&holder, (2, 1)).and(holder.commit()).unwrap();
        let [first, second] = droppers.map(|dropper| dropper.join().unwrap());
        first.unwrap();
        assert_fails!(second, Error::NoSuchTable { .. });
        assert_fails!(late.join().unwrap(), Error::NoSuchTable { .. }, "counters");
    });
    assert!(db.table_names().is_empty());
    check_clean(&db);
}

#[test]
fn a_drop_that_times_out_changes_nothing() {
    let db = stepped().lock_timeout(Duration::ZERO).in_memory().unwrap();
    let (table, holder) = (counters_in(&db, 2), db.begin().unwrap());
    table.get_for_update(&holder, 0).unwrap();
    assert_fails!(db.drop_table("counters"), Error::LockTimeout { .. }, "counters");
    db.write(|tx| table.update(tx, (1, 1))).unwrap();
    assert_eq!(db.check().unwrap().rows, 2);
}

#[test]
fn an_old_snapshot_reads_a_dropped_table_and_keeps_its_file() {
    let vfs = MemoryVfs::new();
    let db = stepped().vfs(vfs.clone()).open_or_create("db").unwrap();
    let table_files = || format!("{:?}", vfs.list("db".as_ref()).unwrap()).matches("table-").count();
    let old = counters_in(&db, 3);
    db.write(|tx| old.delete(tx, 2)).unwrap();
    let snapshot = db.snapshot();
    db.write(|tx| old.delete(tx, 1)).and(db.drop_table("counters")).unwrap();
    assert_fails!(old.get(&db.snapshot(), 0), Error::NoSuchTable { .. });
    let new = counters_in(&db, 1);
    db.purge().and(db.checkpoint()).unwrap();
    // Each handle stands for the name, and the view decides which table that is.
    for table in [old, new] {
        assert_eq!(
            (ids(table.scan(&snapshot)), ids(table.scan(&db.snapshot())), table_files()),
            (vec![0, 1], vec![0], 2)
        );
    }
    drop(snapshot);
    check_clean(&db);
    assert_eq!(table_files(), 1);
}

#[test]
fn a_waiter_wakes_only_for_a_commit_to_its_table_and_then_sees_it() {
    let (db, table) = counters(1);
    let (other, seen) = (db.create_table(users_def()).unwrap(), table.version());
    db.write(|tx| table.get_for_update(tx, 0).and(other.insert(tx, user(0, 0, "")))).unwrap();
    table.update(&db.begin().unwrap(), (0, 9)).unwrap();
    assert!(!table.wait_changed(seen, Duration::from_millis(1)).unwrap());
    // The two take turns, so one missed wake-up would stop both.
    on_threads(2, |thread| {
        for n in (thread as i64..400).step_by(2) {
            let mut seen = table.version();
            while counter(&table, &db.snapshot(), 0) != Some(n) {
                assert!(table.wait_changed(seen, PATIENCE).unwrap());
                seen = table.version();
            }
            db.write(|tx| table.update(tx, (0, n + 1))).unwrap();
        }
    });
    assert!(table.wait_changed(seen, Duration::MAX).unwrap());
    check_clean(&db);
}

#[test]
fn a_read_only_transaction_can_neither_write_nor_lock() {
    let (db, table) = counters(1);
    let tx = db.begin_with(TxnOptions::new().read_only()).unwrap();
    assert_fails!(table.delete(&tx, 0), Error::Misuse { .. }, "read-only");
    assert_fails!(table.get_for_update(&tx, 0), Error::Misuse { .. }, "read-only");
    assert_eq!(counter(&table, &tx, 0), Some(0));
    tx.commit().unwrap();
    check_clean(&db);
}
