//! What derived code calls. None of it is part of the API.

use super::constants::Index;
use super::field::{Auto, Field, Storable, Unfit};
use super::key::AsField;
pub use super::table::Shape;
use super::table::{KEY, RowId, Table, unstorable};
use crate::base::error::{Error, Result};
use crate::schema::catalog::{ColumnDef, ForeignKey};
use crate::schema::value::{ToValue, Type, Value, ValueRef};

pub const fn require_auto<F: Auto>() {}

pub const fn is_optional<F: Storable>() -> bool {
    F::NULLABLE
}

pub const fn is_required<F: Storable>() -> bool {
    !F::NULLABLE
}

pub const fn is_text<F: Storable>() -> bool {
    matches!(F::COLUMN_TYPE, Type::Text { .. })
}

pub const fn has_length<F: Storable>() -> bool {
    matches!(F::COLUMN_TYPE, Type::Text { .. } | Type::Bytes { .. })
}

pub const fn is_decimal<F: Storable>() -> bool {
    matches!(F::COLUMN_TYPE, Type::Decimal { .. })
}

pub fn column<T: Table, F: Storable>(
    field: usize,
    max_len: Option<u32>,
    precision: Option<u8>,
    scale: Option<u8>,
) -> ColumnDef {
    let ty = match (F::COLUMN_TYPE, max_len) {
        (Type::Text { .. }, Some(max)) => Type::text(max),
        (Type::Bytes { .. }, Some(max)) => Type::bytes(max),
        // As in SQL, a precision alone means whole numbers.
        (Type::Decimal { precision: usual, scale: usual_scale }, _) => {
            Type::decimal(precision.unwrap_or(usual), scale.unwrap_or(precision.map_or(usual_scale, |_| 0)))
        }
        (ty, _) => ty,
    };
    let column = ColumnDef::new(T::SHAPE.columns[field].0, ty);
    let column = if F::NULLABLE { column.nullable() } else { column };
    if F::NAMES.is_empty() { column } else { column.variants(F::NAMES.iter().copied()) }
}

pub fn with_default<T: Table, F>(column: ColumnDef, value: impl AsField<F>) -> Result<ColumnDef> {
    let refuse = |unfit: Unfit| Error::InvalidDefinition {
        table: T::TABLE_NAME.into(),
        reason: format!("the default of column {:?} cannot be stored: {unfit}", column.name()),
    };
    let value = Value::from(value.to_stored().map_err(refuse)?.to_value());
    Ok(if value.is_null() { column } else { column.default(value) })
}

/// The types of a foreign key's fields, if they can refer to a key of type `K`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot refer to a key of type `{K}`",
    label = "not the type of the parent's key, or an `Option` of it"
)]
pub trait RefersTo<K> {}

#[diagnostic::do_not_recommend]
impl<F: Storable> RefersTo<F> for F {}
#[diagnostic::do_not_recommend]
impl<F: Field> RefersTo<F> for Option<F> {}
#[diagnostic::do_not_recommend]
impl<F: Field> RefersTo<Option<F>> for F {}

macro_rules! tuples {
    ($F:ident $K:ident) => {};
    ($F:ident $K:ident $($G:ident $L:ident)+) => {
        #[diagnostic::do_not_recommend]
        impl<$K, $($L,)+ $F: RefersTo<$K>, $($G: RefersTo<$L>),+> RefersTo<($K, $($L),+)> for ($F, $($G),+) {}
        tuples!($($G $L)+);
    };
}

tuples!(A KA B KB C KC D KD E KE F KF G KG H KH I KI J KJ K KK L KL M KM N KN O KO P KP);

pub fn foreign_key<F: RefersTo<K>, T: Table, K, P, C>(
    name: &str,
    columns: &[&str],
    to: Index<T, K, P, C>,
) -> ForeignKey {
    let key = ForeignKey::new(name, columns, T::TABLE_NAME);
    // A stored table may be older than the unique index that is its struct's key, and so be keyed otherwise.
    if to.number() == KEY && !T::SHAPE.is_promoted {
        return key;
    }
    key.references(T::SHAPE.indexes[to.number()].1.iter().map(|&field| T::SHAPE.columns[field].0))
}

#[inline(always)]
pub fn store<T: Table, F: Storable>(field: usize, value: &F::Value) -> Result<impl ToValue> {
    F::encode(value).map_err(|unfit| unstorable::<T>(field, unfit))
}

#[inline(always)]
pub fn key_part<T: Table, F: Storable>(
    field: usize,
    values: &[ValueRef<'_>],
    generated: Option<u64>,
) -> Result<F::Value> {
    let value = match (values[field], generated) {
        (ValueRef::Auto, Some(number)) => ValueRef::Int(number.into()),
        (value, _) => value,
    };
    F::decode(value).map_err(|unfit| unreadable_key::<T>(field, value, unfit))
}

#[cold]
fn unreadable_key<T: Table>(field: usize, value: ValueRef<'_>, unfit: Unfit) -> Error {
    let (table, column) = (T::TABLE_NAME.into(), T::SHAPE.columns[field].0.into());
    Error::InvalidValue { table, column, reason: format!("the new key {value} does not fit its field: {unfit}") }
}

#[inline(always)]
pub fn row_id<T: Table>(generated: Option<u64>) -> Result<RowId> {
    Ok(RowId(generated.expect("the key's route shows that the table has row ids")))
}
