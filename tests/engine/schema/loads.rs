//! Bulk load.

use rowlock::{Alteration, BuildOptions, ColumnDef, Error, Isolation, TableDef, Type, Value};

use super::fixture::*;
use crate::crashes::model::{in_case, open};
use crate::harness::{assert_fails, check_clean, ids, would_wait};

/// Some of these rows are longer than a page.
fn long_note(id: u32) -> Vec<Value> {
    row![id, id % 10, format!("{id:04}").repeat(if id % 500 == 7 { 10_000 } else { 120 })]
}

#[test]
fn rows_are_loaded_in_any_order_and_in_little_memory() {
    const ROWS: u32 = 3000;
    type Order = fn(u32) -> u32;
    let orders: [(_, Order); 4] = [
        ("sorted", |i| i),
        ("reversed", |i| ROWS - 1 - i),
        ("shuffled", |i| i * 1237 % ROWS),
        ("sorted but for the last", |i| (i + 1) % ROWS),
    ];
    for (name, order) in orders {
        in_case(name, || {
            let (disk, db, table) = notes(0);
            let (has_spilled, logged) = (watch_for_temporary_file(&disk), db.stats().log.bytes);
            let load = |tx: &_| load_with(&table, tx, &least_memory(), (0..ROWS).map(order).map(long_note));
            assert_eq!(db.write(load).unwrap(), u64::from(ROWS));
            assert_eq!(has_spilled(), name != "sorted");
            assert!(db.stats().log.bytes - logged < 20_000, "the rows were logged");

            let disk = disk.reboot();
            let db = open(&disk).unwrap();
            assert!(values(db.table("notes").unwrap().scan(&db.snapshot())).into_iter().eq((0..ROWS).map(long_note)));
            assert_tidy(&disk, &db);
        });
    }
}

#[test]
fn loaded_rows_are_written_like_any_others() {
    let (disk, db, table) = notes(0);
    let tx = db.begin().unwrap();
    table.load(&tx, (0..1000).map(|id| long_note(2 * id + 1))).unwrap();
    tx.savepoint("loaded").and_then(|()| table.scan(&tx).delete_all()).and_then(|_| tx.rollback_to("loaded")).unwrap();
    table.set(&tx, 7, "n", 0).and_then(|()| tx.commit()).unwrap();
    insert_all(&db, &table, (0..1000).map(|id| long_note(2 * id)));
    assert_eq!(db.write(|tx| table.scan(tx).range(100..).delete_all()).unwrap(), 1900);
    assert_eq!(ids(table.index("by_n").unwrap().scan(&db.snapshot()).limit(3)), [0, 7, 10]);
    assert_tidy(&disk, &db);
}

#[test]
fn rows_too_wide_for_a_page_are_loaded() {
    let (disk, db) = fresh();
    let def = (0..900).fold(TableDef::new("wide"), |def, i| def.column(format!("c{i}"), Type::TEXT));
    let table = db.create_table(def.primary_key(["c0"])).unwrap();
    let wide = |id: u32| vec![Value::from(format!("{id:014}")); 900];
    db.write(|tx| table.load(tx, [1, 2, 0].map(wide))).unwrap();
    db.alter_table("wide", Alteration::drop_column("c899")).unwrap();
    assert!(values(table.scan(&db.snapshot())) == [0, 1, 2].map(|id| wide(id)[..899].to_vec()));
    assert_tidy(&disk, &db);
}

#[test]
fn a_bad_row_fails_the_whole_load_and_nothing_else() {
    // The table is built if it is empty, and otherwise takes inserts.
    for rows in [0, 1] {
        let (disk, db, table) = notes(rows);
        db.alter_table("notes", add_by_text()).unwrap();
        let (other, tx) = (notes_in(&db, "other", 0), db.begin().unwrap());
        other.insert(&tx, note(0)).unwrap();
        let load =
            |last: (u32, u32, &str)| table.load(&tx, (1..100).map(note).chain([(last.0, last.1, last.2.into())]));
        assert_fails!(load((99, 0, "")), Error::Duplicate { .. }, "primary", "99");
        assert_fails!(load((50, 0, "")), Error::Duplicate { .. }, "primary", "50");
        assert_fails!(load((100, 0, "note 50")), Error::Duplicate { .. }, "by_text", "note 50");
        assert_fails!(load((100, 70_000, "")), Error::InvalidValue { .. });
        assert_fails!(load((100, 0, &"x".repeat(5000))), Error::Limit { .. });
        assert_fails!(table.load(&tx, [(1, 2)]), Error::ColumnCount { .. });
        assert_eq!(table.scan(&tx).count().unwrap(), u64::from(rows));
        assert_eq!(load((100, 0, "")).unwrap(), 100);
        tx.commit().unwrap();
        assert_eq!(db.check().unwrap().rows, u64::from(rows) + 101);
        assert_tidy(&disk, &db);
    }
}

