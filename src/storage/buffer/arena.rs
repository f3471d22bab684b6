//! The memory of the frames: one anonymous mapping, which the OS backs only as it is touched.
//!
//! It is as long as the pool may ever be, so that a frame never moves and is never unmapped.

use std::io;
use std::ops::Range;

use memmap2::{MmapOptions, MmapRaw};

use super::frame::{Frame, FrameNo};
use super::guard::{Exclusive, Guard, Wanted};
use crate::base::sync::Version;
use crate::storage::vfs::advise_huge_pages;

/// A small database stays within this much, and so on small pages.
const SMALL_PAGES: usize = 2 << 20;
/// A multiple of the size of the system's pages.
const RELEASE_UNIT: usize = 64 << 10;

pub(super) struct Arena {
    map: MmapRaw,
    len: usize,
}

impl Arena {
    pub fn new(bytes: usize) -> io::Result<Arena> {
        let map = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
        assert!(map.as_ptr().cast::<Frame>().is_aligned());
        if bytes > SMALL_PAGES {
            advise_huge_pages(&map, SMALL_PAGES, bytes - SMALL_PAGES);
        }
        Ok(Arena { map: map.into(), len: Arena::frames_in(bytes) })
    }

    pub fn frames_in(bytes: usize) -> usize {
        (bytes / size_of::<Frame>()).min(u32::MAX as usize - 1)
    }

    pub fn bytes(&self) -> usize {
        self.map.len()
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn frames(&self) -> &[Frame] {
        const fn zeros_are_valid<T: zerocopy::FromZeros + Sync>() {}
        zeros_are_valid::<Frame>();
        // SAFETY: `new` made the mapping aligned, and large enough for `len` frames, and it lives as long as `self`.
        // An anonymous mapping starts as zeros, which are valid frames. Nothing else points into it, and a frame is
        // changed only through its atomics, or by `zero`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.len) }
    }

    #[inline(always)]
    pub fn frame(&self, number: FrameNo) -> &Frame {
        &self.frames()[number.0 as usize]
    }

    pub fn number_of(&self, frame: &Frame) -> FrameNo {
        FrameNo(((std::ptr::from_ref(frame).addr() - self.map.as_ptr().addr()) / size_of::<Frame>()) as u32)
    }

    /// Gives the memory of some empty frames, after which none is in use, back to the system. That can reset their
    /// latches, so this returns the highest version that any had reached.
    pub fn release(&self, frames: Range<usize>) -> Version {
        let offset = |frame: usize| (frame * size_of::<Frame>()).next_multiple_of(RELEASE_UNIT).min(self.bytes());
        let first_frame_from = |offset: usize| offset.div_ceil(size_of::<Frame>()).min(self.len);
        let bytes = offset(frames.start)..offset(frames.end);
        let zeroed = self.frames().get(first_frame_from(bytes.start)..first_frame_from(bytes.end)).unwrap_or_default();
        // A stale reader may hold a latch for a moment, and must not find it reset when it lets go.
        let latches: Vec<_> = zeroed.iter().filter_map(|frame| Exclusive::acquire(Wanted::empty(frame))).collect();
        let highest = zeroed.iter().map(|frame| frame.latch.held_version()).max().unwrap_or_default();
        if !zeroed.is_empty() && self.zero(bytes) {
            latches.into_iter().for_each(std::mem::forget); // Zero is unlocked.
        }
        highest
    }

    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    fn zero(&self, bytes: Range<usize>) -> bool {
        // SAFETY: the range lies within the mapping, and stays mapped. It turns to zeros, which are valid frames, and
        // whoever still looks at it does so through atomics, which may change at any time.
        unsafe { self.map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, bytes.start, bytes.len()) }.is_ok()
    }

    #[cfg(not(target_os = "linux"))]
    fn zero(&self, _bytes: Range<usize>) -> bool {
        false
    }
}
