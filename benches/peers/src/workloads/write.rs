//! The workloads that commit to the loaded table.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Loaded;
use super::audit::Tally;
use super::crew::{Crew, LEAD_IN_DIVISOR, Span, Worker};
use super::read::{self, each, range_starts, uniform};
use crate::data::OwnedRow;
use crate::engine::{Connection, Durability, Engine, Turnover, Writer};
use crate::measurement::Figures;
use crate::options::Options;
use crate::slow_disk::SlowDisk;

const PROOF_TIME: Duration = Duration::from_millis(200);
const PROOF_LIMIT_PER_SEC: f64 = 1000.0;

// An engine that has not recycled its log after this long never will.
const WARM_UP_LIMIT: Duration = Duration::from_secs(600);
const TIMED_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Clone, Copy)]
pub struct Write {
    pub transaction: Transaction,
    pub threads: usize,
    pub disk: Disk,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transaction {
    RandomRow,
    /// The same, without waiting for the commit.
    Pipelined,
    HotRow,
    /// The shape of sysbench's `oltp_read_write`.
    Oltp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Disk {
    Synced,
    Slow,
    Unsynced,
}

impl Write {
    pub(super) fn run<E: Engine>(self, loaded: &mut Loaded<E>, options: &Options) -> Result<Figures> {
        let slow_proof_per_sec = (self.disk == Disk::Slow).then(|| prove_slow(loaded, options.rows)).transpose()?;
        if options.warm_up && loaded.engine.turnover().is_some() {
            self.warm_up(loaded, options.rows).context("warming up")?;
        }
        let figures = self.time(loaded, options)?;
        loaded.settle_and_verify()?;
        Ok(Figures { slow_proof_per_sec, ..figures })
    }

    /// Reaches the steady state in seconds, where synced commits would need minutes to fill the log.
    fn warm_up<E: Engine>(self, loaded: &mut Loaded<E>, rows: u64) -> Result<()> {
        let mut writers = Writers::new(loaded, self.transaction, self.threads, Durability::Unsynced, rows)?;
        writers.run(Duration::ZERO, Some(WARM_UP_LIMIT)).map(drop)
    }

    fn time<E: Engine>(self, loaded: &mut Loaded<E>, options: &Options) -> Result<Figures> {
        let durability = if self.disk == Disk::Unsynced { Durability::Unsynced } else { Durability::Synced };
        let _slow = (self.disk == Disk::Slow).then(SlowDisk::engage).transpose()?;
        let mut writers = Writers::new(loaded, self.transaction, self.threads, durability, options.rows)?;
        writers.run(options.write_time / LEAD_IN_DIVISOR, None)?;
        let (span, turnover) = writers.run(options.write_time, options.until_recycled.then_some(TIMED_LIMIT))?;
        let figures = Figures::of_commits(span.steps.len() as u64, span.elapsed, span.steps, turnover);
        // A pipelined step ends before its commit does, so its time is no latency.
        Ok(Figures { latency: figures.latency.filter(|_| self.transaction != Transaction::Pipelined), ..figures })
    }
}

/// Shows that the engine's syncs go through the wrapper, which raw system calls would not. Gives one thread's rate.
fn prove_slow<E: Engine>(loaded: &mut Loaded<E>, rows: u64) -> Result<f64> {
    let disk = SlowDisk::engage()?;
    let (span, _) = Writers::new(loaded, Transaction::RandomRow, 1, Durability::Synced, rows)?.run(PROOF_TIME, None)?;
    let (commits, syncs) = (span.steps.len() as u64, disk.delayed_syncs());
    let per_sec = commits as f64 / span.steps.iter().sum::<Duration>().as_secs_f64();
    ensure!(
        per_sec < PROOF_LIMIT_PER_SEC && syncs >= commits,
        "the engine escapes the slow disk: one thread made {commits} commits, {per_sec:.0} a second, \
         with {syncs} delayed syncs"
    );
    Ok(per_sec)
}

/// A crew that repeats one transaction, and adds what it commits to the expected tally.
struct Writers<'e, E: Engine> {
    engine: &'e E,
    expected: &'e mut Tally,
    crew: Crew<'e, E>,
    transaction: Transaction,
    rows: u64,
}

impl<'e, E: Engine> Writers<'e, E> {
    fn new(
        loaded: &'e mut Loaded<E>,
        transaction: Transaction,
        threads: usize,
        durability: Durability,
        rows: u64,
    ) -> Result<Self> {
        let Loaded { engine, expected, .. } = loaded;
        engine.set_durability(durability)?;
        // A new seed for each crew, so that none follows an earlier one over the pages that it has just dirtied.
        let crew = Crew::new(&*engine, threads, expected.payload_changes)?;
        Ok(Self { engine, expected, crew, transaction, rows })
    }

