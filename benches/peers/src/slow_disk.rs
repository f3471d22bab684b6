//! The harness's side of the preloaded wrapper in `preload/slow_sync.rs`.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};

/// The value for `LD_PRELOAD`.
pub const LIBRARY: &str = env!("SLOW_SYNC_LIBRARY");

const DELAY_MICROS: u64 = 1000;

// SAFETY: this is the C library's own declaration.
unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// While this lives, every sync of the process takes 1 ms longer.
pub struct SlowDisk {
    delay: &'static AtomicU64,
    delayed_syncs: &'static AtomicU64,
}

impl SlowDisk {
    pub fn engage() -> Result<Self> {
        let disk = Self { delay: exported(c"PEERS_SYNC_DELAY")?, delayed_syncs: exported(c"PEERS_DELAYED_SYNCS")? };
        disk.delayed_syncs.store(0, Relaxed);
        disk.delay.store(DELAY_MICROS, Relaxed);
        Ok(disk)
    }

    pub fn delayed_syncs(&self) -> u64 {
        self.delayed_syncs.load(Relaxed)
    }
}

impl Drop for SlowDisk {
    fn drop(&mut self) {
        self.delay.store(0, Relaxed);
    }
}

fn exported(name: &CStr) -> Result<&'static AtomicU64> {
    // SAFETY: `name` ends in a zero, and the null handle is `RTLD_DEFAULT`.
    let address = unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) };
    // SAFETY: both names that `engage` passes are `AtomicU64` statics of the wrapper, which is never unloaded.
    unsafe { address.cast::<AtomicU64>().as_ref() }.with_context(|| format!("{LIBRARY} is not preloaded"))
}
