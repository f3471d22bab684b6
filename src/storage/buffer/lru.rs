//! Which frame to evict.
//!
//! A page enters the old queue, and moves to the young one only if it is warm when it reaches the front. So pages that are
//! read once, as by a scan, never displace the working set. A hit only warms its frame; the queues move when a frame is
//! needed.

use std::collections::VecDeque;
use std::ops::Range;

use super::arena::Arena;
use super::frame::FrameNo;
use super::guard::{Exclusive, Guard, Wanted};
use super::heat::InPassing;
use crate::base::sync::Version;

/// One young page is looked at for so many that lookups bring in.
const LOOKUPS_PER_AGEING: u32 = 4;

#[derive(Default)]
pub(super) struct Lru {
    /// Frames from here on are given no page.
    limit: usize,
    /// Frames from here on have never been used, or have been released, so the OS does not back them.
    untouched: usize,
    /// No released frame had a higher version.
    released_version: Version,
    free: Vec<FrameNo>,
    /// Empty frames past the limit.
    surplus: Vec<FrameNo>,
    young: VecDeque<FrameNo>,
    old: VecDeque<FrameNo>,
    /// Cold frames that write-back must clean before they can go.
    laundry: VecDeque<FrameNo>,
    lookups: u32,
}

impl Lru {
    pub fn new(limit: usize) -> Lru {
        Lru { limit, ..Lru::default() }
    }

    /// A frame that holds no page.
    pub fn take_free(&mut self, arena: &Arena) -> Option<FrameNo> {
        if !self.free.is_empty() || self.untouched >= self.limit {
            return self.free.pop();
        }
        let number = FrameNo(self.untouched as u32);
        self.untouched += 1;
        if self.released_version != Version::default() {
            let _guard = Exclusive::acquire(Wanted::empty(arena.frame(number)));
            arena.frame(number).latch.raise_version(self.released_version);
        }
        Some(number)
    }

    pub fn has_free(&self) -> bool {
        !self.free.is_empty() || self.untouched < self.limit
    }

    pub fn in_use(&self) -> usize {
        self.untouched - self.free.len() - self.surplus.len()
    }

    pub fn put_free(&mut self, frame: FrameNo) {
        if (frame.0 as usize) < self.limit { &mut self.free } else { &mut self.surplus }.push(frame);
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        let empty: Vec<_> = self.free.drain(..).chain(self.surplus.drain(..)).collect();
        empty.into_iter().for_each(|frame| self.put_free(frame));
    }

    /// Takes the frames from `first` on that hold a page out of the queues.
    pub fn take_from(&mut self, first: usize) -> Vec<FrameNo> {
        let is_taken = |frame: &FrameNo| frame.0 as usize >= first;
        let taken = self.youngest_first().into_iter().filter(is_taken).collect();
        for queue in [&mut self.young, &mut self.old, &mut self.laundry] {
            queue.retain(|frame| !is_taken(frame));
        }
        taken
    }

    /// The frames past the limit that have been used, once all of them are empty.
    pub fn surplus_if_empty(&self) -> Option<Range<usize>> {
        Some(self.limit..self.untouched).filter(|frames| frames.len() == self.surplus.len())
    }

    /// Those frames have been released, and had reached `version` at most.
    pub fn forget_surplus(&mut self, version: Version) {
        self.untouched -= std::mem::take(&mut self.surplus).len();
        self.released_version = self.released_version.max(version);
    }

    pub fn young_len(&self) -> usize {
        self.young.len()
    }

    /// The frames that hold a page.
    pub fn youngest_first(&self) -> Vec<FrameNo> {
        [&self.young, &self.old, &self.laundry].into_iter().flat_map(|queue| queue.iter().rev()).copied().collect()
    }

    pub fn admit(&mut self, frame: FrameNo) {
        self.old.push_back(frame);
    }

    /// Puts a frame at the front of the old queue, if it is among the last few.
    pub fn hurry_out(&mut self, frame: FrameNo) {
        if let Some(behind) = self.old.iter().rev().take(16).position(|&other| other == frame) {
            self.old.remove(self.old.len() - 1 - behind);
            self.old.push_front(frame);
        }
    }

    /// Takes a cold, clean frame out of the queues. Gives up once `max_laundry` cold frames await cleaning.
    pub fn take_victim<'a>(&mut self, arena: &'a Arena, max_laundry: usize) -> Option<Exclusive<'a>> {
        self.age(arena);
        // Two rounds find any frame that is not in use, since the first cools them all.
        for _ in 0..2 * self.untouched {
            self.rebalance(arena);
            let number = self.old.pop_front()?;
            let frame = arena.frame(number);
            if frame.heat.cool() {
                self.young.push_back(number);
                continue;
            }
            match Exclusive::try_acquire(frame) {
                Some(guard) if frame.is_clean() => return Some(guard),
                Some(_) => self.laundry.push_back(number),
                None => self.old.push_back(number),
            }
            if self.laundry.len() >= max_laundry {
                break;
            }
        }
        None
    }

    /// Lets young pages that are no longer used make way for a new working set, which may not fit in the old queue.
    /// Scans age nothing, however long they are.
    fn age(&mut self, arena: &Arena) {
        self.lookups += u32::from(!InPassing::is_current());
        if self.lookups == LOOKUPS_PER_AGEING {
            self.lookups = 0;
            self.review_young(arena, true);
        }
    }

    /// Keeps the young queue to five eighths of the frames.
    fn rebalance(&mut self, arena: &Arena) {
        let mut chances = self.young.len();
        while self.young.len() * 3 > self.others() * 5 {
            self.review_young(arena, chances > 0);
            chances = chances.saturating_sub(1);
        }
    }

    /// The frames that are not young. Laundry counts only while there is an old frame to evict in its place.
    fn others(&self) -> usize {
        if self.old.is_empty() { 0 } else { self.old.len() + self.laundry.len() }
    }

    /// Makes the first young frame old, unless it has been used since its last review and `may_stay`.
    fn review_young(&mut self, arena: &Arena, may_stay: bool) {
        if let Some(number) = self.young.pop_front() {
            let stays = may_stay && arena.frame(number).heat.cool();
            if stays { &mut self.young } else { &mut self.old }.push_back(number);
        }
    }

    pub fn laundry_len(&self) -> usize {
        self.laundry.len()
    }

    pub fn put_laundry(&mut self, frames: Vec<FrameNo>) {
        self.laundry.extend(frames);
    }

    pub fn take_laundry(&mut self, most: usize) -> Vec<FrameNo> {
        self.laundry.drain(..most.min(self.laundry.len())).collect()
    }

    /// Makes cleaned frames the next to go.
    pub fn put_cleaned(&mut self, frames: &[FrameNo]) {
        frames.iter().for_each(|&frame| self.old.push_front(frame));
    }
}
