//! Preloaded into every engine's process, to make each sync slower while the harness asks for it.
//!
//! A sync is `fsync`, `fdatasync`, `msync` with `MS_SYNC`, or `pwrite` to a file opened with `O_DSYNC`, which is how
//! LMDB writes its meta page. The constants are those of 64-bit Linux on x86 and Arm.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const RTLD_NEXT: *mut c_void = std::ptr::without_provenance_mut(usize::MAX);
const F_GETFL: c_int = 3;
const MS_SYNC: c_int = 4;
const O_DSYNC: c_int = 0o10000;

// SAFETY: these are the C library's own declarations.
unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
}

/// What to add to each sync, in microseconds. The harness sets it.
// SAFETY: nothing else in the process has this name.
#[unsafe(no_mangle)]
pub static PEERS_SYNC_DELAY: AtomicU64 = AtomicU64::new(0);

/// How many syncs have been delayed.
// SAFETY: nothing else in the process has this name.
#[unsafe(no_mangle)]
pub static PEERS_DELAYED_SYNCS: AtomicU64 = AtomicU64::new(0);

fn delay_if(is_sync: impl FnOnce() -> bool) {
    let micros = PEERS_SYNC_DELAY.load(Relaxed);
    if micros > 0 && is_sync() {
        PEERS_DELAYED_SYNCS.fetch_add(1, Relaxed);
        std::thread::sleep(Duration::from_micros(micros));
    }
}

fn syncs_each_write(fd: c_int) -> bool {
    // SAFETY: `F_GETFL` takes no further argument, and only fails on a bad descriptor.
    let flags = unsafe { fcntl(fd, F_GETFL) };
    flags != -1 && flags & O_DSYNC != 0
}

fn original(name: &CStr) -> *mut c_void {
    // SAFETY: `name` ends in a zero, and `RTLD_NEXT` is a handle that `dlsym` accepts.
    let address = unsafe { dlsym(RTLD_NEXT, name.as_ptr()) };
    assert!(!address.is_null(), "the C library has no {name:?}");
    address
}

/// Defines a C library function that waits first, so that `errno` is the original's, and then calls the original.
macro_rules! wrap {
    ($symbol:literal, fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty, if $is_sync:expr) => {
        /// # Safety
        ///
        /// As for the C library's function of this name.
        // SAFETY: taking the C library's symbol is the purpose, and the signature and contract are the same.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            static ORIGINAL: OnceLock<Function> = OnceLock::new();
            // SAFETY: the address is not null, and is that of the C function with this name and signature.
            let find = || unsafe { std::mem::transmute::<*mut c_void, Function>(original($symbol)) };
            delay_if(|| $is_sync);
            // SAFETY: the caller upholds the original's contract, and the arguments are unchanged.
            unsafe { ORIGINAL.get_or_init(find)($($argument),*) }
        }
    };
}

wrap!(c"fsync", fn fsync(fd: c_int) -> c_int, if true);
wrap!(c"fdatasync", fn fdatasync(fd: c_int) -> c_int, if true);
wrap!(c"msync", fn msync(start: *mut c_void, len: usize, flags: c_int) -> c_int, if flags & MS_SYNC != 0);
wrap!(c"pwrite", fn pwrite(fd: c_int, data: *const c_void, len: usize, at: i64) -> isize, if syncs_each_write(fd));
wrap!(c"pwrite64", fn pwrite64(fd: c_int, data: *const c_void, len: usize, at: i64) -> isize, if syncs_each_write(fd));
