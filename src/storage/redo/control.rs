//! The control file: where recovery starts, and which segments hold the log.
//!
//! It has two records, written in turn, so that a torn write leaves the other.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::Lsn;
use crate::storage::file::{HEADER_BLOCK, Handle};

const MAX_SEGMENTS: usize = 166;
/// How many times in a row recovery can finish without waiting for a checkpoint.
const EPOCH_STARTS: usize = 8;
const RECORD_LEN: u64 = size_of::<Record>() as u64;
const SPARE: u64 = u64::MAX;

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Record {
    checksum: U32, // Covers the rest of the record.
    segment_count: U32,
    sequence: U64,
    epoch: U64,
    checkpoint: U64,
    durable: U64,
    closed: u8,
    reserved: [u8; 7],
    epoch_starts: [U64; EPOCH_STARTS],
    segments: [StoredSegment; MAX_SEGMENTS],
}
const _: () = assert!(size_of::<Record>() == 4096);

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct StoredSegment {
    number: U64,
    start: U64, // `SPARE` for a segment that awaits reuse.
    len: U64,
}

/// A segment file, and how many bytes of log it holds after its header block.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SegmentFile {
    pub number: u64,
    pub len: u64,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub epoch: u64,
    /// Where the last few epochs began, the current one last. No earlier one began after the checkpoint.
    pub epoch_starts: [Lsn; EPOCH_STARTS],
    /// Every change below this is in the data files.
    pub checkpoint: Lsn,
    /// The log must reach at least this far.
    pub durable: Lsn,
    /// Nothing was logged after `durable`.
    pub closed: bool,
    /// In order, with each one's first LSN, and no gaps.
    pub live: Vec<(Lsn, SegmentFile)>,
    pub spare: Vec<SegmentFile>,
}

impl State {
    /// The LSN past the last segment.
    pub fn prepared(&self) -> Lsn {
        self.live.last().map_or(self.checkpoint, |(start, file)| Lsn(start.0 + file.len))
    }

    pub fn files(&self) -> impl Iterator<Item = SegmentFile> {
        self.live.iter().map(|&(_, file)| file).chain(self.spare.iter().copied())
    }

    pub fn start_epoch(&mut self, start: Lsn) {
        assert!(self.epoch_starts[0] <= self.checkpoint, "R5: only an epoch that replay cannot meet is forgotten");
        self.epoch_starts[0] = start;
        self.epoch_starts.rotate_left(1);
        (self.epoch, self.closed) = (self.epoch.wrapping_add(1), false);
    }

    /// Makes spares of the segments that lie before `lsn`. The last one stays, to say where the next one starts.
    pub fn advance_checkpoint(&mut self, lsn: Lsn) {
        let passed = self.live[1..].iter().take_while(|(start, _)| *start <= lsn).count();
        self.spare.extend(self.live.drain(..passed).map(|(_, file)| file));
        self.checkpoint = lsn;
    }

    fn is_coherent(&self) -> bool {
        let sane = |n: u64| n.is_multiple_of(8) && n < 1 << 62;
        self.files().all(|file| file.len > 0 && sane(file.len))
            && self.live.iter().all(|(start, _)| sane(start.0))
            && self.live.is_sorted_by(|(start, file), (next, _)| start.0 + file.len == next.0)
            && self.live.first().is_some_and(|(start, _)| *start <= self.checkpoint)
            && sane(self.checkpoint.0)
            && self.epoch_starts.iter().all(|&start| start <= self.durable)
            && (self.checkpoint..=self.prepared()).contains(&self.durable)
    }
}

pub(super) struct Control {
    file: Handle,
    sequence: u64,
    state: State,
}

impl Control {
    /// Takes over an empty file. Nothing is stored until the first [`replace`](Self::replace).
    pub fn create(file: Handle, state: State) -> Result<Control> {
        file.write(&[0; 2 * RECORD_LEN as usize], HEADER_BLOCK)?;
        Ok(Control { file, sequence: 0, state })
    }

    pub fn read(file: Handle) -> Result<Control> {
        let mut records = [Record::new_zeroed(), Record::new_zeroed()];
        file.read(records.as_mut_bytes(), HEADER_BLOCK)?;
        let sound = records.iter().filter(|record| record.checksum == record.expected_checksum());
        let newest = sound.max_by_key(|record| record.sequence.get());
        match newest.map(|record| (record.sequence.get(), record.decode())) {
            Some((sequence, state)) if state.is_coherent() => Ok(Control { file, sequence, state }),
            _ => Err(file.corrupt(HEADER_BLOCK, Malformed("it has no sound record of the last checkpoint"))),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Writes the current record again, in case only the OS cache has it.
    pub fn rewrite(&self) -> Result<()> {
        let record = Record::encode(self.sequence, &self.state);
        self.file.write(record.as_bytes(), HEADER_BLOCK + self.sequence % 2 * RECORD_LEN)?;
        self.file.sync()
    }

    /// Stores `state` in both records, one after the other, so that damage to either one loses nothing.
    pub fn replace(&mut self, state: State) -> Result<()> {
        self.state = state;
        for _ in 0..2 {
            self.sequence = self.sequence.wrapping_add(1);
            self.rewrite()?;
        }
        Ok(())
    }
}

impl Record {
    fn expected_checksum(&self) -> u32 {
        crc32fast::hash(&self.as_bytes()[4..])
    }

    fn encode(sequence: u64, state: &State) -> Record {
        let count = state.files().count();
        assert!(count <= MAX_SEGMENTS, "segments double in size, so there are few of them");
        let mut record = Record {
            segment_count: (count as u32).into(),
            sequence: sequence.into(),
            epoch: state.epoch.into(),
            epoch_starts: state.epoch_starts.map(|start| start.0.into()),
            checkpoint: state.checkpoint.0.into(),
            durable: state.durable.0.into(),
            closed: state.closed.into(),
            ..Record::new_zeroed()
        };
        let starts = state.live.iter().map(|(start, _)| start.0).chain(std::iter::repeat(SPARE));
        for ((stored, file), start) in record.segments.iter_mut().zip(state.files()).zip(starts) {
            *stored = StoredSegment { number: file.number.into(), start: start.into(), len: file.len.into() };
        }
        record.checksum = record.expected_checksum().into();
        record
    }

    fn decode(&self) -> State {
        let mut state = State {
            epoch: self.epoch.get(),
            epoch_starts: self.epoch_starts.map(|start| Lsn(start.get())),
            checkpoint: Lsn(self.checkpoint.get()),
            durable: Lsn(self.durable.get()),
            closed: self.closed != 0,
            ..State::default()
        };
        for stored in self.segments.iter().take(self.segment_count.get() as usize) {
            let file = SegmentFile { number: stored.number.get(), len: stored.len.get() };
            match stored.start.get() {
                SPARE => state.spare.push(file),
                start => state.live.push((Lsn(start), file)),
            }
        }
        state
    }
}
