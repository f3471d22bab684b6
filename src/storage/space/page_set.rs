//! A set of pages, laid out as the bitmaps are.

use super::EXTENT;
use crate::base::ids::PageNo;

/// A set of the pages of one tablespace.
#[derive(Clone, Default)]
pub(crate) struct PageSet(pub(super) Vec<u64>);

impl PageSet {
    pub fn contains(&self, page: PageNo) -> bool {
        self.0.get((page.0 / EXTENT) as usize).is_some_and(|bits| bits >> (page.0 % EXTENT) & 1 != 0)
    }

    pub fn insert(&mut self, page: PageNo) {
        let extent = (page.0 / EXTENT) as usize;
        self.0.resize(self.0.len().max(extent + 1), 0);
        self.0[extent] |= 1 << (page.0 % EXTENT);
    }

    /// Returns whether the page was in the set.
    pub fn remove(&mut self, page: PageNo) -> bool {
        let present = self.contains(page);
        if present {
            self.0[(page.0 / EXTENT) as usize] &= !(1 << (page.0 % EXTENT));
        }
        present
    }

    pub fn iter(&self) -> impl Iterator<Item = PageNo> {
        let extents = (0..).zip(&self.0).filter(|&(_, &bits)| bits != 0);
        extents
            .flat_map(|(extent, _)| (0..EXTENT).map(move |i| PageNo(extent * EXTENT + i)))
            .filter(|&page| self.contains(page))
    }
}
