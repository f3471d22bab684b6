//! A slot in the hands of one transaction, which works at its tail.

use super::page::{self, END, FIRST_RECORD, NEXT, PREVIOUS, SlotNo};
use super::record::{MAX_COMMIT_LEN, Record};
use super::slots::Undo;
use crate::base::codec::{Decoder, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::{Exclusive, Shared};
use crate::storage::file::PAGE_SIZE;
use crate::storage::mtr::Mtr;
use crate::storage::space::Need;
use crate::storage::store::Store;
use crate::txn::stamp::UndoPtr;

pub(crate) struct UndoLog {
    pub(super) slot: SlotNo,
    end: UndoPtr,
    /// How many records this transaction has, if it has written them in this run.
    records: u64,
    /// How many pages this transaction has added.
    pub pages_added: u32,
}

impl UndoLog {
    pub(super) fn resume(slot: SlotNo, page: PageNo, offset: u16) -> UndoLog {
        UndoLog { slot, end: UndoPtr { page, offset }, records: 0, pages_added: 0 }
    }

    /// Where the next record goes, if it [`fits`](Self::fits).
    #[inline]
    pub fn end(&self) -> UndoPtr {
        self.end
    }

    #[inline]
    pub fn fits(&self, record: &[u8]) -> bool {
        usize::from(self.end.offset) + record.len() + MAX_COMMIT_LEN <= PAGE_SIZE
    }

    #[inline]
    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn own_changes(&self) -> OwnChanges {
        OwnChanges { end: Some(self.end), left: self.records }
    }

    /// Moves on to a new page. The caller holds no latch and no room.
    pub fn extend(&mut self, store: &Store, undo: &Undo, need: Need) -> Result<()> {
        self.end = UndoPtr { page: undo.add_page(store, self.slot, Some(self.end.page), need)?, offset: FIRST_RECORD };
        self.pages_added += 1;
        Ok(())
    }

    #[inline]
    pub fn latch<'l, 'a>(&'l mut self, store: &'a Store, undo: &Undo) -> Result<Tail<'l, 'a>> {
        Ok(Tail { page: undo.page(store, self.end.page)?, log: self })
    }

    /// The slot's last record and where it starts. An empty tail is freed on the way to it.
    pub fn last_record<'b>(
        &mut self,
        store: &Store,
        undo: &Undo,
        bytes: &'b mut Vec<u8>,
    ) -> Result<Option<(Record<'b>, UndoPtr)>> {
        while self.end.offset == FIRST_RECORD {
            if !self.free_tail(store, undo)? {
                return Ok(None);
            }
        }
        record_before(store, undo, self.end, bytes).map(Some)
    }

    /// Returns false if the tail is the slot's only page.
    fn free_tail(&mut self, store: &Store, undo: &Undo) -> Result<bool> {
        let room = store.room()?;
        let directory: Exclusive<'_> = undo.directory(store, self.slot)?;
        if directory.get(self.slot.head()) == self.end.page.0 {
            return Ok(false);
        }
        let page = PageNo(undo.page::<Shared<'_>>(store, self.end.page)?.get(PREVIOUS));
        if page == self.end.page || page == self.slot.directory_page() {
            return Err(undo.corrupt(store, self.end, Malformed("an undo page follows itself")));
        }
        let previous: Exclusive<'_> = undo.page(store, page)?;
        let tail: Exclusive<'_> = undo.page(store, self.end.page)?;
        let release = undo.space.release(&room, self.end.page)?;
        self.end = UndoPtr { page, offset: page::end_of(&previous) };
        let mut mtr = Mtr::start(room);
        mtr.edit(directory).set(self.slot.tail(), page.0);
        mtr.edit(previous).set(NEXT, 0);
        mtr.edit(tail).retire();
        release.apply(&mut mtr);
        mtr.commit();
        undo.note_page_freed();
        Ok(true)
    }
}

/// The record that ends at `end`, and where it starts.
fn record_before<'b>(
    store: &Store,
    undo: &Undo,
    end: UndoPtr,
    bytes: &'b mut Vec<u8>,
) -> Result<(Record<'b>, UndoPtr)> {
    let page: Shared<'_> = undo.page(store, end.page)?;
    let start = UndoPtr { offset: page::start_before(&page, end.offset), ..end };
    page::copy(&page, start.offset, end.offset, bytes);
    let record = Record::decode(&mut Decoder(bytes)).map_err(|damage| undo.corrupt(store, start, damage))?;
    Ok((record, start))
}

/// A walk back over a transaction's own records. It counts them, since purge may have freed the page before the first.
#[derive(Default)]
pub(crate) struct OwnChanges {
    end: Option<UndoPtr>,
    left: u64,
}

impl OwnChanges {
    pub fn previous<'b>(&mut self, store: &Store, undo: &Undo, bytes: &'b mut Vec<u8>) -> Result<Option<Record<'b>>> {
        let Some(mut end) = self.end.filter(|_| self.left > 0) else { return Ok(None) };
        if end.offset == FIRST_RECORD {
            let page = PageNo(undo.page::<Shared<'_>>(store, end.page)?.get(PREVIOUS));
            end = UndoPtr { page, offset: page::end_of(&*undo.page::<Shared<'_>>(store, page)?) };
        }
        let (record, start) = record_before(store, undo, end, bytes)?;
        (self.end, self.left) = (Some(start), self.left - 1);
        Ok(Some(record))
    }
}

/// A log's last page, latched.
pub(crate) struct Tail<'l, 'a> {
    page: Exclusive<'a>,
    log: &'l mut UndoLog,
}

impl<'a> Tail<'_, 'a> {
    #[inline]
    pub fn push(self, mtr: &mut Mtr<'a>, record: &[u8]) {
        let UndoLog { end, records, .. } = self.log;
        let start = end.offset;
        (end.offset, *records) = (start + record.len() as u16, *records + 1);
        mtr.edit(self.page).write(start.into(), record).set(END, end.offset);
    }

    /// Takes off the last record, which starts at `start`.
    pub fn pop(self, mtr: &mut Mtr<'a>, start: UndoPtr) {
        assert_eq!(start.page, self.log.end.page);
        (self.log.end, self.log.records) = (start, self.log.records.saturating_sub(1));
        mtr.edit(self.page).set(END, start.offset);
    }
}
