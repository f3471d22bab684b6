//! The memory cgroup that caps an engine's process and its page cache.
//!
//! The harness changes no group but one that it has made, directly beneath its own.

use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::{Context, Result, ensure};

pub const CAP_BYTES: u64 = 256 << 20;

/// The file that holds a group's limit, in versions 1 and 2.
const LIMIT_FILES: [&str; 2] = ["memory.limit_in_bytes", "memory.max"];
const NO_SWAP_FILES: [&str; 2] = ["memory.swappiness", "memory.swap.max"];

const ADVICE: &str = "the cold workloads need a memory cgroup, and could not make one beneath their own; \
                      run with the right to, or name one that is capped at 256 MiB with --cgroup";

pub struct Cgroup {
    path: PathBuf,
    /// It is removed on drop.
    is_ours: bool,
}

impl Cgroup {
    /// Makes a capped group, which is called `name`.
    pub fn create(name: &str) -> Result<Self> {
        let create = || {
            let path = own_group()?.join(name);
            fs::create_dir(&path).with_context(|| format!("could not create {}", path.display()))?;
            let group = Self { path, is_ours: true };
            fs::write(limit_file(&group.path)?, CAP_BYTES.to_string())?;
            existing(&group.path, NO_SWAP_FILES).map_or(Ok(()), |file| fs::write(file, "0"))?;
            anyhow::Ok(group)
        };
        create().context(ADVICE)
    }

    /// Takes a group that someone else has capped.
    pub fn prepared(path: &Path) -> Result<Self> {
        let limit = fs::read_to_string(limit_file(path)?)?;
        let limit = limit.trim();
        ensure!(limit == CAP_BYTES.to_string(), "{} is capped at {limit}, not at {CAP_BYTES}", path.display());
        Ok(Self { path: path.to_owned(), is_ours: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if self.is_ours {
            let _ = fs::remove_dir(&self.path); // Failing that, it goes with the scratch directory.
        }
    }
}

/// Puts this process in a group.
pub fn join(group: &Path) -> Result<()> {
    fs::write(group.join("cgroup.procs"), process::id().to_string())
        .with_context(|| format!("could not join {}", group.display()))
}

/// Removes the group called `name`, if a harness that was killed has left it.
pub fn remove_leftover(name: &str) -> Result<()> {
    match own_group().map(|own| own.join(name)) {
        Ok(path) if path.exists() => fs::remove_dir(&path).with_context(|| format!("could not remove {path:?}")),
        _ => Ok(()),
    }
}

fn existing(group: &Path, names: [&str; 2]) -> Option<PathBuf> {
    names.into_iter().map(|name| group.join(name)).find(|file| file.exists())
}

fn limit_file(group: &Path) -> Result<PathBuf> {
    existing(group, LIMIT_FILES).with_context(|| format!("{} has no memory controller", group.display()))
}

fn own_group() -> Result<PathBuf> {
    group_in(&fs::read_to_string("/proc/self/cgroup")?).context("this process is in no memory cgroup")
}

/// Each line reads `id:controllers:path`. Version 2 names no controllers, and has memory unless version 1 does.
pub fn group_in(listing: &str) -> Option<PathBuf> {
    let groups = || listing.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let of = |controller, mount| {
        let (_, path) = groups().find(|(controllers, _)| controllers.split(',').any(|name| name == controller))?;
        Some(Path::new(mount).join(path.trim_start_matches('/')))
    };
    of("memory", "/sys/fs/cgroup/memory").or_else(|| of("", "/sys/fs/cgroup"))
}
