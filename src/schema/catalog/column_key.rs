//! The ways in which a caller names a column.

use super::TableSchema;
use crate::base::error::{Error, Result};

/// A column's name, or its position from 0. This trait is sealed.
#[expect(private_bounds, reason = "the supertrait seals this one, and keeps its method within the crate")]
pub trait ColumnKey: Position {}

/// What a [`ColumnKey`] can do. A `ColumnKey` bound brings it into scope.
pub(crate) trait Position {
    /// The column's position in `table`, or `Error::NoSuchColumn`.
    fn position(&self, table: &TableSchema) -> Result<usize>;
}

// `usize` must stay the only integer here, so that an unsuffixed literal is inferred.
impl ColumnKey for usize {}
impl ColumnKey for str {}
impl ColumnKey for String {}
impl<T: ColumnKey + ?Sized> ColumnKey for &T {}

impl Position for usize {
    #[inline]
    fn position(&self, table: &TableSchema) -> Result<usize> {
        if *self < table.column_count() { Ok(*self) } else { Err(no_such_column(table, self)) }
    }
}

impl Position for str {
    #[inline]
    fn position(&self, table: &TableSchema) -> Result<usize> {
        table.positions.get(self).copied().ok_or_else(|| no_such_column(table, &self))
    }
}

impl Position for String {
    #[inline]
    fn position(&self, table: &TableSchema) -> Result<usize> {
        self.as_str().position(table)
    }
}

impl<T: Position + ?Sized> Position for &T {
    #[inline]
    fn position(&self, table: &TableSchema) -> Result<usize> {
        T::position(self, table)
    }
}

#[cold]
fn no_such_column(table: &TableSchema, column: &dyn ToString) -> Error {
    Error::NoSuchColumn { table: table.name().to_owned(), column: column.to_string() }
}
