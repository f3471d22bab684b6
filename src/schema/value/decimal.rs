//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::invalid_literal;
use crate::base::error::{Error, Result};

/// An exact number: `units` divided by ten to the power of `scale`. It compares and hashes by value.
///
/// ```
/// use rowlock::Decimal;
///
/// let price: Decimal = "1.50".parse()?;
/// assert_eq!((price.units(), price.scale()), (150, 2));
/// assert_eq!(price, Decimal::new(15, 1));
/// # Ok::<(), rowlock::Error>(())
/// ```
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(8))] // Aligned as an `i128`, it would make every value half as large again.
pub struct Decimal {
    units: i128,
    scale: u8,
}

impl Decimal {
    /// The number that `units` makes with its last `scale` digits after the point.
    pub const fn new(units: i128, scale: u8) -> Decimal {
        Decimal { units, scale }
    }

    /// The digits without the point.
    pub const fn units(self) -> i128 {
        self.units
    }

    /// How many digits come after the point.
    pub const fn scale(self) -> u8 {
        self.scale
    }

    /// The same number with `scale` digits after the point, or `None` if that would round or overflow.
    #[inline]
    pub fn rescale(self, scale: u8) -> Option<Decimal> {
        let (units, exact) = self.floor_units(scale)?;
        exact.then_some(Decimal { units, scale })
    }

    /// The sum, at the larger of the two scales, or `None` on overflow.
    pub fn checked_add(self, other: Decimal) -> Option<Decimal> {
        self.combine(other, i128::checked_add)
    }

    /// The difference, at the larger of the two scales, or `None` on overflow.
    pub fn checked_sub(self, other: Decimal) -> Option<Decimal> {
        self.combine(other, i128::checked_sub)
    }

    /// The product, at the sum of the two scales, or `None` on overflow.
    pub fn checked_mul(self, other: Decimal) -> Option<Decimal> {
        Some(Decimal { units: self.units.checked_mul(other.units)?, scale: self.scale.checked_add(other.scale)? })
    }

    fn combine(self, other: Decimal, operation: fn(i128, i128) -> Option<i128>) -> Option<Decimal> {
        let scale = self.scale.max(other.scale);
        Some(Decimal { units: operation(self.rescale(scale)?.units, other.rescale(scale)?.units)?, scale })
    }

    /// The units at `scale`, rounded down, and whether they are exact. `None` on overflow.
    #[inline]
    pub(crate) fn floor_units(self, scale: u8) -> Option<(i128, bool)> {
        let units = self.units;
        if scale == self.scale || units == 0 {
            return Some((units, true));
        }
        let factor = power_of_ten(scale.abs_diff(self.scale));
        if scale > self.scale {
            return Some((units.checked_mul(factor?)?, true));
        }
        Some(match factor {
            Some(factor) => (units.div_euclid(factor), units % factor == 0),
            None => (units.signum().min(0), false),
        })
    }

    /// Whether the units have at most `precision` digits.
    #[inline]
    pub(crate) fn fits(self, precision: u8) -> bool {
        power_of_ten(precision).is_none_or(|bound| self.units.unsigned_abs() < bound.unsigned_abs())
    }
}

#[inline]
fn power_of_ten(exponent: u8) -> Option<i128> {
    static POWERS: [i128; 39] = {
        let (mut powers, mut i) = ([1; 39], 1);
        while i < powers.len() {
            powers[i] = powers[i - 1] * 10;
            i += 1;
        }
        powers
    };
    POWERS.get(usize::from(exponent)).copied()
}

impl Ord for Decimal {
    fn cmp(&self, other: &Decimal) -> Ordering {
        if self.scale > other.scale {
            return other.cmp(self).reverse();
        }
        match self.rescale(other.scale) {
            Some(rescaled) => rescaled.units().cmp(&other.units()),
            None => self.units().cmp(&0), // It overflowed, so it is the further from zero.
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Decimal) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Decimal) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (mut units, mut scale) = (self.units, self.scale);
        while scale > 0 && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        (units, scale).hash(state);
    }
}

/// A precision, as in `{:.2}`, adds zeros or rounds half away from zero.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (own, shown) = (usize::from(self.scale), f.precision().unwrap_or(self.scale.into()));
        let (kept, magnitude) = (own.min(shown), self.units.unsigned_abs());
        let rounded = 10u128.checked_pow((own - kept) as u32).map_or(0, |unit| (magnitude + unit / 2) / unit);
        let mut digits = format!("{rounded:0width$}{}", "0".repeat(shown - kept), width = kept + 1);
        if shown > 0 {
            digits.insert(digits.len() - shown, '.');
        }
        f.pad_integral(self.units >= 0 || rounded == 0, "", &digits)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Decimal {
    type Err = Error;

    /// Parses digits with an optional sign and point. The scale is the number of digits after the point.
    fn from_str(text: &str) -> Result<Decimal> {
        let invalid = |reason| invalid_literal("decimal", text, reason);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(invalid("expected digits, with an optional sign and point"));
        }
        let push = |units: i128, digit: u8| units.checked_mul(10)?.checked_add(sign * i128::from(digit - b'0'));
        match (digits().try_fold(0, push), u8::try_from(fraction.len())) {
            (Some(units), Ok(scale)) => Ok(Decimal { units, scale }),
            _ => Err(invalid("it has too many digits")),
        }
    }
}