    /// Commits for `least`. With a `recycle_limit`, goes on until the engine has written pages and recycled log.
    fn run(&mut self, least: Duration, recycle_limit: Option<Duration>) -> Result<(Span, Option<Turnover>)> {
        let (engine, transaction, rows) = (self.engine, self.transaction, self.rows);
        let (start, before) = (Instant::now(), engine.turnover());
        let done = || match recycle_limit.zip(Turnover::since(before, engine)) {
            Some((limit, turnover)) if !turnover.has_recycled() => {
                ensure!(start.elapsed() < limit, "the log was not recycled within {limit:?}: {turnover:?}");
                Ok(false)
            }
            _ => Ok(true),
        };
        let span = self.crew.run_until(least, done, &|worker| transaction.commit(worker, rows))?;
        let commits = span.steps.len() as u64;
        self.expected.payload_changes += commits;
        self.expected.k_changes += if transaction == Transaction::Oltp { commits } else { 0 };
        Ok((span, Turnover::since(before, engine)))
    }
}

impl Transaction {
    /// Keys are drawn before the transaction starts, so a rerun goes for the same rows.
    fn commit(self, Worker { connection, rng, .. }: &mut Worker<impl Connection>, rows: u64) -> Result<()> {
        match self {
            Self::RandomRow | Self::HotRow => {
                let id = if self == Self::HotRow { rows / 2 } else { rng.u64(..rows) };
                connection.write(|writer| change_payload(writer, id))
            }
            Self::Pipelined => {
                let id = rng.u64(..rows);
                connection.write_pipelined(|writer| change_payload(writer, id))
            }
            Self::Oltp => {
                let (points, ranges) = (uniform::<10>(rng, rows), range_starts::<4>(rng, rows));
                let [indexed, plain, replaced] = uniform(rng, rows);
                connection.write(|writer| {
                    each(&points, |id| read::get(writer, id))?;
                    each(&ranges, |first| read::range(writer, first))?;
                    increment_k(writer, indexed)?;
                    change_payload(writer, plain)?;
                    delete_and_reinsert(writer, replaced)
                })
            }
        }
    }
}

fn lock(writer: &mut impl Writer, id: u64) -> Result<OwnedRow> {
    let row = writer.get_for_update(id)?.with_context(|| format!("row {id} is missing"))?;
    row.as_row().check(id);
    Ok(row)
}

fn change_payload(writer: &mut impl Writer, id: u64) -> Result<()> {
    let old = lock(writer, id)?;
    writer.set_payload(old.as_row(), &old.as_row().next_payload())
}

fn increment_k(writer: &mut impl Writer, id: u64) -> Result<()> {
    let old = lock(writer, id)?;
    writer.set_k(old.as_row(), old.k + 1)
}

fn delete_and_reinsert(writer: &mut impl Writer, id: u64) -> Result<()> {
    let old = lock(writer, id)?;
    writer.delete(old.as_row())?;
    writer.insert(old.as_row())
}
