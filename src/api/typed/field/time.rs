//! Times that count nanoseconds, which are stored as exact decimal seconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Field, Unfit, read_as};
use crate::schema::value::{Decimal, Timestamp, ToValue, Type, ValueRef};

const PLACES: u8 = 9;
/// It holds any 64-bit number of seconds.
pub(super) const SECONDS: Type = Type::decimal(20 + PLACES, PLACES);
pub(super) const NANOS_PER_SECOND: i128 = 1_000_000_000;

#[inline]
pub(super) fn from_nanos(nanos: i128) -> Decimal {
    Decimal::new(nanos, PLACES)
}

#[inline]
pub(super) fn to_nanos(value: ValueRef<'_>) -> Result<i128, Unfit> {
    let seconds = read_as::<Decimal>(value)?.rescale(PLACES);
    seconds.map(Decimal::units).ok_or_else(|| Unfit::new("it is not a whole number of nanoseconds"))
}

fn duration_of(nanos: u128) -> Result<Duration, Unfit> {
    let (seconds, nanos) = (nanos / NANOS_PER_SECOND as u128, nanos % NANOS_PER_SECOND as u128);
    Ok(Duration::new(seconds.try_into().map_err(|_| Unfit::OUT_OF_RANGE)?, nanos as u32))
}

fn nanos_since_epoch(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

fn system_time_at(nanos: i128) -> Result<SystemTime, Unfit> {
    let distance = duration_of(nanos.unsigned_abs())?;
    if nanos < 0 { UNIX_EPOCH.checked_sub(distance) } else { UNIX_EPOCH.checked_add(distance) }
        .ok_or(Unfit::OUT_OF_RANGE)
}

impl Field for SystemTime {
    const TYPE: Type = SECONDS;

    #[inline]
    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(from_nanos(nanos_since_epoch(*self)))
    }

    #[inline]
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        system_time_at(to_nanos(value)?)
    }
}

impl Field for Duration {
    const TYPE: Type = SECONDS;

    #[inline]
    fn store(&self) -> Result<impl ToValue, Unfit> {
        Ok(from_nanos(self.as_nanos() as i128))
    }

    #[inline]
    fn load(value: ValueRef<'_>) -> Result<Self, Unfit> {
        duration_of(to_nanos(value)?.try_into().map_err(|_| Unfit::OUT_OF_RANGE)?)
    }
}

/// Rounds down to the microsecond. A time more than 292,000 years from 1970 becomes the nearest `Timestamp`.
impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Timestamp {
        let micros = nanos_since_epoch(time).div_euclid(1000);
        Timestamp::from_micros(micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

/// Fails for an instant that the platform's `SystemTime` does not reach.
impl TryFrom<Timestamp> for SystemTime {
    type Error = Unfit;

    fn try_from(timestamp: Timestamp) -> Result<SystemTime, Unfit> {
        system_time_at(i128::from(timestamp.micros()) * 1000)
    }
}
