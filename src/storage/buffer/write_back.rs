//! Write-back: moves dirty pages from the pool to their files, and checkpoints behind them.
//!
//! A thread that needs a frame runs this while it holds latches, so it only ever tries for one.

use zerocopy::IntoBytes;

use super::doublewrite::Doublewrite;
use super::frame::{Frame, FrameNo};
use super::guard::Shared;
use super::pool::Pool;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::step::Step;
use crate::base::sync::Backoff;
use crate::base::sync::Ordering::{Relaxed, Release};
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::Page;

impl Pool {
    pub fn batch_pages(&self) -> usize {
        (self.frames() / 8).min(Doublewrite::MAX_PAGES)
    }

    /// The LSN below which every change is in the data files, or on its way in the current batch.
    pub fn oldest_dirty(&self) -> Lsn {
        let dirty = self.dirty.lock();
        dirty.first().map_or_else(|| self.log.end(), |&(bound, _)| bound)
    }

    pub fn dirty_pages(&self) -> usize {
        self.dirty.lock().len()
    }

    /// Writes a batch of the pages that were first changed before `lsn`. Progress means that there were some.
    pub fn write_older_than(&self, lsn: Lsn) -> Result<Step> {
        self.with_doublewrite(|doublewrite| {
            let dirty = self.dirty.lock();
            let oldest = dirty.range(..(lsn, FrameNo(0))).take(self.batch_pages());
            let frames: Vec<_> = oldest.map(|&(_, frame)| frame).collect();
            drop(dirty);
            self.write_batch(doublewrite, &frames)?;
            Ok(Step::of(!frames.is_empty()))
        })
    }

    /// Writes every page that was first changed before `lsn`.
    pub fn flush_to(&self, lsn: Lsn) -> Result<()> {
        while self.write_older_than(lsn)?.progressed() {}
        Ok(())
    }

    /// Writes a batch of the pages that stand in eviction's way, if a whole batch does.
    pub fn launder(&self) -> Result<Step> {
        self.write_cold(self.batch_pages())
    }

    pub(super) fn write_cold(&self, at_least: usize) -> Result<Step> {
        if self.lru.lock().laundry_len() < at_least {
            return Ok(Step::Idle);
        }
        self.with_doublewrite(|doublewrite| {
            let frames = self.lru.lock().take_laundry(self.batch_pages());
            let (temporary, logged): (Vec<_>, Vec<_>) =
                frames.iter().partition(|&&number| self.arena.frame(number).is_temporary());
            let written = self.write_temporary(&temporary).and_then(|()| self.write_batch(doublewrite, &logged));
            self.lru.lock().put_cleaned(&frames);
            written.map(|()| Step::Progress)
        })
    }

    /// Checkpoints if pages have been written, and that gains at least `gain` bytes of log.
    pub fn checkpoint(&self, gain: u64) -> Result<Step> {
        if !self.written_since_checkpoint.load(Relaxed) {
            return Ok(Step::Idle);
        }
        self.with_doublewrite(|_| {
            let lsn = self.oldest_dirty();
            if lsn.0 < self.log.checkpoint().0 + gain.max(1) {
                return Ok(Step::Idle);
            }
            self.log.advance_checkpoint(lsn)?;
            self.written_since_checkpoint.store(false, Relaxed);
            Ok(Step::Progress)
        })
    }

    /// Lets go of the files, once no batch is under way.
    pub fn close_files(&self) {
        self.doublewrite.lock().take();
        self.log.close_files();
        self.files.close();
    }

    fn with_doublewrite<T>(&self, work: impl FnOnce(&mut Doublewrite) -> Result<T>) -> Result<T> {
        let mut doublewrite = self.doublewrite.lock();
        let _halt = self.health.halt_on_panic("write-back");
        self.health.writable()?;
        work(doublewrite.as_mut().ok_or(Error::Closed)?)
    }

    /// Writes those of `frames` that are dirty and not latched straight to their files, if those are still there.
    fn write_temporary(&self, frames: &[FrameNo]) -> Result<()> {
        let mut copy = None;
        for frame in frames.iter().map(|&number| self.arena.frame(number)) {
            let copy = copy.get_or_insert_with(Page::boxed);
            if start_writing(frame, |page| copy.edit().copy_from(page)).is_none() {
                continue;
            }
            let id = copy.id();
            if self.has_space(id.space) {
                copy.seal();
                let offset = u64::from(id.page.0) * PAGE_SIZE as u64;
                match self.files.get(id.space).and_then(|file| file.write(copy.as_mut_bytes(), offset)) {
                    Err(error) if self.has_space(id.space) => return Err(self.health.stop(error)),
                    _ => _ = self.pages_written.fetch_add(1, Relaxed),
                }
            }
            frame.writing.store(false, Release);
        }
        Ok(())
    }

    /// Writes those of `frames` that are dirty and not latched. After a failure they stay marked as being written.
    fn write_batch(&self, doublewrite: &mut Doublewrite, frames: &[FrameNo]) -> Result<()> {
        let mut batch = doublewrite.batch(frames.len());
        let mut copied = Vec::with_capacity(frames.len());
        for &number in frames.iter().take(batch.capacity()) {
            let frame = self.arena.frame(number);
            // The latch outlasts the entry, since a writer could list the frame again with the same bound.
            if let Some((_latch, bound)) = start_writing(frame, |page| batch.push(page)) {
                self.dirty.lock().remove(&(bound, number));
                copied.push(frame);
            }
        }
        if copied.is_empty() {
            std::thread::yield_now(); // Lets the holders of the latches finish.
            return Ok(());
        }
        let durable = self.log.sync_to(batch.newest())?;
        self.health.writable()?; // A panic may have left one of the copies half changed.
        batch.write(&self.files, durable, self.log.checkpoint()).map_err(|error| self.health.stop(error))?;
        copied.iter().for_each(|frame| frame.writing.store(false, Release));
        self.pages_written.fetch_add(copied.len() as u64, Relaxed);
        self.written_since_checkpoint.store(true, Relaxed);
        Ok(())
    }
}

/// If the frame is dirty and its latch can be had, copies it, marks it as being written, and returns its bound.
fn start_writing(frame: &Frame, copy: impl FnOnce(&Page)) -> Option<(Shared<'_>, Lsn)> {
    let mut backoff = Backoff::default();
    let page = std::iter::from_fn(|| backoff.spin().then(|| Shared::try_acquire(frame))).find_map(|page| page)?;
    let bound = frame.dirty_since()?;
    copy(&page);
    frame.writing.store(true, Release);
    frame.set_dirty_since(None);
    Some((page, bound))
}
