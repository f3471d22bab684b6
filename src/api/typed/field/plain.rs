//! Scalars, text, bytes, and the run-time layer's own types.

use super::{Auto, Field, Unfit, read_as};
use crate::schema::value::{Date, Decimal, Timestamp, ToValue, Type, Uuid, ValueRef};

/// The column of a decimal that gives no precision or scale. It has room for the whole part of any `rust_decimal`.
pub(super) const DECIMAL: Type = Type::decimal(Type::MAX_PRECISION, 9);

/// Implements `Field` for types that are values as they are.
macro_rules! values {
    ($($(#[generics($($generics:tt)*)])? $type:ty => $column:expr $(, $extra:item)?;)+) => {$(
        impl$(<$($generics)*>)? Field for $type {
            const TYPE: Type = $column;

            #[inline(always)]
            fn store(&self) -> Result<impl ToValue, Unfit> {
                Ok(self)
            }

            #[inline(always)]
            fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
                read_as(value)
            }

            $($extra)?
        }
    )+};
}

values! {
    bool => Type::Bool;
    f32 => Type::F32;
    f64 => Type::F64;
    Decimal => DECIMAL;
    Date => Type::Date;
    Timestamp => Type::Timestamp;
    Uuid => Type::Uuid;
    #[generics(const N: usize)] [u8; N] => Type::bytes(N as u32);
    String => Type::TEXT, #[inline] fn reload(&mut self, value: ValueRef<'_>) -> Result<(), Unfit> {
        read_as(value).map(|text: &str| text.clone_into(self))
    };
    Vec<u8> => Type::BYTES, #[inline] fn reload(&mut self, value: ValueRef<'_>) -> Result<(), Unfit> {
        read_as(value).map(|bytes: &[u8]| bytes.clone_into(self))
    };
}

macro_rules! integers {
    ($($type:ty => $column:ident),+) => {$(
        values!($type => Type::$column;);

        impl Auto for $type {
            #[inline]
            fn zero() -> Self {
                0
            }
        }
    )+};
}

integers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => I64);
integers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => U64);

/// No column counts to 39 digits. Flipping the bits of `MIN` makes the bytes sort as the numbers do.
macro_rules! wide_integers {
    ($($type:ty),+) => {$(
        impl Field for $type {
            const TYPE: Type = Type::bytes(16);

            #[inline]
            fn store(&self) -> Result<impl ToValue, Unfit> {
                Ok((self ^ Self::MIN).to_be_bytes())
            }

            #[inline]
            fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
                read_as(value).map(|bytes| Self::from_be_bytes(bytes) ^ Self::MIN)
            }
        }
    )+};
}

wide_integers!(i128, u128);

impl Field for char {
    const TYPE: Type = Type::text(1);

    #[inline]
    fn store(&self) -> Result<impl ToValue, Unfit> {
        let mut bytes = [0; 4];
        let len = self.encode_utf8(&mut bytes).len();
        Ok(Utf8 { bytes, len })
    }

    #[inline]
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        read_as::<&str>(value)?.parse().map_err(|_| Unfit::new("it is not one character"))
    }
}

/// The text of one character.
struct Utf8 {
    bytes: [u8; 4],
    len: usize,
}

impl ToValue for Utf8 {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Text(str::from_utf8(&self.bytes[..self.len]).expect("it was encoded from a character"))
    }
}
