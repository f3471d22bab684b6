//! Writing a row across all of its table's indexes.

use std::mem;

use super::Writer;
use super::entry::{Change, Expect, Outcome};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::{Error, Result};
use crate::base::ids::PageNo;
use crate::base::limits::MAX_KEY_BYTES;
use crate::schema::catalog::TableSchema;
use crate::schema::row::{Field, Fields, LongRef};
use crate::schema::value::ValueRef;
use crate::storage::page::MAX_CELL;
use crate::table::open_table::PRIMARY;
use crate::table::open_table::link::Link;
use crate::table::row::RowRef;
use crate::table::version::RowVersion;
use crate::txn::lock::LockMode;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Found;

/// A row as it is to be.
#[derive(Clone, Copy)]
pub(super) struct NewRow<'a> {
    key: &'a [u8],
    /// It may refer to long values that the row has already.
    stored: &'a [Field<'a>],
    /// The same, but with the values of every index's columns at hand.
    keyed: &'a [Field<'a>],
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
    /// Inserts, updates or upserts a whole row, as `expect` says.
    pub fn put(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<()> {
        let (schema, mut fields, mut key) = (&self.table.schema, Fields::new(), KeyBuf::new());
        schema.admit_row(values, &mut fields)?;
        schema.row_key(PRIMARY, &fields, &[], &mut key)?;
        let new = NewRow { key: &key, stored: &fields, keyed: &fields };
        if !self.table.links.parents().is_empty() {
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
        let old = self.put_row(new, expect)?;
        self.follow_up(old.map(|old| (new.key, old)), Some(new))
    }

    /// Replaces the row that has `key` with `values`, which may have another.
    pub fn replace(&mut self, key: &[u8], values: &[ValueRef<'_>]) -> Result<()> {
        let mut fields = Fields::new();
        self.table.schema.admit_row(values, &mut fields)?;
        let found = self.lock_row(key, LockMode::Exclusive)?.ok_or_else(|| self.table.no_such_row(key))?;
        self.with_replaced_row(found, |this, old| this.rewrite(key, old, &fields, &fields, None)).map(drop)
    }

    pub fn update_if(&mut self, values: &[ValueRef<'_>], version: RowVersion) -> Result<()> {
        let (schema, mut fields, mut key) = (&self.table.schema, Fields::new(), KeyBuf::new());
        schema.admit_row(values, &mut fields)?;
        schema.row_key(PRIMARY, &fields, &[], &mut key)?;
        self.require_version(&key, version)?;
        self.put(values, Expect::Present)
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
        let value = self.table.schema.admit(column, value)?;
        let found = self.lock_row(key, LockMode::Exclusive)?.ok_or_else(|| self.table.no_such_row(key))?;
        self.with_replaced_row(found, |this, old| this.set_columns(key, old, &[(column, value)], None)).map(drop)
    }

    /// Gives a locked row some admitted values. Its other long values are neither read nor written.
    pub(super) fn set_columns(
        &mut self,
        key: &[u8],
        old: RowRef<'_>,
        changes: &[(usize, ValueRef<'_>)],
        cause: Option<&Link>,
    ) -> Result<()> {
        let (schema, mut stored) = (&self.table.schema, Fields::new());
        (0..schema.column_count()).try_for_each(|column| old.field(column).map(|field| stored.push(field)))?;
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
        cause: Option<&Link>,
    ) -> Result<()> {
        let mut key = KeyBuf::new();
        self.table.schema.row_key(PRIMARY, keyed, &[], &mut key)?;
        let new = NewRow { key: &key, stored, keyed };
        self.check_parents(Some(old), new, cause)?;
        let old = if *key == *old_key {
            self.put_row(new, Expect::Present)?
        } else {
            self.put_row(new, Expect::Absent)?;
            self.write(PRIMARY, old_key, Change::Delete, Expect::Present)?.found
        };
        self.follow_up(old.map(|old| (old_key, old)), Some(new))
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
    fn put_row(&mut self, new: NewRow<'_>, expect: Expect) -> Result<Option<Found>> {
        let mut body = mem::take(&mut self.buffers.body);
        let spilled = self.encode(new.stored, MAX_CELL - new.key.len() - Stamp::ROW_LEN, &mut body)?;
        let outcome = self.write(PRIMARY, new.key, Change::Put { body: &body, spilled }, expect)?;
        self.buffers.body = body;
        match expect {
            _ if outcome.written => Ok(outcome.found),
            Expect::Absent => Err(self.duplicate(PRIMARY, new.key)),
            _ => Err(self.table.no_such_row(new.key)),
        }
    }

    /// Replaces `body` with one of at most `budget` bytes. Returns whether that is only a reference to the real one.
    fn encode(&mut self, fields: &[Field<'_>], budget: usize, body: &mut Vec<u8>) -> Result<bool> {
        let (table, system, trx) = (self.table, self.system, &mut self.session.trx);
        let mut store =
            |bytes: &[u8]| Ok(LongRef { page: trx.create_blob(system, table.rows(), bytes)?, len: bytes.len() as u32 });
        body.clear();
        table.schema.encode_body(fields, budget, body, &mut store)?;
        let spills = body.len() > budget;
        if spills {
            *body = store(body)?.to_bytes().into();
        }
        Ok(spills)
    }

    /// Lends the row in the `replaced` buffer, with the long values of its keys. Returns where a spilled body was.
    pub(super) fn with_replaced_row(
        &mut self,
        found: Found,
        work: impl FnOnce(&mut Self, RowRef<'_>) -> Result<()>,
    ) -> Result<Option<PageNo>> {
        let (table, mut row) = (self.table, self.buffers.old_rows.pop().unwrap_or_default());
        mem::swap(&mut row.cell, &mut self.buffers.replaced);
        let is_keyed = |column| table.schema.indexes().iter().any(|index| index.columns().contains(&column));
        let spill = row.fetch_if_needed(&self.system.store, table, found, &is_keyed)?;
        work(self, row.borrow(table))?;
        self.buffers.old_rows.push(row);
        Ok(spill)
    }

    /// Brings the secondary indexes, the long values and the children into line with a row that has just been written.
    fn follow_up(&mut self, old: Option<(&[u8], Found)>, new: Option<NewRow<'_>>) -> Result<()> {
        self.session.note_written(self.table);
        let Some((key, old)) = old else { return self.reindex(None, new) };
        let spill = self.with_replaced_row(old, |this, old| {
            this.reindex(Some((key, old)), new)?;
            this.retire_long_values(old, new)?;
            this.follow_children(old, new)
        })?;
        spill.map_or(Ok(()), |page| self.session.trx.retire_blob(self.system, self.table.rows(), page))
    }

    fn reindex(&mut self, old: Option<(&[u8], RowRef<'_>)>, new: Option<NewRow<'_>>) -> Result<()> {
        let (table, mut old_key, mut new_key) = (self.table, KeyBuf::new(), KeyBuf::new());
        for index in PRIMARY + 1..table.trees.len() {
            let columns = table.schema.indexes()[index].columns();
            if old.zip(new).is_some_and(|((primary, old), new)| primary == new.key && new.keeps(old, columns)) {
                continue;
            }
            let unique_len =
                new.map(|new| table.schema.row_key(index, new.keyed, new.key, &mut new_key)).transpose()?;
            let expect_written = |outcome: Outcome| match outcome.written {
                true => Ok(()),
                false => {
                    Err(table.corrupt_index(index, outcome.leaf, Malformed("the index does not agree with its table")))
                }
            };
            if let Some((primary, old)) = old {
                old.key_in(index, primary, &mut old_key)?;
                expect_written(self.write(index, &old_key, Change::Delete, Expect::Present)?)?;
            }
            match unique_len {
                Some(Some(len)) => expect_written(self.add_unique(index, &new_key, len)?)?,
                Some(None) => expect_written(self.write(index, &new_key, Change::ADD_ENTRY, Expect::Absent)?)?,
                None => {}
            }
        }
        Ok(())
    }

    fn retire_long_values(&mut self, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        if !TableSchema::has_long(old.body()) {
            return Ok(());
        }
        for column in 0..self.table.schema.column_count() {
            if let field @ Field::Long(long) = old.field(column)?
                && new.is_none_or(|new| new.stored[column] != field)
            {
                self.session.trx.retire_blob(self.system, self.table.rows(), long.page)?;
            }
        }
        Ok(())
    }
}
