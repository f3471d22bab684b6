//! The bytes of a file that is held in memory.
//!
//! Only blocks that were written take room, and a clone shares them until one side writes. Bytes past the length are
//! always zero, so growing a file touches no block.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::base::sync::Arc;

const BLOCK_SIZE: usize = 4096;
const GROUP_BLOCKS: usize = 64;
const GROUP_SIZE: u64 = (BLOCK_SIZE * GROUP_BLOCKS) as u64;

type Block = [u8; BLOCK_SIZE];
/// Blocks are shared in groups, so that a clone need not visit each one.
type Group = [Option<Arc<Block>>; GROUP_BLOCKS];

/// A sparse, copy-on-write string of bytes.
#[derive(Clone, Default)]
pub(super) struct Contents {
    groups: BTreeMap<u64, Arc<Group>>,
    len: u64,
}

impl Contents {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// The `len` bytes at `offset`, or those of them that exist. Copies none of them.
    pub(super) fn excerpt(&self, offset: u64, len: usize) -> Excerpt {
        let len = self.len.saturating_sub(offset).min(len as u64) as usize;
        let block = |(place, _): (Place, _)| self.groups.get(&place.group)?[place.block].clone();
        Excerpt { offset, len, blocks: split_at_blocks(offset, len).map(block).collect() }
    }

    pub(super) fn write(&mut self, buf: &[u8], offset: u64) {
        for (place, part) in split_at_blocks(offset, buf.len()) {
            self.grow(offset + part.end as u64);
            let group = self.groups.entry(place.group).or_insert_with(|| Arc::new([const { None }; GROUP_BLOCKS]));
            let block = Arc::make_mut(group)[place.block].get_or_insert_with(|| Arc::new([0; BLOCK_SIZE]));
            Arc::make_mut(block)[place.byte..][..part.len()].copy_from_slice(&buf[part]);
        }
    }

    /// Makes the length at least `len`.
    pub(super) fn grow(&mut self, len: u64) {
        self.len = self.len.max(len);
    }

    /// Makes the length at most `len`.
    pub(super) fn truncate(&mut self, len: u64) {
        if len >= self.len {
            return;
        }
        self.len = len;
        let end = Place::of(len);
        self.groups.split_off(&len.div_ceil(GROUP_SIZE));
        if let Some(group) = self.groups.get_mut(&end.group).map(Arc::make_mut) {
            group[end.block + 1..].fill(None);
            if let Some(block) = &mut group[end.block] {
                Arc::make_mut(block)[end.byte..].fill(0);
            }
        }
    }
}

/// A range of some [`Contents`], unaffected by later writes.
pub(super) struct Excerpt {
    offset: u64,
    len: usize,
    /// A page fits without an allocation, however it is aligned.
    blocks: SmallVec<[Option<Arc<Block>>; 5]>,
}

impl Excerpt {
    /// Copies the bytes to the start of `buf`, and returns how many there are.
    pub(super) fn copy_to(&self, buf: &mut [u8]) -> usize {
        for ((place, part), block) in split_at_blocks(self.offset, self.len).zip(&self.blocks) {
            let target = &mut buf[part];
            match block {
                Some(block) => target.copy_from_slice(&block[place.byte..][..target.len()]),
                None => target.fill(0),
            }
        }
        self.len
    }
}

/// Where a byte is kept.
struct Place {
    group: u64,
    block: usize,
    byte: usize,
}

impl Place {
    fn of(offset: u64) -> Place {
        let in_group = (offset % GROUP_SIZE) as usize;
        Place { group: offset / GROUP_SIZE, block: in_group / BLOCK_SIZE, byte: in_group % BLOCK_SIZE }
    }
}

fn split_at_blocks(offset: u64, len: usize) -> impl Iterator<Item = (Place, Range<usize>)> {
    split_aligned(offset, len, BLOCK_SIZE).map(move |part| (Place::of(offset + part.start as u64), part))
}

/// Splits a buffer of `len` bytes, which belongs at `offset` in a file, wherever the file has a multiple of `unit`.
pub(super) fn split_aligned(offset: u64, len: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = done;
        let in_unit = ((offset + start as u64) % unit as u64) as usize;
        done = len.min(start + unit - in_unit);
        (start < len).then_some(start..done)
    })
}
