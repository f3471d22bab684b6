//! Sixteen threads that repeat a workload.

use std::thread;
use std::time::{Duration, Instant};

use rowlock::Db;

use crate::Result;
use crate::workloads::Workload;

const THREADS: usize = 16;

/// What one thread did.
struct Tally {
    commits_by_second: Vec<u64>,
    longest: Duration,
}

/// What all of them did.
pub struct Span(Vec<Tally>);

impl Span {
    /// Calls `watch` at the end of each second.
    pub fn run(db: &Db, workload: &impl Workload, seconds: u64, mut watch: impl FnMut() -> Result<()>) -> Result<Span> {
        // Each span draws other keys than the last, whose pages are dirty already.
        let (start, seed) = (Instant::now(), db.stats().log.bytes);
        thread::scope(|scope| {
            let spawn = |number| scope.spawn(move || repeat(db, workload, number, seed, start, seconds));
            let threads = Vec::from_iter((0..THREADS).map(spawn));
            for second in 1..=seconds {
                thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
                watch()?;
            }
            threads.into_iter().map(|thread| thread.join().expect("rows are sound")).collect::<Result<_>>().map(Span)
        })
    }

    pub fn commits_by_second(&self) -> Vec<u64> {
        let of_all = |second| self.0.iter().map(|tally| tally.commits_by_second[second]).sum();
        (0..self.0[0].commits_by_second.len()).map(|second: usize| of_all(second)).collect()
    }

    /// Commits a second, of the threads whose numbers are `counted`.
    pub fn rate(&self, counted: fn(usize) -> bool) -> f64 {
        let tallies = (0..THREADS).filter(|&number| counted(number)).map(|number| &self.0[number]);
        tallies.flat_map(|tally| &tally.commits_by_second).sum::<u64>() as f64
            / self.0[0].commits_by_second.len() as f64
    }

    pub fn longest_ms(&self) -> f64 {
        self.0.iter().map(|tally| tally.longest.as_secs_f64() * 1e3).fold(0.0, f64::max)
    }
}

fn repeat(db: &Db, workload: &impl Workload, number: usize, seed: u64, start: Instant, seconds: u64) -> Result<Tally> {
    let mut tally = Tally { commits_by_second: vec![0; seconds as usize], longest: Duration::ZERO };
    let (mut rng, mut began) = (fastrand::Rng::with_seed(seed << 8 | number as u64), start.elapsed());
    loop {
        let (committed, ended) = (workload.step(db, number, &mut rng)?, start.elapsed());
        (tally.longest, began) = (tally.longest.max(ended - began), ended);
        match tally.commits_by_second.get_mut(ended.as_secs() as usize) {
            Some(commits) => *commits += u64::from(committed),
            None => return Ok(tally),
        }
    }
}
