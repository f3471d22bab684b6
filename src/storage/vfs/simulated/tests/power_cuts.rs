use std::io::ErrorKind;

use super::*;
use crate::storage::vfs::tests::kind;

#[test]
fn a_write_tears_at_any_byte_and_harms_nothing_outside_its_range() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "f", b".....").write_at(b"abc", 1).unwrap();
    assert_outcomes(&disk, &["f=.....", "f=.a...", "f=.ab..", "f=.abc.", "f=..bc.", "f=...c."]);
}

#[test]
fn a_write_tears_into_any_subset_of_its_sectors() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "f", &[0; 1536]).write_at(&[1; 1300], 100).unwrap();
    let seen = outcomes(&disk, |image| bytes_of(image, "f"));
    for subset in 0..8u8 {
        let byte = |at: usize| u8::from((100..1400).contains(&at)) & subset >> (at / 512);
        assert!(seen.contains(&(0..1536).map(byte).collect::<Vec<_>>()), "subset {subset:03b}");
    }
}

#[test]
fn writes_are_lost_in_any_order() {
    let disk = SimulatedDisk::new(1);
    let (f, g) = (durable_file(&disk, "f", b".."), durable_file(&disk, "g", b"."));
    f.write_at(b"a", 0).unwrap();
    f.write_at(b"b", 1).unwrap();
    g.write_at(b"c", 0).unwrap();
    assert_eq!(outcomes(&disk, summary).len(), 8);
    g.sync().unwrap();
    assert_outcomes(&disk, &["f=.. g=c", "f=a. g=c", "f=.b g=c", "f=ab g=c"]);
}

#[test]
fn many_changes_are_sometimes_all_kept_and_sometimes_all_lost() {
    let disk = SimulatedDisk::new(1);
    for name in 0..40 {
        disk.create(name.to_string().as_ref()).unwrap().write_at(b"bytes", 0).unwrap();
    }
    let seen: BTreeSet<String> = (0..40).map(|_| summary(&disk.reboot())).collect();
    assert!(seen.contains("") && seen.contains(&summary(&disk)));
}

#[test]
fn growth_is_kept_or_lost_with_or_without_its_bytes() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"a");
    file.write_at(b"b", 1).unwrap();
    assert_outcomes(&disk, &["f=a", "f=a\0", "f=ab"]);
    file.sync().unwrap();
    file.allocate(2, 2).unwrap();
    assert_outcomes(&disk, &["f=ab", "f=ab\0", "f=ab\0\0"]);
}

#[test]
fn a_truncation_frees_space_at_once_and_is_lost_until_it_is_synced() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"abcd");
    file.truncate(2).unwrap();
    assert_eq!(disk.used(), 2);
    assert_outcomes(&disk, &["f=abcd", "f=ab"]);
    file.sync().unwrap();
    assert_outcomes(&disk, &["f=ab"]);
}

#[test]
fn emptying_a_file_is_lost_until_it_is_synced() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "f", b"old");
    let file = disk.create("f".as_ref()).unwrap();
    assert_outcomes(&disk, &["f=old", "f="]);
    file.sync().unwrap();
    assert_outcomes(&disk, &["f="]);
}

#[test]
fn names_are_lost_in_any_order_until_their_own_directory_is_synced() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "old", b"1");
    disk.create("new".as_ref()).unwrap().sync().unwrap();
    disk.remove("old".as_ref()).unwrap();
    assert_outcomes(&disk, &["", "new=", "old=1", "new= old=1"]);

    disk.create_dir("dir".as_ref()).unwrap();
    disk.sync_dir("dir".as_ref()).unwrap();
    assert_eq!(outcomes(&disk, |image| image.list(root()).unwrap()).len(), 4);
    disk.sync_dir(root()).unwrap();
    assert_eq!(Vec::from_iter(outcomes(&disk, |image| image.list(root()).unwrap())), [["dir", "new"]]);
}

#[test]
fn a_rename_is_kept_or_lost_whole_even_if_its_old_name_is_reused() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "a", b"1");
    durable_file(&disk, "b", b"2");
    disk.rename("a".as_ref(), "b".as_ref()).unwrap();
    assert_outcomes(&disk, &["a=1 b=2", "b=1"]);
    disk.create("a".as_ref()).unwrap();
    assert_outcomes(&disk, &["a=1 b=2", "b=1", "a= b=1"]);
}

#[test]
fn a_durable_rename_does_not_make_the_bytes_durable() {
    let disk = SimulatedDisk::new(1);
    disk.create("a".as_ref()).unwrap().write_at(b"1", 0).unwrap();
    disk.rename("a".as_ref(), "b".as_ref()).unwrap();
    disk.sync_dir(root()).unwrap();
    assert_outcomes(&disk, &["b=", "b=\0", "b=1"]);
}

#[test]
fn a_removed_file_does_not_come_back_over_a_directory() {
    let disk = SimulatedDisk::new(1);
    durable_file(&disk, "a", b"1");
    disk.remove("a".as_ref()).unwrap();
    disk.create_dir("a/b".as_ref()).unwrap();
    assert_eq!(Vec::from_iter(outcomes(&disk, |image| image.list(root()).unwrap())), [["a"]]);
}

#[test]
fn an_image_is_durable_unlocked_and_apart_from_its_source() {
    let disk = SimulatedDisk::new(1);
    let file = durable_file(&disk, "f", b"old");
    let _lock = disk.lock("f".as_ref()).unwrap();
    file.write_at(b"new", 0).unwrap();
    let image = disk.reboot();
    let found = summary(&image);
    file.write_at(b"end", 0).unwrap();
    assert_outcomes(&image, &[&found]);

    image.lock("f".as_ref()).unwrap();
    durable_file(&image, "f", b"other");
    assert_eq!(summary(&disk), "f=end");
    assert_eq!(kind(disk.lock("f".as_ref())), ErrorKind::WouldBlock);
}

#[test]
fn the_seed_decides_the_outcome() {
    let run = |seed| {
        let disk = SimulatedDisk::new(seed);
        durable_file(&disk, "f", &[b'.'; 100]).write_at(&[b'x'; 100], 0).unwrap();
        disk
    };
    let images = |seed| {
        let disk = run(seed);
        Vec::from_iter((0..50).map(|_| summary(&disk.reboot())))
    };
    assert_eq!(images(1), images(1));
    assert_ne!(images(1), images(2));
    for seed in 0..50 {
        assert_eq!(summary(&run(1).reboot_with(seed)), summary(&run(2).reboot_with(seed)));
    }
}

#[test]
fn a_restart_keeps_the_cache_but_makes_nothing_durable() {
    let disk = SimulatedDisk::new(1);
    let file = disk.create("f".as_ref()).unwrap();
    file.write_at(b"1", 0).unwrap();
    let _lock = disk.lock("f".as_ref()).unwrap();
    disk.cut_power();

    let next = disk.restart();
    next.lock("f".as_ref()).unwrap();
    assert_eq!(summary(&next), "f=1");
    assert_outcomes(&next, &["", "f=", "f=\0", "f=1"]);
    next.open("f".as_ref()).unwrap().sync().unwrap();
    next.sync_dir(root()).unwrap();
    assert_outcomes(&next, &["f=1"]);
}
