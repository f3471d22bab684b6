//! The one form of every integer in a key: a tag for sign and length, then the fewest big-endian bytes.
//!
//! Tags rise with the value: `0x7f - length` below zero, and `0x80 + length` from zero up. The bytes are the low
//! ones of the two's complement, so 0 and -1 have none. Inverting every bit of an encoding gives that of `!value`.

use crate::base::codec::{Decoder, KeyBuf, Malformed};

const ZERO: u8 = 0x80;

/// Appends `value`, with every byte XORed with `mask`.
#[inline]
pub(super) fn put(value: i128, mask: u8, out: &mut KeyBuf) {
    let sign = value >> 127;
    let len = 16 - (value ^ sign).leading_zeros() as usize / 8;
    out.push((ZERO + len as u8) ^ sign as u8 ^ mask);
    for byte in &value.to_be_bytes()[16 - len..] {
        out.push(byte ^ mask);
    }
}

/// Takes one integer's tag and bytes. The sign is 0 or -1, before any mask.
#[inline]
pub(super) fn take<'a>(input: &mut Decoder<'a>) -> Result<(i8, &'a [u8]), Malformed> {
    let tag = input.byte()?;
    let (sign, len) = if tag >= ZERO { (0, tag - ZERO) } else { (-1, !tag - ZERO) };
    if len > 16 {
        return Err(Malformed("a key has an unknown integer tag"));
    }
    Ok((sign, input.take(len.into())?))
}

/// Reads what [`put`] wrote.
#[inline]
pub(super) fn get(input: &mut Decoder<'_>, mask: u8) -> Result<i128, Malformed> {
    let (sign, bytes) = take(input)?;
    let value = bytes.iter().fold(i128::from(sign), |value, &byte| value << 8 | i128::from(byte));
    Ok(value ^ i128::from(mask as i8))
}
