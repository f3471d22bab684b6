//! Checks values before they are stored. Excess is refused, never cut or rounded.

use super::{TableSchema, past_limit};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VALUE_BYTES;
use crate::schema::row::{Field, Fields};
use crate::schema::value::{Decimal, FromValue, Type, ValueRef};

/// Why a column cannot hold a value.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    WrongType,
    OutOfRange,
    Inexact,
    PastMaximum,
    PastLimit,
}

impl TableSchema {
    /// Checks one value for storing in `column`, and returns it as the column holds it.
    #[inline]
    pub fn admit<'a>(&self, column: usize, value: ValueRef<'a>) -> Result<ValueRef<'a>> {
        let def = &self.def.columns[column];
        if def.nullable && value.is_null() {
            return Ok(value);
        }
        convert(def.ty, value).map_err(|refusal| self.refuse(column, value, refusal))
    }

    /// Replaces `out` with the admitted `values` of a whole row.
    #[inline]
    pub fn admit_row<'a>(&self, values: &[ValueRef<'a>], out: &mut Fields<'a>) -> Result<()> {
        if values.len() != self.column_count() {
            return Err(self.wrong_count("a row".into(), self.column_count(), values.len()));
        }
        out.clear();
        out.reserve(values.len());
        for (column, &value) in values.iter().enumerate() {
            out.push(Field::Value(self.admit(column, value)?));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn wrong_count(&self, what: String, expected: usize, given: usize) -> Error {
        Error::ColumnCount { table: self.name().to_owned(), what, expected, given }
    }

    #[cold]
    pub(super) fn refuse(&self, column: usize, value: ValueRef<'_>, refusal: Refusal) -> Error {
        let (table, ty, column) = (self.name(), self.def.columns[column].ty, self.column_name(column));
        let len = value.variable_bytes().map_or(0, <[u8]>::len);
        let reason = match (refusal, value) {
            (Refusal::WrongType, ValueRef::Null) => "it does not allow NULL".to_owned(),
            (Refusal::WrongType, _) => format!("expected {ty}, but was given the {} {value}", value.kind()),
            (Refusal::OutOfRange, _) => format!("{value} is out of range for {ty}"),
            (Refusal::Inexact, _) => format!("{ty} cannot hold {value} exactly"),
            (Refusal::PastMaximum, ValueRef::Text(text)) => {
                format!("{} characters are too many for {ty}", text.chars().count())
            }
            (Refusal::PastMaximum, _) => format!("{len} bytes are too many for {ty}"),
            (Refusal::PastLimit, _) => {
                let what = format!("the length in bytes of a value for column {column:?} of table {table:?}");
                return past_limit(what, len, MAX_VALUE_BYTES);
            }
        };
        Error::InvalidValue { table: table.to_owned(), column: column.to_owned(), reason }
    }
}

#[inline]
fn convert(ty: Type, value: ValueRef<'_>) -> Result<ValueRef<'_>, Refusal> {
    match (ty, value) {
        (_, ValueRef::Int(_)) if ty.is_integer() => in_range(ty, value),
        (Type::Text { max_chars }, ValueRef::Text(text)) => {
            check_length(text.len(), max_chars, || text.chars().count()).map(|()| value)
        }
        (Type::Bytes { max_len }, ValueRef::Bytes(bytes)) => {
            check_length(bytes.len(), max_len, || bytes.len()).map(|()| value)
        }
        (Type::Decimal { scale, .. }, _) => {
            match Decimal::from_value(value).ok_or(Refusal::WrongType)?.floor_units(scale) {
                Some((units, true)) => in_range(ty, ValueRef::Decimal(Decimal::new(units, scale))),
                Some((_, false)) => Err(Refusal::Inexact),
                None => Err(Refusal::OutOfRange),
            }
        }
        (Type::F32, ValueRef::F64(_)) => f32::from_value(value).map(ValueRef::F32).ok_or(Refusal::Inexact),
        (Type::F64, ValueRef::F32(float)) => Ok(ValueRef::F64(float.into())),
        (Type::Bool, ValueRef::Bool(_))
        | (Type::F32, ValueRef::F32(_))
        | (Type::F64, ValueRef::F64(_))
        | (Type::Date, ValueRef::Date(_))
        | (Type::Timestamp, ValueRef::Timestamp(_))
        | (Type::Uuid, ValueRef::Uuid(_)) => Ok(value),
        _ => Err(Refusal::WrongType),
    }
}

#[inline]
fn in_range(ty: Type, value: ValueRef<'_>) -> Result<ValueRef<'_>, Refusal> {
    if ty.has_in_range(value) { Ok(value) } else { Err(Refusal::OutOfRange) }
}

/// `count` gives the length in the units of `max`. It is never more than `bytes`, and so is seldom needed.
#[inline]
fn check_length(bytes: usize, max: Option<u32>, count: impl FnOnce() -> usize) -> Result<(), Refusal> {
    match max {
        _ if bytes > MAX_VALUE_BYTES => Err(Refusal::PastLimit),
        Some(max) if bytes > max as usize && count() > max as usize => Err(Refusal::PastMaximum),
        _ => Ok(()),
    }
}
