//! A stored row, read through a struct's columns.

use std::fmt;
use std::marker::PhantomData;

use super::binding::{Binding, LEFT_OUT};
use super::constants::AsColumn;
use super::field::{Lend, Storable, Unfit, read_as};
use super::table::{Projection, RowId, Shape, Table};
use crate::base::error::Result;
use crate::schema::value::{Type, ValueRef};
use crate::table::row::RowRef;
use crate::table::version::RowVersion;

/// A row of table `T` that is borrowed from a scan. It holds no latch, and decodes a column only when asked.
pub struct TypedRef<'a, T> {
    row: RowRef<'a>,
    positions: &'a [usize],
    table: PhantomData<fn(T)>,
}

impl<'a, T: Table> TypedRef<'a, T> {
    #[inline(always)]
    pub(super) fn new(row: RowRef<'a>, binding: &'a Binding) -> Self {
        TypedRef { row, positions: &binding.positions, table: PhantomData }
    }

    /// One field, by its constant.
    ///
    /// # Errors
    ///
    /// If the scan's projection lacks the field, or the field's type cannot hold the stored value.
    #[inline(always)]
    pub fn get<C: AsColumn<Table = T>>(&self, column: C) -> Result<<C::Field as Storable>::Value> {
        self.read(column.field(), C::Field::COLUMN_TYPE, C::Field::decode)
    }

    /// Like [`get`](Self::get), but borrows text or bytes from the row, and so allocates nothing.
    #[inline(always)]
    pub fn get_ref<C: AsColumn<Table = T, Field: Lend>>(&self, column: C) -> Result<<C::Field as Lend>::Ref<'a>> {
        self.read(column.field(), C::Field::COLUMN_TYPE, read_as)
    }

    /// Like [`get`](Self::get), into memory that `field` already owns.
    #[inline(always)]
    pub fn get_into<C: AsColumn<Table = T>>(&self, column: C, field: &mut <C::Field as Storable>::Value) -> Result<()> {
        self.read(column.field(), C::Field::COLUMN_TYPE, |value| C::Field::decode_into(value, field))
    }

    /// The whole struct, or any projection whose fields the scan reads.
    #[inline]
    pub fn to_row<R: Projection<Table = T>>(&self) -> Result<R> {
        R::read_row(self)
    }

    /// The row's version, for [`Txn::update_if`](crate::Txn::update_if) or [`delete_if`](crate::Txn::delete_if).
    ///
    /// # Errors
    ///
    /// If the row came from an index alone, in a scan of only that index's columns.
    pub fn version(&self) -> Result<RowVersion> {
        self.row.version()
    }

    /// The key of a row that has none among its fields.
    pub fn row_id(&self) -> Result<RowId>
    where
        T: Table<Key = RowId>,
    {
        self.row.row_id().map(RowId)
    }

    /// Reads a field, whose column is likely to be of type `ty`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn read<V>(
        &self,
        field: usize,
        ty: Type,
        mut decode: impl FnMut(ValueRef<'a>) -> Result<V, Unfit>,
    ) -> Result<V> {
        let (row, position) = (self.row, self.positions[field]);
        if let Some(value) = row.table.schema.usual_field(row.body(), position, ty)
            && let Ok(decoded) = decode(value)
        {
            return Ok(decoded);
        }
        // Returning the call's result as it is would make the usual value go through memory too.
        let decoded = read_unusual(row, position, T::SHAPE, field, decode)?;
        Ok(decoded)
    }
}

#[inline(never)]
fn read_unusual<'a, V>(
    row: RowRef<'a>,
    position: usize,
    shape: &Shape,
    field: usize,
    decode: impl FnOnce(ValueRef<'a>) -> Result<V, Unfit>,
) -> Result<V> {
    let value = value_at(row, position, shape, field)?;
    decode(value).map_err(|unfit| shape.refuse(&[field], format!("its field cannot be {value}: {unfit}")))
}

fn value_at<'a>(row: RowRef<'a>, position: usize, shape: &Shape, field: usize) -> Result<ValueRef<'a>> {
    match position {
        LEFT_OUT => Err(shape.refuse(&[field], "it is not in the scan's projection".into())),
        position => row.value(position),
    }
}

impl<T> fmt::Debug for TypedRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.row.fmt(f)
    }
}
