//! The Rust types that a table's fields can have.

#[cfg(feature = "chrono")]
mod chrono;
#[cfg(feature = "jiff")]
mod jiff;
#[cfg(feature = "serde")]
pub(super) mod json;
mod plain;
#[cfg(feature = "rust_decimal")]
mod rust_decimal;
mod time;
#[cfg(feature = "uuid")]
mod uuid;

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;

use crate::schema::value::{FromValue, ToValue, Type, ValueRef};

/// A type that a field of a [`Table`](crate::Table) can have, alone or in an `Option`. A newtype or a fieldless enum
/// can [derive](macro@crate::Field) it.
///
/// | field | column | |
/// |---|---|---|
/// | `bool`, `f32`, `f64`, integers of up to 64 bits | the same | `usize` and `isize` have 64 bits |
/// | `i128`, `u128` | `bytes(16)` | big-endian, with the sign bit flipped, so that they sort as numbers |
/// | `char`, `String` | `text(1)`, `text` | |
/// | `Vec<u8>`, `[u8; N]` | `bytes`, `bytes(N)` | |
/// | [`Timestamp`](crate::Timestamp), [`Date`](crate::Date), [`Uuid`](crate::Uuid) | the same | |
/// | [`Decimal`](crate::Decimal), `rust_decimal::Decimal` | `decimal(38, 9)` | unless the field says |
/// | `SystemTime`, `jiff::Timestamp` | `decimal(29, 9)` | seconds since 1970 |
/// | `chrono::DateTime<Utc>`, `chrono::NaiveDateTime` | `decimal(29, 9)` | seconds since 1970 |
/// | `Duration` | `decimal(29, 9)` | seconds |
/// | `jiff::civil::Date`, `chrono::NaiveDate` | `date` | |
/// | `uuid::Uuid` | `uuid` | |
///
/// Another crate's types need the cargo feature of its name. With the feature `serde`, `#[column(json)]` stores any
/// other value.
///
/// A value reads back equal, and an index has the type's own order. That is why the types that count nanoseconds are
/// not kept in a `timestamp` column, which counts microseconds in half the space. For that, use a `Timestamp`.
///
/// Nothing is rounded or cut. A value that its column cannot hold, such as a decimal with too many places or a leap
/// second, gives [`Error::InvalidValue`](crate::Error::InvalidValue). So does a stored one that its field cannot hold.
///
/// ```
/// use rowlock::{Field, ToValue, Type, Unfit, ValueRef};
///
/// struct Percent(u8);
///
/// impl Field for Percent {
///     const TYPE: Type = Type::U8;
///
///     fn store(&self) -> Result<impl ToValue, Unfit> {
///         if self.0 <= 100 { Ok(self.0) } else { Err(Unfit::new("it is over 100")) }
///     }
///
///     fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
///         u8::load(value).map(Percent)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a column",
    label = "not a field type",
    note = "a newtype or a fieldless enum can `#[derive(Field)]`, and `#[column(json)]` stores any serde value"
)]
pub trait Field: Sized + 'static {
    /// The column's type.
    const TYPE: Type;

    /// The only texts that the column may hold, in the order of its indexes. Empty unless this is an enum.
    const VARIANTS: &'static [&'static str] = &[];

    /// The value to store, which is not NULL.
    fn store(&self) -> Result<impl ToValue, Unfit>;

    /// Takes back what [`store`](Self::store) gave. It must not call into the database.
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit>;

    /// Like [`load`](Self::load), into memory that `self` already owns.
    #[inline]
    fn reload(&mut self, value: ValueRef<'_>) -> Result<(), Unfit> {
        Self::load(value).map(|loaded| *self = loaded)
    }
}

/// Why a [`Field`] cannot store or load a value. It becomes part of an error that names the table and the column.
#[derive(Clone, Debug)]
pub struct Unfit(Reason);

#[derive(Clone, Debug)]
enum Reason {
    Given(Cow<'static, str>),
    /// The name of a type that cannot hold the value.
    NotA(&'static str),
}

impl Unfit {
    const OUT_OF_RANGE: Unfit = Unfit(Reason::Given(Cow::Borrowed("it is out of range")));

    /// Gives the reason, as a clause such as "it is negative".
    pub fn new(reason: impl Into<Cow<'static, str>>) -> Unfit {
        Unfit(Reason::Given(reason.into()))
    }
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reason::Given(reason) => f.write_str(reason),
            Reason::NotA(ty) => write!(f, "no `{ty}` has that value"),
        }
    }
}

