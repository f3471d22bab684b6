//! What one workload measured on one engine. It is the line of JSON that `--json` prints.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::Turnover;

#[derive(Clone, Deserialize, Serialize)]
pub struct Measurement {
    pub workload: String,
    pub engine: String,
    #[serde(flatten)]
    pub figures: Figures,
    /// The `per_sec` of each run.
    pub runs: Vec<f64>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Figures {
    pub per_sec: f64,
    pub operations: u64,
    pub seconds: f64,
    #[serde(flatten)]
    pub latency: Option<Latency>,
    /// Within the timed span.
    #[serde(flatten)]
    pub turnover: Option<Turnover>,
    /// One thread's commits a second on the slow disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slow_proof_per_sec: Option<f64>,
    /// The files after a load, without the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_on_disk: Option<u64>,
    /// What a cold workload fetched from the disk, its lead-in included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_read: Option<u64>,
}

/// From a transaction's start to the return of its commit, reruns included, in microseconds.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Latency {
    pub p50_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub worst_us: f64,
}

impl Measurement {
    pub fn new(workload: &str, engine: &str, figures: Figures) -> Self {
        Self { workload: workload.to_owned(), engine: engine.to_owned(), runs: vec![figures.per_sec], figures }
    }

    pub fn is_of(&self, workload: &str, engine: &str) -> bool {
        self.workload == workload && self.engine == engine
    }

    /// The run with the median rate, but with the median of each latency. Of two middle values, the higher is taken.
    pub fn median(runs: &[&Self]) -> Option<Self> {
        let mut median = (*median_by(runs, |run| run.figures.per_sec)?).clone();
        median.runs = runs.iter().map(|run| run.figures.per_sec).collect();
        median.figures.latency =
            Latency::median(&runs.iter().filter_map(|run| run.figures.latency).collect::<Vec<_>>());
        Some(median)
    }
}

impl Figures {
    pub fn new(operations: u64, elapsed: Duration) -> Self {
        let seconds = elapsed.as_secs_f64();
        let per_sec = operations as f64 / seconds;
        Self {
            per_sec,
            operations,
            seconds,
            latency: None,
            turnover: None,
            slow_proof_per_sec: None,
            bytes_on_disk: None,
            bytes_read: None,
        }
    }

    pub fn of_commits(operations: u64, elapsed: Duration, commits: Vec<Duration>, turnover: Option<Turnover>) -> Self {
        Self { latency: Some(Latency::of(commits)), turnover, ..Self::new(operations, elapsed) }
    }
}

impl Latency {
    /// Percentiles by nearest rank, of at least one commit.
    fn of(mut commits: Vec<Duration>) -> Self {
        commits.sort_unstable();
        let at = |per_mille: usize| commits[(commits.len() * per_mille).div_ceil(1000) - 1].as_nanos() as f64 / 1e3;
        Self { p50_us: at(500), p99_us: at(990), p999_us: at(999), worst_us: at(1000) }
    }

    fn median(runs: &[Self]) -> Option<Self> {
        let of = |field: fn(&Self) -> f64| median_by(runs, field).map(field);
        Some(Self {
            p50_us: of(|run| run.p50_us)?,
            p99_us: of(|run| run.p99_us)?,
            p999_us: of(|run| run.p999_us)?,
            worst_us: of(|run| run.worst_us)?,
        })
    }
}

fn median_by<T>(items: &[T], value: impl Fn(&T) -> f64) -> Option<&T> {
    let mut sorted: Vec<_> = items.iter().collect();
    sorted.sort_by(|a, b| value(a).total_cmp(&value(b)));
    sorted.get(sorted.len() / 2).copied()
}
