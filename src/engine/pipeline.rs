//! Commits that are logged, and that nobody blocks on.
//!
//! A thread of the engine's own waits for the log on their behalf, so each becomes durable whether or not anyone asks.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::commit::{Logged, unknown};
use super::state::Engine;
use crate::base::error::{Error, Result};
use crate::base::step::Step;
use crate::base::sync::{Arc, Mutex, OnceLock, Signal};

type Waiting = Vec<(Logged, Arc<Outcome>)>;

/// The default has no thread, and finishes each commit at once.
#[derive(Default)]
pub(crate) struct Pipeline {
    queue: Mutex<Option<Waiting>>,
    /// Wakes the thread.
    pub signal: Signal,
}

/// How one commit ended, once it has.
#[derive(Default)]
pub(crate) struct Outcome {
    pub result: OnceLock<Result<()>>,
    pub signal: Signal,
}

impl Outcome {
    pub fn resolve(&self, result: Result<()>) {
        self.result.get_or_init(|| result);
        // One task's waker must not keep the other commits from theirs.
        let _ = catch_unwind(AssertUnwindSafe(|| self.signal.urge()));
    }
}

impl Pipeline {
    /// From here on, some thread must run [`step`](Self::step) when it is signalled.
    pub fn open(&self) {
        *self.queue.lock() = Some(Vec::new());
    }

    pub fn submit(&self, engine: &Engine, commit: Logged) -> Arc<Outcome> {
        let (outcome, mut queue) = (Arc::<Outcome>::default(), self.queue.lock());
        if let Some(waiting) = &mut *queue {
            waiting.push((commit, outcome.clone()));
            drop(queue);
            self.signal.urge();
        } else {
            drop(queue);
            outcome.resolve(engine.finish_commit(commit));
        }
        outcome
    }

    /// Finishes all that are waiting. The sync for the first serves the rest.
    pub fn step(&self, engine: &Engine) -> Step {
        let commits = self.queue.lock().as_mut().map(std::mem::take);
        finish(engine, commits.unwrap_or_default())
    }

    /// Finishes all that are waiting, and any later one at once.
    pub fn close(&self, engine: &Engine) {
        let commits = self.queue.lock().take();
        let _ = finish(engine, commits.unwrap_or_default());
    }
}

fn finish(engine: &Engine, commits: Waiting) -> Step {
    let step = Step::of(!commits.is_empty());
    for (commit, outcome) in commits {
        let finished = catch_unwind(AssertUnwindSafe(|| engine.finish_commit(commit)));
        outcome.resolve(finished.unwrap_or_else(|_| Err(unknown(Error::Panicked { during: "a commit" }))));
    }
    step
}
