//! Failed syncs, full disks and panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Model, Rig, at_every_call, key, named, noise};
use crate::base::clock::Duration;
use crate::base::error::{Error, Result};
use crate::base::sync::thread;
use crate::storage::buffer::Exclusive;
use crate::storage::mtr::Mtr;
use crate::storage::page::CellBuf;
use crate::storage::space::{Extent, Need};
use crate::storage::store::Pace;
use crate::storage::vfs::{CallKind, SimulatedDisk};

#[track_caller]
fn assert_stopped<T>(result: Result<T>) {
    assert!(matches!(result, Err(Error::Stopped { .. })), "{:?}", result.err());
}

#[test]
fn after_a_failed_sync_recovery_does_not_trust_the_cache() {
    for (seed, file) in (0..).zip(["redo", "doublewrite", "system", "control"].repeat(2)) {
        let disk = SimulatedDisk::new(seed);
        let rig = Rig::open(&disk).unwrap();
        let synced = rig.fill(0..10, 2000);
        rig.store.checkpoint().unwrap();
        let mut all = synced.clone();
        all.extend(rig.fill(10..20, 2000));
        disk.fail_next(CallKind::Sync, named(file));
        // A change follows the checkpoint, so that recovery has pages to write whichever sync fails.
        let flushed = rig.store.pool.flush_to(rig.store.log().end());
        if flushed.is_ok() {
            all.extend(rig.fill(20..30, 2000));
        }
        assert_stopped(flushed.and_then(|()| rig.store.pool.checkpoint()));
        let syncs = disk.syncs();
        assert_stopped(rig.put(b"key", b"value"));
        assert_stopped(rig.store.close());
        assert_eq!(disk.syncs(), syncs, "a failed sync is not tried again");

        // The process starts again without a reboot, and the power fails during its recovery or after it.
        let disk = disk.restart();
        let mut images = at_every_call(&disk, SimulatedDisk::reboot, || drop(Rig::open(&disk).unwrap()));
        Rig::open(&images.pop().unwrap()).unwrap().assert_holds(&all);
        for image in images {
            let rig = Rig::open(&image).unwrap_or_else(|error| panic!("{file}: {error}"));
            let kept = rig.contents().unwrap().len().max(synced.len());
            rig.assert_holds(&all.clone().into_iter().take(kept).collect());
        }
    }
}

#[test]
fn reads_go_on_after_a_failed_sync() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let mut model = rig.fill(0..1200, 4000);
    rig.store.checkpoint().unwrap();
    model.extend(rig.fill((0..1200).step_by(20), 3990));
    disk.fail_next(CallKind::Sync, named("redo"));
    assert_stopped(rig.sync());
    assert!(rig.contents().unwrap() == model);
}

#[test]
fn a_full_disk_fails_the_operation_and_not_write_back() {
    for room in [0, 100_000, 700_000, 3_000_000] {
        let disk = SimulatedDisk::new(room);
        let rig = Rig::open(&disk).unwrap();
        let mut model = rig.fill(0..20, 3000);
        disk.set_capacity(Some(disk.used() + room));
        let error = (20..).find_map(|number| {
            let value = noise(number.into(), 3000);
            rig.put(&key(number), &value).map(|_| model.insert(key(number), value)).err()
        });
        assert!(matches!(error, Some(Error::DiskFull { .. })), "{error:?}");
        // Changes in place go on, through more log than there is.
        for round in 0..700 {
            model.insert(key(round % 20), noise(round.into(), 3000));
            rig.put(&key(round % 20), &model[&key(round % 20)]).unwrap();
        }
        for number in 0..10 {
            rig.remove(&key(number)).unwrap();
            model.remove(&key(number));
        }
        rig.sync().unwrap();
        Rig::open(&disk.reboot()).unwrap().assert_holds(&model);
        rig.clean(Pace::Quiet).unwrap();
        disk.set_capacity(None);
        model.extend(rig.fill(10_000..10_100, 3000));
        rig.assert_holds(&model);
    }
}

#[test]
fn clean_up_gets_the_spare_pages_of_a_full_disk() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    disk.set_capacity(Some(disk.used()));
    let allocate = |need| rig.tree.space.allocate(&rig.store.room()?, &Extent::default(), need).map(drop);
    assert!(matches!(allocate(Need::Ordinary), Err(Error::DiskFull { .. })));
    allocate(Need::CleanUp).unwrap();
}

#[test]
fn pages_of_a_file_whose_growth_was_lost_are_reserved_again() {
    for seed in 0..8 {
        let disk = SimulatedDisk::new(seed);
        let rig = Rig::open(&disk).unwrap();
        // Long values take an extent of their own, which leaves free pages in the middle of the file.
        rig.fill(0..260, 4000);
        rig.write_blob(b"value").unwrap();
        rig.sync().unwrap();
        let disk = disk.reboot();
        let rig = Rig::open(&disk).unwrap();
        disk.set_capacity(Some(disk.used()));
        let error = (1000..).find_map(|number| rig.put(&key(number), &[0; 4000]).err());
        assert!(matches!(error, Some(Error::DiskFull { .. })), "{error:?}");
        rig.store.checkpoint().unwrap();
    }
}

#[test]
fn a_dropped_mini_transaction_stops_the_engine_and_its_change_is_never_seen() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let model = rig.fill(0..3, 10);
    rig.sync().unwrap();
    let room = rig.store.room().unwrap();
    let leaf = rig.tree.leaf::<Exclusive<'_>>(&rig.store, b"key").unwrap();
    let mut mtr = Mtr::start(room);
    leaf.put(&mut mtr, &CellBuf::default(), b"value");
    thread::scope(|scope| {
        scope.spawn(|| assert_stopped(rig.get(b"key")));
        scope.spawn(|| assert_stopped(rig.put(b"other", b"value")));
        thread::sleep(Duration::from_millis(20));
        drop(mtr);
    });
    assert_stopped(rig.store.checkpoint());
    Rig::open(&disk.restart()).unwrap().assert_holds(&model);
}

#[test]
fn a_mini_transaction_that_edits_nothing_logs_nothing() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let end = rig.store.log().end();
    assert_eq!(rig.remove(b"absent").unwrap(), end);
    rig.sync().unwrap();
    Rig::open(&disk.restart()).unwrap().assert_holds(&Model::new());
}

#[test]
fn a_panic_in_a_sync_wakes_every_waiter_with_an_error() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let lsn = rig.put(b"key", b"value").unwrap();
    disk.on_call(|_, call| {
        if call.kind == CallKind::Sync {
            thread::sleep(Duration::from_millis(20));
            panic!("the disk's driver panics");
        }
    });
    let sync = || catch_unwind(AssertUnwindSafe(|| assert_stopped(rig.store.log().sync_to(lsn)))).is_err();
    let panicked = thread::scope(|scope| [(); 6].map(|()| scope.spawn(sync)).map(|waiter| waiter.join().unwrap()));
    assert_eq!(panicked.iter().filter(|&&panicked| panicked).count(), 1);
    assert_stopped(rig.put(b"other", b"value"));
}
