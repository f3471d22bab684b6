//! Sorting entries by key within a budget of memory.
//!
//! Entries gather in one buffer. Each time that it fills, they are sorted and written to a temporary file as a run.
//! At the end the buffer is freed, and the same budget pays for a block of each run that is being merged. If there are
//! more runs than that, passes merge them into fewer first. So memory does not depend on the number of entries.

mod buffer;
mod merge;
mod runs;

use buffer::Buffer;
use merge::Merge;
use runs::{RunFile, RunWriter};

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_KEY_BYTES;
use crate::storage::page::MAX_CELL;
use crate::storage::store::Store;

/// A smaller budget counts as this.
const MIN_BUDGET: usize = 64 << 10;
/// For the files' names and handles.
const SUNDRIES: usize = 4 << 10;
const MAX_KEY: usize = MAX_KEY_BYTES + 1;

pub(crate) struct Sorter<'a> {
    store: &'a Store,
    /// The sizes that the buffer has yet to grow to. It starts small, since some allocators write all that they zero.
    sizes: std::array::IntoIter<usize, 2>,
    /// The budget, less the block that is being written.
    memory: usize,
    block_len: usize,
    buffer: Buffer,
    runs: Option<RunWriter>,
    count: u64,
}

impl<'a> Sorter<'a> {
    pub fn new(store: &'a Store, budget: usize) -> Sorter<'a> {
        let budget = budget.max(MIN_BUDGET);
        let block_len = (1 << (budget / 64).ilog2()).clamp(runs::MIN_BLOCK, runs::MAX_BLOCK);
        // For a moment there are both buffers.
        let (memory, small) = (budget - block_len - SUNDRIES, budget / 256);
        Sorter {
            store,
            sizes: [small, memory - small].into_iter(),
            memory,
            block_len,
            buffer: Buffer::default(),
            runs: None,
            count: 0,
        }
    }

    /// The entries pushed so far.
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if key.len() > MAX_KEY || value.len() > MAX_CELL {
            return Err(Error::misuse("an entry is too long to sort"));
        }
        while !self.buffer.push(key, value) {
            self.make_room()?;
        }
        self.count += 1;
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        if self.sizes.next().is_some_and(|len| self.buffer.grow(len)) { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> Result<()> {
        let runs = match &mut self.runs {
            Some(runs) => runs,
            none => none.insert(RunWriter::create(self.store, self.block_len)?),
        };
        self.buffer.sort();
        runs.start_run();
        (0..).map_while(|index| self.buffer.get(index)).try_for_each(|(key, value)| runs.push(key, value))?;
        runs.end_run()?;
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        match self.runs {
            Some(_) => self.spill()?,
            None => self.buffer.sort(),
        }
        let Some(mut file) = self.runs.take().map(RunWriter::finish) else {
            return Ok(Sorted(Source::Memory { buffer: self.buffer, next: 0 }));
        };
        self.buffer = Buffer::default();
        let width = self.memory / (self.block_len + Merge::BYTES_PER_RUN);
        while file.runs() > width {
            file = self.merge_pass(file, width)?;
        }
        let merge = Merge::of_last_runs(&mut file, width)?;
        Ok(Sorted(Source::File { file, merge }))
    }

    /// Merges the runs, `width` at a time, into a new file.
    fn merge_pass(&self, mut file: RunFile, width: usize) -> Result<RunFile> {
        let mut merged = RunWriter::create(self.store, self.block_len)?;
        while file.runs() > 0 {
            let mut merge = Merge::of_last_runs(&mut file, width)?;
            merged.start_run();
            while let Some((key, value)) = merge.next(&file)? {
                merged.push(key, value)?;
            }
            merged.end_run()?;
        }
        Ok(merged.finish())
    }
}

/// The entries by key. Those with equal keys are all there, in any order.
pub(crate) struct Sorted(Source);

enum Source {
    Memory { buffer: Buffer, next: usize },
    File { file: RunFile, merge: Merge },
}

impl Sorted {
    #[inline]
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        match &mut self.0 {
            Source::Memory { buffer, next } => Ok(buffer.get(*next).inspect(|_| *next += 1)),
            Source::File { file, merge } => merge.next(file),
        }
    }
}

/// The first eight bytes of a key, padded with zeros. Keys with different heads are in the order of their heads.
#[inline(always)]
fn head_of(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes),
        None => key.iter().zip((0..8).rev()).fold(0, |head, (&byte, place)| head | u64::from(byte) << (8 * place)),
    }
}

#[cfg(test)]
mod tests;
