//! The read workloads, and the checked reads that write workloads use too.

use std::array;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::crew::{Crew, LEAD_IN_DIVISOR, Worker};
use crate::data::{self, Row};
use crate::engine::{Connection, Engine, Reader};
use crate::measurement::Figures;
use crate::random::scrambled_zipf;

/// Reads in one step, and so in one snapshot.
const BATCH: usize = 100;
pub const RANGE_ROWS: u64 = 100;

/// Zipf samples are drawn beforehand and used in a cycle, which is long enough to outlast the processor's caches.
const ZIPF_SAMPLES: usize = 50_000 * BATCH;

#[derive(Clone, Copy)]
pub enum Read {
    Uniform,
    Zipf,
    Single,
    Many,
    ByK,
    Range,
    Scan,
}

impl Read {
    pub fn run<E: Engine>(self, engine: &E, threads: usize, rows: u64, duration: Duration) -> Result<Figures> {
        let timer = Timer { crew: Crew::new(engine, threads, self as u64)?, duration };
        match self {
            Self::Uniform => timer.batches(|rng| uniform(rng, rows), |reader, ids| each(ids, |id| get(reader, id))),
            Self::Zipf => {
                let (samples, drawn) = (scrambled_zipf(rows, ZIPF_SAMPLES), AtomicUsize::new(0));
                let (batches, _) = samples.as_chunks();
                let draw = |_: &mut Rng| batches[drawn.fetch_add(1, Relaxed) % batches.len()];
                timer.batches(draw, |reader, ids| each(ids, |id| get(reader, id)))
            }
            Self::Single => timer.steps(BATCH as u64, |Worker { connection, rng, .. }| {
                each(&uniform::<BATCH>(rng, rows), |id| connection.read(|reader| get(reader, id)))
            }),
            Self::Many => timer.batches(|rng| uniform(rng, rows), |reader, ids| get_many(reader, ids)),
            Self::ByK => timer.batches(|rng| uniform(rng, rows), |reader, ids| each(ids, |id| get_by_k(reader, id))),
            Self::Range => {
                timer.batches(|rng| range_starts(rng, rows), |reader, ids| each(ids, |id| range(reader, id)))
            }
            Self::Scan => timer.steps(rows, |worker| worker.connection.read(|reader| scan(reader, rows))),
        }
    }
}

struct Timer<'e, E: Engine> {
    crew: Crew<'e, E>,
    duration: Duration,
}

type ReaderOf<'e, 't, E> = <<E as Engine>::Connection<'e> as Connection>::Reader<'t>;

impl<'e, E: Engine> Timer<'e, E> {
    /// Times steps that each draw a batch of ids and read them in one snapshot.
    fn batches(
        self,
        draw: impl Fn(&mut Rng) -> [u64; BATCH] + Sync,
        read: impl Fn(&mut ReaderOf<'e, '_, E>, &[u64]) -> Result<()> + Sync,
    ) -> Result<Figures> {
        self.steps(BATCH as u64, |Worker { connection, rng, .. }| {
            let ids = draw(rng);
            connection.read(|reader| read(reader, &ids))
        })
    }

    fn steps(
        mut self,
        operations_per_step: u64,
        step: impl Fn(&mut Worker<E::Connection<'e>>) -> Result<()> + Sync,
    ) -> Result<Figures> {
        self.crew.run_for(self.duration / LEAD_IN_DIVISOR, &step)?;
        let span = self.crew.run_for(self.duration, &step)?;
        Ok(Figures::new(span.steps.len() as u64 * operations_per_step, span.elapsed))
    }
}

pub fn uniform<const N: usize>(rng: &mut Rng, rows: u64) -> [u64; N] {
    array::from_fn(|_| rng.u64(..rows))
}

pub fn range_starts<const N: usize>(rng: &mut Rng, rows: u64) -> [u64; N] {
    uniform(rng, rows - RANGE_ROWS + 1)
}

pub fn each(ids: &[u64], read: impl FnMut(u64) -> Result<()>) -> Result<()> {
    ids.iter().copied().try_for_each(read)
}

pub fn get(reader: &mut impl Reader, id: u64) -> Result<()> {
    let mut expected = Consecutive::from(id);
    reader.get(id, |row| expected.check(row))?;
    expected.ends_at(id + 1)
}

fn get_many(reader: &mut impl Reader, ids: &[u64]) -> Result<()> {
    let mut found = 0;
    reader.get_many(ids, |position, row| {
        row.check(ids[position]);
        found += 1;
    })?;
    ensure!(found == ids.len(), "found {found} of {} rows", ids.len());
    Ok(())
}

fn get_by_k(reader: &mut impl Reader, id: u64) -> Result<()> {
    let mut expected = Consecutive::from(id);
    reader.get_by_k(data::first_k(id), |row| expected.check(row))?;
    expected.ends_at(id + 1)
}

pub fn range(reader: &mut impl Reader, first: u64) -> Result<()> {
    let mut expected = Consecutive::from(first);
    reader.range(first, RANGE_ROWS as usize, |row| expected.check(row))?;
    expected.ends_at(first + RANGE_ROWS)
}

pub fn scan(reader: &mut impl Reader, rows: u64) -> Result<()> {
    let mut expected = Consecutive::from(0);
    reader.scan(|row| expected.check(row))?;
    expected.ends_at(rows)
}

/// Expects sound rows with consecutive ids.
struct Consecutive {
    next: u64,
}

impl Consecutive {
    #[inline]
    fn from(first: u64) -> Self {
        Self { next: first }
    }

    #[inline]
    fn check(&mut self, row: Row<'_>) {
        row.check(self.next);
        self.next += 1;
    }

    #[inline]
    fn ends_at(self, end: u64) -> Result<()> {
        ensure!(self.next == end, "a read ended before row {}, and should have before row {end}", self.next);
        Ok(())
    }
}
