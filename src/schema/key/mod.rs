//! Encodes values as the parts of a key.
//!
//! K1. Encoded parts compare as bytes just as their values do.
//! K2. No part's encoding is a prefix of another's. So parts can be joined, a key's leading columns are a prefix of
//!     its bytes, and inverting a part's bits reverses its order.
//! K3. A value that its column cannot hold still has an encoding. It sorts where the value should, and is a prefix
//!     of no stored key. It may be longer than `MAX_KEY_BYTES`.
//! K4. No bytes make decoding panic.

mod fold;
mod int;
mod rank;
mod string;
#[cfg(test)]
mod tests;

use std::iter;

pub(crate) use fold::Folding;
pub(crate) use string::ENCODED_BYTES;

use super::value::{Date, Decimal, FromValue, Timestamp, Type, Uuid, ValueRef, Variants};
use crate::base::codec::{Decoder, KeyBuf, Malformed};
use crate::base::limits::MAX_KEY_BYTES;
use crate::base::sync::Arc;

const NULL: u8 = 0;
const PRESENT: u8 = 1;
const FLOAT_SIGN: u64 = 1 << 63;

/// The value is of another type than the part, or is NULL where none is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WrongType;

/// How a part orders its text.
#[derive(Clone, Debug)]
pub(crate) enum TextOrder {
    Bytes,
    /// By the bytes of its case-folded form.
    Folded,
    /// By its rank among an enum's names.
    Ranked(Arc<Variants>),
}

/// How one part of a key is encoded.
#[derive(Clone, Debug)]
pub(crate) struct PartCodec {
    ty: Type,
    nullable: bool,
    /// XORed with every byte: all ones if the part descends.
    mask: u8,
    order: TextOrder,
}

impl PartCodec {
    pub fn new(ty: Type, nullable: bool, descending: bool) -> PartCodec {
        PartCodec { ty, nullable, mask: if descending { 0xff } else { 0 }, order: TextOrder::Bytes }
    }

    pub fn with_order(self, order: TextOrder) -> PartCodec {
        PartCodec { order, ..self }
    }

    /// The most bytes that decoding can give for a rank.
    pub fn longest_variant(&self) -> usize {
        let TextOrder::Ranked(variants) = &self.order else { return 0 };
        variants.names().iter().map(String::len).max().unwrap_or(0)
    }

    /// Whether `key` starts with this part's NULL.
    #[inline]
    pub fn is_null(&self, key: &[u8]) -> bool {
        self.nullable && key.first().copied() == self.null_marker()
    }

    /// The whole encoding of NULL, if the part allows it.
    pub fn null_marker(&self) -> Option<u8> {
        self.nullable.then_some(NULL ^ self.mask)
    }

    /// Whether decoding gives back exactly the value encoded. Floats lose the sign of zero and a NaN's bits,
    /// and folded text its case.
    pub fn is_exact(&self) -> bool {
        !matches!(self.ty, Type::F32 | Type::F64) && !matches!(self.order, TextOrder::Folded)
    }

    /// Appends `value`, which need not be within the column's range, length or scale (K3).
    #[inline]
    pub fn encode(&self, value: &ValueRef<'_>, out: &mut KeyBuf) -> Result<(), WrongType> {
        if self.nullable {
            out.push(if value.is_null() { NULL } else { PRESENT } ^ self.mask);
        }
        match *value {
            ValueRef::Int(int) if self.ty.is_integer() => int::put(int, self.mask, out),
            _ => self.encode_other(value, out)?,
        }
        Ok(())
    }

    fn encode_other(&self, value: &ValueRef<'_>, out: &mut KeyBuf) -> Result<(), WrongType> {
        let mask = self.mask;
        match (self.ty, *value) {
            (_, ValueRef::Null) if self.nullable => {}
            (Type::Bool, ValueRef::Bool(value)) => out.push(u8::from(value) ^ mask),
            (Type::F32 | Type::F64, _) => {
                let float = f64::from_value(*value).ok_or(WrongType)?;
                out.extend(ordered_bits(float).to_be_bytes().map(|byte| byte ^ mask));
            }
            (Type::Decimal { scale, .. }, _) => {
                self.put_decimal(Decimal::from_value(*value).ok_or(WrongType)?, scale, out);
            }
            (Type::Text { .. }, ValueRef::Text(text)) => match &self.order {
                TextOrder::Bytes => string::put_text(text, mask, out),
                TextOrder::Folded => fold::put(text, mask, out),
                TextOrder::Ranked(variants) => rank::put(variants, text, mask, out),
            },
            (Type::Bytes { .. }, ValueRef::Bytes(bytes)) => string::put_bytes(bytes, mask, out),
            (Type::Date, ValueRef::Date(date)) => int::put(date.days().into(), mask, out),
            (Type::Timestamp, ValueRef::Timestamp(timestamp)) => int::put(timestamp.micros().into(), mask, out),
            (Type::Uuid, ValueRef::Uuid(uuid)) => out.extend(uuid.as_bytes().map(|byte| byte ^ mask)),
            _ => return Err(WrongType),
        }
        Ok(())
    }

