//! The file calls that are particular to Windows.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use super::cache::Advice;

/// Without this flag a directory cannot be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

pub(super) fn read_at(file: &File, buf: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buf, offset)
}

pub(super) fn write_at(file: &File, buf: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(buf, offset)
}

/// Flushing a handle takes write access.
pub(super) fn open_dir(dir: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(dir)
}

pub(super) fn allocate(_file: &File, _offset: u64, _len: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn advise(_file: &File, _advice: Advice) {}

pub(super) fn open_direct(_options: OpenOptions, _path: &Path) -> io::Result<File> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "rowlock has direct I/O only on Linux"))
}
