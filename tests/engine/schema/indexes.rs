//! Building and dropping indexes, case-insensitive ones, and tables without a primary key.

use rowlock::{Alteration, BuildOptions, ColumnDef, Error, IndexDef, TableDef, Type, Value, ignore_case};

use super::fixture::*;
use crate::crashes::model::open;
use crate::harness::{assert_fails, check_clean, ids, would_wait};

fn add_caseless() -> Alteration {
    Alteration::add_index(IndexDef::new("by_text", [ignore_case("text")]).unique())
}

#[test]
fn a_failed_unique_build_names_the_duplicate_and_leaves_no_file() {
    let (disk, db, table) = notes(500);
    let (before, tx) = (files(&disk, "t"), db.begin().unwrap());
    table.insert(&tx, (500, 0, "note 321")).unwrap();
    assert_fails!(tx.alter_table("notes", add_by_text()), Error::Duplicate { .. }, "by_text", "\"note 321\"");
    db.purge().unwrap();
    assert_eq!((files(&disk, "t"), tx.definition("notes").unwrap()), (before, Some(notes_def("notes"))));
    table.delete(&tx, 321).and_then(|_| tx.alter_table("notes", add_by_text())).unwrap();
    assert_eq!(ids(table.index("by_text").unwrap().scan(&tx).prefix("note 321")), [500]);
    tx.commit().unwrap();
    assert_tidy(&disk, &db);
}

#[test]
fn a_unique_build_allows_many_nulls_and_refuses_many_duplicates() {
    let (disk, db, table) = notes(3000);
    let unique = |name| Alteration::add_index(IndexDef::new("unique", [name]).unique());
    db.alter_table("notes", add_stars()).unwrap();
    assert_fails!(db.alter_table("notes", unique("stars")), Error::Duplicate { .. }, "3");
    db.alter_table("notes", Alteration::add_column(ColumnDef::new("x", Type::U32).nullable())).unwrap();
    db.alter_table("notes", unique("x")).unwrap();
    assert_eq!(table.index("unique").unwrap().scan(&db.snapshot()).count().unwrap(), 3000);
    assert_tidy(&disk, &db);
}

#[test]
fn a_value_that_is_too_long_for_a_key_fails_the_build() {
    let (disk, db, table) = notes(3);
    insert_all(&db, &table, [(3, 3, "x".repeat(40_000))]);
    assert_fails!(db.alter_table("notes", add_by_text()), Error::Limit { .. }, "by_text");
    assert_tidy(&disk, &db);
}

#[test]
fn a_build_in_little_memory_sorts_through_a_file() {
    let (disk, db, table) = notes(0);
    db.write(|tx| table.load(tx, (0..4000).map(|id| (id, 0, format!("{:0600}", 3999 - id))))).unwrap();
    let has_spilled = watch_for_temporary_file(&disk);
    db.alter_table_with("notes", add_by_text(), &least_memory()).unwrap();
    assert!(has_spilled());
    assert!(ids(table.index("by_text").unwrap().scan(&db.snapshot())).into_iter().eq((0..4000).rev()));
    assert_tidy(&disk, &db);
}

#[test]
fn an_index_is_as_full_as_it_was_asked_to_be() {
    let (_disk, db, table) = notes(0);
    db.write(|tx| table.load(tx, (0..2000).map(|id| (id, 0, format!("{id:x<300}"))))).unwrap();
    let without = check_clean(&db);
    let [half, full] = [50, 100].map(|percent| {
        db.alter_table_with("notes", add_by_text(), &BuildOptions::new().fill_percent(percent)).unwrap();
        let pages = check_clean(&db) - without;
        db.alter_table("notes", Alteration::drop_index("by_text")).map(|()| pages).unwrap()
    });
    assert!((full * 17..full * 22).contains(&(half * 10)), "{half} and {full}");
    for options in
        [BuildOptions::new().fill_percent(9), BuildOptions::new().fill_percent(101), least_memory().sort_memory(9)]
    {
        assert_fails!(db.alter_table_with("notes", add_by_text(), &options), Error::Misuse { .. });
    }
}

#[test]
fn an_index_handle_stays_with_its_name() {
    let (_disk, db, table) = notes(3);
    let by_n = table.index("by_n").unwrap();
    db.alter_table("notes", add_by_text()).unwrap();
    let by_text = table.index("by_text").unwrap();
    db.alter_table("notes", Alteration::drop_index("by_n")).unwrap();
    assert_eq!(ids(by_text.scan(&db.snapshot()).prefix("note 1")), [1]);
    db.alter_table("notes", Alteration::rename_index("by_text", "by_n")).and_then(|()| db.purge()).unwrap();
    assert_eq!(ids(by_n.scan(&db.snapshot()).prefix("note 2")), [2]);
    assert_fails!(by_text.get(&db.snapshot(), "note 1"), Error::NoSuchIndex { .. });
    assert_fails!(table.index("by_text"), Error::NoSuchIndex { .. });
}

