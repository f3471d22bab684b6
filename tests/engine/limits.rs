//! Each limit can be reached, and passing it fails at once.

use rowlock::limits::{MAX_COLUMNS, MAX_INDEXES, MAX_KEY_BYTES, MAX_VALUE_BYTES, MAX_WRITING_TRANSACTIONS};
use rowlock::{Db, Durability, Error, TableDef, Type, Value};

use crate::harness::*;

/// The columns `c0`, `c1` and so on, of which the first is the key.
fn wide(columns: usize, ty: Type) -> TableDef {
    let def = TableDef::new("wide").column("c0", Type::U32).primary_key(["c0"]);
    (1..columns).fold(def, |def, column| def.nullable(format!("c{column}"), ty))
}

#[test]
fn keys_reach_their_limit_in_the_table_and_in_an_index() {
    let db = stepped().in_memory().unwrap();
    let def = TableDef::new("t").column("name", Type::TEXT).column("body", Type::BYTES).primary_key(["name"]);
    let (names, indexed) =
        (db.create_table(def).unwrap(), db.create_table(wide(2, Type::TEXT).index("i", ["c1"])).unwrap());
    let text = |i: u64, len: usize| format!("{i:x>len$}");
    let tx = db.begin().unwrap();
    let longest = |fits: &dyn Fn(usize) -> bool| (MAX_KEY_BYTES - 8..=MAX_KEY_BYTES).rfind(|&len| fits(len)).unwrap();
    let name_len = longest(&|len| names.insert(&tx, (text(0, len), b"")).is_ok());
    let entry_len = longest(&|len| indexed.insert(&tx, (1000, text(0, len))).is_ok());
    assert_fails!(
        names.insert(&tx, (text(1, name_len + 1), b"")),
        Error::Limit { size: 3073, limit: 3072, .. },
        "primary"
    );
    assert_fails!(indexed.set(&tx, 1000, "c1", text(1, entry_len + 1)), Error::Limit { size: 3073, .. }, "\"i\"");
    for len in [MAX_KEY_BYTES, 60_000] {
        assert!(names.get(&tx, text(0, len)).unwrap().is_none() && !names.delete(&tx, text(0, len)).unwrap());
        assert!(names.get_for_update(&tx, text(0, len)).unwrap().is_none());
    }
    for i in (1..300).map(|i| i * 7 % 300) {
        names.insert(&tx, (text(i, name_len), noise(i, i as usize * 10))).unwrap();
        indexed.insert(&tx, (1000 + i, text(i, entry_len))).unwrap();
    }
    tx.commit().unwrap();
    for i in 0..300 {
        let row = names.get(&db.snapshot(), text(i, name_len)).unwrap().unwrap();
        assert!(row.get::<&[u8]>("body").unwrap() == noise(i, i as usize * 10));
        assert!(indexed.index("i").unwrap().get(&db.snapshot(), text(i, entry_len)).unwrap().is_some());
        db.write(|tx| names.set(tx, text(i, name_len), "body", b"").and(indexed.delete(tx, 1000 + i))).unwrap();
    }
    check_clean(&db);
}

#[test]
fn a_row_of_a_thousand_columns_spills_and_keeps_its_versions() {
    let db = stepped().in_memory().unwrap();
    assert_fails!(db.create_table(wide(MAX_COLUMNS + 1, Type::U8)), Error::Limit { limit: 1000, .. }, "columns");
    for ty in [Type::U64, Type::TEXT] {
        let fill =
            |n: usize| if ty == Type::U64 { Value::Int(n as i128) } else { format!("{n:0$}", n % 7 * n % 500).into() };
        let table = db.create_table(wide(MAX_COLUMNS, ty).unique_index("last", ["c999"])).unwrap();
        let (last, empty) = (table.index("last").unwrap(), check_clean(&db));
        let row =
            |id: usize| Vec::from_iter([Value::Int(id as i128)].into_iter().chain((1..1000).map(|n| fill(n + id))));
        db.write(|tx| (0..3).try_for_each(|id| table.insert(tx, row(id)))).unwrap();
        let before = db.snapshot();
        for commits in [false, true] {
            let tx = db.begin().unwrap();
            table.set(&tx, 0, "c999", fill(5)).and(table.delete(&tx, 1)).and(table.upsert(&tx, row(2))).unwrap();
            if commits { tx.commit() } else { tx.rollback() }.unwrap();
            db.purge().unwrap();
        }
        let mut changed = row(0);
        changed[999] = fill(5);
        assert!(table.scan(&before).map(|row| row.unwrap().values().unwrap()).eq((0..3).map(row)));
        assert!(last.get(&db.snapshot(), fill(5)).unwrap().unwrap().values().unwrap() == changed);
        let covered = last.scan(&db.snapshot()).prefix(fill(5)).columns(["c0", "c999"]).first().unwrap().unwrap();
        assert_eq!(covered.values().unwrap(), [Value::Int(0), fill(5)]);
        drop(before);
        db.write(|tx| table.delete(tx, 0).and(table.delete(tx, 2))).unwrap();
        assert!(check_clean(&db) <= empty + 1);
        db.drop_table("wide").unwrap();
    }
}

