//! Finding, loading and evicting pages.

use zerocopy::IntoBytes;

use super::arena::Arena;
use super::dirty::DirtyList;
use super::doublewrite::Doublewrite;
use super::frame::{Frame, FrameKey, FrameNo};
use super::guard::{Exclusive, Glance, Guard, Shared, Wanted};
use super::heat::Use;
use super::hits::Hits;
use super::hot_pages::Turnover;
use super::lru::Lru;
use super::page_map::PageMap;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{Lsn, PageId, PageNo, SpaceId};
use crate::base::prefetch::prefetch;
use crate::base::sync::{
    Arc, AtomicBool, AtomicU64, AtomicUsize, Backoff, CachePadded, Mutex, Ordering::Relaxed, RwLock, Signal, Turn,
};
use crate::storage::file::{PAGE_SIZE, Tablespaces};
use crate::storage::page::Page;
use crate::storage::redo::Log;

const VERIFIED_TOGETHER: usize = 64;

pub(crate) struct Pool {
    pub(super) arena: Arena,
    /// How many of its frames may hold a page.
    pub(super) frames: AtomicUsize,
    pub(super) health: Arc<Health>,
    pub log: Log,
    pub files: Tablespaces,
    maps: RwLock<foldhash::HashMap<SpaceId, Arc<PageMap>>>,
    pub(super) lru: CachePadded<Mutex<Lru>>,
    pub(super) dirty: CachePadded<Mutex<DirtyList>>,
    /// Held for a whole batch of write-back, and for a checkpoint. `None` once closed.
    pub(super) doublewrite: Mutex<Option<Doublewrite>>,
    pub(super) written_since_checkpoint: AtomicUsize,
    /// One batch of cold pages serves all who need a frame, so they do not queue to write one each.
    pub(super) cold_batches: Turn,
    pub(super) batches_behind: CachePadded<AtomicUsize>,
    has_free_frames: AtomicBool,
    /// Wakes whoever runs write-back in the background.
    pub cleaner: CachePadded<Signal>,
    pub turnover: CachePadded<Turnover>,
    hits: Hits,
    pub pages_read: CachePadded<AtomicU64>,
    pub pages_read_ahead: CachePadded<AtomicU64>,
    pub pages_written: AtomicU64,
}

#[derive(Clone, Copy)]
pub(crate) struct PoolSize {
    pub bytes: usize,
    /// How far it can grow, if the system grants that much address space.
    pub max_bytes: usize,
}

impl PoolSize {
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn fixed(bytes: usize) -> PoolSize {
        PoolSize { bytes, max_bytes: bytes }
    }
}

/// A page that direct I/O can read into.
#[derive(zerocopy::FromZeros)]
#[repr(align(4096))]
struct AlignedPage(Page);

/// What to put in a frame for a page that has none.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Stored,
    Irrelevant,
}

impl Pool {
    pub fn new(
        PoolSize { bytes, max_bytes }: PoolSize,
        health: Arc<Health>,
        log: Log,
        files: Tablespaces,
        doublewrite: Doublewrite,
    ) -> Result<Pool> {
        let arena = Arena::new(max_bytes.max(bytes)).or_else(|_| Arena::new(bytes));
        let arena = arena.map_err(|e| Error::misuse(format!("cannot map a pool of {bytes} bytes: {e}")))?;
        Ok(Pool {
            arena,
            frames: Arena::frames_in(bytes).into(),
            health,
            log,
            files,
            maps: RwLock::default(),
            lru: Mutex::new(Lru::new(Arena::frames_in(bytes))).into(),
            dirty: CachePadded::default(),
            doublewrite: Mutex::new(Some(doublewrite)),
            written_since_checkpoint: 0.into(),
            cold_batches: Turn::default(),
            batches_behind: CachePadded::default(),
            has_free_frames: true.into(),
            cleaner: CachePadded::default(),
            turnover: CachePadded::default(),
            hits: Hits::default(),
            pages_read: CachePadded::default(),
            pages_read_ahead: CachePadded::default(),
            pages_written: 0.into(),
        })
    }

    pub fn frames(&self) -> usize {
        self.frames.load(Relaxed)
    }

    pub fn frames_in_use(&self) -> usize {
        self.lru.lock().in_use()
    }

    /// Whether a page can come in without another having to go.
    pub fn has_room(&self) -> bool {
        self.lru.lock().has_free()
    }

    /// How often a page was found in the pool, to within a few hundred for each thread.
    pub fn hits(&self) -> u64 {
        self.hits.total()
    }

    /// Whether the last page to come in found a frame that was free.
    #[inline]
    pub fn has_free_frames(&self) -> bool {
        self.has_free_frames.load(Relaxed)
    }

    pub fn map(&self, space: SpaceId) -> Arc<PageMap> {
        let known = self.maps.read().get(&space).cloned();
        known.unwrap_or_else(|| self.maps.write().entry(space).or_insert_with(|| Arc::new(PageMap::new(space))).clone())
    }

