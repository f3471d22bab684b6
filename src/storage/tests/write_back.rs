//! The pace of write-back, and what it costs.

use fastrand::Rng;

use super::{Rig, files, key, named, noise};
use crate::base::sync::{Arc, AtomicU64, Ordering::Relaxed};
use crate::storage::store::{Pace, StoreOptions};
use crate::storage::vfs::{CallKind, MemoryVfs, SimulatedDisk};

#[test]
fn a_writer_who_outruns_write_back_never_waits_for_more_than_a_batch() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open_with(&StoreOptions { log_bytes: 8 << 20, ..Rig::options(&vfs) }).unwrap();
    let (pool, log, mut rng) = (&rig.store.pool, rig.store.log(), Rng::with_seed(1));
    rig.fill(0..1500, 1000);
    for _ in 0..30_000 {
        let written = pool.pages_written.load(Relaxed);
        rig.put(&key(rng.u32(..1500)), &noise(rng.u64(..), 1000)).unwrap();
        assert!(pool.pages_written.load(Relaxed) - written <= pool.batch_pages() as u64);
        assert!(log.end().0 - log.checkpoint().0 < log.capacity() / 8 * 7);
    }
    assert!(log.end().0 > 4 * log.capacity() && rig.store.pacer.pauses.load(Relaxed) > 0);
    assert!(pool.pages_written.load(Relaxed) < 30_000 / 25, "a page is to absorb many changes for each write");
}

#[test]
fn a_cleaner_that_keeps_up_spares_writers_every_pause() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    for round in 0..5000 {
        rig.put(&key(round % 500), &noise(round.into(), 1000)).and_then(|_| rig.clean(Pace::Busy)).unwrap();
    }
    assert!(rig.store.log().checkpoints.load(Relaxed) > 5);
    assert_eq!(rig.store.pacer.pauses.load(Relaxed), 0);
}

#[test]
fn neighbours_go_home_in_one_write_whenever_they_were_changed() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let mut numbers = Vec::from_iter(0..320);
    rig.fill(numbers.clone(), 4000);
    rig.store.checkpoint().unwrap();
    Rng::with_seed(1).shuffle(&mut numbers);
    rig.fill(numbers.into_iter().filter(|number| number % 4 == 0), 3999);
    let (writes, pages) = (Arc::new(AtomicU64::new(0)), rig.store.pool.dirty_pages() as u64);
    let counter = writes.clone();
    disk.on_call(move |_, call| {
        counter.fetch_add((call.kind == CallKind::Write && named("system")(&call.path)).into(), Relaxed);
    });
    rig.store.checkpoint().unwrap();
    assert!(pages >= 60 && writes.load(Relaxed) < pages / 4, "{writes:?} writes for {pages} pages");
}

#[test]
fn a_hot_page_does_not_leave_any_number_of_cold_ones_to_recovery() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open_with(&StoreOptions { log_bytes: 1 << 30, ..Rig::options(&vfs) }).unwrap();
    rig.fill(0..2000, 4000);
    rig.fill((0..2000).step_by(4), 4);
    rig.store.checkpoint().unwrap();
    let (start, written) = (rig.store.log().end(), rig.store.pool.pages_written.load(Relaxed));
    for number in (0..2000).step_by(4).cycle() {
        rig.fill([0, number], 4);
        rig.clean(Pace::Busy).unwrap();
        if rig.store.log().checkpoint() > start {
            break;
        }
        assert!(rig.store.pool.pages_written.load(Relaxed) - written < 34_000);
    }
}

#[test]
fn the_log_gives_back_its_spare_segments_and_the_power_may_fail_meanwhile() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open_with(&StoreOptions { log_bytes: 4 << 20, ..Rig::options(&disk) }).unwrap();
    (0..10).for_each(|round| drop(rig.fill(0..100, 3900 + round)));
    let (mut model, log) = (rig.fill(0..100, 4000), rig.store.log());
    rig.clean(Pace::Quiet).unwrap();
    assert!(log.can_shrink() && files(&disk, "redo").len() > 8);
    for image in super::at_every_call(&disk, SimulatedDisk::reboot, || log.shrink().unwrap()) {
        Rig::open(&image).unwrap().assert_holds(&model);
    }
    assert!(!log.can_shrink() && files(&disk, "redo").len() == 2);
    model.extend(rig.fill(0..300, 3000));
    rig.sync().unwrap();
    Rig::open(&disk.reboot()).unwrap().assert_holds(&model);
}
