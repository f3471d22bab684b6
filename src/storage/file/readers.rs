//! Threads that read ahead in files which the operating system does not cache.
//!
//! R1. Bytes that were read ahead wait here until they are asked for, or newer ones push them out.
//! R2. A change to a file discards, once it is made, all that it may have outdated. So no later read sees older bytes.
//! R3. A read is made by whoever gets to it first, so nobody waits for a thread to start on it.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use crate::base::sync::{Arc, AtomicU64, Condvar, Mutex, OnceLock, Ordering::Relaxed, Weak, thread};
use crate::storage::vfs::{AlignedBytes, File};

const MAX_THREADS: usize = 16;
const MAX_WAITING_BYTES: u64 = 8 << 20;
const MAX_READ_BYTES: u64 = 512 << 10;

/// The threads start as they are needed, and sleep while there is nothing to read.
#[derive(Default)]
pub(super) struct Readers {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    waiting: VecDeque<Arc<Read>>,
    waiting_bytes: u64,
    unstarted: VecDeque<Weak<Read>>,
    threads: Vec<thread::JoinHandle<()>>,
    is_closed: bool,
}

struct Read {
    file: Arc<dyn File>,
    range: Range<u64>,
    /// `None` after a failure, which the caller's own read then meets.
    bytes: OnceLock<Option<AlignedBytes>>,
    delivered: AtomicU64,
}

impl Read {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn bytes(&self) -> Option<&AlignedBytes> {
        let read = || {
            let mut bytes = AlignedBytes::zeroed(self.len() as usize);
            let len = self.file.read_at(&mut bytes, self.range.start).ok()?;
            (len == bytes.len()).then_some(bytes)
        };
        self.bytes.get_or_init(read).as_ref()
    }
}

impl State {
    fn discard(&mut self, unwanted: impl Fn(&Arc<Read>) -> bool) {
        self.waiting.retain(|read| !unwanted(read));
        self.waiting_bytes = self.waiting.iter().map(|read| read.len()).sum();
    }
}

impl Readers {
    /// Gives the file a [`will_read`](File::will_read) that works.
    pub fn serve(self: &Arc<Self>, file: Box<dyn File>) -> Box<dyn File> {
        Box::new(Served { file: file.into(), readers: self.clone() })
    }

    /// Joins the threads.
    pub fn close(&self) {
        let closed = State { is_closed: true, ..State::default() };
        let State { threads, .. } = std::mem::replace(&mut *self.state.lock(), closed);
        self.has_work.notify_all();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    fn start(self: &Arc<Self>, read: Arc<Read>) {
        let state = &mut *self.state.lock();
        if state.is_closed {
            return;
        }
        state.waiting_bytes += read.len();
        while state.waiting_bytes > MAX_WAITING_BYTES
            && let Some(oldest) = state.waiting.pop_front()
        {
            state.waiting_bytes -= oldest.len();
        }
        if !self.has_work.notify_one() && state.threads.len() < MAX_THREADS {
            let readers = self.clone();
            state.threads.extend(thread::Builder::new().name("rowlock-read".into()).spawn(move || readers.run()));
        }
        while state.unstarted.front().is_some_and(|read| read.strong_count() == 0) {
            state.unstarted.pop_front();
        }
        state.unstarted.push_back(Arc::downgrade(&read));
        state.waiting.push_back(read);
    }

    fn run(&self) {
        while let Some(next) = self.next() {
            next.upgrade().inspect(|read| _ = read.bytes());
        }
    }

    fn next(&self) -> Option<Weak<Read>> {
        let mut state = self.state.lock();
        self.has_work.wait_while(&mut state, |state| state.unstarted.is_empty() && !state.is_closed);
        state.unstarted.pop_front()
    }
}

struct Served {
    file: Arc<dyn File>,
    readers: Arc<Readers>,
}

impl Served {
    fn find(&self, offset: u64, len: u64) -> Option<Arc<Read>> {
        let covers = |read: &Read| read.range.contains(&offset) && len <= read.range.end - offset;
        let state = self.readers.state.lock();
        state.waiting.iter().find(|read| Arc::ptr_eq(&read.file, &self.file) && covers(read)).cloned()
    }

    fn discard(&self, range: Range<u64>) {
        let overlaps = |read: &Read| read.range.start < range.end && range.start < read.range.end;
        self.readers.state.lock().discard(|read| Arc::ptr_eq(&read.file, &self.file) && overlaps(read));
    }

    fn deliver(&self, buf: &mut [u8], offset: u64) -> Option<usize> {
        let len = buf.len() as u64;
        let read = self.find(offset, len)?;
        if read.delivered.fetch_add(len, Relaxed) + len >= read.len() {
            self.readers.state.lock().discard(|other| Arc::ptr_eq(other, &read));
        }
        Some(read.bytes()?.copy_to(buf, (offset - read.range.start) as usize))
    }
}

impl File for Served {
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        self.deliver(buf, offset).map_or_else(|| self.file.read_at(buf, offset), Ok)
    }

    fn will_read(&self, offset: u64, len: u64) {
        let end = offset.saturating_add(len.min(MAX_WAITING_BYTES));
        for start in (offset..end).step_by(MAX_READ_BYTES as usize) {
            let len = MAX_READ_BYTES.min(end - start);
            if self.find(start, len).is_none() {
                let (file, range) = (self.file.clone(), start..start + len);
                self.readers.start(Arc::new(Read { file, range, bytes: OnceLock::new(), delivered: 0.into() }));
            }
        }
    }

    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        let written = self.file.write_at(buf, offset);
        self.discard(offset..offset.saturating_add(buf.len() as u64));
        written
    }

    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.file.allocate(offset, len)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let truncated = self.file.truncate(len);
        self.discard(len..u64::MAX);
        truncated
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.discard(0..u64::MAX);
    }
}
