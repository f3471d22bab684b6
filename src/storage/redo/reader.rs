//! Reading the log that an earlier run left.

use std::ops::Range;

use super::control::Control;
use super::frame::{Frame, Kind, MAX_PAYLOAD, Salt};
use super::log::{Log, LogSizes};
use super::segments::Stream;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::health::Health;
use crate::base::ids::{Lsn, SpaceId};
use crate::base::sync::Arc;
use crate::storage::file::{Directory, FileName};

const CHUNK: usize = 256 * 1024;

/// The log from its checkpoint to its last whole frame.
pub(crate) struct StoredLog {
    frames: Frames,
    control: Control,
    /// How much the log itself shows to have been synced.
    proven: Lsn,
}

/// The frames to replay.
pub(crate) struct Frames {
    stream: Stream,
    /// Each epoch's, with the LSN where it ends. The current one comes first.
    salts: Vec<(Lsn, Salt)>,
    start: Lsn,
    end: Lsn,
    deletions: foldhash::HashMap<SpaceId, Lsn>,
}

impl StoredLog {
    /// Finds the end of the log, and refuses one that lacks something that was synced. Writes nothing.
    pub fn read(dir: &Directory) -> Result<StoredLog> {
        let control = Control::read(dir.open_file(FileName::Control)?)?;
        let state = control.state();
        let stream = Stream::default().follow(dir, state)?;
        let ends = state.epoch_starts.into_iter().chain([Lsn(u64::MAX)]).rev();
        let salts = ends.zip(0..).map(|(end, ago)| (end, Salt::new(dir.database(), state.epoch.wrapping_sub(ago))));
        let (start, end) = (state.checkpoint, state.prepared());
        let mut frames = Frames { stream, salts: salts.collect(), start, end, deletions: Default::default() };
        let (mut proven, mut deletions) = (state.durable, Vec::new());
        let end = frames.scan(|frame| {
            proven = proven.max(frame.sealed().unwrap_or_default());
            deletions.extend(frame.deleted().map(|space| (space, frame.end)));
            Ok(())
        })?;
        if end < proven || !state.closed && frames.is_sealed_beyond(end)? {
            return Err(
                frames.corrupt(end, Malformed("log that was synced is damaged, or is older than the data files"))
            );
        }
        frames.end = end;
        frames.deletions.extend(deletions);
        Ok(StoredLog { frames, control, proven })
    }

    /// Refuses a log that ends before `lsn`, which a data file has seen.
    pub fn must_reach(&self, lsn: Lsn) -> Result<()> {
        let older = || self.frames.stream.locate(self.frames.end).0.wrong("the log is older than the data files");
        if self.frames.end < lsn { Err(older()) } else { Ok(()) }
    }

    /// Makes what was read durable. After a failed sync, it may have come from a cache that the disk never saw.
    pub fn resume(self, dir: Arc<Directory>, health: Arc<Health>, sizes: LogSizes) -> Result<(Log, Frames)> {
        let StoredLog { frames, control, proven } = self;
        control.rewrite()?;
        let mut window = Window::new(&frames.stream, frames.end);
        for lsn in (proven.0..frames.end.0).step_by(CHUNK).map(Lsn) {
            frames.stream.write(lsn, window.at(lsn, CHUNK)?)?;
        }
        frames.stream.sync(proven..frames.end)?;
        for name in dir.list()? {
            if matches!(name, FileName::Redo(number) if control.state().files().all(|file| file.number != number)) {
                dir.remove(name)?;
            }
        }
        dir.sync()?;
        Ok((Log::resume(dir, health, sizes, control, frames.stream.clone(), frames.end), frames))
    }
}

impl Frames {
    pub fn range(&self) -> Range<Lsn> {
        self.start..self.end
    }

    /// Whether the log goes on from `lsn` to say that a tablespace's file may go.
    #[inline]
    pub fn is_deleted_after(&self, space: SpaceId, lsn: Lsn) -> bool {
        self.deletions.get(&space).is_some_and(|&deletion| deletion > lsn)
    }

    /// Visits each mini-transaction in order.
    pub fn replay(&self, mut apply: impl FnMut(Frame<'_>) -> Result<()>) -> Result<()> {
        let end = self.scan(|frame| if frame.kind == Kind::Changes { apply(frame) } else { Ok(()) })?;
        if end == self.end { Ok(()) } else { Err(self.corrupt(end, Malformed("it reads differently each time"))) }
    }

    /// Damage to the frame that starts at `lsn`, which may end in the next segment.
    pub fn corrupt(&self, lsn: Lsn, damage: Malformed) -> Error {
        let (file, offset) = self.stream.locate(lsn);
        let (next, _) = self.stream.locate(Lsn(lsn.0 + MAX_PAYLOAD as u64));
        let mut error = file.corrupt(offset, damage);
        if let Error::Corrupt { damage, .. } = &mut error
            && next.path != file.path
        {
            *damage += &format!(" (here, or at the start of {})", next.path.display());
        }
        error
    }

    #[inline]
    fn salt(&self, lsn: Lsn) -> Salt {
        self.salts[1..].iter().take_while(|(end, _)| lsn < *end).last().unwrap_or(&self.salts[0]).1
    }

    /// Visits frames until one does not parse, and returns where that is.
    fn scan(&self, mut visit: impl FnMut(Frame<'_>) -> Result<()>) -> Result<Lsn> {
        let (mut window, mut lsn) = (Window::new(&self.stream, self.end), self.start);
        while let Some(frame) = Frame::parse(window.at(lsn, MAX_PAYLOAD + 8)?, lsn, self.salt(lsn)) {
            lsn = frame.end;
            visit(frame)?;
        }
        Ok(lsn)
    }

    fn is_sealed_beyond(&self, end: Lsn) -> Result<bool> {
        let (mut window, salt) = (Window::new(&self.stream, self.end), self.salt(end));
        for lsn in (end.0..self.end.0).step_by(8).map(Lsn) {
            if Frame::parse_seal(window.at(lsn, 16)?, lsn, salt).is_some_and(|durable| durable > end) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A buffer that moves forward over the stream.
struct Window<'a> {
    stream: &'a Stream,
    limit: Lsn,
    start: Lsn,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    fn new(stream: &'a Stream, limit: Lsn) -> Window<'a> {
        Window { stream, limit, start: Lsn(0), bytes: Vec::new() }
    }

    /// `len` bytes from `lsn`, or as many as there are.
    #[inline]
    fn at(&mut self, lsn: Lsn, len: usize) -> Result<&[u8]> {
        let up_to = |len: usize| (self.limit.0 - lsn.0).min(len as u64) as usize;
        let len = up_to(len);
        if lsn.0 + len as u64 > self.start.0 + self.bytes.len() as u64 {
            self.start = lsn;
            self.bytes.resize(up_to(CHUNK), 0);
            self.stream.read(lsn, &mut self.bytes)?;
        }
        Ok(&self.bytes[(lsn.0 - self.start.0) as usize..][..len])
    }
}
