//! Keeping a unique secondary index unique.
//!
//! Its keys end with the primary key like any other's, so two rows with one value have different keys. Whoever adds one
//! therefore looks at all the newest entries with that value, whatever its isolation, and keeps others from adding one
//! meanwhile.

use std::hash::BuildHasher;

use super::Writer;
use super::entry::{Attempt, Change, Expect, Outcome};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::storage::btree::{Cursor, Direction};
use crate::table::scan::keys_with_prefix;
use crate::txn::lock::Mode;

impl Writer<'_> {
    /// Adds an entry, of which no other row may share the first `unique_len` bytes.
    pub(super) fn add_unique(&mut self, index: usize, key: &[u8], unique_len: usize) -> Result<Outcome> {
        let (table, value) = (self.table, &key[..unique_len]);
        let hash = foldhash::quality::FixedState::default().hash_one((index, value));
        self.persist(index, |this| {
            let _guard = table.unique_guards[hash as usize % table.unique_guards.len()].lock();
            let (mut cursor, mut other) =
                (Cursor::new(keys_with_prefix(value.into()), Direction::Forward), KeyBuf::new());
            while cursor.advance(&this.system.store, &table.trees[index])? {
                cursor.key(&mut other);
                match this.try_lock(index, &other, Mode::Shared, false)? {
                    Attempt::Blocked(wait) => return Ok(Attempt::Blocked(wait)),
                    Attempt::Done(Some(_)) => return Err(this.duplicate(index, value)),
                    Attempt::Done(None) => {}
                }
            }
            this.try_write(index, key, Change::Put { body: &[], spilled: false }, Expect::Absent)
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
