//! The memory of the frames: one anonymous mapping, which the OS backs only as it is touched.

use std::io;

use memmap2::{MmapMut, MmapRaw};

use super::frame::{Frame, FrameNo};
use crate::storage::vfs::advise_huge_pages;

/// A small database stays within this much, and so on small pages.
const SMALL_PAGES: usize = 2 << 20;

pub(super) struct Arena {
    map: MmapRaw,
    len: usize,
}

impl Arena {
    pub fn new(bytes: usize) -> io::Result<Arena> {
        let len = (bytes / size_of::<Frame>()).min(u32::MAX as usize - 1);
        let map = MmapMut::map_anon(bytes)?;
        assert!(map.as_ptr().cast::<Frame>().is_aligned());
        if bytes > SMALL_PAGES {
            advise_huge_pages(&map, SMALL_PAGES, bytes - SMALL_PAGES);
        }
        Ok(Arena { map: map.into(), len })
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn frames(&self) -> &[Frame] {
        const fn zeros_are_valid<T: zerocopy::FromZeros + Sync>() {}
        zeros_are_valid::<Frame>();
        // SAFETY: `new` made the mapping aligned, and large enough for `len` frames, and it lives as long as `self`.
        // An anonymous mapping starts as zeros, which are valid frames. Nothing else points into it, and a frame is
        // changed only through its atomics.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.len) }
    }

    #[inline(always)]
    pub fn frame(&self, number: FrameNo) -> &Frame {
        &self.frames()[number.0 as usize]
    }

    pub fn number_of(&self, frame: &Frame) -> FrameNo {
        FrameNo(((std::ptr::from_ref(frame).addr() - self.map.as_ptr().addr()) / size_of::<Frame>()) as u32)
    }
}
