//! A hot set of half the pool outlasts work on ten times the pool.

use rowlock::{Alteration, IndexDef};

use super::*;
use crate::harness::reopener;

const HOT: u64 = POOL_PAGES / 2;
const LARGE: u64 = 10 * POOL_PAGES;

type Work = fn(&Db, &TableHandle);

const LONG_WORK: [(&str, Work); 10] = [
    ("a scan", |db, table| _ = drain(table.scan(&db.snapshot()))),
    ("a scan there and back", |db, table| {
        _ = [table.scan(&db.snapshot()), table.scan(&db.snapshot()).rev()].map(drain);
    }),
    ("a scattered index scan", |db, table| _ = drain(table.index("by_hash").unwrap().scan(&db.snapshot()))),
    ("an orderly index scan", |db, table| _ = drain(table.index("by_rank").unwrap().scan(&db.snapshot()).rev())),
    ("a locking scan", |db, table| _ = drain(table.scan(&db.begin().unwrap()).for_update())),
    ("a locking index scan", |db, table| {
        drain(table.index("by_rank").unwrap().scan(&db.begin().unwrap()).rev().for_share());
    }),
    ("a scan that writes elsewhere", |db, table| {
        let (tx, notes) = (db.begin().unwrap(), db.table("counters").unwrap());
        for (n, _) in table.scan(&tx).enumerate().step_by(ROWS_PER_LEAF as usize / 2) {
            notes.set(&tx, 0u64, "n", n as i64).unwrap();
        }
    }),
    ("a check", |db, _| _ = db.check().unwrap()),
    ("an index build", |db, _| {
        db.alter_table("large", Alteration::add_index(IndexDef::new("by_both", ["hash", "rank"]))).unwrap();
    }),
    ("an update of every row", |db, table| _ = db.write(|tx| table.scan(tx).update_all(|_| ())).unwrap()),
];

/// `warm` is given the hot table and the large one, in a pool that is empty.
fn assert_hot_set_survives(warm: impl Fn(&Db, &TableHandle, &TableHandle), long_work: &[(&str, Work)]) {
    let open = reopener(small());
    let db = open();
    _ = (load(&db, "hot", HOT), load(&db, "large", LARGE), crate::harness::counters_in(&db, 1));
    db.close().unwrap();
    for (name, work) in long_work {
        let db = open();
        let [hot, large] = ["hot", "large"].map(|name| db.table(name).unwrap());
        warm(&db, &hot, &large);
        assert!(reads_of(&db, || work(&db, &large)).pages >= LARGE - POOL_PAGES, "{name}");
        let misses = reads_of(&db, || visit(&hot, &db.snapshot(), 0..HOT)).pages;
        assert!(misses <= HOT / 20, "{misses} of {HOT} hot pages were gone after {name}");
        step_until_idle(&db).and_then(|()| db.close()).unwrap();
    }
}

#[test]
fn a_set_that_was_warmed_in_a_pool_with_room_survives_all_long_work() {
    assert_hot_set_survives(|db, hot, _| (0..2).for_each(|_| visit(hot, &db.snapshot(), 0..HOT)), &LONG_WORK);
}

#[test]
fn a_set_that_was_warmed_by_scans_survives() {
    assert_hot_set_survives(|db, hot, _| (0..3).for_each(|_| _ = drain(hot.scan(&db.snapshot()))), &LONG_WORK[..2]);
}

#[test]
fn a_set_that_took_over_from_an_earlier_one_survives() {
    let warm = |db: &Db, hot: &TableHandle, large: &TableHandle| {
        (0..2 * POOL_PAGES).for_each(|leaf| (0..3).for_each(|_| visit(large, &db.snapshot(), leaf..leaf + 1)));
        (0..12).for_each(|_| visit(hot, &db.snapshot(), 0..HOT));
    };
    assert_hot_set_survives(warm, &LONG_WORK[..5]);
}
