//! A row's body, which holds all its columns and finds any of them in constant time.
//!
//! In order: the layout version, a bit for each nullable column, the fixed-width columns, the end offset of each
//! variable column, and those columns' bytes. Everything before those bytes is the head, whose size is fixed.
//!
//! R1. Offsets count from the start of the body, and fit 15 bits.
//! R2. The version's top bit is set if and only if some end offset's is, which marks a value stored outside.
//! R3. No bytes make reading panic.

mod fixed;
mod layouts;
#[cfg(test)]
mod tests;
mod write;

use smallvec::SmallVec;

pub(crate) use layouts::{Layouts, Shape};

use super::value::{Type, ValueRef};
use crate::base::codec::Malformed;
use crate::base::ids::PageNo;
use crate::base::limits::{MAX_COLUMN_CHANGES, MAX_VALUE_BYTES};

const VERSION_BYTES: usize = 2;
const OFFSET_BYTES: usize = 2;
/// The top bit of the version and of an end offset (R2).
const OUTSIDE: u16 = 1 << 15;
const _: () = assert!(MAX_COLUMN_CHANGES < OUTSIDE as usize);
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
    /// False if the layout is from before the column was added. The other fields then mean nothing.
    stored: bool,
}

impl Slot {
    const ABSENT: Slot = Slot { ty: Type::Bool, at: 0, null_at: 0, null_bit: 0, width: None, stored: false };

    #[inline(always)]
    fn is_null(&self, body: &[u8]) -> Result<bool, Malformed> {
        Ok(self.null_bit != 0 && body.get(usize::from(self.null_at)).ok_or(CUT_SHORT)? & self.null_bit != 0)
    }
}

/// Where every column of a table is in the rows of one version.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    version: u16,
    slots: Box<[Slot]>,
    /// The offset of the first end offset.
    offsets_at: usize,
    head_len: usize,
}

impl Layout {
    /// Lays out at most `MAX_COLUMNS` columns and a row id, each given as its type and whether it is nullable.
    fn new(version: u16, columns: impl Iterator<Item = (Type, bool)> + Clone) -> Layout {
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
            Slot { ty, at, null_at, null_bit, width: width.map(|width| width as u8), stored: true }
        };
        let slots = columns.map(place).collect();
        Layout { version, slots, offsets_at, head_len: next_offset }
    }

    /// Where each variable column's end offset is.
    fn end_offsets(&self) -> impl Iterator<Item = usize> + use<> {
        (self.offsets_at..self.head_len).step_by(OFFSET_BYTES)
    }

    #[inline]
    fn field<'a>(&self, body: &'a [u8], slot: &Slot) -> Result<Field<'a>, Malformed> {
        if slot.is_null(body)? {
            return Ok(Field::Value(ValueRef::Null));
        }
        match slot.width {
            Some(_) => fixed::read(slot.ty, body, slot.at.into()).map(Field::Value),
            None => self.variable_field(body, slot),
        }
    }

    /// Reads a value that is of the kind of `ty`, a constant, unless it is NULL, outside or damaged.
    #[inline(always)]
    fn usual_value<'a>(&self, body: &'a [u8], slot: &Slot, ty: Type) -> Option<ValueRef<'a>> {
        if slot.is_null(body).ok()? {
            return None;
        }
        match ty {
            Type::Text { .. } | Type::Bytes { .. } => match self.variable_bytes(body, slot.at.into()) {
                Ok((bytes, false)) => variable_value(ty, bytes).ok(),
                _ => None,
            },
            // Only the slot knows a decimal's width and scale.
            Type::Decimal { .. } => fixed::read(slot.ty, body, slot.at.into()).ok(),
            _ => fixed::read(ty, body, slot.at.into()).ok(),
        }
    }

    #[inline]
    fn variable_field<'a>(&self, body: &'a [u8], slot: &Slot) -> Result<Field<'a>, Malformed> {
        match self.variable_bytes(body, slot.at.into())? {
            (bytes, false) => variable_value(slot.ty, bytes).map(Field::Value),
            (bytes, true) if has_long(body) => LongRef::from_bytes(bytes).map(Field::Long),
            _ => Err(Malformed("a row has a long value that it does not announce")),
        }
    }

    /// The bytes of the variable column whose end offset is at `at`, and whether they refer to a value outside.
    #[inline(always)]
    fn variable_bytes<'a>(&self, body: &'a [u8], at: usize) -> Result<(&'a [u8], bool), Malformed> {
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

/// An admitted value other than NULL, as a row would store it.
pub(crate) fn value_to_bytes(ty: Type, value: ValueRef<'_>) -> Vec<u8> {
    let Some(width) = fixed::width(ty) else { return value.variable_bytes().unwrap_or_default().to_vec() };
    let mut bytes = vec![0; width];
    fixed::write(&value, &mut bytes);
    bytes
}

/// Reads what [`value_to_bytes`] wrote.
pub(crate) fn value_from_bytes(ty: Type, bytes: &[u8]) -> Result<ValueRef<'_>, Malformed> {
    match fixed::width(ty) {
        Some(width) if width == bytes.len() => fixed::read(ty, bytes, 0),
        Some(_) => Err(Malformed("a value has the wrong length for its type")),
        None => variable_value(ty, bytes),
    }
}

#[inline(always)]
fn version_of(body: &[u8]) -> Result<u16, Malformed> {
    Ok(read_u16(body, 0)? & !OUTSIDE)
}

#[inline]
fn read_u16(body: &[u8], at: usize) -> Result<u16, Malformed> {
    fixed::array(body, at).map(u16::from_le_bytes)
}
