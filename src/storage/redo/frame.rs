//! One frame of the log: an 8-byte header, then a payload padded to a whole word.

use crate::base::ids::{DatabaseId, Lsn, SpaceId};

/// The longest payload.
pub(crate) const MAX_PAYLOAD: usize = 28 * 1024;
/// The length of a seal, header and all.
pub(super) const SEAL_LEN: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// The page changes of one mini-transaction.
    Changes = 0xc1,
    /// The LSN below which the log was durable when this frame was made.
    Seal = 0x5e,
    /// A tablespace whose file may go, so that no earlier change to it is to be replayed.
    Deletion = 0xde,
}

/// What makes frames of one epoch of one database differ from all others.
#[derive(Clone, Copy)]
pub(crate) struct Salt(u64);

impl Salt {
    pub fn new(database: DatabaseId, epoch: u64) -> Salt {
        Salt(mix(u128::from_le_bytes(database.0) as u64 ^ mix(epoch)))
    }
}

/// The finaliser of SplitMix64.
#[inline]
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// From the top: 32 bits of checksum, 24 of payload length, and 8 of kind. It is never zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header(pub u64);

impl Header {
    /// The header of a frame that has no place yet. This is the slow part, so it comes before the reservation.
    #[inline]
    pub fn unplaced(kind: Kind, payload: &[u8]) -> Header {
        Header(u64::from(crc32fast::hash(payload)) << 32 | (payload.len() as u64) << 8 | kind as u64)
    }

    #[inline]
    pub fn placed(self, lsn: Lsn, salt: Salt) -> Header {
        Header(self.0 ^ mix(mix(lsn.0 ^ salt.0) ^ u64::from(self.0 as u32)) << 32)
    }

    #[inline]
    fn payload_len(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }

    #[inline]
    pub fn frame_len(self) -> usize {
        8 + self.payload_len().next_multiple_of(8)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub kind: Kind,
    pub payload: &'a [u8],
    pub start: Lsn,
    pub end: Lsn,
}

impl<'a> Frame<'a> {
    /// The frame that starts `bytes`, if a whole and sound one does.
    pub fn parse(bytes: &'a [u8], start: Lsn, salt: Salt) -> Option<Frame<'a>> {
        let header = Header(u64::from_le_bytes(*bytes.first_chunk()?));
        let kind =
            [Kind::Changes, Kind::Seal, Kind::Deletion].into_iter().find(|&kind| kind as u8 == header.0 as u8)?;
        let payload = bytes.get(8..header.frame_len())?.get(..header.payload_len())?;
        let sound = payload.len() <= MAX_PAYLOAD && Header::unplaced(kind, payload).placed(start, salt) == header;
        sound.then_some(Frame { kind, payload, start, end: Lsn(start.0 + header.frame_len() as u64) })
    }

    /// Like [`parse`](Self::parse) for seals alone, and quick enough to try at every word.
    #[inline]
    pub fn parse_seal(bytes: &[u8], start: Lsn, salt: Salt) -> Option<Lsn> {
        bytes.starts_with(&[Kind::Seal as u8, 8, 0, 0]).then(|| Frame::parse(bytes, start, salt)?.sealed())?
    }

    /// What a deletion names.
    pub fn deleted(&self) -> Option<SpaceId> {
        let space = self.payload.try_into().ok().filter(|_| self.kind == Kind::Deletion)?;
        Some(SpaceId(u32::from_le_bytes(space)))
    }

    /// What a seal proves durable.
    pub fn sealed(&self) -> Option<Lsn> {
        let lsn = self.payload.try_into().ok().filter(|_| self.kind == Kind::Seal)?;
        Some(Lsn(u64::from_le_bytes(lsn)))
    }
}
