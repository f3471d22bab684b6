//! The statistics follow what was done.

use std::thread;
use std::time::Duration;

use rowlock::Durability;

use crate::harness::*;

#[test]
fn history_grows_under_a_snapshot_and_goes_with_it() {
    let (db, table) = counters(1000);
    db.purge().unwrap();
    let (before, snapshot) = (db.stats().transactions, db.snapshot());
    (1..=5).for_each(|n| db.write(|tx| (0..1000).try_for_each(|id| table.update(tx, (id, n)))).unwrap());
    db.write(|tx| table.get(tx, 0)).unwrap();
    db.purge().unwrap();
    let held = db.stats().transactions;
    assert_eq!((before.history_length, held.history_length, held.commits - before.commits), (0, 5, 5));
    assert!(held.history_bytes > 100_000 && held.oldest_snapshot.is_some(), "{held:?}");
    drop(snapshot);
    db.purge().unwrap();
    let after = db.stats().transactions;
    assert_eq!((after.history_length, after.history_bytes, after.oldest_snapshot), (0, 0, None));
}

#[test]
fn history_leaves_out_the_commits_of_an_earlier_run() {
    let open = reopener(stepped());
    counters_in(&open(), 1);
    let db = open();
    let (table, _snapshot) = (db.table("counters").unwrap(), db.snapshot());
    db.write(|tx| table.update(tx, (0, 1))).unwrap();
    db.purge().unwrap();
    assert_eq!(db.stats().transactions.history_length, 1);
}

#[test]
fn commits_that_share_a_sync_make_a_group() {
    let (db, table) = counters(1);
    let alone = db.stats().transactions.commit_group_size;
    (0..500).for_each(|n| db.write_with(Durability::Lazy, |tx| table.update(tx, (0, n))).unwrap());
    let grouped = db.stats().transactions.commit_group_size;
    assert!(alone <= 1.0 && grouped > 20.0, "{alone} and {grouped}");
}

#[test]
fn a_checkpoint_clears_the_dirty_pages_and_the_age() {
    let (db, _) = counters(5000);
    let before = db.stats();
    assert!(before.pool.dirty_pages > 10 && before.log.checkpoint_age > 100_000, "{before}");
    db.checkpoint().unwrap();
    let after = db.stats();
    assert!(after.pool.dirty_pages == 0 && after.log.checkpoint_age < 100, "{after}");
    assert_eq!(after.pool.pages_written - before.pool.pages_written, before.pool.dirty_pages);
}

#[test]
fn the_log_rate_forgets_what_is_past() {
    let (db, _) = counters(5000);
    let rate_a_second_later = || {
        thread::sleep(Duration::from_secs(1));
        db.stats().log.bytes_per_second
    };
    assert!(rate_a_second_later() > 1000.0);
    assert_eq!(rate_a_second_later(), 0.0);
}

#[test]
fn waits_are_counted_by_how_they_end() {
    let (db, table) = counters(2);
    drop(deadlock(&db, &table));
    let holder = db.begin().unwrap();
    table.delete(&holder, 0).unwrap();
    assert!(would_wait(&db, |tx| table.delete(tx, 0)));
    let stats = db.stats();
    let locks = stats.locks;
    assert_eq!((locks.waiting, locks.waits, locks.deadlocks, locks.timeouts), (0, 3, 1, 1));
    assert!(locks.waited > Duration::ZERO && stats.transactions.active == 1);
}

#[test]
fn the_sizes_of_shared_files_are_those_on_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let db = stepped().open_or_create(dir.path()).unwrap();
    db.create_tablespace("cold").unwrap();
    let table = db.create_table(users_def().tablespace("cold")).unwrap();
    db.write(|tx| table.insert(tx, (1, 1, "a@x", vec![0u8; 200_000]))).unwrap();
    let (files, size) = (db.stats().files, |name| dir.path().join(name).metadata().unwrap().len());
    let listed = [files.undo_bytes, files.system_bytes, files.tablespace_bytes["cold"]];
    assert_eq!(listed, ["undo.data", "system.data", "table-000016.data"].map(size));
}

#[test]
fn stats_are_a_report_and_data() {
    let (db, _) = counters(1);
    let stats = db.stats();
    let report = stats.to_string();
    for words in ["pages in use", "checkpoint age", "2 commits", "0 deadlocks", "\"counters\": 16.0 KiB used"] {
        assert!(report.contains(words), "{report} does not mention {words}");
    }
    let data = serde_json::to_value(&stats).unwrap();
    assert_eq!(data["tables"][0]["indexes"][0]["name"], "primary");
    assert_eq!((&data["transactions"]["commits"], &data["log"]["bytes"]), (&2.into(), &stats.log.bytes.into()));
}
