//! Universally unique identifiers.

use std::fmt;
use std::str::FromStr;

use super::invalid_literal;
use crate::base::error::{Error, Result};

/// The hexadecimal digits in each group of the text.
const GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

/// Sixteen bytes, ordered as bytes. Its text is like `67e55044-10b1-426f-9247-bb680e5fe0c8`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    /// The UUID with these bytes, in the order of its text.
    pub const fn from_bytes(bytes: [u8; 16]) -> Uuid {
        Uuid(bytes)
    }

    /// The bytes, in the order of its text.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

impl From<[u8; 16]> for Uuid {
    fn from(bytes: [u8; 16]) -> Uuid {
        Uuid(bytes)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::padded(f, |f| {
            let mut bytes = self.0.iter();
            for (i, digits) in GROUPS.into_iter().enumerate() {
                f.write_str(if i == 0 { "" } else { "-" })?;
                bytes.by_ref().take(digits / 2).try_for_each(|byte| write!(f, "{byte:02x}"))?;
            }
            Ok(())
        })
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Uuid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Uuid> {
        let invalid = || invalid_literal("UUID", text, "expected groups of 8, 4, 4, 4 and 12 hexadecimal digits");
        if !text.split('-').map(str::len).eq(GROUPS) {
            return Err(invalid());
        }
        let push = |bits: u128, digit: char| Some(bits << 4 | u128::from(digit.to_digit(16)?));
        let bits = text.chars().filter(|&c| c != '-').try_fold(0, push).ok_or_else(invalid)?;
        Ok(Uuid(bits.to_be_bytes()))
    }
}
