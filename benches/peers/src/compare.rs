//! Runs the engines one after another, each in a process of its own, and reports their medians.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::measurement::Measurement;
use crate::options::{Options, RUN_ENGINE};
use crate::scratch::{DataDir, Scratch};
use crate::{report, slow_disk};

/// An engine that fails does not stop the others, but makes the whole comparison fail in the end.
pub fn run(options: &Options) -> Result<()> {
    let scratch = Scratch::create(&options.dir)?;
    let (mut measurements, mut failed) = (Vec::new(), Vec::new());
    let mut order = options.engines.clone();
    for run in 1..=options.runs {
        for engine in &order {
            eprintln!("run {run} of {}: {}", options.runs, engine.name);
            if let Err(error) = run_engine(engine.name, &scratch, &mut measurements) {
                eprintln!("{} failed: {error:#}", engine.name);
                failed.push(engine.name);
            }
        }
        order.rotate_left(1);
    }

    let medians = medians(&measurements, options);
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

fn run_engine(engine: &str, scratch: &Scratch, measurements: &mut Vec<Measurement>) -> Result<()> {
    let dir = DataDir::create(scratch.path(), engine)?;
    let start = Instant::now();
    let mut child = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .args([RUN_ENGINE, "--engines", engine, "--dir"])
        .arg(dir.path())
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
        measurements.push(measurement);
    }
    let status = child.wait()?;
    ensure!(status.success(), "its process ended with {status}");
    Ok(())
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
