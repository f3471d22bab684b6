//! Keeping a unique secondary index unique.
//!
//! Its keys end with the primary key like any other's, so two rows with one value have different keys. Whoever adds one
//! therefore looks at all the newest entries with that value, whatever its isolation, and keeps others from adding one
//! meanwhile.

use std::hash::BuildHasher;

use super::Writer;
use super::entry::{Change, Expect, Outcome};
use super::locking::{Attempt, Locking};
use crate::base::error::Result;
use crate::storage::btree::Direction;
use crate::table::scan::keys_with_prefix;

impl Writer<'_> {
    /// Adds an entry, of which no other row may share the first `unique_len` bytes.
    pub(super) fn add_unique(
        &mut self,
        index: usize,
        key: &[u8],
        unique_len: usize,
        change: Change<'_>,
    ) -> Result<Outcome> {
        let value = &key[..unique_len];
        self.with_unique_value(index, value, Locking::CHECK, |this, is_taken| match is_taken {
            true => Err(this.table.duplicate(index, value)),
            false => this.try_write(index, key, change, Expect::Absent),
        })
    }

    /// Locks the entry that has a unique value, and tells `then` whether there is one. None is added meanwhile, so a
    /// row that moves to another primary key is not missed.
    pub(super) fn with_unique_value<T>(
        &mut self,
        index: usize,
        value: &[u8],
        how: Locking,
        mut then: impl FnMut(&mut Self, bool) -> Result<Attempt<T>>,
    ) -> Result<T> {
        let (guards, hash) =
            (&self.table.unique_guards, foldhash::quality::FixedState::default().hash_one((index, value)));
        self.persist(|this| {
            let _guard = guards[hash as usize % guards.len()].lock();
            match this.try_lock_next(index, &mut keys_with_prefix(value.into()), Direction::Forward, how)? {
                Attempt::Blocked(blocked) => Ok(Attempt::Blocked(blocked)),
                Attempt::Done(hit) => then(this, hit.is_some()),
            }
        })
    }
}
