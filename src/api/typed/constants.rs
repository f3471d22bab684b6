//! The types of the constants that name a struct's columns and indexes.

use std::fmt;
use std::marker::PhantomData;

use super::field::Storable;
use super::table::{KEY, Table};
use crate::db::index::AnyIndex;

/// A column of table `T`, whose field is an `F`. `#[derive(Table)]` gives the field `on_hand` the constant `ON_HAND`.
pub struct Column<T, F> {
    field: usize,
    types: PhantomData<fn(T, F)>,
}

/// An index of table `T`. `#[derive(Table)]` gives each one a constant.
///
/// `K` is the type of a key in it. `P` is the tuple of its columns' types and then the primary key's, which is what a
/// scan's bounds can cover. If a field has the same constant, this stands for that column too, and `F` is its type.
pub struct Index<T, K, P, F = ()> {
    number: usize,
    column: Column<T, F>,
    types: PhantomData<fn(K, P)>,
}

/// The constant of a field: a [`Column`], or an [`Index`] of the same name.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the constant of a field")]
pub trait AsColumn: Copy {
    /// The table's struct.
    type Table: Table;
    /// The field's type.
    type Field: Storable;

    #[doc(hidden)]
    fn field(self) -> usize;
}

impl<T, F> Column<T, F> {
    #[doc(hidden)]
    pub const fn new(field: usize) -> Self {
        Column { field, types: PhantomData }
    }

    #[doc(hidden)]
    pub const fn field_number(self) -> usize {
        self.field
    }
}

impl<T, K, P, F> Index<T, K, P, F> {
    #[doc(hidden)]
    pub const fn new(number: usize, field: usize) -> Self {
        Index { number, column: Column::new(field), types: PhantomData }
    }

    #[doc(hidden)]
    pub const fn field_number(self) -> usize {
        self.column.field
    }

    #[inline(always)]
    pub(super) fn number(self) -> usize {
        self.number
    }
}

impl<T: Table, F> Column<T, F> {
    /// The column's name in the database.
    pub fn name(self) -> &'static str {
        T::SHAPE.columns[self.field].0
    }
}

impl<T: Table, K, P, F> Index<T, K, P, F> {
    /// The index's name in the database.
    pub fn name(self) -> &'static str {
        T::SHAPE.indexes[self.number].0
    }
}

impl<T: Table, F: Storable> AsColumn for Column<T, F> {
    type Table = T;
    type Field = F;

    #[inline(always)]
    fn field(self) -> usize {
        self.field
    }
}

impl<T: Table, K, P, F: Storable> AsColumn for Index<T, K, P, F> {
    type Table = T;
    type Field = F;

    #[inline(always)]
    fn field(self) -> usize {
        self.column.field
    }
}

impl<T: Table, K, P, F> AnyIndex for Index<T, K, P, F> {
    fn is_named(&self, table: &str, index: &str) -> bool {
        table == T::TABLE_NAME && (index == self.name() || self.number == KEY && index == "primary")
    }
}

/// Deriving these would ask the same of the type parameters.
macro_rules! common_traits {
    ($($name:ident<T, $($parameter:ident),+>),+) => {$(
        impl<T, $($parameter),+> Copy for $name<T, $($parameter),+> {}

        impl<T, $($parameter),+> Clone for $name<T, $($parameter),+> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: Table, $($parameter),+> fmt::Debug for $name<T, $($parameter),+> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("table", &T::TABLE_NAME).field("name", &self.name()).finish()
            }
        }
    )+};
}

common_traits!(Column<T, F>, Index<T, K, P, F>);
