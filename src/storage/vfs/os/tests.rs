use std::fs;
use std::path::Path;

use super::cache::{Advice, Pattern};
use super::file::OsFile;
use super::memory::available_memory_under;
use super::{OsLock, OsVfs, advise_huge_pages, available_memory, read_write};
use crate::storage::vfs::tests::read_all;
use crate::storage::vfs::{File, Vfs};

#[test]
fn allocating_by_writing_keeps_existing_bytes() {
    let file = OsFile::new(tempfile::tempfile().unwrap());
    file.write_at(b"kept", 0).unwrap();
    file.allocate_by_writing(0, 2).unwrap();
    assert_eq!(read_all(&file), b"kept");

    file.allocate_by_writing(1, 2_500_000).unwrap();
    let mut expected = b"kept".to_vec();
    expected.resize(2_500_000, 0);
    assert!(read_all(&file) == expected);
}

#[test]
fn allocating_by_writing_spares_concurrent_appends() {
    const STEP: u64 = 64 << 10;
    let file = OsFile::new(tempfile::tempfile().unwrap());
    let barrier = std::sync::Barrier::new(2);
    let each_end = |action: &dyn Fn(u64)| {
        for step in 1..=200 {
            barrier.wait();
            action(step * STEP);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| each_end(&|end| file.allocate_by_writing(0, end).unwrap()));
        each_end(&|end| file.write_at(b"x", end - 1).unwrap());
    });
    assert!(read_all(&file).chunks(STEP as usize).all(|step| step.ends_with(b"x")));
}

#[cfg(target_os = "linux")]
#[test]
fn allocating_takes_disk_space() {
    use std::os::unix::fs::MetadataExt;

    let file = tempfile::NamedTempFile::new().unwrap();
    OsVfs.open(file.path()).unwrap().allocate(0, 1 << 20).unwrap();
    assert!(fs::metadata(file.path()).unwrap().blocks() * 512 >= 1 << 20);
}

#[test]
fn a_dropped_lock_is_free_though_its_descriptor_was_duplicated() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lock = OsLock(read_write().open(file.path()).unwrap());
    lock.0.try_lock().unwrap();
    let _as_in_a_forked_child = lock.0.try_clone().unwrap();
    assert!(OsVfs.lock(file.path()).is_err());
    drop(lock);
    OsVfs.lock(file.path()).unwrap();
}

#[test]
fn a_directory_can_be_made_from_a_relative_path() {
    let reserved = tempfile::tempdir_in(".").unwrap();
    let name = Path::new(reserved.path().file_name().unwrap());
    fs::remove_dir(name).unwrap();
    OsVfs.create_dir(&name.join("inner")).unwrap();
    OsVfs.sync_dir(name.parent().unwrap()).unwrap();
    assert_eq!(OsVfs.list(name).unwrap(), ["inner"]);
}

/// The memory found on a machine of 8 MiB with these control groups and limit files.
fn memory_with(groups: &str, limits: &[(&str, &str)]) -> Option<u64> {
    let root = tempfile::tempdir().unwrap();
    let put = |path: &str, text: &str| {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    };
    put("proc/meminfo", "MemTotal:       8192 kB\nMemFree:        1024 kB");
    put("proc/self/cgroup", groups);
    limits.iter().for_each(|(path, limit)| put(&format!("sys/fs/cgroup/{path}"), limit));
    available_memory_under(root.path())
}

#[test]
fn available_memory_is_the_least_limit() {
    assert_eq!(memory_with("", &[]), Some(8 << 20));
    assert_eq!(memory_with("0::/a", &[("a/memory.max", "max")]), Some(8 << 20));
    assert_eq!(memory_with("0::/a/b", &[("a/b/memory.max", "7000"), ("a/memory.max", "5000")]), Some(5000));
    assert_eq!(memory_with("0::/", &[("memory.max", "6000"), ("other/memory.max", "1")]), Some(6000));
    assert_eq!(memory_with("4:memory:/", &[("memory/memory.limit_in_bytes", "9223372036854771712")]), Some(8 << 20));
    assert_eq!(memory_with("5:cpu:/\n4:memory:/on/host", &[("memory/memory.limit_in_bytes", "4000")]), Some(4000));
    assert_eq!(available_memory().is_some(), cfg!(target_os = "linux"));
}

#[test]
fn huge_page_advice_takes_any_range_and_changes_no_byte() {
    let mut map = memmap2::MmapMut::map_anon(4 << 20).unwrap();
    map.fill(7);
    for (offset, len) in [(0, 4 << 20), (1, usize::MAX), (4 << 20, 1), (usize::MAX, 1), (0, 0)] {
        advise_huge_pages(&map, offset, len);
    }
    assert!(map.iter().all(|&byte| byte == 7));
}

#[test]
fn the_systems_read_ahead_is_on_only_while_a_file_is_read_straight_through() {
    let (mut pattern, page) = (Pattern::default(), |number: u64| number << 14..(number + 1) << 14);
    let mut read = |numbers: &mut dyn Iterator<Item = u64>| Vec::from_iter(numbers.flat_map(|n| pattern.read(page(n))));
    assert_eq!(read(&mut (0..500).map(|n| n * 37 % 501)), []);
    assert_eq!(read(&mut (0..500).rev()), []);
    assert_eq!(read(&mut (1000..1020)), []);
    assert_eq!(read(&mut (1020..2000).filter(|n| n % 100 != 0)), [Advice::Sequential]);
    assert_eq!(read(&mut [7, 900, 2000, 5000, 2001].into_iter()), []);
    assert_eq!(read(&mut [7, 900, 3].into_iter()), [Advice::Random]);
}

#[test]
fn a_hint_is_passed_on_unless_a_stream_is_about_to_get_there() {
    const MIB: u64 = 1 << 20;
    let mut pattern = Pattern::default();
    assert_eq!(pattern.hint(0..2 * MIB), Some(Advice::WillNeed(0..2 * MIB)));
    pattern.read(0..MIB);
    assert_eq!(pattern.hint(2 * MIB..3 * MIB), None);
    assert_eq!(pattern.hint(9 * MIB..10 * MIB), Some(Advice::WillNeed(9 * MIB..10 * MIB)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_direct_file_reads_any_range_and_writes_whole_blocks() {
    let file = tempfile::NamedTempFile::new_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    let mut expected: Vec<u8> = (0..20_001).map(|n| (n % 251) as u8).collect();
    fs::write(&file, &expected).unwrap();
    let direct = OsVfs.open_direct(file.path()).unwrap();
    direct.write_at(&[7; 4097][1..], 4096).unwrap();
    expected[4096..8192].fill(7);
    assert_eq!(direct.write_at(&[1; 100], 0).unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
    assert!(read_all(&*direct) == expected);
    for (offset, len) in [(1, 64), (4000, 5000), (19_000, 5000), (16_384, 8192), (30_000, 10)] {
        let mut buf = vec![0; len];
        let read = direct.read_at(&mut buf, offset as u64).unwrap();
        assert!(buf[..read] == expected[offset.min(20_001)..(offset + len).min(20_001)], "at {offset}");
    }
}
