//! Values, transactions and numbers that outgrow the pool, the log or 32 bits.

use std::sync::Arc;
use std::time::Duration;

use rowlock::vfs::SimulatedDisk;
use rowlock::{Durability, Error};

use super::model::*;
use super::workload::{Crash, Possible, Workload, crashes_during, short_script};

/// Writes `rows` in one transaction, and crashes before its commit, after it, and after a rollback of their deletion.
fn assert_atomic(rows: &Rows) {
    for threads in [false, true] {
        let disk = SimulatedDisk::new(0);
        let db = builder(&disk).background_threads(threads).open_or_create(DIR).unwrap();
        let (table, tx) = (create_with(&db, "t", &Rows::new()), db.begin().unwrap());
        put(&table, &tx, rows).unwrap();
        assert!(db.stats().log.bytes > 4 * MIB as u64);
        recover(&disk.reboot(), &[only("t", &Rows::new())]).unwrap();
        tx.commit().unwrap();
        let (committed, tx) = (disk.reboot(), db.begin().unwrap());
        delete(&table, &tx, 0..rows.len() as i64).and_then(|()| tx.rollback()).unwrap();
        for disk in [committed, disk.reboot()] {
            recover(&disk, &[only("t", rows)]).unwrap();
        }
    }
}

#[test]
fn a_value_larger_than_the_log_and_the_pool_is_wholly_there_or_absent() {
    assert_atomic(&items(0..1, 1, 9 * MIB));
}

#[test]
fn a_transaction_larger_than_the_log_and_the_pool_is_wholly_there_or_absent() {
    assert_atomic(&items(0..1500, 1, KIB));
}

#[test]
fn a_large_unfinished_transaction_stays_unseen_and_locked_while_the_background_undoes_it() {
    let (disk, rows) = (SimulatedDisk::new(0), items(0..10, 1, 10));
    let db = builder(&disk).pool_size(32 * MIB).open_or_create(DIR).unwrap();
    let (table, tx) = (create_with(&db, "t", &rows), db.begin().unwrap());
    put(&table, &tx, &items(5..4500, 2, 10)).and_then(|()| db.checkpoint()).unwrap();

    let crashed = disk.reboot();
    let db = builder(&crashed).lock_timeout(Duration::from_millis(1)).open(DIR).unwrap();
    let table = db.table("t").unwrap();
    assert_eq!(read_rows(&table, &db.snapshot()).unwrap(), rows);
    for id in [5, 20] {
        let refusal = db.write(|tx| put(&table, tx, &items(id..id + 1, 3, 10)));
        assert!(matches!(refusal, Err(Error::LockTimeout { .. })), "{refusal:?}");
    }
    db.write(|tx| put(&table, tx, &items(0..5, 1, 10))).unwrap();
    assert!(db.step().unwrap());
    assert_eq!(db.check().unwrap().rows, 10);

    // Its table can be dropped from under it.
    let dropping = crashed.reboot();
    let db = open(&dropping).unwrap();
    db.drop_table("t").and_then(|()| db.step()).unwrap();
    recover(&dropping.reboot(), &[Arc::default()]).unwrap();

    let crashed = crashed.reboot();
    let db = builder(&crashed).background_threads(true).lock_timeout(Duration::from_secs(60)).open(DIR).unwrap();
    db.write(|tx| delete(&db.table("t")?, tx, 5..10)).unwrap();
    db.close().unwrap();
    recover(&crashed.reboot(), &[only("t", &items(0..5, 1, 10))]).unwrap();
}

#[test]
fn ids_and_log_positions_pass_large_powers_of_two() {
    // Transaction ids cross with the first offset, and the log, in mid-run, with the second.
    for (boundary, offset) in [32, 46].into_iter().flat_map(|bits| [(1u64 << bits, 4), (1 << bits, 300_000)]) {
        let (disk, possible) = (SimulatedDisk::new(boundary), Possible::only(Arc::default()));
        let workload = Workload::start(builder(&disk).first_number(boundary - offset), Durability::Sync, &possible, 0);
        let cuts = crashes_during(&disk, &possible, SimulatedDisk::reboot, || {
            assert!(workload.unwrap().run(&short_script()).log.bytes > boundary);
        });
        cuts.iter().step_by(8).for_each(Crash::assert_recovers);
    }
}
