//! Memory that direct I/O can use.

use std::ops::{Deref, DerefMut};

/// What direct I/O asks of addresses, offsets and lengths, on any disk in common use.
pub(crate) const ALIGNMENT: usize = 4096;

/// Zeroed bytes that start at a multiple of [`ALIGNMENT`].
pub(crate) struct AlignedBytes {
    padded: Vec<u8>,
    start: usize,
}

impl AlignedBytes {
    pub fn zeroed(len: usize) -> AlignedBytes {
        let mut padded = vec![0; len + ALIGNMENT - 1];
        let start = padded.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        padded.truncate(start + len);
        AlignedBytes { padded, start }
    }

    pub fn truncate(&mut self, len: usize) {
        self.padded.truncate(self.start + len);
    }

    /// Copies what there is from `offset` on to the start of `buf`, and returns how many bytes that is.
    pub fn copy_to(&self, buf: &mut [u8], offset: usize) -> usize {
        let rest = self.get(offset..).unwrap_or_default();
        let len = rest.len().min(buf.len());
        buf[..len].copy_from_slice(&rest[..len]);
        len
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.padded[self.start..]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.padded[self.start..]
    }
}
