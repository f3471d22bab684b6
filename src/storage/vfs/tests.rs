//! What every side of the trait does alike.

use std::io::{self, ErrorKind};
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::contents::Contents;
use super::{File, MemoryVfs, OsVfs, SimulatedDisk, Vfs};

pub(super) fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

pub(super) fn read_all(file: &dyn File) -> Vec<u8> {
    let mut bytes = vec![0xEE; file.size().unwrap() as usize];
    assert_eq!(file.read_at(&mut bytes, 0).unwrap(), bytes.len());
    bytes
}

pub(super) fn kind<T>(result: io::Result<T>) -> ErrorKind {
    result.err().expect("the call should fail").kind()
}

pub(super) fn write_model(model: &mut Vec<u8>, bytes: &[u8], offset: usize) {
    if !bytes.is_empty() {
        model.resize(model.len().max(offset + bytes.len()), 0);
        model[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

macro_rules! on_every_side {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[test]
            fn os() {
                $test(&OsVfs, tempfile::tempdir().unwrap().path());
            }

            #[test]
            fn memory() {
                $test(&MemoryVfs::new(), Path::new("/"));
            }

            #[test]
            fn simulated() {
                $test(&SimulatedDisk::new(1), Path::new("."));
            }
        }
    )*};
}

on_every_side!(
    directories_nest_and_list_in_order,
    missing_names_are_not_found,
    files_and_directories_are_not_confused,
    files_match_a_byte_vector,
    create_empties_the_file_for_every_handle,
    handles_outlive_renames_and_removals,
    offsets_pass_four_gibibytes,
    impossible_offsets_are_refused,
    a_lock_is_exclusive_until_dropped,
    threads_share_a_handle,
);

fn directories_nest_and_list_in_order(vfs: &dyn Vfs, root: &Path) {
    let dir = root.join("a/b");
    vfs.create_dir(&dir.join("m")).unwrap();
    for name in ["z", "c", "m/inner"] {
        vfs.create(&dir.join(name)).unwrap();
    }
    vfs.create_dir(&dir).unwrap();
    vfs.sync_dir(&dir).unwrap();
    assert_eq!(vfs.list(root).unwrap(), ["a"]);
    assert_eq!(vfs.list(&dir).unwrap(), ["c", "m", "z"]);
    assert_eq!(vfs.list(&root.join("a/./b/m/../")).unwrap(), ["c", "m", "z"]);
}

fn missing_names_are_not_found(vfs: &dyn Vfs, root: &Path) {
    let missing = root.join("missing");
    assert_eq!(kind(vfs.list(&missing)), ErrorKind::NotFound);
    assert_eq!(kind(vfs.sync_dir(&missing)), ErrorKind::NotFound);
    assert_eq!(kind(vfs.open(&missing)), ErrorKind::NotFound);
    assert_eq!(kind(vfs.remove(&missing)), ErrorKind::NotFound);
    assert_eq!(kind(vfs.rename(&missing, &root.join("other"))), ErrorKind::NotFound);
    assert_eq!(kind(vfs.create(&missing.join("file"))), ErrorKind::NotFound);
    assert_eq!(kind(vfs.lock(&missing.join("file"))), ErrorKind::NotFound);
    assert!(vfs.list(root).unwrap().is_empty());
}

fn files_and_directories_are_not_confused(vfs: &dyn Vfs, root: &Path) {
    let (dir, file) = (root.join("dir"), root.join("file"));
    vfs.create_dir(&dir).unwrap();
    vfs.create(&file).unwrap();
    assert_eq!(kind(vfs.create_dir(&file)), ErrorKind::AlreadyExists);
    assert_eq!(kind(vfs.list(&file)), ErrorKind::NotADirectory);
    assert!(vfs.create_dir(&file.join("below")).is_err());
    assert!(vfs.create(&dir).is_err());
    assert!(vfs.open(&dir).is_err());
    assert!(vfs.remove(&dir).is_err());
    assert!(vfs.rename(&file, &dir).is_err());
    assert_eq!(vfs.list(root).unwrap(), ["dir", "file"]);
}

fn files_match_a_byte_vector(vfs: &dyn Vfs, root: &Path) {
    let steps =
        prop::collection::vec((0..4, 0..600_000usize, prop_oneof![0..3usize, 0..20_000usize], 1..=255u8), 1..30);
    let check = |steps: Vec<(i32, usize, usize, u8)>| {
        let file = vfs.create(&root.join("file")).unwrap();
        let mut model = Vec::new();
        for (action, offset, len, byte) in steps {
            let mut buf: Vec<u8> = (0..len).map(|i| byte ^ (i % 251) as u8).collect();
            if action == 0 {
                file.write_at(&buf, offset as u64).unwrap();
                write_model(&mut model, &buf, offset);
            } else if action == 1 {
                file.allocate(offset as u64, len as u64).unwrap();
                model.resize(model.len().max(offset + len), 0);
            } else if action == 2 {
                file.truncate(offset as u64).unwrap();
                model.truncate(offset);
            } else {
                let count = file.read_at(&mut buf, offset as u64).unwrap();
                assert!(buf[..count] == model[offset.min(model.len())..(offset + len).min(model.len())]);
            }
            assert_eq!(file.size().unwrap(), model.len() as u64);
        }
        file.sync().unwrap();
        assert!(read_all(&*vfs.open(&root.join("file")).unwrap()) == model);
        Ok(())
    };
    runner(32).run(&steps, check).unwrap();
}

fn create_empties_the_file_for_every_handle(vfs: &dyn Vfs, root: &Path) {
    let first = vfs.create(&root.join("file")).unwrap();
    first.write_at(b"old bytes", 0).unwrap();
    let second = vfs.create(&root.join("file")).unwrap();
    assert_eq!(first.size().unwrap(), 0);
    second.write_at(b"x", 2).unwrap();
    assert_eq!(read_all(&*first), b"\0\0x");
}

