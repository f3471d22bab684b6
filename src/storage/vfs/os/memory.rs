//! How much memory the process has, and how its pages are backed.

use std::fs;
use std::path::Path;

use memmap2::MmapMut;

/// The machine's memory in bytes, or the limit of the process's control group if that is less. Known on Linux only.
pub(crate) fn available_memory() -> Option<u64> {
    if cfg!(target_os = "linux") { available_memory_under(Path::new("/")) } else { None }
}

/// Asks for a range of `map` to be backed by huge pages. The system is free to decline.
pub(crate) fn advise_huge_pages(map: &MmapMut, offset: usize, len: usize) {
    let len = len.min(map.len().saturating_sub(offset));
    if len > 0 {
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::HugePage, offset, len);
    }
}

/// [`available_memory`], from the `proc` and `sys` directories in `root`.
pub(super) fn available_memory_under(root: &Path) -> Option<u64> {
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    groups.lines().filter_map(|line| group_limit(root, line)).chain(physical_memory(root)).min()
}

fn physical_memory(root: &Path) -> Option<u64> {
    let info = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let total = info.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.trim().strip_suffix("kB")?.trim().parse::<u64>().ok()?.checked_mul(1024)
}

/// The memory limit of the group on one line of `/proc/self/cgroup`, which reads `id:controllers:path`.
fn group_limit(root: &Path, line: &str) -> Option<u64> {
    let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
    let (mount, file) = if controllers.is_empty() {
        ("sys/fs/cgroup", "memory.max")
    } else if controllers.split(',').any(|controller| controller == "memory") {
        ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
    } else {
        return None;
    };
    // The limit of every ancestor binds too. A container may see its own group at the top of the mount, whatever the
    // path says. A group without a limit holds `max` (version 2) or a huge number (version 1).
    let limit = |group: &Path| fs::read_to_string(root.join(mount).join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
}
