//! Panics inside the engine, raised from its I/O calls.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Db, Durability, Error, Isolation, Result};

use super::faults::{assert_survives_restart_and_power_cut, calls_of_workload};
use super::model::*;
use super::workload::{Possible, Workload, short_script};

const PATIENCE: Duration = Duration::from_secs(60);

/// A panic that prints nothing.
fn unwind() -> ! {
    resume_unwind(Box::new(()))
}

fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

fn assert_blames_a_panic(result: Result<()>) {
    let (Err(Error::Stopped { cause }) | Err(Error::SyncFailed { cause })) = &result else { panic!("{result:?}") };
    assert!(matches!(**cause, Error::Panicked { .. }), "{cause}");
}

fn open_with_threads(disk: &SimulatedDisk) -> Db {
    builder(disk).background_threads(true).lock_timeout(PATIENCE).open_or_create(DIR).unwrap()
}

#[test]
fn a_panic_in_a_worker_wakes_lock_waiters_with_an_error() {
    for worker in ["rowlock-cleaner", "rowlock-purge"] {
        let (disk, rows) = (SimulatedDisk::new(0), items(0..3, 1, 100));
        let db = open_with_threads(&disk);
        let (table, holder) = (create_with(&db, "t", &rows), db.begin().unwrap());
        delete(&table, &holder, 0..3).unwrap();
        db.create_table(definition("gone")).unwrap();
        thread::scope(|scope| {
            let (db, table) = (&db, &table);
            let waiters = [0, 1, 2].map(|id| scope.spawn(move || db.write(|tx| delete(table, tx, id..id + 1))));
            wait_until(|| db.lock_waits() == 3);
            let snapshot = db.snapshot();
            db.drop_table("gone").unwrap(); // Gives both workers something to write.
            disk.on_call(move |_, _| {
                if thread::current().name() == Some(worker) {
                    unwind();
                }
            });
            // Purge would write everything back, and leave the cleaner nothing to do.
            let _held = (worker == "rowlock-cleaner").then_some(snapshot);
            waiters.into_iter().for_each(|waiter| assert_blames_a_panic(waiter.join().unwrap()));
        });
        assert_blames_a_panic(holder.commit());
        assert_blames_a_panic(db.close());
        assert_survives_restart_and_power_cut(&disk, &Possible::only(only("t", &rows)));
    }
}

#[test]
fn a_panic_in_a_sync_wakes_the_whole_group_with_an_error() {
    let (disk, go) = (SimulatedDisk::new(0), Arc::new(AtomicBool::new(false)));
    let db = open(&disk).unwrap();
    let table = create_with(&db, "t", &Rows::new());
    let ready = go.clone();
    disk.on_call(move |_, call| {
        if call.kind == CallKind::Sync {
            wait_until(|| ready.load(SeqCst));
            unwind();
        }
    });
    let results = thread::scope(|scope| {
        let (db, table) = (&db, &table);
        let committers =
            [0, 1, 2, 3].map(|id| scope.spawn(move || db.write(|tx| put(table, tx, &items(id..id + 1, 1, 10)))));
        // A transaction sees commits that are still waiting for their sync.
        let watcher = db.begin_with(Isolation::ReadCommitted).unwrap();
        wait_until(|| table.scan(&watcher).count().unwrap() == 4);
        go.store(true, SeqCst);
        committers.map(|committer| committer.join())
    });
    let woken: Vec<_> = results.into_iter().flatten().collect();
    assert_eq!(woken.len(), 3, "only the leader panics");
    assert!(woken.iter().all(|result| result.as_ref().is_err_and(Error::outcome_unknown)), "{woken:?}");
    woken.into_iter().for_each(assert_blames_a_panic);
    open(&disk.reboot()).unwrap().check().unwrap();
}

#[test]
fn whichever_call_panics_later_calls_return_and_no_commit_is_lost() {
    for seed in seeds(0..1) {
        let calls = calls_of_workload(seed, &short_script());
        for run in calls.chunk_by(|a, b| (a.kind, &a.path) == (b.kind, &b.path)) {
            let (disk, possible, number) = (SimulatedDisk::new(seed), Possible::only(Arc::default()), run[0].number);
            disk.on_call(move |_, call| {
                if call.number == number {
                    unwind();
                }
            });
            in_case(format_args!("seed {seed} and {:?}", run[0]), || {
                if let Some(Ok(mut workload)) =
                    survive(|| Workload::start(builder(&disk), Durability::Sync, &possible, seed))
                {
                    for action in short_script() {
                        // Unless the panic has halted the engine, reading tells what became of the action.
                        if survive(|| workload.act(&action)).is_none() && workload.db.begin().is_ok() {
                            possible.set(read_one_of(&workload.db, &possible.get()).unwrap());
                        }
                    }
                    survive(|| workload.db.close());
                }
                recover(&disk.reboot(), &possible.get()).unwrap();
            });
        }
    }
}

/// Catches the panic of [`unwind`], and no other.
fn survive<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| assert!(panic.is::<()>(), "another panic followed")).ok()
}
