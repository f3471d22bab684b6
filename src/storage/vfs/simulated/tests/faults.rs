use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use super::*;
use crate::storage::vfs::CallKind;
use crate::storage::vfs::tests::kind;

#[test]
fn every_call_fails_once_the_power_is_cut() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"1");
    assert_eq!((disk.calls(), disk.syncs()), (4, 2));
    disk.cut_power_at(5);
    file.size().unwrap();
    assert!(file.read_at(&mut [0], 0).is_err());
    assert!(file.write_at(b"2", 0).is_err() && file.allocate(0, 9).is_err() && file.sync().is_err());
    assert!(disk.remove("f".as_ref()).is_err() && disk.create("g".as_ref()).is_err());
    assert_outcomes(&disk, &["f=1"]);
}

#[test]
fn the_write_that_meets_the_cut_is_applied_to_any_point() {
    let left = |seed| {
        let disk = SimulatedDisk::new(seed);
        let file = durable_file(&disk, "f", b"..");
        disk.cut_power_at(disk.calls());
        assert!(file.write_at(b"ab", 0).is_err());
        summary(&disk.restart())
    };
    assert_eq!(Vec::from_iter((0..100).map(left).collect::<BTreeSet<_>>()), ["f=..", "f=a.", "f=ab"]);
}

#[test]
fn the_sync_that_meets_the_cut_may_or_may_not_happen() {
    let happened = |seed| {
        let disk = SimulatedDisk::new(seed);
        let file = durable_file(&disk, "f", b".");
        file.write_at(b"a", 0).unwrap();
        disk.cut_power_at(disk.calls());
        assert!(file.sync().is_err());
        !outcomes(&disk, summary).contains("f=.")
    };
    assert_eq!((0..10).map(happened).collect::<BTreeSet<_>>().len(), 2);
}

#[test]
fn the_observer_runs_before_each_call_and_may_use_the_disk() {
    let disk = SimulatedDisk::new(1);
    let (sender, seen) = mpsc::channel();
    disk.on_call(move |disk, call| {
        let (files, path) = (summary(&disk.restart()), call.path.display());
        sender.send(format!("{} {:?} {path} [{files}]", call.number, call.kind)).unwrap();
    });
    let file = disk.create("./a".as_ref()).unwrap();
    disk.rename("a".as_ref(), "b".as_ref()).unwrap();
    file.write_at(b"1", 0).unwrap();
    file.sync().unwrap();
    assert_eq!(
        Vec::from_iter(seen.try_iter()),
        ["0 Create a []", "1 Rename a [a=]", "2 Write b [b=]", "3 Sync b [b=1]"]
    );
}

#[test]
fn the_disk_outlives_a_panic_in_the_observer() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"1");
    disk.on_call(|_, call| assert_ne!(call.kind, CallKind::Write));
    assert!(catch_unwind(AssertUnwindSafe(|| file.write_at(b"2", 0))).is_err());
    assert_eq!(summary(&disk), "f=1");
}

#[test]
fn a_call_that_is_overtaken_by_the_cut_fails() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"1");
    disk.cut_power_at(disk.calls() + 1);
    disk.on_call(|disk, call| assert!(call.kind == CallKind::List || disk.list(root()).is_err()));
    assert!(file.write_at(b"2", 0).is_err());
    assert_outcomes(&disk, &["f=1"]);
}

#[test]
fn a_planned_failure_strikes_one_matching_call() {
    let disk = SimulatedDisk::new(1);
    let (f, g) = (durable_file(&disk, "f", b"1"), durable_file(&disk, "g", b"2"));
    disk.fail_next(CallKind::Read, |path| path.ends_with("g"));
    disk.fail_next(CallKind::Remove, |_| true);
    f.read_at(&mut [0], 0).unwrap();
    g.write_at(b"3", 0).unwrap();
    assert!(disk.remove("f".as_ref()).is_err());
    assert!(g.read_at(&mut [0], 0).is_err());
    assert_eq!(summary(&disk), "f=1 g=3");
}

#[test]
fn bytes_that_a_failed_sync_lost_stay_lost_until_they_are_written_again() {
    let mut seen = BTreeSet::new();
    for seed in 0..20 {
        let disk = SimulatedDisk::new(seed);
        let file = durable_file(&disk, "f", b"..");
        file.write_at(b"a", 0).unwrap();
        disk.fail_next(CallKind::Sync, |_| true);
        assert!(file.sync().is_err());

        let disk = disk.restart();
        let file = disk.open("f".as_ref()).unwrap();
        file.write_at(b"b", 1).unwrap();
        file.sync().unwrap();
        assert_eq!(summary(&disk), "f=ab");
        seen.insert(summary(&disk.reboot()));

        file.write_at(b"a", 0).unwrap();
        file.sync().unwrap();
        assert_outcomes(&disk, &["f=ab"]);
    }
    assert_eq!(Vec::from_iter(seen), ["f=.b", "f=ab"]);
}

#[test]
fn a_full_disk_refuses_growth_but_not_writes_to_allocated_space() {
    let disk = SimulatedDisk::new(1);
    disk.set_capacity(Some(10));
    let (f, g) = (durable_file(&disk, "f", b""), durable_file(&disk, "g", b""));
    f.allocate(100, 6).unwrap();
    assert_eq!(kind(g.write_at(b"abcdef", 0)), ErrorKind::StorageFull);
    assert_eq!((read_all(&*g), disk.used()), (b"abcd".to_vec(), 10));
    assert_eq!(kind(f.allocate(200, 1)), ErrorKind::StorageFull);
    assert_eq!(kind(f.write_at(b"in a hole", 0)), ErrorKind::StorageFull);
    assert_eq!(f.size().unwrap(), 106);

    f.sync().unwrap();
    let image = disk.reboot();
    image.open("f".as_ref()).unwrap().write_at(b"123456", 100).unwrap();
    assert_eq!(kind(image.open("g".as_ref()).unwrap().allocate(0, 5)), ErrorKind::StorageFull);

    disk.set_capacity(Some(0));
    f.write_at(b"123456", 100).unwrap();
    disk.set_capacity(None);
    f.allocate(0, 1000).unwrap();
    assert_eq!(disk.used(), 1004);
}

#[test]
fn a_removed_file_takes_space_until_it_is_closed() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"123");
    disk.remove("f".as_ref()).unwrap();
    assert_eq!((disk.used(), disk.restart().used()), (3, 0));
    drop(file);
    assert_eq!(disk.used(), 0);
}

#[test]
fn ignored_writes_succeed_and_do_nothing() {
    let disk = SimulatedDisk::new(1);
    disk.ignore_writes(|path| path.ends_with("g"));
    durable_file(&disk, "f", b"1");
    durable_file(&disk, "g", b"2");
    assert_eq!(summary(&disk), "f=1 g=");
    assert_outcomes(&disk, &["f=1 g="]);
}
