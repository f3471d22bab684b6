//! The typed layer beside the run-time one, on the same table. Each pair of benchmarks ends with the same values.
//!
//! `cargo bench --bench typed`

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Bencher, Criterion, criterion_group, criterion_main};
use rowlock::RowRef;
use rowlock::prelude::*;

const ROWS: u64 = 100_000;
/// The rows of one scan, and the most inserts of one transaction.
const BATCH: usize = 100;

#[derive(Table, Default)]
struct Item {
    #[key]
    id: u64,
    #[index]
    rank: u64,
    stock: Option<u32>,
    name: String,
}

fn item(id: u64) -> Item {
    Item { id, rank: id.reverse_bits(), stock: Some(7), name: "n".repeat(100) }
}

/// What a program would write by hand.
#[inline(always)]
fn item_from(row: RowRef<'_>) -> Result<Item> {
    Ok(Item { id: row.get(0)?, rank: row.get(1)?, stock: row.get(2)?, name: row.get(3)? })
}

criterion_main!(benches);
criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = reads, inserts
}

fn loaded() -> Db {
    let db = Db::builder().table::<Item>().in_memory().unwrap();
    db.write(|tx| tx.load((0..ROWS).map(item))).unwrap();
    db
}

fn pair(criterion: &mut Criterion, name: &str, run_time: impl FnMut(&mut Bencher), typed: impl FnMut(&mut Bencher)) {
    criterion.benchmark_group(name).bench_function("run_time", run_time).bench_function("typed", typed);
}

fn timed<T>(mut call: impl FnMut() -> Result<T>) -> impl FnMut(&mut Bencher) {
    move |bencher| bencher.iter(|| call().unwrap())
}

fn reads(criterion: &mut Criterion) {
    let (db, last) = (loaded(), Cell::new(0));
    let (snapshot, table) = (db.snapshot(), db.table_of::<Item>());
    let by_rank = table.index("rank").unwrap();
    let next_id = || last.replace((last.get() + 7919) % (ROWS - BATCH as u64));
    let (mut row, mut reused) = (table.new_row(), [Item::default(), Item::default()]);
    let [by_hand, derived] = &mut reused;

    pair(
        criterion,
        "get",
        timed(|| item_from(table.get(&snapshot, next_id())?.unwrap().as_ref())),
        timed(|| Ok(snapshot.get::<Item>(next_id())?.unwrap())),
    );
    pair(
        criterion,
        "get_into",
        timed(|| {
            assert!(table.get_into(&snapshot, next_id(), &mut row)?);
            (by_hand.id, by_hand.rank, by_hand.stock) = (row.get(0)?, row.get(1)?, row.get(2)?);
            row.get::<&str>(3)?.clone_into(&mut by_hand.name);
            Ok(black_box(&by_hand).id)
        }),
        timed(|| {
            assert!(snapshot.get_into(next_id(), derived)?);
            Ok(black_box(&derived).id)
        }),
    );
    pair(
        criterion,
        "index_get",
        timed(|| item_from(by_rank.get(&snapshot, next_id().reverse_bits())?.unwrap().as_ref())),
        timed(|| Ok(snapshot.get_by(Item::RANK, next_id().reverse_bits())?.unwrap())),
    );
    pair(
        criterion,
        "scan_100",
        timed(|| {
            let mut scan = table.scan(&snapshot).range(next_id()..).limit(BATCH);
            while let Some(row) = scan.next_ref()? {
                black_box(item_from(row)?);
            }
            Ok(())
        }),
        timed(|| snapshot.scan(Item::ID).range(next_id()..).limit(BATCH).try_for_each(|item| Ok(_ = black_box(item?)))),
    );
    pair(
        criterion,
        "lending_scan_100",
        timed(|| {
            let mut scan = table.scan(&snapshot).range(next_id()..).limit(BATCH);
            while let Some(row) = scan.next_ref()? {
                black_box((row.get::<u64>(1)?, row.get::<&str>(3)?));
            }
            Ok(())
        }),
        timed(|| {
            let mut scan = snapshot.scan(Item::ID).range(next_id()..).limit(BATCH);
            while let Some(row) = scan.next_ref()? {
                black_box((row.get(Item::RANK)?, row.get_ref(Item::NAME)?));
            }
            Ok(())
        }),
    );
}

fn inserts(criterion: &mut Criterion) {
    let db = loaded();
    let table = db.table_of::<Item>();
    pair(
        criterion,
        "insert",
        |bencher| time_inserts(bencher, &db, |tx, it| table.insert(tx, (it.id, it.rank, it.stock, &it.name))),
        |bencher| time_inserts(bencher, &db, |tx, it| tx.insert(it)),
    );
}

/// Each batch is rolled back, off the clock, so that the table keeps its size.
fn time_inserts<T>(bencher: &mut Bencher, db: &Db, insert: impl Fn(&Txn, &Item) -> Result<T>) {
    let items = Vec::from_iter((ROWS..).take(BATCH).map(item));
    bencher.iter_custom(|count| {
        let batch = |done: u64| {
            let (tx, start) = (db.begin().unwrap(), Instant::now());
            items.iter().take((count - done) as usize).for_each(|item| _ = black_box(insert(&tx, item).unwrap()));
            start.elapsed()
        };
        (0..count).step_by(BATCH).map(batch).sum()
    });
}
