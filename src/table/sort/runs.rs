//! Sorted runs in a temporary file.
//!
//! A run is consecutive blocks of one size. A block holds a header and whole entries: two lengths, a key and a value.
//! Each block says where its run starts, so the runs can be found from the last one back, and no list of them is kept.

use std::ops::Range;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::MAX_KEY;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::storage::file::{Draft, HEADER_BLOCK};
use crate::storage::page::MAX_CELL;
use crate::storage::store::Store;

pub(super) const MIN_BLOCK: usize = 8 << 10;
pub(super) const MAX_BLOCK: usize = 64 << 10;

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct BlockHeader {
    checksum: U32, // Covers the rest of the bytes in use.
    len: U32,      // The bytes in use, with this header.
    number: U64,   // Exposes a sound block in the wrong place.
    run_start: U64,
}

/// Of a key and its value.
type Lengths = [U16; 2];

const HEADER: usize = size_of::<BlockHeader>();
const _: () = assert!(HEADER + size_of::<Lengths>() + MAX_KEY + MAX_CELL <= MIN_BLOCK);

fn checksum(block: &[u8]) -> u32 {
    crc32fast::hash(&block[size_of::<U32>()..])
}

/// Dropping it deletes the file.
pub(super) struct RunFile {
    file: Draft,
    block_len: usize,
    /// The runs that have not been taken, and where the last of them ends.
    runs: usize,
    end: u64,
}

impl RunFile {
    pub fn runs(&self) -> usize {
        self.runs
    }

    fn offset(&self, block: u64) -> u64 {
        HEADER_BLOCK + block * self.block_len as u64
    }

    fn corrupt(&self, block: u64) -> Error {
        self.file.corrupt(self.offset(block), Malformed("a block of a sort does not hold what was written"))
    }

    /// Returns the bytes in use, and the first block of the run.
    fn read(&self, number: u64, block: &mut [u8]) -> Result<(usize, u64)> {
        self.file.read(block, self.offset(number))?;
        let (header, _) = BlockHeader::ref_from_prefix(block).expect("a block is longer than its header");
        let (len, run_start) = (header.len.get() as usize, header.run_start.get());
        let is_sound = (HEADER + 1..=block.len()).contains(&len) && header.checksum == checksum(&block[..len]);
        let is_placed = header.number == number && run_start <= number;
        if is_sound && is_placed { Ok((len, run_start)) } else { Err(self.corrupt(number)) }
    }

    /// Takes the last run that is left, and moves to its first entry.
    pub fn take_run(&mut self) -> Result<RunReader> {
        let mut block = vec![0; self.block_len].into_boxed_slice();
        let last = self.end.checked_sub(1).ok_or_else(|| self.corrupt(0))?;
        let (_, start) = self.read(last, &mut block)?;
        let mut run = RunReader { block, len: 0, unread: start..self.end, key: 0..0, end: 0 };
        (self.runs, self.end) = (self.runs - 1, start);
        run.advance(self).map(|_| run)
    }
}

pub(super) struct RunWriter {
    file: RunFile,
    block: Vec<u8>,
    /// The number of `block`.
    number: u64,
}

impl RunWriter {
    pub fn create(store: &Store, block_len: usize) -> Result<RunWriter> {
        let file = store.pool.files.draft(store.new_temporary_space()?)?;
        let file = RunFile { file, block_len, runs: 0, end: 0 };
        Ok(RunWriter { file, block: Vec::with_capacity(block_len), number: 0 })
    }

    /// Forgets any run that an error left unfinished.
    pub fn start_run(&mut self) {
        self.number = self.file.end;
        self.block.resize(HEADER, 0);
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.block.len() + size_of::<Lengths>() + key.len() + value.len() > self.file.block_len {
            self.write_block()?;
        }
        let lengths: Lengths = [(key.len() as u16).into(), (value.len() as u16).into()];
        self.block.extend_from_slice(lengths.as_bytes());
        self.block.extend_from_slice(key);
        self.block.extend_from_slice(value);
        Ok(())
    }

    /// The run must have an entry.
    pub fn end_run(&mut self) -> Result<()> {
        self.write_block()?;
        (self.file.runs, self.file.end) = (self.file.runs + 1, self.number);
        Ok(())
    }

    fn write_block(&mut self) -> Result<()> {
        let (len, number, run_start) = ((self.block.len() as u32).into(), self.number.into(), self.file.end.into());
        self.block[..HEADER].copy_from_slice(BlockHeader { checksum: 0.into(), len, number, run_start }.as_bytes());
        let checksum = checksum(&self.block).to_le_bytes();
        self.block[..checksum.len()].copy_from_slice(&checksum);
        self.file.file.write(&self.block, self.file.offset(self.number))?;
        self.block.truncate(HEADER);
        self.number += 1;
        Ok(())
    }

    pub fn finish(self) -> RunFile {
        self.file
    }
}

/// A position at one entry of a run.
pub(super) struct RunReader {
    block: Box<[u8]>,
    len: usize,
    unread: Range<u64>,
    /// Where in `block` the key is, and where its value ends.
    key: Range<usize>,
    end: usize,
}

impl RunReader {
    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        &self.block[self.key.clone()]
    }

    #[inline(always)]
    pub fn value(&self) -> &[u8] {
        &self.block[self.key.end..self.end]
    }

    /// Returns false at the end of the run.
    #[inline(always)]
    pub fn advance(&mut self, file: &RunFile) -> Result<bool> {
        if self.end == self.len {
            if self.unread.is_empty() {
                return Ok(false);
            }
            (self.len, self.end) = (file.read(self.unread.start, &mut self.block)?.0, HEADER);
            self.unread.start += 1;
        }
        let entry = Lengths::read_from_prefix(&self.block[self.end..self.len]).ok();
        let lengths = entry.map(|([key, value], rest)| (usize::from(key.get()), usize::from(value.get()), rest.len()));
        let (key_len, value_len, _) = lengths
            .filter(|(key_len, value_len, left)| key_len + value_len <= *left)
            .ok_or_else(|| file.corrupt(self.unread.start - 1))?;
        let start = self.end + size_of::<Lengths>();
        (self.key, self.end) = (start..start + key_len, start + key_len + value_len);
        Ok(true)
    }
}