    pub(super) fn has_space(&self, space: SpaceId) -> bool {
        self.maps.read().contains_key(&space)
    }

    /// Deletes a tablespace that nobody uses. If the log names it, the deletion must be logged first. Its frames age out.
    pub fn remove_space(&self, space: SpaceId) -> Result<()> {
        self.discard_changes(space);
        self.maps.write().remove(&space);
        self.files.remove(space)
    }

    /// The page's memory if it is in the pool, to prefetch or guess from. It may hold anything at any moment.
    #[inline(always)]
    pub fn peek(&self, map: &PageMap, page: PageNo) -> Option<&Page> {
        let frame = self.arena.frame(map.get(page)?);
        prefetch(frame);
        Some(&frame.page)
    }

    /// Counts a scan's visit to a page, which says less for keeping it than a lookup does.
    #[inline]
    pub fn touch_by_scan(&self, map: &PageMap, page: PageNo) {
        map.get(page).inspect(|&number| self.arena.frame(number).heat.add(Use::Scan));
    }

    /// Makes a page that has just come in the next to go, unless it is warm by then.
    pub fn hurry_out(&self, map: &PageMap, page: PageNo) {
        map.get(page).inspect(|&number| self.lru.lock().hurry_out(number));
    }

    /// Has the disk start on those of `pages` that are not in the pool, which need not be in use, nor even exist.
    pub fn read_ahead(&self, map: &PageMap, pages: impl IntoIterator<Item = PageNo>) {
        let mut absent: Vec<_> = pages.into_iter().filter(|&page| map.get(page).is_none()).collect();
        let Some(Ok(file)) = (!absent.is_empty()).then(|| self.files.get(map.space())) else { return };
        absent.sort_unstable();
        absent.dedup();
        self.pages_read_ahead.fetch_add(absent.len() as u64, Relaxed);
        for run in absent.chunk_by(|page, next| page.0 + 1 == next.0) {
            file.will_read(u64::from(run[0].0) * PAGE_SIZE as u64, (run.len() * PAGE_SIZE) as u64);
        }
    }

