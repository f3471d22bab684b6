//! The types of `chrono`.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Utc};

use super::time::{NANOS_PER_SECOND, SECONDS, from_nanos, to_nanos};
use super::{Field, Unfit, read_as};
use crate::schema::value::{Date, Decimal, ToValue, Type, ValueRef};

/// 1970-01-01, where 0001-01-01 is day 1.
const EPOCH_DAY: i32 = 719_163;

fn seconds_of(time: DateTime<Utc>) -> Result<Decimal, Unfit> {
    match i128::from(time.timestamp_subsec_nanos()) {
        NANOS_PER_SECOND.. => Err(Unfit::new("it is a leap second")),
        nanos => Ok(from_nanos(i128::from(time.timestamp()) * NANOS_PER_SECOND + nanos)),
    }
}

impl Field for DateTime<Utc> {
    const TYPE: Type = SECONDS;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        seconds_of(*self)
    }

    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        let nanos = to_nanos(value)?;
        let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).map_err(|_| Unfit::OUT_OF_RANGE)?;
        DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32).ok_or(Unfit::OUT_OF_RANGE)
    }
}

impl Field for NaiveDateTime {
    const TYPE: Type = SECONDS;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        seconds_of(self.and_utc())
    }

    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        DateTime::load(value).map(|time| time.naive_utc())
    }
}

impl Field for NaiveDate {
    const TYPE: Type = Type::Date;

    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(Date::from_days(self.num_days_from_ce() - EPOCH_DAY))
    }

    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        let day = read_as::<Date>(value)?.days().checked_add(EPOCH_DAY);
        day.and_then(NaiveDate::from_num_days_from_ce_opt).ok_or(Unfit::OUT_OF_RANGE)
    }
}
