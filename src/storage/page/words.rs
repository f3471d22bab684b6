//! A page as an array of atomic words.
//!
//! Unlatched readers load from pages that a writer may be storing to, so every access is a relaxed atomic one. Such a
//! reader can compute any offset from what it saw. Offsets therefore wrap or stop at the page's end, and never panic.

use std::marker::PhantomData;
use std::ops::Deref;

use zerocopy::{FromBytes, FromZeros, IntoBytes, KnownLayout};

use crate::base::prefetch::prefetch;
use crate::base::sync::{AtomicU64, Ordering::Relaxed};
use crate::storage::file::PAGE_SIZE;

pub(crate) const WORDS: usize = PAGE_SIZE / 8;

/// Its memory holds the same bytes as the file does.
#[derive(FromBytes, IntoBytes, KnownLayout)]
#[repr(transparent)]
pub(crate) struct Page([AtomicU64; WORDS]);

/// A little-endian integer at a fixed place in a page, aligned to its size.
#[derive(Clone, Copy)]
pub(crate) struct Field<T> {
    pub offset: usize,
    kind: PhantomData<T>,
}

impl<T> Field<T> {
    pub const fn at(offset: usize) -> Field<T> {
        assert!(offset.is_multiple_of(size_of::<T>()));
        Field { offset, kind: PhantomData }
    }

    /// The field's element number `index`, when it starts an array.
    pub const fn nth(&self, index: usize) -> Field<T> {
        Field { offset: self.offset + index * size_of::<T>(), kind: PhantomData }
    }
}

impl Page {
    pub fn boxed() -> Box<Page> {
        Page::new_box_zeroed().expect("16 KiB can be allocated")
    }

    pub fn edit(&mut self) -> PageMut<'_> {
        PageMut(self)
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        u64::from_le(self.0[index % WORDS].load(Relaxed))
    }

    /// The eight bytes at any offset.
    #[inline(always)]
    pub fn unaligned(&self, offset: usize) -> u64 {
        let pair = u128::from(self.word(offset / 8 + 1)) << 64 | u128::from(self.word(offset / 8));
        (pair >> (offset % 8 * 8)) as u64
    }

    #[inline(always)]
    pub fn get<T: TryFrom<u64> + Default>(&self, field: Field<T>) -> T {
        let mask = u64::MAX >> (64 - 8 * size_of::<T>());
        T::try_from(self.word(field.offset / 8) >> (field.offset % 8 * 8) & mask).unwrap_or_default()
    }

    #[inline]
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        let (words, rest) = out.as_chunks_mut::<8>();
        for (i, word) in words.iter_mut().enumerate() {
            *word = self.unaligned(offset + i * 8).to_le_bytes();
        }
        let last = self.unaligned(offset + words.len() * 8).to_le_bytes();
        rest.iter_mut().zip(last).for_each(|(to, from)| *to = from);
    }

    /// Appends `len` bytes from `offset`.
    pub fn append(&self, offset: usize, len: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + len, 0);
        self.read(offset, &mut out[start..]);
    }

    /// Appends `count` words from word `start`, in the file's byte order.
    #[inline(always)]
    pub fn append_words(&self, start: usize, count: usize, out: &mut Vec<u64>) {
        match self.0.get(start..start + count) {
            Some(words) => out.extend(words.iter().map(|word| word.load(Relaxed))),
            None => out.resize(out.len() + count, 0),
        }
    }

    /// Prefetches the cache lines of `count` words from word `start`.
    #[inline(always)]
    pub fn prefetch(&self, start: usize, count: usize) {
        for line in start / 8..(start + count).div_ceil(8) {
            prefetch(&self.0[line * 8 % WORDS]);
        }
    }
}

/// The right to store to a page: an owned one, or a frame under its exclusive latch.
pub(crate) struct PageMut<'a>(&'a Page);

impl<'a> PageMut<'a> {
    /// For the buffer pool's exclusive guard alone.
    pub(in crate::storage) fn latched(page: &'a Page) -> PageMut<'a> {
        PageMut(page)
    }

    #[inline(always)]
    pub fn set_word(&mut self, index: usize, word: u64) {
        self.0.0[index % WORDS].store(word.to_le(), Relaxed);
    }

    #[inline(always)]
    pub fn set<T: Into<u64>>(&mut self, field: Field<T>, value: T) {
        self.merge(field.offset, size_of::<T>(), value.into());
    }

    /// Stores the low `len` bytes of `value`, which must not cross a word boundary.
    #[inline(always)]
    fn merge(&mut self, offset: usize, len: usize, value: u64) {
        let shift = offset % 8 * 8;
        let mask = u64::MAX >> (64 - 8 * len) << shift;
        self.set_word(offset / 8, self.word(offset / 8) & !mask | value << shift & mask);
    }

    #[inline]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let partial = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let (lead, rest) = bytes.split_at((offset.wrapping_neg() % 8).min(bytes.len()));
        let (words, trail) = rest.as_chunks::<8>();
        if !lead.is_empty() {
            self.merge(offset, lead.len(), partial(lead));
        }
        let first = offset.div_ceil(8);
        for (i, word) in words.iter().enumerate() {
            self.set_word(first + i, u64::from_le_bytes(*word));
        }
        if !trail.is_empty() {
            self.merge((first + words.len()) * 8, trail.len(), partial(trail));
        }
    }

    /// Moves the words `start..end` one place up.
    #[inline]
    pub fn shift_up(&mut self, start: usize, end: usize) {
        let words = self.0.0.get(start..=end).unwrap_or_default();
        words.windows(2).rev().for_each(|pair| pair[1].store(pair[0].load(Relaxed), Relaxed));
    }

    /// Moves the words `start + 1..end` one place down.
    #[inline]
    pub fn shift_down(&mut self, start: usize, end: usize) {
        let words = self.0.0.get(start..end).unwrap_or_default();
        words.windows(2).for_each(|pair| pair[0].store(pair[1].load(Relaxed), Relaxed));
    }

    pub fn copy_from(&mut self, source: &Page) {
        self.0.0.iter().zip(&source.0).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
    }

    /// Zeroes the page from word `start` on.
    pub fn clear_from(&mut self, start: usize) {
        self.0.0[start..].iter().for_each(|word| word.store(0, Relaxed));
    }
}

impl Deref for PageMut<'_> {
    type Target = Page;

    #[inline(always)]
    fn deref(&self) -> &Page {
        self.0
    }
}

/// Bytes copied out of a page a word at a time.
#[derive(Clone, Default)]
pub(crate) struct CellBuf {
    words: Vec<u64>,
    len: usize,
}

impl CellBuf {
    /// Takes `len` bytes from word `start` of `page`.
    #[inline(always)]
    pub fn fill(&mut self, page: &Page, start: usize, len: usize) {
        self.words.clear();
        page.append_words(start, len.div_ceil(8), &mut self.words);
        self.len = len;
    }

    #[inline]
    pub fn set(&mut self, bytes: &[u8]) {
        self.set_parts(&[], bytes);
    }

    #[inline]
    pub fn set_parts(&mut self, first: &[u8], second: &[u8]) {
        self.len = first.len() + second.len();
        self.words.resize(self.len.div_ceil(8), 0);
        let bytes = self.words.as_mut_bytes();
        bytes[..first.len()].copy_from_slice(first);
        bytes[first.len()..self.len].copy_from_slice(second);
    }
}

impl Deref for CellBuf {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.words.as_bytes()[..self.len]
    }
}
