//! Undo logs: what rollback, old views and purge need to know about each change.
//!
//! U1. A record is appended in the same mini-transaction as its change, and taken off in the same as the reversal.
//! U2. A slot is a chain of pages that one transaction at a time appends to. So it holds committed transactions, oldest
//!     first, each ended by a commit record, and then at most one unfinished transaction.
//! U3. Purge consumes a slot from its head. It may do a record again after a crash, which must change nothing.
//! U4. A page always keeps room for a commit record, so that committing allocates nothing.
//!
//! Latch order: the slot directory, a slot's pages from head to tail, the tablespace's bitmaps.

mod log;
mod page;
mod record;
mod slots;

pub(crate) use log::{OwnChanges, Tail, UndoLog};
pub(crate) use record::{Action, Delta, Record, TreeName};
pub(crate) use slots::{Position, Undo};

use crate::storage::btree::Tree;

/// Temporary trees have an undo tablespace of their own, which is not logged either. Its slots need no commit records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    Logged,
    Temporary,
}

impl Medium {
    pub const ALL: [Medium; 2] = [Medium::Logged, Medium::Temporary];

    #[inline(always)]
    pub fn new(is_temporary: bool) -> Medium {
        if is_temporary { Medium::Temporary } else { Medium::Logged }
    }

    #[inline(always)]
    pub fn of(tree: &Tree) -> Medium {
        Medium::new(tree.space.id().is_temporary())
    }
}