#[test]
fn a_unique_address_ignores_case_and_keeps_its_spelling() {
    let (disk, db, table) = notes(0);
    db.alter_table("notes", add_caseless()).unwrap();
    let by_text = table.index("by_text").unwrap();
    insert_all(&db, &table, [(1, 0, "Zoe@x"), (2, 0, "ann@X"), (3, 0, "Straße@É"), (4, 0, "strasse@e")]);
    for taken in ["zoe@X", "ANN@x", "STRASSE@e\u{301}"] {
        assert!(db.write(|tx| table.insert(tx, (9, 0, taken))).unwrap_err().is_duplicate(&by_text), "{taken}");
    }
    db.write(|tx| table.set(tx, 2, "text", "Ann@x")).unwrap();
    assert_eq!(by_text.get(&db.snapshot(), "aNN@x").unwrap().unwrap().values().unwrap(), row![2, 0, "Ann@x"]);
    let spellings = column::<String>(by_text.scan(&db.snapshot()).columns(["text"]), "text");
    assert_eq!(spellings, ["Ann@x", "strasse@e", "Straße@É", "Zoe@x"]);

    let tx = db.begin().unwrap();
    table.insert(&tx, (5, 0, "bob@x")).unwrap();
    assert!(would_wait(&db, |tx| table.insert(tx, (6, 0, "BOB@x"))));
    drop(tx);
    assert_tidy(&disk, &db);
}

#[test]
fn rows_that_differ_only_in_case_fail_a_caseless_build() {
    let (disk, db, table) = notes(3);
    insert_all(&db, &table, [(3, 3, "NOTE 1")]);
    assert_fails!(db.alter_table("notes", add_caseless()), Error::Duplicate { .. }, "note 1");
    assert_tidy(&disk, &db);
}

#[test]
fn the_first_unique_index_of_required_columns_becomes_the_primary_key() {
    let (disk, db) = fresh();
    let def = TableDef::new("t").nullable("nick", Type::TEXT).column("id", Type::U32);
    let table = db.create_table(def.unique_index("by_nick", ["nick"]).unique_index("by_id", ["id"])).unwrap();
    insert_all(&db, &table, [("a", 2), ("b", 1)]);
    let error = db.write(|tx| table.insert(tx, ("c", 1))).unwrap_err();
    assert!(error.is_duplicate(table.index("by_id").unwrap()), "{error}");
    assert!(error.is_duplicate(&table), "{error}");
    assert_fails!(db.alter_table("t", Alteration::drop_index("by_id")), Error::InvalidDefinition { .. }, "primary");

    let db = reopen(&disk, db);
    let (table, snapshot) = (db.table("t").unwrap(), db.snapshot());
    assert_eq!(table.definition().unwrap().key_name(), Some("by_id"));
    assert_eq!([ids(table.scan(&snapshot)), ids(table.index("by_id").unwrap().scan(&snapshot))], [[1, 2], [1, 2]]);
    assert_fails!(table.get(&snapshot, 1).unwrap().unwrap().row_id(), Error::Misuse { .. });
    assert_tidy(&disk, &db);
}

#[test]
fn rows_without_a_key_are_known_by_their_ids() {
    let (disk, db) = fresh();
    let def = TableDef::new("log").column("text", Type::TEXT).column("n", Type::U8);
    let table = db.create_table(def.index("by_n", ["n"])).unwrap();
    let tx = db.begin().unwrap();
    let [a, b, c] = [(); 3].map(|()| table.insert_auto(&tx, ("same", 1)).unwrap());
    assert!(a < b && b < c);
    table.set(&tx, a, "n", 2).and_then(|()| table.modify(&tx, b, |row| row[0] = "other".into())).unwrap();
    assert!(table.delete(&tx, c).unwrap());
    assert_fails!(table.upsert(&tx, ("x", 1)), Error::Misuse { .. }, "row id");
    assert_fails!(table.insert(&tx, ("x", 1, 9)), Error::ColumnCount { .. });
    tx.alter_table("log", add_stars()).and_then(|()| tx.alter_table("log", add_by_text())).unwrap();
    tx.commit().unwrap();

    let disk = disk.reboot();
    let db = open(&disk).unwrap();
    let table = db.table("log").unwrap();
    let d = db.write(|tx| table.insert_auto(tx, ("last", 0, Value::Default))).unwrap();
    let row_ids = |name| table.index(name).unwrap().scan(&db.snapshot()).map(|row| row.unwrap().row_id().unwrap());
    assert!(d > c && row_ids("by_n").eq([d, b, a]) && row_ids("by_text").eq([d, b, a]));
    assert_eq!(values(table.scan(&db.snapshot())), [row!["same", 2, 3], row!["other", 1, 3], row!["last", 0, 3]]);
    assert_tidy(&disk, &db);
}
