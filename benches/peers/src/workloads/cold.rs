//! The workloads on a table that is far larger than memory. Each runs in a capped process of its own.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};

use super::audit::{self, Tally};
use super::crew::{Crew, Worker};
use super::insert::ROWS_PER_COMMIT;
use super::read::{self, Read};
use crate::data::OwnedRow;
use crate::engine::{Connection, Engine, Mode, Turnover, Writer};
use crate::measurement::Figures;
use crate::options::Options;

#[derive(Clone, Copy, PartialEq)]
pub enum Cold {
    Get,
    GetMany,
    Scan,
    Insert,
}

/// Loads the wide table into `options.dir`, for other processes to open.
pub fn load<E: Engine>(options: &Options) -> Result<()> {
    let mut engine = open::<E>(Mode::ColdLoad, options)?;
    engine.load(options.cold_rows)?;
    engine.settle()?;
    drop(engine);
    verify::<E>(options)
}

/// This runs without the cap, under which a scan of a scattered index can take minutes.
pub fn verify<E: Engine>(options: &Options) -> Result<()> {
    audit::verify_wide(&open::<E>(Mode::ColdLoad, options)?, Tally::of_new_rows(0..options.cold_rows))
}

fn open<E: Engine>(mode: Mode, options: &Options) -> Result<E> {
    E::open(&options.dir, options.setup(mode))
}

impl Cold {
    pub fn run<E: Engine>(self, options: &Options) -> Result<Figures> {
        let engine = open::<E>(if self == Self::Scan { Mode::ColdScan } else { Mode::ColdRandom }, options)?;
        let (rows, read_before) = (options.cold_rows, bytes_read()?);
        let mut figures = match self {
            Self::Get => Read::Uniform.run(&engine, 1, rows, options.cold_read_time),
            Self::GetMany => Read::Many.run(&engine, 1, rows, options.cold_read_time),
            Self::Scan => scan_once(&engine, rows),
            Self::Insert => append(&engine, rows, options.cold_write_time),
        }?;
        figures.bytes_read = Some(bytes_read()? - read_before);
        Ok(figures)
    }
}

/// There is no lead-in, which would leave part of the table in memory.
fn scan_once<E: Engine>(engine: &E, rows: u64) -> Result<Figures> {
    let step = |worker: &mut Worker<E::Connection<'_>>| worker.connection.read(|reader| read::scan(reader, rows));
    let scans = Crew::new(engine, 1, 0)?.run_for(Duration::ZERO, &step)?.steps;
    Ok(Figures::new(rows * scans.len() as u64, scans.iter().sum()))
}

fn append<E: Engine>(engine: &E, rows: u64, duration: Duration) -> Result<Figures> {
    let (next, before) = (AtomicU64::new(rows), engine.turnover());
    let step = |worker: &mut Worker<E::Connection<'_>>| {
        let first = next.fetch_add(ROWS_PER_COMMIT as u64, Relaxed);
        let batch = || (first..).take(ROWS_PER_COMMIT).map(OwnedRow::new);
        worker.connection.write(|writer| batch().try_for_each(|row| writer.insert_wide(row.as_row())))
    };
    let span = Crew::new(engine, 1, 0)?.run_for(duration, &step)?;
    Ok(Figures::of_commits(next.load(Relaxed) - rows, span.elapsed, span.steps, Turnover::since(before, engine)))
}

/// What this process has had fetched from the disk.
fn bytes_read() -> Result<u64> {
    let counters = fs::read_to_string("/proc/self/io")?;
    let count = counters.lines().find_map(|line| line.strip_prefix("read_bytes: ")?.parse().ok());
    count.context("/proc/self/io has no read_bytes")
}
