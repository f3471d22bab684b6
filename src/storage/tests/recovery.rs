//! What replay does, and what it is spared.

use super::{Model, Rig, at_every_call, files, key, noise, path};
use crate::base::error::Error;
use crate::base::ids::{SpaceId, TreeId};
use crate::base::sync::Ordering::Relaxed;
use crate::storage::btree::Tree;
use crate::storage::space::Space;
use crate::storage::vfs::{SimulatedDisk, Vfs};

#[test]
fn recovery_leaves_its_pages_to_write_back() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let model = rig.fill(0..100, 1000);
    rig.sync().unwrap();
    let rig = Rig::open(&disk.reboot()).unwrap();
    assert!(rig.store.pool.dirty_pages() > 5 && rig.store.pool.pages_written.load(Relaxed) == 0);
    rig.assert_holds(&model);
}

#[test]
fn any_number_of_crashes_may_come_between_two_checkpoints() {
    let (mut disk, mut model) = (SimulatedDisk::new(1), Model::new());
    for run in 0..30 {
        let rig = Rig::open(&disk).unwrap();
        assert!(rig.contents().unwrap() == model, "in run {run}");
        model.extend(rig.fill(run..run + run % 3, 100 + run as usize));
        rig.sync().unwrap();
        disk = disk.reboot();
    }
    Rig::open(&disk).unwrap().assert_holds(&model);
}

/// A second tablespace, with changes in the last batch of write-back and in the log.
fn add_table(rig: &Rig, seed: u64) -> Tree {
    let Rig { store, .. } = rig;
    let table = Tree::create(store, Space::create(store, SpaceId::FIRST_TABLE).unwrap(), TreeId(9)).unwrap();
    table.put(store, &key(1), &noise(seed, 100)).and_then(|()| store.pool.flush_to(store.log().end())).unwrap();
    table.put(store, &key(2), &noise(seed, 100)).and_then(|()| rig.sync()).unwrap();
    table
}

fn delete_table(Rig { store, .. }: &Rig) {
    store.log_deletion(SpaceId::FIRST_TABLE).and_then(|()| store.pool.remove_space(SpaceId::FIRST_TABLE)).unwrap();
}

#[test]
fn a_file_is_deleted_without_a_checkpoint_and_the_power_may_fail_at_any_call() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    add_table(&rig, 1);
    let model = rig.fill(0..10, 1000);
    rig.sync().unwrap();
    let (checkpoint, written) = (rig.store.log().checkpoint(), rig.store.pool.pages_written.load(Relaxed));
    let images = at_every_call(&disk, |disk| [(); 4].map(|()| disk.reboot()), || delete_table(&rig));
    assert_eq!((rig.store.log().checkpoint(), rig.store.pool.pages_written.load(Relaxed)), (checkpoint, written));
    rig.assert_holds(&model);
    assert!(files(&disk, "table").is_empty());
    images.iter().flatten().for_each(|image| drop(Rig::open(image).unwrap().assert_holds(&model)));
}

#[test]
fn a_lost_file_does_not_pass_for_a_deleted_one() {
    let disk = SimulatedDisk::new(1);
    add_table(&Rig::open(&disk).unwrap(), 1);
    let (disk, name) = (disk.reboot(), files(&disk, "table").remove(0));
    disk.remove(&path(&name)).unwrap();
    let error = Rig::open(&disk).err().unwrap();
    assert!(matches!(&error, Error::WrongFile { file, .. } if *file == path(&name)), "{error}");
}

#[test]
fn a_deletion_does_not_cover_a_later_file_with_the_same_id() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    add_table(&rig, 1);
    delete_table(&rig);
    let root = add_table(&rig, 2).root;
    let Rig { store, .. } = Rig::open(&disk.reboot()).unwrap();
    let table = Tree::open(Space::open(&store, SpaceId::FIRST_TABLE), TreeId(9), root);
    assert_eq!(Rig { store, tree: table }.contents().unwrap(), [1, 2].map(|n| (key(n), noise(2, 100))).into());
}
