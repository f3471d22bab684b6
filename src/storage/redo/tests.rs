use super::frame::{Frame, Header, Kind, MAX_PAYLOAD, Salt};
use super::ring::Ring;
use crate::base::clock::Duration;
use crate::base::error::Error;
use crate::base::ids::{DatabaseId, Lsn};
use crate::base::limits::MIN_LOG_BYTES;
use crate::base::sync::{Ordering::Relaxed, thread};
use crate::storage::file::HEADER_BLOCK;
use crate::storage::rig::FIRST_LSN;
use crate::storage::store::{Pace, StoreOptions};
use crate::storage::tests::{Model, Rig, files, key, noise, overwrite, path};
use crate::storage::vfs::{CallKind, MemoryVfs, SimulatedDisk, Vfs};

const FIRST_SEGMENT: &str = "redo-000001";

fn damage_log(vfs: &MemoryVfs, lsn: Lsn) {
    overwrite(vfs, FIRST_SEGMENT, HEADER_BLOCK + lsn.0 - FIRST_LSN.0 + 8, b"damage");
}

/// Hands the log to the OS, without a sync, and dies.
fn kill(rig: Rig) {
    rig.store.log().write_to(rig.store.log().end()).unwrap();
}

#[test]
fn frames_cross_the_end_of_the_ring_and_parse_only_at_their_own_place() {
    let salt = |database, epoch| Salt::new(DatabaseId([database; 16]), epoch);
    let (ring, mut start, mut words) = (Ring::new(32 * 1024), Lsn(8), Vec::new());
    for payload in (0..300).chain([MAX_PAYLOAD - 1, MAX_PAYLOAD]).map(|len| noise(1, len)) {
        ring.fill(start, Header::unplaced(Kind::Changes, &payload).placed(start, salt(1, 1)), &payload);
        ring.drain(start, 32 * 1024, &mut words);
        let bytes = zerocopy::IntoBytes::as_bytes(&words[..]);
        let frame = Frame::parse(bytes, start, salt(1, 1)).unwrap();
        assert_eq!((frame.payload, frame.end.0), (&payload[..], start.0 + bytes.len() as u64));
        assert!(Frame::parse(&bytes[..bytes.len() - 1], start, salt(1, 1)).is_none());
        for (lsn, salt) in [(start.0 + (1 << 32), salt(1, 1)), (start.0, salt(1, 2)), (start.0, salt(2, 1))] {
            assert!(Frame::parse(bytes, Lsn(lsn), salt).is_none());
        }
        start = frame.end;
    }
}

#[test]
fn a_torn_tail_is_cut_off_and_what_lay_beyond_it_never_returns() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    let mut model = rig.fill(0..5, 100);
    rig.sync().unwrap();
    let torn = rig.store.log().end();
    rig.fill(5..10, 100);
    kill(rig);
    damage_log(&vfs, torn);

    let rig = Rig::open(&vfs).unwrap();
    assert_eq!((rig.contents().unwrap(), rig.store.log().end()), (model.clone(), torn));
    model.extend(rig.fill(5..6, 100)); // This ends where the next stale frame starts.
    kill(rig);
    Rig::open(&vfs).unwrap().assert_holds(&model);
}

#[test]
fn damage_to_synced_log_is_refused_even_in_the_last_batch() {
    for victim in 0..5 {
        let vfs = MemoryVfs::new();
        let rig = Rig::open(&vfs).unwrap();
        let commit = |number| {
            let start = rig.store.log().end();
            rig.fill([number], 100);
            rig.sync().map(|()| start).unwrap()
        };
        let starts = Vec::from_iter((0..5).map(commit));
        kill(rig);
        damage_log(&vfs, starts[victim]);
        let error = Rig::open(&vfs).err().unwrap();
        assert!(matches!(&error, Error::Corrupt { file, .. } if *file == path(FIRST_SEGMENT)), "{error}");
    }
}

#[test]
fn damage_to_either_control_record_loses_nothing() {
    for offset in [HEADER_BLOCK, HEADER_BLOCK + 4096] {
        let vfs = MemoryVfs::new();
        let rig = Rig::open(&vfs).unwrap();
        let model = rig.fill(0..1000, 2000);
        kill(rig);
        overwrite(&vfs, "control", offset + 16, b"damage");
        Rig::open(&vfs).unwrap().assert_holds(&model);
    }
}

#[test]
fn segments_are_recycled_and_stay_few() {
    for (log_bytes, has_cleaner) in [(MIN_LOG_BYTES, false), (MIN_LOG_BYTES, true), (8 << 20, true), (32 << 20, false)]
    {
        let vfs = MemoryVfs::new();
        let options = StoreOptions { log_bytes, ..Rig::options(&vfs) };
        let (rig, mut model) = (Rig::open_with(&options).unwrap(), Model::new());
        for round in 0..((5 * log_bytes).min(64 << 20) / 40_000) {
            for number in 0..10 {
                model.insert(key(number), noise(round, 4000));
                rig.put(&key(number), &model[&key(number)]).unwrap();
            }
            has_cleaner.then(|| rig.clean(Pace::Busy).unwrap());
            let size = |name: &String| vfs.open(&path(name)).unwrap().size().unwrap();
            let total: u64 = files(&vfs, "redo").iter().map(size).sum();
            let most = if log_bytes < 32 << 20 { log_bytes + (1 << 20) } else { log_bytes };
            assert!(total <= most, "{total} bytes of segments for a log of {log_bytes}");
        }
        assert!(rig.store.log().segments_recycled.load(Relaxed) >= 10);
        kill(rig);
        Rig::open_with(&options).unwrap().assert_holds(&model);
    }
}

#[test]
fn committers_share_syncs() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    disk.on_call(|_, call| _ = (call.kind == CallKind::Sync).then(|| thread::sleep(Duration::from_millis(3))));
    let before = disk.syncs();
    thread::scope(|scope| {
        for lane in 0..8 {
            let rig = &rig;
            scope.spawn(move || {
                for number in lane * 20..(lane + 1) * 20 {
                    let lsn = rig.put(&key(number), &[]).unwrap();
                    assert!(rig.store.log().sync_to(lsn).unwrap().get() >= lsn);
                }
            });
        }
    });
    let syncs = disk.syncs() - before;
    assert!(syncs <= 160 / 2, "{syncs} syncs for 160 commits");
    Rig::open(&disk.reboot()).unwrap().assert_holds(&(0..160).map(|number| (key(number), Vec::new())).collect());
}

#[test]
fn syncing_an_idle_log_comes_to_an_end() {
    let rig = Rig::open(&MemoryVfs::new()).unwrap();
    rig.fill(0..1, 1);
    (0..2).for_each(|_| rig.sync().unwrap());
    assert_eq!(rig.store.log().durable().get(), rig.store.log().end());
}

#[test]
fn lsns_pass_four_gibibytes() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open_with(&StoreOptions { first_lsn: Lsn((1 << 32) - 100_000), ..Rig::options(&disk) }).unwrap();
    let mut model = rig.fill(0..200, 1000);
    rig.sync().unwrap();
    assert!(rig.store.log().checkpoint().0 < 1 << 32 && rig.store.log().end().0 > 1 << 32);
    Rig::open(&disk.reboot()).unwrap().assert_holds(&model);
    rig.store.checkpoint().unwrap();
    model.extend(rig.fill(100..300, 900));
    rig.sync().unwrap();
    Rig::open(&disk.reboot()).unwrap().assert_holds(&model);
}
