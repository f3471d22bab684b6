//! Dates and instants, in the proleptic Gregorian calendar and UTC, without leap seconds.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::invalid_literal;
use crate::base::error::{Error, Result};

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const FRACTION_DIGITS: usize = 6;
const OUT_OF_RANGE: &str = "it is out of range";

/// A day of the Gregorian calendar. Its text is `YYYY-MM-DD`; a year may also be negative, or longer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

impl Date {
    /// The day that comes `days` after 1970-01-01.
    pub const fn from_days(days: i32) -> Date {
        Date(days)
    }

    /// The days since 1970-01-01.
    pub const fn days(self) -> i32 {
        self.0
    }

    /// The day with this year, month (from 1) and day (from 1).
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLiteral`] if there is no such day.
    pub fn from_ymd(year: i32, month: u32, day: u32) -> Result<Date> {
        Date::checked(year.into(), month.into(), day.into())
            .map_err(|reason| invalid_literal("date", &format!("{year:04}-{month:02}-{day:02}"), reason))
    }

    /// The year, month (from 1) and day (from 1).
    pub fn ymd(self) -> (i32, u32, u32) {
        let days = i64::from(self.0);
        // 400 years have 146,097 days, and the estimate from that is at most one year out.
        let mut year = 1970 + (days * 400).div_euclid(146_097) + 1;
        while month_start(year, 1) > days {
            year -= 1;
        }
        let month = (2..=12).rfind(|&month| month_start(year, month) <= days).unwrap_or(1);
        (year as i32, month as u32, (days - month_start(year, month) + 1) as u32)
    }

    fn checked(year: i64, month: i64, day: i64) -> Result<Date, &'static str> {
        if !(1..=12).contains(&month) {
            return Err("there is no such month");
        }
        let days = month_start(year, month) + day - 1;
        if day < 1 || days >= month_start(year, month + 1) {
            return Err("the month has no such day");
        }
        i32::try_from(days).map(Date).map_err(|_| OUT_OF_RANGE)
    }

    /// Parses a date, and gives `shape` as the reason if the text does not look like one.
    fn parse(text: &str, shape: &'static str) -> Result<Date, &'static str> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let [year, month, day] = three_numbers(text, '-', 4..=9).ok_or(shape)?;
        Date::checked(sign * year, month, day)
    }
}

/// The days from 1970-01-01 to the first of a month. Month 13 is the next January.
fn month_start(year: i64, month: i64) -> i64 {
    const MARCH_OF_YEAR_ZERO: i64 = -719_468;
    // Counted from March, a leap day ends its year, and every five months have 153 days.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    MARCH_OF_YEAR_ZERO + 365 * year + leap_days + (153 * month + 2) / 5
}

fn number(text: &str, digits: RangeInclusive<usize>) -> Option<i64> {
    let well_formed = digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    well_formed.then(|| text.parse().ok())?
}

/// Parses three separated numbers, of which the last two have two digits.
fn three_numbers(text: &str, separator: char, first_digits: RangeInclusive<usize>) -> Option<[i64; 3]> {
    let (first, rest) = text.split_once(separator)?;
    let (second, third) = rest.split_once(separator)?;
    Some([number(first, first_digits)?, number(second, 2..=2)?, number(third, 2..=2)?])
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.ymd();
        let sign = if year < 0 { "-" } else { "" };
        super::padded(f, |f| write!(f, "{sign}{:04}-{month:02}-{day:02}", year.unsigned_abs()))
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Date> {
        Date::parse(text, "expected YYYY-MM-DD").map_err(|reason| invalid_literal("date", text, reason))
    }
}

/// An instant in UTC, to the microsecond.
///
/// Its text is `YYYY-MM-DD HH:MM:SS`, with up to six digits of a second after a point. Parsing also takes a `T` for
/// the space, and a final `Z`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The time on the system's clock.
    pub fn now() -> Timestamp {
        Timestamp(match SystemTime::now().duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_micros() as i64,
            Err(before) => -(before.duration().as_micros() as i64),
        })
    }

    /// The instant that comes `micros` microseconds after 1970-01-01 00:00:00.
    pub const fn from_micros(micros: i64) -> Timestamp {
        Timestamp(micros)
    }

    /// The microseconds since 1970-01-01 00:00:00.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// The instant that comes the whole microseconds of `duration` later, unless that is out of range.
    pub fn checked_add(self, duration: Duration) -> Option<Timestamp> {
        self.0.checked_add_unsigned(duration.as_micros().try_into().ok()?).map(Timestamp)
    }

    /// The instant that comes the whole microseconds of `duration` earlier, unless that is out of range.
    pub fn checked_sub(self, duration: Duration) -> Option<Timestamp> {
        self.0.checked_sub_unsigned(duration.as_micros().try_into().ok()?).map(Timestamp)
    }

    /// The day, in UTC.
    pub const fn date(self) -> Date {
        Date(self.0.div_euclid(MICROS_PER_DAY) as i32)
    }

    fn parse(text: &str) -> Result<Timestamp, &'static str> {
        const SHAPE: &str = "expected YYYY-MM-DD HH:MM:SS[.ffffff]";
        let (date, time) = text.strip_suffix('Z').unwrap_or(text).split_once([' ', 'T']).ok_or(SHAPE)?;
        let date = Date::parse(date, SHAPE)?;
        let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
        let [hour, minute, second] = three_numbers(time, ':', 2..=2).ok_or(SHAPE)?;
        if hour > 23 || minute > 59 || second > 59 {
            return Err("there is no such time of day");
        }
        if fraction.len() > FRACTION_DIGITS && fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("it is finer than a microsecond");
        }
        let digits = number(fraction, 1..=FRACTION_DIGITS).ok_or(SHAPE)?;
        let micros = digits * 10i64.pow((FRACTION_DIGITS - fraction.len()) as u32);
        let in_day = ((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + micros;
        let total = i128::from(date.0) * i128::from(MICROS_PER_DAY) + i128::from(in_day);
        i64::try_from(total).map(Timestamp).map_err(|_| OUT_OF_RANGE)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_day = self.0.rem_euclid(MICROS_PER_DAY);
        let (seconds, micros) = (in_day / MICROS_PER_SECOND, in_day % MICROS_PER_SECOND);
        super::padded(f, |f| {
            write!(f, "{} {:02}:{:02}:{:02}", self.date(), seconds / 3600, seconds / 60 % 60, seconds % 60)?;
            if micros == 0 { Ok(()) } else { write!(f, ".{micros:06}") }
        })
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Timestamp> {
        Timestamp::parse(text).map_err(|reason| invalid_literal("timestamp", text, reason))
    }
}
