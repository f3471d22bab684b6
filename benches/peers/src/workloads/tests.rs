use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{Cold, WORKLOADS, cold, run};
use crate::data::OwnedRow;
use crate::engine::{Connection, Durability, Engine, Setup, Turnover, Writer};
use crate::engines::redb::{Redb, WideRedb};
use crate::measurement::Figures;
use crate::options::Options;

const LOOKS_PER_SEGMENT: u64 = 10;

/// An engine whose log grows by a byte each time that the harness looks at it.
struct Recycling {
    inner: Redb,
    looks: Cell<u64>,
}

impl Engine for Recycling {
    type Connection<'e> = &'e Redb;

    fn open(dir: &Path, setup: Setup) -> Result<Self> {
        Ok(Self { inner: Redb::open(dir, setup)?, looks: Cell::new(0) })
    }

    fn load(&mut self, rows: u64) -> Result<()> {
        self.inner.load(rows)
    }

    fn drop_index(&mut self) -> Result<()> {
        self.inner.drop_index()
    }

    /// Leaves the index empty.
    fn build_index(&mut self) -> Result<()> {
        self.inner.connect()?.write(|tables| tables.insert(OwnedRow::new(u64::MAX).as_row()))?;
        self.inner.connect()?.write(|tables| tables.delete(OwnedRow::new(u64::MAX).as_row()))
    }

    fn set_durability(&mut self, durability: Durability) -> Result<()> {
        self.inner.set_durability(durability)
    }

    fn connect(&self) -> Result<&Redb> {
        self.inner.connect()
    }

    fn settle(&mut self) -> Result<()> {
        self.inner.settle()
    }

    fn turnover(&self) -> Option<Turnover> {
        let looks = self.looks.replace(self.looks.get() + 1);
        Some(Turnover { log_bytes: looks, pages_written: looks, log_segments_recycled: looks / LOOKS_PER_SEGMENT })
    }
}

/// Runs one workload for no time at all. Gives its figures, and how many segments were recycled in all.
fn run_briefly(name: &str, warm_up: bool, until_recycled: bool) -> Result<(Figures, u64)> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path().to_owned();
    let options =
        Options { rows: 1000, write_time: Duration::ZERO, warm_up, until_recycled, dir, ..Options::default() };
    let kind = WORKLOADS.iter().find(|workload| workload.name == name).unwrap().kind;
    let mut loaded = None;
    let figures = run::<Recycling, Recycling>(kind, &mut loaded, &options)?;
    Ok((figures, loaded.unwrap().engine.turnover().unwrap().log_segments_recycled))
}

#[test]
fn the_warm_up_recycles_the_log_outside_the_timed_span() {
    assert_eq!(run_briefly("commit_1", false, false).unwrap().1, 0);
    let (figures, recycled) = run_briefly("commit_1", true, false).unwrap();
    assert_eq!((figures.turnover.unwrap().log_segments_recycled, recycled), (0, 1));
}

#[test]
fn the_long_form_recycles_the_log_within_the_timed_span() {
    let (figures, _) = run_briefly("oltp_rw_16", true, true).unwrap();
    assert_eq!(figures.turnover.unwrap().log_segments_recycled, 1);
}

#[test]
fn a_slow_workload_refuses_to_run_without_the_wrapper() {
    let error = run_briefly("commit_16_slow", false, false).err().unwrap().to_string();
    assert!(error.ends_with("is not preloaded"), "{error}");
}

#[test]
fn the_cold_workloads_run_on_a_table_that_was_loaded_earlier() {
    let scratch = tempfile::tempdir().unwrap();
    let (dir, cold_read_time, cold_write_time) = (scratch.path().to_owned(), Duration::ZERO, Duration::ZERO);
    let options = Options { cold_rows: 1000, cold_read_time, cold_write_time, dir, ..Options::default() };
    cold::load::<WideRedb>(&options).unwrap();
    for workload in [Cold::Get, Cold::GetMany, Cold::Scan] {
        assert!(workload.run::<WideRedb>(&options).unwrap().operations >= 100);
    }
    let inserted = Cold::Insert.run::<WideRedb>(&options).unwrap().operations;
    assert!(cold::verify::<WideRedb>(&options).is_err());
    cold::verify::<WideRedb>(&Options { cold_rows: 1000 + inserted, ..options }).unwrap();
}

#[test]
fn an_index_that_was_not_built_is_caught() {
    let error = run_briefly("index_build", false, false).err().unwrap().to_string();
    assert!(error.starts_with("the index holds"), "{error}");
}
