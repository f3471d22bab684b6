//! Commits and waits as futures, with no runtime.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Commit, Db, Error, TableHandle};

use crate::harness::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// Asserts that `future` is pending, and that `release` wakes it.
fn after<T>(future: impl Future<Output = T>, release: impl FnOnce()) -> T {
    let (mut future, wakes) = (pin!(future), Arc::<Wakes>::default());
    let waker = Waker::from(wakes.clone());
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    release();
    wait_until("the task is woken", || wakes.0.load(SeqCst) > 0);
    let Poll::Ready(result) = future.poll(&mut Context::from_waker(&waker)) else { panic!("it was woken too soon") };
    result
}

fn on_disk() -> (SimulatedDisk, Db, TableHandle) {
    let disk = SimulatedDisk::new(1);
    let db = stepped().background_threads(true).vfs(disk.clone()).open_or_create("db").unwrap();
    let table = counters_in(&db, 1);
    (disk, db, table)
}

fn increment(db: &Db, table: &TableHandle) -> Commit {
    let tx = db.begin().unwrap();
    table.set(&tx, 0, "n", counter(table, &tx, 0).unwrap() + 1).unwrap();
    tx.commit_async()
}

fn after_power_cut(disk: &SimulatedDisk) -> Option<i64> {
    let db = stepped().vfs(disk.reboot()).open("db").unwrap();
    counter(&db.table("counters").unwrap(), &db.snapshot(), 0)
}

#[test]
fn commits_in_flight_share_a_sync_and_resolve_only_after_it() {
    let (disk, db, table) = on_disk();
    let (held, syncs) = (HeldSync::on(&disk), db.stats().log.syncs);
    let mut commits: Vec<_> = (0..50).map(|_| increment(&db, &table)).collect();
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(0));
    after(commits.pop().unwrap(), || drop(held)).unwrap();
    assert_eq!((counter(&table, &db.snapshot(), 0), after_power_cut(&disk)), (Some(50), Some(50)));
    commits.into_iter().try_for_each(Commit::wait).unwrap();
    assert!(db.stats().log.syncs - syncs < 10);
}

#[test]
fn a_commit_whose_future_is_dropped_becomes_durable_all_the_same() {
    let (disk, db, table) = on_disk();
    drop(increment(&db, &table));
    wait_until("the commit is published", || counter(&table, &db.snapshot(), 0) == Some(1));
    assert_eq!(after_power_cut(&disk), Some(1));
}

#[test]
fn a_transaction_that_only_read_resolves_once_what_it_saw_is_durable() {
    let (disk, db, table) = on_disk();
    let held = HeldSync::on(&disk);
    drop(increment(&db, &table));
    let reader = db.begin().unwrap();
    assert_eq!(counter(&table, &reader, 0), Some(1));
    after(reader.commit_async(), || drop(held)).unwrap();
    assert_eq!(after_power_cut(&disk), Some(1));
}

#[test]
fn a_failed_sync_resolves_every_future() {
    let (disk, db, table) = on_disk();
    let held = HeldSync::on(&disk);
    disk.fail_next(CallKind::Sync, |path| path.to_string_lossy().contains("redo"));
    let commits: Vec<_> = (0..5).map(|_| increment(&db, &table)).collect();
    drop(held);
    commits.into_iter().for_each(|commit| assert!(commit.wait().unwrap_err().outcome_unknown()));
}

#[test]
fn closing_resolves_every_future() {
    let (disk, db, table) = on_disk();
    let (commits, late): (Vec<_>, _) = ((0..100).map(|_| increment(&db, &table)).collect(), db.begin().unwrap());
    table.insert(&late, (1, 0)).unwrap();
    db.close().unwrap();
    let mut context = Context::from_waker(Waker::noop());
    commits
        .into_iter()
        .for_each(|mut commit| assert!(matches!(Pin::new(&mut commit).poll(&mut context), Poll::Ready(Ok(())))));
    assert_fails!(late.commit_async().wait(), Error::Closed);
    assert_eq!(after_power_cut(&disk), Some(100));
}

#[test]
fn without_threads_a_commit_is_finished_by_its_caller() {
    let (db, table) = counters(1);
    increment(&db, &table).wait().unwrap();
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(1));
}

#[test]
fn a_task_is_woken_when_its_table_changes_or_the_database_closes() {
    let (db, table) = counters(1);
    after(table.changed(table.version()), || db.write(|tx| table.set(tx, 0, "n", 1)).unwrap()).unwrap();
    assert_fails!(after(table.changed(table.version()), || db.close().unwrap()), Error::Closed);
}
