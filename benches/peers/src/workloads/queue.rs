//! `queue_16`: half the threads add jobs, and half take the oldest, in a table of its own.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Result, ensure};

use super::audit::{self, Tally};
use super::crew::{Crew, LEAD_IN_DIVISOR, Worker};
use crate::data::OwnedRow;
use crate::engine::{Connection, Engine, Mode, Turnover, Writer};
use crate::measurement::Figures;
use crate::options::Options;
use crate::scratch::DataDir;

/// The jobs that are waiting at the start.
const BACKLOG: u64 = 1000;

pub fn run<E: Engine>(threads: usize, options: &Options) -> Result<Figures> {
    let dir = DataDir::create(&options.dir, "queue")?;
    let mut engine = E::open(dir.path(), options.setup(Mode::Warm))?;
    engine.load(BACKLOG)?;
    let queue = Queue { next_id: AtomicU64::new(BACKLOG), ledger: Mutex::default() };
    let figures = queue.time(&engine, threads, options.write_time)?;
    audit::verify(&engine, queue.waiting())?;
    Ok(figures)
}

struct Queue {
    next_id: AtomicU64,
    ledger: Mutex<Ledger>,
}

impl Queue {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn time(&self, engine: &impl Engine, threads: usize, duration: Duration) -> Result<Figures> {
        let mut crew = Crew::new(engine, threads, 0)?;
        crew.run_for(duration / LEAD_IN_DIVISOR, &|worker| self.step(worker))?;
        self.ledger().commits.clear();
        let before = engine.turnover();
        let span = crew.run_for(duration, &|worker| self.step(worker))?;
        let commits = mem::take(&mut self.ledger().commits);
        Ok(Figures::of_commits(commits.len() as u64, span.elapsed, commits, Turnover::since(before, engine)))
    }

    fn step(&self, worker: &mut Worker<impl Connection>) -> Result<()> {
        if worker.number.is_multiple_of(2) {
            self.add(&mut worker.connection)
        } else {
            self.take(&mut worker.connection)
        }
    }

    fn add(&self, connection: &mut impl Connection) -> Result<()> {
        let (job, start) = (OwnedRow::new(self.next_id.fetch_add(1, Relaxed)), Instant::now());
        connection.write(|writer| writer.insert(job.as_row()))?;
        let elapsed = start.elapsed();
        self.ledger().commits.push(elapsed);
        Ok(())
    }

    fn take(&self, connection: &mut impl Connection) -> Result<()> {
        let done_below = self.ledger().done_below;
        let start = Instant::now();
        let Some(job) = connection.take_oldest(done_below)? else {
            thread::yield_now();
            return Ok(());
        };
        let elapsed = start.elapsed();
        job.as_row().check(job.id);
        let mut ledger = self.ledger();
        ledger.commits.push(elapsed);
        ledger.mark_done(job.id)
    }

    /// The jobs that were added and not done.
    fn waiting(&self) -> Tally {
        let ledger = self.ledger();
        Tally::of_new_rows((ledger.done_below..self.next_id.load(Relaxed)).filter(|id| !ledger.done_above.contains(id)))
    }
}

#[derive(Default)]
struct Ledger {
    /// The lowest job that is not done.
    done_below: u64,
    done_above: HashSet<u64>,
    /// How long it took to add or to take each job. A poll that found none is not here.
    commits: Vec<Duration>,
}

impl Ledger {
    fn mark_done(&mut self, id: u64) -> Result<()> {
        ensure!(id >= self.done_below && self.done_above.insert(id), "job {id} was done twice");
        while self.done_above.remove(&self.done_below) {
            self.done_below += 1;
        }
        Ok(())
    }
}
