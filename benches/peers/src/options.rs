//! The command line.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::engine::{Mode, Setup};
use crate::engines::{ENGINES, Entrant};
use crate::workloads::{WORKLOADS, Workload};

const DEFAULT_ROWS: u64 = 2_000_000;
const DEFAULT_COLD_ROWS: u64 = 8_000_000;
const MIN_ROWS: u64 = 1000;
const READ_TIME: Duration = Duration::from_millis(1500);
const WRITE_TIME: Duration = Duration::from_secs(5);
const COLD_READ_TIME: Duration = Duration::from_secs(5);
const COLD_WRITE_TIME: Duration = Duration::from_secs(60);

const USAGE: &str = "\
usage: peers [OPTION...] [WORKLOAD...]

  --json            print one object a line, and no tables
  --rows N          rows in the table (2000000, or 8000000 when cold); insert_random inserts half as many
  --engines A,B     run only these engines; rowlock's variants run only if they are named
  --cold            run the workloads that are larger than memory, which otherwise run only if they are named
  --tables DIR      keep the cold workloads' tables in DIR, and load only those that are not there
  --cgroup DIR      run the cold workloads in this cgroup, which is capped at 256 MiB, and make none
  --seconds S       time each workload for this long (1.5 for reads and 5 for writes, or 5 and 60 when cold)
  --runs N          report the median of N runs, with the engines taking turns (1)
  --until-recycled  time rowlock's commits until it has written back pages and recycled log
  --no-warm-up      do not bring rowlock to its steady state before timing commits
  --dir DIR         make the scratch directory in DIR, on the disk to measure (the crate's target directory)";

pub struct Options {
    pub role: Role,
    pub json: bool,
    pub rows: u64,
    pub cold_rows: u64,
    pub engines: Vec<&'static Entrant>,
    /// In the order of [`WORKLOADS`], whatever the order on the command line.
    pub workloads: Vec<&'static Workload>,
    pub read_time: Duration,
    pub write_time: Duration,
    pub cold_read_time: Duration,
    pub cold_write_time: Duration,
    pub runs: usize,
    pub until_recycled: bool,
    pub warm_up: bool,
    pub dir: PathBuf,
    pub tables: Option<PathBuf>,
    pub cgroup: Option<PathBuf>,
}

/// What this process is for. The harness starts itself again for all but the first two.
#[derive(Clone, Copy)]
pub enum Role {
    Help,
    Compare,
    RunEngine,
    LoadCold,
    VerifyCold,
    RunCold(&'static Workload),
    RemoveScratch,
}

pub const RUN_ENGINE: &str = "--run-engine";
pub const LOAD_COLD: &str = "--load-cold";
pub const VERIFY_COLD: &str = "--verify-cold";
pub const RUN_COLD: &str = "--run-cold";
pub const CGROUP: &str = "--cgroup";
pub const REMOVE_SCRATCH: &str = "--remove-scratch";

impl Options {
    /// Of a repeated option, the last counts.
    pub fn parse(args: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        let mut workloads = Vec::new();
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            if arg == "--cold" {
                workloads.extend(WORKLOADS.iter().filter_map(|workload| workload.cold().map(|_| workload.name.into())));
            } else if arg.starts_with('-') {
                options.set(&arg, || args.next().with_context(|| format!("{arg} needs a value")))?;
            } else {
                workloads.push(arg);
            }
        }
        if !workloads.is_empty() {
            options.workloads = choose_workloads(&workloads)?;
        }
        ensure!(options.rows >= MIN_ROWS, "--rows must be at least {MIN_ROWS}");
        ensure!(options.runs > 0, "--runs must be at least 1");
        Ok(options)
    }

    fn set(&mut self, option: &str, value: impl FnOnce() -> Result<String>) -> Result<()> {
        match option {
            "--help" | "-h" => self.role = Role::Help,
            RUN_ENGINE => self.role = Role::RunEngine,
            LOAD_COLD => self.role = Role::LoadCold,
            VERIFY_COLD => self.role = Role::VerifyCold,
            RUN_COLD => self.role = Role::RunCold(choose_workloads(&[value()?])?[0]),
            REMOVE_SCRATCH => self.role = Role::RemoveScratch,
            "--json" => self.json = true,
            "--until-recycled" => self.until_recycled = true,
            "--no-warm-up" => self.warm_up = false,
            "--rows" => {
                self.rows = number(option, &value()?)?;
                self.cold_rows = self.rows;
            }
            "--runs" => self.runs = number(option, &value()?)?,
            "--dir" => self.dir = value()?.into(),
            "--tables" => self.tables = Some(value()?.into()),
            CGROUP => self.cgroup = Some(value()?.into()),
            "--seconds" => {
                let time = Duration::try_from_secs_f64(number(option, &value()?)?).context("bad --seconds")?;
                [self.read_time, self.write_time, self.cold_read_time, self.cold_write_time] = [time; 4];
            }
            "--engines" => {
                let names: Vec<_> = value()?.split(',').map(str::to_owned).collect();
                self.engines = choose("engine", ENGINES, |engine| engine.name, &names)?;
            }
            _ => bail!("unknown option {option}\n\n{}", usage()),
        }
        Ok(())
    }

    /// Whether the sizes and times are those at which a ratio counts.
    pub fn is_full_size(&self) -> bool {
        let long_enough = self.read_time >= READ_TIME && self.write_time >= WRITE_TIME;
        let warm = self.rows == DEFAULT_ROWS && long_enough && (self.warm_up || self.until_recycled);
        let cold = self.cold_rows == DEFAULT_COLD_ROWS && self.cold_write_time >= COLD_WRITE_TIME;
        self.workloads.iter().all(|workload| if workload.cold().is_some() { cold } else { warm })
    }

    /// The engine of a process that runs one.
    pub fn engine(&self) -> &'static Entrant {
        self.engines[0]
    }

    pub fn setup(&self, mode: Mode) -> Setup {
        Setup { mode, variant: self.engine().variant }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            role: Role::Compare,
            json: false,
            rows: DEFAULT_ROWS,
            cold_rows: DEFAULT_COLD_ROWS,
            engines: ENGINES.iter().filter(|engine| engine.variant.is_none()).collect(),
            workloads: WORKLOADS.iter().filter(|workload| workload.cold().is_none()).collect(),
            read_time: READ_TIME,
            write_time: WRITE_TIME,
            cold_read_time: COLD_READ_TIME,
            cold_write_time: COLD_WRITE_TIME,
            runs: 1,
            until_recycled: false,
            warm_up: true,
            dir: concat!(env!("CARGO_MANIFEST_DIR"), "/target").into(),
            tables: None,
            cgroup: None,
        }
    }
}

pub fn usage() -> String {
    let (engines, workloads) = (list(ENGINES, |engine| engine.name), list(WORKLOADS, |workload| workload.name));
    format!("{USAGE}\n\nengines: {engines}\nworkloads: {workloads}")
}

fn number<T: FromStr>(option: &str, value: &str) -> Result<T> {
    value.parse().ok().with_context(|| format!("{option} needs a number, not {value:?}"))
}

fn choose_workloads(names: &[String]) -> Result<Vec<&'static Workload>> {
    choose("workload", WORKLOADS, |workload| workload.name, names)
}

fn choose<T>(what: &str, all: &'static [T], name: fn(&T) -> &str, wanted: &[String]) -> Result<Vec<&'static T>> {
    if let Some(unknown) = wanted.iter().find(|wanted| all.iter().all(|item| name(item) != *wanted)) {
        bail!("unknown {what} {unknown:?}; this build has {}", list(all, name));
    }
    Ok(all.iter().filter(|item| wanted.iter().any(|wanted| wanted == name(item))).collect())
}

fn list<T>(all: &[T], name: fn(&T) -> &str) -> String {
    all.iter().map(name).collect::<Vec<_>>().join(", ")
}
