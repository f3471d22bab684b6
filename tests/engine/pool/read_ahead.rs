//! Reading ahead for scans, and overlapping the reads of lookups.

use super::*;

/// More than one parent has.
const LEAVES: u64 = 2000;
const ROWS: u64 = LEAVES * ROWS_PER_LEAF;

/// Gives what `work` reads when only the table's inner nodes are in the pool.
fn cold_table() -> (Db, TableHandle, impl Fn(&dyn Fn()) -> Reads) {
    let db = small().in_memory().unwrap();
    let table = load(&db, "t", LEAVES);
    (db.clone(), table.clone(), move |work: &dyn Fn()| {
        db.evict_pages().unwrap();
        (0..LEAVES).step_by(400).for_each(|leaf| visit(&table, &db.snapshot(), leaf..leaf + 1));
        reads_of(&db, work)
    })
}

#[test]
fn a_long_scan_asks_for_nearly_every_leaf_ahead_and_for_none_beyond_its_range() {
    let (db, table, reads) = cold_table();
    let plain = || table.scan(&db.snapshot());
    for range in [0..ROWS, ROWS / 4..ROWS / 4 * 3, 1000..1600] {
        for turn in [|scan| scan, Scan::rev] {
            let rows = range.end - range.start;
            let of_plain = reads(&|| assert_eq!(drain(turn(plain().range(range.clone()))), rows));
            let of_locking = reads(&|| {
                let tx = db.begin().unwrap();
                assert_eq!(drain(turn(table.scan(&tx).range(range.clone()).for_share())), rows);
            });
            for Reads { pages, ahead } in [of_plain, of_locking] {
                let leaves = rows / ROWS_PER_LEAF;
                assert!(
                    ahead + 6 + leaves / 50 >= leaves && ahead < pages.min(leaves),
                    "{ahead}, {pages} in {range:?}"
                );
            }
        }
    }
}

#[test]
fn a_short_scan_reads_nothing_ahead_and_a_longer_one_no_more_than_it_has_passed() {
    let (db, table, reads) = cold_table();
    for turn in [|scan| scan, Scan::rev] {
        let first = |leaves| {
            let scan = || turn(table.scan(&db.snapshot()).range(1000..ROWS - 1000));
            reads(&|| assert!(scan().nth((leaves * ROWS_PER_LEAF) as usize).is_some()))
        };
        assert_eq!(first(2).ahead, 0);
        assert!((10..=20).contains(&first(10).ahead));
    }
}

#[test]
fn neither_lookups_nor_seeks_nor_scans_of_the_pool_read_ahead() {
    let (db, table, reads) = cold_table();
    assert_eq!(reads(&|| visit(&table, &db.snapshot(), 1..100)), Reads { pages: 99, ahead: 0 });
    assert_eq!(reads_of(&db, || drain(table.scan(&db.snapshot()).range(..1400u64))), Reads { pages: 0, ahead: 0 });
    let tx = db.begin().unwrap();
    for lock in [|scan| scan, Scan::for_share] {
        let seek_about = || {
            let mut scan = lock(table.scan(&tx));
            for id in (0..ROWS).step_by(500) {
                scan.seek(id).unwrap();
                assert!(scan.next().is_some());
            }
        };
        assert_eq!(reads(&seek_about).ahead, 0);
    }
}

#[test]
fn get_many_and_an_index_scan_ask_for_their_rows_together() {
    let (db, table, reads) = cold_table();
    let keys: Vec<u64> = (0..96).map(|n| 100 + n * 307).collect();
    let many = reads(&|| assert!(table.get_many(&db.snapshot(), &keys).unwrap().iter().all(Option::is_some)));
    assert!(many.pages >= 90 && many.ahead == many.pages, "{many:?}");
    let by_hash = reads(&|| assert_eq!(drain(table.index("by_hash").unwrap().scan(&db.snapshot()).limit(160)), 160));
    assert!(by_hash.pages >= 140 && by_hash.ahead + 5 >= by_hash.pages, "{by_hash:?}");
}
