//! The running log: appending, writing, syncing and checkpoints.
//!
//! `checkpoint <= durable <= written <= end <= prepared`, and each only rises.

use zerocopy::IntoBytes;

use super::control::{Control, SegmentFile, State};
use super::frame::{Header, Kind, MAX_PAYLOAD, SEAL_LEN, Salt};
use super::group::Gathering;
use super::ring::Ring;
use super::segments::{self, SMALLEST_SEGMENT, Stream};
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{Lsn, SpaceId};
use crate::base::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::base::sync::{Arc, AtomicU64, Backoff, CachePadded, Mutex, RwLock, Turn};
use crate::storage::file::{Directory, FileName, HEADER_BLOCK};

const SMALLEST_BUFFER: u64 = 1 << 20;
const LARGEST_BUFFER: u64 = 16 << 20;
const LARGEST_WRITE: usize = 256 * 1024;
/// With two segments, a checkpoint can always free one, however full the disk.
const FEWEST_SEGMENTS: usize = 2;

/// Proof that the log is durable this far. Only a sync that succeeded makes one.
#[derive(Clone, Copy)]
pub(crate) struct DurableLsn(Lsn);

impl DurableLsn {
    pub fn get(self) -> Lsn {
        self.0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LogSizes {
    /// What the segments may take.
    pub disk: u64,
    /// The pool's size, of which the log buffer adds about a sixteenth.
    pub pool: u64,
}

impl LogSizes {
    fn largest_segment(self) -> u64 {
        (self.disk / 32).max(SMALLEST_SEGMENT) / SMALLEST_SEGMENT * SMALLEST_SEGMENT
    }

    /// How far the log may run ahead of its checkpoint. That leaves room for the segments at either end.
    #[inline]
    fn capacity(self) -> u64 {
        self.disk / 8 * 7
    }

    fn buffer(self) -> usize {
        self.disk.min(self.pool / 16).clamp(SMALLEST_BUFFER, LARGEST_BUFFER).next_power_of_two() as usize
    }
}

pub(crate) struct Log {
    dir: Arc<Directory>,
    health: Arc<Health>,
    sizes: LogSizes,
    salt: Salt,
    ring: Ring,
    end: CachePadded<AtomicU64>,
    written: CachePadded<AtomicU64>,
    durable: CachePadded<Turn>,
    gathering: CachePadded<Gathering>,
    /// The end of a seal that covers all before it, and so needs no seal of its own.
    sealed: AtomicU64,
    checkpoint: AtomicU64,
    prepared: AtomicU64,
    newest_segment: AtomicU64,
    /// Held to drain the ring into the file.
    write_buffer: CachePadded<Mutex<Vec<u64>>>,
    stream: RwLock<Arc<Stream>>,
    /// Held to add or delete segments, which takes too long to keep a checkpoint waiting.
    resizing: Mutex<()>,
    control: Mutex<Option<Control>>, // `None` once closed.
    pub bytes_on_disk: AtomicU64,
    pub checkpoints: AtomicU64,
    pub syncs: AtomicU64,
    pub segments_recycled: AtomicU64,
}

impl Log {
    /// Makes the log of a new database, which begins at `start`.
    pub fn create(dir: Arc<Directory>, health: Arc<Health>, sizes: LogSizes, start: Lsn) -> Result<Log> {
        let state = State { checkpoint: start, durable: start, ..State::default() };
        let control = Control::create(dir.open_file(FileName::NewControl)?, state)?;
        let log = Log::resume(dir, health, sizes, control, Stream::default(), start);
        (0..FEWEST_SEGMENTS).try_for_each(|_| log.extend(log.prepared()))?;
        log.start_epoch(start)?;
        Ok(log)
    }

    /// A log that is durable up to `end`. Nothing may be appended before [`start_epoch`](Self::start_epoch).
    pub(super) fn resume(
        dir: Arc<Directory>,
        health: Arc<Health>,
        sizes: LogSizes,
        control: Control,
        stream: Stream,
        end: Lsn,
    ) -> Log {
        let state = control.state();
        Log {
            salt: Salt::new(dir.database(), state.epoch.wrapping_add(1)),
            ring: Ring::new(sizes.buffer()),
            end: AtomicU64::new(end.0).into(),
            written: AtomicU64::new(end.0).into(),
            durable: Turn::at(end.0).into(),
            gathering: CachePadded::default(),
            sealed: end.0.into(),
            checkpoint: state.checkpoint.0.into(),
            prepared: state.prepared().0.into(),
            newest_segment: state.live.last().map_or(0, |(_, file)| file.len).into(),
            write_buffer: CachePadded::default(),
            stream: RwLock::new(Arc::new(stream)),
            bytes_on_disk: 0.into(),
            checkpoints: 0.into(),
            resizing: Mutex::new(()),
            control: Mutex::new(Some(control)),
            syncs: 0.into(),
            segments_recycled: 0.into(),
            dir,
            health,
            sizes,
        }
    }

    /// The checkpoint must have reached this before the next epoch starts.
    pub fn oldest_epoch_start(&self) -> Result<Lsn> {
        self.state().map(|state| state.epoch_starts[0])
    }

    /// Sees to it that what follows the stored log's end never parses. The data files have all before `checkpoint`.
    pub fn start_epoch(&self, checkpoint: Lsn) -> Result<()> {
        self.update(|state| {
            state.advance_checkpoint(checkpoint);
            state.start_epoch(self.end());
        })
    }

    /// The LSN that the next frame will get.
    #[inline]
    pub fn end(&self) -> Lsn {
        Lsn(self.end.load(SeqCst))
    }

    #[inline]
    pub fn durable(&self) -> DurableLsn {
        DurableLsn(Lsn(self.durable.reached()))
    }

    #[inline]
    pub fn checkpoint(&self) -> Lsn {
        Lsn(self.checkpoint.load(Acquire))
    }

    /// Where the segments end. Writers see to it that their frames fit below.
    #[inline]
    pub fn prepared(&self) -> Lsn {
        Lsn(self.prepared.load(Acquire))
    }

    #[inline]
    pub fn capacity(&self) -> u64 {
        self.sizes.capacity()
    }

    /// Whether it is time to prepare the next segment.
    #[inline]
    pub fn is_running_out(&self, end: Lsn) -> bool {
        end.0 + self.newest_segment.load(Relaxed) / 2 > self.prepared().0
    }

    /// Adds one mini-transaction's changes, and returns the LSN of their end.
    #[inline]
    pub fn append(&self, payload: &[u8]) -> Lsn {
        assert!(payload.len() <= MAX_PAYLOAD);
        self.append_frame(Kind::Changes, payload)
    }

    /// Says that a tablespace's file may go, as soon as the result is durable.
    pub fn append_deletion(&self, space: SpaceId) -> Lsn {
        self.append_frame(Kind::Deletion, &space.0.to_le_bytes())
    }

    #[inline]
    fn append_frame(&self, kind: Kind, payload: &[u8]) -> Lsn {
        let header = Header::unplaced(kind, payload);
        let start = Lsn(self.end.fetch_add(header.frame_len() as u64, SeqCst));
        let end = Lsn(start.0 + header.frame_len() as u64);
        // If the buffer cannot be emptied the engine has stopped, and nothing from here on will reach the disk.
        if self.write_to(Lsn(end.0.saturating_sub(self.ring.bytes()))).is_ok() {
            self.ring.fill(start, header.placed(start, self.salt), payload);
        }
        end
    }

    /// Hands the log up to `lsn` to the operating system, after which it survives a kill.
    #[inline]
    pub fn write_to(&self, lsn: Lsn) -> Result<()> {
        if self.written.load(Acquire) >= lsn.0 { Ok(()) } else { self.write_more(lsn) }
    }

    fn write_more(&self, lsn: Lsn) -> Result<()> {
        let _halt = self.health.halt_on_panic("a write of the log");
        let mut backoff = Backoff::default();
        while self.written.load(Acquire) < lsn.0 {
            // Whoever has the buffer is likely to write this frame too, and sooner than a parked thread would wake.
            let Some(mut buffer) = self.write_buffer.try_lock() else {
                backoff.wait();
                continue;
            };
            self.health.writable()?;
            let start = Lsn(self.written.load(Acquire));
            self.ring.drain(start, LARGEST_WRITE, &mut buffer);
            if buffer.is_empty() {
                drop(buffer);
                backoff.wait(); // An earlier reservation is still being filled.
                continue;
            }
            let (stream, words) = (self.stream.read(), buffer.len());
            buffer.resize(words + stream.padding(start, words * 8) / 8, 0);
            stream.write(start, buffer.as_bytes()).map_err(|error| self.health.stop(error))?;
            self.written.store(start.0 + words as u64 * 8, Release);
        }
        Ok(())
    }

    /// Makes the log durable up to `lsn`. One caller at a time leads a sync, which serves all who are waiting.
    pub fn sync_to(&self, lsn: Lsn) -> Result<DurableLsn> {
        if self.durable().0 < lsn {
            self.gathering.arrive();
        }
        if let Some(turn) = self.durable.take_patiently(lsn.0, || self.gathering.patience()) {
            let _halt = self.health.halt_on_panic("a sync of the log");
            let synced = self.gathering.lead(|| self.sync_all())?;
            if synced.0 != self.sealed.load(Relaxed) {
                self.append_seal(synced);
            }
            turn.advance(synced.0);
        }
        Ok(self.durable())
    }

    fn sync_all(&self) -> Result<Lsn> {
        self.write_to(self.end())?;
        self.health.writable()?; // A failed sync is never tried again.
        let (written, stream) = (Lsn(self.written.load(Acquire)), self.stream.read().clone());
        stream.sync(self.durable().0..written).map_err(|error| self.health.stop(error))?;
        self.syncs.fetch_add(1, Relaxed);
        Ok(written)
    }

    fn append_seal(&self, durable: Lsn) -> Lsn {
        let end = self.append_frame(Kind::Seal, &durable.0.to_le_bytes());
        if end.0 == durable.0 + SEAL_LEN {
            self.sealed.store(end.0, Relaxed);
        }
        end
    }

    /// Records that every change below `lsn` is in the data files, which frees the segments before it.
    pub fn advance_checkpoint(&self, lsn: Lsn) -> Result<()> {
        // With a frame after the checkpoint that must be found, an older copy of the log cannot pass for this one.
        self.sync_to(self.end())?;
        if self.durable().0 == lsn {
            self.sync_to(self.append_seal(lsn))?;
        }
        self.update(|state| state.advance_checkpoint(lsn))?;
        self.checkpoints.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Adds a segment, unless another caller has since this one saw the segments end at `seen`.
    pub fn extend(&self, seen: Lsn) -> Result<()> {
        let _resizing = self.resizing.lock();
        if self.prepared() > seen {
            return Ok(());
        }
        self.health.writable()?;
        let before = self.state()?;
        let next = segments::next(&self.dir, &before, self.sizes.largest_segment())?;
        let is_recycled = before.spare.contains(&next);
        // A segment is made only if the spare ones have been outgrown.
        let outgrown = if is_recycled { &[] } else { &before.spare[..] };
        self.update(|state| {
            state.spare.retain(|file| *file != next && !outgrown.contains(file));
            state.live.push((state.prepared(), next));
        })?;
        self.segments_recycled.fetch_add(is_recycled.into(), Relaxed);
        self.delete(outgrown)
    }

    /// Whether [`shrink`](Self::shrink) has anything to do.
    pub fn can_shrink(&self) -> bool {
        !self.surplus().is_empty()
    }

    /// Deletes the spare segments.
    pub fn shrink(&self) -> Result<()> {
        let (_resizing, surplus) = (self.resizing.lock(), self.surplus());
        if !surplus.is_empty() {
            self.update(|state| state.spare.retain(|file| !surplus.contains(file)))?;
        }
        self.delete(&surplus)
    }

    fn surplus(&self) -> Vec<SegmentFile> {
        let State { live, mut spare, .. } = self.state().unwrap_or_default();
        spare.truncate((spare.len() + live.len()).saturating_sub(FEWEST_SEGMENTS));
        spare
    }

    fn delete(&self, segments: &[SegmentFile]) -> Result<()> {
        segments.iter().try_for_each(|file| self.dir.remove(FileName::Redo(file.number)))
    }

    fn state(&self) -> Result<State> {
        self.control.lock().as_ref().map(|control| control.state().clone()).ok_or(Error::Closed)
    }

    /// Changes the control file, and then the running log.
    fn update(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut control = self.control.lock();
        let control = control.as_mut().ok_or(Error::Closed)?;
        self.health.writable()?;
        let mut state = State { durable: self.durable().0, ..control.state().clone() };
        change(&mut state);
        let stream = Arc::new(self.stream.read().follow(&self.dir, &state)?);
        control.replace(state).map_err(|error| self.health.stop(error))?;
        let state = control.state();
        let _closed_unlocked = std::mem::replace(&mut *self.stream.write(), stream);
        self.bytes_on_disk.store(state.files().map(|file| HEADER_BLOCK + file.len).sum(), Relaxed);
        self.newest_segment.store(state.live.last().map_or(0, |(_, file)| file.len), Relaxed);
        self.prepared.store(state.prepared().0, Release);
        self.checkpoint.store(state.checkpoint.0, Release);
        Ok(())
    }

    /// Records that the log ends here, which spares the next open a search for damage past the end.
    pub fn mark_closed(&self) -> Result<()> {
        while self.durable().0 < self.end() {
            self.sync_to(self.end())?;
        }
        self.update(|state| state.closed = true)?;
        self.shrink()
    }

    /// Lets go of the files, once no write or sync is under way. The engine must be refusing writes.
    pub fn close_files(&self) {
        let _resizing = self.resizing.lock();
        let _turn = self.durable.take_unless_reached(self.end().0);
        let _buffer = self.write_buffer.lock();
        self.control.lock().take();
        *self.stream.write() = Arc::default();
    }
}