#[test]
fn sixty_four_indexes_are_kept_in_step() {
    let db = stepped().in_memory().unwrap();
    let def = |indexes| {
        (1..=indexes).fold(wide(66, Type::U32), |def, i| def.unique_index(format!("i{i}"), [format!("c{i}")]))
    };
    assert_fails!(db.create_table(def(MAX_INDEXES + 1)), Error::Limit { limit: 64, .. }, "indexes");
    let table = db.create_table(def(MAX_INDEXES)).unwrap();
    let row = |id: i128, n: i128| Vec::from_iter((0..66).map(|column| Value::Int(if column == 0 { id } else { n })));
    db.write(|tx| (0..50).try_for_each(|id| table.insert(tx, row(id, id)).and(table.update(tx, row(id, id + 100)))))
        .unwrap();
    let mut clash = row(0, 7);
    clash[64] = Value::Int(101);
    let tx = db.begin().unwrap();
    assert_fails!(table.update(&tx, clash), Error::Duplicate { .. }, "i64");
    tx.commit().unwrap();
    check_clean(&db);
    assert_eq!(db.check().unwrap().index_entries, 50 * 64);
}

#[test]
fn ten_thousand_transactions_and_more_can_be_writing_at_once() {
    const { assert!(MAX_WRITING_TRANSACTIONS >= 10_000) };
    let dir = tempfile::tempdir().unwrap();
    let db = Db::builder().durability(Durability::Lazy).open_or_create(dir.path()).unwrap();
    let table = counters_in(&db, 0);
    let begin = |id: usize| db.begin().and_then(|tx| table.insert(&tx, (id, 0)).map(|()| tx));
    let txns: Vec<_> = (0..MAX_WRITING_TRANSACTIONS).map(|id| begin(id).unwrap()).collect();
    assert_fails!(begin(MAX_WRITING_TRANSACTIONS), Error::Limit { .. }, "writing transactions");
    assert_eq!(table.scan(&txns[7]).count().unwrap(), 1);
    txns.into_iter().step_by(2).for_each(|tx| tx.commit().unwrap());
    assert_eq!(db.check().unwrap().rows, MAX_WRITING_TRANSACTIONS as u64 / 2);
}

#[test]
fn a_value_and_a_transaction_can_be_larger_than_the_pool_and_the_log() {
    let db = stepped().log_size(rowlock::limits::MIN_LOG_BYTES).in_memory().unwrap();
    let (table, photo) = (db.create_table(users_def()).unwrap(), noise(1, 6 << 20));
    for commits in [false, true] {
        let tx = db.begin().unwrap();
        (1..4000).for_each(|id| table.insert(&tx, (id, id % 7, id.to_string(), [0; 1000])).unwrap());
        table.insert(&tx, (0, 0, "", &photo)).unwrap();
        if commits { tx.commit() } else { tx.rollback() }.unwrap();
    }
    assert!(table.get(&db.snapshot(), 0).unwrap().unwrap().get::<&[u8]>("photo").unwrap() == photo);
    let too_long = vec![0; MAX_VALUE_BYTES + 1]; // Never touched, so it takes no memory.
    assert_fails!(db.write(|tx| table.set(tx, 0, "photo", &too_long)), Error::Limit { .. }, "photo");
    check_clean(&db);
}

#[test]
#[ignore = "takes 2 GiB of memory, and as much disk"]
fn long_a_value_of_a_gibibyte_round_trips() {
    let (dir, photo) = (tempfile::tempdir().unwrap(), noise(1, MAX_VALUE_BYTES));
    let open = || Db::builder().pool_size(32 << 20).open_or_create(dir.path()).unwrap();
    let db = open();
    let (table, empty) = (db.create_table(users_def()).unwrap(), check_clean(&db));
    db.write(|tx| table.insert(tx, (0, 0, "", &photo))).and(db.close()).unwrap();
    let db = open();
    let table = db.table("users").unwrap();
    assert!(table.get(&db.snapshot(), 0).unwrap().unwrap().get::<&[u8]>("photo").unwrap() == photo);
    db.write(|tx| table.delete(tx, 0)).unwrap();
    assert!(check_clean(&db) < empty + 10);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "creates 10,000 files, and counts the files that the whole process has open"]
fn long_ten_thousand_tables_need_few_open_files() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Db::builder().pool_size(64 << 20).open_or_create(dir.path()).unwrap();
    let assert_few_files = || assert!(std::fs::read_dir("/proc/self/fd").unwrap().count() < 1024);
    let db = open();
    for i in 0..10_000 {
        let table = db.create_table(TableDef::new(i.to_string()).column("id", Type::U64).primary_key(["id"])).unwrap();
        db.write_with(Durability::Lazy, |tx| table.insert(tx, i)).unwrap();
        assert_few_files();
    }
    db.close().unwrap();
    let db = open();
    for i in 0..10_000 {
        assert_eq!(ids(db.table(&i.to_string()).unwrap().scan(&db.snapshot())), [i]);
        assert_few_files();
    }
    assert_eq!(db.check().unwrap().tables, 10_000);
}
