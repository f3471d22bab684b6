//! What each durability policy promises, alone and under real threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Db, Durability, Error, TableHandle};

use super::model::*;
use super::workload::{Crash, Possible, Workload, crashes_during, short_script};

fn crashes(seed: u64, durability: Durability, crash: fn(&SimulatedDisk) -> SimulatedDisk) -> Vec<Crash> {
    let (disk, possible) = (SimulatedDisk::new(seed), Possible::only(Arc::default()));
    let workload = Workload::start(builder(&disk), durability, &possible, seed).unwrap();
    crashes_during(&disk, &possible, crash, || {
        workload.run(&short_script());
    })
}

#[test]
fn written_commits_survive_a_kill_at_any_call_and_then_a_power_cut() {
    for seed in seeds(0..1) {
        for kill in crashes(seed, Durability::Write, SimulatedDisk::restart) {
            in_case(&kill, || {
                let db = open(&kill.disk).unwrap();
                let shown = read_one_of(&db, &kill.possible).unwrap();
                recover(&kill.disk.reboot(), &[shown]).unwrap();
            });
        }
    }
}

#[test]
fn lazy_commits_are_lost_only_whole_and_from_the_end() {
    for seed in seeds(0..1) {
        let cuts = crashes(seed, Durability::Lazy, SimulatedDisk::reboot);
        assert!(cuts.iter().any(|cut| cut.possible.len() > 2), "several commits were at risk together");
        cuts.iter().for_each(Crash::assert_recovers);
    }
}

const WRITERS: i64 = 6;
const IDS_EACH: i64 = 10_000;

/// The rows of a writer's `n`th commit: it replaces its first row, and adds one.
fn commit_of(writer: i64, n: i64) -> Rows {
    let (first, len) = (writer * IDS_EACH, if n % 4 == 0 { 20 * KIB } else { 100 });
    items(first..first + 1, n as u32, len).into_iter().chain(items(first + n..first + n + 1, 0, len)).collect()
}

/// Returns how many commits were acknowledged before the power went.
fn write_until_cut(db: &Db, table: &TableHandle, writer: i64, total: &AtomicI64) -> i64 {
    let commit = |n| db.write(|tx| put(table, tx, &commit_of(writer, n)));
    (1..IDS_EACH).take_while(|&n| commit(n).is_ok()).inspect(|_| _ = total.fetch_add(1, SeqCst)).count() as i64
}

#[test]
fn a_power_cut_under_group_commit_keeps_every_commit_that_was_acknowledged_or_seen() {
    let (total, mut syncs) = (AtomicI64::new(0), 0);
    for seed in seeds(0..8) {
        let disk = SimulatedDisk::new(seed);
        let db = builder(&disk).background_threads(true).open_or_create(DIR).unwrap();
        let table = create_with(&db, "t", &Rows::new());
        // A sync takes a while, so that commits gather behind it.
        disk.on_call(|_, call| {
            if call.kind == CallKind::Sync {
                thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        disk.cut_power_at(disk.calls() + fastrand::Rng::with_seed(seed).u64(..1200));
        let (acknowledged, seen) = thread::scope(|scope| {
            let (db, table, total) = (&db, &table, &total);
            let writers: Vec<_> =
                (0..WRITERS).map(|w| scope.spawn(move || write_until_cut(db, table, w, total))).collect();
            let acknowledged: Vec<_> = writers.into_iter().map(|writer| writer.join().unwrap()).collect();
            let last_seen = |w| table.get(&db.snapshot(), w * IDS_EACH)?.map_or(Ok(0), |row| row.get::<u32>("serial"));
            (acknowledged, (0..WRITERS).map(last_seen).collect::<Vec<Result<u32, Error>>>())
        });
        syncs += db.stats().log.syncs as i64;
        let recovered = open(&disk.reboot()).unwrap();
        let (found, mut expected) = (read_tables(&recovered).unwrap().remove("t").unwrap(), Rows::new());
        for ((writer, acknowledged), seen) in (0..).zip(acknowledged).zip(seen) {
            let kept = found.range(writer * IDS_EACH + 1..(writer + 1) * IDS_EACH).count() as i64;
            assert!((acknowledged..=acknowledged + 1).contains(&kept), "seed {seed}: {kept} of {acknowledged}");
            expected.extend((1..=kept).flat_map(|n| commit_of(writer, n)));
            // A read fails if its page is no longer in the pool.
            assert!(seen.unwrap_or(0) <= expected.get(&(writer * IDS_EACH)).map_or(0, |item| item.serial));
        }
        assert_eq!(found, expected, "seed {seed}");
        recovered.check().unwrap();
    }
    assert!(total.into_inner() > syncs, "commits shared syncs");
}