impl std::error::Error for Unfit {}

/// Reads a value as one of the run-time layer's types.
#[inline(always)]
pub(super) fn read_as<'a, T: FromValue<'a>>(value: ValueRef<'a>) -> Result<T, Unfit> {
    T::from_value(value).ok_or_else(|| Unfit(Reason::NotA(type_name::<T>())))
}

/// How a field is kept in its column: as a [`Field`], as an `Option` of one, or as JSON. Implement `Field`, not this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a column",
    label = "not a field type",
    note = "a field is a `rowlock::Field`, or an `Option` of one that is not itself an `Option`",
    note = "a newtype or a fieldless enum can `#[derive(Field)]`, and `#[column(json)]` stores any serde value"
)]
pub trait Storable: 'static {
    /// The type of the struct's field.
    type Value;

    #[doc(hidden)]
    const COLUMN_TYPE: Type;
    #[doc(hidden)]
    const NULLABLE: bool = false;
    #[doc(hidden)]
    const NAMES: &'static [&'static str] = &[];
    #[doc(hidden)]
    fn encode(field: &Self::Value) -> Result<impl ToValue, Unfit>;
    #[doc(hidden)]
    fn decode(value: ValueRef<'_>) -> Result<Self::Value, Unfit>;
    #[doc(hidden)]
    #[inline]
    fn decode_into(value: ValueRef<'_>, field: &mut Self::Value) -> Result<(), Unfit> {
        Self::decode(value).map(|decoded| *field = decoded)
    }
}

#[diagnostic::do_not_recommend]
impl<F: Field> Storable for F {
    type Value = F;

    const COLUMN_TYPE: Type = F::TYPE;
    const NAMES: &'static [&'static str] = F::VARIANTS;

    #[inline(always)]
    fn encode(field: &F) -> Result<impl ToValue, Unfit> {
        field.store()
    }

    #[inline(always)]
    fn decode(value: ValueRef<'_>) -> Result<F, Unfit> {
        F::load(value)
    }

    #[inline(always)]
    fn decode_into(value: ValueRef<'_>, field: &mut F) -> Result<(), Unfit> {
        field.reload(value)
    }
}

#[diagnostic::do_not_recommend]
impl<F: Field> Storable for Option<F> {
    type Value = Option<F>;

    const COLUMN_TYPE: Type = F::TYPE;
    const NULLABLE: bool = true;
    const NAMES: &'static [&'static str] = F::VARIANTS;

    #[inline(always)]
    fn encode(field: &Option<F>) -> Result<impl ToValue, Unfit> {
        field.as_ref().map(F::store).transpose()
    }

    #[inline(always)]
    fn decode(value: ValueRef<'_>) -> Result<Option<F>, Unfit> {
        if value.is_null() { Ok(None) } else { F::load(value).map(Some) }
    }

    #[inline(always)]
    fn decode_into(value: ValueRef<'_>, field: &mut Option<F>) -> Result<(), Unfit> {
        match field {
            Some(field) if !value.is_null() => field.reload(value),
            _ => Self::decode(value).map(|decoded| *field = decoded),
        }
    }
}

/// A field that [`TypedRef::get_ref`](crate::TypedRef::get_ref) can borrow from its row: text or bytes.
#[diagnostic::on_unimplemented(message = "`{Self}` has no borrowed form", note = "read it with `get`")]
pub trait Lend: Storable {
    /// The borrowed form.
    type Ref<'a>: FromValue<'a>;
}

impl Lend for String {
    type Ref<'a> = &'a str;
}

impl Lend for Vec<u8> {
    type Ref<'a> = &'a [u8];
}

impl<F: Field + Lend> Lend for Option<F> {
    type Ref<'a> = Option<F::Ref<'a>>;
}

/// A type that a `#[key(auto)]` field can have: an integer of up to 64 bits, or a derived newtype of one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be generated as a key",
    label = "not an integer of up to 64 bits, or a newtype of one"
)]
pub trait Auto: Field {
    /// The value that is stored as 0.
    fn zero() -> Self;
}

/// The value of a `#[key(auto)]` field that asks for a new key. It is 0, of any integer or newtype.
#[inline]
pub fn auto<F: Auto>() -> F {
    F::zero()
}
