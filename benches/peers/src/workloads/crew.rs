//! Threads that repeat one step until they are told to stop.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use fastrand::Rng;

use crate::engine::{Connection, Engine};
use crate::random::mix;

const POLL: Duration = Duration::from_millis(20);

/// The untimed lead-in, which warms each connection, is the timed span divided by this.
pub const LEAD_IN_DIVISOR: u32 = 10;

/// What one thread keeps from step to step, on cache lines of its own.
#[repr(align(128))]
pub struct Worker<C> {
    /// Its place in the crew, from 0.
    pub number: u64,
    pub connection: C,
    pub rng: Rng,
}

pub struct Crew<'e, E: Engine> {
    engine: &'e E,
    workers: Vec<Worker<E::Connection<'e>>>,
}

/// What a crew did in one go.
pub struct Span {
    /// Until the last step ended and the engine had caught up.
    pub elapsed: Duration,
    /// How long each step took.
    pub steps: Vec<Duration>,
}

impl<'e, E: Engine> Crew<'e, E> {
    /// Crews with the same seed draw the same keys.
    pub fn new(engine: &'e E, threads: usize, seed: u64) -> Result<Self> {
        let worker =
            |number| Ok(Worker { number, connection: engine.connect()?, rng: Rng::with_seed(mix(mix(seed) ^ number)) });
        Ok(Self { engine, workers: (0..threads as u64).map(worker).collect::<Result<_>>()? })
    }

    /// Repeats `step` on every thread, at least once, for `duration`.
    pub fn run_for<S>(&mut self, duration: Duration, step: &S) -> Result<Span>
    where
        S: Fn(&mut Worker<E::Connection<'e>>) -> Result<()> + Sync,
    {
        self.run_until(duration, || Ok(true), step)
    }

    /// Repeats `step` on every thread for `least`, and then until `done`.
    pub fn run_until<S>(&mut self, least: Duration, done: impl Fn() -> Result<bool>, step: &S) -> Result<Span>
    where
        S: Fn(&mut Worker<E::Connection<'e>>) -> Result<()> + Sync,
    {
        let (gate, stop) = (&Barrier::new(self.workers.len() + 1), &AtomicBool::new(false));
        let (start, steps) = thread::scope(|scope| {
            let spawn = |worker| scope.spawn(move || repeat(worker, gate, stop, step));
            let threads: Vec<_> = self.workers.iter_mut().map(spawn).collect();
            let stopper = StopOnDrop(stop);
            // Taken before the gate opens: with more threads than cores, this one may be the last to wake.
            let start = Instant::now();
            gate.wait();
            thread::sleep(least.saturating_sub(start.elapsed()));
            while !stop.load(Relaxed) && !done()? {
                thread::sleep(POLL);
            }
            drop(stopper);
            let steps = threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?);
            anyhow::Ok((start, steps.collect::<Result<Vec<_>>>()?))
        })?;
        self.engine.catch_up()?;
        let elapsed = start.elapsed();
        Ok(Span { elapsed, steps: steps.concat() })
    }
}

/// Stops the whole crew when any of its threads leaves, by an error or a panic too.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn repeat<C: Connection>(
    worker: &mut Worker<C>,
    gate: &Barrier,
    stop: &AtomicBool,
    step: impl Fn(&mut Worker<C>) -> Result<()>,
) -> Result<Vec<Duration>> {
    let _stopper = StopOnDrop(stop);
    let mut steps = Vec::new();
    gate.wait();
    loop {
        let start = Instant::now();
        step(worker)?;
        steps.push(start.elapsed());
        if stop.load(Relaxed) {
            return worker.connection.finish_writes().map(|()| steps);
        }
    }
}
