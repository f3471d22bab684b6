//! Conversions between single values and Rust's types.

use super::{Date, Decimal, Timestamp, Type, Uuid, Value, ValueRef};

/// A Rust value that can be stored in a column, or looked for in one. `None` is NULL.
pub trait ToValue {
    /// Borrows `self` as a value.
    fn to_value(&self) -> ValueRef<'_>;
}

/// A Rust type that a column can be read as. A nullable column is read as an `Option`.
pub trait FromValue<'a>: Sized {
    /// The column type that this is usually read from, which then has a path of its own. It changes no result.
    #[doc(hidden)]
    const USUAL_TYPE: Option<Type> = None;

    /// Converts `value`, or gives `None` if `Self` cannot hold it exactly.
    fn from_value(value: ValueRef<'a>) -> Option<Self>;
}

/// Converts each type to its variant, given how to borrow and how to own a `value` of it.
macro_rules! into_variant {
    ($variant:ident, |$value:ident| $borrowed:expr, $owned:expr, $($type:ty),+) => {$(
        impl ToValue for $type {
            #[inline]
            fn to_value(&self) -> ValueRef<'_> {
                let $value = self;
                ValueRef::$variant($borrowed)
            }
        }

        impl From<$type> for Value {
            #[inline]
            fn from($value: $type) -> Value {
                Value::$variant($owned)
            }
        }
    )+};
}

into_variant!(Int, |int| *int as i128, int as i128, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
into_variant!(Int, |int| *int, int, i128);
into_variant!(Bool, |value| *value, value, bool);
into_variant!(F32, |value| *value, value, f32);
into_variant!(F64, |value| *value, value, f64);
into_variant!(Decimal, |value| *value, value, Decimal);
into_variant!(Date, |value| *value, value, Date);
into_variant!(Timestamp, |value| *value, value, Timestamp);
into_variant!(Uuid, |value| *value, value, Uuid);
into_variant!(Text, |text| text, text, String);
into_variant!(Bytes, |bytes| bytes, bytes, Vec<u8>);

impl ToValue for str {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Text(self)
    }
}

impl ToValue for [u8] {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Bytes(self)
    }
}

impl<const N: usize> ToValue for [u8; N] {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Bytes(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::to_value)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        T::to_value(self)
    }
}

impl ToValue for Value {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        self.as_ref()
    }
}

impl ToValue for ValueRef<'_> {
    #[inline]
    fn to_value(&self) -> ValueRef<'_> {
        *self
    }
}

impl<T: ToValue + ?Sized> From<&T> for Value {
    fn from(value: &T) -> Value {
        value.to_value().into()
    }
}

impl<const N: usize> From<[u8; N]> for Value {
    fn from(bytes: [u8; N]) -> Value {
        Value::Bytes(bytes.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, T::into)
    }
}

/// Reads each type, which is usually in a column of the type after `in`, from the variants that it lists.
macro_rules! from_variants {
    ($lifetime:lifetime, $($($type:ty $([in $usual:ident])?),+ => $arms:tt)+) => {
        $($(from_variants!(@one $lifetime, $type, [$($usual)?], $arms);)+)+
    };
    (@one $lifetime:lifetime, $type:ty, [$($usual:ident)?], { $($variant:ident($value:ident) => $result:expr),+ }) => {
        impl<$lifetime> FromValue<$lifetime> for $type {
            $(const USUAL_TYPE: Option<Type> = Some(Type::$usual);)?

            #[inline]
            fn from_value(value: ValueRef<$lifetime>) -> Option<Self> {
                match value {
                    $(ValueRef::$variant($value) => $result,)+
                    _ => None,
                }
            }
        }
    };
}

from_variants! { 'a,
    i8 [in I8], i16 [in I16], i32 [in I32], i64 [in I64], isize [in I64] => { Int(int) => int.try_into().ok() }
    u8 [in U8], u16 [in U16], u32 [in U32], u64 [in U64], usize [in U64] => { Int(int) => int.try_into().ok() }
    i128 => { Int(int) => Some(int) }
    bool [in Bool] => { Bool(value) => Some(value) }
    f32 [in F32] => { F32(float) => Some(float), F64(float) => narrow(float) }
    f64 [in F64] => { F32(float) => Some(float.into()), F64(float) => Some(float) }
    Decimal => { Decimal(decimal) => Some(decimal), Int(int) => Some(Decimal::new(int, 0)) }
    Date [in Date] => { Date(date) => Some(date) }
    Timestamp [in Timestamp] => { Timestamp(timestamp) => Some(timestamp) }
    Uuid [in Uuid] => { Uuid(uuid) => Some(uuid) }
    &'a str [in TEXT] => { Text(text) => Some(text) }
    String [in TEXT] => { Text(text) => Some(text.to_owned()) }
    &'a [u8] [in BYTES] => { Bytes(bytes) => Some(bytes) }
    Vec<u8> [in BYTES] => { Bytes(bytes) => Some(bytes.to_owned()) }
}

#[inline]
fn narrow(float: f64) -> Option<f32> {
    let narrowed = float as f32;
    (f64::from(narrowed) == float || float.is_nan()).then_some(narrowed)
}

impl<'a, const N: usize> FromValue<'a> for [u8; N] {
    const USUAL_TYPE: Option<Type> = Some(Type::BYTES);

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        <&[u8]>::from_value(value)?.try_into().ok()
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    const USUAL_TYPE: Option<Type> = T::USUAL_TYPE;

    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<'a> FromValue<'a> for Value {
    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        Some(value.into())
    }
}

impl<'a> FromValue<'a> for ValueRef<'a> {
    #[inline]
    fn from_value(value: ValueRef<'a>) -> Option<Self> {
        Some(value)
    }
}
