//! Writing the pages of a new file in batches, on a thread of their own once there are many.

use zerocopy::{FromZeros, IntoBytes};

use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, mpsc, thread};
use crate::storage::file::{Draft, PAGE_SIZE};
use crate::storage::page::Page;

const BATCH_PAGES: usize = 64;
/// Linux caches a file in units as large as the writes that filled it, and each later write of one page pays for its
/// whole unit: three times the processor time after writes of 1 MiB.
const PAGES_PER_WRITE: u32 = 4;
/// The log's syncs queue behind these, so each must be short.
const BATCHES_PER_SYNC: u64 = 4;
/// A small file is not worth a thread.
const INLINE_BATCHES: u64 = 2;
const QUEUED_BATCHES: usize = 4;

struct Batch {
    pages: Box<[Page]>,
    len: usize,
    then_sync: bool,
}

impl Batch {
    fn new() -> Batch {
        let pages = <[Page]>::new_box_zeroed_with_elems(BATCH_PAGES).expect("1 MiB can be allocated");
        Batch { pages, len: 0, then_sync: false }
    }

    /// Leaves the batch empty.
    fn write(&mut self, file: &Draft) -> Result<()> {
        let pages = &mut self.pages[..std::mem::take(&mut self.len)];
        pages.iter_mut().for_each(Page::seal);
        let continues = |a: u32, b: u32| !b.is_multiple_of(PAGES_PER_WRITE) && a == b - 1;
        for run in pages.chunk_by_mut(|a, b| continues(a.id().page.0, b.id().page.0)) {
            let offset = u64::from(run[0].id().page.0) * PAGE_SIZE as u64;
            file.write(run.as_mut_bytes(), offset)?;
        }
        if std::mem::take(&mut self.then_sync) { file.sync() } else { Ok(()) }
    }
}

/// The thread. It ends at its first error, or when `full` is dropped.
struct Helper {
    full: mpsc::SyncSender<Batch>,
    emptied: mpsc::Receiver<Batch>,
    thread: thread::JoinHandle<Result<()>>,
}

impl Helper {
    fn start(file: Arc<Draft>) -> Option<Helper> {
        let ((full, queue), (give_back, emptied)) = (mpsc::sync_channel(QUEUED_BATCHES), mpsc::channel());
        let write = move |mut batch: Batch| batch.write(&file).map(|()| drop(give_back.send(batch)));
        let thread =
            thread::Builder::new().name("rowlock-build".into()).spawn(|| queue.into_iter().try_for_each(write));
        Some(Helper { full, emptied, thread: thread.ok()? })
    }

    fn join(self) -> Result<()> {
        drop(self.full);
        self.thread.join().unwrap_or(Err(Error::Panicked { during: "the writing of a new tree" }))
    }
}

pub(super) struct PageWriter {
    pub file: Arc<Draft>,
    batch: Batch,
    batches: u64,
    may_spawn: bool,
    helper: Option<Helper>,
    /// A failed batch is lost, so no later one may succeed.
    outcome: Result<()>,
}

impl PageWriter {
    pub fn new(file: Draft, may_spawn: bool) -> PageWriter {
        PageWriter { file: Arc::new(file), batch: Batch::new(), batches: 0, may_spawn, helper: None, outcome: Ok(()) }
    }

    /// A page to overwrite. It goes where its header says.
    pub fn next_page(&mut self) -> Result<&mut Page> {
        self.outcome.clone()?;
        if self.batch.len == BATCH_PAGES {
            self.outcome = self.submit();
            self.outcome.clone()?;
        }
        self.batch.len += 1;
        Ok(&mut self.batch.pages[self.batch.len - 1])
    }

    fn submit(&mut self) -> Result<()> {
        self.batches += 1;
        self.batch.then_sync = self.batches.is_multiple_of(BATCHES_PER_SYNC);
        if self.may_spawn && self.helper.is_none() && self.batches > INLINE_BATCHES {
            self.helper = Helper::start(self.file.clone());
        }
        let Some(helper) = &self.helper else { return self.batch.write(&self.file) };
        let empty = helper.emptied.try_recv().unwrap_or_else(|_| Batch::new());
        helper.full.send(std::mem::replace(&mut self.batch, empty)).or_else(|_| self.join())
    }

    fn join(&mut self) -> Result<()> {
        self.helper.take().map_or(Ok(()), Helper::join)
    }

    /// Returns once every page is in the file.
    pub fn flush(&mut self) -> Result<()> {
        self.outcome = self.outcome.clone().and_then(|()| self.join()).and_then(|()| self.batch.write(&self.file));
        self.outcome.clone()
    }
}

impl Drop for PageWriter {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
