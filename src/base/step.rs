//! The outcome of a piece of background work.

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
