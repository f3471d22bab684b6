//! `AsyncDb`, on an executor of one thread, which any blocking call would stop for good.

use std::time::Duration;

use rowlock::vfs::SimulatedDisk;
use rowlock::{AsyncDb, Db, Error, Result, TableHandle};
use tokio::task::{JoinHandle, spawn};

use crate::harness::*;

async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(PATIENCE / 2, poll).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}

/// Adds one to each of these rows, in a task of its own.
fn increment(db: &Db, table: &TableHandle, ids: &'static [u64]) -> JoinHandle<Result<()>> {
    let (db, table) = (AsyncDb::from(db.clone()), table.clone());
    spawn(async move {
        db.write(move |tx| ids.iter().try_for_each(|&id| table.set(tx, id, "n", counter(&table, tx, id).unwrap() + 1)))
            .await
    })
}

#[tokio::test]
async fn the_executor_runs_on_while_a_write_waits_for_a_lock_and_a_sync() {
    let disk = SimulatedDisk::new(1);
    let db = AsyncDb::open_or_create(stepped().background_threads(true).vfs(disk.clone()), "db").await.unwrap();
    let (table, holder) = (counters_in(db.blocking(), 1), db.blocking().begin().unwrap());
    table.get_for_update(&holder, 0).unwrap();
    let write = increment(db.blocking(), &table, &[0]);
    until("it waits for the lock", || db.blocking().lock_waits() == 1).await;
    let held = HeldSync::on(&disk);
    // The holder's own end may wait for the same sync.
    tokio::task::spawn_blocking(|| drop(holder));
    until("it has logged its commit", || db.blocking().activity().transactions.is_empty()).await;
    let read = || {
        let table = table.clone();
        db.read(move |snapshot| Ok::<_, Error>(counter(&table, snapshot, 0)))
    };
    assert_eq!((read().await.unwrap(), write.is_finished()), (Some(0), false));
    drop(held);
    write.await.unwrap().unwrap();
    assert_eq!(read().await.unwrap(), Some(1));
    db.close().await.unwrap();
}

#[tokio::test]
async fn dropping_a_write_that_waits_rolls_it_back_and_frees_its_locks() {
    let (db, table) = counters(2);
    let holder = db.begin().unwrap();
    table.set(&holder, 1, "n", 7).unwrap();
    let write = increment(&db, &table, &[0, 1]);
    until("it waits for the lock", || db.lock_waits() == 1).await;
    write.abort();
    until("it has ended", || db.activity().transactions.len() == 1).await;
    assert!(!would_wait(&db, |tx| table.get_for_update(tx, 0)));
    holder.commit().unwrap();
    assert_eq!([0, 1].map(|id| counter(&table, &db.snapshot(), id)), [Some(0), Some(7)]);
}

#[tokio::test]
async fn a_write_that_is_dropped_while_its_closure_runs_does_not_commit() {
    let (db, table) = counters(1);
    let ((go_on, resumed), (its_db, its_table)) =
        (std::sync::mpsc::channel(), (AsyncDb::from(db.clone()), table.clone()));
    let work = move |tx: &rowlock::Txn| its_table.set(tx, 0, "n", 1).map(|()| resumed.recv().unwrap());
    let write: JoinHandle<Result<()>> = spawn(async move { its_db.write(work).await });
    until("it has written", || db.activity().transactions.iter().any(|tx| tx.changes > 0)).await;
    write.abort();
    assert!(write.await.unwrap_err().is_cancelled());
    go_on.send(()).unwrap();
    until("it has ended", || db.activity().transactions.is_empty()).await;
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(0));
}

#[tokio::test]
async fn writes_that_conflict_are_run_again() {
    let (db, table) = counters(2);
    let writes: Vec<_> = (0..20).map(|i| increment(&db, &table, if i % 2 == 0 { &[0, 1] } else { &[1, 0] })).collect();
    for write in writes {
        write.await.unwrap().unwrap();
    }
    assert_eq!([0, 1].map(|id| counter(&table, &db.snapshot(), id)), [Some(20); 2]);
}

#[tokio::test]
async fn a_panic_in_a_closure_rolls_back_and_reaches_the_task() {
    let (db, table) = counters(1);
    assert!(increment(&db, &table, &[0, 404]).await.unwrap_err().is_panic());
    assert_eq!(counter(&table, &db.snapshot(), 0), Some(0));
    assert!(!would_wait(&db, |tx| table.get_for_update(tx, 0)));
}
