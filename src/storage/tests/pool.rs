//! Eviction, write-back and checkpoints.

use super::{Rig, key, noise};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::sync::{Ordering::Relaxed, thread};
use crate::storage::btree::Tree;
use crate::storage::buffer::{Exclusive, Glance, Shared};
use crate::storage::mtr::Mtr;
use crate::storage::page::{CellBuf, Kind};
use crate::storage::space::Space;
use crate::storage::store::Pace;
use crate::storage::vfs::{MemoryVfs, SimulatedDisk};

#[test]
fn a_scan_does_not_evict_a_warm_set() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    rig.fill(0..2400, 4000);
    rig.store.close().unwrap();
    let rig = Rig::open(&vfs).unwrap();
    let misses = || {
        let before = rig.store.pool.pages_read.load(Relaxed);
        (1000..1160).for_each(|number| drop(rig.get(&key(number)).unwrap()));
        rig.store.pool.pages_read.load(Relaxed) - before
    };
    assert!(misses() >= 40);
    (0..2).for_each(|_| assert_eq!(rig.contents().unwrap().len(), 2400));
    assert_eq!(misses(), 0);
}

#[test]
fn a_checkpoint_does_not_pass_a_change_that_is_under_way() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let mut model = rig.fill(1..20, 4000);
    rig.store.checkpoint().unwrap();
    let (pool, log, first) = (&rig.store.pool, rig.store.log(), key(1));
    let room = rig.store.room().unwrap();
    let leaf = rig.tree.leaf::<Exclusive<'_>>(&rig.store, &first).unwrap();
    let (mut mtr, start) = (Mtr::start(room), log.end());
    leaf.put(&mut mtr, &model[&first], &[1; 4000]);
    model.insert(first.clone(), vec![1; 4000]);

    thread::scope(|scope| model.extend(scope.spawn(|| rig.fill([19], 10)).join().unwrap()));
    assert!(pool.write_older_than(log.end()).unwrap().progressed());
    let _ = pool.checkpoint().unwrap();
    assert!(log.checkpoint() <= start);
    mtr.commit();
    rig.sync().unwrap();
    Rig::open(&disk.reboot()).unwrap().assert_holds(&model);
}

#[test]
fn a_crowd_of_writers_to_the_oldest_dirty_page_never_runs_out_of_log() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    thread::scope(|scope| {
        for lane in 0..32 {
            let rig = &rig;
            scope.spawn(move || {
                (0..60).for_each(|round| _ = rig.put(&key(lane % 3), &noise(lane as u64 * 60 + round, 4000)).unwrap())
            });
        }
    });
    let log = rig.store.log();
    assert!(log.end().0 > 5 * log.capacity() && log.end().0 - log.checkpoint().0 < 2 * log.capacity());
    assert_eq!(rig.census().unwrap().0, [1]);
}

#[test]
fn the_cleaner_checkpoints_when_writes_stop_and_then_rests() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let lsn = rig.put(b"key", b"value").unwrap();
    rig.clean(Pace::Busy).unwrap();
    assert!(rig.store.log().checkpoint() < lsn);
    rig.clean(Pace::Quiet).unwrap();
    assert!(rig.store.log().checkpoint() >= lsn);
    let calls = disk.calls();
    rig.clean(Pace::Quiet).unwrap();
    assert_eq!((disk.calls(), rig.store.pool.dirty_pages()), (calls, 0));
}

fn glance_at_leaf(rig: &Rig, number: u32) -> Glance<'_> {
    let page = rig.tree.get(&rig.store, &key(number), &mut CellBuf::default()).unwrap().unwrap();
    rig.store.pool.glance(&rig.tree.space.map, page, |_| ()).unwrap()
}

#[test]
fn a_freed_page_no_longer_looks_like_a_leaf() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    rig.fill(0..20, 4000);
    let glance = glance_at_leaf(&rig, 19);
    (0..20).for_each(|number| _ = rig.remove(&key(number)).unwrap());
    assert!(!glance.is_valid() && !glance.page().is(Kind::Node, rig.tree.id));
}

#[test]
fn an_evicted_frame_no_longer_passes_for_its_page() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    rig.fill(0..20, 4000);
    rig.store.close().unwrap();
    let rig = Rig::open(&vfs).unwrap();
    let glance = glance_at_leaf(&rig, 0);
    let (pool, map, page) = (&rig.store.pool, &rig.tree.space.map, glance.page().id().page);
    for unused in (1000..2000).map(PageNo).take_while(|_| pool.peek(map, page).is_some()) {
        // A load that fails evicts a page, and puts no other in its frame.
        assert!(pool.latch::<Shared<'_>>(map, unused).is_err());
        assert_eq!(glance.is_valid(), pool.peek(map, page).is_some());
        drop(pool.latch_blank(map, unused).unwrap());
    }
    assert!(!glance.is_valid() && glance.latch::<Shared<'_>>().is_none());
}

#[test]
fn frames_of_a_removed_tablespace_do_not_disturb_the_next_with_its_id() {
    let Rig { store, tree } = Rig::open(&MemoryVfs::new()).unwrap();
    let create = || Tree::create(&store, Space::create(&store, SpaceId::FIRST_TABLE).unwrap(), TreeId(9)).unwrap();
    drop(create());
    store.checkpoint().unwrap();
    store.pool.remove_space(SpaceId::FIRST_TABLE).unwrap();
    let table = create();
    let root: Shared<'_> = store.pool.latch(&table.space.map, table.root).unwrap();
    (0..400).for_each(|page| drop(store.pool.latch_blank(&tree.space.map, PageNo(100 + page)).unwrap()));
    assert!(store.pool.peek(&table.space.map, table.root).is_some_and(|page| std::ptr::eq(page, &*root)));
}
