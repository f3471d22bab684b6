//! Long values, in immutable overflow pages.
//!
//! A value is a chain of runs. A run's page holds a directory of up to 512 data pages, and then the run's first bytes, so
//! a value of a few kilobytes takes one page, and any byte is a short walk away. A value is written and freed a page at
//! a time, and is well formed after each step.

use zerocopy::IntoBytes;

use super::btree::{Tree, TreeBuilder};
use super::buffer::{Exclusive, Shared};
use super::file::PAGE_SIZE;
use super::mtr::Mtr;
use super::page::{Field, Kind, Page};
use super::space::{Allocation, Need, Release};
use super::store::{Room, Store};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::limits::MAX_VALUE_BYTES;

const NEXT_RUN: Field<u32> = Field::at(Page::BODY);
const COUNT: Field<u32> = Field::at(Page::BODY + 4);
const DIRECTORY: Field<u32> = Field::at(Page::BODY + 8);
const MAX_COUNT: usize = 512;

const RUN_DATA: usize = DIRECTORY.nth(MAX_COUNT).offset;
const RUN_PAGE_BYTES: usize = PAGE_SIZE - RUN_DATA;
const DATA_PAGE_BYTES: usize = PAGE_SIZE - Page::BODY;
const RUN_BYTES: usize = RUN_PAGE_BYTES + MAX_COUNT * DATA_PAGE_BYTES;
const MAX_RUNS: usize = MAX_VALUE_BYTES.div_ceil(RUN_BYTES);

/// The long values of one tree.
#[derive(Clone, Copy)]
pub(crate) struct Blobs<'a> {
    pub store: &'a Store,
    pub tree: &'a Tree,
}

/// A value's first page, ready to be written.
pub(crate) struct FirstPage<'a> {
    blobs: Blobs<'a>,
    allocation: Allocation<'a>,
}

impl<'a> FirstPage<'a> {
    pub fn page(&self) -> PageNo {
        self.allocation.page()
    }

    /// The caller records in the same mini-transaction that the value exists, and then calls [`Blobs::finish`].
    pub fn write(self, mtr: &mut Mtr<'a>, value: &[u8]) {
        self.allocation.take_as(mtr, Kind::BlobRun, self.blobs.tree.id).write(RUN_DATA, cut_run(value).0);
    }
}

