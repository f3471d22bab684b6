//! Where the data goes, and how it is removed however the harness ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};

use crate::options::REMOVE_SCRATCH;

const PREFIX: &str = "peers-scratch-";

/// `statfs`'s numbers for tmpfs and ramfs, where a sync does nothing.
const MEMORY_FILE_SYSTEMS: [u32; 2] = [0x0102_1994, 0x8584_58f6];

/// The directory of one invocation. A second process removes it when this one lets go, be it by a signal.
pub struct Scratch {
    path: PathBuf,
    remover: Child,
}

impl Scratch {
    pub fn create(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent).with_context(|| format!("could not create {}", parent.display()))?;
        let file_system = rustix::fs::statfs(parent)?.f_type as u32;
        ensure!(!MEMORY_FILE_SYSTEMS.contains(&file_system), "{} is not on a disk; use --dir", parent.display());
        let path = parent.join(format!("{PREFIX}{}", process::id()));
        fs::create_dir(&path).with_context(|| format!("could not create {}", path.display()))?;
        let remover = Command::new(env::current_exe()?)
            .args([REMOVE_SCRATCH, "--dir"])
            .arg(&path)
            .stdin(Stdio::piped())
            .process_group(0) // Out of reach of the terminal's Ctrl-C.
            .spawn()?;
        Ok(Self { path, remover })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `wait` closes the remover's input first.
        let _ = self.remover.wait();
    }
}

/// Returns once the process that started this one has closed its input, or has ended.
pub fn wait_for_parent() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// The remover's whole job.
pub fn remove_after_parent(path: &Path) -> Result<()> {
    let is_scratch = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    ensure!(is_scratch, "{} is not a scratch directory", path.display());
    wait_for_parent();
    if fs::remove_dir_all(path).is_err() {
        // An engine may have added a file as it ended.
        thread::sleep(Duration::from_secs(1));
        fs::remove_dir_all(path).with_context(|| format!("could not remove {}", path.display()))?;
    }
    Ok(())
}

/// A directory within the scratch directory, removed as soon as it has served.
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn create(parent: &Path, name: &str) -> Result<Self> {
        let path = parent.join(name);
        fs::create_dir(&path).with_context(|| format!("could not create {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for DataDir {
    fn drop(&mut self) {
        // Whatever stays behind goes with the scratch directory.
        let _ = fs::remove_dir_all(&self.0);
        // Commits the removal, which the next workload's first sync would otherwise wait for.
        let _ = self.0.parent().map(|parent| File::open(parent)?.sync_all());
    }
}
