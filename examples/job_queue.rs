//! A job queue. Workers claim jobs without waiting for each other, and sleep while there are none.
//!
//! A job leaves the queue in the transaction that stores its result, so it is done exactly once.

use std::thread;
use std::time::Duration;

use rowlock::prelude::*;

const WORKERS: u64 = 4;
const BATCHES: u64 = 10;
const JOBS_PER_BATCH: u64 = 20;
const JOBS: u64 = BATCHES * JOBS_PER_BATCH;

#[derive(Table)]
struct Job {
    #[key(auto)]
    id: u64,
    /// Nothing tells a worker to stop.
    task: Option<String>,
}

#[derive(Table)]
struct Answer {
    #[key]
    job: u64,
    text: String,
}

enum Turn {
    Worked,
    Idle,
    Stop,
}

fn main() -> Result<()> {
    // Read committed locks no gaps, so a worker's scan never holds up a new job.
    let db = &Db::builder().isolation(Isolation::ReadCommitted).table::<Job>().table::<Answer>().in_memory()?;
    let done = thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|_| scope.spawn(|| work(db))).collect();
        produce(db)?;
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).collect::<Result<Vec<_>>>()
    })?;
    println!("{WORKERS} workers did {done:?} of {JOBS} jobs");

    let snapshot = db.snapshot();
    assert_eq!(done.iter().sum::<u64>(), JOBS, "each job is done once");
    assert_eq!(snapshot.scan(Answer::JOB).count()?, JOBS, "each job has an answer");
    assert_eq!(snapshot.scan(Job::ID).count()?, 0, "no job is left");
    Ok(())
}

/// Adds the jobs in bursts, and then one for each worker that tells it to stop.
fn produce(db: &Db) -> Result<()> {
    let add = |tx: &Txn, task| tx.insert(&Job { id: auto(), task }).map(drop);
    for batch in 0..BATCHES {
        db.write(|tx| (0..JOBS_PER_BATCH).try_for_each(|job| add(tx, Some(format!("shout {batch}.{job}")))))?;
        thread::sleep(Duration::from_millis(10));
    }
    db.write(|tx| (0..WORKERS).try_for_each(|_| add(tx, None)))
}

/// Returns how many jobs it did.
fn work(db: &Db) -> Result<u64> {
    let (jobs, mut done) = (db.table_of::<Job>(), 0);
    loop {
        // The version is taken before the look, so a job that comes in between ends the sleep at once.
        let seen = jobs.version();
        match db.write(take_turn)? {
            Turn::Worked => done += 1,
            Turn::Idle => assert!(jobs.wait_changed(seen, Duration::from_secs(60))?, "no work came"),
            Turn::Stop => return Ok(done),
        }
    }
}

/// Does the oldest job that no other worker has. If this fails, the job stays in the queue.
fn take_turn(tx: &Txn) -> Result<Turn> {
    let Some(job) = tx.scan(Job::ID).for_update().skip_locked().first()? else { return Ok(Turn::Idle) };
    tx.delete::<Job>(job.id)?;
    let Some(task) = job.task else { return Ok(Turn::Stop) };
    thread::sleep(Duration::from_millis(1)); // The work, which holds no other worker up.
    tx.insert(&Answer { job: job.id, text: task.to_uppercase() })?;
    Ok(Turn::Worked)
}
