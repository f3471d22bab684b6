//! A power cut at every I/O call.

use std::sync::Arc;

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Durability, Error};

use super::model::*;
use super::workload::{Crash, Possible, Workload, crashes_during, full_script};

/// Cuts the full workload at every call, from the database's creation to its close.
pub fn cuts(seed: u64, doublewrite: bool) -> Vec<Crash> {
    let (disk, possible) = (SimulatedDisk::new(seed), Possible::only(Arc::default()));
    let cuts = crashes_during(&disk, &possible, SimulatedDisk::reboot, || {
        let workload = Workload::start(builder(&disk), Durability::Sync, &possible, seed).unwrap();
        if !doublewrite {
            disk.ignore_writes(|path| path.ends_with("doublewrite"));
        }
        let stats = workload.run(&full_script());
        // Nothing is read but what has been evicted.
        assert!(
            stats.log.segments_recycled > 0 && stats.pool.pages_written > 128 && stats.pool.pages_read > 0,
            "{stats:?}"
        );
    });
    assert_eq!(cuts.len() as u64, disk.calls());
    recover(&disk.reboot(), &possible.get()).unwrap();
    cuts
}

#[test]
fn a_power_cut_at_any_call_keeps_every_acknowledged_commit() {
    for seed in seeds(0..1) {
        in_case(seed, || cuts(seed, true).into_iter().for_each(|cut| cut.assert_recovers()));
    }
}

#[test]
fn without_the_doublewrite_file_some_power_cut_leaves_a_torn_page() {
    let error = cuts(0, false).into_iter().find_map(|cut| recover(&cut.disk, &cut.possible).err());
    assert!(matches!(&error, Some(Error::Corrupt { damage, .. }) if damage.contains("checksum")), "{error:?}");
}

#[test]
fn recovery_can_itself_be_cut_at_any_call() {
    for seed in seeds(0..1) {
        let (cuts, mut rng) = (cuts(seed, true), fastrand::Rng::with_seed(seed));
        for cut in cuts.chunks(cuts.len().div_ceil(5)).map(|part| &part[rng.usize(..part.len())]) {
            let recovering = || open(&cut.disk).and_then(|db| db.purge()).unwrap();
            for again in crashes_during(&cut.disk, &Possible::any_of(&cut.possible), SimulatedDisk::reboot, recovering)
            {
                in_case(format_args!("seed {seed} and {cut}"), || again.assert_recovers());
            }
        }
    }
}

#[test]
fn a_creation_that_is_cut_at_any_call_leaves_an_empty_usable_database() {
    for seed in seeds(0..1) {
        for crash in [SimulatedDisk::reboot, SimulatedDisk::restart] {
            let (disk, empty) = (SimulatedDisk::new(seed), Possible::only(Arc::default()));
            let cuts = crashes_during(&disk, &empty, crash, || drop(open(&disk).unwrap()));
            // The second attempt has the first one's files to clear away.
            let half_made = cuts[cuts.len() * 2 / 3].disk.restart();
            let again = crashes_during(&half_made, &empty, crash, || drop(open(&half_made).unwrap()));
            cuts.iter().chain(&again).for_each(Crash::assert_recovers);
        }
    }
}

#[test]
fn a_power_cut_during_rollback_or_purge_frees_each_long_value_once() {
    for seed in seeds(0..1) {
        let disk = SimulatedDisk::new(seed);
        let (db, rows) = (open(&disk).unwrap(), items(0..4, 2, 40 * KIB));
        let table = create_with(&db, "t", &items(0..6, 1, 40 * KIB));
        db.write(|tx| put(&table, tx, &rows).and_then(|()| delete(&table, tx, 4..6))).unwrap();
        let tx = db.begin().unwrap();
        // The first of these shares its long value with the version before it.
        table.set(&tx, 0, "serial", 7u32).and_then(|()| put(&table, &tx, &items(1..3, 3, 40 * KIB))).unwrap();
        delete(&table, &tx, 2..4).unwrap();
        db.checkpoint().unwrap();
        let before = disk.restart();
        tx.rollback().and_then(|()| db.purge()).unwrap();
        let pages = db.check().unwrap().pages;

        // One write holds all of the clean-up's log, so each way to tear it stops the clean-up at another step.
        let db = open(&before).unwrap();
        db.purge().unwrap();
        let cuts = crashes_during(&before, &Possible::only(only("t", &rows)), SimulatedDisk::restart, || {
            db.step().unwrap();
        });
        assert_eq!([cuts[0].call.kind, cuts[1].call.kind], [CallKind::Write, CallKind::Sync]);
        for tear in 0..150 {
            let (db, _) = in_case(tear, || recover(&cuts[1].disk.reboot(), &cuts[1].possible).unwrap());
            assert_eq!(db.check().unwrap().pages, pages);
        }
    }
}
