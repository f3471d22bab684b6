//! Indexes that are built, and tables that are copied, while others write.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use rowlock::{
    Alteration, BuildOptions, Db, Durability, Error, IndexDef, Isolation, Result, TableDef, TableHandle, Task, Txn,
    Type, limits,
};

use crate::harness::*;
use crate::schema::fixture::when;

fn by_n() -> IndexDef {
    IndexDef::new("by_n", ["n"])
}

/// The table `counters`, in which each row's `n` is its id.
fn numbered(rows: u64) -> (Db, TableHandle) {
    let (db, table) = counters(0);
    db.write(|tx| table.load(tx, (0..rows).map(|id| (id, id)))).unwrap();
    (db, table)
}

/// Builds `index`, while another transaction commits `work`, and purge runs, after the build has taken its view.
fn build_around(db: &Db, index: IndexDef, work: fn(&TableHandle, &Txn) -> Result<()>) -> Result<()> {
    let other = db.clone();
    let options = when(Task::Read, move || {
        other.write(|tx| work(&tx.table("counters")?, tx)).unwrap();
        other.purge().unwrap();
    });
    db.alter_table_with("counters", Alteration::add_index(index), &options)
}

fn in_order_of_n(db: &Db, table: &TableHandle) -> Vec<u64> {
    ids(table.index("by_n").unwrap().scan(&db.snapshot()))
}

#[test]
fn a_build_catches_up_with_what_changed_after_its_view() {
    let (db, table) = numbered(5);
    build_around(&db, by_n(), |table, tx| {
        table.delete(tx, 1)?;
        table.set(tx, 0, "n", 10)?;
        table.set(tx, 2, "id", 7)?;
        table.insert(tx, (8, -1))?;
        table.insert(tx, (9, -2))?;
        table.delete(tx, 9).map(drop)
    })
    .unwrap();
    assert_eq!(in_order_of_n(&db, &table), [8, 7, 3, 4, 0]);
    check_clean(&db);
}

#[test]
fn a_duplicate_that_is_gone_by_the_end_does_not_fail_a_build() {
    let (db, table) = counters(2);
    build_around(&db, by_n().unique(), |table, tx| table.set(tx, 0, "n", 1)).unwrap();
    assert_eq!(in_order_of_n(&db, &table), [1, 0]);
}

#[test]
fn values_that_change_hands_during_a_build_are_no_duplicates() {
    let (db, table) = numbered(3000);
    build_around(&db, by_n().unique(), |table, tx| (0..3000).try_for_each(|id| table.set(tx, id, "n", 2999 - id)))
        .unwrap();
    assert!(in_order_of_n(&db, &table).into_iter().eq((0..3000).rev()));
}

#[test]
fn a_duplicate_that_arrives_during_a_build_fails_it() {
    let (db, table) = numbered(5);
    let built = build_around(&db, by_n().unique(), |table, tx| table.insert(tx, (9, 3)));
    assert_fails!(built, Error::Duplicate { .. }, "(3)", "by_n");
    assert_fails!(table.index("by_n"), Error::NoSuchIndex { .. });
    check_clean(&db);
}

#[test]
fn a_build_waits_for_an_open_writer_without_holding_up_the_others() {
    for commits in [true, false] {
        let (db, table) = numbered(3);
        let long = db.begin().unwrap();
        table.set(&long, 0, "n", 5).unwrap();
        thread::scope(|scope| {
            let build = blocked(scope, &db, || db.alter_table("counters", Alteration::add_index(by_n())));
            // It would time out if the build kept its place in the queue.
            db.write(|tx| table.set(tx, 1, "n", 4)).unwrap();
            assert!(!build.is_finished());
            if commits { long.commit() } else { long.rollback() }.unwrap();
            build.join().unwrap().unwrap();
        });
        assert_eq!(in_order_of_n(&db, &table), if commits { [2, 1, 0] } else { [0, 2, 1] });
        check_clean(&db);
    }
}

#[test]
fn a_builder_whose_view_is_too_old_for_its_own_index_is_told_so() {
    let (db, table) = numbered(3);
    for is_overtaken in [false, true] {
        let tx = db.begin().unwrap();
        assert_eq!(counter(&table, &tx, 0), Some(0));
        if is_overtaken {
            db.write(|other| table.delete(other, 2)).unwrap();
        }
        tx.alter_table("counters", Alteration::add_index(by_n())).unwrap();
        match table.index("by_n").unwrap().scan(&tx).count() {
            counted if is_overtaken => assert_fails!(counted, Error::SchemaChanged { .. }),
            counted => assert_eq!(counted.unwrap(), 3),
        }
    }
}

