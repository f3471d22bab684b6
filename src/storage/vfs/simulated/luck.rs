//! The chance that decides what a failure leaves of unsynced changes.

use std::ops::Range;

use fastrand::Rng;

use crate::storage::vfs::contents::split_aligned;

const SECTOR_SIZE: usize = 512;

/// Numbers are drawn as `u64`, never `usize`, so that a seed means the same on every platform.
pub(super) struct Luck {
    rng: Rng,
    /// Out of 8, the chance that a change is kept whole. At 0 and at 8 nothing tears.
    eighths: u64,
}

impl Luck {
    /// Even odds would almost never keep or lose all of many changes, or all but one, so the odds are drawn too.
    pub(super) fn new(seed: u64) -> Luck {
        let mut rng = Rng::with_seed(seed);
        let eighths = [0, 1, 3, 4, 4, 6, 7, 8][rng.u64(..8) as usize];
        Luck { rng, eighths }
    }

    /// Luck that keeps nothing.
    pub(super) fn worst() -> Luck {
        Luck { rng: Rng::with_seed(0), eighths: 0 }
    }

    pub(super) fn keeps(&mut self) -> bool {
        self.rng.u64(..8) < self.eighths
    }

    /// The parts of a write that reach the disk, as ranges of its buffer.
    pub(super) fn kept_parts(&mut self, offset: u64, len: usize) -> Vec<Range<usize>> {
        let part = if self.keeps() {
            0..len
        } else if self.eighths == 0 {
            0..0
        } else {
            let tear = self.rng.u64(..len as u64) as usize;
            match self.rng.u64(..6) {
                0 => 0..tear,
                1 => tear..len,
                2 => return split_aligned(offset, len, SECTOR_SIZE).filter(|_| self.rng.bool()).collect(),
                _ => 0..0,
            }
        };
        Vec::from_iter((!part.is_empty()).then_some(part))
    }

    /// The length of a file that has grown from `synced` to `grown`. Growth can be lost even if its bytes were written.
    pub(super) fn kept_len(&mut self, synced: u64, grown: u64) -> u64 {
        if self.keeps() || self.rng.bool() {
            grown
        } else if self.rng.bool() {
            synced
        } else {
            self.rng.u64(synced..=grown)
        }
    }
}
