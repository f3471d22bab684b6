//! Runs the engines one after another, each in a process of its own, and reports their medians.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::cgroup::Cgroup;
use crate::engines::Entrant;
use crate::measurement::Measurement;
use crate::options::{CGROUP, LOAD_COLD, Options, RUN_COLD, RUN_ENGINE, VERIFY_COLD};
use crate::scratch::{self, DataDir, Scratch};
use crate::workloads::{Cold, Workload};
use crate::{report, slow_disk};

/// An engine that fails does not stop the others, but makes the whole comparison fail in the end.
pub fn run(options: &Options) -> Result<()> {
    let mut comparison = Comparison { options, scratch: Scratch::create(&options.dir)?, measurements: Vec::new() };
    if options.workloads.iter().any(|workload| workload.cold().is_some()) {
        comparison.cgroup()?; // A refusal comes before anything is loaded.
    }
    let (mut order, mut failed) = (options.engines.clone(), Vec::new());
    for run in 1..=options.runs {
        for engine in &order {
            eprintln!("run {run} of {}: {}", options.runs, engine.name);
            if let Err(error) = comparison.run_engine(engine) {
                eprintln!("{} failed: {error:#}", engine.name);
                failed.push(engine.name);
            }
        }
        order.rotate_left(1);
    }

    let medians = medians(&comparison.measurements, options);
    if options.json {
        for median in &medians {
            println!("{}", serde_json::to_string(median)?);
        }
    } else {
        print!("{}", report::tables(&medians, options));
    }
    ensure!(failed.is_empty(), "the figures are incomplete, because of {}", failed.join(", "));
    Ok(())
}

struct Comparison<'o> {
    options: &'o Options,
    scratch: Scratch,
    measurements: Vec<Measurement>,
}

impl Comparison<'_> {
    fn run_engine(&mut self, engine: &Entrant) -> Result<()> {
        let (cold, warm): (Vec<_>, Vec<&Workload>) =
            self.options.workloads.iter().partition(|workload| workload.cold().is_some());
        if !warm.is_empty() {
            let dir = DataDir::create(self.scratch.path(), engine.name)?;
            self.run_child(engine, dir.path(), &[RUN_ENGINE.as_ref()])?;
        }
        cold.into_iter().try_for_each(|workload| self.run_cold(engine, workload))
    }

    /// A workload that writes gets a copy, so that every run starts from the table as it was loaded.
    fn run_cold(&mut self, engine: &Entrant, workload: &Workload) -> Result<()> {
        let loaded = self.cold_table(engine)?;
        let writes = workload.cold() == Some(Cold::Insert);
        let copy = writes.then(|| DataDir::copy_of(&loaded, self.scratch.path(), engine.name)).transpose()?;
        let dir = copy.as_ref().map_or(&*loaded, DataDir::path);
        scratch::evict(dir)?;
        let group = self.cgroup()?;
        let role = [RUN_COLD.as_ref(), workload.name.as_ref(), CGROUP.as_ref(), group.path().as_os_str()];
        self.run_child(engine, dir, &role)?;
        scratch::evict(dir)?; // So that the group ends with nothing charged to it.
        if let Some(inserted) = self.measurements.last().filter(|_| writes) {
            let rows = (self.options.cold_rows + inserted.figures.operations).to_string();
            let role = [VERIFY_COLD, "--rows", &rows].map(OsStr::new);
            self.run_child(engine, dir, &role).inspect_err(|_| _ = self.measurements.pop())?;
        }
        Ok(())
    }

    /// Loads the wide table, without a cap, unless it has been. It gets its name once it is whole.
    fn cold_table(&mut self, engine: &Entrant) -> Result<PathBuf> {
        let parent = self.options.tables.as_deref().unwrap_or(self.scratch.path());
        let name = format!("{}-{}", engine.family(), self.options.cold_rows);
        let path = parent.join(&name);
        if !path.exists() {
            eprintln!("  loading {}", path.display());
            fs::create_dir_all(parent)?;
            let dir = DataDir::create(parent, &format!("{name}.{}", self.scratch.name()))?;
            self.run_child(engine, dir.path(), &[LOAD_COLD.as_ref()])?;
            fs::rename(dir.path(), &path)?;
        }
        Ok(path)
    }

    fn cgroup(&self) -> Result<Cgroup> {
        self.options.cgroup.as_deref().map_or_else(|| Cgroup::create(&self.scratch.name()), Cgroup::prepared)
    }

    fn run_child(&mut self, engine: &Entrant, dir: &Path, role: &[&OsStr]) -> Result<()> {
        let start = Instant::now();
        let mut child = Command::new(env::current_exe()?)
            .args(env::args_os().skip(1))
            .args(role)
            .args(["--engines", engine.name, "--dir"])
            .arg(dir)
            .env("LD_PRELOAD", slow_disk::LIBRARY)
            .env("RUST_LIB_BACKTRACE", "0") // A conflict is an error, and must not pay for a backtrace.
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // The child ends when its input closes, so that is held open until it has been waited for.
        let _input = child.stdin.take();
        for line in BufReader::new(child.stdout.take().expect("the output is piped")).lines() {
            let measurement: Measurement = serde_json::from_str(&line?)?;
            let rate = report::grouped(measurement.figures.per_sec);
            eprintln!("  {:>4.0} s  {:<16} {rate:>11}", start.elapsed().as_secs_f64(), measurement.workload);
            self.measurements.push(measurement);
        }
        let status = child.wait()?;
        ensure!(status.success(), "its process ended with {status}");
        Ok(())
    }
}

fn medians(measurements: &[Measurement], options: &Options) -> Vec<Measurement> {
    let mut medians = Vec::new();
    for workload in &options.workloads {
        for engine in &options.engines {
            let runs: Vec<_> = measurements.iter().filter(|run| run.is_of(workload.name, engine.name)).collect();
            medians.extend(Measurement::median(&runs));
        }
    }
    medians
}