    /// Looks at a page without writing to anything. `early` runs first, to start prefetches.
    #[inline(always)]
    pub fn glance(&self, map: &PageMap, page: PageNo, early: impl FnOnce(&Page)) -> Result<Glance<'_>> {
        let key = FrameKey::of(map.id(page));
        if let Some(number) = map.get(page) {
            let frame = self.arena.frame(number);
            early(&frame.page);
            if let Some(version) = frame.latch.version().filter(|_| frame.key() == key) {
                self.hits.count();
                return Ok(Glance { frame, key, version });
            }
        }
        self.glance_after_waiting(map, page)
    }

    /// Looks at whatever page the frame with some [number](Self::number_of) holds, unless that is changing.
    #[inline(always)]
    pub fn glance_at(&self, number: u32, early: impl FnOnce(&Page)) -> Option<Glance<'_>> {
        let frame = self.arena.frames().get(number as usize)?;
        early(&frame.page);
        let (version, key) = (frame.latch.version()?, frame.key());
        self.hits.count();
        (key != FrameKey::NONE).then_some(Glance { frame, key, version })
    }

    pub fn number_of(&self, glance: &Glance<'_>) -> u32 {
        self.arena.number_of(glance.frame).0
    }

    #[cold]
    fn glance_after_waiting(&self, map: &PageMap, page: PageNo) -> Result<Glance<'_>> {
        let (frame, _guard) = self.fetch::<Shared<'_>>(map, page, Contents::Stored)?;
        Ok(Glance { frame, key: frame.key(), version: frame.latch.held_version() })
    }

    #[inline]
    pub fn latch<'a, G: Guard<'a>>(&'a self, map: &PageMap, page: PageNo) -> Result<G> {
        let (frame, guard) = self.fetch(map, page, Contents::Stored)?;
        frame.touch();
        Ok(guard)
    }

    /// Latches a page that is about to be initialised, without reading it.
    pub fn latch_blank(&self, map: &PageMap, page: PageNo) -> Result<Exclusive<'_>> {
        self.fetch(map, page, Contents::Irrelevant).map(|(_, guard)| guard)
    }

    #[inline]
    fn fetch<'a, G: Guard<'a>>(&'a self, map: &PageMap, page: PageNo, contents: Contents) -> Result<(&'a Frame, G)> {
        let key = FrameKey::of(map.id(page));
        loop {
            let frame = match map.get(page) {
                Some(number) => {
                    self.hits.count();
                    self.arena.frame(number)
                }
                None => self.load(map, page, contents)?,
            };
            match G::acquire(Wanted { frame, key }) {
                Some(guard) => return Ok((frame, guard)),
                None => self.health.readable()?, // It may be poisoned, not evicted.
            }
        }
    }

    /// Returns a frame that has just held the page, or an empty one if another thread got there first.
    #[cold]
    fn load(&self, map: &PageMap, page: PageNo, contents: Contents) -> Result<&Frame> {
        let id = map.id(page);
        self.health.readable()?;
        if !map.reach(page) {
            return Err(self.files.corrupt(id, Malformed("there is no memory to address a page this far out")));
        }
        let _halt = self.health.halt_on_panic("the loading of a page");
        let number = self.take_frame()?;
        let frame = self.arena.frame(number);
        let mut guard = Exclusive::acquire(Wanted::empty(frame)).expect("a free frame has no page");
        guard.set_key(FrameKey::of(id));
        let claimed = map.claim(page, number);
        let filled = if claimed { self.fill(&mut guard, id, contents) } else { Ok(()) };
        if claimed && filled.is_ok() {
            drop(guard);
            self.lru.lock().admit(number);
            self.turnover.count_load();
        } else {
            claimed.then(|| map.clear(page, number));
            guard.set_key(FrameKey::NONE);
            drop(guard);
            self.lru.lock().put_free(number);
        }
        filled.map(|()| frame)
    }

    fn fill(&self, guard: &mut Exclusive<'_>, id: PageId, contents: Contents) -> Result<()> {
        if contents == Contents::Irrelevant {
            guard.edit().place(id);
            return Ok(());
        }
        // Stale readers may still be loading from the frame, so the OS must not write to it.
        let stored: &mut AlignedPage = &mut zerocopy::FromZeros::new_zeroed();
        self.read_stored(id, &mut stored.0)?;
        guard.edit().copy_from(&stored.0);
        self.pages_read.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Reads and verifies a page as its file has it.
    pub fn read_stored(&self, id: PageId, into: &mut Page) -> Result<()> {
        self.files.get(id.space)?.read(into.as_mut_bytes(), u64::from(id.page.0) * PAGE_SIZE as u64)?;
        into.verify(id).map_err(|damage| self.files.corrupt(id, damage))?;
        if into.lsn() > self.log.end() {
            return Err(self.files.corrupt(id, Malformed("the page is newer than the log")));
        }
        Ok(())
    }

    /// Verifies pages as their file has them.
    pub fn verify_stored(&self, map: &PageMap, mut pages: impl Iterator<Item = PageNo>) -> Result<()> {
        let (mut buffer, mut batch) = (Page::boxed(), Vec::new());
        loop {
            let next: Vec<_> = pages.by_ref().take(VERIFIED_TOGETHER).collect();
            self.read_ahead(map, next.iter().copied());
            batch.into_iter().try_for_each(|page| self.read_stored(map.id(page), &mut buffer))?;
            if next.is_empty() {
                return Ok(());
            }
            batch = next;
        }
    }

    fn take_frame(&self) -> Result<FrameNo> {
        let mut backoff = Backoff::default();
        loop {
            let mut lru = self.lru.lock();
            if self.has_free_frames() != lru.has_free() {
                self.has_free_frames.store(lru.has_free(), Relaxed);
            }
            if let Some(number) = lru.take_free(&self.arena) {
                return Ok(number);
            }
            // Once the engine has stopped nothing is cleaned, so reads must look past any amount of laundry.
            let max_laundry = if self.health.writable().is_ok() { 2 * self.batch_pages() } else { usize::MAX };
            let victim = lru.take_victim(&self.arena, max_laundry);
            let laundry = lru.laundry_len();
            drop(lru);
            if laundry >= self.batch_pages() {
                self.cleaner.urge();
            }
            match victim.map(|victim| self.evict(victim)) {
                Some(number) if (number.0 as usize) < self.frames() => return Ok(number),
                Some(surplus) => {
                    self.lru.lock().put_free(surplus);
                    continue;
                }
                None => {}
            }
            self.health.readable()?;
            if !self.write_cold(1)?.progressed() {
                backoff.wait();
            }
        }
    }

    /// Unlatches the frame before its reuse, which wakes those who wait for the page that it held.
    pub(super) fn evict(&self, mut victim: Exclusive<'_>) -> FrameNo {
        let (id, number) = (victim.frame.key().id(), self.arena.number_of(victim.frame));
        self.maps.read().get(&id.space).inspect(|map| map.clear(id.page, number));
        victim.set_key(FrameKey::NONE);
        number
    }

    /// Lists a page as dirty. `bound` must be at most the LSN of the change to come, and is asked for under the list's
    /// mutex, so that a checkpoint sees either the entry or a log that ends before it.
    #[inline]
    pub fn mark_dirty(&self, guard: &Exclusive<'_>, bound: impl FnOnce() -> Lsn) {
        if guard.frame.dirty_since().is_some() {
            return;
        }
        if guard.frame.is_temporary() {
            return guard.frame.set_dirty_since(Some(Lsn(u64::MAX)));
        }
        let mut dirty = self.dirty.lock();
        let bound = bound();
        dirty.insert(bound, self.arena.number_of(guard.frame));
        guard.frame.set_dirty_since(Some(bound));
        self.note_length(&dirty);
    }
}
