//! The modes of a lock.

use std::fmt;

/// How a table is locked. A row is locked only as `Shared` or `Exclusive`.
///
/// | | IS | IX | S | X |
/// |---|---|---|---|---|
/// | **IS** | | | | waits |
/// | **IX** | | | waits | waits |
/// | **S** | | waits | | waits |
/// | **X** | waits | waits | waits | waits |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// IS: some rows will be locked as shared. Doing so takes this by itself.
    IntentionShared,
    /// IX: some rows will be written, or locked as exclusive. Doing so takes this by itself.
    IntentionExclusive,
    /// S: nobody else may write.
    Shared,
    /// X: nobody else may write or lock.
    Exclusive,
}

use LockMode::*;

impl LockMode {
    pub(crate) fn conflicts_with(self, other: LockMode) -> bool {
        matches!(
            (self, other),
            (Exclusive, _) | (_, Exclusive) | (Shared, IntentionExclusive) | (IntentionExclusive, Shared)
        )
    }

    /// Whether holding this mode gives all that `other` does.
    pub(crate) fn covers(self, other: LockMode) -> bool {
        self == other || self == Exclusive || other == IntentionShared
    }

    pub(crate) fn is_intention(self) -> bool {
        matches!(self, IntentionShared | IntentionExclusive)
    }

    /// The table lock that goes with a row lock of this mode.
    pub(crate) fn intention(self) -> LockMode {
        if matches!(self, Shared | IntentionShared) { IntentionShared } else { IntentionExclusive }
    }
}

impl fmt::Display for LockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            IntentionShared => "intention-shared",
            IntentionExclusive => "intention-exclusive",
            Shared => "shared",
            Exclusive => "exclusive",
        })
    }
}
