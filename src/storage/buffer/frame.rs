//! A page's place in memory.

use super::heat::{Heat, Use};
use crate::base::ids::{Lsn, PageId, PageNo, SpaceId};
use crate::base::sync::Ordering::{Acquire, Relaxed, Release};
use crate::base::sync::{AtomicBool, AtomicU8, AtomicU64, Latch};
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::Page;

/// A frame's position in the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FrameNo(pub u32);

/// The page that a frame holds, as one word. Zero is no page, since there is no tablespace 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FrameKey(u64);

impl FrameKey {
    pub const NONE: FrameKey = FrameKey(0);

    #[inline(always)]
    pub fn of(id: PageId) -> FrameKey {
        FrameKey(u64::from(id.space.0) << 32 | u64::from(id.page.0))
    }

    pub fn id(self) -> PageId {
        PageId { space: SpaceId((self.0 >> 32) as u32), page: PageNo(self.0 as u32) }
    }
}

/// A fact about the keys of a node, which the layers above note while they have it latched. It lasts until the page
/// leaves its frame, or becomes another node.
#[derive(zerocopy::FromZeros)]
pub(crate) struct Mark(AtomicBool);

impl Mark {
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.0.load(Acquire)
    }

    pub fn set(&self) {
        self.0.store(true, Release);
    }

    pub fn clear(&self) {
        self.0.store(false, Release);
    }
}

/// All zeros is an empty frame. One cache line precedes the page, so that headers spread over the cache's sets.
#[derive(zerocopy::FromZeros)]
#[repr(C, align(64))]
pub(super) struct Frame {
    pub latch: Latch,
    key: AtomicU64,
    dirty_since: AtomicU64, // Zero when clean.
    pub heat: Heat,
    /// A copy is on its way to the disk.
    pub writing: AtomicBool,
    pub mark: Mark,
    padding: [AtomicU8; 37],
    pub page: Page,
}
const _: () = assert!(size_of::<Frame>() == 64 + PAGE_SIZE);

impl Frame {
    #[inline(always)]
    pub fn key(&self) -> FrameKey {
        FrameKey(self.key.load(Relaxed))
    }

    pub fn set_key(&self, key: FrameKey) {
        self.key.store(key.0, Relaxed);
        self.heat.clear();
        self.mark.clear();
    }

    pub fn is_temporary(&self) -> bool {
        self.key().id().space.is_temporary()
    }

    #[inline]
    pub fn dirty_since(&self) -> Option<Lsn> {
        Some(Lsn(self.dirty_since.load(Acquire))).filter(|lsn| lsn.0 != 0)
    }

    pub fn set_dirty_since(&self, lsn: Option<Lsn>) {
        self.dirty_since.store(lsn.unwrap_or_default().0, Release);
    }

    /// Whether the disk has what the frame holds. Write-back raises `writing` before it clears the dirty bound.
    pub fn is_clean(&self) -> bool {
        self.dirty_since().is_none() && !self.writing.load(Acquire)
    }

    #[inline(always)]
    pub fn touch(&self) {
        self.heat.add(Use::Lookup);
    }
}
