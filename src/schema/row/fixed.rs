//! Values of fixed width, which a row stores little-endian.

use crate::base::codec::Malformed;
use crate::schema::value::{Date, Decimal, Timestamp, Type, Uuid, ValueRef};

use super::CUT_SHORT;

/// The bytes that a value of `ty` takes, unless that varies.
#[inline(always)]
pub(super) fn width(ty: Type) -> Option<usize> {
    Some(match ty {
        Type::Bool | Type::I8 | Type::U8 => 1,
        Type::I16 | Type::U16 => 2,
        Type::I32 | Type::U32 | Type::F32 | Type::Date | Type::Decimal { precision: ..=9, .. } => 4,
        Type::I64 | Type::U64 | Type::F64 | Type::Timestamp | Type::Decimal { precision: ..=18, .. } => 8,
        Type::Uuid | Type::Decimal { .. } => 16,
        Type::Text { .. } | Type::Bytes { .. } => return None,
    })
}

/// Fills `out`, which has the column's width, with a value that suits the column.
#[inline]
pub(super) fn write(value: &ValueRef<'_>, out: &mut [u8]) {
    let bits: i128 = match *value {
        ValueRef::Null => 0,
        ValueRef::Bool(value) => value.into(),
        ValueRef::Int(int) => int,
        ValueRef::F32(float) => float.to_bits().into(),
        ValueRef::F64(float) => float.to_bits().into(),
        ValueRef::Decimal(decimal) => decimal.units(),
        ValueRef::Date(date) => date.days().into(),
        ValueRef::Timestamp(timestamp) => timestamp.micros().into(),
        ValueRef::Uuid(uuid) => i128::from_le_bytes(*uuid.as_bytes()),
        ValueRef::Text(_) | ValueRef::Bytes(_) | ValueRef::Auto | ValueRef::Default | ValueRef::Unchanged => {
            unreachable!("a fixed-width column admits no text, bytes or marker")
        }
    };
    // The common widths are spelt out, so that each is one store rather than a call to `memcpy`.
    match out.len() {
        8 => out.copy_from_slice(&(bits as u64).to_le_bytes()),
        4 => out.copy_from_slice(&(bits as u32).to_le_bytes()),
        width => out.copy_from_slice(&bits.to_le_bytes()[..width]),
    }
}

/// Reads the value at offset `at`.
#[inline(always)]
pub(super) fn read(ty: Type, body: &[u8], at: usize) -> Result<ValueRef<'static>, Malformed> {
    macro_rules! get {
        ($number:ty) => {
            <$number>::from_le_bytes(array(body, at)?)
        };
    }
    Ok(match ty {
        Type::Bool => match get!(u8) {
            byte @ (0 | 1) => ValueRef::Bool(byte == 1),
            _ => return Err(Malformed("a row's bool is neither true nor false")),
        },
        Type::I8 => ValueRef::Int(get!(i8).into()),
        Type::I16 => ValueRef::Int(get!(i16).into()),
        Type::I32 => ValueRef::Int(get!(i32).into()),
        Type::I64 => ValueRef::Int(get!(i64).into()),
        Type::U8 => ValueRef::Int(get!(u8).into()),
        Type::U16 => ValueRef::Int(get!(u16).into()),
        Type::U32 => ValueRef::Int(get!(u32).into()),
        Type::U64 => ValueRef::Int(get!(u64).into()),
        Type::F32 => ValueRef::F32(get!(f32)),
        Type::F64 => ValueRef::F64(get!(f64)),
        Type::Decimal { scale, .. } => {
            let units = match width(ty) {
                Some(4) => get!(i32).into(),
                Some(8) => get!(i64).into(),
                _ => get!(i128),
            };
            ValueRef::Decimal(Decimal::new(units, scale))
        }
        Type::Date => ValueRef::Date(Date::from_days(get!(i32))),
        Type::Timestamp => ValueRef::Timestamp(Timestamp::from_micros(get!(i64))),
        Type::Uuid => ValueRef::Uuid(Uuid::from_bytes(array(body, at)?)),
        Type::Text { .. } | Type::Bytes { .. } => unreachable!("text and bytes have no fixed width"),
    })
}

/// Reads the value at offset `at`, if `ty` is an integer type that can be widened.
#[inline(always)]
pub(super) fn read_narrow(ty: &Type, body: &[u8], at: usize) -> Option<i64> {
    macro_rules! get {
        ($number:ty) => {
            <$number>::from_le_bytes(array(body, at).ok()?).into()
        };
    }
    Some(match ty {
        Type::I8 => get!(i8),
        Type::I16 => get!(i16),
        Type::I32 => get!(i32),
        Type::U8 => get!(u8),
        Type::U16 => get!(u16),
        Type::U32 => get!(u32),
        _ => return None,
    })
}

#[inline]
pub(super) fn array<const N: usize>(body: &[u8], at: usize) -> Result<[u8; N], Malformed> {
    body.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(CUT_SHORT)
}
