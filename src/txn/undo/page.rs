//! The layout of the undo tablespace's pages.

use super::record::LENGTH;
use crate::base::ids::PageNo;
use crate::base::limits::MAX_WRITING_TRANSACTIONS;
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::{Field, Page};
use crate::storage::space::Space;

pub(super) const PREVIOUS: Field<u32> = Field::at(Page::BODY); // Means nothing in a slot's head.
pub(super) const NEXT: Field<u32> = Field::at(Page::BODY + 4);
pub(super) const END: Field<u16> = Field::at(Page::BODY + 8); // The offset past the last record.
pub(super) const FIRST_RECORD: u16 = 48;

/// The slot directory is the tablespace's first pages: an array of (head page, tail page).
const SLOTS: Field<u32> = Field::at(Page::BODY);
const SLOTS_PER_PAGE: usize = (PAGE_SIZE - Page::BODY) / 8;

pub(super) fn directory_pages() -> impl Iterator<Item = PageNo> {
    (0..MAX_WRITING_TRANSACTIONS).step_by(SLOTS_PER_PAGE).map(|slot| SlotNo(slot).directory_page())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotNo(pub(super) usize);

impl SlotNo {
    pub(super) fn directory_page(self) -> PageNo {
        PageNo(Space::FIRST_PAGE + (self.0 / SLOTS_PER_PAGE) as u32)
    }

    pub(super) fn head(self) -> Field<u32> {
        SLOTS.nth(self.0 % SLOTS_PER_PAGE * 2)
    }

    pub(super) fn tail(self) -> Field<u32> {
        self.head().nth(1)
    }
}

pub(super) fn end_of(page: &Page) -> u16 {
    page.get(END).clamp(FIRST_RECORD, PAGE_SIZE as u16)
}

/// Replaces `out` with the bytes `start..end`, as far as they are records.
pub(super) fn copy(page: &Page, start: u16, end: u16, out: &mut Vec<u8>) {
    out.clear();
    page.append(start.into(), end.min(end_of(page)).saturating_sub(start).into(), out);
}

/// The length of the record that starts at `offset`.
pub(super) fn len_from(page: &Page, offset: u16) -> u16 {
    page.unaligned(offset.into()) as u16
}

/// The start of the record that ends at `end`.
pub(super) fn start_before(page: &Page, end: u16) -> u16 {
    end.saturating_sub(len_from(page, end - LENGTH as u16)).max(FIRST_RECORD)
}
