//! Bad input gets an error that names the cause, and changes nothing.

use rowlock::{Db, Decimal, Error, TableDef, TableHandle, Txn, Type, Value};

use crate::harness::*;

/// Runs `calls` on two users, commits, and checks that they have left no trace.
fn changes_nothing(calls: impl FnOnce(&Db, &TableHandle, &Txn)) {
    let (db, table) = users(2);
    let state = || {
        let rows: Vec<_> = table.scan(&db.snapshot()).map(|row| row.unwrap().values().unwrap()).collect();
        (rows, db.table_names(), check_clean(&db))
    };
    let (before, tx) = (state(), db.begin().unwrap());
    calls(&db, &table, &tx);
    tx.commit().unwrap();
    assert_eq!(state(), before);
}

#[test]
fn a_value_that_does_not_suit_its_column_is_refused() {
    changes_nothing(|_, table, tx| {
        assert_fails!(table.insert(tx, (5, "old", "a", b"")), Error::InvalidValue { .. }, "users", "age", "old");
        assert_fails!(table.insert(tx, (-1, 5, "a", b"")), Error::InvalidValue { .. }, "id", "out of range");
        assert_fails!(table.upsert(tx, (0, None::<u32>, "a", b"")), Error::InvalidValue { .. }, "age", "NULL");
        assert_fails!(table.set(tx, 0, "email", "é".repeat(41)), Error::InvalidValue { .. }, "email", "41 characters");
        assert_fails!(table.modify(tx, 0, |row| row[1] = Value::Null), Error::InvalidValue { .. }, "age", "NULL");
        assert_fails!(table.delete(tx, "zero"), Error::InvalidValue { .. }, "id", "zero");
        assert_fails!(table.get(tx, 0).unwrap().unwrap().get::<bool>("age"), Error::InvalidValue { .. }, "age", "bool");
    });
}

#[test]
fn a_wrong_number_of_values_is_refused() {
    changes_nothing(|_, table, tx| {
        assert_fails!(table.insert(tx, (5, 5)), Error::ColumnCount { expected: 4, given: 2, .. }, "users");
        assert_fails!(table.modify(tx, 0, Vec::pop), Error::ColumnCount { expected: 4, given: 3, .. });
        assert_fails!(table.get(tx, (0, 0)), Error::ColumnCount { expected: 1, given: 2, .. }, "primary key");
        assert_fails!(table.delete(tx, ()), Error::ColumnCount { expected: 1, given: 0, .. });
    });
}

#[test]
fn a_duplicate_names_its_index_and_key() {
    changes_nothing(|_, table, tx| {
        let (by_email, photo) = (table.index("by_email").unwrap(), noise(1, 100_000));
        let same_id = table.insert(tx, (1, 5, "a", &photo));
        assert!(same_id.as_ref().is_err_and(|error| error.is_duplicate(table) && !error.is_duplicate(&by_email)));
        assert_fails!(same_id, Error::Duplicate { .. }, "users", "primary", "(1)");
        for id in [0, 5] {
            let same_email = table.upsert(tx, (id, 5, "1@x", &photo));
            assert!(same_email.as_ref().is_err_and(|error| error.is_duplicate(&by_email) && !error.is_retryable()));
            assert_fails!(same_email, Error::Duplicate { .. }, "by_email", "1@x");
        }
    });
}

#[test]
fn an_update_needs_its_row_and_cannot_take_the_key_of_another() {
    changes_nothing(|_, table, tx| {
        assert_fails!(table.update(tx, (5, 5, "a", noise(1, 100_000))), Error::NoSuchRow { .. }, "users", "(5)");
        assert_fails!(table.set(tx, 5, "age", 1), Error::NoSuchRow { .. });
        assert_fails!(table.modify(tx, -5, |_| ()), Error::NoSuchRow { .. });
        assert_fails!(table.set(tx, 0, "id", 1), Error::Duplicate { .. }, "primary", "(1)");
        assert_fails!(table.modify(tx, 0, |row| row[0] = Value::Int(1)), Error::Duplicate { .. }, "primary");
        assert!(!table.delete(tx, -1).unwrap() && table.get(tx, -1).unwrap().is_none());
    });
}

#[test]
fn an_unknown_name_is_refused() {
    changes_nothing(|db, table, tx| {
        assert_fails!(db.table("nope"), Error::NoSuchTable { .. }, "nope");
        assert_fails!(db.drop_table("nope"), Error::NoSuchTable { .. }, "nope");
        assert_fails!(table.index("nope"), Error::NoSuchIndex { .. }, "users", "nope");
        assert_fails!(table.set(tx, 0, "nope", 1), Error::NoSuchColumn { .. }, "users", "nope");
        assert_fails!(table.set(tx, 0, 4, 1), Error::NoSuchColumn { .. }, "4");
    });
}

#[test]
fn a_bad_definition_or_option_is_refused() {
    changes_nothing(|db, _, _| {
        let def = || TableDef::new("t").column("id", Type::U8);
        assert_fails!(db.create_table(users_def()), Error::TableExists { .. }, "users");
        assert_fails!(db.create_table(TableDef::new("t")), Error::InvalidDefinition { .. }, "no columns");
        assert_fails!(db.create_table(def().primary_key(["nope"])), Error::InvalidDefinition { .. }, "nope");
    });
    assert_fails!(Db::builder().pool_size(1 << 20).in_memory(), Error::Misuse { .. }, "pool");
    assert_fails!(Db::builder().log_size(0).in_memory(), Error::Misuse { .. }, "log");
}

#[test]
fn excess_digits_and_bytes_are_refused_and_never_cut() {
    let db = stepped().in_memory().unwrap();
    let def = TableDef::new("t").column("price", Type::decimal(4, 2)).column("code", Type::bytes(2));
    let (table, tx) = (db.create_table(def.primary_key(["price"])).unwrap(), db.begin().unwrap());
    assert_fails!(table.insert(&tx, (Decimal::new(1001, 3), b"ab")), Error::InvalidValue { .. }, "price", "1.001");
    assert_fails!(table.insert(&tx, (100, b"ab")), Error::InvalidValue { .. }, "price", "out of range");
    assert_fails!(table.insert(&tx, (99, b"abc")), Error::InvalidValue { .. }, "code", "3 bytes");
    tx.commit().unwrap();
    assert_eq!(db.check().unwrap().rows, 0);
}

#[test]
fn errors_name_the_stored_type_the_lock_holder_and_an_empty_path() {
    let (db, table) = counters(1);
    let row = table.get(&db.snapshot(), 0).unwrap().unwrap();
    let message = row.get::<Option<String>>("n").unwrap_err().to_string();
    assert!(message.ends_with("it is i64, and 0 cannot be read as Option<String>"), "{message}");

    let holder = db.begin().unwrap();
    table.delete(&holder, 0).unwrap();
    let error = table.delete(&impatient(&db), 0).unwrap_err();
    assert!(matches!(&error, Error::LockTimeout { blocked_by, .. } if *blocked_by == [holder.id()]), "{error}");

    assert!(rowlock::Db::open_or_create("").unwrap_err().to_string().contains("is empty"));
    db.close().unwrap();
    assert!(db.activity().transactions.is_empty());
}
