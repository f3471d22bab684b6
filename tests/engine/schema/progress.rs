//! Hearing of long work, and cancelling it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rowlock::{BuildOptions, Error, OnProgress, Result, Task, Txn};

use super::fixture::*;
use crate::crashes::model::{DIR, builder};
use crate::harness::assert_fails;

/// Enough for a report in the middle of each stage.
const ROWS: u32 = 9000;

type Report = (Task, String, u64, Option<u64>);

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<Vec<Report>>>);

impl Listener {
    fn answering(&self, answer: ControlFlow<()>) -> OnProgress {
        let reports = self.0.clone();
        OnProgress::new(move |progress| {
            reports.lock().unwrap().push((progress.task, progress.subject.into(), progress.done, progress.total));
            answer
        })
    }

    /// Checks the reports so far, and returns each stage with its count.
    fn take_stages(&self, subject: &str) -> Vec<(Task, u64)> {
        let reports = std::mem::take(&mut *self.0.lock().unwrap());
        assert!(reports.iter().all(|(_, its, done, total)| its == subject && total.is_none_or(|total| *done <= total)));
        let stage = |reports: &[Report]| {
            let &(task, _, done, total) = reports.last().unwrap();
            assert!(reports.is_sorted_by_key(|report| report.2), "{reports:?}");
            assert!(reports[0].2 == 0 && total == Some(done), "{reports:?}");
            assert!(reports.iter().any(|report| (1..done).contains(&report.2)), "{reports:?}");
            (task, done)
        };
        reports.chunk_by(|a, b| a.0 == b.0).map(stage).collect()
    }
}

fn load(tx: &Txn, progress: OnProgress) -> Result<()> {
    let rows = (0..ROWS).rev().map(note);
    load_with(&tx.table("notes")?, tx, &BuildOptions::new().progress(progress), rows).map(drop)
}

fn build(tx: &Txn, progress: OnProgress) -> Result<()> {
    tx.alter_table_with("notes", add_by_text(), &BuildOptions::new().progress(progress))
}

/// Runs `action` at the report with this number, and counts the reports.
fn at_report(
    number: usize,
    action: impl Fn() -> ControlFlow<()> + Send + Sync + 'static,
) -> (OnProgress, Arc<AtomicUsize>) {
    let reports = Arc::new(AtomicUsize::new(0));
    let count = reports.clone();
    let hear = move || if count.fetch_add(1, SeqCst) == number { action() } else { ControlFlow::Continue(()) };
    (OnProgress::new(move |_| hear()), reports)
}

#[test]
fn each_stage_reports_from_nothing_to_its_total() {
    let ((_disk, db, _), listener, rows) = (notes(0), Listener::default(), u64::from(ROWS));
    let progress = listener.answering(ControlFlow::Continue(()));
    db.write(|tx| load(tx, progress.clone())).unwrap();
    assert_eq!(listener.take_stages("notes"), [(Task::Read, rows), (Task::Write, 2 * rows)]);
    db.write(|tx| build(tx, progress.clone())).unwrap();
    assert_eq!(listener.take_stages("notes"), [(Task::Read, rows), (Task::Write, rows)]);
    db.check_with(&progress).unwrap();
    assert_eq!(listener.take_stages("notes"), [(Task::Check, 3 * rows)]);
}

#[test]
fn recovery_reports_and_cannot_be_cancelled() {
    let (disk, listener) = (rowlock::vfs::SimulatedDisk::new(0), Listener::default());
    let db = builder(&disk).log_size(64 << 20).pool_size(16 << 20).open_or_create(DIR).unwrap();
    insert_all(&db, &notes_in(&db, "notes", 0), (0..100).map(|id| (id, 0, "x".repeat(30_000))));
    let db = builder(&disk.reboot()).progress(listener.answering(ControlFlow::Break(()))).open(DIR).unwrap();
    assert!(matches!(listener.take_stages("")[..], [(Task::Recover, 1_000_000..)]));
    assert_eq!(db.check().unwrap().rows, 100);
}

#[test]
fn a_callback_cancels_a_load_or_build_at_any_report() {
    let (disk, db, _) = notes(0);
    for work in [load, build] {
        let before = Contents::of(&db);
        for number in 0.. {
            let (tx, (progress, reports)) = (db.begin().unwrap(), at_report(number, || ControlFlow::Break(())));
            let outcome = work(&tx, progress);
            if reports.load(SeqCst) <= number {
                assert!(number >= 6);
                outcome.and_then(|()| tx.commit()).unwrap();
                break;
            }
            assert_fails!(outcome, Error::Cancelled);
            assert_fails!(tx.commit(), Error::Cancelled);
            assert_eq!((reports.load(SeqCst), &Contents::of(&db)), (number + 1, &before));
            assert_tidy(&disk, &db);
        }
    }
}

#[test]
fn a_canceller_ends_a_load_or_build() {
    let (disk, db, _) = notes(0);
    for work in [load, build] {
        let (before, tx, threads) = (Contents::of(&db), db.begin().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (canceller, started) = (tx.canceller(), threads.clone());
        // The cancelling call returns only after the work has ended, so nothing tells when it has begun.
        let (progress, _) = at_report(3, move || {
            let (canceller, (ready, is_ready)) = (canceller.clone(), std::sync::mpsc::channel());
            started.lock().unwrap().push(thread::spawn(move || ready.send(()).map(|()| canceller.cancel())));
            is_ready.recv().unwrap();
            thread::sleep(Duration::from_millis(200));
            ControlFlow::Continue(())
        });
        assert_fails!(work(&tx, progress), Error::Cancelled);
        threads.lock().unwrap().pop().unwrap().join().unwrap().unwrap();
        assert_fails!(tx.commit(), Error::Cancelled);
        assert_eq!(Contents::of(&db), before);
        assert_tidy(&disk, &db);
        db.write(|tx| work(tx, OnProgress::default())).unwrap();
    }
}

#[test]
fn a_loader_stops_taking_rows_once_its_transaction_is_cancelled() {
    let (disk, db, table) = notes(0);
    let tx = db.begin().unwrap();
    let mut loader = table.loader(&tx, &BuildOptions::new()).unwrap();
    loader.push(note(0)).unwrap();
    tx.canceller().cancel();
    db.drop_table("notes").and_then(|()| db.purge()).unwrap();
    assert_fails!((1..ROWS).try_for_each(|id| loader.push(note(id))), Error::Cancelled);
    assert_fails!(loader.finish(), Error::Cancelled);
    assert_tidy(&disk, &db);
}

#[test]
fn a_callback_cancels_a_check() {
    let (disk, db, _) = notes(0);
    db.write(|tx| load(tx, OnProgress::default())).unwrap();
    for number in 0..3 {
        let (progress, reports) = at_report(number, || ControlFlow::Break(()));
        assert_fails!(db.check_with(&progress), Error::Cancelled);
        assert_eq!(reports.load(SeqCst), number + 1);
    }
    assert_tidy(&disk, &db);
}

#[test]
fn a_callback_that_panics_rolls_its_transaction_back() {
    let (disk, db, _) = notes(0);
    for work in [load, build] {
        let (tx, (progress, _)) = (db.begin().unwrap(), at_report(4, || panic!("in the callback")));
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&tx, progress))).unwrap_err();
        assert_fails!(tx.commit(), Error::TransactionPanicked);
        assert_tidy(&disk, &db);
        db.write(|tx| work(tx, OnProgress::default())).unwrap();
    }
}
