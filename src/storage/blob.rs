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
use super::space::{Allocation, Need, PageSink, Release};
use super::store::{Room, Store};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::{PageNo, TreeId};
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
        let mut append = |page, kind| {
            let (offset, room) =
                if kind == Kind::BlobRun { (RUN_DATA, RUN_PAGE_BYTES) } else { (Page::BODY, DATA_PAGE_BYTES) };
            let page: Shared<'_> = self.tree.space.latch(self.store, page, kind, self.tree.id)?;
            page.append(offset, room.min(end - out.len()), out);
            Ok(())
        };
        self.each_run(first, |run| {
            self.store.pool.read_ahead(&self.tree.space.map, run.data.iter().copied());
            append(run.page, Kind::BlobRun)?;
            run.data.into_iter().try_for_each(|page| append(page, Kind::BlobData))
        })?;
        let short = || self.tree.space.corrupt(self.store, first, Malformed("a long value is cut short"));
        if out.len() == end && len <= MAX_VALUE_BYTES { Ok(()) } else { Err(short()) }
    }

    /// Visits a value's pages in order, with no latch held.
    pub fn walk(self, first: PageNo, mut visit: impl FnMut(PageNo, Kind) -> Result<()>) -> Result<()> {
        self.each_run(first, |run| {
            visit(run.page, Kind::BlobRun)?;
            run.data.into_iter().try_for_each(|page| visit(page, Kind::BlobData))
        })
    }

    fn each_run(self, first: PageNo, mut visit: impl FnMut(Run) -> Result<()>) -> Result<()> {
        let mut at = first;
        for _ in 0..MAX_RUNS {
            let page: Shared<'_> = self.latch_run(at)?;
            let (next, data) = (PageNo::link(page.get(NEXT_RUN)), (0..count(&page)).map(|i| entry(&page, i)).collect());
            drop(page);
            visit(Run { page: at, data, next })?;
            match next {
                Some(next) => at = next,
                None => return Ok(()),
            }
        }
        Err(self.tree.space.corrupt(self.store, first, Malformed("a long value has no end")))
    }

    /// Gives another tree a copy of a value, a page at a time, and returns its first page.
    pub fn copy(self, first: PageNo, pages: &mut dyn PageSink, owner: TreeId) -> Result<PageNo> {
        let copy = pages.allocate()?;
        let mut at = copy;
        self.each_run(first, |old| {
            let new = Run::allocate(pages, at, old.data.len(), old.next.is_some())?;
            at = new.next.unwrap_or(at);
            new.write(pages, owner, |index, bytes| {
                let (page, kind) = index.map_or((old.page, Kind::BlobRun), |index| (old.data[index], Kind::BlobData));
                let page: Shared<'_> = self.tree.space.latch(self.store, page, kind, self.tree.id)?;
                page.read(PAGE_SIZE - bytes.len(), bytes);
                Ok(())
            })
        })?;
        Ok(copy)
    }

    /// Frees a value of a tree that a crash would take away whole.
    pub fn free(self, first: PageNo) -> Result<()> {
        let (room, last) = self.dismantle(first)?;
        let mut mtr = Mtr::start(room);
        last.free(&mut mtr);
        mtr.commit();
        Ok(())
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

/// The pages of one run.
struct Run {
    page: PageNo,
    data: Vec<PageNo>,
    next: Option<PageNo>,
}

impl Run {
    fn allocate(pages: &mut dyn PageSink, page: PageNo, data_pages: usize, has_next: bool) -> Result<Run> {
        let data = (0..data_pages).map(|_| pages.allocate()).collect::<Result<_>>()?;
        Ok(Run { page, data, next: has_next.then(|| pages.allocate()).transpose()? })
    }

    /// `fill` gets the room for the bytes of the run's own page, and then that of each data page, with its index.
    fn write(
        &self,
        pages: &mut dyn PageSink,
        owner: TreeId,
        mut fill: impl FnMut(Option<usize>, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let page = pages.blank(self.page, Kind::BlobRun, owner)?;
        fill(None, &mut page.as_mut_bytes()[RUN_DATA..])?;
        let mut directory = page.edit();
        directory.set(NEXT_RUN, self.next.map_or(0, |next| next.0));
        directory.set(COUNT, self.data.len() as u32);
        self.data.iter().enumerate().for_each(|(index, page)| directory.set(DIRECTORY.nth(index), page.0));
        self.data.iter().enumerate().try_for_each(|(index, &page)| {
            fill(Some(index), &mut pages.blank(page, Kind::BlobData, owner)?.as_mut_bytes()[Page::BODY..])
        })
    }
}

/// Writes a long value of a tree that is being built, and returns its first page.
pub(crate) fn add_blob(pages: &mut dyn PageSink, owner: TreeId, value: &[u8]) -> Result<PageNo> {
    let first = pages.allocate()?;
    let (mut next, mut rest) = (Some(first), value);
    while let Some(page) = next {
        let data_pages = cut_run(&rest[..rest.len().min(RUN_BYTES)]).1.len();
        let run = Run::allocate(pages, page, data_pages, rest.len() > RUN_BYTES)?;
        run.write(pages, owner, |_, room| {
            let bytes;
            (bytes, rest) = rest.split_at(rest.len().min(room.len()));
            room[..bytes.len()].copy_from_slice(bytes);
            Ok(())
        })?;
        next = run.next;
    }
    Ok(first)
}

impl TreeBuilder<'_> {
    pub fn add_blob(&mut self, value: &[u8]) -> Result<PageNo> {
        add_blob(&mut *self.pages, self.tree, value)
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
