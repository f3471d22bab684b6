//! Numbers the calls to a simulated disk, and decides which of them fail.

use std::path::{Path, PathBuf};

/// An I/O call that a [`SimulatedDisk`](super::SimulatedDisk) is about to serve.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// How many calls came before this one.
    pub number: u64,
    /// Which method was called.
    pub kind: CallKind,
    /// The directory, or the file by its present name. For a rename, that is the name it is about to lose.
    pub path: PathBuf,
}

/// A method of [`Vfs`](crate::vfs::Vfs) or [`File`](crate::vfs::File).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallKind {
    /// `File::read_at`.
    Read,
    /// `File::write_at`.
    Write,
    /// `File::size`.
    Size,
    /// `File::allocate`.
    Allocate,
    /// `File::truncate`.
    Truncate,
    /// `File::sync`.
    Sync,
    /// `Vfs::create_dir`.
    CreateDir,
    /// `Vfs::list`.
    List,
    /// `Vfs::open`.
    Open,
    /// `Vfs::create`.
    Create,
    /// `Vfs::rename`.
    Rename,
    /// `Vfs::remove`.
    Remove,
    /// `Vfs::sync_dir`.
    SyncDir,
    /// `Vfs::lock`.
    Lock,
}

pub(super) type PathFilter = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// What becomes of a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Serve,
    /// It reports success and does nothing.
    Ignore,
    /// It fails with an I/O error.
    Fail,
    /// The power goes while it runs.
    Interrupt,
    /// The power has gone.
    Refuse,
}

#[derive(Default)]
pub(super) struct Faults {
    pub(super) calls: u64,
    pub(super) syncs: u64,
    pub(super) cut_at: Option<u64>,
    pub(super) power_is_off: bool,
    pub(super) failures: Vec<(CallKind, PathFilter)>,
    pub(super) ignored: Option<PathFilter>,
}

impl Faults {
    pub(super) fn count(&mut self, kind: CallKind, path: PathBuf) -> Call {
        let number = self.calls;
        self.calls += 1;
        self.syncs += u64::from(matches!(kind, CallKind::Sync | CallKind::SyncDir));
        Call { number, kind, path }
    }

    /// Calls from several threads may be judged out of order. Once one has met the cut, all others are refused.
    pub(super) fn judge(&mut self, call: &Call) -> Verdict {
        if self.power_is_off {
            return Verdict::Refuse;
        }
        let ignored = call.kind == CallKind::Write && self.ignored.as_ref().is_some_and(|filter| filter(&call.path));
        if let Some(cut) = self.cut_at.filter(|&cut| call.number >= cut) {
            self.power_is_off = true;
            return if call.number == cut && !ignored { Verdict::Interrupt } else { Verdict::Refuse };
        }
        if ignored {
            return Verdict::Ignore;
        }
        let due = self.failures.iter().position(|(kind, filter)| *kind == call.kind && filter(&call.path));
        due.map(|due| self.failures.remove(due)).map_or(Verdict::Serve, |_| Verdict::Fail)
    }
}
