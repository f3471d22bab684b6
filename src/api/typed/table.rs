//! The traits that `#[derive(Table)]` and `#[derive(Projection)]` implement.

use std::fmt;

use smallvec::SmallVec;

use super::constants::Index;
use super::field::{Field, Unfit};
use super::row::TypedRef;
use crate::base::error::{Error, Result};
use crate::schema::catalog::TableDef;
use crate::schema::value::{ToValue, Type, ValueRef};

/// A struct whose values are the rows of a table. [Derive](macro@crate::Table) it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a table", note = "put `#[derive(Table)]` on its struct")]
pub trait Table: Projection<Table = Self> {
    /// The type of the key's one field, a tuple of those of several, or [`RowId`].
    type Key;

    /// The same, but always a tuple.
    type KeyParts;

    /// The table's name in the database.
    const TABLE_NAME: &'static str = Self::SHAPE.name;

    /// The key as an index, for scans and for [`Error::is_duplicate`].
    const PRIMARY: Index<Self, Self::Key, Self::KeyParts> = Index::new(KEY, 0);

    /// What the struct declares, which [`Txn::create_table`](crate::Txn::create_table) takes.
    ///
    /// # Errors
    ///
    /// If a column's default cannot be stored.
    fn definition() -> Result<TableDef>;

    #[doc(hidden)]
    const SHAPE: &'static Shape;

    /// Lends every field's value, in the struct's order.
    #[doc(hidden)]
    fn with_values<R>(&self, work: impl FnOnce(&mut [ValueRef<'_>]) -> Result<R>) -> Result<R>;

    /// The key of a row that was inserted with `values`, and for which the engine has `generated` a number.
    #[doc(hidden)]
    fn key_from(values: &[ValueRef<'_>], generated: Option<u64>) -> Result<Self::Key>;
}

/// A struct of some of a table's fields, which can be read in place of the whole row.
/// [Derive](macro@crate::Projection) it. Every [`Table`] is a projection of itself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a table nor a projection of one",
    note = "put `#[derive(Table)]` or `#[derive(Projection)]` on its struct"
)]
pub trait Projection: Sized + 'static {
    /// The table's own struct.
    type Table: Table;

    #[doc(hidden)]
    const FIELD_NUMBERS: &'static [usize];
    #[doc(hidden)]
    fn read_row(row: &TypedRef<'_, Self::Table>) -> Result<Self>;
    #[doc(hidden)]
    fn reread_row(&mut self, row: &TypedRef<'_, Self::Table>) -> Result<()>;
}

/// The type of the key by which `R` is read.
pub(super) type KeyOf<R> = <<R as Projection>::Table as Table>::Key;

/// A [`Table`] whose key is among its fields, so that a row says which stored row it replaces.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no key among its fields",
    note = "mark a field with `#[key]`, or change a row by its `RowId` with `modify` or `set`"
)]
pub trait Keyed: Table {}

/// The key of a table with no `#[key]` and no unique index of required fields. Inserts generate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(pub u64);

impl Field for RowId {
    const TYPE: Type = Type::U64;

    #[inline]
    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(self.0)
    }

    #[inline]
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        u64::load(value).map(RowId)
    }
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number of the key among a struct's indexes.
pub(super) const KEY: usize = 0;

/// What a struct says that matters to its calls. Fields and indexes are numbered by their places here.
pub struct Shape {
    /// The table's name.
    pub name: &'static str,
    /// Each field's column.
    pub columns: &'static [(&'static str, Type)],
    /// Each index's name and fields. The first is the key, which has no fields if it is a row id.
    pub indexes: &'static [(&'static str, &'static [usize])],
    /// The field that is `#[key(auto)]`.
    pub auto: Option<usize>,
    /// The key is a unique index, for want of a `#[key]`.
    pub is_promoted: bool,
}

impl Shape {
    /// The key among a struct's values.
    pub(super) fn key_in<'a>(&self, values: &[ValueRef<'a>]) -> SmallVec<[ValueRef<'a>; 4]> {
        self.indexes[KEY].1.iter().map(|&field| values[field]).collect()
    }

    /// The error for a value of these fields.
    #[cold]
    pub(super) fn refuse(&self, fields: &[usize], reason: String) -> Error {
        let column = Vec::from_iter(fields.iter().map(|&field| self.columns[field].0)).join(", ");
        Error::InvalidValue { table: self.name.into(), column, reason }
    }

    /// The error for a field's value that cannot be stored.
    #[cold]
    pub fn unstorable(&self, field: usize, unfit: Unfit) -> Error {
        self.refuse(&[field], format!("the value cannot be stored: {unfit}"))
    }

    #[cold]
    pub(super) fn unsearchable(&self, index: usize, unfit: Unfit) -> Error {
        self.refuse(self.indexes[index].1, format!("no row can have the value that is looked for: {unfit}"))
    }
}
