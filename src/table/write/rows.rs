//! Inserting, changing and deleting a row.

use std::mem;

use smallvec::SmallVec;

use super::Writer;
use super::entry::{Change, Expect};
use super::reindex::Written;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_KEY_BYTES;
use crate::schema::catalog::TableSchema;
use crate::schema::row::{Field, Fields};
use crate::schema::value::{FromValue, ValueRef};
use crate::table::new_row;
use crate::table::open_table::PRIMARY;
use crate::table::open_table::link::Reference;
use crate::table::row::RowRef;
use crate::table::version::RowVersion;
use crate::txn::lock::LockMode;
use crate::txn::versions::Found;

/// A row as it is to be.
#[derive(Clone, Copy)]
pub(super) struct NewRow<'a> {
    pub key: &'a [u8],
    /// It may refer to long values that the row has already.
    pub stored: &'a [Field<'a>],
    /// The same, but with the values of every index's columns at hand.
    pub keyed: &'a [Field<'a>],
}

impl<'a> NewRow<'a> {
    /// The value of a column of some index.
    pub fn value(&self, column: usize) -> ValueRef<'a> {
        let Field::Value(value) = self.keyed[column] else { unreachable!("the columns of indexes are fetched") };
        value
    }

    /// Whether `columns`, which are in some index, have the same key as they had.
    pub fn keeps(&self, old: RowRef<'_>, columns: &[usize]) -> bool {
        columns.iter().all(|&column| old.value(column).is_ok_and(|value| value.has_key_of(&self.value(column))))
    }
}