    fn put_decimal(&self, decimal: Decimal, scale: u8, out: &mut KeyBuf) {
        match decimal.floor_units(scale) {
            Some((units, true)) => int::put(units, self.mask, out),
            // Between two values that the column can hold: go past every key that starts with the earlier one.
            Some((below, false)) => {
                int::put(below + i128::from(self.mask != 0), self.mask, out);
                out.extend(iter::repeat_n(0xff, MAX_KEY_BYTES));
            }
            // These have 39 digits, which no column allows.
            None => int::put(if decimal.units() < 0 { i128::MIN } else { i128::MAX }, self.mask, out),
        }
    }

    /// Reads the marker, if the part has one.
    #[inline]
    fn is_present(&self, input: &mut Decoder<'_>) -> Result<bool, Malformed> {
        if !self.nullable {
            return Ok(true);
        }
        match input.byte()? ^ self.mask {
            NULL => Ok(false),
            PRESENT => Ok(true),
            _ => Err(Malformed("a key has an unknown NULL marker")),
        }
    }

    /// Passes over one part.
    #[inline]
    pub fn skip(&self, input: &mut Decoder<'_>) -> Result<(), Malformed> {
        if self.is_present(input)? {
            match self.ty {
                Type::Bool => input.take(1)?,
                Type::F32 | Type::F64 => input.take(8)?,
                Type::Uuid => input.take(16)?,
                Type::Text { .. } if matches!(self.order, TextOrder::Ranked(_)) => return rank::skip(input, self.mask),
                Type::Text { .. } | Type::Bytes { .. } => string::take(input, self.mask)?,
                _ => int::take(input)?.1,
            };
        }
        Ok(())
    }

    /// Reads one part, and appends any text or bytes to `scratch`. A number may be outside the column's range (K3).
    #[inline]
    pub fn decode<'a>(&'a self, input: &mut Decoder<'_>, scratch: &'a mut Vec<u8>) -> Result<ValueRef<'a>, Malformed> {
        if !self.is_present(input)? {
            return Ok(ValueRef::Null);
        }
        let mask = self.mask;
        Ok(match self.ty {
            Type::Bool => match input.byte()? ^ mask {
                byte @ (0 | 1) => ValueRef::Bool(byte == 1),
                _ => return Err(Malformed("a key's bool is neither true nor false")),
            },
            Type::F32 | Type::F64 => {
                let wide = ValueRef::F64(from_ordered_bits(u64::from_be_bytes(unmask(input, mask)?)));
                f32::from_value(wide).filter(|_| self.ty == Type::F32).map_or(wide, ValueRef::F32)
            }
            Type::Decimal { scale, .. } => ValueRef::Decimal(Decimal::new(int::get(input, mask)?, scale)),
            Type::Text { .. } => ValueRef::Text(match &self.order {
                TextOrder::Ranked(variants) => rank::get(variants, input, mask, scratch)?,
                _ => string::get_text(input, mask, scratch)?,
            }),
            Type::Bytes { .. } => ValueRef::Bytes(string::get_bytes(input, mask, scratch)?),
            Type::Date => ValueRef::Date(Date::from_days(narrow_int(input, mask)?)),
            Type::Timestamp => ValueRef::Timestamp(Timestamp::from_micros(narrow_int(input, mask)?)),
            Type::Uuid => ValueRef::Uuid(Uuid::from_bytes(unmask(input, mask)?)),
            _ => ValueRef::Int(int::get(input, mask)?),
        })
    }
}

fn narrow_int<T: TryFrom<i128>>(input: &mut Decoder<'_>, mask: u8) -> Result<T, Malformed> {
    int::get(input, mask)?.try_into().map_err(|_| Malformed("a key's date or timestamp is out of range"))
}

fn unmask<const N: usize>(input: &mut Decoder<'_>, mask: u8) -> Result<[u8; N], Malformed> {
    let bytes = input.take(N)?;
    Ok(std::array::from_fn(|i| bytes[i] ^ mask))
}

/// Maps floats to integers in the same order, with one zero, and with one NaN after infinity.
fn ordered_bits(float: f64) -> u64 {
    if float.is_nan() {
        u64::MAX
    } else if float < 0.0 {
        !float.to_bits()
    } else {
        float.to_bits() | FLOAT_SIGN
    }
}

fn from_ordered_bits(bits: u64) -> f64 {
    f64::from_bits(if bits & FLOAT_SIGN == 0 { !bits } else { bits ^ FLOAT_SIGN })
}

/// Turns a prefix into the first key past everything with that prefix. If there is none, it leaves `key` as it was
/// and returns false.
#[inline]
pub(crate) fn successor(key: &mut KeyBuf) -> bool {
    let Some(last) = key.iter().rposition(|&byte| byte != 0xff) else { return false };
    key.truncate(last + 1);
    key[last] += 1;
    true
}