impl<'a> Blobs<'a> {
    pub fn start(self, room: &Room<'a>) -> Result<FirstPage<'a>> {
        Ok(FirstPage { blobs: self, allocation: self.allocate(room)? })
    }

    fn allocate(self, room: &Room<'a>) -> Result<Allocation<'a>> {
        self.tree.space.allocate(room, &self.tree.blob_extent, Need::Ordinary)
    }

    fn latch_run<G: super::buffer::Guard<'a>>(self, page: PageNo) -> Result<G> {
        self.tree.space.latch(self.store, page, Kind::BlobRun, self.tree.id)
    }

    /// Writes all of `value` after its first page.
    pub fn finish(self, first: PageNo, value: &[u8]) -> Result<()> {
        let mut run = first;
        for (i, bytes) in value.chunks(RUN_BYTES).enumerate() {
            if i > 0 {
                let room = self.store.room()?;
                let (previous, next) = (self.latch_run(run)?, self.start(&room)?);
                run = next.page();
                let mut mtr = Mtr::start(room);
                mtr.edit(previous).set(NEXT_RUN, run.0);
                next.write(&mut mtr, bytes);
                mtr.commit();
            }
            for (index, bytes) in cut_run(bytes).1.enumerate() {
                let room = self.store.room()?;
                let (directory, data) = (self.latch_run(run)?, self.allocate(&room)?);
                let mut mtr = Mtr::start(room);
                mtr.edit(directory).set(DIRECTORY.nth(index), data.page().0).set(COUNT, index as u32 + 1);
                data.take_as(&mut mtr, Kind::BlobData, self.tree.id).write(Page::BODY, bytes);
                mtr.commit();
            }
        }
        Ok(())
    }

    /// Appends a value of `len` bytes. The caller sees to it that nobody frees the value meanwhile.
    pub fn read(self, first: PageNo, len: usize, out: &mut Vec<u8>) -> Result<()> {
        let end = out.len() + len.min(MAX_VALUE_BYTES);
        self.walk(first, |page, kind| {
            let (offset, room) =
                if kind == Kind::BlobRun { (RUN_DATA, RUN_PAGE_BYTES) } else { (Page::BODY, DATA_PAGE_BYTES) };
            let page: Shared<'_> = self.tree.space.latch(self.store, page, kind, self.tree.id)?;
            page.append(offset, room.min(end - out.len()), out);
            Ok(())
        })?;
        let short = || self.tree.space.corrupt(self.store, first, Malformed("a long value is cut short"));
        if out.len() == end && len <= MAX_VALUE_BYTES { Ok(()) } else { Err(short()) }
    }

    /// Visits a value's pages in order, with no latch held.
    pub fn walk(self, first: PageNo, mut visit: impl FnMut(PageNo, Kind) -> Result<()>) -> Result<()> {
        let mut run = first;
        for _ in 0..MAX_RUNS {
            let page: Shared<'_> = self.latch_run(run)?;
            let (next, data): (_, Vec<_>) = (page.get(NEXT_RUN), (0..count(&page)).map(|i| entry(&page, i)).collect());
            drop(page);
            visit(run, Kind::BlobRun)?;
            data.into_iter().try_for_each(|page| visit(page, Kind::BlobData))?;
            match PageNo::link(next) {
                Some(next) => run = next,
                None => return Ok(()),
            }
        }
        Err(self.tree.space.corrupt(self.store, first, Malformed("a long value has no end")))
    }

    /// Frees all of a value but its first page, and latches that. The caller records in the mini-transaction that frees
    /// the first page that the value is gone.
    pub fn dismantle(self, first: PageNo) -> Result<(Room<'a>, LastPage<'a>)> {
        loop {
            let room = self.store.room()?;
            let head: Exclusive<'_> = self.latch_run(first)?;
            let second = PageNo::link(head.get(NEXT_RUN));
            if second == Some(first) {
                return Err(self.tree.space.corrupt(self.store, first, Malformed("a long value has no end")));
            }
            match second.map(|second| self.latch_run::<Exclusive<'_>>(second)).transpose()? {
                Some(run) if count(&run) > 0 => self.free_last_data_page(room, run)?,
                Some(run) => {
                    let release = self.tree.space.release(&room, run.id().page)?;
                    let mut mtr = Mtr::start(room);
                    mtr.edit(head).set(NEXT_RUN, run.get(NEXT_RUN));
                    LastPage { run, release }.free(&mut mtr);
                    mtr.commit();
                }
                None if count(&head) > 0 => self.free_last_data_page(room, head)?,
                None => {
                    let release = self.tree.space.release(&room, first)?;
                    return Ok((room, LastPage { run: head, release }));
                }
            }
        }
    }

    fn free_last_data_page(self, room: Room<'a>, run: Exclusive<'a>) -> Result<()> {
        let last = count(&run) - 1;
        let release = self.tree.space.release(&room, entry(&run, last))?;
        let mut mtr = Mtr::start(room);
        mtr.edit(run).set(COUNT, last as u32);
        release.apply(&mut mtr);
        mtr.commit();
        Ok(())
    }
}

impl TreeBuilder<'_> {
    /// Writes a long value, and returns its first page.
    pub fn add_blob(&mut self, value: &[u8]) -> Result<PageNo> {
        let first = self.space.allocate()?;
        let (mut next, mut rest) = (Some(first), value);
        while let Some(run) = next {
            let bytes;
            (bytes, rest) = rest.split_at(rest.len().min(RUN_BYTES));
            let (start, chunks) = cut_run(bytes);
            let data: Vec<_> = chunks.map(|bytes| Ok((self.space.allocate()?, bytes))).collect::<Result<_>>()?;
            next = (!rest.is_empty()).then(|| self.space.allocate()).transpose()?;
            let page = self.space.blank(run, Kind::BlobRun, self.tree)?;
            page.as_mut_bytes()[RUN_DATA..][..start.len()].copy_from_slice(start);
            let mut directory = page.edit();
            directory.set(NEXT_RUN, next.map_or(0, |next| next.0));
            directory.set(COUNT, data.len() as u32);
            data.iter().enumerate().for_each(|(index, (page, _))| directory.set(DIRECTORY.nth(index), page.0));
            for (page, bytes) in data {
                let page = self.space.blank(page, Kind::BlobData, self.tree)?;
                page.as_mut_bytes()[Page::BODY..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(first)
    }
}

/// A run that has no data pages left, ready to be freed.
pub(crate) struct LastPage<'a> {
    run: Exclusive<'a>,
    release: Release<'a>,
}

impl<'a> LastPage<'a> {
    pub fn free(self, mtr: &mut Mtr<'a>) {
        mtr.edit(self.run).retire();
        self.release.apply(mtr);
    }
}

/// The bytes that go in a run's own page, and those of each of its data pages.
fn cut_run(bytes: &[u8]) -> (&[u8], std::slice::Chunks<'_, u8>) {
    let (start, rest) = bytes.split_at(bytes.len().min(RUN_PAGE_BYTES));
    (start, rest.chunks(DATA_PAGE_BYTES))
}

fn count(run: &Page) -> usize {
    (run.get(COUNT) as usize).min(MAX_COUNT)
}

fn entry(run: &Page, index: usize) -> PageNo {
    PageNo(run.get(DIRECTORY.nth(index)))
}