#[test]
fn a_loader_that_has_failed_or_is_dropped_adds_nothing() {
    for rows in [0, 1] {
        let (disk, db, table) = notes(rows);
        let tx = db.begin().unwrap();
        let mut loader = table.loader(&tx, &BuildOptions::new()).unwrap();
        (1..100).try_for_each(|id| loader.push(long_note(id))).unwrap();
        drop(loader);
        let mut loader = table.loader(&tx, &BuildOptions::new()).unwrap();
        loader.push(note(1)).unwrap();
        assert_fails!(loader.push(("two", 2, "")), Error::InvalidValue { .. });
        assert_fails!(loader.push(note(3)), Error::InvalidValue { .. });
        assert_fails!(loader.finish(), Error::InvalidValue { .. });
        tx.commit().unwrap();
        assert_eq!(table.scan(&db.snapshot()).count().unwrap(), u64::from(rows));
        assert_tidy(&disk, &db);
    }
}

#[test]
fn a_load_locks_only_an_empty_table_whole() {
    for (rows, waits) in [(0, true), (1, false)] {
        let (_disk, db, table) = notes(rows);
        let tx = db.begin().unwrap();
        table.load(&tx, [note(5), note(4)]).unwrap();
        assert_eq!(would_wait(&db, |tx| table.insert(tx, note(9))), waits);
        tx.commit().unwrap();
        assert_eq!(ids(table.scan(&db.snapshot()).range(1..)), [4, 5]);
    }
}

#[test]
fn a_load_waits_for_an_uncommitted_row() {
    let (_disk, db, table) = notes(0);
    let tx = db.begin().unwrap();
    table.insert(&tx, note(0)).unwrap();
    assert!(would_wait(&db, |tx| table.load(tx, [note(1)])));
}

#[test]
fn rows_can_come_from_a_scan_of_the_same_transaction() {
    for isolation in [Isolation::ReadCommitted, Isolation::RepeatableRead, Isolation::Serializable] {
        let (disk, db, table) = notes(1000);
        db.write_with(isolation, |tx| {
            let rows = table.index("by_n")?.scan(tx).map(|row| row.unwrap().values().unwrap());
            tx.create_table(notes_def("copy"))?.load(tx, rows)?;
            tx.drop_table("notes").and_then(|()| tx.rename_table("copy", "notes"))?;
            let later = |row: rowlock::Result<rowlock::Row>| note(row.unwrap().get::<u32>("id").unwrap() + 1000);
            table.load(tx, table.scan(tx).map(later))
        })
        .unwrap();
        assert!(ids(table.scan(&db.snapshot())).into_iter().eq(0..2000));
        assert_tidy(&disk, &db);
    }
}

#[test]
fn a_load_is_refused_if_its_transaction_changes_the_table_meanwhile() {
    let changes: [Change; 3] = [
        |tx| tx.table("notes")?.insert(tx, note(9)),
        |tx| tx.alter_table("notes", add_stars()),
        |tx| tx.table("notes")?.load(tx, [note(9)]).map(drop),
    ];
    for change in changes {
        let (disk, db, table) = notes(0);
        let (before, tx) = (Contents::of(&db), db.begin().unwrap());
        let mut loader = table.loader(&tx, &BuildOptions::new()).unwrap();
        loader.push(note(1)).and_then(|()| change(&tx)).unwrap();
        assert_fails!(loader.finish(), Error::Misuse { .. }, "during its load");
        tx.commit().unwrap();
        assert_eq!(Contents::of(&db), before);
        assert_tidy(&disk, &db);
    }
}

