//! A tablespace that is being written for the first time, past the pool and the log.
//!
//! Nothing refers to the file until it is whole and synced, so a crash leaves only a file to delete. Its pages have LSN
//! zero, which every later change exceeds.

use zerocopy::IntoBytes;

use super::bitmaps::{BITS, FIRST_BITMAP, GROUPS, Layout, OVERHEAD, too_large};
use super::page_writer::PageWriter;
use super::{PageSet, PageSink, SPARE_PAGES};
use crate::base::error::Result;
use crate::base::ids::{PageId, PageNo, SpaceId, TreeId};
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::{Kind, Page};
use crate::storage::store::Store;

const LAYOUT: Layout = Layout::PRIVATE;

/// Dropping it unfinished deletes the file.
pub(crate) struct UnloggedSpace<'a> {
    store: &'a Store,
    id: SpaceId,
    writer: PageWriter,
    used: PageSet,
    /// No page before this one is free.
    next: u32,
    /// The last page that has ever been handed out.
    last: u32,
}

impl<'a> UnloggedSpace<'a> {
    /// With `may_spawn`, a thread writes a large file while the caller goes on.
    pub fn create(store: &'a Store, id: SpaceId, may_spawn: bool) -> Result<UnloggedSpace<'a>> {
        store.health.writable()?;
        let writer = PageWriter::new(store.pool.files.draft(id)?, may_spawn);
        Ok(UnloggedSpace { store, id, writer, used: PageSet::default(), next: 0, last: FIRST_BITMAP.0 })
    }

    /// Passes over the pages before `page`, so that a test can reach far pages without writing the near ones.
    #[cfg(test)]
    pub fn skip_to(&mut self, page: PageNo) {
        self.next = page.0;
    }
}

impl PageSink for UnloggedSpace<'_> {
    fn allocate(&mut self) -> Result<PageNo> {
        let mut pages = (self.next..=u32::MAX).map(PageNo);
        let page = pages.find(|&page| !LAYOUT.is_overhead(page) && !self.used.contains(page)).ok_or_else(too_large)?;
        self.used.insert(page);
        (self.next, self.last) = (page.0, self.last.max(page.0));
        Ok(page)
    }

    fn release(&mut self, page: PageNo) -> Result<()> {
        self.used.remove(page);
        self.next = self.next.min(page.0);
        Ok(())
    }

    fn blank(&mut self, page: PageNo, kind: Kind, owner: TreeId) -> Result<&mut Page> {
        self.store.health.writable()?;
        let blank = self.writer.next_page()?;
        blank.reset(PageId { space: self.id, page }, kind, owner);
        Ok(blank)
    }

    fn read(&mut self, page: PageNo, into: &mut Page) -> Result<()> {
        self.writer.flush()?;
        let id = PageId { space: self.id, page };
        self.writer.file.read(into.as_mut_bytes(), u64::from(page.0) * PAGE_SIZE as u64)?;
        into.verify(id).map_err(|damage| self.store.corrupt(id, damage))
    }

    /// Writes the bitmaps, adds the spare pages, and makes it all durable.
    fn finish(&mut self) -> Result<()> {
        let extents = std::mem::take(&mut self.used).0;
        let groups = (extents.len() as u32).div_ceil(LAYOUT.extents).max(1);
        let mut extents = extents.into_iter();
        for group in 0..groups {
            let mut bitmap = self.blank(LAYOUT.bitmap_of(group), Kind::Bitmap, TreeId::NONE)?.edit();
            bitmap.set(GROUPS, if group == 0 { groups } else { 0 });
            let words = extents.by_ref().take(LAYOUT.extents as usize);
            words.enumerate().for_each(|(extent, bits)| bitmap.set(BITS.nth(extent), bits));
            bitmap.set(BITS, bitmap.get(BITS) | OVERHEAD);
        }
        self.writer.flush()?;
        self.writer.file.keep(u64::from(self.last) + 1 + SPARE_PAGES)
    }
}
