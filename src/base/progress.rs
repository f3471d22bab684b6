//! Telling the application how far long work has got.

use std::fmt;
use std::ops::ControlFlow;

use super::error::{Error, Result};
use super::sync::Arc;

/// Rows between two reports.
const INTERVAL: u64 = 8192;

/// A stage of some long work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Replaying the log after a crash, counted in bytes.
    Recover,
    /// Reading and sorting rows, for an index or a bulk load.
    Read,
    /// Writing sorted rows or index entries to pages.
    Write,
    /// Copying a table's rows to new pages, for a shrink or a move.
    Copy,
    /// Bringing a new index or copy up to date with the rows that have changed during its build.
    CatchUp,
    /// Verifying rows and index entries.
    Check,
}

/// One report. Each stage reports when it starts, every few thousand rows, and when it ends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The stage.
    pub task: Task,
    /// The name of the table, or nothing during recovery.
    pub subject: &'a str,
    /// How much of this stage is done.
    pub done: u64,
    /// How much there is, if that is known. It may be an estimate, but is never below `done`, and equals it at the end.
    pub total: Option<u64>,
}

type Callback = dyn Fn(&Progress<'_>) -> ControlFlow<()> + Send + Sync;

/// Hears of the progress of an index build, a bulk load, a shrink, a check or recovery. The default hears nothing.
///
/// ```
/// use std::ops::ControlFlow;
///
/// let print = rowlock::OnProgress::new(|progress| {
///     println!("{:?} {}: {}", progress.task, progress.subject, progress.done);
///     ControlFlow::Continue(())
/// });
/// rowlock::Db::in_memory()?.check_with(&print)?;
/// # Ok::<(), rowlock::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct OnProgress(Option<Arc<Callback>>);

impl OnProgress {
    /// `callback` runs on the thread that does the work, and must not use that work's transaction. `Break` cancels the
    /// work, which then fails with [`Error::Cancelled`], unless it is recovery.
    pub fn new(callback: impl Fn(&Progress<'_>) -> ControlFlow<()> + Send + Sync + 'static) -> OnProgress {
        OnProgress(Some(Arc::new(callback)))
    }

    pub(crate) fn report(&self, task: Task, subject: &str, done: u64, total: Option<u64>) -> Result<()> {
        let progress = Progress { task, subject, done, total: total.map(|total| total.max(done)) };
        let is_cancelled = self.0.as_ref().is_some_and(|callback| callback(&progress).is_break());
        if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The same callback, which also cancels once `is_cancelled` says so.
    pub(crate) fn unless(self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> OnProgress {
        OnProgress::new(move |progress| match &self.0 {
            _ if is_cancelled() => ControlFlow::Break(()),
            Some(callback) => callback(progress),
            None => ControlFlow::Continue(()),
        })
    }

    pub(crate) fn start(&self, task: Task, subject: &str, total: Option<u64>) -> Result<Meter> {
        let meter = Meter { listener: self.clone(), task, subject: subject.into(), done: 0, total };
        meter.report().map(|()| meter)
    }
}

impl fmt::Debug for OnProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnProgress").finish_non_exhaustive()
    }
}

/// Counts the rows of one stage.
pub(crate) struct Meter {
    listener: OnProgress,
    task: Task,
    subject: String,
    done: u64,
    total: Option<u64>,
}

impl Meter {
    #[inline]
    pub fn tick(&mut self) -> Result<()> {
        self.done += 1;
        if self.done.is_multiple_of(INTERVAL) { self.report() } else { Ok(()) }
    }

    /// Returns the count.
    pub fn finish(mut self) -> Result<u64> {
        self.total = Some(self.done);
        self.report().map(|()| self.done)
    }

    fn report(&self) -> Result<()> {
        self.listener.report(self.task, &self.subject, self.done, self.total)
    }
}
