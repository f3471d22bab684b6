//! A disk that tears, reorders, loses and fails, as a seed dictates.

mod calls;
mod extents;
mod faults;
mod inode;
mod luck;
#[cfg(test)]
mod tests;
mod volume;

use std::fmt;
use std::path::Path;

use fastrand::Rng;

use crate::base::sync::{Arc, Mutex};
use faults::Faults;
pub use faults::{Call, CallKind};
use luck::Luck;
use volume::Volume;

type Observer = Arc<dyn Fn(&SimulatedDisk, &Call) + Send + Sync>;

/// A disk in memory whose power can be cut, for testing what a program leaves behind.
///
/// Like an operating system, it keeps what was synced apart from what is only cached. The same seed and the same calls
/// give the same outcome. Clones share the disk.
///
/// ```
/// use rowlock::vfs::{SimulatedDisk, Vfs};
/// use std::path::Path;
///
/// let disk = SimulatedDisk::new(7);
/// let file = disk.create(Path::new("/log"))?;
/// file.write_at(b"synced", 0)?;
/// file.sync()?;
/// disk.sync_dir(Path::new("/"))?;
/// file.write_at(b", and perhaps more", 6)?;
///
/// for _ in 0..100 {
///     let mut bytes = [0; 24];
///     disk.reboot().open(Path::new("/log"))?.read_at(&mut bytes, 0)?;
///     assert!(bytes.starts_with(b"synced"));
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct SimulatedDisk {
    state: Arc<Mutex<State>>,
}

struct State {
    volume: Volume,
    faults: Faults,
    observer: Option<Observer>,
    seed: u64,
    /// Only failing calls draw from it, so taking an image does not change the run.
    rng: Rng,
    reboots_since_call: u64,
}

impl State {
    /// A seed that is particular to this disk, this moment in its run, and `variant`.
    fn derive_seed(&self, variant: u64) -> u64 {
        [self.faults.calls, variant].into_iter().fold(self.seed, |seed, part| Rng::with_seed(seed).u64(..) ^ part)
    }
}

impl SimulatedDisk {
    /// An empty disk of unlimited capacity.
    pub fn new(seed: u64) -> SimulatedDisk {
        SimulatedDisk::holding(Volume::default(), seed)
    }

    fn holding(volume: Volume, seed: u64) -> SimulatedDisk {
        let rng = Rng::with_seed(seed);
        let state = State { volume, faults: Faults::default(), observer: None, seed, rng, reboots_since_call: 0 };
        SimulatedDisk { state: Arc::new(Mutex::new(state)) }
    }

    /// How many I/O calls there have been, failed ones too. Calls count from 0, so this is the number of the next.
    pub fn calls(&self) -> u64 {
        self.state.lock().faults.calls
    }

    /// How many of the calls were to sync a file or a directory.
    pub fn syncs(&self) -> u64 {
        self.state.lock().faults.syncs
    }

    /// Cuts the power during the call with this number: it and all later calls fail.
    ///
    /// If that call is a write, part or all of it may be applied. Any other call may or may not have happened.
    pub fn cut_power_at(&self, call: u64) {
        self.state.lock().faults.cut_at = Some(call);
    }

    /// Cuts the power now: all later calls fail.
    pub fn cut_power(&self) {
        self.state.lock().faults.power_is_off = true;
    }

    /// A new disk that holds what a power cut now might leave. This disk is not disturbed, and each call draws anew.
    ///
    /// - Each unsynced write is kept, lost or torn, either at any byte or into any subset of its 512-byte sectors.
    /// - Unsynced growth is kept, lost or cut short, whatever became of the bytes in it.
    /// - Each unsynced truncation is kept or lost whole.
    /// - Each unsynced creation, removal and rename is kept or lost whole. Only changes to one name keep their order.
    /// - About one time in eight everything is kept, and as often everything is lost.
    ///
    /// The new disk has this one's capacity. It has no locks, no observer and no faults, and counts its calls from 0.
    pub fn reboot(&self) -> SimulatedDisk {
        let mut state = self.state.lock();
        state.reboots_since_call += 1;
        let seed = state.derive_seed(state.reboots_since_call);
        drop(state);
        self.reboot_with(seed)
    }

    /// Like [`reboot`](Self::reboot), with the outcome picked by `seed`.
    pub fn reboot_with(&self, seed: u64) -> SimulatedDisk {
        let mut seeds = Rng::with_seed(seed);
        let volume = self.state.lock().volume.after_power_cut(&mut Luck::new(seeds.u64(..)));
        SimulatedDisk::holding(volume, seeds.u64(..))
    }

    /// A new disk as the next process would find it if this one were killed now. This disk is not disturbed.
    ///
    /// Everything written can be read, and what was unsynced still is. As after a [`reboot`](Self::reboot), the
    /// capacity carries over, and locks, the observer, faults and counts do not.
    pub fn restart(&self) -> SimulatedDisk {
        let state = self.state.lock();
        SimulatedDisk::holding(state.volume.after_kill(), state.derive_seed(0))
    }

    /// Runs `observer` before each call, on the caller's thread, in place of any earlier observer.
    ///
    /// No lock is held meanwhile, so it may block, panic or use the disk; its own I/O calls are observed too. One that
    /// calls [`reboot`](Self::reboot) tests a power cut at every call in a single run.
    pub fn on_call(&self, observer: impl Fn(&SimulatedDisk, &Call) + Send + Sync + 'static) {
        // Dropped after the lock, because it may own a file of this disk.
        let _earlier = self.state.lock().observer.replace(Arc::new(observer));
    }

    /// Makes the next call of this kind whose path passes `filter` fail with an I/O error, once. Several such failures
    /// can be waiting. The filter must not use the disk.
    ///
    /// A failed write may be applied in part or in full. A failed file sync acts as on Linux: the unsynced bytes stay
    /// readable but count as clean. Usually some or all of them have missed the disk, and no later sync puts them there
    /// unless they are written again. Any other failed call does nothing.
    pub fn fail_next(&self, kind: CallKind, filter: impl Fn(&Path) -> bool + Send + Sync + 'static) {
        self.state.lock().faults.failures.push((kind, Box::new(filter)));
    }

    /// Makes writes to files whose path passes `filter` report success and do nothing. The filter replaces any earlier
    /// one, and must not use the disk.
    pub fn ignore_writes(&self, filter: impl Fn(&Path) -> bool + Send + Sync + 'static) {
        self.state.lock().faults.ignored = Some(Box::new(filter));
    }

    /// Limits [`used`](Self::used), or lifts the limit.
    ///
    /// A write or allocation that needs more goes as far as it can, and fails with `StorageFull`. Writes to bytes that
    /// were written or allocated before always have room.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.state.lock().volume.capacity = bytes;
    }

    /// How many bytes are written or allocated, in files that have a name or are open. Holes take no space.
    pub fn used(&self) -> u64 {
        self.state.lock().volume.used()
    }
}

impl fmt::Debug for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.state.lock();
        f.debug_struct("SimulatedDisk")
            .field("seed", &state.seed)
            .field("calls", &state.faults.calls)
            .finish_non_exhaustive()
    }
}
