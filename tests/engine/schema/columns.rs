//! Adding, dropping and widening columns; defaults, markers and enums.

use rowlock::{Alteration, ColumnDef, Db, Error, IndexDef, TableDef, TableHandle, Type, Value};

use super::fixture::*;
use crate::harness::{assert_fails, check_clean, ids, noise};

#[test]
fn a_change_to_a_column_logs_as_much_for_many_rows_as_for_ten() {
    let cost = |rows| {
        let (disk, db, table) = notes(0);
        db.write(|tx| table.load(tx, (0..rows).map(note))).and_then(|_| db.purge()).unwrap();
        let db = reopen(&disk, db);
        let before = db.stats();
        let widen = Alteration::widen_column("n", Type::U64);
        for alteration in [add_stars(), widen, Alteration::rename_column("n", "m"), Alteration::drop_column("text")] {
            db.alter_table("notes", alteration).unwrap();
        }
        (db.stats().log.bytes - before.log.bytes, db.stats().pool.pages_read - before.pool.pages_read)
    };
    let (few, many) = (cost(10), cost(20_000));
    // The definition holds the numbers of the root pages, which may take more bytes.
    assert!(few.0.abs_diff(many.0) <= 32 && few.1 == many.1, "{few:?} and {many:?}");
}

#[test]
fn older_rows_keep_the_default_that_a_column_was_added_with() {
    let (disk, db, table) = notes(2);
    db.alter_table("notes", add_stars()).unwrap();
    db.alter_table("notes", Alteration::set_default("stars", Some(4.into()))).unwrap();
    insert_all(&db, &table, [(2, 2, "", Value::Default)]);
    db.write(|tx| table.set(tx, 1, "n", 7)).unwrap();
    db.alter_table("notes", Alteration::set_default("stars", None)).unwrap();
    assert_fails!(db.write(|tx| table.insert(tx, (3, 3, "", Value::Default))), Error::InvalidValue { .. }, "stars");
    db.alter_table("notes", Alteration::add_index(IndexDef::new("by_stars", ["stars"]))).unwrap();
    let db = reopen(&disk, db);
    let by_stars = db.table("notes").unwrap().index("by_stars").unwrap();
    assert_eq!(column::<u8>(by_stars.scan(&db.snapshot()), "stars"), [3, 3, 4]);
    assert_tidy(&disk, &db);
}

#[test]
fn a_column_must_suit_the_rows_that_are_there() {
    let (_disk, db, _) = notes(2);
    let refused = [
        Alteration::add_column(ColumnDef::new("required", Type::U8)),
        Alteration::add_column(ColumnDef::new("n", Type::U8).nullable()),
        Alteration::add_column(ColumnDef::new("big", Type::U8).default(256)),
        Alteration::add_column(ColumnDef::new("auto", Type::U8).default(1).auto_increment(1, 1)),
        Alteration::set_default("n", Some("text".into())),
        Alteration::set_default("n", Some(Value::Auto)),
        Alteration::widen_column("n", Type::I16),
        Alteration::widen_column("text", Type::text(100)),
        Alteration::rename_column("n", "text"),
        Alteration::set_variants("text", ["a"]),
        Alteration::drop_column("id"),
    ];
    for alteration in refused {
        assert_fails!(db.alter_table("notes", alteration), Error::InvalidDefinition { .. }, "notes");
    }
    assert_eq!(db.snapshot().definition("notes").unwrap(), notes_def("notes"));
}

#[test]
fn a_column_that_is_dropped_and_added_again_has_none_of_its_old_values() {
    let (_disk, db, table) = notes(1);
    db.alter_table("notes", Alteration::drop_column("text")).unwrap();
    db.alter_table("notes", Alteration::add_column(ColumnDef::new("text", Type::TEXT).nullable())).unwrap();
    assert_eq!(values(table.scan(&db.snapshot())), [row![0, 0, Value::Null]]);
}

#[test]
fn a_widened_key_keeps_its_order_and_takes_larger_values() {
    let (disk, db, table) = notes(3);
    assert_fails!(db.write(|tx| table.insert(tx, (-1, 0, ""))), Error::InvalidValue { .. });
    for name in ["id", "n"] {
        db.alter_table("notes", Alteration::widen_column(name, Type::I64)).unwrap();
    }
    insert_all(&db, &table, [(-1, i64::MAX, ""), (i64::MAX, -1, "")]);
    assert_eq!(column::<i64>(table.scan(&db.snapshot()), "id"), [-1, 0, 1, 2, i64::MAX]);
    assert_eq!(column::<i64>(table.index("by_n").unwrap().scan(&db.snapshot()), "id"), [i64::MAX, 0, 1, 2, -1]);
    assert_tidy(&disk, &db);
}

