//! Write-back: moves dirty pages from the pool to their files, and checkpoints behind them.
//!
//! A thread that needs a frame runs this while it holds latches, so it only ever tries for one.

use zerocopy::IntoBytes;

use super::dirty::DirtyList;
use super::doublewrite::Doublewrite;
use super::frame::{Frame, FrameNo};
use super::guard::Shared;
use super::pool::Pool;
use crate::base::error::{Error, Result};
use crate::base::ids::{Lsn, PageId, PageNo, SpaceId};
use crate::base::step::Step;
use crate::base::sync::Backoff;
use crate::base::sync::Ordering::{Relaxed, Release};
use crate::storage::file::PAGE_SIZE;
use crate::storage::page::Page;

/// Dirty neighbours go together, within aligned groups of this many. That costs a disk little more than one of them.
const GROUP_PAGES: u32 = 16;
/// Recovery reads each page that has changed since the checkpoint, and a hot page could hold that back while any number
/// of cold ones go by. So they are kept to this many, or to three quarters of the pool if that is more.
const PAGES_TO_RECOVER: usize = 32 * 1024;

impl Pool {
    pub fn batch_pages(&self) -> usize {
        (self.frames() / 8).min(Doublewrite::MAX_PAGES)
    }

    /// The LSN below which every change is in the data files, or on its way in the current batch.
    pub fn oldest_dirty(&self) -> Lsn {
        let dirty = self.dirty.lock();
        dirty.oldest_bound().unwrap_or_else(|| self.log.end())
    }

    pub fn dirty_pages(&self) -> usize {
        self.dirty.lock().len()
    }

    /// By how many full batches the pages that recovery would read are too many.
    #[inline]
    pub fn batches_behind(&self) -> usize {
        self.batches_behind.load(Relaxed)
    }

    /// Follows any change to the list.
    pub(super) fn note_length(&self, dirty: &DirtyList) {
        let excess = dirty.pages_changed().saturating_sub((self.frames() / 4 * 3).max(PAGES_TO_RECOVER) as u64);
        let batches = excess.div_ceil(Doublewrite::MAX_PAGES as u64) as usize;
        if self.batches_behind() != batches {
            self.batches_behind.store(batches, Relaxed);
        }
    }

    /// Writes a batch of the pages that were first changed before `lsn`. Progress means that there were some.
    pub fn write_older_than(&self, lsn: Lsn) -> Result<Step> {
        self.with_doublewrite(|doublewrite| {
            let oldest: Vec<_> = self.dirty.lock().older_than(lsn).take(self.batch_pages()).collect();
            let mut frames = Vec::new();
            for &number in &oldest {
                if frames.len() < self.batch_pages() && !frames.contains(&number) {
                    frames.push(number);
                    frames.extend(self.dirty_neighbours(number));
                }
            }
            frames.truncate(self.batch_pages());
            self.write_batch(doublewrite, &frames)?;
            Ok(Step::of(!oldest.is_empty()))
        })
    }

    /// The dirty frames whose pages make an unbroken run with that of a dirty one. Only write-back could clean them,
    /// so they keep those pages.
    fn dirty_neighbours(&self, number: FrameNo) -> Vec<FrameNo> {
        let PageId { space, page: PageNo(page) } = self.arena.frame(number).key().id();
        let (map, first) = (self.map(space), page / GROUP_PAGES * GROUP_PAGES);
        let if_dirty = |page| {
            map.get(PageNo(page)).filter(|&number| {
                let frame = self.arena.frame(number);
                frame.dirty_since().is_some() && frame.key().id() == map.id(PageNo(page))
            })
        };
        let after = (page..=first + (GROUP_PAGES - 1)).skip(1).map_while(if_dirty);
        after.chain((first..page).rev().map_while(if_dirty)).collect()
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

    /// Writes a batch of cold pages, or waits for the one that is under way.
    pub(super) fn write_cold(&self, at_least: usize) -> Result<Step> {
        let next = self.cold_batches.reached() + 1;
        if self.lru.lock().laundry_len() < at_least {
            return Ok(Step::Idle);
        }
        let Some(turn) = self.cold_batches.take_unless_reached(next) else { return Ok(Step::Progress) };
        self.with_doublewrite(|doublewrite| {
            let frames = self.lru.lock().take_laundry(self.batch_pages());
            let (temporary, logged): (Vec<_>, Vec<_>) =
                frames.iter().partition(|&&number| self.arena.frame(number).is_temporary());
            let written = self.write_temporary(&temporary).and_then(|()| self.write_batch(doublewrite, &logged));
            self.lru.lock().put_cleaned(&frames);
            turn.advance(next);
            written.map(|()| Step::Progress)
        })
    }

    /// Checkpoints if pages have been written, and that gains anything.
    pub fn checkpoint(&self) -> Result<Step> {
        self.checkpoint_to_gain(1)
    }

    /// Checkpoints if that spares recovery a good deal of log, or of pages.
    pub fn checkpoint_if_due(&self) -> Result<Step> {
        let has_written_many = self.written_since_checkpoint.load(Relaxed) >= PAGES_TO_RECOVER / 8;
        self.checkpoint_to_gain(if has_written_many { 1 } else { self.log.capacity() / 16 })
    }

    fn checkpoint_to_gain(&self, bytes: u64) -> Result<Step> {
        let target = || Some(self.oldest_dirty()).filter(|lsn| lsn.0 >= self.log.checkpoint().0 + bytes);
        if self.written_since_checkpoint.load(Relaxed) == 0 || target().is_none() {
            return Ok(Step::Idle);
        }
        self.with_doublewrite(|_| {
            let Some(lsn) = target() else { return Ok(Step::Idle) };
            self.log.advance_checkpoint(lsn)?;
            self.written_since_checkpoint.store(0, Relaxed);
            Ok(Step::Progress)
        })
    }

    /// Makes a tablespace's pages clean without writing them.
    pub(super) fn discard_changes(&self, space: SpaceId) {
        if space.is_temporary() {
            return;
        }
        let _between_batches = self.doublewrite.lock();
        self.dirty.lock().retain(|number| {
            let frame = self.arena.frame(number);
            let stays = frame.key().id().space != space;
            if !stays {
                frame.set_dirty_since(None);
            }
            stays
        });
        self.note_length(&self.dirty.lock());
        self.written_since_checkpoint.fetch_add(1, Relaxed); // The checkpoint may be free to move.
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
        let mut frames = frames[..frames.len().min(batch.capacity())].to_vec();
        frames.sort_by_cached_key(|&number| self.arena.frame(number).key().id());
        for number in frames {
            let frame = self.arena.frame(number);
            // The latch outlasts the entry, since a writer could list the frame again with the same bound.
            if let Some((_latch, bound)) = start_writing(frame, |page| batch.push(page)) {
                self.dirty.lock().remove(bound, number);
                copied.push(frame);
            }
        }
        if copied.is_empty() {
            std::thread::yield_now(); // Lets the holders of the latches finish.
            return Ok(());
        }
        self.note_length(&self.dirty.lock());
        let durable = self.log.sync_to(batch.newest())?;
        self.health.writable()?; // A panic may have left one of the copies half changed.
        batch.write(&self.files, durable, self.log.checkpoint()).map_err(|error| self.health.stop(error))?;
        copied.iter().for_each(|frame| frame.writing.store(false, Release));
        self.pages_written.fetch_add(copied.len() as u64, Relaxed);
        self.written_since_checkpoint.fetch_add(copied.len(), Relaxed);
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
