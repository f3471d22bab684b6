//! Filling a node that nobody else can see, so with plain copies.

use zerocopy::IntoBytes;

use super::header::LEVEL;
use super::node::*;
use super::{Node, Page};

/// Takes entries in order. The caller has measured them with [`Node::words_for`].
pub(crate) struct NodeFiller<'a> {
    page: &'a mut Page,
    prefix_len: usize,
    count: usize,
    heap: usize,
}

impl<'a> NodeFiller<'a> {
    /// `page` has just been [reset](Page::reset). An empty `upper` is no fence.
    pub fn new(page: &'a mut Page, level: u8, lower: &[u8], upper: &[u8]) -> NodeFiller<'a> {
        page.edit().set(LEVEL, level);
        page.edit().write_fences(lower, upper);
        NodeFiller { prefix_len: Node(page).prefix_len(), count: 0, heap: page.get(HEAP).into(), page }
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        let suffix = &key[self.prefix_len..];
        let cell = Cell::new(suffix.len(), value.len());
        assert!(FIRST_SLOT + self.count + cell.words() < self.heap, "the entries were measured");
        self.heap -= cell.words();
        let bytes = &mut self.page.as_mut_bytes()[self.heap * 8..];
        bytes[..value.len()].copy_from_slice(value);
        if suffix.len() > HEAD {
            if suffix.len() >= LONG_SUFFIX {
                bytes[value.len()..][..2].copy_from_slice(&(suffix.len() as u16).to_le_bytes());
            }
            bytes[cell.tail_offset..][..suffix.len() - HEAD].copy_from_slice(&suffix[HEAD..]);
        }
        self.page.edit().set_word(FIRST_SLOT + self.count, Slot::new(suffix, value.len(), self.heap).0);
        self.count += 1;
    }

    pub fn finish(self) {
        let mut page = self.page.edit();
        page.set_len(COUNT, self.count);
        page.set_len(HEAP, self.heap);
        page.refresh_hints();
    }
}
