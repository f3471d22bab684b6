//! The stamp that starts the value of every versioned entry.
//!
//! A row's stamp is 8 bytes of writer and flags, then 6 of undo pointer and 2 of sequence number. A secondary entry's value is the first part
//! alone, without its top two bytes while they are zero.

use std::num::NonZeroU64;

use crate::base::codec::Malformed;
use crate::base::ids::{PageNo, TrxId};

const DELETED: u64 = 1;
const SPILLED: u64 = 2;
const FLAG_BITS: u32 = 2;
const SHORT_LEN: usize = 6;

/// Where an undo record starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UndoPtr {
    pub page: PageNo,
    pub offset: u16,
}

impl UndoPtr {
    /// In a row that has no earlier version.
    pub const NONE: UndoPtr = UndoPtr { page: PageNo(0), offset: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub writer: TrxId,
    /// The entry is gone for those who see its writer, and awaits purge.
    pub deleted: bool,
    /// The row's body is a long value, to which the rest of the entry refers.
    pub spilled: bool,
}

impl Stamp {
    /// The length of a row's stamp.
    pub const ROW_LEN: usize = 16;

    /// Of the entries that a tree is built with. No transaction has this id, and every view sees it.
    pub const BUILT: Stamp = Stamp { writer: TrxId(NonZeroU64::MIN), deleted: false, spilled: false };

    #[inline(always)]
    pub fn of(value: &[u8]) -> Result<Stamp, Malformed> {
        let word = match *value {
            [a, b, c, d, e, f, g, h, ..] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d, e, f] => u64::from_le_bytes([a, b, c, d, e, f, 0, 0]),
            _ => 0,
        };
        let writer = TrxId::new(word >> FLAG_BITS).ok_or(Malformed("an entry has no writer"))?;
        Ok(Stamp { writer, deleted: word & DELETED != 0, spilled: word & SPILLED != 0 })
    }

    /// A value's stamp, and the body after it.
    #[inline(always)]
    pub fn split(value: &[u8]) -> (&[u8], &[u8]) {
        value.split_at(value.len().min(Self::ROW_LEN))
    }

    /// The record that takes a row back to its previous version.
    pub fn undo_of(row: &[u8]) -> Result<UndoPtr, Malformed> {
        let Some(&[a, b, c, d, e, f, _, _]) = row.get(8..Self::ROW_LEN) else {
            return Err(Malformed("a row is cut short"));
        };
        Ok(UndoPtr { page: PageNo(u32::from_le_bytes([a, b, c, d])), offset: u16::from_le_bytes([e, f]) })
    }

    /// The value of a secondary entry.
    pub fn entry(self) -> Vec<u8> {
        let mut value = Vec::with_capacity(8);
        self.encode(None, &mut value);
        value
    }

    /// Appends a row's stamp, given its undo record's place and sequence number, or else a secondary entry's.
    #[inline]
    pub fn encode(self, undo: Option<(UndoPtr, u64)>, out: &mut Vec<u8>) {
        let word =
            self.writer.get() << FLAG_BITS | (u64::from(self.deleted) * DELETED) | (u64::from(self.spilled) * SPILLED);
        out.extend(word.to_le_bytes());
        match undo {
            Some((UndoPtr { page, offset }, sequence)) => {
                out.extend(page.0.to_le_bytes());
                out.extend(offset.to_le_bytes());
                out.extend((sequence as u16).to_le_bytes());
            }
            None if word >> (8 * SHORT_LEN) == 0 => out.truncate(out.len() - (8 - SHORT_LEN)),
            None => {}
        }
    }
}
