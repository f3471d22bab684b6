//! Writing a row across all of its table's indexes.

use std::mem;

use super::Writer;
use super::entry::{Change, Expect};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::{Error, Result};
use crate::base::ids::PageNo;
use crate::base::limits::MAX_KEY_BYTES;
use crate::schema::catalog::TableSchema;
use crate::schema::row::{Field, Fields, LongRef};
use crate::schema::value::ValueRef;
use crate::storage::page::MAX_CELL;
use crate::table::open_table::PRIMARY;
use crate::table::row::{RowBuf, RowRef};
use crate::txn::lock::Mode;
use crate::txn::options::Isolation;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Found;

impl Writer<'_> {
    /// Inserts, updates or upserts a whole row, as `expect` says.
    pub fn put(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<()> {
        let (schema, mut fields, mut key) = (&self.table.schema, Fields::new(), KeyBuf::new());
        schema.admit_row(values, &mut fields)?;
        schema.row_key(PRIMARY, &fields, &[], &mut key)?;
        self.put_fields(&key, &fields, &fields, expect)
    }

    /// Writes the row that has `key`, which its `values` must have too.
    pub fn replace(&mut self, key: &[u8], values: &[ValueRef<'_>]) -> Result<()> {
        let mut fields = Fields::new();
        self.table.schema.admit_row(values, &mut fields)?;
        self.check_same_key(key, &fields)?;
        self.put_fields(key, &fields, &fields, Expect::Present)
    }

    /// Changes one column. The row's other long values are neither read nor written, unless they are part of a key.
    pub fn set(&mut self, key: &[u8], column: usize, value: ValueRef<'_>) -> Result<()> {
        let (table, value) = (self.table, Field::Value(self.table.schema.admit(column, value)?));
        let found = self.lock(key, false)?.ok_or_else(|| self.table.no_such_row(key))?;
        self.with_replaced_row(found, |this, old| {
            let mut stored = Fields::new();
            (0..table.schema.column_count())
                .try_for_each(|column| old.field(column).map(|field| stored.push(field)))?;
            let mut keyed = stored.clone();
            for &column in table.schema.indexes().iter().flat_map(|index| index.columns()) {
                if let Field::Long(_) = keyed[column] {
                    keyed[column] = Field::Value(old.value(column)?);
                }
            }
            (stored[column], keyed[column]) = (value, value);
            if table.schema.indexes()[PRIMARY].columns().contains(&column) {
                this.check_same_key(key, &keyed)?;
            }
            this.put_fields(key, &stored, &keyed, Expect::Present)
        })
        .map(drop)
    }

    /// Returns whether there was such a row.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        if key.len() > MAX_KEY_BYTES {
            return Ok(false);
        }
        let found = self.write(PRIMARY, key, Change::Delete, Expect::Present)?.found;
        found.map_or(Ok(false), |found| self.follow_up(key, Some(found), None).map(|()| true))
    }

    /// Locks a row exclusively, and reads its newest version into `row`. Returns whether there is one.
    pub fn get_for_update(&mut self, key: &[u8], row: &mut RowBuf) -> Result<bool> {
        let even_absent = self.session.trx.settings.isolation != Isolation::ReadCommitted;
        let Some(found) = self.lock(key, even_absent)? else { return Ok(false) };
        row.cell.set(&self.buffers.replaced);
        row.complete(&self.system.store, self.table, found).map(|()| true)
    }

    pub fn lock(&mut self, key: &[u8], even_absent: bool) -> Result<Option<Found>> {
        self.persist(PRIMARY, |this| this.try_lock(PRIMARY, key, Mode::Exclusive, even_absent))
    }

    fn check_same_key(&self, key: &[u8], fields: &[Field<'_>]) -> Result<()> {
        let mut new_key = KeyBuf::new();
        self.table.schema.row_key(PRIMARY, fields, &[], &mut new_key)?;
        let reason =
            || format!("a row of table {:?} cannot change its primary key; delete and insert it", self.table.name());
        if *new_key == *key { Ok(()) } else { Err(Error::misuse(reason())) }
    }

    /// `stored` may refer to long values that the row has already. `keyed` is the same row with those of its keys read.
    fn put_fields(&mut self, key: &[u8], stored: &[Field<'_>], keyed: &[Field<'_>], expect: Expect) -> Result<()> {
        let mut body = mem::take(&mut self.buffers.body);
        let spilled = self.encode(stored, MAX_CELL - key.len() - Stamp::ROW_LEN, &mut body)?;
        let outcome = self.write(PRIMARY, key, Change::Put { body: &body, spilled }, expect)?;
        self.buffers.body = body;
        match expect {
            _ if outcome.written => self.follow_up(key, outcome.found, Some(NewRow { stored, keyed })),
            Expect::Absent => Err(self.duplicate(PRIMARY, key)),
            _ => Err(self.table.no_such_row(key)),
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
    fn with_replaced_row(
        &mut self,
        found: Found,
        work: impl FnOnce(&mut Self, RowRef<'_>) -> Result<()>,
    ) -> Result<Option<PageNo>> {
        let (table, mut row) = (self.table, self.buffers.old_rows.pop().unwrap_or_default());
        mem::swap(&mut row.cell, &mut self.buffers.replaced);
        row.extras.leaf = found.leaf.0;
        let is_keyed = |column| table.schema.indexes().iter().any(|index| index.columns().contains(&column));
        let spill = if RowBuf::is_whole(found.stamp, &row.cell) {
            None
        } else {
            row.fetch(&self.system.store, table, found, &is_keyed)?
        };
        work(self, row.borrow(table))?;
        self.buffers.old_rows.push(row);
        Ok(spill)
    }

    /// Brings the secondary indexes and the long values into line with a row that has just been written.
    fn follow_up(&mut self, key: &[u8], old: Option<Found>, new: Option<NewRow<'_>>) -> Result<()> {
        self.session.note_written(self.table);
        let Some(old) = old else { return self.reindex(key, None, new) };
        let spill = self.with_replaced_row(old, |this, old| {
            this.reindex(key, Some(old), new)?;
            this.retire_long_values(old, new)
        })?;
        spill.map_or(Ok(()), |page| self.session.trx.retire_blob(self.system, self.table.rows(), page))
    }

    fn reindex(&mut self, primary: &[u8], old: Option<RowRef<'_>>, new: Option<NewRow<'_>>) -> Result<()> {
        let (table, mut old_key, mut new_key) = (self.table, KeyBuf::new(), KeyBuf::new());
        for index in PRIMARY + 1..table.trees.len() {
            if let (Some(old), Some(new)) = (old, new)
                && new.keeps(old, table.schema.indexes()[index].columns())
            {
                continue;
            }
            let unique_len =
                new.map(|new| table.schema.row_key(index, new.keyed, primary, &mut new_key)).transpose()?;
            let mut outcomes = [None, None];
            if let Some(old) = old {
                old.key_in(index, primary, &mut old_key)?;
                outcomes[0] = Some(self.write(index, &old_key, Change::Delete, Expect::Present)?);
            }
            outcomes[1] = match unique_len {
                Some(Some(len)) => Some(self.add_unique(index, &new_key, len)?),
                Some(None) => {
                    Some(self.write(index, &new_key, Change::Put { body: &[], spilled: false }, Expect::Absent)?)
                }
                None => None,
            };
            if let Some(refused) = outcomes.into_iter().flatten().find(|outcome| !outcome.written) {
                return Err(table.corrupt_index(
                    index,
                    refused.leaf,
                    Malformed("the index does not agree with its table"),
                ));
            }
        }
        Ok(())
    }

    fn retire_long_values(&mut self, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        if !TableSchema::has_long(old.body) {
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

#[derive(Clone, Copy)]
struct NewRow<'a> {
    stored: &'a [Field<'a>],
    keyed: &'a [Field<'a>],
}

impl NewRow<'_> {
    /// Whether `columns` are as they were. NaN counts as changed, which costs only a needless rewrite of its entry.
    fn keeps(&self, old: RowRef<'_>, columns: &[usize]) -> bool {
        columns.iter().all(|&column| old.value(column).is_ok_and(|value| Field::Value(value) == self.keyed[column]))
    }
}
