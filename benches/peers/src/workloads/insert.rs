//! `insert_random`: a fixed number of rows with random keys, into an empty table of its own.

use std::time::Instant;

use anyhow::Result;

use super::audit::{self, Tally};
use crate::data::OwnedRow;
use crate::engine::{Connection, Engine, Mode, Turnover, Writer};
use crate::measurement::Figures;
use crate::options::Options;
use crate::random::mix;
use crate::scratch::DataDir;

pub const ROWS_PER_COMMIT: usize = 1000;

pub fn run<E: Engine>(options: &Options) -> Result<Figures> {
    // Half the size of the loaded table: a million by default. Ids fit SQLite's signed integers.
    let rows: Vec<_> = (0..options.rows / 2).map(|n| OwnedRow::new(mix(n) >> 1)).collect();
    let dir = DataDir::create(&options.dir, "empty")?;
    let engine = E::open(dir.path(), options.setup(Mode::Warm))?;
    let figures = time(&engine, &rows)?;
    audit::verify(&engine, Tally::of_new_rows(rows.iter().map(|row| row.id)))?;
    Ok(figures)
}

fn time(engine: &impl Engine, rows: &[OwnedRow]) -> Result<Figures> {
    let mut connection = engine.connect()?;
    let mut commits = Vec::new();
    let (before, start) = (engine.turnover(), Instant::now());
    for batch in rows.chunks(ROWS_PER_COMMIT) {
        let start = Instant::now();
        connection.write(|writer| batch.iter().try_for_each(|row| writer.insert(row.as_row())))?;
        commits.push(start.elapsed());
    }
    engine.catch_up()?;
    Ok(Figures::of_commits(rows.len() as u64, start.elapsed(), commits, Turnover::since(before, engine)))
}
