//! A row's body, which holds all its columns and finds any of them in constant time.
//!
//! In order: the layout version, a bit for each nullable column, the fixed-width columns, the end offset of each
//! variable column, and those columns' bytes. Everything before those bytes is the head, whose size is fixed.
//!
//! R1. Offsets count from the start of the body, and fit 15 bits.
//! R2. The version's top bit is set if and only if some end offset's is, which marks a value stored outside.
//! R3. No bytes make reading panic.

mod fixed;
#[cfg(test)]
mod tests;
mod write;

use std::mem::discriminant;

use smallvec::SmallVec;

use super::value::{Type, ValueRef};
use crate::base::codec::Malformed;
use crate::base::ids::PageNo;
use crate::base::limits::MAX_VALUE_BYTES;

const VERSION: u16 = 0;
const VERSION_BYTES: usize = 2;
const OFFSET_BYTES: usize = 2;
/// The top bit of the version and of an end offset (R2).
const OUTSIDE: u16 = 1 << 15;
const CUT_SHORT: Malformed = Malformed("a row is cut short");

/// Where a value that is stored outside its row starts, and how long it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LongRef {
    pub page: PageNo,
    pub len: u32,
}

impl LongRef {
    const BYTES: usize = 8;

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        (u64::from(self.len) << 32 | u64::from(self.page.0)).to_le_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<LongRef, Malformed> {
        const BAD: Malformed = Malformed("a row's reference to a long value is not valid");
        let bits = u64::from_le_bytes(bytes.try_into().map_err(|_| BAD)?);
        let len = (bits >> 32) as u32;
        if len as usize > MAX_VALUE_BYTES { Err(BAD) } else { Ok(LongRef { page: PageNo(bits as u32), len }) }
    }
}

/// One column of a row, as its body holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field<'a> {
    Value(ValueRef<'a>),
    Long(LongRef),
}

/// The columns of a row. Most fit without an allocation.
pub(crate) type Fields<'a> = SmallVec<[Field<'a>; 8]>;

/// Where one column is in a body.
#[derive(Clone, Copy, Debug)]
struct Slot {
    ty: Type,
    /// The offset of a fixed-width value, or of a variable one's end offset.
    at: u16,
    /// The offset of the byte with the column's NULL bit.
    null_at: u16,
    /// That bit, or 0 if the column is required.
    null_bit: u8,
    /// The width of a fixed-width value.
    width: Option<u8>,
}

/// Where every column of a table is in its rows.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    slots: Box<[Slot]>,
    /// The offset of the first end offset.
    offsets_at: usize,
    head_len: usize,
}

impl Layout {
    /// Lays out at most `MAX_COLUMNS` columns, each given as its type and whether it is nullable.
    pub fn new(columns: impl Iterator<Item = (Type, bool)> + Clone) -> Layout {
        let nullable_count = columns.clone().filter(|&(_, nullable)| nullable).count();
        let mut next_fixed = VERSION_BYTES + nullable_count.div_ceil(8);
        let offsets_at = next_fixed + columns.clone().filter_map(|(ty, _)| fixed::width(ty)).sum::<usize>();
        let (mut next_offset, mut next_null) = (offsets_at, 0);
        let place = |(ty, nullable): (Type, bool)| {
            let width = fixed::width(ty);
            let next = if width.is_some() { &mut next_fixed } else { &mut next_offset };
            let at = *next as u16;
            *next += width.unwrap_or(OFFSET_BYTES);
            let (null_at, null_bit) =
                if nullable { (VERSION_BYTES as u16 + next_null / 8, 1 << (next_null % 8)) } else { (0, 0) };
            next_null += u16::from(nullable);
            Slot { ty, at, null_at, null_bit, width: width.map(|width| width as u8) }
        };
        let slots = columns.map(place).collect();
        Layout { slots, offsets_at, head_len: next_offset }
    }

    /// Reads one column.
    #[inline]
    pub fn field<'a>(&self, body: &'a [u8], column: usize) -> Result<Field<'a>, Malformed> {
        let slot = &self.slots[column];
        if self.is_null(body, slot)? {
            return Ok(Field::Value(ValueRef::Null));
        }
        match slot.width {
            Some(_) => fixed::read(slot.ty, body, slot.at.into()).map(Field::Value),
            None => self.variable_field(body, slot),
        }
    }

    /// Reads a column that is likely to be of the kind of `ty`, a constant, and not NULL. Anything else is left to
    /// [`field`](Self::field).
    #[inline(always)]
    pub fn usual_field<'a>(&self, body: &'a [u8], column: usize, ty: Type) -> Option<ValueRef<'a>> {
        let slot = self.slots.get(column).filter(|slot| discriminant(&slot.ty) == discriminant(&ty))?;
        if self.is_null(body, slot).ok()? {
            return None;
        }
        match fixed::width(ty) {
            Some(_) => fixed::read(ty, body, slot.at.into()).ok(),
            None => self
                .variable_bytes(body, slot)
                .ok()
                .filter(|&(_, outside)| !outside)
                .and_then(|(bytes, _)| variable_value(ty, bytes).ok()),
        }
    }

    #[inline(always)]
    fn is_null(&self, body: &[u8], slot: &Slot) -> Result<bool, Malformed> {
        if read_u16(body, 0)? & !OUTSIDE != VERSION {
            return Err(Malformed("a row has an unknown layout version"));
        }
        Ok(slot.null_bit != 0 && body.get(usize::from(slot.null_at)).ok_or(CUT_SHORT)? & slot.null_bit != 0)
    }

    #[inline]
    fn variable_field<'a>(&self, body: &'a [u8], slot: &Slot) -> Result<Field<'a>, Malformed> {
        match self.variable_bytes(body, slot)? {
            (bytes, false) => variable_value(slot.ty, bytes).map(Field::Value),
            (bytes, true) if has_long(body) => LongRef::from_bytes(bytes).map(Field::Long),
            _ => Err(Malformed("a row has a long value that it does not announce")),
        }
    }

    /// A variable column's bytes, and whether they refer to a value outside.
    #[inline(always)]
    fn variable_bytes<'a>(&self, body: &'a [u8], slot: &Slot) -> Result<(&'a [u8], bool), Malformed> {
        let at = usize::from(slot.at);
        let start =
            if at == self.offsets_at { self.head_len } else { (read_u16(body, at - OFFSET_BYTES)? & !OUTSIDE).into() };
        let end = read_u16(body, at)?;
        let bytes = body.get(start..usize::from(end & !OUTSIDE)).filter(|_| start >= self.head_len);
        Ok((bytes.ok_or(Malformed("a row's value is out of bounds"))?, end & OUTSIDE != 0))
    }
}

/// Whether some value of the row is stored outside it.
#[inline]
pub(crate) fn has_long(body: &[u8]) -> bool {
    read_u16(body, 0).is_ok_and(|version| version & OUTSIDE != 0)
}

/// The text or bytes value that is stored as `bytes`.
#[inline(always)]
pub(crate) fn variable_value(ty: Type, bytes: &[u8]) -> Result<ValueRef<'_>, Malformed> {
    match ty {
        Type::Text { .. } => {
            str::from_utf8(bytes).map(ValueRef::Text).map_err(|_| Malformed("a row's text is not UTF-8"))
        }
        Type::Bytes { .. } => Ok(ValueRef::Bytes(bytes)),
        _ => Err(Malformed("a fixed-width column has a long value")),
    }
}

#[inline]
fn read_u16(body: &[u8], at: usize) -> Result<u16, Malformed> {
    fixed::array(body, at).map(u16::from_le_bytes)
}
