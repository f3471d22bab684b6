//! From bounds on values to a range of keys.

use std::ops::Bound;

use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::schema::catalog::TableSchema;
use crate::schema::key::successor;
use crate::schema::value::{ValueRef, Values};
use crate::storage::btree::{Direction, KeyRange};
use crate::table::open_table::Table;

#[inline]
pub(crate) fn keys_with_prefix(prefix: KeyBuf) -> KeyRange {
    let mut end = prefix.clone();
    KeyRange { end: successor(&mut end).then_some(end), start: prefix }
}

/// The entries of an index that start with `values`.
#[inline]
pub(crate) fn entries_with(table: &Table, index: usize, values: &[ValueRef<'_>]) -> Result<KeyRange> {
    let mut prefix = KeyBuf::new();
    table.schema.search_key(index, 0, values, &mut prefix).map(|()| keys_with_prefix(prefix))
}

/// The part of an index that a scan covers. Each call narrows it.
#[derive(Clone, Default)]
pub(crate) struct Bounds {
    pub keys: KeyRange,
    /// The leading parts that are fixed, and how many they are.
    prefix: KeyBuf,
    fixed: usize,
    has_null: bool,
    has_range: bool,
}

/// The encoded values of one end of a range, and how many they are.
pub(crate) type Limit = Bound<(KeyBuf, usize)>;

impl Bounds {
    /// Fixes the next parts of the key.
    #[inline]
    pub fn fix(&mut self, schema: &TableSchema, index: usize, values: &[ValueRef<'_>]) -> Result<()> {
        if self.has_range {
            return Err(Error::misuse("a scan's `prefix` must come before its `range`"));
        }
        schema.search_key(index, self.fixed, values, &mut self.prefix)?;
        self.fixed += values.len();
        self.has_null |= values.iter().any(ValueRef::is_null);
        self.keys = keys_with_prefix(self.prefix.clone());
        Ok(())
    }

    /// Whether at most one row can be within the bounds.
    pub fn is_point(&self, schema: &TableSchema, index: usize) -> bool {
        let its = &schema.indexes()[index];
        self.fixed == schema.part_count(index) || its.unique && !self.has_null && self.fixed >= its.columns().len()
    }

    /// Encodes one end of a range over the parts after the fixed ones.
    #[inline]
    pub fn limit(&self, schema: &TableSchema, index: usize, bound: Bound<&impl Values>) -> Result<Limit> {
        let encode = |values: &[ValueRef<'_>]| {
            let mut key = self.prefix.clone();
            schema.search_key(index, self.fixed, values, &mut key).map(|()| (key, values.len()))
        };
        match bound {
            Bound::Included(values) => values.with_values(encode).map(Bound::Included),
            Bound::Excluded(values) => values.with_values(encode).map(Bound::Excluded),
            Bound::Unbounded => Ok(Bound::Unbounded),
        }
    }

    /// Keeps the values from `low` to `high`. As in SQL, NULL is below no value, so it must be asked for by name.
    #[inline]
    pub fn narrow(&mut self, schema: &TableSchema, index: usize, mut low: Limit, high: Limit) -> Result<()> {
        let parts_of =
            |limit: &Limit| if let Bound::Included((_, n)) | Bound::Excluded((_, n)) = limit { *n } else { 0 };
        let parts = self.fixed..self.fixed + parts_of(&low).max(parts_of(&high));
        self.has_range = true;
        if parts.is_empty() {
            return Ok(());
        }
        let descending = schema.part(index, self.fixed).descending;
        if parts.into_iter().any(|part| schema.part(index, part).descending != descending) {
            return Err(Error::misuse(
                "a range cannot span ascending and descending columns; fix the first with `prefix`",
            ));
        }
        if let (Bound::Unbounded, Some(null)) = (&low, schema.null_marker(index, self.fixed)) {
            low = Bound::Excluded((self.prefix.iter().copied().chain([null]).collect(), 1));
        }
        let (first, last) = if descending { (high, low) } else { (low, high) };
        match first {
            Bound::Included((key, _)) => self.keys.start_at(key),
            Bound::Excluded((key, _)) => match keys_with_prefix(key).end {
                Some(after) => self.keys.start_at(after),
                None => self.keys.end_at(KeyBuf::new()),
            },
            Bound::Unbounded => {}
        }
        match last {
            Bound::Included((key, _)) => {
                keys_with_prefix(key).end.into_iter().for_each(|after| self.keys.end_at(after))
            }
            Bound::Excluded((key, _)) => self.keys.end_at(key),
            Bound::Unbounded => {}
        }
        Ok(())
    }

    /// The keys that a walk in `direction` meets from the first one with `prefix` on.
    pub fn onward_from(&self, prefix: KeyBuf, direction: Direction) -> KeyRange {
        let (mut keys, KeyRange { start, end }) = (self.keys.clone(), keys_with_prefix(prefix));
        match direction {
            Direction::Forward => keys.start_at(start),
            Direction::Backward => end.into_iter().for_each(|end| keys.end_at(end)),
        }
        keys
    }
}
