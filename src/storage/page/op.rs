//! The changes that can be made to a page, and their form in the redo log.

use super::{Kind, Page, PageMut};
use crate::base::codec::{Decoder, Malformed, put_bytes, put_varint};
use crate::base::ids::TreeId;
use crate::storage::file::PAGE_SIZE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageOp<'a> {
    /// Empties the page. What it held before does not matter.
    Init {
        kind: Kind,
        owner: TreeId,
        level: u8,
    },
    Write {
        offset: usize,
        bytes: &'a [u8],
    },
    /// Adds an entry to a node. `suffix` is its key without the node's prefix.
    Insert {
        slot: usize,
        suffix: &'a [u8],
        value: &'a [u8],
    },
    Remove {
        slot: usize,
    },
    /// Keeps a node's first entries, under a new upper fence.
    Truncate {
        keep: usize,
        upper: &'a [u8],
    },
}

const INIT: u8 = 1;
const WRITE: u8 = 2;
const INSERT: u8 = 3;
const REMOVE: u8 = 4;
const TRUNCATE: u8 = 5;

impl<'a> PageOp<'a> {
    /// The byte that follows the last change to one page.
    pub const END: u8 = 0;

    #[inline(always)]
    pub fn apply(self, page: &mut PageMut<'_>) -> Result<(), Malformed> {
        match self {
            PageOp::Init { kind, owner, level } => page.init(kind, owner, level),
            PageOp::Write { offset, bytes } => {
                if offset < Page::KIND.offset || offset.saturating_add(bytes.len()) > PAGE_SIZE {
                    return Err(Malformed("a write lies outside its page"));
                }
                page.write(offset, bytes);
            }
            PageOp::Insert { slot, suffix, value } => page.insert(slot, suffix, value)?,
            PageOp::Remove { slot } => page.remove(slot)?,
            PageOp::Truncate { keep, upper } => page.truncate(keep, upper)?,
        }
        Ok(())
    }

    #[inline(always)]
    pub fn encode(self, out: &mut Vec<u8>) {
        let mut start = |tag: u8, number: u64| {
            out.push(tag);
            put_varint(out, number);
        };
        match self {
            PageOp::Init { kind, owner, level } => {
                start(INIT, owner.0);
                out.extend([kind as u8, level]);
            }
            PageOp::Write { offset, bytes } => {
                start(WRITE, offset as u64);
                put_bytes(out, bytes);
            }
            PageOp::Insert { slot, suffix, value } => {
                start(INSERT, slot as u64);
                put_bytes(out, suffix);
                put_bytes(out, value);
            }
            PageOp::Remove { slot } => start(REMOVE, slot as u64),
            PageOp::Truncate { keep, upper } => {
                start(TRUNCATE, keep as u64);
                put_bytes(out, upper);
            }
        }
    }

    /// Reads the next change, or nothing at [`END`](Self::END).
    #[inline]
    pub fn decode(input: &mut Decoder<'a>) -> Result<Option<PageOp<'a>>, Malformed> {
        Ok(Some(match input.byte()? {
            Self::END => return Ok(None),
            INIT => PageOp::Init {
                owner: TreeId(input.varint()?),
                kind: Kind::from_byte(input.byte()?).ok_or(Malformed("a page has an unknown kind"))?,
                level: input.byte()?,
            },
            WRITE => PageOp::Write { offset: input.varint()?, bytes: input.bytes()? },
            INSERT => PageOp::Insert { slot: input.varint()?, suffix: input.bytes()?, value: input.bytes()? },
            REMOVE => PageOp::Remove { slot: input.varint()? },
            TRUNCATE => PageOp::Truncate { keep: input.varint()?, upper: input.bytes()? },
            _ => return Err(Malformed("a change has an unknown kind")),
        }))
    }
}
