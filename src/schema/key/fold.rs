//! Unicode's canonical caseless matching: two texts match if they fold to the same characters.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use super::string::{self, ENCODED_BYTES};
use crate::base::codec::KeyBuf;

/// The rules by which an index's keys were folded. Keys made by other rules cannot be searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Folding(pub u64);

impl Folding {
    /// From the top: the revision of this file's rules, and the Unicode versions of the case and normalization tables.
    pub const CURRENT: Folding = {
        let (case, forms) = (caseless::UNICODE_VERSION, unicode_normalization::UNICODE_VERSION);
        Folding(u64::from_be_bytes([0, 1, case.0 as u8, case.1 as u8, case.2 as u8, forms.0, forms.1, forms.2]))
    };
}

/// Appends the folded form of `text`, as text.
pub(super) fn put(text: &str, mask: u8, out: &mut KeyBuf) {
    let start = &text.as_bytes()[..text.len().min(ENCODED_BYTES)];
    if start.is_ascii() {
        return string::put_utf8(start.iter().map(u8::to_ascii_lowercase), mask, out);
    }
    // Normalizing holds a whole run of combining marks, so the input is cut too. No character folds to nothing, and
    // so a text that is cut is still too long to be stored.
    let folded = text.chars().take(ENCODED_BYTES).nfd().default_case_fold().nfd();
    let mut len = 0;
    let bytes = folded.map_while(|char| {
        let mut bytes = [0; 4];
        let (before, width) = (len, char.encode_utf8(&mut bytes).len());
        len += width;
        (before < ENCODED_BYTES).then(|| bytes.into_iter().take(width))
    });
    string::put_utf8(bytes.flatten(), mask, out);
}
