//! Column types, their values, and conversions from and to Rust's types.

mod convert;
mod decimal;
mod list;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod uuid;
mod variants;

use std::fmt;

pub use convert::{FromValue, ToValue};
pub use decimal::Decimal;
pub use list::Values;
pub use time::{Date, Timestamp};
pub use types::Type;
pub use uuid::Uuid;
pub(crate) use variants::Variants;

use crate::base::error::Error;

/// The most characters or bytes of one value that a message shows.
const SHOWN: usize = 64;

/// One value, which borrows its text or bytes.
///
/// `Display` is meant for messages: it quotes text, and abridges long values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ValueRef<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of any width and sign.
    Int(i128),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// An exact decimal.
    Decimal(Decimal),
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// A day.
    Date(Date),
    /// An instant.
    Timestamp(Timestamp),
    /// A UUID.
    Uuid(Uuid),
    /// In a row being written: the next value of the auto-increment column. It is never stored.
    Auto,
    /// In a row being written: the column's default, or NULL if it has none. It is never stored.
    Default,
    /// In a row being written: what the row has already, or the default in a new row. It is never stored.
    Unchanged,
}

const _: () = assert!(size_of::<ValueRef<'_>>() <= 32);

/// One value, which owns its text or bytes. It displays as [`ValueRef`] does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of any width and sign.
    Int(i128),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// An exact decimal.
    Decimal(Decimal),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
    /// A day.
    Date(Date),
    /// An instant.
    Timestamp(Timestamp),
    /// A UUID.
    Uuid(Uuid),
    /// In a row being written: the next value of the auto-increment column. It is never stored.
    Auto,
    /// In a row being written: the column's default, or NULL if it has none. It is never stored.
    Default,
    /// In a row being written: what the row has already, or the default in a new row. It is never stored.
    Unchanged,
}

impl<'a> ValueRef<'a> {
    /// Whether this is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, ValueRef::Null)
    }

    /// Whether two values of one column are one key, as all NaNs are.
    #[inline]
    pub(crate) fn has_key_of(&self, other: &ValueRef<'_>) -> bool {
        match (*self, *other) {
            (ValueRef::F32(a), ValueRef::F32(b)) if a.is_nan() => b.is_nan(),
            (ValueRef::F64(a), ValueRef::F64(b)) if a.is_nan() => b.is_nan(),
            _ => self == other,
        }
    }

    /// The bytes of a text or bytes value.
    #[inline]
    pub(crate) fn variable_bytes(&self) -> Option<&'a [u8]> {
        match *self {
            ValueRef::Text(text) => Some(text.as_bytes()),
            ValueRef::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The kind of value, as a message names it.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            ValueRef::Null => "NULL",
            ValueRef::Bool(_) => "bool",
            ValueRef::Int(_) => "integer",
            ValueRef::F32(_) => "f32",
            ValueRef::F64(_) => "f64",
            ValueRef::Decimal(_) => "decimal",
            ValueRef::Text(_) => "text",
            ValueRef::Bytes(_) => "bytes",
            ValueRef::Date(_) => "date",
            ValueRef::Timestamp(_) => "timestamp",
            ValueRef::Uuid(_) => "uuid",
            ValueRef::Auto | ValueRef::Default | ValueRef::Unchanged => "marker",
        }
    }
}

impl Value {
    /// Borrows the value.
    #[inline]
    pub fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Value::Null => ValueRef::Null,
            Value::Bool(value) => ValueRef::Bool(*value),
            Value::Int(value) => ValueRef::Int(*value),
            Value::F32(value) => ValueRef::F32(*value),
            Value::F64(value) => ValueRef::F64(*value),
            Value::Decimal(value) => ValueRef::Decimal(*value),
            Value::Text(value) => ValueRef::Text(value),
            Value::Bytes(value) => ValueRef::Bytes(value),
            Value::Date(value) => ValueRef::Date(*value),
            Value::Timestamp(value) => ValueRef::Timestamp(*value),
            Value::Uuid(value) => ValueRef::Uuid(*value),
            Value::Auto => ValueRef::Auto,
            Value::Default => ValueRef::Default,
            Value::Unchanged => ValueRef::Unchanged,
        }
    }

    /// Borrows the value if it is of the kind of `ty`. For a constant `ty`, that is one comparison.
    #[inline(always)]
    pub(crate) fn as_kind_of(&self, ty: Type) -> Option<ValueRef<'_>> {
        Some(match (ty, self) {
            (_, Value::Int(value)) if ty.is_integer() => ValueRef::Int(*value),
            (Type::Bool, Value::Bool(value)) => ValueRef::Bool(*value),
            (Type::F32, Value::F32(value)) => ValueRef::F32(*value),
            (Type::F64, Value::F64(value)) => ValueRef::F64(*value),
            (Type::Decimal { .. }, Value::Decimal(value)) => ValueRef::Decimal(*value),
            (Type::Text { .. }, Value::Text(value)) => ValueRef::Text(value),
            (Type::Bytes { .. }, Value::Bytes(value)) => ValueRef::Bytes(value),
            (Type::Date, Value::Date(value)) => ValueRef::Date(*value),
            (Type::Timestamp, Value::Timestamp(value)) => ValueRef::Timestamp(*value),
            (Type::Uuid, Value::Uuid(value)) => ValueRef::Uuid(*value),
            _ => return None,
        })
    }

    /// Whether this is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }
}

