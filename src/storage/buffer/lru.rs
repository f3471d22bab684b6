//! Which frame to evict.
//!
//! A page enters the old queue, and moves to the young one only if it is used again before it reaches the front. So
//! pages that are read once, as by a scan, never displace the working set. A hit only warms its frame; the queues move
//! when a frame is needed.

use std::collections::VecDeque;

use super::arena::Arena;
use super::frame::FrameNo;
use super::guard::Exclusive;

#[derive(Default)]
pub(super) struct Lru {
    /// Frames from here on have never been used, so the OS has not yet backed them.
    untouched: u32,
    free: Vec<FrameNo>,
    young: VecDeque<FrameNo>,
    old: VecDeque<FrameNo>,
    /// Cold frames that write-back must clean before they can go.
    laundry: VecDeque<FrameNo>,
}

impl Lru {
    /// A frame that holds no page.
    pub fn take_free(&mut self, arena: &Arena) -> Option<FrameNo> {
        self.free.pop().or_else(|| {
            let next = FrameNo(self.untouched);
            self.untouched += u32::from((next.0 as usize) < arena.frames().len());
            (next.0 < self.untouched).then_some(next)
        })
    }

    pub fn has_free(&self, arena: &Arena) -> bool {
        !self.free.is_empty() || (self.untouched as usize) < arena.frames().len()
    }

    /// Takes every frame that holds a page out of the queues.
    pub fn take_all(&mut self) -> Vec<FrameNo> {
        self.young.drain(..).chain(self.old.drain(..)).chain(self.laundry.drain(..)).collect()
    }

    pub fn put_free(&mut self, frame: FrameNo) {
        self.free.push(frame);
    }

    pub fn admit(&mut self, frame: FrameNo) {
        self.old.push_back(frame);
    }

    /// Takes a cold, clean frame out of the queues. Gives up once `max_laundry` cold frames await cleaning.
    pub fn take_victim<'a>(&mut self, arena: &'a Arena, max_laundry: usize) -> Option<Exclusive<'a>> {
        // Two rounds find any frame that is not in use, since the first cools them all.
        for _ in 0..2 * arena.frames().len() {
            self.rebalance(arena);
            let number = self.old.pop_front()?;
            let frame = arena.frame(number);
            if frame.cool() {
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

    /// Keeps the young queue to five eighths of the frames.
    fn rebalance(&mut self, arena: &Arena) {
        let mut chances = self.young.len();
        while self.young.len() * 3 > self.old.len() * 5
            && let Some(number) = self.young.pop_front()
        {
            let stays = chances > 0 && arena.frame(number).cool();
            chances = chances.saturating_sub(1);
            if stays { &mut self.young } else { &mut self.old }.push_back(number);
        }
    }

    pub fn laundry_len(&self) -> usize {
        self.laundry.len()
    }

    pub fn take_laundry(&mut self, most: usize) -> Vec<FrameNo> {
        self.laundry.drain(..most.min(self.laundry.len())).collect()
    }

    /// Makes cleaned frames the next to go.
    pub fn put_cleaned(&mut self, frames: &[FrameNo]) {
        frames.iter().for_each(|&frame| self.old.push_front(frame));
    }
}
