//! A tablespace: which of its pages are in use.
//!
//! Pages come in groups of 65,536. Page 1 of each group is its bitmap, and page 0 is unused, but for the first group's,
//! which is the file's header. A word of a bitmap is an extent of 64 pages. Each tree fills one extent at a time, so that
//! its pages lie together.
//!
//! S1. The first bitmap's latch guards all allocation in the tablespace. It comes before the other bitmaps'.
//! S2. A page has its disk space before it is handed out, so write-back cannot find the disk full.
//! S3. Allocation leaves spare pages. Rollback and deletes draw on them, but only when the disk is full.

mod page_set;
mod page_writer;
mod unlogged;

pub(crate) use page_set::PageSet;
pub(crate) use unlogged::UnloggedSpace;

use super::buffer::{Exclusive, PageMap, Shared};
use super::file::PAGE_SIZE;
use super::mtr::{Editor, Mtr};
use super::page::{Field, Kind, Page, PageOp};
use super::store::{Room, Store};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::sync::{Arc, AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

const GROUPS: Field<u32> = Field::at(Page::BODY); // In the first bitmap only.
const MARK: Field<u64> = Field::at(Page::BODY + 8); // Likewise.
const BITS: Field<u64> = Field::at(64);

const EXTENT: u32 = 64;
const GROUP_EXTENTS: u32 = 1024;
const MAX_GROUPS: u32 = 1 << 16;
/// The bits of a group's first extent that it takes for itself.
const OVERHEAD: u64 = 0b11;
const SPARE_PAGES: u64 = 2;
const MAX_GROWTH: u64 = 4096;
const INIT_BITMAP: PageOp<'static> = PageOp::Init { kind: Kind::Bitmap, owner: TreeId::NONE, level: 0 };

/// Whether an allocation may use the spare pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Ordinary,
    CleanUp,
}

/// The extent that one user of a tablespace is filling.
#[derive(Default)]
pub(crate) struct Extent(AtomicU32);

pub(crate) struct Space {
    pub map: Arc<PageMap>,
    /// Extents before this one are full, or are being filled.
    next_extent: AtomicU32,
    /// The file's length in pages, or zero until it is needed.
    file_pages: AtomicU64,
    short: AtomicBool,
}

impl Space {
    /// The first page that a new tablespace hands out. The next ones follow it.
    pub const FIRST_PAGE: u32 = 2;

    pub fn open(store: &Store, id: SpaceId) -> Arc<Space> {
        Arc::new(Space { map: store.pool.map(id), next_extent: 0.into(), file_pages: 0.into(), short: false.into() })
    }

    pub fn create(store: &Store, id: SpaceId) -> Result<Arc<Space>> {
        store.health.writable()?;
        store.pool.files.create(id, Self::FIRST_PAGE)?;
        let space = Space::open(store, id);
        let room = store.room()?;
        let bitmap = store.pool.latch_blank(&space.map, bitmap_of(0))?;
        let mut mtr = Mtr::start(room);
        mtr.edit(bitmap).apply(INIT_BITMAP).set(GROUPS, 1).set(BITS, OVERHEAD);
        mtr.commit();
        Ok(space)
    }

    pub fn id(&self) -> SpaceId {
        self.map.space()
    }

    /// Latches a page, and checks its kind and owner.
    #[inline]
    pub fn latch<'a, G: super::buffer::Guard<'a>>(
        &self,
        store: &'a Store,
        page: PageNo,
        kind: Kind,
        owner: TreeId,
    ) -> Result<G> {
        let guard: G = store.pool.latch(&self.map, page)?;
        guard.expect(kind, owner).map_err(|damage| self.corrupt(store, page, damage))?;
        Ok(guard)
    }

    #[cold]
    pub fn corrupt(&self, store: &Store, page: PageNo, damage: Malformed) -> Error {
        store.corrupt(self.map.id(page), damage)
    }

    /// A number that the tablespace keeps for its user. It starts at zero.
    pub fn mark(&self, store: &Store) -> Result<u64> {
        Ok(self.latch::<Shared<'_>>(store, bitmap_of(0), Kind::Bitmap, TreeId::NONE)?.get(MARK))
    }

    /// Changes the mark, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn set_mark(&self, store: &Store, change: impl FnOnce(u64) -> u64) -> Result<()> {
        let room = store.room()?;
        let bitmap: Exclusive<'_> = self.latch(store, bitmap_of(0), Kind::Bitmap, TreeId::NONE)?;
        let mark = change(bitmap.get(MARK));
        if mark != bitmap.get(MARK) {
            let mut mtr = Mtr::start(room);
            mtr.edit(bitmap).set(MARK, mark);
            mtr.commit();
        }
        Ok(())
    }

    fn spare_pages(&self) -> u64 {
        if self.id() == SpaceId::UNDO { 16 } else { SPARE_PAGES }
    }

    /// Whether the last allocation found that the file could not grow.
    pub fn is_short(&self) -> bool {
        self.short.load(Relaxed)
    }

