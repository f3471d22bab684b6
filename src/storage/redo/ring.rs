//! The log buffer: frames on their way to the file.
//!
//! A writer fills its reservation and stores the header last. The drainer zeroes what it takes, so a header that is not
//! zero marks a whole frame, and no other record of progress is needed.

use zerocopy::FromZeros;

use super::frame::Header;
use crate::base::ids::Lsn;
use crate::base::sync::{AtomicU64, Ordering};

pub(super) struct Ring(Box<[AtomicU64]>);

impl Ring {
    pub fn new(bytes: usize) -> Ring {
        assert!(bytes.is_power_of_two());
        Ring(<[AtomicU64]>::new_box_zeroed_with_elems(bytes / 8).expect("the log buffer can be allocated"))
    }

    pub fn bytes(&self) -> u64 {
        self.0.len() as u64 * 8
    }

    /// The words of `len` bytes from `lsn`, in the two parts that wrapping leaves.
    #[inline]
    fn span(&self, lsn: u64, len: usize) -> [&[AtomicU64]; 2] {
        let (before, after) = self.0.split_at((lsn / 8) as usize & (self.0.len() - 1));
        let first = after.len().min(len / 8);
        [&after[..first], &before[..len / 8 - first]]
    }

    #[inline]
    fn word(&self, lsn: u64) -> &AtomicU64 {
        &self.0[(lsn / 8) as usize & (self.0.len() - 1)]
    }

    /// Fills a reservation, whose place the drainer has emptied.
    #[inline]
    pub fn fill(&self, start: Lsn, header: Header, payload: &[u8]) {
        let (mut words, rest) = payload.as_chunks::<8>();
        for part in self.span(start.0 + 8, words.len() * 8) {
            part.iter().zip(words).for_each(|(to, from)| to.store(u64::from_ne_bytes(*from), Ordering::Relaxed));
            words = &words[part.len()..];
        }
        if !rest.is_empty() {
            let last = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.word(start.0 + 8 + payload.len() as u64).store(last.to_le(), Ordering::Relaxed);
        }
        self.word(start.0).store(header.0.to_le(), Ordering::Release);
    }

    /// Moves whole frames from `start` on into `out`, until one is unfinished or `out` has `enough` bytes.
    pub fn drain(&self, start: Lsn, enough: usize, out: &mut Vec<u64>) {
        out.clear();
        while out.len() * 8 < enough {
            let lsn = start.0 + out.len() as u64 * 8;
            let header = Header(u64::from_le(self.word(lsn).load(Ordering::Acquire)));
            if header.0 == 0 {
                return;
            }
            for part in self.span(lsn, header.frame_len()) {
                out.extend(part.iter().map(|word| word.load(Ordering::Relaxed)));
                part.iter().for_each(|word| word.store(0, Ordering::Relaxed));
            }
        }
    }
}
