//! The workloads, each written once for all engines, and the order in which one engine's process runs them.

pub mod audit;
mod bulk;
mod cold;
mod crew;
mod insert;
mod queue;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::audit::Tally;
pub use self::cold::Cold;
use self::read::Read;
use self::write::{Disk, Transaction, Write};
use crate::cgroup;
use crate::engine::{Engine, Mode};
use crate::engines::ROCKSDB;
use crate::lazy::on_first_use;
use crate::measurement::{Figures, Measurement};
use crate::options::{Options, Role};
use crate::scratch::DataDir;

pub struct Workload {
    pub name: &'static str,
    /// The least ratio to the best peer that is acceptable, and the ratio to aim for.
    pub floor: f64,
    pub goal: f64,
    /// The peers that the ratio is to the best of.
    pub against: fn(&str) -> bool,
    kind: Kind,
}

impl Workload {
    pub fn cold(&self) -> Option<Cold> {
        if let Kind::Cold(cold) = self.kind { Some(cold) } else { None }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Read { read: Read, threads: usize },
    Write(Write),
    InsertRandom,
    LoadSorted,
    IndexBuild,
    Queue { threads: usize },
    Cold(Cold),
}

const fn workload(name: &'static str, kind: Kind, floor: f64, goal: f64) -> Workload {
    Workload { name, floor, goal, against: |_| true, kind }
}

const fn read(read: Read, threads: usize) -> Kind {
    Kind::Read { read, threads }
}

const fn write(transaction: Transaction, threads: usize, disk: Disk) -> Kind {
    Kind::Write(Write { transaction, threads, disk })
}

/// Workloads run in this order, so reads stay ahead of writes: they see the table as it was loaded.
pub const WORKLOADS: &[Workload] = &[
    workload("get_uniform", read(Read::Uniform, 1), 1.0, 2.0),
    workload("get_uniform_2", read(Read::Uniform, 2), 1.0, 2.0),
    workload("get_zipf", read(Read::Zipf, 1), 1.0, 2.0),
    workload("get_single", read(Read::Single, 1), 0.8, 1.5),
    workload("get_many", read(Read::Many, 1), 1.5, 3.0),
    workload("index_lookup", read(Read::ByK, 1), 1.0, 2.0),
    workload("range_100", read(Read::Range, 1), 0.8, 1.5),
    workload("scan_full", read(Read::Scan, 1), 0.5, 1.0),
    workload("insert_random", Kind::InsertRandom, 1.5, 3.0),
    workload("commit_1", write(Transaction::RandomRow, 1, Disk::Synced), 0.9, 1.0),
    workload("commit_pipelined", write(Transaction::Pipelined, 1, Disk::Synced), 5.0, 15.0),
    workload("commit_16", write(Transaction::RandomRow, 16, Disk::Synced), 1.25, 2.0),
    workload("commit_16_slow", write(Transaction::RandomRow, 16, Disk::Slow), 0.7, 1.2),
    workload("commit_nosync_2", write(Transaction::RandomRow, 2, Disk::Unsynced), 0.7, 1.5),
    workload("hot_row_16", write(Transaction::HotRow, 16, Disk::Synced), 1.5, 3.0),
    workload("oltp_rw_16", write(Transaction::Oltp, 16, Disk::Synced), 1.25, 2.5),
    workload("oltp_rw_16_slow", write(Transaction::Oltp, 16, Disk::Slow), 1.0, 2.0),
    workload("queue_16", Kind::Queue { threads: 16 }, 1.0, 3.0),
    workload("load_sorted", Kind::LoadSorted, 0.5, 1.0),
    Workload { against: |peer| peer == "sqlite", ..workload("index_build", Kind::IndexBuild, 1.0, 2.0) },
    workload("get_cold", Kind::Cold(Cold::Get), 0.7, 1.0),
    workload("get_many_cold", Kind::Cold(Cold::GetMany), 1.25, 2.0),
    workload("scan_cold", Kind::Cold(Cold::Scan), 0.8, 1.0),
    Workload { against: |peer| peer != ROCKSDB, ..workload("insert_cold", Kind::Cold(Cold::Insert), 3.0, 10.0) },
];

/// Does the job of one engine's process, and prints each measurement as a line of JSON. `Wide` holds the wide table.
pub fn run_all<E: Engine, Wide: Engine>(options: &Options) -> Result<()> {
    let mut loaded = None;
    let mut measure = |workload: &Workload| {
        let figures = run::<E, Wide>(workload.kind, &mut loaded, options).with_context(|| workload.name)?;
        println!("{}", serde_json::to_string(&Measurement::new(workload.name, options.engine().name, figures))?);
        Ok(())
    };
    match options.role {
        Role::LoadCold => cold::load::<Wide>(options),
        Role::VerifyCold => cold::verify::<Wide>(options),
        Role::RunCold(workload) => {
            cgroup::join(options.cgroup.as_deref().context("no cgroup was named")?)?;
            measure(workload)
        }
        _ => options.workloads.iter().copied().filter(|workload| workload.cold().is_none()).try_for_each(measure),
    }
}

fn run<E: Engine, Wide: Engine>(kind: Kind, loaded: &mut Option<Loaded<E>>, options: &Options) -> Result<Figures> {
    match kind {
        Kind::Read { read, threads } => {
            read.run(&Loaded::prepare(loaded, options)?.engine, threads, options.rows, options.read_time)
        }
        Kind::Write(write) => write.run(Loaded::prepare(loaded, options)?, options),
        Kind::InsertRandom => insert::run::<E>(options),
        Kind::LoadSorted => bulk::load_sorted::<E>(options),
        Kind::IndexBuild => bulk::index_build::<E>(options),
        Kind::Queue { threads } => queue::run::<E>(threads, options),
        Kind::Cold(cold) => cold.run::<Wide>(options),
    }
}

/// The table that workloads share. Between them it is settled, verified, and warm from the verification.
struct Loaded<E> {
    engine: E,
    expected: Tally,
    /// Declared after `engine`, which closes first.
    dir: DataDir,
}

impl<E: Engine> Loaded<E> {
    fn prepare<'a>(slot: &'a mut Option<Self>, options: &Options) -> Result<&'a mut Self> {
        on_first_use(slot, || Ok(Self::load("loaded", options).context("loading the table")?.0))
    }

    /// Also gives how long the load itself took.
    fn load(name: &str, options: &Options) -> Result<(Self, Duration)> {
        let dir = DataDir::create(&options.dir, name)?;
        let mut engine = E::open(dir.path(), options.setup(Mode::Warm))?;
        let start = Instant::now();
        engine.load(options.rows)?;
        engine.catch_up()?;
        let elapsed = start.elapsed();
        let mut loaded = Self { engine, expected: Tally::of_new_rows(0..options.rows), dir };
        loaded.settle_and_verify()?;
        Ok((loaded, elapsed))
    }

    fn settle_and_verify(&mut self) -> Result<()> {
        self.engine.settle()?;
        audit::verify(&self.engine, self.expected)
    }
}
