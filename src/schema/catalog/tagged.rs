//! Records of tagged fields, which a later release can add to.
//!
//! A field is a varint tag, a varint length and that many bytes. A reader that does not know a field keeps it if its
//! tag is odd, and refuses the record if its tag is even.

use crate::base::codec::{Decoder, Malformed, put_bytes, put_varint};

pub(super) type Tag = u64;

/// The ignorable fields that a reader did not know, still encoded.
#[derive(Clone, Debug, Default)]
pub(super) struct Unknown(Vec<u8>);

#[derive(Default)]
pub(super) struct Writer(Vec<u8>);

impl Writer {
    pub fn bytes(&mut self, tag: Tag, bytes: &[u8]) {
        put_varint(&mut self.0, tag);
        put_bytes(&mut self.0, bytes);
    }

    pub fn number(&mut self, tag: Tag, number: impl Into<u64>) {
        let mut bytes = Vec::new();
        put_varint(&mut bytes, number.into());
        self.bytes(tag, &bytes);
    }

    /// Leaves out a number that is zero.
    pub fn nonzero(&mut self, tag: Tag, number: u16) {
        if number != 0 {
            self.number(tag, number);
        }
    }

    /// Leaves out bytes that are empty.
    pub fn nonempty(&mut self, tag: Tag, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.bytes(tag, bytes);
        }
    }

    /// A flag is an empty field, present if true.
    pub fn flag(&mut self, tag: Tag, set: bool) {
        if set {
            self.bytes(tag, &[]);
        }
    }

    pub fn finish(mut self, unknown: &Unknown) -> Vec<u8> {
        self.0.extend_from_slice(&unknown.0);
        self.0
    }
}

/// The fields of a record that have not been taken yet.
pub(super) struct Reader<'a>(Vec<(Tag, &'a [u8])>);

const MISSING: Malformed = Malformed("a table's record lacks a field");

impl<'a> Reader<'a> {
    pub fn new(record: &'a [u8]) -> Result<Reader<'a>, Malformed> {
        let (mut input, mut fields) = (Decoder(record), Vec::new());
        while !input.is_empty() {
            fields.push((input.varint()?, input.bytes()?));
        }
        Ok(Reader(fields))
    }

    pub fn repeated(&mut self, tag: Tag) -> Vec<&'a [u8]> {
        self.0.extract_if(.., |field| field.0 == tag).map(|field| field.1).collect()
    }

    pub fn optional(&mut self, tag: Tag) -> Result<Option<&'a [u8]>, Malformed> {
        match self.repeated(tag)[..] {
            [] => Ok(None),
            [bytes] => Ok(Some(bytes)),
            _ => Err(Malformed("a table's record repeats a field")),
        }
    }

    pub fn flag(&mut self, tag: Tag) -> Result<bool, Malformed> {
        Ok(self.optional(tag)?.is_some())
    }

    pub fn optional_number<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Option<T>, Malformed> {
        self.optional(tag)?.map(|bytes| Decoder(bytes).varint()).transpose()
    }

    pub fn number<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<T, Malformed> {
        self.optional_number(tag)?.ok_or(MISSING)
    }

    pub fn number_or_zero(&mut self, tag: Tag) -> Result<u16, Malformed> {
        Ok(self.optional_number(tag)?.unwrap_or(0))
    }

    pub fn bytes_or_empty(&mut self, tag: Tag) -> Result<Vec<u8>, Malformed> {
        Ok(self.optional(tag)?.unwrap_or_default().to_vec())
    }

    pub fn text(&mut self, tag: Tag) -> Result<String, Malformed> {
        self.optional(tag)?.ok_or(MISSING).and_then(text)
    }

    pub fn repeated_numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>, Malformed> {
        self.repeated(tag).into_iter().map(|bytes| Decoder(bytes).varint()).collect()
    }

    pub fn repeated_texts(&mut self, tag: Tag) -> Result<Vec<String>, Malformed> {
        self.repeated(tag).into_iter().map(text).collect()
    }

    /// Returns the fields that were not taken, unless one of them is required.
    pub fn finish(self) -> Result<Unknown, Malformed> {
        let mut unknown = Writer::default();
        for (tag, bytes) in self.0 {
            if tag % 2 == 0 {
                return Err(Malformed("a table's record has a field that needs a later rowlock"));
            }
            unknown.bytes(tag, bytes);
        }
        Ok(Unknown(unknown.0))
    }
}

fn text(bytes: &[u8]) -> Result<String, Malformed> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Malformed("a name in a table's record is not UTF-8"))
}
