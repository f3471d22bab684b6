//! Builds bodies, from a row's fields or from a key's parts.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Field, Fields, Layout, LongRef, OFFSET_BYTES, OUTSIDE, Slot, fixed, read_u16};
use crate::base::codec::{Decoder, Malformed};
use crate::base::error::Result;
use crate::base::limits::{MAX_COLUMNS, MAX_KEY_BYTES};
use crate::schema::key::PartCodec;
use crate::schema::value::ValueRef;

/// A value of this length or less is never moved outside its row.
const ALWAYS_INSIDE: usize = 16;
const MAX_BODY_BYTES: usize = OUTSIDE as usize - 1;
/// A column takes at most a NULL bit, an end offset and the bytes that stay inside.
const MAX_COLUMN_BYTES: usize = 1 + OFFSET_BYTES + ALWAYS_INSIDE;
/// Enough for a key's text and bytes, as much again in the names of its enums, and a length for each part.
const MAX_DECODED_BYTES: usize = 4 * MAX_KEY_BYTES;
const _: () = assert!((MAX_COLUMNS + 1) * MAX_COLUMN_BYTES + MAX_DECODED_BYTES < MAX_BODY_BYTES, "R1");

impl Field<'_> {
    /// The bytes that the field adds after the head.
    #[inline]
    fn variable_len(&self) -> usize {
        match self {
            Field::Value(value) => value.variable_bytes().map_or(0, <[u8]>::len),
            Field::Long(_) => LongRef::BYTES,
        }
    }
}

impl Layout {
    /// Appends the body of admitted `fields`. While it would pass `budget`, the longest value goes to `store`.
    #[inline]
    pub fn encode(
        &self,
        fields: &[Field<'_>],
        budget: usize,
        out: &mut Vec<u8>,
        mut store: impl FnMut(&[u8]) -> Result<LongRef>,
    ) -> Result<()> {
        assert_eq!(fields.len(), self.slots.len(), "a row has a field for each column");
        let len = fields.iter().fold(self.head_len as u64, |len, field| len + field.variable_len() as u64);
        let excess = len.saturating_sub(budget.min(MAX_BODY_BYTES) as u64);
        if excess == 0 {
            out.reserve(len as usize);
            self.write(fields, out);
        } else {
            self.write(&move_outside(fields, excess, &mut store)?, out);
        }
        Ok(())
    }

    fn write(&self, fields: &[Field<'_>], out: &mut Vec<u8>) {
        let mut body = Body::start(self, out);
        for (slot, field) in self.slots.iter().zip(fields) {
            match field {
                Field::Value(value) => {
                    body.set_in_head(slot, value);
                    if slot.width.is_none() {
                        body.push_variable(slot.at.into(), value.variable_bytes().unwrap_or_default(), 0);
                    }
                }
                Field::Long(long) => {
                    body.set_u16(0, self.version | OUTSIDE);
                    body.push_variable(slot.at.into(), &long.to_bytes(), OUTSIDE);
                }
            }
        }
    }

    /// Appends a body with the values of a key, whose parts are given with their columns. Other columns are zero or
    /// empty. After an error, `out` may end with part of a body.
    pub fn encode_from_key<'a>(
        &self,
        parts: impl Iterator<Item = (usize, &'a PartCodec)>,
        key: &[u8],
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Malformed("a key is too long"));
        }
        let mut input = Decoder(key);
        let mut body = Body::start(self, out);
        // Variable values come in the key's order, and are needed in the row's. So each waits in `scratch` after its
        // length, and its end offset says where for now. Every end offset starts as 0, where an empty value waits.
        scratch.clear();
        scratch.extend_from_slice(&[0; OFFSET_BYTES]);
        for (column, codec) in parts {
            let (slot, waits_at) = (&self.slots[column], scratch.len());
            if slot.width.is_none() {
                scratch.extend_from_slice(&[0; OFFSET_BYTES]);
            }
            let value = codec.decode(&mut input, scratch)?;
            if matches!(value, ValueRef::Int(_) | ValueRef::Decimal(_)) && !slot.ty.has_in_range(value) {
                return Err(Malformed("a key's number is out of range"));
            }
            body.set_in_head(slot, &value);
            if let Some(len) = value.variable_bytes().map(<[u8]>::len) {
                scratch[waits_at..][..OFFSET_BYTES].copy_from_slice(&(len as u16).to_le_bytes());
                body.set_u16(slot.at.into(), waits_at as u16);
            }
        }
        if scratch.len() > MAX_DECODED_BYTES {
            return Err(Malformed("a key's values are too long"));
        }
        for at in self.end_offsets() {
            let waits_at = usize::from(read_u16(body.bytes(), at)?);
            let len = usize::from(read_u16(scratch, waits_at)?);
            body.push_variable(at, &scratch[waits_at + OFFSET_BYTES..][..len], 0);
        }
        if input.is_empty() { Ok(()) } else { Err(Malformed("a key goes on past its last part")) }
    }
}

/// Stores the longest values outside, until the body has shrunk by `excess` bytes or none is left to move.
fn move_outside<'a>(
    fields: &[Field<'a>],
    mut excess: u64,
    store: &mut dyn FnMut(&[u8]) -> Result<LongRef>,
) -> Result<Fields<'a>> {
    let movable = fields.iter().enumerate().filter_map(|(column, field)| match field {
        Field::Value(value) => Some((column, value.variable_bytes().filter(|bytes| bytes.len() > ALWAYS_INSIDE)?)),
        Field::Long(_) => None,
    });
    let mut movable: SmallVec<[_; 8]> = movable.collect();
    movable.sort_unstable_by_key(|&(column, bytes)| (Reverse(bytes.len()), column));
    let mut fields = Fields::from_slice(fields);
    for (column, bytes) in movable {
        fields[column] = Field::Long(store(bytes)?);
        excess = excess.saturating_sub((bytes.len() - LongRef::BYTES) as u64);
        if excess == 0 {
            break;
        }
    }
    Ok(fields)
}

/// A body that is growing at the end of a buffer.
struct Body<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> Body<'a> {
    #[inline]
    fn start(layout: &Layout, out: &'a mut Vec<u8>) -> Body<'a> {
        let start = out.len();
        out.resize(start + layout.head_len, 0);
        let mut body = Body { out, start };
        body.set_u16(0, layout.version);
        body
    }

    #[inline]
    fn bytes(&mut self) -> &mut [u8] {
        &mut self.out[self.start..]
    }

    #[inline]
    fn set_u16(&mut self, at: usize, value: u16) {
        self.bytes()[at..at + 2].copy_from_slice(&value.to_le_bytes());
    }

    /// Sets the column's NULL bit or its fixed-width value, if it has either.
    #[inline]
    fn set_in_head(&mut self, slot: &Slot, value: &ValueRef<'_>) {
        if value.is_null() {
            debug_assert!(slot.null_bit != 0, "a required column admits no NULL");
            self.bytes()[usize::from(slot.null_at)] |= slot.null_bit;
        } else if let Some(width) = slot.width {
            fixed::write(value, &mut self.bytes()[slot.at.into()..][..width.into()]);
        }
    }

    /// Appends the next variable column, whose end offset is at `at`.
    #[inline]
    fn push_variable(&mut self, at: usize, bytes: &[u8], flag: u16) {
        self.out.extend_from_slice(bytes);
        let end = self.out.len() - self.start;
        assert!(end <= MAX_BODY_BYTES, "R1");
        self.set_u16(at, end as u16 | flag);
    }
}