/// One transaction of a few random changes, of which some are undone.
fn churn(db: &Db, table: &TableHandle, rng: &mut fastrand::Rng, rows: u64) {
    let levels = [Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable];
    let tx = db.begin_with(levels[rng.usize(..3)]).unwrap();
    let changed = (0..rng.usize(1..5)).try_for_each(|_| {
        let (id, n) = (rng.u64(..rows), rng.i64(..));
        tx.savepoint("before")?;
        match rng.u8(..4) {
            0 => table.delete(&tx, id).map(drop),
            1 => table.scan(&tx).range(id..id + 3).update_all(|row| row[1] = rng.i64(..).into()).map(drop),
            _ => table.upsert(&tx, (id, n)),
        }?;
        if rng.u8(..8) == 0 { tx.rollback_to("before") } else { Ok(()) }
    });
    match changed.and_then(|()| if rng.u8(..8) == 0 { tx.rollback() } else { tx.commit() }) {
        Err(error) if !error.is_retryable() => panic!("{error}"),
        _ => {}
    }
}

#[test]
fn indexes_built_under_many_writers_agree_with_their_table() {
    const ROWS: u64 = 40_000;
    for def in [TableDef::new("t"), TableDef::new("t").temporary()] {
        let db = stepped().background_threads(true).durability(Durability::Lazy).in_memory().unwrap();
        let table = db.create_table(def.column("id", Type::U64).column("n", Type::I64).primary_key(["id"])).unwrap();
        db.write(|tx| table.load(tx, (0..ROWS).map(|id| (id, id)))).unwrap();
        let (is_done, transactions) = (AtomicBool::new(false), AtomicU64::new(0));
        let options = BuildOptions::new().sort_memory(limits::MIN_SORT_BYTES);
        let alter = |alteration| {
            let seen = transactions.load(SeqCst);
            wait_until("the writers write", || transactions.load(SeqCst) > seen + 20);
            db.alter_table_with("t", alteration, &options)
        };
        on_threads(5, |thread| {
            let mut rng = fastrand::Rng::with_seed(thread);
            if thread == 0 {
                let added = [by_n(), IndexDef::new("unique", ["n"]).unique(), IndexDef::new("both", ["n", "id"])];
                let altered = added
                    .map(Alteration::add_index)
                    .into_iter()
                    .chain([Alteration::drop_index("by_n")])
                    .try_for_each(alter);
                is_done.store(true, SeqCst);
                altered.unwrap();
            }
            while !is_done.load(SeqCst) {
                churn(&db, &table, &mut rng, ROWS);
                transactions.fetch_add(1, SeqCst);
            }
        });
        check_clean(&db);
        let snapshot = db.snapshot();
        assert_eq!(
            table.index("unique").unwrap().scan(&snapshot).count().unwrap(),
            table.scan(&snapshot).count().unwrap()
        );
    }
}

#[test]
fn no_transfer_is_lost_while_a_table_is_shrunk_and_moved() {
    const ROWS: u64 = 10_000;
    let db = stepped().background_threads(true).durability(Durability::Lazy).in_memory().unwrap();
    let def = TableDef::new("t").column("id", Type::U64).column("n", Type::I64).column("memo", Type::BYTES);
    let table = db.create_table(def.primary_key(["id"]).with_index(by_n())).unwrap();
    db.write(|tx| tx.create_tablespace("shared").and_then(|()| table.load(tx, (0..ROWS).map(|id| (id, 0, [0; 0])))))
        .unwrap();
    let (is_done, transfers) = (AtomicBool::new(false), AtomicU64::new(0));
    let add = |tx: &Txn, id: u64, amount: i64| {
        let n: i64 = table.get(tx, id)?.unwrap().get("n")?;
        table.update(tx, (id, n + amount, noise(id, if id.is_multiple_of(50) { 20_000 } else { 9 })))
    };
    on_threads(4, |thread| {
        let mut rng = fastrand::Rng::with_seed(thread);
        if thread == 0 {
            let moves = [Alteration::move_to_tablespace("shared"), Alteration::move_to_own_files()];
            let copied = moves.into_iter().try_for_each(|alteration| {
                let seen = transfers.load(SeqCst);
                wait_until("the writers write", || transfers.load(SeqCst) > seen + 20);
                db.shrink_table("t").and_then(|()| db.alter_table("t", alteration))
            });
            is_done.store(true, SeqCst);
            copied.unwrap();
        }
        while !is_done.load(SeqCst) {
            let (from, to) = (rng.u64(..ROWS), rng.u64(..ROWS));
            db.write(|tx| add(tx, from, -1).and_then(|()| add(tx, to, 2))).unwrap();
            transfers.fetch_add(1, SeqCst);
        }
    });
    check_clean(&db);
    let sum: i64 = table.scan(&db.snapshot()).map(|row| row.unwrap().get::<i64>("n").unwrap()).sum();
    assert_eq!(sum as u64, transfers.into_inner());
}
