use proptest::prelude::*;

use super::*;
use crate::storage::vfs::MemoryVfs;
use crate::storage::vfs::simulated::extents::Extents;
use crate::storage::vfs::tests::{runner, write_model};

#[test]
fn every_byte_after_a_cut_is_the_synced_one_or_was_written_since() {
    let steps = prop::collection::vec((0..5, 0..6000usize, 1..3000usize), 1..20);
    let check = |(seed, steps): (u64, Vec<(i32, usize, usize)>)| {
        let disk = SimulatedDisk::new(seed);
        let file = durable_file(&disk, "f", b"");
        let (mut cached, mut synced, mut since) = (Vec::new(), Vec::new(), Vec::new());
        for (mark, (action, offset, len)) in (1..).zip(steps) {
            if action == 0 {
                file.sync().unwrap();
                (synced, since) = (cached.clone(), Vec::new());
            } else if action == 1 {
                file.allocate(offset as u64, len as u64).unwrap();
                cached.resize(cached.len().max(offset + len), 0);
            } else {
                file.write_at(&vec![mark; len], offset as u64).unwrap();
                write_model(&mut cached, &vec![mark; len], offset);
                since.push((mark, offset..offset + len));
            }
            let left = bytes_of(&disk.reboot(), "f");
            assert!((synced.len()..=cached.len()).contains(&left.len()));
            for (at, byte) in left.into_iter().enumerate() {
                let written = || since.iter().any(|(mark, range)| *mark == byte && range.contains(&at));
                assert!(byte == synced.get(at).copied().unwrap_or(0) || written(), "byte {at}");
            }
        }
        Ok(())
    };
    runner(200).run(&(any::<u64>(), steps), check).unwrap();
}

#[test]
fn every_name_after_a_cut_leads_where_it_has_led_since_the_last_sync() {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    let steps = prop::collection::vec((0..6, 0..4usize, 0..4usize), 1..30);
    let check = |(seed, steps): (u64, Vec<(i32, usize, usize)>)| {
        let (disk, model) = (SimulatedDisk::new(seed), MemoryVfs::new());
        let mut since_sync = vec![BTreeMap::new()];
        for (mark, (action, name, other)) in (0u8..).zip(steps) {
            let (name, other) = (Path::new(NAMES[name]), Path::new(NAMES[other]));
            let step = |vfs: &dyn Vfs| match action {
                0 => vfs.sync_dir(root()),
                1 => vfs.remove(name),
                2 | 3 if vfs.open(name).is_err() => vfs.create(name)?.write_at(&[mark], 0).and(vfs.open(name)?.sync()),
                _ => vfs.rename(name, other),
            };
            assert_eq!(step(&disk).is_ok(), step(&model).is_ok());
            assert_eq!(files_of(&disk), files_of(&model));
            if action == 0 {
                since_sync.clear();
            }
            since_sync.push(files_of(&model));

            let left = files_of(&disk.reboot());
            assert!(NAMES.iter().all(|&name| since_sync.iter().any(|files| files.get(name) == left.get(name))));
            assert_eq!(BTreeSet::from_iter(left.values()).len(), left.len(), "a file has two names");
        }
        Ok(())
    };
    runner(300).run(&(any::<u64>(), steps), check).unwrap();
}

#[test]
fn extents_match_a_set_of_offsets() {
    let steps = prop::collection::vec((0..5, 0..60u64, 0..20u64, 0..10usize), 1..20);
    let check = |steps: Vec<(i32, u64, u64, usize)>| {
        let (mut extents, mut model) = (Extents::default(), BTreeSet::new());
        for (action, start, len, room) in steps {
            let range = start..start + len;
            let reach = range.clone().filter(|at| !model.contains(at)).nth(room).unwrap_or(range.end);
            assert_eq!(extents.reach(range.clone(), room as u64), reach);
            if action == 0 {
                extents.truncate(start);
                model.retain(|&at| at < start);
            } else {
                extents.insert(range.clone());
                model.extend(range);
            }
            assert_eq!(extents.total(), model.len() as u64);
        }
        Ok(())
    };
    runner(300).run(&steps, check).unwrap();
}
