//! What a transaction may choose for itself.

/// What a transaction sees of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// Plain reads see the newest version of each row, committed or not.
    ReadUncommitted,
    /// Each call, or each scan, sees all that was committed before it started.
    ReadCommitted,
    /// Every plain read sees the database as the first one did. Locking or writing a row that has changed since then is
    /// an [`Error::WriteConflict`](crate::Error::WriteConflict), so no update is lost.
    #[default]
    RepeatableRead,
    /// Every read takes shared locks on its rows and the gaps between them, so transactions behave as if they had run
    /// one after another.
    Serializable,
}

impl Isolation {
    pub(crate) fn locks_gaps(self) -> bool {
        matches!(self, Isolation::RepeatableRead | Isolation::Serializable)
    }
}

/// What a commit waits for. Whatever a crash takes back, it takes whole transactions, and the newest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Durability {
    /// The log is synced. The commit survives a kill and a power cut.
    #[default]
    Sync,
    /// The log is written. The commit survives a kill, and a power cut once the log is synced, about a second later.
    Write,
    /// Nothing. The log is written and synced about once a second.
    Lazy,
}
