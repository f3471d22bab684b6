//! The segment files under the log, and their reuse.

use std::ops::Range;

use super::control::{SegmentFile, State};
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::Lsn;
use crate::base::sync::Arc;
use crate::storage::file::{Directory, FileName, HEADER_BLOCK, Handle};

pub(super) const SMALLEST_SEGMENT: u64 = 256 * 1024;

/// The unit in which file systems cache and write. Segments are multiples of it.
const BLOCK: u64 = 4096;

/// The live segments, open, as one stream.
#[derive(Clone, Default)]
pub(super) struct Stream(Vec<Segment>);

#[derive(Clone)]
struct Segment {
    lsns: Range<u64>,
    file: Arc<Handle>,
}

impl Stream {
    /// Opens the live segments of `state`, but for those that `self` has open already.
    pub fn follow(&self, dir: &Directory, state: &State) -> Result<Stream> {
        let open = |&(Lsn(start), SegmentFile { number, len }): &(Lsn, SegmentFile)| {
            if let Some(segment) = self.0.iter().find(|segment| segment.lsns.start == start) {
                return Ok(segment.clone());
            }
            let file = dir.open_file(FileName::Redo(number))?;
            match file.size()? {
                size if size < HEADER_BLOCK + len => Err(file.corrupt(size, Malformed("the file is cut short"))),
                _ => Ok(Segment { lsns: start..start + len, file: Arc::new(file) }),
            }
        };
        state.live.iter().map(open).collect::<Result<_>>().map(Stream)
    }

    /// For each segment that `len` bytes from `start` touch: its file, the offset there, and which of the bytes.
    fn pieces(&self, start: Lsn, len: usize) -> impl Iterator<Item = (&Handle, u64, Range<usize>)> {
        self.0.iter().filter_map(move |Segment { lsns, file }| {
            let (from, to) = (lsns.start.max(start.0), lsns.end.min(start.0 + len as u64));
            (from < to).then(|| {
                (&**file, HEADER_BLOCK + from - lsns.start, (from - start.0) as usize..(to - start.0) as usize)
            })
        })
    }

    pub fn read(&self, start: Lsn, buf: &mut [u8]) -> Result<()> {
        self.pieces(start, buf.len()).try_for_each(|(file, offset, part)| file.read(&mut buf[part], offset))
    }

    pub fn write(&self, start: Lsn, buf: &[u8]) -> Result<()> {
        let prepared = self.0.last().map_or(0, |segment| segment.lsns.end);
        assert!(start.0 + buf.len() as u64 <= prepared, "R4: writers wait for room before they log");
        self.pieces(start, buf.len()).try_for_each(|(file, offset, part)| file.write(&buf[part], offset))
    }

    /// How many zeros to add to a write at the log's end, so that it fills the last block that it starts. Otherwise the
    /// OS would first read that block, if its cache had dropped it.
    pub fn padding(&self, start: Lsn, len: usize) -> usize {
        let into_block = (self.locate(Lsn(start.0 + len as u64)).1 % BLOCK) as usize;
        if (1..=len).contains(&into_block) { BLOCK as usize - into_block } else { 0 }
    }

    pub fn sync(&self, lsns: Range<Lsn>) -> Result<()> {
        self.pieces(lsns.start, (lsns.end.0 - lsns.start.0) as usize).try_for_each(|(file, ..)| file.sync())
    }

    /// The file and offset of `lsn`, or of the stream's last byte if it lies past that.
    pub fn locate(&self, lsn: Lsn) -> (&Handle, u64) {
        let segment = self.0.iter().rfind(|segment| segment.lsns.start <= lsn.0).unwrap_or(&self.0[0]);
        (&segment.file, HEADER_BLOCK + lsn.0.saturating_sub(segment.lsns.start))
    }
}

/// A spare segment if one is as large as the newest. Otherwise the load has grown, so it makes a larger one.
pub(super) fn next(dir: &Directory, state: &State, largest: u64) -> Result<SegmentFile> {
    let newest = state.live.last().map_or(0, |(_, file)| file.len);
    let spare = state.spare.iter().copied().max_by_key(|file| file.len);
    if let Some(reusable) = spare.filter(|file| (newest.min(largest)..=largest).contains(&file.len)) {
        return Ok(reusable);
    }
    let number = state.files().map(|file| file.number + 1).max().unwrap_or(1);
    match create(dir, SegmentFile { number, len: (newest * 2).clamp(SMALLEST_SEGMENT, largest) }) {
        Err(full @ Error::DiskFull { .. }) => spare.ok_or(full),
        created => created,
    }
}

/// Writes a segment's every byte, so that syncing it later has no metadata to flush.
fn create(dir: &Directory, segment: SegmentFile) -> Result<SegmentFile> {
    const BYTES_PER_SYNC: u64 = 4 << 20;
    // Small writes keep the OS cache's units small, which makes the log's own small writes cheaper.
    let zeros = [0; 16 * 1024];
    let fill = |file: &Handle| {
        (0..segment.len).step_by(zeros.len()).try_for_each(|offset| {
            // The log's own syncs queue behind these, so each must be short.
            if offset > 0 && offset.is_multiple_of(BYTES_PER_SYNC) {
                file.sync()?;
            }
            file.write(&zeros, HEADER_BLOCK + offset)
        })
    };
    dir.create_durably(FileName::Redo(segment.number), fill).map(|_| segment)
}
