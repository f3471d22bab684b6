//! Giving a file's free tail back to the file system.
//!
//! A cut is planned under the first bitmap's latch, and made once a checkpoint has passed that moment. By then neither
//! the log, the doublewrite file nor a dirty frame names a page of the tail. An allocation in between moves the cut.

use super::bitmaps::{Bitmaps, EXTENT, FIRST_BITMAP, GROUPS};
use super::{MAX_GROWTH, Space};
use crate::base::error::Result;
use crate::base::ids::{Lsn, PageNo};
use crate::base::step::Step;
use crate::base::sync::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::storage::file::PAGE_SIZE;
use crate::storage::mtr::Mtr;
use crate::storage::store::Store;

const LEAST_GAIN: u64 = 64;
/// A cut of so many pages brings the checkpoint forward, if that writes no more pages than it gains.
const LARGE_GAIN: u64 = 1024;
/// Allocation waits while a file is cut, so it is cut in pieces.
const PIECE: u64 = 1024;
const NO_PLAN: u64 = u64::MAX;

pub(super) struct Tail {
    /// How many pages the planned cut leaves. It changes only under the first bitmap's latch.
    kept: AtomicU64,
    planned_at: AtomicU64,
    /// Pages have been freed since the last look.
    has_news: AtomicBool,
    is_urgent: AtomicBool,
}

impl Default for Tail {
    fn default() -> Tail {
        Tail { kept: NO_PLAN.into(), planned_at: 0.into(), has_news: true.into(), is_urgent: false.into() }
    }
}

impl Tail {
    /// What the planned cut, if any, leaves of a file of `length` pages.
    pub fn kept_of(&self, length: u64) -> u64 {
        self.kept.load(Relaxed).min(length)
    }

    pub fn keep(&self, pages: u64) {
        self.kept.fetch_max(pages, Relaxed);
    }

    pub fn note_freed(&self) {
        self.has_news.store(true, Relaxed);
    }

    /// Says that the next cut is not to wait for a checkpoint to come by.
    pub fn hurry(&self) {
        self.is_urgent.store(true, Relaxed);
    }
}

/// It takes twice what a file grows by, so that it does not go back and forth.
fn is_worth_cutting(length: u64, kept: u64) -> bool {
    length.saturating_sub(kept) >= (length / 8).clamp(LEAST_GAIN, 2 * MAX_GROWTH)
}

impl Space {
    /// Does a piece of the work of giving space back: frees the pages of trees that are gone, and then cuts the file.
    /// One thread at a time may call it.
    pub fn reclaim(&self, store: &Store) -> Result<Step> {
        if self.sweep(store)?.progressed() {
            return Ok(Step::Progress);
        }
        let (tail, length) = (&self.tail, self.length(store)?);
        if tail.has_news.swap(false, Relaxed) && is_worth_cutting(length, 0) {
            self.plan_cut(store, length).inspect_err(|_| tail.note_freed())?;
        }
        let (planned_at, gain) = (Lsn(tail.planned_at.load(Relaxed)), length - tail.kept_of(length));
        if !self.awaits_cut() {
            tail.is_urgent.store(false, Relaxed);
        } else if store.log().checkpoint() >= planned_at {
            return self.cut(store).map(|()| Step::Progress);
        } else if tail.is_urgent.load(Relaxed) || gain >= LARGE_GAIN.max(store.pool.dirty_pages() as u64) {
            return store.checkpoint_towards(planned_at).map(|_| Step::Progress);
        }
        Ok(Step::Idle)
    }

    /// Whether a checkpoint would give [`reclaim`](Self::reclaim) more to do.
    pub fn awaits_cut(&self) -> bool {
        self.tail.kept.load(Relaxed) != NO_PLAN
    }

    /// Plans a cut, if it is clearly better than the one that is planned. The groups past it end at once.
    fn plan_cut(&self, store: &Store, length: u64) -> Result<()> {
        let room = store.room()?;
        let mut bitmaps = Bitmaps::latch(self, store)?;
        let last = self.last_used(&mut bitmaps)?;
        if is_worth_cutting(self.tail.kept_of(length), self.length_for(last)) {
            self.tail.kept.store(self.length_for(last), Relaxed);
            self.next_extent.fetch_min(last.0 / EXTENT, Relaxed);
            let mut mtr = Mtr::start(room);
            self.census.outdate();
            mtr.edit(bitmaps.at.first).set(GROUPS, self.layout.group_of(last) + 1);
            self.tail.planned_at.store(mtr.commit().0, Relaxed);
        }
        Ok(())
    }

    fn last_used(&self, bitmaps: &mut Bitmaps<'_, '_>) -> Result<PageNo> {
        for group in (0..bitmaps.groups()).rev() {
            if let Some((extent, bits)) = self.layout.used(bitmaps.seek_group(group)?).rfind(|&(_, bits)| bits != 0) {
                return Ok(PageNo(extent * EXTENT + bits.ilog2()));
            }
        }
        Ok(FIRST_BITMAP)
    }

    /// It needs no sync: a crash that brings the tail back only leaves the cut to the next open.
    fn cut(&self, store: &Store) -> Result<()> {
        let _allocation = Bitmaps::latch(self, store)?;
        let length = self.file_pages.load(Relaxed);
        let kept = self.tail.kept_of(length);
        if length - kept >= LEAST_GAIN {
            let rest = if length - kept < 2 * PIECE { kept } else { length - PIECE };
            self.file_pages.store(rest, Relaxed); // After a failure too, the file has at least this many.
            store.pool.files.get(self.id())?.truncate(rest * PAGE_SIZE as u64)
        } else {
            self.tail.kept.store(NO_PLAN, Relaxed);
            self.tail.note_freed();
            Ok(())
        }
    }
}
