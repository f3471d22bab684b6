//! The typed calls that lock and change rows.

use super::binding::{Access, handle_of};
use super::constants::{AsColumn, Index};
use super::key::{AsField, Key};
use super::lookup::Lookup;
use super::rows::Rows;
use super::table::{KEY, KeyOf, Keyed, Projection, Table};
use crate::base::error::{Error, Result};
use crate::db::reader::AsSource;
use crate::db::table::TableHandle;
use crate::db::transaction::Txn;
use crate::schema::value::{ToValue, ValueRef, Values};
use crate::table::version::RowVersion;
use crate::table::write::Expect;
use crate::txn::lock::LockMode;

/// A write locks its row until the transaction ends. It waits if another transaction has, so it can fail with a
/// [deadlock](Error::Deadlock), a [timeout](Error::LockTimeout) or a [write conflict](Error::WriteConflict).
///
/// A stored column that the struct lacks keeps its value, or gets its default in a new row.
impl Txn {
    /// Locks a row, and reads its newest version. Nobody else can then change it before the transaction ends.
    ///
    /// At repeatable read and serializable, a key that has no row has its gap locked, so nobody else can insert it.
    pub fn get_for_update<R: Projection>(&self, key: impl Key<KeyOf<R>>) -> Result<Option<R>> {
        Lookup::new(self.source()).locking(LockMode::Exclusive).get(key.key_values())
    }

    /// Like [`get_for_update`](Self::get_for_update), but others can lock the row as shared too.
    pub fn get_for_share<R: Projection>(&self, key: impl Key<KeyOf<R>>) -> Result<Option<R>> {
        Lookup::new(self.source()).locking(LockMode::Shared).get(key.key_values())
    }

    /// Like [`get_by`](Self::get_by), with the lock of [`get_for_update`](Self::get_for_update).
    pub fn get_by_for_update<T: Table, K, P, F>(
        &self,
        index: Index<T, K, P, F>,
        key: impl Key<K>,
    ) -> Result<Option<T>> {
        Lookup::new(self.source()).in_index(index.number()).locking(LockMode::Exclusive).get(key.key_values())
    }

    /// Like [`get_by`](Self::get_by), with the lock of [`get_for_share`](Self::get_for_share).
    pub fn get_by_for_share<T: Table, K, P, F>(&self, index: Index<T, K, P, F>, key: impl Key<K>) -> Result<Option<T>> {
        Lookup::new(self.source()).in_index(index.number()).locking(LockMode::Shared).get(key.key_values())
    }

    /// Adds a row, and returns its key. A `#[key(auto)]` field that is [`auto()`](crate::auto) is generated.
    ///
    /// It fails with [`Error::Duplicate`] if the key, or the row's value in a unique index, is taken.
    #[inline]
    pub fn insert<T: Table>(&self, row: &T) -> Result<T::Key> {
        self.0.note_adding();
        with_new_values(row, |values| {
            self.write::<T, _>(|rows| {
                let generated = rows.put(values, Expect::Absent)?;
                T::key_from(values, generated)
            })
        })
    }

    /// Replaces the row that has this one's key. It fails with [`Error::NoSuchRow`] if there is none.
    #[inline]
    pub fn update<T: Keyed>(&self, row: &T) -> Result<()> {
        row.with_values(|values| self.write::<T, _>(|rows| rows.put_by_key(T::SHAPE, values, Expect::Present)))
    }

    /// Replaces the row that has this one's key, or inserts it. A clash in any other index is a duplicate.
    #[inline]
    pub fn upsert<T: Keyed>(&self, row: &T) -> Result<()> {
        self.0.note_adding();
        with_new_values(row, |values| {
            let attempt = || self.write::<T, _>(|rows| rows.put_by_key(T::SHAPE, values, Expect::Either));
            match attempt() {
                // Through an index, another transaction can insert the key after it was found missing. That row is
                // now locked, so it is there for the second attempt.
                Err(error) if T::SHAPE.is_promoted && error.is_duplicate(T::PRIMARY) => attempt(),
                result => result,
            }
        })
    }

    /// Locks an existing row, lets `change` edit it, even its key, and writes it back.
    ///
    /// It fails with [`Error::NoSuchRow`] if there is none.
    pub fn modify<T: Table>(&self, key: impl Key<T::Key>, change: impl FnOnce(&mut T)) -> Result<()> {
        self.try_modify(key, |row| {
            change(row);
            Ok(())
        })
    }

