//! Which frame holds each page of one tablespace.

use zerocopy::FromZeros;

use super::frame::FrameNo;
use crate::base::ids::{PageId, PageNo, SpaceId};
use crate::base::sync::Ordering::{AcqRel, Acquire};
use crate::base::sync::{AtomicU32, OnceLock};

const FIRST_CHUNK_BITS: u32 = 6;
const CHUNKS: usize = (33 - FIRST_CHUNK_BITS) as usize;

/// An array by page number, in chunks that double in size, so that it grows without moving.
/// An entry is one more than its frame's number, or zero.
pub(crate) struct PageMap {
    space: SpaceId,
    chunks: [OnceLock<Box<[AtomicU32]>>; CHUNKS],
}

impl PageMap {
    pub(super) fn new(space: SpaceId) -> PageMap {
        PageMap { space, chunks: [const { OnceLock::new() }; CHUNKS] }
    }

    #[inline(always)]
    pub fn space(&self) -> SpaceId {
        self.space
    }

    #[inline(always)]
    pub fn id(&self, page: PageNo) -> PageId {
        PageId { space: self.space, page }
    }

    #[inline(always)]
    fn chunk_and_index(page: PageNo) -> (usize, usize) {
        let position = u64::from(page.0) + (1 << FIRST_CHUNK_BITS);
        let bits = position.ilog2();
        ((bits - FIRST_CHUNK_BITS) as usize, (position - (1 << bits)) as usize)
    }

    #[inline(always)]
    fn entry(&self, page: PageNo) -> Option<&AtomicU32> {
        let (chunk, index) = Self::chunk_and_index(page);
        self.chunks[chunk].get()?.get(index)
    }

    #[inline(always)]
    pub(super) fn get(&self, page: PageNo) -> Option<FrameNo> {
        self.entry(page)?.load(Acquire).checked_sub(1).map(FrameNo)
    }

    /// Makes sure that `page` has an entry. Returns false if there is no memory for it.
    pub(super) fn reach(&self, page: PageNo) -> bool {
        let (chunk, _) = Self::chunk_and_index(page);
        let allocate = || <[AtomicU32]>::new_box_zeroed_with_elems(1 << FIRST_CHUNK_BITS << chunk);
        self.entry(page).is_some() || allocate().map(|entries| self.chunks[chunk].get_or_init(|| entries)).is_ok()
    }

    /// Returns false if the page has a frame already.
    pub(super) fn claim(&self, page: PageNo, frame: FrameNo) -> bool {
        self.entry(page).is_some_and(|entry| entry.compare_exchange(0, frame.0 + 1, AcqRel, Acquire).is_ok())
    }

    /// Does nothing if the page is in another frame, as when `frame` is left over from a removed tablespace.
    pub(super) fn clear(&self, page: PageNo, frame: FrameNo) {
        let _ = self.entry(page).map(|entry| entry.compare_exchange(frame.0 + 1, 0, AcqRel, Acquire));
    }
}
