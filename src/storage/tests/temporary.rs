//! Temporary tablespaces.

use super::builder::{numbered, push_all};
use super::{Rig, files, key, named, noise};
use crate::base::error::Error;
use crate::base::ids::TreeId;
use crate::base::limits::MIN_POOL_BYTES;
use crate::base::sync::{Arc, Mutex, Ordering::Relaxed, thread};
use crate::storage::btree::{Tree, TreeBuilder};
use crate::storage::space::{Space, UnloggedSpace};
use crate::storage::vfs::{Call, CallKind, MemoryVfs, SimulatedDisk};

/// As many values of 1,000 bytes as fill the pool.
const POOLFUL: u32 = MIN_POOL_BYTES as u32 / 1000;

impl Rig {
    fn temporary_tree(&self) -> Tree {
        let space = Space::create(&self.store, self.store.new_temporary_space().unwrap()).unwrap();
        Tree::create(&self.store, space, TreeId::FIRST_TABLE).unwrap()
    }
}

fn fill(rig: &Rig, tree: &Tree, count: u32) {
    (0..count).for_each(|number| tree.put(&rig.store, &key(number), &noise(number.into(), 1000)).unwrap());
}

#[test]
fn a_temporary_tree_larger_than_the_pool_logs_and_syncs_nothing() {
    let disk = SimulatedDisk::new(1);
    let (rig, calls) = (Rig::open(&disk).unwrap(), Arc::new(Mutex::new(Vec::<Call>::new())));
    let (end, syncs, seen) = (rig.store.log().end(), disk.syncs(), calls.clone());
    disk.on_call(move |_, call| seen.lock().push(call.clone()));
    let rig = Rig { tree: rig.temporary_tree(), ..rig };
    let mut numbers = Vec::from_iter(0..3 * POOLFUL);
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    let mut model = rig.fill(numbers.clone(), 1000);
    for &number in &numbers[..POOLFUL as usize] {
        assert_eq!(rig.remove(&key(number)).unwrap(), end);
        model.remove(&key(number));
    }
    rig.assert_holds(&model);
    let blob = noise(1, 3 << 20);
    assert!(rig.read_blob(rig.write_blob(&blob).unwrap(), blob.len()).unwrap() == blob);
    rig.store.pool.remove_space(rig.tree.space.id()).unwrap();
    assert_eq!((rig.store.log().end(), disk.syncs()), (end, syncs));
    assert!(calls.lock().iter().all(|call| named("temp-0.data")(&call.path)));
    assert!(rig.store.pool.pages_read.load(Relaxed) > 1000);
}

#[test]
fn a_temporary_tree_can_be_built_without_a_sync() {
    let disk = SimulatedDisk::new(1);
    let (rig, syncs, mut model) = (Rig::open(&disk).unwrap(), disk.syncs(), numbered(0..3 * POOLFUL, 1000));
    let id = rig.store.new_temporary_space().unwrap();
    let mut builder =
        TreeBuilder::new(Box::new(UnloggedSpace::create(&rig.store, id, true).unwrap()), TreeId::FIRST_TABLE, 100);
    push_all(&mut builder, &model).unwrap();
    let root = builder.finish().unwrap();
    let rig = Rig { tree: Tree::open(Space::open(&rig.store, id), TreeId::FIRST_TABLE, root), ..rig };
    model.extend(rig.fill(0..POOLFUL, 1500));
    rig.assert_holds(&model);
    assert_eq!(disk.syncs(), syncs);
}

#[test]
fn dirty_temporary_pages_hold_no_checkpoint_back_and_are_not_written_by_one() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    fill(&rig, &rig.temporary_tree(), 100);
    disk.fail_next(CallKind::Write, named("temp"));
    rig.fill(0..100, 100);
    rig.store.checkpoint().unwrap();
    assert_eq!(rig.store.pool.dirty_pages(), 0);
    assert!(rig.store.log().end().0 - rig.store.log().checkpoint().0 < 100);
    rig.store.close().unwrap();
}

#[test]
fn temporary_trees_come_and_go_with_dirty_pages_beside_a_logged_one() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    let come_and_go = || {
        for round in 0..30 {
            let (tree, count) = (rig.temporary_tree(), 50 + round * 30);
            fill(&rig, &tree, count);
            for number in 0..count {
                let mut value = Default::default();
                tree.get(&rig.store, &key(number), &mut value).unwrap().unwrap();
                assert!(*value == noise(number.into(), 1000));
            }
            rig.store.pool.remove_space(tree.space.id()).unwrap();
        }
    };
    let model = thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(come_and_go));
        rig.fill(0..3 * POOLFUL, 1000)
    });
    rig.assert_holds(&model);
    assert_eq!(files(&vfs, "temp"), [""; 0]);
}

#[test]
fn closing_and_opening_delete_temporary_files() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    fill(&rig, &rig.temporary_tree(), 2 * POOLFUL);
    let model = rig.fill(0..100, 100);
    rig.sync().unwrap();
    assert_eq!(files(&disk, "temp"), ["temp-0.data"]);
    assert!(rig.store.pool.files.list().unwrap().iter().all(|space| !space.is_temporary()));
    for disk in [disk.restart(), disk.reboot(), disk.reboot()] {
        Rig::open(&disk).unwrap().assert_holds(&model);
        assert_eq!(files(&disk, "temp"), [""; 0]);
    }
    rig.store.close().unwrap();
    assert_eq!(files(&disk, "temp"), [""; 0]);
}

#[test]
fn a_failed_write_of_a_temporary_page_stops_writes_and_loses_no_row() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let rig = Rig { tree: rig.temporary_tree(), ..rig };
    disk.fail_next(CallKind::Write, named("temp"));
    let failure = (0..2 * POOLFUL).find_map(|n| rig.put(&key(n), &noise(n.into(), 1000)).err().map(|error| (n, error)));
    let Some((count, Error::Stopped { .. })) = failure else { panic!("{failure:?}") };
    assert!(rig.contents().unwrap() == numbered(0..count, 1000));
}
