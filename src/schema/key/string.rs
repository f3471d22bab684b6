//! Text and bytes in a key. Both end with a zero byte, and have none before it.
//!
//! UTF-8 has no byte 0xff, so text has 1 added to each byte. In bytes, 0 becomes 1 1, and 1 becomes 1 2.
//! Every function XORs the encoded bytes with `mask`.

use crate::base::codec::{Decoder, KeyBuf, Malformed};
use crate::base::limits::MAX_KEY_BYTES;

const END: u8 = 0;
const ESCAPE: u8 = 1;

/// How much of a value is encoded. With its terminator that is already too long to store, and it compares with
/// every stored key just as the whole value would.
pub(crate) const ENCODED_BYTES: usize = MAX_KEY_BYTES;

#[inline]
pub(super) fn put_text(text: &str, mask: u8, out: &mut KeyBuf) {
    let end = (ENCODED_BYTES..text.len()).find(|&end| text.is_char_boundary(end)).unwrap_or(text.len());
    put_utf8(text.as_bytes()[..end].iter().copied(), mask, out);
}

#[inline]
pub(super) fn put_utf8(bytes: impl Iterator<Item = u8>, mask: u8, out: &mut KeyBuf) {
    out.extend(bytes.map(|byte| (byte + 1) ^ mask));
    out.push(END ^ mask);
}

#[inline]
pub(super) fn put_bytes(bytes: &[u8], mask: u8, out: &mut KeyBuf) {
    for &byte in bytes.iter().take(ENCODED_BYTES) {
        if byte <= ESCAPE {
            out.push(ESCAPE ^ mask);
            out.push((byte + 1) ^ mask);
        } else {
            out.push(byte ^ mask);
        }
    }
    out.push(END ^ mask);
}

/// Takes one encoded value, and returns it without its terminator.
#[inline]
pub(super) fn take<'a>(input: &mut Decoder<'a>, mask: u8) -> Result<&'a [u8], Malformed> {
    let len = input.0.iter().position(|&byte| byte == END ^ mask).ok_or(Malformed("a key's value has no end"))?;
    Ok(&input.take(len + 1)?[..len])
}

/// Appends the decoded text to `out`, and returns it.
pub(super) fn get_text<'a>(input: &mut Decoder<'_>, mask: u8, out: &'a mut Vec<u8>) -> Result<&'a str, Malformed> {
    let start = out.len();
    out.extend(take(input, mask)?.iter().map(|byte| (byte ^ mask) - 1));
    str::from_utf8(&out[start..]).map_err(|_| Malformed("a key's text is not UTF-8"))
}

/// Appends the decoded bytes to `out`, and returns them.
pub(super) fn get_bytes<'a>(input: &mut Decoder<'_>, mask: u8, out: &'a mut Vec<u8>) -> Result<&'a [u8], Malformed> {
    let start = out.len();
    let mut encoded = take(input, mask)?.iter().map(|byte| byte ^ mask);
    while let Some(byte) = encoded.next() {
        out.push(match byte {
            ESCAPE => encoded.next().filter(|&next| next <= 2).ok_or(Malformed("a key has an unknown escape"))? - 1,
            _ => byte,
        });
    }
    Ok(&out[start..])
}
