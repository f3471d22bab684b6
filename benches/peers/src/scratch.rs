//! Where the data goes, and how it is removed however the harness ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Advice, fadvise};

use crate::cgroup;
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

    /// The invocation's cgroup has this name too.
    pub fn name(&self) -> String {
        name_of(&self.path)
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

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The remover's whole job.
pub fn remove_after_parent(path: &Path) -> Result<()> {
    let name = name_of(path);
    ensure!(name.starts_with(PREFIX), "{} is not a scratch directory", path.display());
    wait_for_parent();
    let group = patiently(|| cgroup::remove_leftover(&name));
    patiently(|| fs::remove_dir_all(path).with_context(|| format!("could not remove {}", path.display()))).and(group)
}

/// An engine that has yet to end keeps its cgroup busy, and may add a file.
fn patiently(remove: impl Fn() -> Result<()>) -> Result<()> {
    (0..10).fold(remove(), |outcome, _| {
        outcome.or_else(|_| {
            thread::sleep(Duration::from_secs(1));
            remove()
        })
    })
}

/// Drops the files in `dir` from the page cache, so that whoever reads them next goes to the disk, and is charged.
pub fn evict(dir: &Path) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            evict(&path)?;
        } else {
            let file = File::open(path)?;
            file.sync_all()?; // Dirty pages would stay.
            fadvise(file, 0, None, Advice::DontNeed)?;
        }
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

    /// Uses `cp`, which keeps holes.
    pub fn copy_of(source: &Path, parent: &Path, name: &str) -> Result<Self> {
        let copy = Self::create(parent, name)?;
        let status = Command::new("cp").arg("-R").arg(source.join(".")).arg(copy.path()).status()?;
        ensure!(status.success(), "could not copy {}", source.display());
        Ok(copy)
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
