//! Keeping a unique secondary index unique.
//!
//! Its keys end with the primary key like any other's, so two rows with one value have different keys. Whoever adds one
//! therefore looks at all the newest entries with that value, whatever its isolation, and keeps others from adding one
//! meanwhile.

use std::hash::BuildHasher;

use super::Writer;
use super::entry::{Change, Expect, Outcome};
use super::locking::{Attempt, Locking};
use crate::base::error::{Error, Result};
use crate::storage::btree::Direction;
use crate::table::scan::keys_with_prefix;

impl Writer<'_> {
    /// Adds an entry, of which no other row may share the first `unique_len` bytes.
    pub(super) fn add_unique(&mut self, index: usize, key: &[u8], unique_len: usize) -> Result<Outcome> {
        let (table, value) = (self.table, &key[..unique_len]);
        let hash = foldhash::quality::FixedState::default().hash_one((index, value));
        self.persist(|this| {
            let _guard = table.unique_guards[hash as usize % table.unique_guards.len()].lock();
            match this.try_lock_next(index, &mut keys_with_prefix(value.into()), Direction::Forward, Locking::CHECK)? {
                Attempt::Blocked(blocked) => Ok(Attempt::Blocked(blocked)),
                Attempt::Done(Some(_)) => Err(this.duplicate(index, value)),
                Attempt::Done(None) => this.try_write(index, key, Change::ADD_ENTRY, Expect::Absent),
            }
        })
    }

    #[cold]
    pub(super) fn duplicate(&self, index: usize, key: &[u8]) -> Error {
        let schema = &self.table.schema;
        Error::Duplicate {
            table: self.table.name(),
            index: schema.indexes()[index].name.clone(),
            key: schema.describe_key(index, key),
        }
    }
}
