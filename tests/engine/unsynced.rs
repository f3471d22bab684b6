//! The time between a commit's log record and its sync.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Db, Durability, Error, TableHandle, TxnOptions};

use crate::harness::*;

fn open(disk: &SimulatedDisk) -> Db {
    stepped().vfs(disk.clone()).open_or_create("db").unwrap()
}

fn counters_on_disk() -> (SimulatedDisk, Db, TableHandle) {
    let disk = SimulatedDisk::new(1);
    let db = open(&disk);
    let table = counters_in(&db, 2);
    (disk, db, table)
}

/// Whether row 0 is gone, whatever a power cut now would keep.
fn delete_is_durable(disk: &SimulatedDisk) -> bool {
    (0..16).map(|seed| open(&disk.reboot_with(seed))).all(|db| {
        db.check().unwrap();
        counter(&db.table("counters").unwrap(), &db.snapshot(), 0).is_none()
    })
}

/// Deletes row 0, and runs `meanwhile` while that commit's sync is held.
fn during_sync(meanwhile: impl FnOnce(&SimulatedDisk, &Db, &TableHandle, HeldSync)) {
    let (disk, db, table) = counters_on_disk();
    thread::scope(|scope| {
        let held = HeldSync::on(&disk);
        scope.spawn(|| db.write(|tx| table.delete(tx, 0)).unwrap());
        held.wait_for_caller();
        meanwhile(&disk, &db, &table, held);
    });
    assert_eq!(counter(&table, &db.snapshot(), 0), None);
    check_clean(&db);
}

#[test]
fn snapshots_and_read_only_transactions_do_not_show_an_unsynced_commit() {
    during_sync(|disk, db, table, _held| {
        assert!(!delete_is_durable(disk));
        assert_eq!(counter(table, &db.snapshot(), 0), Some(0));
        let read = db.write_with(TxnOptions::new().read_only(), |tx| table.scan(tx).count());
        assert_eq!(read.unwrap(), 2);
    });
}

#[test]
fn purge_leaves_an_unsynced_delete_even_with_no_reader_open() {
    during_sync(|_, db, table, _held| {
        db.purge().unwrap();
        assert_eq!(ids(table.scan(&db.snapshot())), [0, 1]);
    });
}

#[test]
fn every_way_out_of_a_transaction_waits_until_what_it_saw_is_durable() {
    type Exit = fn(&Db, &dyn Fn(&rowlock::Txn));
    let exits: [Exit; 5] = [
        |db, look| {
            let refusal = db.write(|tx| -> Result<(), Box<dyn std::error::Error>> {
                look(tx);
                Err("already deleted".into())
            });
            assert!(refusal.is_err());
        },
        |db, look| db.begin().inspect(look).unwrap().commit().unwrap(),
        |db, look| db.begin().inspect(look).unwrap().rollback().unwrap(),
        |db, look| drop(db.begin().inspect(look).unwrap()),
        |db, look| {
            let tx = db.begin_with(Durability::Lazy).inspect(look).unwrap();
            tx.wait_durable().unwrap();
        },
    ];
    for exit in exits {
        during_sync(|disk, db, table, held| {
            let has_looked = AtomicBool::new(false);
            thread::scope(|scope| {
                let reader = scope.spawn(|| {
                    exit(db, &|tx| has_looked.store(counter(table, tx, 0).is_none(), SeqCst));
                    disk.restart()
                });
                wait_until("the transaction sees the delete", || has_looked.load(SeqCst));
                // This takes long enough for a reader that does not wait to have left.
                assert!(!delete_is_durable(disk));
                drop(held);
                assert!(delete_is_durable(&reader.join().unwrap()));
            });
        });
    }
}

#[test]
fn a_transaction_chooses_its_own_durability() {
    let (disk, db, table) = counters_on_disk();
    let syncs = disk.syncs();
    db.write_with(Durability::Lazy, |tx| table.delete(tx, 0)).unwrap();
    db.write_with(Durability::Write, |tx| table.update(tx, (1, 1))).unwrap();
    assert_eq!((disk.syncs(), counter(&table, &db.snapshot(), 1)), (syncs, Some(1)));
    let killed = open(&disk.restart());
    assert_eq!(ids(killed.table("counters").unwrap().scan(&killed.snapshot())), [1]);
    db.write(|tx| table.get(tx, 0)).unwrap();
    assert!(delete_is_durable(&disk));
    check_clean(&db);
}

#[test]
fn a_failed_sync_has_an_unknown_outcome_and_wakes_the_waiters() {
    let (disk, db, table) = counters_on_disk();
    let holder = db.begin().unwrap();
    table.update(&holder, (1, 1)).unwrap();
    thread::scope(|scope| {
        let waiter = blocked(scope, &db, || db.write(|tx| table.update(tx, (1, 2))));
        disk.fail_next(CallKind::Sync, |_| true);
        let error = db.write(|tx| table.delete(tx, 0)).unwrap_err();
        assert!(error.outcome_unknown() && !error.is_retryable(), "{error}");
        assert_fails!(waiter.join().unwrap(), Error::Stopped { .. }, "redo");
    });
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(0));
    assert!(holder.commit().is_err_and(|error| !error.outcome_unknown()));
    check_clean(&open(&disk.reboot()));
}