    /// Finds a free page, and latches all that taking it will change.
    pub fn allocate<'a>(&self, room: &Room<'a>, filling: &Extent, need: Need) -> Result<Allocation<'a>> {
        let store = room.store;
        let mut bitmaps = Bitmaps::latch(self, store)?;
        let (mut extent, spare) = (filling.0.load(Relaxed), self.spare_pages());
        let length_for = |page: PageNo| u64::from(page.0) + 1 + spare;
        // Pages that have been freed come before those that the file would have to grow for.
        let can_do_better =
            |extent, page| self.next_extent.load(Relaxed) < extent && length_for(page) > self.file_pages.load(Relaxed);
        while bitmaps.seek(extent)? == u64::MAX || can_do_better(extent, bitmaps.free_page()) {
            extent = self.next_extent.fetch_add(1, Relaxed);
        }
        let reserved = self.reserve(store, length_for(bitmaps.free_page()));
        self.short.store(reserved.is_err(), Relaxed);
        match reserved {
            Ok(()) => filling.0.store(extent, Relaxed),
            Err(error) => {
                self.next_extent.fetch_min(extent, Relaxed);
                // Other extents may have room within the file as it is.
                let usable = self.file_pages.load(Relaxed).saturating_sub(spare);
                extent = 0;
                while bitmaps.seek(extent)? == u64::MAX {
                    extent += 1;
                }
                match (u64::from(bitmaps.free_page().0), need) {
                    (page, Need::CleanUp) => self.reserve(store, page + 1)?,
                    (page, Need::Ordinary) if page >= usable => return Err(error),
                    (_, Need::Ordinary) => {}
                }
            }
        }
        let page = store.pool.latch_blank(&self.map, bitmaps.free_page())?;
        Ok(Allocation { bitmaps: bitmaps.into_change(), page })
    }

    /// Makes the file at least `pages` long, and somewhat longer if there is room.
    fn reserve(&self, store: &Store, pages: u64) -> Result<()> {
        if self.file_pages.load(Relaxed) >= pages {
            return Ok(());
        }
        let file = store.pool.files.get(self.id())?;
        let have = file.size()? / PAGE_SIZE as u64;
        self.file_pages.store(have, Relaxed);
        let grow_to = |pages: u64| {
            let from = have.max(pages.saturating_sub(2 * MAX_GROWTH));
            file.allocate(from * PAGE_SIZE as u64, (pages - from) * PAGE_SIZE as u64)?;
            self.file_pages.store(pages, Relaxed);
            Ok(())
        };
        if have >= pages {
            Ok(())
        } else {
            grow_to(pages + (pages / 16).min(MAX_GROWTH)).or_else(|_: Error| grow_to(pages))
        }
    }

    /// Latches all that giving up `page` will change, apart from the page itself.
    pub fn release<'a>(&self, room: &Room<'a>, page: PageNo) -> Result<Release<'a>> {
        let mut bitmaps = Bitmaps::latch(self, room.store)?;
        let (extent, bit) = (page.0 / EXTENT, 1 << (page.0 % EXTENT));
        if is_overhead(page) || extent / GROUP_EXTENTS >= bitmaps.groups() || bitmaps.seek(extent)? & bit == 0 {
            return Err(self.corrupt(room.store, page, Malformed("a page in use is marked as free")));
        }
        self.next_extent.fetch_min(extent, Relaxed);
        Ok(Release { bitmaps: bitmaps.into_change(), bit })
    }

    /// The pages in use, apart from the tablespace's own. No page may change meanwhile.
    pub fn used_pages(&self, store: &Store) -> Result<PageSet> {
        let bitmap = |group| self.latch::<Shared<'_>>(store, bitmap_of(group), Kind::Bitmap, TreeId::NONE);
        let (groups, mut words) = (bitmap(0)?.get(GROUPS).min(MAX_GROUPS), Vec::new());
        for group in 0..groups {
            if !self.id().is_temporary() {
                store.pool.read_stored(self.map.id(bitmap_of(group)), &mut Page::boxed())?;
            }
            let bitmap = bitmap(group)?;
            let own = |extent| if extent == 0 { OVERHEAD } else { 0 };
            words.extend((0..GROUP_EXTENTS as usize).map(|extent| bitmap.get(BITS.nth(extent)) & !own(extent)));
        }
        Ok(PageSet(words))
    }

    /// Marks whole groups as taken, so that a test can reach far pages without writing the near ones.
    #[cfg(test)]
    pub fn skip_groups(&self, store: &Store, groups: u32) -> Result<()> {
        for group in 0..groups {
            let room = store.room()?;
            let mut bitmaps = Bitmaps::latch(self, store)?;
            bitmaps.seek(group * GROUP_EXTENTS)?;
            let mut mtr = Mtr::start(room);
            bitmaps.into_change().edit(&mut mtr).write(BITS.offset, &[0xff; GROUP_EXTENTS as usize * 8]);
            mtr.commit();
        }
        Ok(())
    }
}

fn bitmap_of(group: u32) -> PageNo {
    PageNo(group * GROUP_EXTENTS * EXTENT + 1)
}

