//! Index builds and loads that spill their sort to a file, on a disk that fills up, fails or loses power.

use std::sync::Arc;

use rowlock::vfs::{Call, CallKind, SimulatedDisk};
use rowlock::{Db, Error, Result, Txn};

use super::faults::{ends_of_runs, fail_call};
use super::model::{in_case, open};
use super::workload::{Crash, Possible, crashes_during};
use crate::schema::fixture::*;

const ROWS: u32 = 600;

/// More bytes of keys than the least sort memory holds.
fn rows() -> impl Iterator<Item = (u32, u32, String)> {
    (0..ROWS).map(|i| (i * 7 % ROWS, i % 10, format!("{i}{}", "x".repeat(2000))))
}

fn load(tx: &Txn) -> Result<()> {
    load_with(&tx.table("notes")?, tx, &least_memory(), rows()).map(drop)
}

fn build(tx: &Txn) -> Result<()> {
    tx.alter_table_with("notes", add_by_text(), &least_memory())
}

struct Case {
    /// That of a closed database, so that the work must read its pages.
    disk: SimulatedDisk,
    work: Change,
    old: Contents,
    new: Contents,
    /// Before each call of the work and its commit.
    cuts: Vec<Crash>,
    bytes_needed: u64,
}

impl Case {
    fn each(test: impl Fn(&Case)) {
        let (mut disk, db, _) = notes(0);
        db.close().unwrap();
        for (name, work) in [("a load", load as Change), ("a build", build)] {
            let next = disk.restart();
            let db = open(&next).unwrap();
            let (used, old) = (next.used(), Contents::of(&open(&disk.restart()).unwrap()));
            let unused = Possible::only(Arc::default());
            let cuts = crashes_during(&next, &unused, SimulatedDisk::reboot, || db.write(work).unwrap());
            assert!(cuts.iter().any(|cut| cut.call.path.to_string_lossy().contains("temp-")), "{name} did not spill");
            let bytes_needed = next.used() - used;
            let case = Case { disk, work, old, new: Contents::of(&db), cuts, bytes_needed };
            in_case(name, || test(&case));
            db.close().unwrap();
            disk = next;
        }
    }

    fn start(&self) -> (SimulatedDisk, Db) {
        let disk = self.disk.restart();
        (disk.clone(), open(&disk).unwrap())
    }

    fn assert_can_be_done_again(&self, disk: &SimulatedDisk, db: &Db) {
        assert_eq!(Contents::of(db), self.old);
        assert_tidy(disk, db);
        db.write(self.work).unwrap();
    }

    fn assert_recovers_whole(&self, disk: &SimulatedDisk) {
        let db = open(disk).unwrap();
        assert!([&self.old, &self.new].contains(&&Contents::of(&db)));
        assert_tidy(disk, &db);
    }
}

#[test]
fn a_build_or_load_that_fills_the_disk_gives_its_room_back() {
    Case::each(|case| {
        for share in 0..6 {
            let (disk, db) = case.start();
            disk.set_capacity(Some(disk.used() + case.bytes_needed * share / 3));
            match db.write(case.work) {
                Err(Error::DiskFull { .. }) => in_case(share, || {
                    assert_tidy(&disk, &db);
                    disk.set_capacity(None);
                    case.assert_can_be_done_again(&disk, &db);
                }),
                outcome => assert!(outcome.is_ok() && share > 3, "{outcome:?} with {share} thirds of the room"),
            }
            assert_eq!(Contents::of(&open(&disk.reboot()).unwrap()), case.new);
        }
    });
}

#[test]
fn a_build_or_load_whose_call_fails_leaves_nothing_behind() {
    Case::each(|case| {
        let calls: Vec<Call> = case.cuts.iter().map(|cut| cut.call.clone()).collect();
        for call in ends_of_runs(&calls) {
            in_case(format_args!("{call:?}"), || {
                let (disk, db) = case.start();
                fail_call(&disk, call.number);
                let outcome = db.write(case.work);
                match outcome {
                    // The next open deletes a file that could not be deleted.
                    Ok(()) if call.kind == CallKind::Remove => case.assert_recovers_whole(&disk.restart()),
                    Err(Error::SyncFailed { .. }) => case.assert_recovers_whole(&disk.restart()),
                    Err(Error::Io { .. }) => case.assert_can_be_done_again(&disk, &db),
                    outcome => panic!("{outcome:?}"),
                }
            });
        }
    });
}

#[test]
fn a_power_cut_at_any_call_of_a_build_or_load_that_spills_leaves_no_file() {
    Case::each(|case| case.cuts.iter().for_each(|cut| in_case(cut, || case.assert_recovers_whole(&cut.disk))));
}
