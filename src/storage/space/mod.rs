//! A tablespace: which of its pages are in use.
//!
//! Each tree fills one extent at a time, so that its pages lie together.
//!
//! S1. The first bitmap's latch guards all allocation in the tablespace. It comes before the other bitmaps'.
//! S2. A page has its disk space before it is handed out, so write-back cannot find the disk full.
//! S3. Allocation leaves spare pages. Rollback and deletes draw on them, but only when the disk is full.

mod bitmaps;
mod census;
mod page_set;
mod page_writer;
mod sink;
mod tail;
mod tenants;
mod unlogged;

pub(crate) use page_set::PageSet;
pub(crate) use sink::{LoggedPages, PageSink};
pub(crate) use unlogged::UnloggedSpace;

use self::bitmaps::{BITS, BitmapChange, Bitmaps, EXTENT, FIRST_BITMAP, GROUPS, INIT_BITMAP, Layout, OVERHEAD, bit_of};
use super::buffer::{Exclusive, PageMap, Shared};
use super::file::PAGE_SIZE;
use super::mtr::{Editor, Mtr};
use super::page::{Kind, PageOp};
use super::store::{Room, Store};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::sync::{Arc, AtomicBool, AtomicU32, AtomicU64, Mutex, Ordering::Relaxed};

const SPARE_PAGES: u64 = 2;
const MAX_GROWTH: u64 = 4096;
/// The small trees of a shared tablespace fill one extent together. A tree starts its own after taking so many pages.
const SMALL_TREE: u32 = 32;

/// Whether an allocation may use the spare pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Ordinary,
    CleanUp,
}

/// The extent that one user of a tablespace is filling.
pub(crate) struct Extent {
    owner: TreeId,
    number: AtomicU32,
    /// How many pages it has taken from the common extent instead.
    borrowed: AtomicU32,
}

impl Extent {
    pub fn of(owner: TreeId) -> Extent {
        Extent { owner, number: 0.into(), borrowed: 0.into() }
    }
}

impl Default for Extent {
    fn default() -> Extent {
        Extent::of(TreeId::NONE)
    }
}

pub(crate) struct Space {
    pub map: Arc<PageMap>,
    layout: Layout,
    /// Extents before this one are full, or are being filled.
    next_extent: AtomicU32,
    /// The extent that small trees are filling.
    common_extent: AtomicU32,
    /// The file's length in pages, or zero until it is needed.
    file_pages: AtomicU64,
    short: AtomicBool,
    tail: tail::Tail,
    census: census::Census,
    tenants: Mutex<tenants::Tenants>,
}

impl Space {
    /// The first page that a new tablespace hands out. The next ones follow it.
    pub const FIRST_PAGE: u32 = 2;

    /// A tablespace whose pages all go when its file does.
    pub fn open(store: &Store, id: SpaceId) -> Arc<Space> {
        Space::with_layout(store, id, Layout::PRIVATE)
    }

    /// A tablespace that knows the owner of each page, so that trees can come and go.
    pub fn open_shared(store: &Store, id: SpaceId) -> Arc<Space> {
        Space::with_layout(store, id, Layout::SHARED)
    }

    fn with_layout(store: &Store, id: SpaceId, layout: Layout) -> Arc<Space> {
        let (next_extent, common_extent, file_pages, short, tail, census, tenants) = Default::default();
        let map = store.pool.map(id);
        Arc::new(Space { map, layout, next_extent, common_extent, file_pages, short, tail, census, tenants })
    }

    pub fn create(store: &Store, id: SpaceId) -> Result<Arc<Space>> {
        let space = Space::open(store, id);
        space.create_file(store).map(|()| space)
    }

    pub fn create_file(&self, store: &Store) -> Result<()> {
        store.health.writable()?;
        store.pool.files.create(self.id(), Self::FIRST_PAGE)?;
        let room = store.room()?;
        let bitmap = store.pool.latch_blank(&self.map, FIRST_BITMAP)?;
        let mut mtr = Mtr::start(room);
        mtr.edit(bitmap).apply(INIT_BITMAP).set(GROUPS, 1).set(BITS, OVERHEAD);
        mtr.commit();
        Ok(())
    }

