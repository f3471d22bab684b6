//! An enum's variant in a key: its rank, as an integer.
//!
//! A name that is no variant comes after all that are (K3). It is spelt out after its mark, so that messages show it.

use super::{int, string};
use crate::base::codec::{Decoder, KeyBuf, Malformed};
use crate::schema::value::Variants;

const NO_VARIANT: i128 = 1 << 32;

pub(super) fn put(variants: &Variants, name: &str, mask: u8, out: &mut KeyBuf) {
    match variants.rank(name) {
        Some(rank) => int::put(rank as i128, mask, out),
        None => {
            int::put(NO_VARIANT, mask, out);
            string::put_text(name, mask, out);
        }
    }
}

pub(super) fn skip(input: &mut Decoder<'_>, mask: u8) -> Result<(), Malformed> {
    if int::get(input, mask)? == NO_VARIANT { string::take(input, mask).map(drop) } else { Ok(()) }
}

/// Appends the name to `out`, and returns it.
pub(super) fn get<'a>(
    variants: &'a Variants,
    input: &mut Decoder<'_>,
    mask: u8,
    out: &'a mut Vec<u8>,
) -> Result<&'a str, Malformed> {
    let rank = int::get(input, mask)?;
    if rank == NO_VARIANT {
        return string::get_text(input, mask, out);
    }
    let name = usize::try_from(rank).ok().and_then(|rank| variants.names().get(rank));
    let name = name.ok_or(Malformed("a key has an unknown variant"))?;
    out.extend_from_slice(name.as_bytes());
    Ok(name)
}
