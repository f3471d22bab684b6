//! What derived code calls. None of it is part of the API.

use super::constants::Index;
use super::field::{Auto, Field, Storable, Unfit};
use super::key::AsField;
pub use super::table::Shape;
use super::table::{KEY, RowId, Table};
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

/// What a field's attributes say of its column's size.
pub struct Size {
    pub max_len: Option<u32>,
    pub precision: Option<u8>,
    pub scale: Option<u8>,
}

pub fn column(name: &str, ty: Type, size: Size, nullable: bool, variants: &[&str]) -> ColumnDef {
    let ty = match (ty, size.max_len) {
        (Type::Text { .. }, Some(max)) => Type::text(max),
        (Type::Bytes { .. }, Some(max)) => Type::bytes(max),
        // As in SQL, a precision alone means whole numbers.
        (Type::Decimal { precision, scale }, _) => Type::decimal(
            size.precision.unwrap_or(precision),
            size.scale.unwrap_or(size.precision.map_or(scale, |_| 0)),
        ),
        (ty, _) => ty,
    };
    let column = ColumnDef::new(name, ty);
    let column = if nullable { column.nullable() } else { column };
    if variants.is_empty() { column } else { column.variants(variants) }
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

/// The value that a field of the key has in a row that has just been inserted.
#[inline]
pub fn key_part<V>(
    shape: &Shape,
    field: usize,
    values: &[ValueRef<'_>],
    generated: Option<u64>,
    decode: impl FnOnce(ValueRef<'_>) -> Result<V, Unfit>,
) -> Result<V> {
    let value = match (values[field], generated) {
        (ValueRef::Auto, Some(number)) => ValueRef::Int(number.into()),
        (value, _) => value,
    };
    decode(value).map_err(|unfit| shape.refuse(&[field], format!("its field cannot be the new key {value}: {unfit}")))
}

#[inline]
pub fn row_id(generated: Option<u64>) -> RowId {
    RowId(generated.expect("the key's route shows that the table has row ids"))
}
