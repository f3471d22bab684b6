//! A database's directory, from the outside.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use tempfile::TempDir;

use crate::Result;

/// On the disk that has the build, since the system's temporary directory may be memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// The size of the files whose names start with `prefix`. One that is deleted meanwhile counts as empty.
pub fn bytes(dir: &Path, prefix: &str) -> Result<u64> {
    let files = fs::read_dir(dir)?.flatten().filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
    Ok(files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum())
}

/// Takes the files out of the operating system's cache.
pub fn uncache(dir: &Path) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let file = match File::open(entry?.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue, // The engine has just deleted it.
            file => file?,
        };
        file.sync_all()?;
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}
