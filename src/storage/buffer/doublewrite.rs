//! The doublewrite file: a synced copy of the last batch of pages, from which a torn one can be restored.
//!
//! Page 0 is the file's header, page 1 lists the batch, and the copies follow. A batch is synced in its own files before
//! the next batch or a checkpoint starts. So the copies are outdated, and unneeded, exactly when a checkpoint followed.

use zerocopy::{FromZeros, IntoBytes};

use crate::base::error::Result;
use crate::base::ids::{Lsn, PageId, PageNo, SpaceId};
use crate::storage::file::{Directory, FileName, Handle, PAGE_SIZE, Tablespaces};
use crate::storage::page::{Field, Page};
use crate::storage::redo::{DurableLsn, Frames};

const COUNT: Field<u32> = Field::at(Page::BODY);
const CHECKPOINT: Field<u64> = Field::at(Page::BODY + 8); // The checkpoint at the time of the batch.
const DURABLE: Field<u64> = Field::at(Page::BODY + 16); // How far the log was durable then.
const CHECKSUMS: Field<u32> = Field::at(Page::BODY + 24); // One for each copy, to tell it from an earlier batch's.

/// The list has no address, so a copy in its place does not pass for it.
const LIST_ID: PageId = PageId { space: SpaceId(0), page: PageNo(0) };
const LIST_OFFSET: u64 = PAGE_SIZE as u64;
const FIRST_CAPACITY: usize = 16;

pub(crate) struct Doublewrite {
    file: Handle,
    /// The copies that the file has disk space for.
    capacity: usize,
    /// The list, then the copies.
    pages: Box<[Page]>,
}

impl Doublewrite {
    pub(super) const MAX_PAGES: usize = 256;

    pub fn create(dir: &Directory) -> Result<Doublewrite> {
        let fill = |file: &Handle| file.allocate(0, file_size(FIRST_CAPACITY));
        Doublewrite::new(dir.create_durably(FileName::Doublewrite, fill)?)
    }

    /// Reads the list of the last batch, and writes nothing.
    pub fn open(dir: &Directory) -> Result<Doublewrite> {
        let mut this = Doublewrite::new(dir.open_file(FileName::Doublewrite)?)?;
        this.file.read(this.pages[0].as_mut_bytes(), LIST_OFFSET)?;
        if this.pages[0].verify(LIST_ID).is_err() {
            this.pages[0].zero(); // The list tore, so none of its pages had set out for home.
        }
        Ok(this)
    }

    fn new(file: Handle) -> Result<Doublewrite> {
        let capacity = (file.size()? as usize / PAGE_SIZE).saturating_sub(2).clamp(FIRST_CAPACITY, Self::MAX_PAGES);
        let pages = <[Page]>::new_box_zeroed_with_elems(1 + Self::MAX_PAGES).expect("4 MiB can be allocated");
        Ok(Doublewrite { file, capacity, pages })
    }

    /// How far the log must reach, given the pages that have been written.
    pub fn log_was_durable_to(&self) -> Lsn {
        Lsn(self.pages[0].get(DURABLE))
    }

    /// Finishes the last batch, unless the log has been checkpointed since. That restores its torn pages, and replaces
    /// those that a failed sync left only in the OS cache. The copies may be just as unsafe, so they are written first.
    pub fn repair(&mut self, files: &Tablespaces, log: &Frames) -> Result<()> {
        let count = (self.pages[0].get(COUNT) as usize).min(Self::MAX_PAGES);
        if count == 0 || self.pages[0].get(CHECKPOINT) != log.range().start.0 {
            return Ok(());
        }
        self.file.read(self.pages[1..=count].as_mut_bytes(), LIST_OFFSET + PAGE_SIZE as u64)?;
        self.write_copies(count)?;
        let (list, copies) = self.pages[..=count].split_first_mut().expect("the list is always there");
        let mut kept = 0;
        for i in 0..count {
            let copy = &mut copies[i];
            let is_listed = copy.checksum() == list.get(CHECKSUMS.nth(i)) && copy.is_sealed();
            if is_listed && !log.is_deleted_after(copy.id().space, copy.lsn()) {
                copies.swap(kept, i);
                kept += 1;
            }
        }
        write_home(&mut copies[..kept], files)
    }

    /// Starts a batch. The file grows to take `wanted` pages if the disk has room, and the batch is smaller if not.
    pub(super) fn batch(&mut self, wanted: usize) -> Batch<'_> {
        let wanted = wanted.next_power_of_two().min(Self::MAX_PAGES);
        if wanted > self.capacity && self.file.allocate(0, file_size(wanted)).is_ok() {
            self.capacity = wanted;
        }
        Batch { doublewrite: self, count: 0 }
    }

    /// Writes the list and `count` copies here.
    fn write_copies(&mut self, count: usize) -> Result<()> {
        self.file.write(self.pages[..=count].as_mut_bytes(), LIST_OFFSET)?;
        self.file.sync()
    }
}

/// One write for each run of neighbours, and one sync for each file.
fn write_home(copies: &mut [Page], files: &Tablespaces) -> Result<()> {
    for same_file in copies.chunk_by_mut(|a, b| a.id().space == b.id().space) {
        let file = files.get(same_file[0].id().space)?;
        for run in same_file.chunk_by_mut(|a, b| a.id().page.0.checked_add(1) == Some(b.id().page.0)) {
            let offset = u64::from(run[0].id().page.0) * PAGE_SIZE as u64;
            file.write(run.as_mut_bytes(), offset)?;
        }
        file.sync()?;
    }
    Ok(())
}

fn file_size(capacity: usize) -> u64 {
    ((2 + capacity) * PAGE_SIZE) as u64
}

/// Copies of pages, to be written together.
pub(super) struct Batch<'a> {
    doublewrite: &'a mut Doublewrite,
    count: usize,
}

impl Batch<'_> {
    pub fn capacity(&self) -> usize {
        self.doublewrite.capacity
    }

    /// Pages are to come in the order of their ids.
    pub fn push(&mut self, page: &Page) {
        self.count += 1;
        self.doublewrite.pages[self.count].edit().copy_from(page);
    }

    pub fn newest(&self) -> Lsn {
        self.doublewrite.pages[1..=self.count].iter().map(Page::lsn).max().unwrap_or_default()
    }

    pub fn write(self, files: &Tablespaces, durable: DurableLsn, checkpoint: Lsn) -> Result<()> {
        assert!(self.newest() <= durable.get(), "B4: the log goes first");
        let (list, copies) = self.doublewrite.pages[..=self.count].split_first_mut().expect("the list is always there");
        let mut fields = list.edit();
        fields.set(COUNT, self.count as u32);
        fields.set(CHECKPOINT, checkpoint.0);
        fields.set(DURABLE, durable.get().0);
        for (i, copy) in copies.iter_mut().enumerate() {
            copy.seal();
            fields.set(CHECKSUMS.nth(i), copy.checksum());
        }
        list.seal();
        self.doublewrite.write_copies(self.count)?;
        write_home(&mut self.doublewrite.pages[1..=self.count], files)
    }
}
