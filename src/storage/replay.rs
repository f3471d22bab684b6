//! Bringing the pages up to the end of the log, after a crash.
//!
//! The pages stay dirty in the pool, and are written back as any others are.

use std::collections::BTreeMap;
use std::ops::Range;

use super::buffer::{PageMap, Shared};
use super::page::PageOp;
use super::redo::Frames;
use super::redo::frame::Frame;
use super::store::Store;
use crate::base::clock::Instant;
use crate::base::codec::{Decoder, Malformed};
use crate::base::error::Result;
use crate::base::ids::{PageId, PageNo, SpaceId};
use crate::base::sync::{Arc, thread};

/// Threads that read pages, to keep both the disk and the processors busy.
const READERS: usize = 4;
const PAGES_PER_HINT: usize = 64;
const LEAST_PAGES_PER_READER: usize = 1024;

/// Leaves the store ready for new changes. Unless there is nothing to replay, `progress` is told how many bytes of how
/// many are done: at the start, after each mebibyte, and at the end.
pub(crate) fn replay(
    store: &Store,
    frames: &Frames,
    may_spawn: bool,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<()> {
    let (Range { start, end }, began) = (frames.range(), Instant::now());
    let (survey, log_bytes) = (Survey::of(store, frames)?, end.0 - start.0);
    if survey.named.is_empty() {
        return store.finish_replay();
    }
    tracing::info!(target: "rowlock::recovery", path = ?store.path(), log_bytes, "replaying the log");
    progress(0, log_bytes);
    survey.read_ahead(store, may_spawn);
    let mut next_report = 1 << 20;
    each_change(frames, |changes, frame| {
        if frame.start.0 - start.0 >= next_report {
            progress(next_report, log_bytes);
            next_report += 1 << 20;
        }
        let unknown = || frames.corrupt(frame.start, Malformed("it reads differently each time"));
        let map = survey.maps.get(&changes.id.space).ok_or_else(unknown)?;
        changes.apply(store, map, frame)
    })?;
    progress(log_bytes, log_bytes);
    // The crash may have lost a file's growth. Writing the new pages would then leave holes where the free ones lie.
    let reserve = |(&space, last): (_, &PageNo)| store.pool.files.reserve_again(space, u64::from(last.0) + 1);
    survey.last_new.iter().try_for_each(reserve)?;
    store.finish_replay()?;
    let (pages, elapsed) = (survey.named.len(), began.elapsed());
    tracing::info!(target: "rowlock::recovery", pages, ?elapsed, "replayed the log");
    Ok(())
}

/// Visits the changes in order, but for those to files that were deleted later.
fn each_change(frames: &Frames, mut visit: impl FnMut(PageChanges<'_>, Frame<'_>) -> Result<()>) -> Result<()> {
    frames.replay(|frame| {
        let mut record = Decoder(frame.payload);
        while !record.is_empty() {
            let changes = PageChanges::decode(&mut record).map_err(|damage| frames.corrupt(frame.start, damage))?;
            if !frames.is_deleted_after(changes.id.space, frame.end) {
                visit(changes, frame)?;
            }
        }
        Ok(())
    })
}

/// The pages that the log names.
#[derive(Default)]
struct Survey {
    maps: foldhash::HashMap<SpaceId, Arc<PageMap>>,
    named: foldhash::HashSet<PageId>,
    /// Of the first that fill the pool, those whose first change needs what the disk has.
    to_read: Vec<PageId>,
    last_new: BTreeMap<SpaceId, PageNo>,
}

impl Survey {
    fn of(store: &Store, frames: &Frames) -> Result<Survey> {
        let mut survey = Survey::default();
        each_change(frames, |PageChanges { id, is_init, .. }, _| {
            if survey.named.insert(id) {
                survey.maps.entry(id.space).or_insert_with(|| store.pool.map(id.space));
                survey.to_read.extend((!is_init && survey.named.len() <= store.pool.frames()).then_some(id));
            }
            if is_init {
                survey.last_new.entry(id.space).and_modify(|last| *last = id.page.max(*last)).or_insert(id.page);
            }
            Ok(())
        })?;
        survey.to_read.sort_unstable();
        Ok(survey)
    }

    /// Fills the pool in the order of the files, which a disk reads many times faster than in the order of the log.
    /// Replay itself reads whatever this fails to, and reports the error.
    fn read_ahead(&self, store: &Store, may_spawn: bool) {
        let load = |ids: &[PageId]| {
            for ids in ids.chunk_by(|a, b| a.space == b.space).flat_map(|ids| ids.chunks(PAGES_PER_HINT)) {
                let map = &self.maps[&ids[0].space];
                store.pool.read_ahead(map, ids.iter().map(|id| id.page));
                ids.iter().for_each(|id| drop(store.pool.latch::<Shared<'_>>(map, id.page)));
            }
        };
        let readers = if may_spawn { READERS } else { 1 };
        let mut shares = self.to_read.chunks(self.to_read.len().div_ceil(readers).max(LEAST_PAGES_PER_READER));
        thread::scope(|scope| {
            let own = shares.next().unwrap_or_default();
            shares.for_each(|ids| drop(thread::Builder::new().spawn_scoped(scope, move || load(ids))));
            load(own);
        });
    }
}

/// The part of a record that concerns one page.
struct PageChanges<'a> {
    id: PageId,
    /// Known to decode, up to an end mark.
    ops: Decoder<'a>,
    /// They start by emptying the page.
    is_init: bool,
}

impl<'a> PageChanges<'a> {
    #[inline]
    fn decode(record: &mut Decoder<'a>) -> Result<PageChanges<'a>, Malformed> {
        let id = PageId { space: SpaceId(record.varint()?), page: PageNo(record.varint()?) };
        let (ops, first) = (*record, PageOp::decode(record)?);
        while first.is_some() && PageOp::decode(record)?.is_some() {}
        if id.space.is_temporary() {
            return Err(Malformed("a change names a temporary file"));
        }
        if id.page.0 == 0 {
            return Err(Malformed("a change names a file's header"));
        }
        Ok(PageChanges { id, ops, is_init: matches!(first, Some(PageOp::Init { .. })) })
    }

    fn apply(mut self, store: &Store, map: &PageMap, frame: Frame<'_>) -> Result<()> {
        // A page that is about to be emptied need never have been written. Any other must be sound on the disk.
        let (pool, number) = (&store.pool, self.id.page);
        let mut page = if self.is_init { pool.latch_blank(map, number)? } else { pool.latch(map, number)? };
        // Even a page that has the change is written again, in case only the OS cache has it.
        pool.mark_dirty(&page, || frame.start);
        if self.is_init || page.lsn() < frame.end {
            let mut page = page.edit();
            while let Ok(Some(op)) = PageOp::decode(&mut self.ops) {
                op.apply(&mut page).map_err(|damage| store.corrupt(self.id, damage)).inspect_err(|error| {
                    store.health.stop(error.clone());
                })?;
            }
            page.set_lsn(frame.end);
        }
        Ok(())
    }
}