impl Writer<'_> {
    /// Inserts, updates or upserts a whole row, as `expect` says. Returns its auto-increment value or its row id.
    #[inline]
    pub fn put(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<Option<u64>> {
        if expect == Expect::Absent {
            return self.put_whole(values, expect);
        }
        if self.table.schema.row_id().is_some() {
            let table = self.table.name();
            return Err(Error::misuse(format!(
                "table {table:?} has no primary key; use `set` or `modify` with a row id"
            )));
        }
        match values.iter().any(|value| matches!(value, ValueRef::Unchanged)) {
            true => self.put_some(values, expect),
            false => self.put_whole(values, expect),
        }
    }

    fn put_whole(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<Option<u64>> {
        let (table, mut fields, mut key) = (self.table, Fields::new(), KeyBuf::new());
        let auto = new_row::admit(&self.system.store, table, values, expect != Expect::Present, &mut fields)?;
        table.schema.row_key(PRIMARY, &fields, &[], &mut key)?;
        let new = NewRow { key: &key, stored: &fields, keyed: &fields };
        if !table.parents.is_empty() {
            // Only the keys that change are checked, and before anything is written, so the old row comes first.
            let old = if expect == Expect::Absent { None } else { self.lock_existing(&key)? };
            match old {
                Some(old) => {
                    self.with_replaced_row(old, |this, old| this.check_parents(Some(old), new, None)).map(drop)?
                }
                None if expect == Expect::Present && self.lock_row(&key, LockMode::Exclusive)?.is_none() => {
                    return Err(self.table.no_such_row(&key));
                }
                None => self.check_parents(None, new, None)?,
            }
        }
        let (old, written) = self.put_row(new, expect)?;
        self.follow_up(old.map(|old| (new.key, old)), Some(written)).map(|()| auto)
    }

    /// Updates or upserts a row of which some columns are to stay as they are.
    fn put_some(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<Option<u64>> {
        let (schema, start) = (&self.table.schema, self.session.trx.sequence());
        schema.check_count(values.len())?;
        let auto = schema.auto().map(|auto| values[auto.column]);
        if expect == Expect::Either && matches!(auto, Some(ValueRef::Auto | ValueRef::Default)) {
            return self.put_whole(values, Expect::Absent);
        }
        let (key, auto) = (self.key_of(values)?, auto.and_then(u64::from_value));
        if expect == Expect::Present {
            return self.replace(&key, values).map(|()| auto);
        }
        loop {
            if let Some(found) = self.lock_existing(&key)? {
                return self.change(&key, found, values.iter().copied().enumerate(), None).map(|()| auto);
            }
            match self.put_whole(values, Expect::Absent) {
                // Another transaction has inserted it since.
                Err(Error::Duplicate { index, .. }) if index == schema.indexes()[PRIMARY].name => {
                    self.session.trx.roll_back_to(self.system, start)?
                }
                inserted => return inserted,
            }
        }
    }

    /// The primary key of a whole row.
    fn key_of(&self, values: &[ValueRef<'_>]) -> Result<KeyBuf> {
        let (schema, mut key) = (&self.table.schema, KeyBuf::new());
        let parts = schema.indexes()[PRIMARY].columns().iter().map(|&column| schema.admit(column, values[column]));
        schema.primary_key(&parts.collect::<Result<SmallVec<[_; 4]>>>()?, &mut key).map(|()| key)
    }

    /// Replaces the row that has `key` with `values`, which may have another.
    pub fn replace(&mut self, key: &[u8], values: &[ValueRef<'_>]) -> Result<()> {
        self.table.schema.check_count(values.len())?;
        self.set_each(key, values.iter().copied().enumerate())
    }

    pub fn update_if(&mut self, values: &[ValueRef<'_>], version: RowVersion) -> Result<()> {
        self.table.schema.check_count(values.len())?;
        if self.table.schema.row_id().is_none() {
            self.require_version(&self.key_of(values)?, version)?;
        }
        self.put(values, Expect::Present).map(drop)
    }

    /// Locks a row, and fails unless it has `version`.
    pub fn require_version(&mut self, key: &[u8], version: RowVersion) -> Result<()> {
        let table = self.table;
        let changed = || Error::RowChanged { table: table.name(), key: table.schema.describe_key(PRIMARY, key) };
        let found = self.lock_row(key, LockMode::Exclusive)?.ok_or_else(changed)?;
        self.with_replaced_row(found, |_, row| if row.version()? == version { Ok(()) } else { Err(changed()) })
            .map(drop)
    }

    /// Changes one column.
    pub fn set(&mut self, key: &[u8], column: usize, value: ValueRef<'_>) -> Result<()> {
        self.set_each(key, [(column, value)].into_iter())
    }

    fn set_each<'v>(&mut self, key: &[u8], changes: impl Iterator<Item = (usize, ValueRef<'v>)>) -> Result<()> {
        let found = self.lock_row(key, LockMode::Exclusive)?.ok_or_else(|| self.table.no_such_row(key))?;
        self.change(key, found, changes, None)
    }

    /// Gives some values to the row that has just been locked. Its other long values are neither read nor written.
    pub(super) fn change<'v>(
        &mut self,
        key: &[u8],
        found: Found,
        changes: impl Iterator<Item = (usize, ValueRef<'v>)>,
        cause: Option<&Reference>,
    ) -> Result<()> {
        let (store, table) = (&self.system.store, self.table);
        let changes = changes.filter(|(_, value)| !matches!(value, ValueRef::Unchanged));
        let changes = changes.map(|(column, value)| Ok((column, new_row::admit_one(store, table, column, value)?)));
        let changes: SmallVec<[_; 8]> = changes.collect::<Result<_>>()?;
        self.with_replaced_row(found, |this, old| this.set_columns(key, old, &changes, cause)).map(drop)
    }

    fn set_columns(
        &mut self,
        key: &[u8],
        old: RowRef<'_>,
        changes: &[(usize, ValueRef<'_>)],
        cause: Option<&Reference>,
    ) -> Result<()> {
        let (schema, mut stored) = (&self.table.schema, Fields::new());
        (0..schema.field_count()).try_for_each(|column| old.field(column).map(|field| stored.push(field)))?;
        changes.iter().for_each(|&(column, value)| stored[column] = Field::Value(value));
        if !TableSchema::has_long(old.body()) {
            return self.rewrite(key, old, &stored, &stored, cause);
        }
        let mut keyed = stored.clone();
        for &column in schema.indexes().iter().flat_map(|index| index.columns()) {
            if let Field::Long(_) = keyed[column] {
                keyed[column] = Field::Value(old.value(column)?);
            }
        }
        self.rewrite(key, old, &stored, &keyed, cause)
    }

    /// Replaces a locked row. Under a new key it is a new entry, which takes over the old one's long values.
    fn rewrite(
        &mut self,
        old_key: &[u8],
        old: RowRef<'_>,
        stored: &[Field<'_>],
        keyed: &[Field<'_>],
        cause: Option<&Reference>,
    ) -> Result<()> {
        let mut key = KeyBuf::new();
        self.table.schema.row_key(PRIMARY, keyed, &[], &mut key)?;
        let new = NewRow { key: &key, stored, keyed };
        self.check_parents(Some(old), new, cause)?;
        let (old, written) = if *key == *old_key {
            self.put_row(new, Expect::Present)?
        } else {
            let (_, written) = self.put_row(new, Expect::Absent)?;
            (self.write(PRIMARY, old_key, Change::Delete, Expect::Present)?.found, written)
        };
        self.follow_up(old.map(|old| (old_key, old)), Some(written))
    }

    /// Returns whether there was such a row.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        if key.len() > MAX_KEY_BYTES {
            return Ok(false);
        }
        let found = self.write(PRIMARY, key, Change::Delete, Expect::Present)?.found;
        found.map_or(Ok(false), |found| self.follow_up(Some((key, found)), None).map(|()| true))
    }

    /// Writes the clustered entry, and returns the one that it replaced.
    fn put_row<'r>(&mut self, new: NewRow<'r>, expect: Expect) -> Result<(Option<Found>, Written<'r>)> {
        let mut body = mem::take(&mut self.buffers.body);
        let (table, system, trx) = (self.table, self.system, &mut self.session.trx);
        let store = |bytes: &[u8]| trx.create_blob(system, table.rows(), bytes);
        body.clear();
        let spilled = new_row::encode(table, new.key, new.stored, &mut body, store)?;
        let outcome = self.write(PRIMARY, new.key, Change::Put { body: &body, spilled }, expect)?;
        self.buffers.body = body;
        match expect {
            _ if outcome.written => Ok((outcome.found, Written { row: new, after: outcome.after })),
            Expect::Absent => Err(self.table.duplicate(PRIMARY, new.key)),
            _ => Err(self.table.no_such_row(new.key)),
        }
    }
}
