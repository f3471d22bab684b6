//! Mini-transactions: changes to a few pages that are logged, and replayed, as one.
//!
//! All that can fail comes first: admission, latches, checks. [`Mtr`] can then write, but not fail. A record is, for
//! each page, its address, its changes and an end mark.
//!
//! A mini-transaction's pages are all temporary, or none is. Changes to temporary pages are not logged.

use std::cell::Cell;

use smallvec::SmallVec;

use super::buffer::{Exclusive, Guard};
use super::page::{Field, Node, NodeBuilder, Page, PageOp};
use super::store::{MAX_LATCHES, Room};
use crate::base::codec::put_varint;
use crate::base::ids::Lsn;

thread_local! {
    static SPARE_RECORD: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Dropping one uncommitted halts the engine, since its pages have changes that the log lacks.
pub(crate) struct Mtr<'a> {
    pages: SmallVec<[Exclusive<'a>; MAX_LATCHES]>,
    record: Vec<u8>,
    room: Room<'a>,
}

impl<'a> Mtr<'a> {
    #[inline]
    pub fn start(room: Room<'a>) -> Mtr<'a> {
        let mut record = SPARE_RECORD.try_with(Cell::take).unwrap_or_default();
        record.clear();
        Mtr { pages: SmallVec::new(), record, room }
    }

    /// Takes over a latch until the commit. All the changes to that page go through the result.
    #[inline]
    pub fn edit(&mut self, page: Exclusive<'a>) -> Editor<'_, 'a> {
        let store = self.room.store;
        store.pool.mark_dirty(&page, || store.log().end());
        if let Some(first) = self.pages.first() {
            assert_eq!(first.id().space.is_temporary(), page.id().space.is_temporary());
            self.record.push(PageOp::END);
        }
        put_varint(&mut self.record, page.id().space.0.into());
        put_varint(&mut self.record, page.id().page.0.into());
        self.pages.push(page);
        Editor { page: self.pages.last_mut().expect("it was just pushed"), record: &mut self.record }
    }

    /// Logs the changes, stamps the pages and unlatches them. Returns the LSN of the record's end, or of the log's if
    /// nothing was logged.
    #[inline]
    pub fn commit(mut self) -> Lsn {
        let log = self.room.store.log();
        let lsn = if self.pages.first().is_none_or(|page| page.id().space.is_temporary()) {
            self.pages.clear();
            log.end()
        } else {
            self.record.push(PageOp::END);
            log.append(&self.record)
        };
        while let Some(mut page) = self.pages.pop() {
            page.edit().set_lsn(lsn);
        }
        let _ = SPARE_RECORD.try_with(|spare| spare.set(std::mem::take(&mut self.record)));
        lsn
    }
}

impl Drop for Mtr<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.pages.is_empty() {
            self.room.store.health.halt("a change to a page");
            self.pages.iter_mut().for_each(Exclusive::poison);
        }
    }
}

/// Changes one page, and logs each change in the same act.
pub(crate) struct Editor<'m, 'a> {
    page: &'m mut Exclusive<'a>,
    record: &'m mut Vec<u8>,
}

impl Editor<'_, '_> {
    #[inline(always)]
    pub fn apply(&mut self, op: PageOp<'_>) -> &mut Self {
        op.apply(&mut self.page.edit()).expect("a change is checked before its mini-transaction starts");
        op.encode(self.record);
        self
    }

    #[inline(always)]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> &mut Self {
        self.apply(PageOp::Write { offset, bytes })
    }

    #[inline(always)]
    pub fn set<T: Into<u64>>(&mut self, field: Field<T>, value: T) -> &mut Self {
        self.write(field.offset, &value.into().to_le_bytes()[..size_of::<T>()])
    }

    /// Marks the page as freed, so that no stale reader takes it for a live one.
    pub fn retire(&mut self) {
        self.set(Page::KIND, super::page::Kind::Free as u8);
    }

    /// The page as it is so far.
    #[inline(always)]
    pub fn node(&self) -> Node<'_> {
        Node(self.page)
    }

    pub fn become_node(&mut self, node: &mut NodeBuilder) {
        self.page.mark().clear();
        for op in node.ops() {
            self.apply(op);
        }
    }
}
