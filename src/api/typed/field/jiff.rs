//! The types of `jiff`.

use jiff::{Timestamp, civil};

use super::time::{SECONDS, from_nanos, to_nanos};
use super::{Field, Unfit, read_as};
use crate::schema::value::{Date, ToValue, Type, ValueRef};

impl Field for Timestamp {
    const TYPE: Type = SECONDS;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(from_nanos(self.as_nanosecond()))
    }

    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        Timestamp::from_nanosecond(to_nanos(value)?).map_err(|_| Unfit::OUT_OF_RANGE)
    }
}

impl Field for civil::Date {
    const TYPE: Type = Type::Date;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        Date::from_ymd(self.year().into(), self.month() as u32, self.day() as u32).map_err(|_| Unfit::OUT_OF_RANGE)
    }

    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        let (year, month, day) = read_as::<Date>(value)?.ymd();
        let year = year.try_into().map_err(|_| Unfit::OUT_OF_RANGE)?;
        civil::Date::new(year, month as i8, day as i8).map_err(|_| Unfit::OUT_OF_RANGE)
    }
}
