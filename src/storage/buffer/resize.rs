//! Emptying frames, and changing how many the pool uses.

use super::arena::Arena;
use super::frame::FrameNo;
use super::guard::Exclusive;
use super::pool::Pool;
use crate::base::error::{Error, Result};
use crate::base::sync::{Backoff, Ordering::Relaxed};

impl Pool {
    /// How many frames a pool of this size has.
    pub fn frames_for(&self, bytes: usize) -> Result<usize> {
        let (size, limit) = (bytes as u64, self.arena.bytes() as u64);
        let what = || "the number of bytes asked for the pool, which `max_pool_size` bounds,".into();
        if size <= limit { Ok(Arena::frames_in(bytes)) } else { Err(Error::Limit { what: what(), size, limit }) }
    }

    /// Evicts the pages that lie past a lower size, and gives their memory back. After a failure the size holds all the
    /// same, and they leave in their turn. Calls must not overlap.
    pub fn resize(&self, frames: usize) -> Result<()> {
        self.frames.store(frames, Relaxed);
        self.lru.lock().set_limit(frames);
        let mut backoff = Backoff::default();
        let surplus = loop {
            let mut lru = self.lru.lock();
            if let Some(surplus) = lru.surplus_if_empty() {
                break surplus;
            }
            let occupied = lru.take_from(frames);
            drop(lru);
            let kept = self.evict_if_clean(occupied);
            let batches = kept.len().div_ceil(self.batch_pages());
            self.lru.lock().put_laundry(kept);
            (0..batches).try_for_each(|_| self.write_cold(1).map(drop))?;
            self.health.writable()?;
            backoff.wait();
        };
        let version = self.arena.release(surplus);
        self.lru.lock().forget_surplus(version);
        Ok(())
    }

    /// Empties every frame that is clean and not in use.
    pub fn evict_clean(&self) {
        let occupied = self.lru.lock().take_from(0);
        self.evict_if_clean(occupied).into_iter().for_each(|kept| self.lru.lock().admit(kept));
    }

    /// Returns the frames that are dirty or in use.
    fn evict_if_clean(&self, mut frames: Vec<FrameNo>) -> Vec<FrameNo> {
        frames.retain(|&number| {
            let victim = Exclusive::try_acquire(self.arena.frame(number)).filter(|victim| victim.frame.is_clean());
            victim.map(|victim| self.evict(victim)).map(|number| self.lru.lock().put_free(number)).is_none()
        });
        frames
    }
}
