//! One call's access to a table's rows, in a struct's terms.
//!
//! A struct's key is usually the stored primary key. But if the struct has gained its first unique index since the
//! table was made, the rows still have hidden ids, and the key leads to those through the index.

use super::binding::{Access, Binding};
use super::lookup::with_buffer;
use super::row::TypedRef;
use super::table::{KEY, Shape, Table};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::db::index::lock_first;
use crate::db::transaction::Inner;
use crate::schema::value::ValueRef;
use crate::table::open_table::{PRIMARY, Table as StoredTable};
use crate::table::version::RowVersion;
use crate::table::write::{Expect, Writer};
use crate::txn::lock::LockMode;

/// In its methods, `values` are all of a struct's, `key` is a struct's key, and `primary` is an encoded stored one.
pub(super) struct Rows<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    binding: &'w Binding,
    table: &'w Arc<StoredTable>,
    /// The stored index of the struct's key.
    key_index: usize,
}

impl Rows<'_, '_> {
    /// Runs one call, which may write.
    pub fn with(txn: &Inner, access: Access<'_>, work: &mut dyn FnMut(&mut Rows<'_, '_>) -> Result<()>) -> Result<()> {
        access.handle.call(txn, LockMode::Exclusive, |writer| {
            let table = writer.table();
            let binding = (access.bind)(table)?;
            work(&mut Rows { writer, binding, table, key_index: binding.route(KEY)?.index })
        })
    }

    /// Returns the number that was generated for the row, if one was.
    pub fn put(&mut self, values: &[ValueRef<'_>], expect: Expect) -> Result<Option<u64>> {
        self.binding.as_row(values, |row| self.writer.put(row, expect))
    }

    /// Updates or upserts.
    pub fn put_by_key(&mut self, shape: &Shape, values: &[ValueRef<'_>], expect: Expect) -> Result<()> {
        if self.key_index == PRIMARY {
            return self.put(values, expect).map(drop);
        }
        let key = shape.key_in(values);
        match self.locate(&key)? {
            Some(primary) => self.replace(&primary, values),
            None if expect == Expect::Present => Err(self.no_such_row(&key)),
            None => self.put(values, Expect::Absent).map(drop),
        }
    }

    pub fn replace(&mut self, primary: &[u8], values: &[ValueRef<'_>]) -> Result<()> {
        self.binding.as_row(values, |row| self.writer.replace(primary, row))
    }

    /// The primary key that a row with `key` has, or would have if that is known without looking.
    pub fn locate(&mut self, key: &[ValueRef<'_>]) -> Result<Option<KeyBuf>> {
        let (schema, mut primary) = (&self.table.schema, KeyBuf::new());
        if self.key_index == PRIMARY {
            return schema.primary_key(key, &mut primary).map(|()| Some(primary));
        }
        let lock = |row: &mut _| lock_first(self.writer, self.key_index, key, LockMode::Exclusive, row);
        let entry = with_buffer(self.binding.columns.as_ref(), lock)?;
        Ok(entry.map(|entry| schema.primary_of(self.key_index, &entry).expect("the row was read by it").into()))
    }

    /// Like [`locate`](Self::locate), for a row that must exist.
    pub fn require(&mut self, key: &[ValueRef<'_>]) -> Result<KeyBuf> {
        self.locate(key)?.ok_or_else(|| self.no_such_row(key))
    }

    pub fn set(&mut self, key: &[ValueRef<'_>], field: usize, value: ValueRef<'_>) -> Result<()> {
        let primary = self.require(key)?;
        self.writer.set(&primary, self.binding.positions[field], value)
    }

    /// Returns whether there was such a row.
    pub fn delete(&mut self, key: &[ValueRef<'_>]) -> Result<bool> {
        self.locate(key)?.map_or(Ok(false), |primary| self.writer.delete(&primary))
    }

    pub fn get_locked<T: Table>(&mut self, primary: &[u8]) -> Result<Option<T>> {
        with_buffer(self.binding.columns.as_ref(), |row| {
            let found = self.writer.get_locked(primary, LockMode::Exclusive, row)?;
            found.then(|| TypedRef::new(row.borrow(self.table), self.binding).to_row()).transpose()
        })
    }

    /// Locks a row that still has `version`, and returns its primary key.
    pub fn require_version(&mut self, key: &[ValueRef<'_>], version: RowVersion) -> Result<KeyBuf> {
        let primary =
            self.locate(key)?.ok_or_else(|| Error::RowChanged { table: self.table.name(), key: show(key) })?;
        self.writer.require_version(&primary, version).map(|()| primary)
    }

    #[cold]
    pub fn no_such_row(&self, key: &[ValueRef<'_>]) -> Error {
        Error::NoSuchRow { table: self.table.name(), key: show(key) }
    }
}

fn show(key: &[ValueRef<'_>]) -> String {
    format!("({})", Vec::from_iter(key.iter().map(ValueRef::to_string)).join(", "))
}
