//! Checks values before they are stored. Excess is refused, never cut or rounded.

use super::{TableSchema, past_limit};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VALUE_BYTES;
use crate::schema::value::{Decimal, FromValue, Type, ValueRef, Variants};

const SHOWN_VARIANTS: usize = 16;

/// Why a column cannot hold a value.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    WrongType,
    OutOfRange,
    Inexact,
    NoVariant,
    PastMaximum,
    PastLimit,
}

impl TableSchema {
    /// Checks one value for storing in `column`, and returns it as the column holds it.
    #[inline]
    pub fn admit<'a>(&self, column: usize, value: ValueRef<'a>) -> Result<ValueRef<'a>> {
        let rule = &self.fields[column];
        if rule.nullable && value.is_null() {
            return Ok(value);
        }
        convert(rule.ty, rule.variants.as_deref(), value).map_err(|refusal| self.refuse(column, value, refusal))
    }

    /// Refuses a caller's row of `given` values, unless that is one for each column.
    #[inline]
    pub fn check_count(&self, given: usize) -> Result<()> {
        let expected = self.column_count();
        if given == expected { Ok(()) } else { Err(self.wrong_count("a row".into(), expected, given)) }
    }

    /// The column's default, or NULL if it has none and allows that.
    pub fn default_of(&self, column: usize) -> Result<ValueRef<'_>> {
        match self.def.columns.get(column).and_then(|def| def.default_value()) {
            Some(value) => Ok(value.as_ref()),
            None if self.fields[column].nullable => Ok(ValueRef::Null),
            None => {
                Err(self.invalid(column, "it needs a value, because it has no default and does not allow NULL".into()))
            }
        }
    }

    #[cold]
    pub(super) fn wrong_count(&self, what: String, expected: usize, given: usize) -> Error {
        Error::ColumnCount { table: self.name().to_owned(), what, expected, given }
    }

    #[cold]
    pub(super) fn refuse(&self, column: usize, value: ValueRef<'_>, refusal: Refusal) -> Error {
        if let (Refusal::PastLimit, Some(bytes)) = (refusal, value.variable_bytes()) {
            let (table, column) = (self.name(), self.column_name(column));
            let what = format!("the length in bytes of a value for column {column:?} of table {table:?}");
            return past_limit(what, bytes.len(), MAX_VALUE_BYTES);
        }
        let rule = &self.fields[column];
        self.invalid(column, refusal.explain(rule.ty, rule.variants.as_deref(), value))
    }

    #[cold]
    fn invalid(&self, column: usize, reason: String) -> Error {
        Error::InvalidValue { table: self.name().to_owned(), column: self.column_name(column).to_owned(), reason }
    }
}

impl Refusal {
    pub fn explain(self, ty: Type, variants: Option<&Variants>, value: ValueRef<'_>) -> String {
        match (self, value) {
            (_, ValueRef::Null) => "it does not allow NULL".to_owned(),
            (_, ValueRef::Auto) => "`Auto` is only for the auto-increment column of a row that is being written".into(),
            (_, ValueRef::Default | ValueRef::Unchanged) => {
                format!("`{value:?}` is only for a row that is being written")
            }
            (Refusal::WrongType, _) => format!("expected {ty}, but was given the {} {value}", value.kind()),
            (Refusal::OutOfRange, _) => format!("{value} is out of range for {ty}"),
            (Refusal::Inexact, _) => format!("{ty} cannot hold {value} exactly"),
            (Refusal::NoVariant, _) => {
                let names = variants.map_or(&[][..], Variants::names);
                let shown = &names[..names.len().min(SHOWN_VARIANTS)];
                let more = if shown.len() < names.len() { " and more" } else { "" };
                format!("{value} is not one of its variants, which are {shown:?}{more}")
            }
            (Refusal::PastMaximum, ValueRef::Text(text)) => {
                format!("{} characters are too many for {ty}", text.chars().count())
            }
            (Refusal::PastMaximum | Refusal::PastLimit, _) => {
                format!("{} bytes are too many for {ty}", value.variable_bytes().map_or(0, <[u8]>::len))
            }
        }
    }
}

/// `value`, which is not NULL, as a column of `ty` holds it.
#[inline(always)]
pub(super) fn convert<'a>(ty: Type, variants: Option<&Variants>, value: ValueRef<'a>) -> Result<ValueRef<'a>, Refusal> {
    match (ty, value) {
        (_, ValueRef::Int(_)) if ty.is_integer() => in_range(ty, value),
        (Type::Text { max_chars }, ValueRef::Text(text)) => match variants {
            Some(variants) => variants.rank(text).map(|_| value).ok_or(Refusal::NoVariant),
            None => check_length(text.len(), max_chars, || text.chars().count()).map(|()| value),
        },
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
