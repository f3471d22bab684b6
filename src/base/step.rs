//! The outcome of a piece of background work.

use super::error::Result;

/// Background work is a function that does a bounded piece of it, and never sleeps, spawns or reads the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Step {
    Progress,
    Idle,
}

impl Step {
    pub fn of(progressed: bool) -> Step {
        if progressed { Step::Progress } else { Step::Idle }
    }

    pub fn progressed(self) -> bool {
        self == Step::Progress
    }
}

/// Progress if any made some, and otherwise the first error.
pub(crate) fn combine(steps: impl IntoIterator<Item = Result<Step>>) -> Result<Step> {
    let mut all = Ok(Step::Idle);
    for step in steps {
        all = match (all, step) {
            (Ok(Step::Progress), _) | (_, Ok(Step::Progress)) => Ok(Step::Progress),
            (all, step) => all.and(step),
        };
    }
    all
}
