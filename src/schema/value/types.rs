//! The types that a column can have.

use std::fmt;
use std::mem::discriminant;
use std::ops::RangeInclusive;

use super::ValueRef;

/// A column's type. An index orders each type naturally, and text by its UTF-8 bytes.
///
/// A value is converted only where nothing is lost: between integers of any width and sign, from an integer or a decimal
/// of another scale to a decimal, and between `f32` and `f64`. Text is never parsed, and a float never becomes a decimal
/// or an integer. `None` is NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Bool,
    /// A signed 8-bit integer.
    I8,
    /// A signed 16-bit integer.
    I16,
    /// A signed 32-bit integer.
    I32,
    /// A signed 64-bit integer.
    I64,
    /// An unsigned 8-bit integer.
    U8,
    /// An unsigned 16-bit integer.
    U16,
    /// An unsigned 32-bit integer.
    U32,
    /// An unsigned 64-bit integer.
    U64,
    /// A 32-bit float. In a key, -0.0 equals 0.0, and all NaNs are equal and come after infinity.
    F32,
    /// A 64-bit float, ordered as [`Type::F32`] is.
    F64,
    /// An exact [`Decimal`](super::Decimal).
    Decimal {
        /// The most digits in all, from 1 to 38.
        precision: u8,
        /// How many of those digits come after the point.
        scale: u8,
    },
    /// UTF-8 text.
    Text {
        /// The most Unicode scalar values in one value.
        max_chars: Option<u32>,
    },
    /// Any bytes.
    Bytes {
        /// The most bytes in one value.
        max_len: Option<u32>,
    },
    /// A [`Date`](super::Date).
    Date,
    /// A [`Timestamp`](super::Timestamp).
    Timestamp,
    /// A [`Uuid`](super::Uuid).
    Uuid,
}

impl Type {
    /// Text with no maximum length of its own.
    pub const TEXT: Type = Type::Text { max_chars: None };
    /// Bytes with no maximum length of their own.
    pub const BYTES: Type = Type::Bytes { max_len: None };

    /// The most digits that always fit an `i128`.
    pub(crate) const MAX_PRECISION: u8 = 38;

    /// Text of at most `max_chars` characters.
    pub const fn text(max_chars: u32) -> Type {
        Type::Text { max_chars: Some(max_chars) }
    }

    /// At most `max_len` bytes.
    pub const fn bytes(max_len: u32) -> Type {
        Type::Bytes { max_len: Some(max_len) }
    }

    /// A decimal of at most `precision` digits, of which `scale` come after the point.
    pub const fn decimal(precision: u8, scale: u8) -> Type {
        Type::Decimal { precision, scale }
    }

    #[inline]
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::U8 | Type::U16 | Type::U32 | Type::U64)
    }

    /// Whether the two differ at most in their parameters.
    #[inline(always)]
    pub(crate) fn is_kind_of(self, other: Type) -> bool {
        discriminant(&self) == discriminant(&other)
    }

    /// The values of an integer type.
    pub(crate) fn integers(self) -> Option<RangeInclusive<i128>> {
        Some(match self {
            Type::I8 => i8::MIN.into()..=i8::MAX.into(),
            Type::I16 => i16::MIN.into()..=i16::MAX.into(),
            Type::I32 => i32::MIN.into()..=i32::MAX.into(),
            Type::I64 => i64::MIN.into()..=i64::MAX.into(),
            Type::U8 => 0..=u8::MAX.into(),
            Type::U16 => 0..=u16::MAX.into(),
            Type::U32 => 0..=u32::MAX.into(),
            Type::U64 => 0..=u64::MAX.into(),
            _ => return None,
        })
    }

    /// Whether `wider` is this type, or an integer, text or bytes type that holds all its values.
    pub(crate) fn widens_to(self, wider: Type) -> bool {
        match (self, wider) {
            (Type::Text { max_chars: old }, Type::Text { max_chars: new })
            | (Type::Bytes { max_len: old }, Type::Bytes { max_len: new }) => {
                new.is_none_or(|new| old.is_some_and(|old| old <= new))
            }
            _ => match self.integers().zip(wider.integers()) {
                Some((old, new)) => new.contains(old.start()) && new.contains(old.end()),
                None => self == wider,
            },
        }
    }

    /// Whether `value` is an integer or decimal within this type's range. A decimal must have the type's scale.
    #[inline]
    pub(crate) fn has_in_range(self, value: ValueRef<'_>) -> bool {
        match (self, value) {
            (Type::I8, ValueRef::Int(int)) => i8::try_from(int).is_ok(),
            (Type::I16, ValueRef::Int(int)) => i16::try_from(int).is_ok(),
            (Type::I32, ValueRef::Int(int)) => i32::try_from(int).is_ok(),
            (Type::I64, ValueRef::Int(int)) => i64::try_from(int).is_ok(),
            (Type::U8, ValueRef::Int(int)) => u8::try_from(int).is_ok(),
            (Type::U16, ValueRef::Int(int)) => u16::try_from(int).is_ok(),
            (Type::U32, ValueRef::Int(int)) => u32::try_from(int).is_ok(),
            (Type::U64, ValueRef::Int(int)) => u64::try_from(int).is_ok(),
            (Type::Decimal { precision, .. }, ValueRef::Decimal(decimal)) => decimal.fits(precision),
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Bool => "bool",
            Type::I8 => "i8",
            Type::I16 => "i16",
            Type::I32 => "i32",
            Type::I64 => "i64",
            Type::U8 => "u8",
            Type::U16 => "u16",
            Type::U32 => "u32",
            Type::U64 => "u64",
            Type::F32 => "f32",
            Type::F64 => "f64",
            Type::Decimal { precision, scale } => return write!(f, "decimal({precision}, {scale})"),
            Type::Text { max_chars: Some(max) } => return write!(f, "text({max})"),
            Type::Text { max_chars: None } => "text",
            Type::Bytes { max_len: Some(max) } => return write!(f, "bytes({max})"),
            Type::Bytes { max_len: None } => "bytes",
            Type::Date => "date",
            Type::Timestamp => "timestamp",
            Type::Uuid => "uuid",
        })
    }
}