#[test]
fn loaded_rows_are_hidden_from_older_views() {
    let (disk, db, table) = notes(2);
    let (by_n, full) = (table.index("by_n").unwrap(), db.snapshot());
    db.write(|tx| table.scan(tx).delete_all()).unwrap();
    let (empty, reader) = (db.snapshot(), db.begin().unwrap());
    assert!(table.get(&reader, 5).unwrap().is_none());
    db.write(|tx| table.load(tx, (5..9).map(note))).and_then(|_| db.purge()).unwrap();
    for index in [table.as_ref(), &by_n] {
        let seen = [index.scan(&full), index.scan(&empty), index.scan(&reader), index.scan(&db.snapshot())].map(ids);
        assert_eq!(seen, [vec![0, 1], vec![], vec![], vec![5, 6, 7, 8]]);
    }
    assert_fails!(table.upsert(&reader, note(5)), Error::SchemaChanged { .. });
    drop((full, empty, reader));
    assert_tidy(&disk, &db);
}

#[test]
fn a_row_that_is_loaded_again_has_another_version() {
    for (first, second, len) in [("a", "b", 1), ("a", "b", 30_000), ("a", "a", 1)] {
        let (_disk, db, table) = notes(0);
        db.write(|tx| table.load(tx, [(1, 1, first.repeat(len))])).unwrap();
        let version = table.get(&db.snapshot(), 1).unwrap().unwrap().version().unwrap();
        db.write(|tx| tx.truncate_table("notes").and_then(|()| table.load(tx, [(1, 1, second.repeat(len))]))).unwrap();
        assert_fails!(db.write(|tx| table.update_if(tx, note(1), version)), Error::RowChanged { .. });
    }
}

#[test]
fn a_load_fills_in_keys_and_defaults() {
    let (disk, db) = fresh();
    let id = ColumnDef::new("id", Type::U32).auto_increment(1, 1);
    let keyed = db.create_table(TableDef::new("keyed").with_column(id).primary_key(["id"])).unwrap();
    let keyless = db.create_table(TableDef::new("keyless").column("n", Type::U8).index("by_n", ["n"])).unwrap();
    db.alter_table("keyed", add_stars()).unwrap();
    let tx = db.begin().unwrap();
    keyed.load(&tx, [Value::Auto, 10.into(), Value::Auto].map(|id| (id, Value::Default))).unwrap();
    keyed.insert(&tx, (Value::Auto, 1)).unwrap();
    assert_eq!(values(keyed.scan(&tx)), [row![1, 3], row![10, 3], row![11, 3], row![12, 1]]);
    keyless.load(&tx, [2, 1, 2]).and_then(|_| keyless.insert(&tx, 0)).unwrap();
    assert_eq!(column::<u8>(keyless.scan(&tx), "n"), [2, 1, 2, 0]);
    tx.commit().unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn a_load_fills_its_pages_as_far_as_it_is_asked_to() {
    let [half, full] = [BuildOptions::new().fill_percent(50), BuildOptions::new()].map(|options| {
        let (_disk, db, table) = notes(0);
        let empty = check_clean(&db);
        db.write(|tx| load_with(&table, tx, &options, (0..3000).map(|id| (id, 0, "x".repeat(400))))).unwrap();
        check_clean(&db) - empty
    });
    assert!(full < 90 && (full * 18..full * 22).contains(&(half * 10)), "{half} and {full}");
}

#[test]
fn a_loader_whose_new_table_has_been_rolled_back_touches_no_file() {
    let ends: [fn(&rowlock::Txn); 2] = [|tx| tx.canceller().cancel(), |tx| tx.rollback_to("start").unwrap()];
    for end in ends {
        let (disk, db) = fresh();
        let tx = db.begin().unwrap();
        tx.savepoint("start").unwrap();
        let table = tx.create_table(TableDef::new("keyless").column("n", Type::U32)).unwrap();
        let mut loader = table.loader(&tx, &BuildOptions::new()).unwrap();
        loader.push(0).unwrap();
        end(&tx);
        db.purge().unwrap();
        assert!((1..5000).try_for_each(|n| loader.push(n)).and_then(|()| loader.finish()).is_err());
        drop(tx);
        assert_tidy(&disk, &reopen(&disk, db));
    }
}

#[test]
fn a_load_does_not_silently_put_back_a_row_that_went_after_its_view() {
    let (_, db, table) = notes(1);
    let tx = db.begin().unwrap();
    assert!(table.get(&tx, 0).unwrap().is_some());
    db.write(|other| table.delete(other, 0)).unwrap();
    assert_fails!(table.load(&tx, [note(0)]), Error::WriteConflict { .. });
}