fn too_large() -> Error {
    let limit = u64::from(MAX_GROUPS * GROUP_EXTENTS) * u64::from(EXTENT) * PAGE_SIZE as u64;
    Error::Limit { what: "a tablespace's size".into(), size: limit + PAGE_SIZE as u64, limit }
}

/// Whether a page is one that its group takes for itself.
fn is_overhead(page: PageNo) -> bool {
    (page.0 / EXTENT).is_multiple_of(GROUP_EXTENTS) && 1 << (page.0 % EXTENT) & OVERHEAD != 0
}

/// A position among a tablespace's extents, with the latches that go with it.
struct Bitmaps<'s, 'a> {
    space: &'s Space,
    store: &'a Store,
    change: BitmapChange<'a>,
}

struct BitmapChange<'a> {
    first: Exclusive<'a>,
    /// The extent's bitmap, unless that is the first. It is blank if its group does not exist yet.
    other: Option<Exclusive<'a>>,
    extent: u32,
    bits: u64,
}

impl<'s, 'a> Bitmaps<'s, 'a> {
    fn latch(space: &'s Space, store: &'a Store) -> Result<Bitmaps<'s, 'a>> {
        let first: Exclusive<'_> = space.latch(store, bitmap_of(0), Kind::Bitmap, TreeId::NONE)?;
        if first.get(GROUPS) == 0 || first.get(BITS) & OVERHEAD != OVERHEAD {
            return Err(space.corrupt(store, bitmap_of(0), Malformed("the bitmap does not count itself")));
        }
        Ok(Bitmaps { space, store, change: BitmapChange { first, other: None, extent: 0, bits: 0 } })
    }

    fn groups(&self) -> u32 {
        self.change.first.get(GROUPS)
    }

    /// Moves to an extent, or to the first one of a new group if it lies past the last group, and returns its bits.
    fn seek(&mut self, extent: u32) -> Result<u64> {
        let group = (extent / GROUP_EXTENTS).min(self.groups());
        if group >= MAX_GROUPS {
            return Err(too_large());
        }
        self.change.other = None;
        if group == self.groups() {
            self.change.other = Some(self.store.pool.latch_blank(&self.space.map, bitmap_of(group))?);
            (self.change.extent, self.change.bits) = (group * GROUP_EXTENTS, OVERHEAD);
        } else {
            let latch = || self.space.latch(self.store, bitmap_of(group), Kind::Bitmap, TreeId::NONE);
            self.change.other = (group > 0).then(latch).transpose()?;
            let bitmap = self.change.other.as_ref().unwrap_or(&self.change.first);
            (self.change.extent, self.change.bits) = (extent, bitmap.get(bits_of(extent)));
        }
        Ok(self.change.bits)
    }

    fn free_page(&self) -> PageNo {
        PageNo(self.change.extent * EXTENT + self.change.bits.trailing_ones())
    }

    fn into_change(self) -> BitmapChange<'a> {
        self.change
    }
}

fn bits_of(extent: u32) -> Field<u64> {
    BITS.nth((extent % GROUP_EXTENTS) as usize)
}

impl<'a> BitmapChange<'a> {
    /// The extent's bitmap, made first if its group is new.
    fn edit<'m>(self, mtr: &'m mut Mtr<'a>) -> Editor<'m, 'a> {
        let groups = self.first.get(GROUPS);
        match self.other {
            None => mtr.edit(self.first),
            Some(bitmap) if self.extent / GROUP_EXTENTS < groups => mtr.edit(bitmap),
            Some(blank) => {
                mtr.edit(self.first).set(GROUPS, groups + 1);
                let mut bitmap = mtr.edit(blank);
                bitmap.apply(INIT_BITMAP);
                bitmap
            }
        }
    }

    fn store(self, mtr: &mut Mtr<'a>, change: impl FnOnce(u64) -> u64) {
        let (field, bits) = (bits_of(self.extent), change(self.bits));
        self.edit(mtr).set(field, bits);
    }
}

/// A free page, ready to be taken.
pub(crate) struct Allocation<'a> {
    bitmaps: BitmapChange<'a>,
    page: Exclusive<'a>,
}

impl<'a> Allocation<'a> {
    pub fn page(&self) -> PageNo {
        self.page.id().page
    }

    /// Takes the page. The first change to it must initialise it.
    pub fn take<'m>(self, mtr: &'m mut Mtr<'a>) -> Editor<'m, 'a> {
        self.bitmaps.store(mtr, |bits| bits | 1 << bits.trailing_ones());
        mtr.edit(self.page)
    }

    /// Takes the page, and empties it.
    pub fn take_as<'m>(self, mtr: &'m mut Mtr<'a>, kind: Kind, owner: TreeId) -> Editor<'m, 'a> {
        let mut page = self.take(mtr);
        page.apply(PageOp::Init { kind, owner, level: 0 });
        page
    }
}

/// A page in use, ready to be given up.
pub(crate) struct Release<'a> {
    bitmaps: BitmapChange<'a>,
    bit: u64,
}

impl<'a> Release<'a> {
    pub fn apply(self, mtr: &mut Mtr<'a>) {
        self.bitmaps.store(mtr, |bits| bits & !self.bit);
    }
}
