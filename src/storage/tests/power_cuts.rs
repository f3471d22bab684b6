//! Power cuts and kills at every I/O call.

use super::{Model, Rig, at_every_call, key, named, noise};
use crate::base::error::Result;
use crate::base::ids::SpaceId;
use crate::base::sync::{Arc, AtomicUsize, Ordering::SeqCst, thread};
use crate::storage::buffer::PoolSize;
use crate::storage::replay::replay;
use crate::storage::rig::DIR;
use crate::storage::space::Space;
use crate::storage::store::{Contents, Pace, Store, StoreOptions};
use crate::storage::vfs::SimulatedDisk;

/// A key, and its new value or none.
type Change = (Vec<u8>, Option<Vec<u8>>);

/// Grows a tree to three levels, thins it and grows it again, through more log than the segments hold.
fn changes() -> Vec<Change> {
    let mut rng = fastrand::Rng::with_seed(1);
    let change = |step: u64| {
        let number = rng.u32(..70);
        let key = [key(number / 8), vec![0; 2000], key(number)].concat();
        (key, (!(150..300).contains(&step)).then(|| noise(step, rng.usize(..3) * 1000)))
    };
    (0..400).map(change).collect()
}

/// A disk after a power cut, and how many changes it may hold.
type Image = (SimulatedDisk, std::ops::RangeInclusive<usize>);

fn run(disk: &SimulatedDisk, changes: &[Change]) -> Vec<Image> {
    let rig = Rig::open(disk).unwrap();
    let progress = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let [synced, started] = &*progress;
    let seen = progress.clone();
    let take = move |disk: &SimulatedDisk| (disk.reboot(), seen[0].load(SeqCst)..=seen[1].load(SeqCst));
    at_every_call(disk, take, || {
        for (count, (key, value)) in (1..).zip(changes) {
            started.store(count, SeqCst);
            value.as_ref().map_or_else(|| rig.remove(key), |value| rig.put(key, value)).unwrap();
            if count % 15 == 0 {
                rig.sync().unwrap();
                synced.store(count, SeqCst);
                rig.clean(if count % 120 == 0 { Pace::Quiet } else { Pace::Busy }).unwrap();
            }
        }
        assert!(rig.store.log().segments_recycled.load(SeqCst) > 0);
        rig.store.close().unwrap();
        synced.store(changes.len(), SeqCst);
    })
}

fn recover((disk, counts): &Image, changes: &[Change]) -> Result<()> {
    let rig = Rig::open(disk)?;
    let (found, mut model) = (rig.contents()?, std::collections::BTreeMap::new());
    let mut matches = counts.contains(&0) && found.is_empty();
    for (count, (key, value)) in (1..=*counts.end()).zip(changes) {
        match value {
            Some(value) => model.insert(key, value),
            None => model.remove(key),
        };
        matches |= counts.contains(&count) && found.iter().eq(model.iter().map(|(&key, &value)| (key, value)));
    }
    assert!(matches, "the tree is not as it was after any of the changes {counts:?}");
    assert_eq!(rig.census()?.1.iter().next(), None, "a page has no owner");
    Ok(())
}

#[test]
fn a_power_cut_at_any_call_keeps_what_was_synced() {
    let changes = changes();
    for (call, image) in run(&SimulatedDisk::new(1), &changes).iter().enumerate() {
        recover(image, &changes).unwrap_or_else(|error| panic!("cut at call {call}: {error}"));
    }
}

#[test]
fn recovery_can_itself_be_cut_at_any_call() {
    let changes = changes();
    for (disk, counts) in run(&SimulatedDisk::new(2), &changes).into_iter().skip(40).step_by(97) {
        for image in at_every_call(&disk, SimulatedDisk::reboot, || drop(Rig::open(&disk).unwrap())) {
            recover(&(image, counts.clone()), &changes).unwrap();
        }
    }
}

#[test]
fn without_the_doublewrite_file_some_power_cut_leaves_a_torn_page() {
    let (disk, changes) = (SimulatedDisk::new(1), changes());
    drop(Rig::open(&disk).unwrap());
    disk.ignore_writes(named("doublewrite"));
    let error = run(&disk, &changes).iter().find_map(|image| recover(image, &changes).err()).unwrap();
    assert!(error.to_string().contains("system.data is damaged"), "{error}");
}

/// Appends to one lane of the keys until the power fails, and returns how many entries it knows to be durable.
fn append_until_cut(rig: &Rig, lane: u8) -> u32 {
    let append = |number: u32| {
        let lsn = rig.put(&[&[lane][..], &key(number)].concat(), &noise(number.into(), 3000))?;
        if number % 8 == 7 {
            rig.store.log().sync_to(lsn).and_then(|_| rig.store.clean(Pace::Busy)).map(drop)
        } else {
            Ok(())
        }
    };
    (0..).find(|&number| append(number).is_err()).unwrap() / 8 * 8
}