    /// Like [`modify`](Self::modify), and returns what `change` does. After an `Err` the row is locked but unchanged.
    pub fn try_modify<T: Table, V, E: From<Error>>(
        &self,
        key: impl Key<T::Key>,
        change: impl FnOnce(&mut T) -> Result<V, E>,
    ) -> Result<V, E> {
        let (primary, mut row) = self.write_at::<T, _>(&key, |rows, key| {
            let primary = rows.require(key)?;
            let row = rows.get_locked(&primary)?.ok_or_else(|| rows.no_such_row(key))?;
            Ok((primary, row))
        })?;
        let result = self.0.run_callers(|| change(&mut row))?;
        row.with_values(|values| self.write::<T, _>(|rows| rows.replace(&primary, values)))?;
        Ok(result)
    }

    /// Changes one column of an existing row, even of its key. Long values in the others are not rewritten.
    ///
    /// The column is a field's constant, as in `tx.set("tea", Stock::ON_HAND, 5)`.
    pub fn set<C: AsColumn>(
        &self,
        key: impl Key<<C::Table as Table>::Key>,
        column: C,
        value: impl AsField<C::Field>,
    ) -> Result<()> {
        let value = value.to_stored().map_err(|unfit| C::Table::SHAPE.unstorable(column.field(), unfit))?;
        self.write_at::<C::Table, _>(&key, |rows, key| rows.set(key, column.field(), value.to_value()))
    }

    /// Deletes the row with this key, and returns whether there was one.
    pub fn delete<T: Table>(&self, key: impl Key<T::Key>) -> Result<bool> {
        self.write_at::<T, _>(&key, |rows, key| rows.delete(key))
    }

    /// Like [`update`](Self::update), if the row still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn update_if<T: Keyed>(&self, row: &T, version: RowVersion) -> Result<()> {
        row.with_values(|values| {
            self.write::<T, _>(|rows| {
                let primary = rows.require_version(&T::SHAPE.key_in(values), version)?;
                rows.replace(&primary, values)
            })
        })
    }

    /// Deletes a row if it still has `version`. Otherwise it fails with [`Error::RowChanged`].
    pub fn delete_if<T: Table>(&self, key: impl Key<T::Key>, version: RowVersion) -> Result<()> {
        self.write_at::<T, _>(&key, |rows, key| {
            let primary = rows.require_version(key, version)?;
            rows.writer.delete(&primary).map(drop)
        })
    }

    /// Removes every row at once, as [`truncate_table`](Self::truncate_table) does.
    pub fn truncate<T: Table>(&self) -> Result<()> {
        self.truncate_table(T::TABLE_NAME)
    }

    /// Locks the whole table until the transaction ends. Plain reads below serializable never wait for this.
    pub fn lock_table<T: Table>(&self, mode: LockMode) -> Result<()> {
        self.handle::<T>().lock(self, mode)
    }

    #[inline(always)]
    pub(super) fn handle<T: Table>(&self) -> &TableHandle {
        handle_of::<T>(self.source().db())
    }

    #[inline]
    fn write<T: Table, V>(&self, mut work: impl FnMut(&mut Rows<'_, '_>) -> Result<V>) -> Result<V> {
        let mut result = None;
        Rows::with(&self.0, Access::of::<T>(self.source().db()), &mut |rows| work(rows).map(|it| result = Some(it)))?;
        Ok(result.expect("a call that succeeds has done its work"))
    }

    #[inline(always)]
    fn write_at<T: Table, V>(
        &self,
        key: &impl Key<T::Key>,
        mut work: impl FnMut(&mut Rows<'_, '_>, &[ValueRef<'_>]) -> Result<V>,
    ) -> Result<V> {
        let key = key.key_values().map_err(|unfit| T::SHAPE.unsearchable(KEY, unfit))?;
        key.with_values(|key| self.write::<T, _>(|rows| work(rows, key)))
    }
}

/// Lends the values of a row that may be new, with a request for a key in place of `auto()`.
#[inline(always)]
pub(super) fn with_new_values<T: Table, V>(row: &T, work: impl FnOnce(&[ValueRef<'_>]) -> Result<V>) -> Result<V> {
    row.with_values(|values| {
        if let Some(field) = T::SHAPE.auto
            && let ValueRef::Int(0) = values[field]
        {
            values[field] = ValueRef::Auto;
        }
        work(values)
    })
}
