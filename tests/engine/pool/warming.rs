//! Warming the pool after a restart.

use std::path::Path;

use rowlock::vfs::{MemoryVfs, SimulatedDisk, Vfs};

use super::*;
use crate::harness::wait_until;

const LIST: &str = "db/hot-pages";
const LEAVES: u64 = 2000;
const HOT: Range<u64> = 1000..1100;

fn warming(vfs: &(impl Vfs + Clone)) -> Builder {
    small().warm_pool(true).vfs(vfs.clone())
}

/// A database whose pool has a hot set, and has since been scanned through.
fn used(vfs: &(impl Vfs + Clone)) -> Db {
    let db = warming(vfs).open_or_create("db").unwrap();
    let table = load(&db, "t", LEAVES);
    (0..2).for_each(|_| visit(&table, &db.snapshot(), HOT));
    drain(table.scan(&db.snapshot()));
    db
}

fn hot_misses(db: &Db) -> u64 {
    reads_of(db, || visit(&db.table("t").unwrap(), &db.snapshot(), HOT)).pages
}

fn hot_misses_once_idle(builder: Builder) -> u64 {
    let db = builder.open("db").unwrap();
    step_until_idle(&db).unwrap();
    hot_misses(&db)
}

#[test]
fn the_hot_pages_come_back_after_closing_even_to_a_smaller_pool() {
    let vfs = MemoryVfs::new();
    used(&vfs).close().unwrap();
    assert!(hot_misses_once_idle(warming(&vfs).warm_pool(false)) >= 100);
    assert_eq!(hot_misses_once_idle(warming(&vfs)), 0);
    assert_eq!(hot_misses_once_idle(warming(&vfs).pool_size(POOL_BYTES * 5 / 8)), 0);
}

#[test]
fn they_come_back_hot_enough_to_outlast_a_scan() {
    let vfs = MemoryVfs::new();
    used(&vfs).close().unwrap();
    let db = warming(&vfs).open("db").unwrap();
    step_until_idle(&db).unwrap();
    drain(db.table("t").unwrap().scan(&db.snapshot()));
    assert_eq!(hot_misses(&db), 0);
}

#[test]
fn they_come_back_after_a_kill() {
    let disk = SimulatedDisk::new(1);
    let db = used(&disk);
    step_until_idle(&db).unwrap();
    assert_eq!(hot_misses_once_idle(warming(&disk.restart())), 0);
}

#[test]
fn threads_keep_the_list_and_load_from_it() {
    let disk = SimulatedDisk::new(1);
    let db = warming(&disk).background_threads(true).pool_size(4 * POOL_BYTES).open_or_create("db").unwrap();
    visit(&load(&db, "t", LEAVES), &db.snapshot(), HOT.start..HOT.start + 300);
    wait_until("the list is written", || disk.open(Path::new(LIST)).is_ok_and(|list| list.size().unwrap() > 4096));
    let db = warming(&disk.restart()).background_threads(true).open("db").unwrap();
    wait_until("the pool is warm", || db.stats().pool.pages > 200);
}

#[test]
fn opening_reads_none_and_a_brief_run_keeps_the_list() {
    let vfs = MemoryVfs::new();
    used(&vfs).close().unwrap();
    for steps in 0..3 {
        let db = warming(&vfs).open("db").unwrap();
        assert!(db.stats().pool.pages < 50);
        (0..steps).for_each(|_| _ = db.step().unwrap());
        visit(&db.table("t").unwrap(), &db.snapshot(), 0..200);
    }
    assert_eq!(hot_misses_once_idle(warming(&vfs)), 0);
}

#[test]
fn a_missing_or_damaged_list_leaves_the_pool_cold_and_is_replaced() {
    let disk = SimulatedDisk::new(1);
    used(&disk).close().unwrap();
    let damages: [fn(&SimulatedDisk) -> std::io::Result<()>; 6] = [
        |disk| disk.remove(Path::new(LIST)),
        |disk| disk.open(Path::new(LIST))?.truncate(0),
        |disk| disk.open(Path::new(LIST))?.truncate(4500),
        |disk| disk.open(Path::new(LIST))?.write_at(b"header", 30),
        |disk| disk.open(Path::new(LIST))?.write_at(&[0xFF; 4], 4104),
        |disk| disk.open(Path::new(LIST))?.write_at(b"pages", 4200),
    ];
    for damage in damages {
        let disk = disk.restart();
        damage(&disk).unwrap();
        let db = warming(&disk).open("db").unwrap();
        step_until_idle(&db).unwrap();
        assert!(hot_misses(&db) >= 100);
        visit(&db.table("t").unwrap(), &db.snapshot(), 0..50);
        db.close().unwrap();
        assert_eq!(hot_misses_once_idle(warming(&disk)), 0);
    }
}

#[test]
fn a_stale_list_brings_in_no_page_that_has_been_freed() {
    let disk = SimulatedDisk::new(1);
    used(&disk).close().unwrap();
    let db = warming(&disk).warm_pool(false).open("db").unwrap();
    let table = db.table("t").unwrap();
    db.write(|tx| table.scan(tx).range(ROWS_PER_LEAF * 50..).delete_all()).unwrap();
    step_until_idle(&db).and_then(|()| db.close()).unwrap();

    let [without, with] = [false, true].map(|is_on| {
        let db = warming(&disk.restart()).warm_pool(is_on).open("db").unwrap();
        let reads = reads_of(&db, || step_until_idle(&db).unwrap());
        assert_eq!(db.check().unwrap().rows, ROWS_PER_LEAF * 50);
        reads.pages
    });
    assert!(with < without + 10, "{with} against {without}");
}

#[test]
fn a_table_can_be_dropped_while_it_is_being_warmed() {
    let vfs = MemoryVfs::new();
    used(&vfs).close().unwrap();
    let db = warming(&vfs).open("db").unwrap();
    (0..2).for_each(|_| assert!(db.step().unwrap()));
    db.drop_table("t").unwrap();
    step_until_idle(&db).unwrap();
    assert!(db.stats().pool.pages < 100);
    db.check().unwrap();
}

#[test]
fn a_small_database_keeps_no_list() {
    let vfs = MemoryVfs::new();
    warming(&vfs).open_or_create("db").unwrap().close().unwrap();
    assert!(vfs.open(Path::new(LIST)).is_err());
}
