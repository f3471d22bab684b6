//! Time and randomness. The engine takes both from here alone.

use std::hash::{BuildHasher, RandomState};

pub(crate) use std::time::{Duration, Instant};

/// Sixteen bytes that no other call, in any process, is likely to return.
pub(crate) fn random_bytes() -> [u8; 16] {
    let half = || u128::from(RandomState::new().hash_one(std::time::SystemTime::now()));
    (half() << 64 | half()).to_le_bytes()
}

/// The moment `timeout` from now. Any timeout is fine, up to `Duration::MAX`.
pub(crate) fn deadline(timeout: Duration) -> Instant {
    Instant::now() + timeout.min(Duration::from_secs(u32::MAX.into()))
}
