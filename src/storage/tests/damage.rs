//! Files that are damaged, or that do not belong together.

use super::{Model, Rig, files, overwrite, path};
use crate::base::error::Error;
use crate::base::ids::SpaceId;
use crate::base::sync::{Arc, AtomicBool, Ordering::SeqCst};
use crate::storage::file::PAGE_SIZE;
use crate::storage::space::Space;
use crate::storage::vfs::{CallKind, SimulatedDisk, Vfs};

const ROOT: u64 = Space::FIRST_PAGE as u64 * PAGE_SIZE as u64;

#[track_caller]
fn assert_root_is_damaged(disk: &SimulatedDisk) {
    let error = Rig::open(disk).and_then(|rig| rig.contents()).unwrap_err();
    let names_root =
        matches!(&error, Error::Corrupt { file, page: Space::FIRST_PAGE, .. } if *file == path("system.data"));
    assert!(names_root, "{error}");
}

#[test]
fn a_torn_page_is_restored_from_its_copy() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let model = rig.fill(0..10, 1000);
    rig.store.pool.flush_to(rig.store.log().end()).unwrap();
    overwrite(&disk, "system.data", ROOT + 8000, &[0; 4096]);
    Rig::open(&disk.restart()).unwrap().assert_holds(&model);
}

#[test]
fn a_rotted_page_is_not_restored_from_a_copy_that_the_log_does_not_continue() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    rig.fill(0..5, 1000);
    rig.store.checkpoint().unwrap();
    let earlier = disk.restart();
    rig.fill(5..10, 1000);
    rig.store.checkpoint().unwrap();
    let disk = disk.restart();
    replace_files(&disk, &earlier, &["doublewrite"]);
    overwrite(&disk, "system.data", ROOT + 8000, b"rot");
    assert_root_is_damaged(&disk);
}

#[test]
fn a_zeroed_page_does_not_pass_as_never_written() {
    for later_changes in [0, 1] {
        let disk = SimulatedDisk::new(1);
        let rig = Rig::open(&disk).unwrap();
        rig.fill(0..later_changes, 10);
        rig.sync().unwrap();
        overwrite(&disk, "system.data", ROOT, &[0; PAGE_SIZE]);
        assert_root_is_damaged(&disk.restart());
    }
}

#[test]
fn a_damaged_file_header_is_named() {
    let disk = SimulatedDisk::new(1);
    Rig::open(&disk).unwrap().store.close().unwrap();
    for name in ["control", "doublewrite", "redo-000001", "system.data", "undo.data"] {
        let disk = disk.restart();
        overwrite(&disk, name, 20, b"rot");
        let error = refusal(&disk);
        assert!(matches!(&error, Error::Corrupt { file, page: 0, .. } if *file == path(name)), "{error}");
    }
}

fn replace_files(disk: &SimulatedDisk, source: &SimulatedDisk, prefixes: &[&str]) {
    for prefix in prefixes {
        files(disk, prefix).iter().for_each(|name| disk.remove(&path(name)).unwrap());
        for name in files(source, prefix) {
            let file = source.open(&path(&name)).unwrap();
            let mut bytes = vec![0; file.size().unwrap() as usize];
            file.read_at(&mut bytes, 0).unwrap();
            disk.create(&path(&name)).unwrap().write_at(&bytes, 0).unwrap();
        }
    }
}

/// Asserts that the open fails, and changes nothing.
#[track_caller]
fn refusal(disk: &SimulatedDisk) -> Error {
    use CallKind::*;
    let changed = Arc::new(AtomicBool::new(false));
    let flag = changed.clone();
    disk.on_call(move |_, call| {
        _ = flag.fetch_or(matches!(call.kind, Write | Allocate | Create | Rename | Remove), SeqCst)
    });
    let error = Rig::open(disk).err().expect("the open is refused");
    assert!(!changed.load(SeqCst), "files changed before: {error}");
    error
}

#[test]
fn an_older_log_is_refused_and_nothing_is_written() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let earlier = disk.restart();
    rig.fill(0..100, 1000);
    rig.store.close().unwrap();
    for older in [&["redo"][..], &["control", "redo"], &["control", "redo", "doublewrite"]] {
        let disk = disk.restart();
        replace_files(&disk, &earlier, older);
        let error = refusal(&disk);
        assert!(error.to_string().contains("older than the data files"), "{older:?}: {error}");
    }
}

#[test]
fn files_of_another_database_are_refused_and_nothing_is_written() {
    let [ours, theirs] = [1, 2].map(SimulatedDisk::new);
    for disk in [&ours, &theirs] {
        let rig = Rig::open(disk).unwrap();
        Space::create(&rig.store, SpaceId::FIRST_TABLE).unwrap();
        rig.assert_holds(&Model::new());
    }
    for foreign in [&["redo"][..], &["control"], &["control", "redo"], &["doublewrite"], &["system"], &["table"]] {
        let disk = ours.restart();
        replace_files(&disk, &theirs, foreign);
        let error = refusal(&disk);
        assert!(error.to_string().contains("belong to different databases"), "{foreign:?}: {error}");
    }
}
