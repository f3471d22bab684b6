//! The background threads. Each loops over a step function, and sleeps while there is nothing to do.

use crate::base::clock::{Duration, Instant};
use crate::base::error::{Error, Result};
use crate::base::step::Step;
use crate::base::sync::{Arc, AtomicBool, Ordering::SeqCst, thread};
use crate::engine::pipeline::Pipeline;
use crate::engine::state::Engine;
use crate::storage::store::Pace;

/// How often the log is synced for commits that do not wait for it, and how long writes must pause to count as over.
const TICK: Duration = Duration::from_secs(1);
/// A pause in the writes gives the log's space back only if no segment has been needed for this long.
const SPARE_SEGMENTS_KEPT: Duration = Duration::from_secs(10);
/// Purge lets this much work gather, so that a commit seldom has to wake it.
const PURGE_PAUSE: Duration = Duration::from_millis(20);

/// Dropping it joins the threads.
pub(super) struct Workers {
    engine: Arc<Engine>,
    pipeline: Arc<Pipeline>,
    stop: Arc<AtomicBool>,
    threads: Vec<thread::JoinHandle<()>>,
}

impl Workers {
    pub fn start(engine: &Arc<Engine>, pipeline: &Arc<Pipeline>) -> Result<Workers> {
        let mut workers =
            Workers { engine: engine.clone(), pipeline: pipeline.clone(), stop: Arc::default(), threads: Vec::new() };
        engine.system.store.pool.cleaner.reset(); // No more writes need follow those of opening.
        workers.spawn("rowlock-cleaner", run_cleaner)?;
        workers.spawn("rowlock-purge", run_purge)?;
        workers.spawn("rowlock-merge", run_merges)?;
        workers.spawn("rowlock-warm", run_warming)?;
        let its = pipeline.clone();
        workers.spawn("rowlock-commit", move |engine, stop| run_commits(engine, &its, stop))?;
        pipeline.open();
        Ok(workers)
    }

    fn spawn(&mut self, name: &str, run: impl FnOnce(&Engine, &AtomicBool) + Send + 'static) -> Result<()> {
        let (engine, stop) = (self.engine.clone(), self.stop.clone());
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let _halt = engine.system.store.health.halt_on_panic("background work");
            run(&engine, &stop);
        });
        self.threads.push(thread.map_err(|e| Error::io("start a thread for", self.engine.system.store.path(), e))?);
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        self.engine.system.store.pool.cleaner.urge();
        self.engine.system.purger.urge();
        self.engine.system.change_buffer.merger.urge();
        self.engine.system.store.pool.turnover.is_due.urge();
        self.pipeline.signal.urge();
        // Waking a task can drop it, and with it the last handle, on one of these very threads.
        let others = self.threads.drain(..).filter(|thread| thread.thread().id() != thread::current().id());
        // A thread that panicked has halted the engine, which is how callers hear of it.
        others.for_each(|thread| drop(thread.join()));
    }
}

fn run_cleaner(engine: &Engine, stop: &AtomicBool) {
    let store = &engine.system.store;
    let (signal, log, start) = (&store.pool.cleaner, store.log(), Instant::now());
    let (mut busy_until, mut next_sync, mut keep_spares_until, mut prepared) = (start, start, start, log.prepared());
    loop {
        let now = Instant::now();
        if signal.reset() || store.has_writers() {
            busy_until = now + TICK;
        }
        if stop.load(SeqCst) {
            return;
        }
        if log.prepared() > prepared {
            (prepared, keep_spares_until) = (log.prepared(), now + SPARE_SEGMENTS_KEPT);
        }
        let pace = if now < busy_until { Pace::Busy } else { Pace::Quiet };
        if now >= next_sync || pace == Pace::Quiet {
            next_sync = now + TICK;
            let _ = log.sync_to(log.end()); // A failure stops the engine, and writers hear of that.
        }
        let step = store.clean(pace);
        store.announce_checkpoint();
        match step {
            Ok(Step::Progress) => {}
            _ if store.health.writable().is_err() => signal.sleep(),
            Ok(Step::Idle) if pace == Pace::Quiet && log.durable().get() < log.end() => {}
            Ok(Step::Idle) if pace == Pace::Quiet && !log.can_shrink() => signal.sleep(),
            Ok(Step::Idle) if pace == Pace::Quiet && now >= keep_spares_until && log.shrink().is_ok() => {}
            _ => drop(signal.nap(next_sync)),
        }
    }
}

fn run_purge(engine: &Engine, stop: &AtomicBool) {
    let signal = &engine.system.purger;
    loop {
        signal.reset();
        if stop.load(SeqCst) {
            return;
        }
        match engine.purge() {
            Ok(Step::Progress) => {}
            Err(Error::DiskFull { .. } | Error::Io { .. }) => drop(signal.nap(Instant::now() + TICK)),
            Ok(Step::Idle) if engine.awaits_checkpoint() => drop(signal.nap(Instant::now() + PURGE_PAUSE)),
            Ok(Step::Idle) | Err(_) => {
                signal.sleep();
                signal.nap(Instant::now() + PURGE_PAUSE);
            }
        }
    }
}

fn run_merges(engine: &Engine, stop: &AtomicBool) {
    let (buffer, mut busy_until, mut was_used) = (&engine.system.change_buffer, Instant::now(), false);
    loop {
        if buffer.merger.reset() {
            (busy_until, was_used) = (Instant::now() + TICK, true);
        }
        if stop.load(SeqCst) {
            return;
        }
        let pace = if Instant::now() < busy_until { Pace::Busy } else { Pace::Quiet };
        match buffer.step(&engine.system.store, pace) {
            Ok(Step::Progress) => was_used = true,
            Ok(Step::Idle) if pace == Pace::Busy => drop(buffer.merger.nap(busy_until)),
            Err(Error::DiskFull { .. } | Error::Io { .. }) => drop(buffer.merger.nap(Instant::now() + TICK)),
            Ok(Step::Idle) | Err(_) => {
                // Purge gives the buffer's pages back, whoever has emptied them.
                std::mem::take(&mut was_used).then(|| engine.system.purger.poke());
                buffer.merger.sleep();
            }
        }
    }
}

fn run_warming(engine: &Engine, stop: &AtomicBool) {
    let signal = &engine.system.store.pool.turnover.is_due;
    loop {
        signal.reset();
        if stop.load(SeqCst) {
            return;
        }
        if !engine.warm().progressed() {
            signal.sleep();
        }
    }
}

fn run_commits(engine: &Engine, pipeline: &Pipeline, stop: &AtomicBool) {
    loop {
        pipeline.signal.reset();
        if stop.load(SeqCst) {
            return;
        }
        if !pipeline.step(engine).progressed() {
            pipeline.signal.sleep();
        }
    }
}
