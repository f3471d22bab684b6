//! A job queue. Workers claim jobs without waiting for each other, and sleep while there are none.
//!
//! A job leaves the queue in the transaction that stores its result, so it is done exactly once.

use std::thread;
use std::time::Duration;

use rowlock::{Db, Isolation, Result, TableDef, TableHandle, Txn, Type};

const WORKERS: u64 = 4;
const BATCHES: u64 = 10;
const JOBS_PER_BATCH: u64 = 20;
const JOBS: u64 = BATCHES * JOBS_PER_BATCH;

fn main() -> Result<()> {
    let queue = &Queue::create()?;
    let done = thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|_| scope.spawn(|| queue.work())).collect();
        queue.produce()?;
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).collect::<Result<Vec<_>>>()
    })?;
    println!("{WORKERS} workers did {done:?} of {JOBS} jobs");

    let snapshot = queue.db.snapshot();
    assert_eq!(done.iter().sum::<u64>(), JOBS, "each job is done once");
    assert_eq!(queue.results.scan(&snapshot).count()?, JOBS, "each job has a result");
    assert_eq!(queue.jobs.scan(&snapshot).count()?, 0, "no job is left");
    Ok(())
}

struct Queue {
    db: Db,
    jobs: TableHandle,
    results: TableHandle,
}

enum Turn {
    Worked,
    Idle,
    Stop,
}

impl Queue {
    fn create() -> Result<Queue> {
        // Read committed locks no gaps, so a worker's scan never holds up a new job.
        let db = Db::builder().isolation(Isolation::ReadCommitted).in_memory()?;
        let table =
            |name, text| TableDef::new(name).column("id", Type::U64).column(text, Type::TEXT).primary_key(["id"]);
        let (jobs, results) = (db.create_table(table("jobs", "task"))?, db.create_table(table("results", "result"))?);
        Ok(Queue { db, jobs, results })
    }

    /// Adds the jobs in bursts, and then one for each worker that tells it to stop.
    fn produce(&self) -> Result<()> {
        for batch in 0..BATCHES {
            let ids = batch * JOBS_PER_BATCH..(batch + 1) * JOBS_PER_BATCH;
            self.db.write(|tx| ids.clone().try_for_each(|id| self.jobs.insert(tx, (id, format!("shout {id}")))))?;
            thread::sleep(Duration::from_millis(10));
        }
        self.db.write(|tx| (JOBS..JOBS + WORKERS).try_for_each(|id| self.jobs.insert(tx, (id, "stop"))))
    }

    /// Returns how many jobs it did.
    fn work(&self) -> Result<u64> {
        let mut done = 0;
        loop {
            // The version is taken before the look, so a job that comes in between ends the sleep at once.
            let seen = self.jobs.version();
            match self.db.write(|tx| self.take_turn(tx))? {
                Turn::Worked => done += 1,
                Turn::Idle => assert!(self.jobs.wait_changed(seen, Duration::from_secs(60))?, "no work came"),
                Turn::Stop => return Ok(done),
            }
        }
    }

    /// Does the oldest job that no other worker has. If this fails, the job stays in the queue.
    fn take_turn(&self, tx: &Txn) -> Result<Turn> {
        let Some(job) = self.jobs.scan(tx).for_update().skip_locked().first()? else { return Ok(Turn::Idle) };
        let (id, task): (u64, &str) = (job.get("id")?, job.get("task")?);
        self.jobs.delete(tx, id)?;
        if task == "stop" {
            return Ok(Turn::Stop);
        }
        thread::sleep(Duration::from_millis(1)); // The work, which holds no other worker up.
        self.results.insert(tx, (id, task.to_uppercase()))?;
        Ok(Turn::Worked)
    }
}
