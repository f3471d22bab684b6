//! I/O calls that fail while the power stays on.

use std::sync::{Arc, Mutex};

use rowlock::vfs::{Call, CallKind, SimulatedDisk};
use rowlock::{Db, Durability, Error};

use super::model::*;
use super::power_cuts::cuts;
use super::workload::{Action, Possible, Workload, crashes_during, full_script, short_script};

/// The calls of a workload, when nothing fails.
pub fn calls_of_workload(seed: u64, script: &[Action]) -> Vec<Call> {
    let (disk, calls) = (SimulatedDisk::new(seed), Arc::new(Mutex::new(Vec::new())));
    let seen = calls.clone();
    disk.on_call(move |_, call| seen.lock().unwrap().push(call.clone()));
    Workload::start(builder(&disk), Durability::Sync, &Possible::only(Arc::default()), seed).unwrap().run(script);
    std::mem::take(&mut calls.lock().unwrap())
}

/// The OS cache outlives the process, and may hold what the disk does not. Recovery must not build on that.
pub fn assert_survives_restart_and_power_cut(disk: &SimulatedDisk, possible: &Possible) {
    recover(&disk.reboot(), &possible.get()).unwrap();
    let restarted = disk.restart();
    let (_db, tables) = recover(&restarted, &possible.get()).unwrap();
    recover(&restarted.reboot(), &[tables]).unwrap();
}

pub fn fail_call(disk: &SimulatedDisk, number: u64) {
    disk.on_call(move |disk, call| {
        if call.number == number {
            disk.fail_next(call.kind, |_| true);
        }
    });
}

/// Of a run of like calls, such as those that fill a segment, the first and last stand for all.
pub fn ends_of_runs(calls: &[Call]) -> impl Iterator<Item = &Call> {
    let runs = calls.chunk_by(|a, b| (a.kind, &a.path) == (b.kind, &b.path));
    runs.flat_map(|run| run.iter().step_by((run.len() - 1).max(1)))
}

/// Runs all of a script, whatever errors the failure of one call leads to.
fn assert_outlives(failing: &Call, seed: u64, script: &[Action]) {
    let (disk, possible) = (SimulatedDisk::new(seed), Possible::only(Arc::default()));
    fail_call(&disk, failing.number);
    in_case(format_args!("seed {seed} and {failing:?}"), || {
        if let Ok(mut workload) = Workload::start(builder(&disk), Durability::Sync, &possible, seed) {
            script.iter().for_each(|action| drop(workload.act(action)));
            if disk.calls() > failing.number {
                read_one_of(&workload.db, &possible.get()[..1]).unwrap();
                let checked = workload.db.check();
                assert!(matches!(checked, Ok(_) | Err(Error::Stopped { .. })), "{checked:?}");
            }
            let _ = workload.db.close();
        }
        assert_survives_restart_and_power_cut(&disk, &possible);
    });
}

#[test]
fn whichever_call_fails_reads_go_on_and_no_commit_is_lost() {
    for seed in seeds(0..1) {
        let script = short_script();
        ends_of_runs(&calls_of_workload(seed, &script)).for_each(|call| assert_outlives(call, seed, &script));
    }
}

#[test]
fn a_failed_read_of_an_evicted_page_leaves_no_call_half_done() {
    for seed in seeds(0..1) {
        let (script, is_data) = (full_script(), |call: &Call| call.path.extension().is_some_and(|end| end == "data"));
        let calls = calls_of_workload(seed, &script);
        let reads = calls.iter().filter(|call| call.kind == CallKind::Read && is_data(call));
        reads.for_each(|call| assert_outlives(call, seed, &script));
    }
}

#[test]
fn whichever_call_of_a_recovery_fails_the_next_recovery_succeeds() {
    for seed in seeds(0..1) {
        let cuts = cuts(seed, true);
        let cut = &cuts[fastrand::Rng::with_seed(seed).usize(cuts.len() / 3..cuts.len())];
        let (trial, possible) = (cut.disk.restart(), Possible::any_of(&cut.possible));
        let steps = crashes_during(&trial, &possible, SimulatedDisk::clone, || drop(open(&trial).unwrap()));
        for failing in ends_of_runs(&steps.into_iter().map(|step| step.call).collect::<Vec<_>>()) {
            let disk = cut.disk.restart();
            fail_call(&disk, failing.number);
            drop(open(&disk));
            in_case(format_args!("{cut} and {failing:?}"), || assert_survives_restart_and_power_cut(&disk, &possible));
        }
    }
}

fn assert_only_reads(db: &Db, rows: &Rows) {
    let table = db.table("t").unwrap();
    let refusals = [
        db.write(|tx| put(&table, tx, &items(0..1, 9, 10))),
        db.create_table(definition("u")).map(drop),
        db.drop_table("t"),
        db.checkpoint(),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(Error::Stopped { .. })), "{refusal:?}");
    }
    assert_eq!(&read_rows(&table, &db.snapshot()).unwrap(), rows);
}

fn fail_next(disk: &SimulatedDisk, kind: CallKind, file: &'static str) {
    disk.fail_next(kind, move |path| path.to_string_lossy().contains(file));
}

#[test]
fn a_commit_whose_log_fails_has_an_unknown_outcome_and_stops_writes() {
    for (seed, kind) in seeds(0..4).flat_map(|seed| [(seed, CallKind::Write), (seed, CallKind::Sync)]) {
        let (disk, old, new) = (SimulatedDisk::new(seed), items(0..20, 1, 100), items(0..20, 2, 200));
        let db = open(&disk).unwrap();
        let table = create_with(&db, "t", &old);
        fail_next(&disk, kind, "redo");
        let error = db.write(|tx| put(&table, tx, &new)).unwrap_err();
        assert!(error.outcome_unknown() && !error.is_retryable() && error.to_string().contains("redo"), "{error}");
        assert_only_reads(&db, &old);
        db.close().unwrap_err();
        let restarted = disk.restart();
        let (_db, tables) = recover(&restarted, &[only("t", &old), only("t", &new)]).unwrap();
        recover(&restarted.reboot(), &[tables]).unwrap();
    }
}

#[test]
fn a_failed_write_or_sync_of_any_file_stops_writes_and_loses_nothing() {
    let files = ["control", "doublewrite", "system.data", "undo.data", "table-"];
    for (seed, file) in seeds(0..1).flat_map(|seed| files.map(|file| (seed, file))) {
        for kind in [CallKind::Write, CallKind::Sync] {
            in_case(format_args!("seed {seed} and {kind:?} of {file}"), || {
                // More than the pool holds, so that reads must evict after write-back has stopped.
                let (disk, rows) = (SimulatedDisk::new(seed), items(0..70, 1, 15 * KIB));
                let db = open(&disk).unwrap();
                create_with(&db, "t", &rows);
                db.create_table(definition("gone")).and_then(|_| db.drop_table("gone")).unwrap();
                fail_next(&disk, kind, file);
                let error = db.checkpoint().unwrap_err();
                assert!(error.to_string().contains(file), "{error}");
                assert_only_reads(&db, &rows);
                assert_survives_restart_and_power_cut(&disk, &Possible::only(only("t", &rows)));
            });
        }
    }
}
