//! A crash at every I/O call of every schema change, to tables with files of their own and to those that share one.

use std::ops::Range;
use std::sync::Arc;

use rowlock::vfs::CallKind::{List, Open, Read, Size};
use rowlock::vfs::SimulatedDisk;
use rowlock::{Db, Result, Txn};

use super::model::{in_case, open, seeds};
use super::workload::{Possible, crashes_during};
use crate::schema::fixture::*;

type Crashing = fn(&SimulatedDisk) -> SimulatedDisk;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Files {
    Own,
    Shared,
}

fn cases(default: Range<u64>) -> impl Iterator<Item = (u64, Files)> {
    seeds(default).flat_map(|seed| [(seed, Files::Own), (seed, Files::Shared)])
}

fn new_shop((seed, files): (u64, Files)) -> (SimulatedDisk, Db) {
    let disk = SimulatedDisk::new(seed);
    let db = open(&disk).unwrap();
    shop(&db);
    (files == Files::Shared).then(|| share_all(&db));
    db.purge().and_then(|()| db.checkpoint()).unwrap();
    (disk, db)
}

/// Opens a database that must be sound, and have no stray file.
fn recovered(disk: &SimulatedDisk) -> Contents {
    let db = open(disk).unwrap();
    let found = Contents::of(&db);
    assert_tidy(disk, &db);
    assert_eq!(Contents::of(&db), found, "purge changed it");
    found
}

/// Crashes before each call of a transaction, and of the purge and checkpoint after it.
fn assert_all_or_nothing(case: (u64, Files), crash: Crashing, change: impl Fn(&Db, &Txn) -> Result<()>) {
    let (disk, db) = new_shop(case);
    let (old, mut returned) = (Contents::of(&db), 0);
    let cuts = crashes_during(&disk, &Possible::only(Arc::default()), crash, || {
        db.write(|tx| change(&db, tx)).unwrap();
        returned = disk.calls();
        db.purge().and_then(|()| db.checkpoint()).unwrap();
    });
    let new = Contents::of(&db);
    assert!(new != old && cuts[0].call.number < returned);
    for cut in cuts {
        in_case(&cut, || {
            let found = recovered(&cut.disk);
            assert!(found == new || found == old && cut.call.number < returned, "found {found:?}");
        });
    }
    assert_eq!(recovered(&crash(&disk)), new);
}

/// Every change, each with writes that use whatever columns and indexes there are by then.
fn change_all(tx: &Txn, between: impl Fn() -> Result<()>) -> Result<()> {
    let orders = tx.table("orders")?;
    for (i, (_, change)) in every_change().into_iter().enumerate() {
        change(tx)?;
        orders.set(tx, i % 6, "n", i % 10)?;
        orders.set(tx, i % 6, "state", ["open", "paid"][i / 6 % 2])?;
        orders.delete(tx, 6 + i / 3)?;
        if i % 9 == 7 {
            between()?;
        }
    }
    Ok(())
}

#[test]
fn a_power_cut_at_any_call_leaves_a_change_whole_or_undone() {
    for case in cases(0..1) {
        for (name, change) in every_change() {
            let cut = || assert_all_or_nothing(case, SimulatedDisk::reboot, |_, tx| change(tx));
            in_case(format_args!("{case:?} and {name}"), cut);
        }
    }
}

#[test]
fn a_power_cut_at_any_call_leaves_many_changes_and_writes_whole_or_undone() {
    for case in cases(0..1) {
        in_case(format_args!("{case:?}"), || {
            assert_all_or_nothing(case, SimulatedDisk::reboot, |_, tx| change_all(tx, || Ok(())))
        });
    }
}

#[test]
fn a_crash_at_any_call_undoes_changes_that_checkpoints_have_written() {
    for case in cases(1..2) {
        let crash = [SimulatedDisk::restart, SimulatedDisk::reboot][case.0 as usize % 2];
        in_case(format_args!("{case:?}"), || {
            assert_all_or_nothing(case, crash, |db, tx| change_all(tx, || db.checkpoint()))
        });
    }
}

#[test]
fn each_uncommitted_change_is_undone_though_its_log_is_durable() {
    for case in cases(0..1) {
        let (disk, db) = new_shop(case);
        let old = Contents::of(&db);
        for (name, change) in every_change() {
            let tx = db.begin().unwrap();
            change(&tx).and_then(|()| db.step()).unwrap();
            in_case(format_args!("{case:?} and {name}"), || assert_eq!(recovered(&disk.reboot()), old));
        }
    }
}

#[test]
fn a_power_cut_at_any_call_of_a_rollback_or_of_its_recovery_leaves_no_change() {
    for case in cases(0..1) {
        let ((disk, db), unused) = (new_shop(case), Possible::only(Arc::default()));
        let (old, tx) = (Contents::of(&db), db.begin().unwrap());
        change_all(&tx, || Ok(())).and_then(|()| db.step()).unwrap();
        let unfinished = disk.reboot();
        let rolling_back = || tx.rollback().and_then(|()| db.purge()).unwrap();
        let recovering = || open(&unfinished).and_then(|db| db.purge()).unwrap();
        let mut cuts = crashes_during(&disk, &unused, SimulatedDisk::reboot, rolling_back);
        cuts.extend(crashes_during(&unfinished, &unused, SimulatedDisk::reboot, recovering));
        // A crash before a call that changes nothing is one before the next call too.
        for cut in cuts.iter().filter(|cut| !matches!(cut.call.kind, Read | Open | Size | List)) {
            in_case(format_args!("{case:?} and {cut}"), || assert_eq!(recovered(&cut.disk), old));
        }
    }
}