    pub fn is_shared(&self) -> bool {
        self.layout == Layout::SHARED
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

    /// A number that the tablespace keeps for the tree with this root. It starts at zero.
    pub fn mark(&self, store: &Store, root: PageNo) -> Result<u64> {
        let (bitmap, field) = self.layout.mark_of(root);
        Ok(self.latch::<Shared<'_>>(store, bitmap, Kind::Bitmap, TreeId::NONE)?.get(field))
    }

    /// Changes a mark, in a mini-transaction of its own. The caller holds no latch and no room.
    pub fn set_mark(&self, store: &Store, root: PageNo, mark: u64) -> Result<()> {
        let (room, (bitmap, field)) = (store.room()?, self.layout.mark_of(root));
        let bitmap: Exclusive<'_> = self.latch(store, bitmap, Kind::Bitmap, TreeId::NONE)?;
        if mark != bitmap.get(field) {
            let mut mtr = Mtr::start(room);
            mtr.edit(bitmap).set(field, mark);
            mtr.commit();
        }
        Ok(())
    }

    fn spare_pages(&self) -> u64 {
        if self.id() == SpaceId::UNDO { 16 } else { SPARE_PAGES }
    }

    /// How long the file must be for `page` to be in use.
    fn length_for(&self, page: PageNo) -> u64 {
        u64::from(page.0) + 1 + self.spare_pages()
    }

    /// Whether the last allocation found that the file could not grow.
    pub fn is_short(&self) -> bool {
        self.short.load(Relaxed)
    }

    /// Finds a free page, and latches all that taking it will change.
    pub fn allocate<'a>(&self, room: &Room<'a>, user: &Extent, need: Need) -> Result<Allocation<'a>> {
        let store = room.store;
        let mut bitmaps = Bitmaps::latch(self, store)?;
        let is_small = self.is_shared() && user.borrowed.load(Relaxed) < SMALL_TREE;
        user.borrowed.fetch_add(is_small.into(), Relaxed);
        let filling = if is_small { &self.common_extent } else { &user.number };
        let mut extent = filling.load(Relaxed);
        // Pages that have been freed come before those that the file would have to grow for, or could do without.
        let length = self.tail.kept_of(self.file_pages.load(Relaxed));
        let can_do_better = |extent, page| self.next_extent.load(Relaxed) < extent && self.length_for(page) > length;
        while bitmaps.seek(extent)? == u64::MAX || can_do_better(extent, bitmaps.at.free_page()) {
            extent = self.next_extent.fetch_add(1, Relaxed);
        }
        let reserved = self.reserve(store, self.length_for(bitmaps.at.free_page()));
        self.short.store(reserved.is_err(), Relaxed);
        match reserved {
            Ok(()) => filling.store(bitmaps.at.extent, Relaxed),
            Err(error) => {
                self.next_extent.fetch_min(extent, Relaxed);
                // Other extents may have room within the file as it is.
                extent = 0;
                while bitmaps.seek(extent)? == u64::MAX {
                    extent += 1;
                }
                match (bitmaps.at.free_page(), need) {
                    (page, Need::CleanUp) => self.reserve(store, u64::from(page.0) + 1)?,
                    (page, Need::Ordinary) if self.length_for(page) > self.file_pages.load(Relaxed) => {
                        return Err(error);
                    }
                    (_, Need::Ordinary) => {}
                }
            }
        }
        self.tail.keep(self.length_for(bitmaps.at.free_page()));
        self.census.outdate();
        let page = store.pool.latch_blank(&self.map, bitmaps.at.free_page())?;
        Ok(Allocation { bitmaps: bitmaps.at, page, owner: user.owner })
    }

    /// Has a user go on with the first free page.
    pub fn start_over(&self, user: &Extent) {
        self.next_extent.store(0, Relaxed);
        user.number.store(0, Relaxed);
    }

    /// The file's length in pages.
    pub fn length(&self, store: &Store) -> Result<u64> {
        if self.file_pages.load(Relaxed) == 0 {
            let pages = store.pool.files.get(self.id())?.size()? / PAGE_SIZE as u64;
            let _ = self.file_pages.compare_exchange(0, pages, Relaxed, Relaxed);
        }
        Ok(self.file_pages.load(Relaxed))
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
        let (mut bitmaps, extent) = (Bitmaps::latch(self, room.store)?, page.0 / EXTENT);
        let is_mapped = !self.layout.is_overhead(page) && self.layout.group_of(page) < bitmaps.groups();
        if !is_mapped || bitmaps.seek(extent)? & bit_of(page) == 0 {
            return Err(self.corrupt(room.store, page, Malformed("a page in use is marked as free")));
        }
        self.note_freed(extent);
        Ok(Release { bitmaps: bitmaps.at, page })
    }

    fn note_freed(&self, extent: u32) {
        self.next_extent.fetch_min(extent, Relaxed);
        self.tail.note_freed();
        self.census.outdate();
    }

    /// Marks whole groups as taken, so that a test can reach far pages without writing the near ones.
    #[cfg(test)]
    pub fn skip_groups(&self, store: &Store, groups: u32) -> Result<()> {
        for group in 0..groups {
            let room = store.room()?;
            let mut bitmaps = Bitmaps::latch(self, store)?;
            bitmaps.seek(group * self.layout.extents)?;
            self.census.outdate();
            let mut mtr = Mtr::start(room);
            bitmaps.at.edit(&mut mtr).write(BITS.offset, &vec![0xff; self.layout.extents as usize * 8]);
            mtr.commit();
        }
        Ok(())
    }
}

/// A free page, ready to be taken.
pub(crate) struct Allocation<'a> {
    bitmaps: BitmapChange<'a>,
    page: Exclusive<'a>,
    owner: TreeId,
}

impl<'a> Allocation<'a> {
    pub fn page(&self) -> PageNo {
        self.page.id().page
    }

    /// Takes the page. The first change to it must initialise it.
    pub fn take<'m>(self, mtr: &'m mut Mtr<'a>) -> Editor<'m, 'a> {
        self.bitmaps.take(mtr, self.owner);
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
    page: PageNo,
}

impl<'a> Release<'a> {
    pub fn apply(self, mtr: &mut Mtr<'a>) {
        self.bitmaps.free(mtr, self.page);
    }
}