impl From<ValueRef<'_>> for Value {
    #[inline]
    fn from(value: ValueRef<'_>) -> Value {
        match value {
            ValueRef::Null => Value::Null,
            ValueRef::Bool(value) => Value::Bool(value),
            ValueRef::Int(value) => Value::Int(value),
            ValueRef::F32(value) => Value::F32(value),
            ValueRef::F64(value) => Value::F64(value),
            ValueRef::Decimal(value) => Value::Decimal(value),
            ValueRef::Text(value) => Value::Text(value.to_owned()),
            ValueRef::Bytes(value) => Value::Bytes(value.to_owned()),
            ValueRef::Date(value) => Value::Date(value),
            ValueRef::Timestamp(value) => Value::Timestamp(value),
            ValueRef::Uuid(value) => Value::Uuid(value),
            ValueRef::Auto => Value::Auto,
            ValueRef::Default => Value::Default,
            ValueRef::Unchanged => Value::Unchanged,
        }
    }
}

impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        padded(f, |f| self.show(f))
    }
}

/// Writes what `show` does, to the width that the format asks for.
fn padded(f: &mut fmt::Formatter<'_>, show: impl Fn(&mut dyn fmt::Write) -> fmt::Result) -> fmt::Result {
    if f.width().is_none() || f.precision().is_some() {
        return show(f); // `pad` would take a precision as a length to cut to.
    }
    let mut text = String::new();
    show(&mut text)?;
    f.pad(&text)
}

impl ValueRef<'_> {
    fn show(&self, f: &mut dyn fmt::Write) -> fmt::Result {
        match *self {
            ValueRef::Null => f.write_str("NULL"),
            ValueRef::Bool(value) => write!(f, "{value}"),
            ValueRef::Int(value) => write!(f, "{value}"),
            ValueRef::F32(value) => write!(f, "{value:?}"),
            ValueRef::F64(value) => write!(f, "{value:?}"),
            ValueRef::Decimal(value) => write!(f, "{value}"),
            ValueRef::Text(text) => {
                let shown = abridge(text);
                write!(f, "{shown:?}")?;
                note_omission(f, shown.len(), text.len())
            }
            ValueRef::Bytes(bytes) => {
                f.write_str("0x")?;
                bytes.iter().take(SHOWN).try_for_each(|byte| write!(f, "{byte:02x}"))?;
                note_omission(f, SHOWN, bytes.len())
            }
            ValueRef::Date(value) => write!(f, "{value}"),
            ValueRef::Timestamp(value) => write!(f, "{value}"),
            ValueRef::Uuid(value) => write!(f, "{value}"),
            ValueRef::Auto => f.write_str("AUTO"),
            ValueRef::Default => f.write_str("DEFAULT"),
            ValueRef::Unchanged => f.write_str("UNCHANGED"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}

/// As much of `text` as a message shows.
fn abridge(text: &str) -> &str {
    text.char_indices().nth(SHOWN).map_or(text, |(end, _)| &text[..end])
}

fn note_omission(f: &mut dyn fmt::Write, shown: usize, len: usize) -> fmt::Result {
    if shown < len { write!(f, "... ({len} bytes)") } else { Ok(()) }
}

#[cold]
fn invalid_literal(what: &'static str, input: &str, reason: &'static str) -> Error {
    let shown = abridge(input);
    let omission = if shown.len() < input.len() { "..." } else { "" };
    Error::InvalidLiteral { what, input: format!("{shown}{omission}"), reason }
}
