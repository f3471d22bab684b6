//! Scans and rows, as a program uses them.

use rowlock::{Error, Position, Row, Scan, Value};

use crate::harness::*;

#[test]
fn moving_rows_along_the_scanned_index_ends() {
    let (db, table) = users(500);
    let by_age = table.index("by_age").unwrap();
    for columns in [&["id", "age"][..], &["id", "age", "email"]] {
        let tx = db.begin().unwrap();
        for round in 0..2 {
            let mut seen = 0;
            for row in by_age.scan(&tx).columns(columns.iter().copied()).map(Result::unwrap) {
                let (id, age): (u32, u32) = (row.get("id").unwrap(), row.get("age").unwrap());
                assert_eq!((id, age), (seen, seen + round * 3));
                table.set(&tx, id, "age", age + 3).unwrap();
                assert_fails!(
                    table.update(&tx, user(id.into(), 9999, &format!("{}@x", id ^ 1))),
                    Error::Duplicate { .. }
                );
                seen += 1;
            }
            assert_eq!(seen, 500);
        }
    }
    check_clean(&db);
}

#[test]
fn a_scan_yields_each_row_as_its_transaction_last_wrote_it() {
    let (db, table) = users(5);
    for index in ["primary", "by_age", "by_email"] {
        let tx = db.begin().unwrap();
        let mut scan = table.index(index).unwrap().scan(&tx).columns(["id", "age"]);
        scan.next().unwrap().unwrap();
        table.update(&tx, user(1, 99, "z")).and(table.delete(&tx, 2)).and(table.insert(&tx, user(7, 3, "3"))).unwrap();
        let rest: Vec<_> = scan.map(|row| row.unwrap().values().unwrap()).collect();
        assert_eq!(rest, [[1, 99], [3, 3], [4, 4]].map(|row| row.map(Value::Int)));
    }
    check_clean(&db);
}

#[test]
fn a_scan_yields_an_error_once_and_then_ends() {
    let (db, table) = users(3);
    let tx = db.begin().unwrap();
    let (mut ended, mut wrong) = (table.scan(&tx), table.scan(&tx).prefix("text").rev());
    ended.next().unwrap().unwrap();
    tx.commit().unwrap();
    assert_fails!(ended.next().unwrap(), Error::TransactionEnded);
    assert_fails!(wrong.next().unwrap(), Error::InvalidValue { .. }, "id");
    assert!(ended.next().is_none() && wrong.next().is_none());
    let scan = || table.scan(&db.snapshot());
    assert_fails!(scan().columns(["nope"]).first(), Error::NoSuchColumn { .. }, "nope");
    assert_fails!(scan().prefix((1, 2)).last(), Error::ColumnCount { .. });
    assert_fails!(scan().range(1..).prefix(1).count(), Error::Misuse { .. }, "prefix");
    check_clean(&db);
}

#[test]
fn a_stored_position_resumes_after_a_reopening_and_within_the_new_bounds() {
    let open = reopener(stepped());
    let token = {
        let db = open();
        let table = db.create_table(users_def()).unwrap();
        db.write(|tx| (0..10).try_for_each(|id| table.insert(tx, (id, id / 5, None::<&str>, b"")))).unwrap();
        let mut scan = table.index("by_age").unwrap().scan(&db.snapshot());
        assert_eq!(id_of(scan.nth(2).unwrap()), 2);
        scan.position().as_bytes().to_vec()
    };
    let (db, position) = (open(), Position::from_bytes(&token));
    let table = db.table("users").unwrap();
    db.write(|tx| table.delete(tx, 2)).unwrap();
    let by_age = || table.index("by_age").unwrap().scan(&db.snapshot());
    assert_eq!(ids(by_age().prefix(0).after(&position)), [3, 4]);
    assert_eq!(ids(by_age().prefix(1).after(&position).limit(2)), [5, 6]);
    assert_eq!(ids(by_age().range((0, 4)..=(1, 6))), [4, 5, 6]);
    assert_fails!(table.scan(&db.snapshot()).after(&position).first(), Error::Misuse { .. }, "position");
    assert_fails!(by_age().after(&Position::from_bytes(b"")).first(), Error::Misuse { .. }, "position");
    check_clean(&db);
}

#[test]
fn a_range_is_counted_exactly_and_estimated_roughly() {
    let (db, table) = counters(50_000);
    for (range, rows) in [(0..50_000, 50_000), (10_000..30_000, 20_000), (5..25, 20), (60_000..70_000, 0)] {
        let scan = table.scan(&db.snapshot()).range(range);
        let estimate = scan.estimate().unwrap();
        assert!((rows / 2..=rows * 2).contains(&estimate), "{estimate} for {rows}");
        assert_eq!(scan.count().unwrap(), rows);
    }
    check_clean(&db);
}

#[test]
fn columns_that_are_not_asked_for_are_not_read() {
    let (db, table) = users(0);
    db.write(|tx| (0..100).try_for_each(|id| table.insert(tx, (id, 1, None::<&str>, noise(id, 100_000))))).unwrap();
    let pages_read_by = |scan: Scan| {
        let before = db.stats().pool.pages_read;
        assert_eq!(ids(scan).len(), 100);
        db.stats().pool.pages_read - before
    };
    assert!(pages_read_by(table.scan(&db.snapshot())) > 500);
    assert!(pages_read_by(table.scan(&db.snapshot()).columns(["id", "email"])) < 5);

    let mut row = table.new_row_of(["age"]).unwrap();
    assert!(table.get_into(&db.snapshot(), 3, &mut row).unwrap());
    assert_eq!(row.values().unwrap(), [Value::Int(1)]);
    assert_fails!(row.get::<&[u8]>("photo"), Error::InvalidValue { .. }, "asked for");
    assert!(!table.get_into(&db.snapshot(), 100, &mut row).unwrap());
    assert_fails!(row.get::<u32>("age"), Error::Misuse { .. }, "no row");
    check_clean(&db);
}

#[test]
fn a_covering_scan_never_visits_the_table() {
    let (db, table) = users(0);
    db.write(|tx| (0..2000).try_for_each(|id| table.insert(tx, (id, 1, None::<&str>, [0; 3000])))).unwrap();
    let before = db.stats().pool.pages_read;
    assert_eq!(ids(table.index("by_age").unwrap().scan(&db.snapshot()).columns(["age", "id"])).len(), 2000);
    assert!(db.stats().pool.pages_read - before < 10);
    check_clean(&db);
}

#[test]
fn no_latch_is_held_while_the_callers_code_runs() {
    let (db, table) = counters(4);
    let write = |id: usize| db.write(|tx| table.update(tx, (id, 1)));
    table.get_each(&db.snapshot(), &[0, 1], |position, _| write(position)).unwrap();
    db.write(|tx| table.modify(tx, 3, |_| write(2))).unwrap().unwrap();
    let mut scan = table.scan(&db.snapshot());
    let lent = scan.next_ref().unwrap().unwrap();
    db.write(|tx| table.delete(tx, 0)).unwrap();
    let owned: Row = lent.to_row();
    drop(scan);
    check_clean(&db);
    drop(db);
    assert_eq!(owned.values().unwrap(), [Value::Int(0), Value::Int(1)]);
}
