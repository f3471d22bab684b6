//! A reader-writer latch with a version, for readers that would rather not write to it.
//!
//! L1. The data behind a latch is stored to only under the exclusive latch, with relaxed atomics.
//! L2. A holder that stored anything raises the version as it unlocks.
//! L3. So loads made between [`Latch::version`] and a true [`Latch::is_at`] saw one state. Until then they may be
//!     any mix of states, and must be treated as untrusted input.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN};

use super::Backoff;

const EXCLUSIVE: u64 = 1;
const PARKED: u64 = 2;
const ONE_READER: u64 = 4;
const ONE_VERSION: u64 = 1 << 22;
const READERS: u64 = ONE_VERSION - ONE_READER;
const VERSION: u64 = !(ONE_VERSION - 1);

/// All zeros is an unlocked latch.
#[derive(Default, zerocopy::FromZeros)]
#[repr(transparent)]
pub(crate) struct Latch(AtomicU64);

/// One state of the data behind a latch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u64);

impl Latch {
    /// The current version, unless a writer holds the latch.
    #[inline]
    pub fn version(&self) -> Option<Version> {
        let word = self.0.load(Acquire);
        (word & EXCLUSIVE == 0).then_some(Version(word & VERSION))
    }

    /// Whether nothing has changed since `version`, and nothing is changing.
    #[inline]
    pub fn is_at(&self, version: Version) -> bool {
        fence(Acquire);
        self.0.load(Relaxed) & (VERSION | EXCLUSIVE) == version.0
    }

    /// The version as of locking, for a holder.
    #[inline]
    pub fn held_version(&self) -> Version {
        Version(self.0.load(Relaxed) & VERSION)
    }

    /// Makes the version at least `version`, for the exclusive holder.
    pub fn raise_version(&self, version: Version) {
        self.0.fetch_add(version.0.saturating_sub(self.held_version().0), Relaxed);
    }

    #[inline]
    pub fn try_exclusive(&self) -> bool {
        let locked = self.try_add(EXCLUSIVE, EXCLUSIVE | READERS);
        fence(Release); // A reader that sees one of the holder's stores also sees the latch taken.
        locked
    }

    /// Readers queue behind a parked thread, so that they cannot starve a writer.
    #[inline]
    pub fn try_shared(&self) -> bool {
        self.try_add(ONE_READER, EXCLUSIVE | PARKED)
    }

    /// Waits for the exclusive latch while `wanted`, which may change only under that latch.
    #[inline]
    pub fn exclusive_while(&self, wanted: impl Fn() -> bool) -> bool {
        self.try_exclusive() || self.wait(Self::try_exclusive, EXCLUSIVE | READERS, &wanted)
    }

    /// Waits for the shared latch while `wanted`, which may change only under the exclusive latch.
    #[inline]
    pub fn shared_while(&self, wanted: impl Fn() -> bool) -> bool {
        self.try_shared() || self.wait(Self::try_shared, EXCLUSIVE | PARKED, &wanted)
    }

    #[inline]
    pub fn unlock_exclusive(&self, changed: bool) {
        let version = self.held_version().0.wrapping_add(if changed { ONE_VERSION } else { 0 });
        if self.0.swap(version, Release) & PARKED != 0 {
            self.wake();
        }
    }

    #[inline]
    pub fn unlock_shared(&self) {
        if self.0.fetch_sub(ONE_READER, Release) & (READERS | PARKED) == ONE_READER | PARKED {
            self.0.fetch_and(!PARKED, Relaxed);
            self.wake();
        }
    }

    #[inline]
    fn try_add(&self, add: u64, blockers: u64) -> bool {
        self.0.fetch_update(Acquire, Relaxed, |word| (word & blockers == 0).then(|| word + add)).is_ok()
    }

    #[cold]
    #[allow(unsafe_code)]
    fn wait(&self, try_lock: fn(&Self) -> bool, blockers: u64, wanted: &dyn Fn() -> bool) -> bool {
        let mut backoff = Backoff::default();
        while wanted() {
            if try_lock(self) {
                return true;
            }
            if backoff.spin() {
                continue;
            }
            let announce = |word| (word & blockers != 0).then_some(word | PARKED);
            let should_park = || self.0.fetch_update(Acquire, Acquire, announce).is_ok() && wanted();
            // SAFETY: the key is this latch's own address. The closures only touch atomics: they neither panic nor park.
            unsafe { parking_lot_core::park(self.key(), should_park, || {}, |_, _| {}, DEFAULT_PARK_TOKEN, None) };
        }
        false
    }

    #[cold]
    #[allow(unsafe_code)]
    fn wake(&self) {
        // SAFETY: the key is this latch's own address.
        unsafe { parking_lot_core::unpark_all(self.key(), DEFAULT_UNPARK_TOKEN) };
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
