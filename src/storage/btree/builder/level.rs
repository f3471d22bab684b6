//! The entries of the node that one level of a new tree is gathering.
//!
//! What a node holds depends on its prefix, and so on its upper fence, which is known only from the key that follows.
//! So each key is asked whether the node could end just before it. At the first no, the node ends one entry earlier.
//!
//! L1. The node could end just before its last entry. Two entries fit between any fences.

use crate::base::codec::common_prefix;
use crate::storage::page::{Node, NodeFiller, Page};

const MIN_ENTRIES: usize = 2;

pub(super) struct Level {
    number: u8,
    lower: Vec<u8>,
    /// Each key, followed by its value.
    bytes: Vec<u8>,
    /// The lengths of each key and value.
    lengths: Vec<(u16, u16)>,
    /// Where the last entry starts in `bytes`.
    last: usize,
    /// The bytes that the lower fence shares with the last key.
    prefix_len: usize,
    /// What the entries would take under that prefix.
    words: usize,
}

impl Level {
    pub fn new(number: u8) -> Level {
        Level { number, lower: Vec::new(), bytes: Vec::new(), lengths: Vec::new(), last: 0, prefix_len: 0, words: 0 }
    }

    #[inline(always)]
    pub fn last_key(&self) -> Option<&[u8]> {
        self.lengths.last().map(|&(len, _)| &self.bytes[self.last..][..len.into()])
    }

    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().map(move |&(key_len, value_len)| {
            let entry;
            (entry, rest) = rest.split_at(usize::from(key_len) + usize::from(value_len));
            entry.split_at(key_len.into())
        })
    }

    /// The fence below `key`, given how much it shares with the key before it.
    #[inline(always)]
    fn separator<'k>(&self, key: &'k [u8], shared: usize) -> &'k [u8] {
        if self.number == 0 { &key[..=shared] } else { key }
    }

    /// Whether the node could end just before `key`, which shares `shared` bytes with the last one.
    #[inline(always)]
    pub fn can_end_before(&mut self, key: &[u8], shared: usize, max_words: usize) -> bool {
        self.lengths.is_empty() || self.fits(self.separator(key, shared).len(), shared, max_words)
    }

    /// Whether the node could be the last of its level.
    pub fn can_end_level(&mut self) -> bool {
        self.fits(0, 0, Node::CAPACITY)
    }

    #[inline(always)]
    fn fits(&mut self, upper_len: usize, shared: usize, max_words: usize) -> bool {
        self.shorten_prefix(shared);
        self.words + self.lower.len().div_ceil(8) + upper_len.div_ceil(8) <= max_words
            || self.lengths.len() <= MIN_ENTRIES
    }

    #[inline(always)]
    fn shorten_prefix(&mut self, shared: usize) {
        if shared < self.prefix_len {
            self.measure(shared);
        }
    }

    fn measure(&mut self, prefix_len: usize) {
        let words = |&(key, value): &(u16, u16)| Node::words_for(usize::from(key) - prefix_len, value.into());
        (self.prefix_len, self.words) = (prefix_len, self.lengths.iter().map(words).sum());
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8], shared: usize) {
        self.shorten_prefix(shared);
        self.words += Node::words_for(key.len() - self.prefix_len, value.len());
        self.lengths.push((key.len() as u16, value.len() as u16));
        self.last = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
    }

    /// Moves all entries but the last into `page`, and returns its lower fence.
    pub fn cut(&mut self, page: &mut Page) -> Vec<u8> {
        let count = self.lengths.len() - 1;
        let (key_len, value_len) = self.lengths[count - 1];
        let before = &self.bytes[self.last - usize::from(key_len + value_len)..][..key_len.into()];
        let after = self.last_key().expect("it was counted");
        let upper = self.separator(after, common_prefix(before, after)).to_vec();
        self.fill(page, count, &upper);
        self.lengths.drain(..count);
        self.bytes.drain(..std::mem::take(&mut self.last));
        self.measure(upper.len());
        std::mem::replace(&mut self.lower, upper)
    }

    /// Copies all entries into `page`, as the last node of the level, and returns its lower fence.
    pub fn end(&mut self, page: &mut Page) -> Vec<u8> {
        self.fill(page, self.lengths.len(), &[]);
        std::mem::take(&mut self.lower)
    }

    fn fill(&self, page: &mut Page, count: usize, upper: &[u8]) {
        let mut node = NodeFiller::new(page, self.number, &self.lower, upper);
        self.entries().take(count).for_each(|(key, value)| node.push(key, value));
        node.finish();
    }
}