fn handles_outlive_renames_and_removals(vfs: &dyn Vfs, root: &Path) {
    let (from, to) = (root.join("from"), root.join("to"));
    let (moved, replaced) = (vfs.create(&from).unwrap(), vfs.create(&to).unwrap());
    vfs.rename(&from, &to).unwrap();
    vfs.rename(&to, &to).unwrap();
    vfs.sync_dir(root).unwrap();
    moved.write_at(b"moved", 0).unwrap();
    replaced.write_at(b"replaced", 0).unwrap();
    assert_eq!(vfs.list(root).unwrap(), ["to"]);
    assert_eq!(read_all(&*vfs.open(&to).unwrap()), b"moved");

    vfs.remove(&to).unwrap();
    vfs.sync_dir(root).unwrap();
    assert!(vfs.list(root).unwrap().is_empty());
    assert_eq!(read_all(&*moved), b"moved");
    assert_eq!(read_all(&*replaced), b"replaced");
}

fn offsets_pass_four_gibibytes(vfs: &dyn Vfs, root: &Path) {
    let file = vfs.create(&root.join("file")).unwrap();
    file.write_at(b"across", (1 << 32) - 3).unwrap();
    file.allocate(5 << 30, 10).unwrap();
    assert_eq!(file.size().unwrap(), (5 << 30) + 10);
    let mut buf = [1; 8];
    file.read_at(&mut buf, (1 << 32) - 4).unwrap();
    assert_eq!(&buf, b"\0across\0");
    file.read_at(&mut buf, 0).unwrap();
    assert_eq!(buf, [0; 8]);
}

fn impossible_offsets_are_refused(vfs: &dyn Vfs, root: &Path) {
    let file = vfs.create(&root.join("file")).unwrap();
    for offset in [u64::MAX, i64::MAX as u64] {
        assert_eq!(kind(file.write_at(b"xy", offset)), ErrorKind::InvalidInput);
        assert_eq!(kind(file.read_at(&mut [0; 2], offset)), ErrorKind::InvalidInput);
        assert_eq!(kind(file.allocate(offset, 2)), ErrorKind::InvalidInput);
    }
    assert_eq!(file.size().unwrap(), 0);
}

fn a_lock_is_exclusive_until_dropped(vfs: &dyn Vfs, root: &Path) {
    let path = root.join("lock");
    let lock = vfs.lock(&path).unwrap();
    assert_eq!(vfs.list(root).unwrap(), ["lock"]);
    for _ in 0..2 {
        assert_eq!(kind(vfs.lock(&path)), ErrorKind::WouldBlock);
    }
    vfs.lock(&root.join("other")).unwrap();
    drop(lock);
    vfs.open(&path).unwrap().write_at(b"kept", 0).unwrap();
    vfs.lock(&path).unwrap();
    assert_eq!(read_all(&*vfs.open(&path).unwrap()), b"kept");
}

fn threads_share_a_handle(vfs: &dyn Vfs, root: &Path) {
    let file = &*vfs.create(&root.join("file")).unwrap();
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                for slot in (first..200u8).step_by(4) {
                    file.allocate(u64::from(slot) * 1000, 1000).unwrap();
                    file.write_at(&[slot; 1000], u64::from(slot) * 1000).unwrap();
                }
            });
        }
    });
    assert!(read_all(file).into_iter().eq((0..200).flat_map(|slot| [slot; 1000])));
}

#[test]
fn clones_share_their_files() {
    fn check(vfs: impl Vfs + Clone) {
        let clone = vfs.clone();
        vfs.create(Path::new("file")).unwrap().write_at(b"shared", 0).unwrap();
        drop(vfs);
        assert_eq!(read_all(&*clone.open(Path::new("file")).unwrap()), b"shared");
    }
    check(MemoryVfs::new());
    check(SimulatedDisk::new(1));
}

#[test]
fn files_in_memory_may_be_far_larger_than_memory() {
    for vfs in [&MemoryVfs::new() as &dyn Vfs, &SimulatedDisk::new(1)] {
        let file = vfs.create(Path::new("file")).unwrap();
        file.allocate(0, 1 << 50).unwrap();
        file.write_at(b"far", 1 << 60).unwrap();
        file.sync().unwrap();
        let mut buf = [0; 4];
        assert_eq!(file.read_at(&mut buf, 1 << 60).unwrap(), 3);
        assert_eq!(&buf, b"far\0");
    }
}

#[test]
fn copies_of_contents_are_unaffected_by_later_writes_and_truncation() {
    let offset = prop_oneof![0..600_000usize, (0..5usize).prop_map(|n| n << 17)];
    let steps = prop::collection::vec((any::<bool>(), offset, 0..300_000usize, 1..=255u8), 1..12);
    let check = |steps: Vec<(bool, usize, usize, u8)>| {
        let (mut contents, mut model) = (Contents::default(), Vec::new());
        let mut copies = Vec::new();
        for (write, offset, len, byte) in steps {
            if write {
                contents.write(&vec![byte; len], offset as u64);
                write_model(&mut model, &vec![byte; len], offset);
            } else {
                contents.truncate(offset as u64);
                contents.grow(len as u64);
                model.truncate(offset);
                model.resize(model.len().max(len), 0);
            }
            copies.push((contents.clone(), model.clone()));
        }
        for (contents, model) in copies {
            let mut bytes = vec![0xEE; model.len() + 1];
            let count = contents.excerpt(0, bytes.len()).copy_to(&mut bytes);
            assert!(bytes[..count] == model);
        }
        Ok(())
    };
    runner(64).run(&steps, check).unwrap();
}