#[test]
fn the_long_values_of_a_dropped_column_go_when_their_rows_are_next_written() {
    let (_disk, db, table) = notes(0);
    db.alter_table("notes", Alteration::add_column(ColumnDef::new("scan", Type::BYTES).nullable())).unwrap();
    insert_all(&db, &table, (0..4).map(|id| (id, 0, "", noise(id, 160_000))));
    db.alter_table("notes", Alteration::drop_column("scan")).unwrap();
    let writes: [Change; 4] = [
        |tx| tx.table("notes")?.set(tx, 0, "n", 1),
        |tx| tx.table("notes")?.set(tx, 1, "id", 9),
        |tx| tx.table("notes")?.update(tx, note(2)),
        |tx| tx.table("notes")?.delete(tx, 3).map(drop),
    ];
    for write in writes {
        write(&db.begin().unwrap()).unwrap();
        let pages = check_clean(&db);
        db.write(write).unwrap();
        assert!(check_clean(&db) <= pages - 9);
    }
}

fn tickets() -> (Db, TableHandle) {
    let def = TableDef::new("tickets")
        .column("id", Type::U32)
        .with_column(ColumnDef::new("state", Type::TEXT).variants(["open", "closed"]).default("open"))
        .nullable("owner", Type::TEXT)
        .column("n", Type::U8);
    let (_, db) = fresh();
    let table = db.create_table(def.primary_key(["id"]).index("by_state", ["state"])).unwrap();
    (db, table)
}

#[test]
fn default_stands_for_the_columns_default_or_null() {
    let (db, table) = tickets();
    let tx = db.begin().unwrap();
    table.insert(&tx, (1, Value::Default, Value::Default, 1)).unwrap();
    table.insert(&tx, (2, "closed", "ann", 2)).and_then(|()| table.set(&tx, 2, "state", Value::Default)).unwrap();
    table.modify(&tx, 2, |row| row[2] = Value::Default).unwrap();
    assert_fails!(table.insert(&tx, (3, "open", "", Value::Default)), Error::InvalidValue { .. }, "no default");
    assert_fails!(table.insert(&tx, (3, Value::Null, "", 3)), Error::InvalidValue { .. }, "NULL");
    assert_eq!(values(table.scan(&tx)), [row![1, "open", Value::Null, 1], row![2, "open", Value::Null, 2]]);
}

#[test]
fn unchanged_keeps_a_rows_value_and_is_the_default_in_a_new_row() {
    use Value::Unchanged;
    let (db, table) = tickets();
    let (tx, long) = (db.begin().unwrap(), "x".repeat(100_000));
    table.insert(&tx, (1, "closed", &long, 1)).unwrap();
    let logged = db.stats().log.bytes;
    table.update(&tx, (1, Unchanged, Unchanged, 2)).unwrap();
    table.upsert(&tx, (1, Unchanged, Unchanged, 3)).and_then(|()| table.set(&tx, 1, "n", Unchanged)).unwrap();
    assert!(db.stats().log.bytes - logged < 10_000, "the long value was written again");
    table.upsert(&tx, (2, Unchanged, Unchanged, 4)).unwrap();
    assert_fails!(table.upsert(&tx, (3, "open", "", Unchanged)), Error::InvalidValue { .. }, "no default");
    assert_fails!(table.update(&tx, (3, "open", "", Unchanged)), Error::NoSuchRow { .. });
    assert!(values(table.scan(&tx)) == [row![1, "closed", long, 3], row![2, "open", Value::Null, 4]]);
}

#[test]
fn a_marker_is_refused_where_it_means_nothing() {
    let (db, table) = tickets();
    let tx = db.begin().unwrap();
    assert_fails!(table.insert(&tx, (Value::Auto, "open", "", 1)), Error::InvalidValue { .. }, "Auto");
    assert_fails!(table.update(&tx, (Value::Unchanged, "open", "", 1)), Error::InvalidValue { .. }, "Unchanged");
    for marker in [Value::Auto, Value::Default, Value::Unchanged] {
        assert_fails!(table.get(&tx, &marker), Error::InvalidValue { .. });
        assert_fails!(table.index("by_state").unwrap().scan(&tx).prefix(marker).count(), Error::InvalidValue { .. });
    }
    assert_fails!(table.insert_auto(&tx, (1, "open", "", 1)), Error::Misuse { .. }, "generated");
    assert_eq!(table.scan(&tx).count().unwrap(), 0);
}

#[test]
fn an_enum_holds_only_its_variants_and_is_indexed_in_their_order() {
    let (db, table) = tickets();
    let by_state = table.index("by_state").unwrap();
    let set = |variants: &[&str]| db.alter_table("tickets", Alteration::set_variants("state", variants));
    insert_all(&db, &table, [(1, "closed", "", 0), (2, "open", "", 0)]);
    assert_fails!(db.write(|tx| table.insert(tx, (3, "held", "", 0))), Error::InvalidValue { .. }, "held", "closed");
    assert_fails!(set(&["open", "held"]), Error::InvalidDefinition { .. }, "closed");
    set(&["open", "closed", "held"]).unwrap();
    insert_all(&db, &table, [(3, "held", "", 0)]);
    let old = db.snapshot();
    set(&["held", "new", "open", "closed"]).unwrap();
    assert_eq!(ids(by_state.scan(&old)), [2, 1, 3]);
    assert_eq!(column::<String>(by_state.scan(&db.snapshot()).columns(["state"]), "state"), ["held", "open", "closed"]);
    assert_eq!(ids(by_state.scan(&db.snapshot()).range("new"..="closed")), [2, 1]);
    db.check().unwrap();
}
