//! Changing the pool's size while it is in use.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rowlock::vfs::{CallKind, SimulatedDisk};
use rowlock::{Error, limits};

use super::*;
use crate::harness::{assert_fails, on_threads};

const MAX_BYTES: usize = 8 * POOL_BYTES;

#[test]
fn a_pool_holds_more_after_growing_and_less_after_shrinking() {
    let db = small().max_pool_size(MAX_BYTES).in_memory().unwrap();
    let table = load(&db, "t", 1000);
    let misses_of_a_repeat = || [(); 2].map(|()| reads_of(&db, || visit(&table, &db.snapshot(), 0..1000)).pages)[1];
    for _ in 0..2 {
        assert!(misses_of_a_repeat() > 700);
        db.resize_pool(MAX_BYTES).unwrap();
        assert_eq!(misses_of_a_repeat(), 0);
        db.write(|tx| (0..1000).try_for_each(|leaf| table.set(tx, leaf * ROWS_PER_LEAF, "hash", 7u32))).unwrap();
        db.resize_pool(POOL_BYTES).unwrap();
        let pool = db.stats().pool;
        assert!(pool.capacity_pages == POOL_PAGES && pool.pages <= POOL_PAGES, "{pool:?}");
    }
    assert_eq!(table.index("by_hash").unwrap().scan(&db.snapshot()).prefix(7u32).count().unwrap(), 1000);
    db.check().unwrap();
}

#[test]
fn a_size_out_of_bounds_changes_nothing() {
    let db = small().max_pool_size(MAX_BYTES).in_memory().unwrap();
    assert_fails!(db.resize_pool(limits::MIN_POOL_BYTES - 1), Error::Misuse { .. }, "at least");
    assert_fails!(db.resize_pool(MAX_BYTES + 1), Error::Limit { .. }, "max_pool_size");
    assert_eq!(db.stats().pool.capacity_pages, POOL_PAGES);
    db.close().unwrap();
    assert_fails!(db.resize_pool(POOL_BYTES), Error::Closed);
}

#[test]
fn a_pool_opens_though_the_room_to_grow_is_refused() {
    let db = small().max_pool_size(usize::MAX / 2).in_memory().unwrap();
    assert_fails!(db.resize_pool(POOL_BYTES + 1), Error::Limit { .. });
}

#[test]
fn a_shrink_that_cannot_write_fails_and_loses_nothing() {
    let disk = SimulatedDisk::new(1);
    let db = small().pool_size(MAX_BYTES).vfs(disk.clone()).open_or_create("db").unwrap();
    let table = load(&db, "t", 600);
    db.write(|tx| (0..600).try_for_each(|leaf| table.set(tx, leaf * ROWS_PER_LEAF, "hash", 7u32))).unwrap();
    disk.fail_next(CallKind::Write, |path| path.ends_with("doublewrite"));
    assert!(db.resize_pool(POOL_BYTES).is_err());
    let db = small().vfs(disk.reboot()).open("db").unwrap();
    assert_eq!(
        db.table("t").unwrap().index("by_hash").unwrap().scan(&db.snapshot()).prefix(7u32).count().unwrap(),
        600
    );
}

#[test]
fn readers_and_a_crowd_of_writers_go_on_through_resizes() {
    const ROWS: u64 = 600 * ROWS_PER_LEAF;
    let db = small().background_threads(true).max_pool_size(MAX_BYTES).in_memory().unwrap();
    let (table, resizes, added) = (load(&db, "t", 600), AtomicU64::new(0), AtomicU64::new(0));
    on_threads(24, |thread| {
        let mut rng = fastrand::Rng::with_seed(thread);
        while resizes.load(Relaxed) < 30 {
            if thread < 2 {
                drain(table.scan(&db.snapshot()));
                db.resize_pool([limits::MIN_POOL_BYTES, rng.usize(POOL_BYTES..MAX_BYTES)][rng.usize(..2)]).unwrap();
                resizes.fetch_add(1, Relaxed);
                continue;
            }
            let id = rng.u64(..ROWS);
            assert_eq!(drain(table.scan(&db.snapshot()).range(id..).limit(1)), 1);
            db.write(|tx| table.set(tx, id, "rank", table.get(tx, id)?.unwrap().get::<u64>("rank")? + 1)).unwrap();
            added.fetch_add(1, Relaxed);
            std::thread::yield_now();
        }
    });
    let ranks: u64 = table.scan(&db.snapshot()).map(|row| row.unwrap().get::<u64>("rank").unwrap()).sum();
    assert_eq!(ranks, (0..ROWS).sum::<u64>() + added.load(Relaxed));
    db.check().unwrap();
}