#[test]
fn a_power_cut_among_threads_keeps_what_each_had_synced() {
    for seed in 0..12 {
        let disk = SimulatedDisk::new(seed);
        let rig = &Rig::open(&disk).unwrap();
        disk.cut_power_at(disk.calls() + 100 + seed % 12 * 97);
        let synced = thread::scope(|scope| {
            [0, 1, 2, 3].map(|lane| scope.spawn(move || append_until_cut(rig, lane))).map(|lane| lane.join().unwrap())
        });
        let rig = Rig::open(&disk.reboot()).unwrap();
        let (found, mut model) = (rig.contents().unwrap(), Model::new());
        for (lane, synced) in (0..).zip(synced) {
            let kept = synced.max(found.keys().filter(|key| key[0] == lane).count() as u32);
            model.extend((0..kept).map(|number| ([&[lane][..], &key(number)].concat(), noise(number.into(), 3000))));
        }
        rig.assert_holds(&model);
    }
}

#[test]
fn an_interrupted_creation_leaves_an_empty_usable_store() {
    let disk = SimulatedDisk::new(1);
    let take = |disk: &SimulatedDisk| [disk.reboot(), disk.reboot(), disk.restart()];
    for image in at_every_call(&disk, take, || drop(Rig::open(&disk).unwrap())).into_iter().flatten() {
        let rig = Rig::open(&image).unwrap();
        let model = rig.fill(0..3, 10);
        rig.sync().unwrap();
        Rig::open(&image.reboot()).unwrap().assert_holds(&model);
    }
}

#[test]
fn a_tablespace_whose_creation_was_cut_short_does_not_stop_the_open() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    let take = |disk: &SimulatedDisk| [(); 8].map(|()| disk.reboot());
    let create = || Space::create(&rig.store, SpaceId::FIRST_TABLE).and_then(|_| rig.sync()).unwrap();
    for image in at_every_call(&disk, take, create).into_iter().flatten() {
        Rig::open(&image).unwrap().assert_holds(&Model::new());
    }
}

#[test]
fn pages_past_four_gibibytes_survive_a_power_cut() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    rig.tree.space.skip_groups(&rig.store, 4).unwrap();
    let (mut model, value) = (rig.fill(0..100, 1000), noise(1, 100_000));
    let first = rig.write_blob(&value).unwrap();
    assert!(u64::from(first.0) << 14 > 1 << 32);
    rig.store.checkpoint().unwrap();
    model.extend(rig.fill(50..150, 900));
    rig.sync().unwrap();
    let rig = Rig::open(&disk.reboot()).unwrap();
    assert!(rig.contents().unwrap() == model && rig.read_blob(first, value.len()).unwrap() == value);
    assert!(rig.census().unwrap().1.contains(first));
    let size = rig.store.pool.files.get(SpaceId::SYSTEM).unwrap().size().unwrap();
    assert!(size > 1 << 32);
}

#[test]
fn a_tablespaces_mark_survives_beside_its_bits() {
    let disk = SimulatedDisk::new(1);
    let rig = Rig::open(&disk).unwrap();
    assert_eq!(rig.tree.space.mark(&rig.store, rig.tree.root).unwrap(), 0);
    rig.tree.space.set_mark(&rig.store, rig.tree.root, u64::MAX).unwrap();
    let (model, end) = (rig.fill(0..100, 1000), rig.store.log().end());
    rig.tree.space.set_mark(&rig.store, rig.tree.root, u64::MAX).unwrap();
    assert_eq!(rig.store.log().end(), end);
    rig.sync().unwrap();
    let rig = Rig::open(&disk.reboot()).unwrap();
    assert_eq!(rig.tree.space.mark(&rig.store, rig.tree.root).unwrap(), u64::MAX);
    rig.assert_holds(&model);
}

#[test]
fn replay_reports_its_progress_unless_there_is_nothing_to_do() {
    let disk = SimulatedDisk::new(1);
    let options = |disk| StoreOptions { pool: PoolSize::fixed(16 << 20), log_bytes: 16 << 20, ..Rig::options(disk) };
    let reports = |options| {
        let (store, Contents::Logged(frames)) = Store::open(&options, DIR.as_ref(), false).unwrap() else { panic!() };
        let mut reports = Vec::new();
        replay(&store, &frames, false, &mut |done, total| reports.push((done, total))).unwrap();
        reports
    };
    let rig = Rig::open_with(&options(&disk)).unwrap();
    rig.fill(0..2500, 1000);
    rig.sync().unwrap();
    let crashed = disk.reboot();
    let (done, totals): (Vec<_>, Vec<_>) = reports(options(&crashed)).into_iter().unzip();
    assert!(done.len() >= 4 && done[0] == 0 && done.is_sorted(), "{done:?}");
    assert!(totals.iter().all(|total| Some(total) == done.last()));
    rig.store.close().unwrap();
    assert_eq!(reports(options(&disk)), []);
}
