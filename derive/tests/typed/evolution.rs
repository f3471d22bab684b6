//! Opening one database with successive versions of a struct.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use rowlock::prelude::*;
use rowlock::vfs::SimulatedDisk;
use rowlock::{Alteration, ColumnDef, OnProgress, TableDef, Type};

use crate::harness::{User, all, assert_fails, insert, open_with, reopenable, small, user};

#[derive(Table, Debug, PartialEq)]
#[table(name = "book")]
struct V1 {
    #[key]
    id: u64,
    title: String,
}

/// Adds a column with an index.
#[derive(Table, Debug, PartialEq)]
#[table(name = "book")]
struct V2 {
    #[key]
    id: u64,
    title: String,
    #[index]
    #[column(default = 100)]
    pages: u16,
}

/// Renames it and widens it, and puts the fields in another order.
#[derive(Table, Debug, PartialEq)]
#[table(name = "book")]
struct V3 {
    #[index]
    #[column(was = "pages", default = 100)]
    length: u32,
    title: String,
    #[key]
    id: u64,
}

/// Adds a long value and a unique index.
#[derive(Table, Debug, PartialEq)]
#[table(name = "book")]
struct V4 {
    #[key]
    id: u64,
    cover: Option<Vec<u8>>,
    #[unique]
    title: String,
    #[index]
    #[column(was = "pages", default = 100)]
    length: u32,
}

#[test]
fn four_versions_and_then_earlier_ones_lose_no_value() -> Result<()> {
    let (disk, cover) = (reopenable(), Some(vec![7; 50_000]));
    insert(&open_with::<V1>(&disk)?, [V1 { id: 1, title: "a".into() }]);
    insert(&open_with::<V2>(&disk)?, [V2 { id: 2, title: "b".into(), pages: 20 }]);
    insert(&open_with::<V3>(&disk)?, [V3 { id: 3, title: "c".into(), length: 300_000 }]);
    insert(&open_with::<V4>(&disk)?, [V4 { id: 4, title: "d".into(), length: 40, cover: cover.clone() }]);

    open_with::<V3>(&disk)?.write(|tx| tx.update(&V3 { id: 4, title: "d".into(), length: 44 }))?;
    open_with::<V1>(&disk)?.write(|tx| {
        tx.update(&V1 { id: 2, title: "B".into() })?;
        tx.upsert(&V1 { id: 3, title: "C".into() })?;
        tx.upsert(&V1 { id: 5, title: "e".into() })?;
        tx.modify::<V1>(4, |book| book.id = 6)?;
        tx.scan(V1::ID).range(5..).update_all(|book| book.title.push('!'))
    })?;

    let db = open_with::<V4>(&disk)?;
    let book = |id, title: &str, length, cover| V4 { id, title: title.into(), length, cover };
    let expected = [
        book(1, "a", 100, None),
        book(2, "B", 20, None),
        book(3, "C", 300_000, None),
        book(5, "e!", 100, None),
        book(6, "d!", 44, cover),
    ];
    assert_eq!(all::<V4>(&db), expected);
    assert_eq!(Vec::from_iter(db.snapshot().scan(V4::LENGTH).map(|book| book.unwrap().id)), [2, 6, 1, 5, 3]);
    assert_eq!(db.table_of::<V4>().definition()?.indexes().len(), 2, "the index follows its column's new name");
    db.check().map(drop)
}

#[test]
fn an_incompatible_struct_is_refused_with_a_diff_and_nothing_changes() -> Result<()> {
    #[derive(Table)]
    #[table(name = "book")]
    struct Incompatible {
        #[key]
        id: u64,
        title: Vec<u8>,
        /// With `pages` gone, this looks like a rename.
        sheets: Option<u16>,
    }
    let disk = reopenable();
    let db = open_with::<V2>(&disk)?;
    insert(&db, [V2 { id: 1, title: "a".into(), pages: 5 }]);
    let definition = db.table_of::<V2>().definition()?;
    drop(db);

    let refused = disk.clone().table::<User>().table::<Incompatible>().open("db");
    assert_fails!(refused, Error::Incompatible { .. }, "book", "title", "text", "bytes", "sheets", "pages");
    let db = disk.open("db")?;
    assert_eq!((db.table_names(), db.table_of::<V2>().definition()?), (vec!["book".into()], definition));
    assert_eq!(all::<V2>(&db), [V2 { id: 1, title: "a".into(), pages: 5 }]);
    Ok(())
}

#[test]
fn a_unique_index_that_the_rows_break_undoes_the_whole_open() -> Result<()> {
    let disk = reopenable();
    insert(&open_with::<V1>(&disk)?, [1, 2].map(|id| V1 { id, title: "same".into() }));
    assert!(disk.clone().table::<User>().table::<V4>().open("db").unwrap_err().is_duplicate(V4::TITLE));
    let db = disk.open("db")?;
    assert_eq!((db.table_names().len(), db.table_of::<V1>().definition()?), (1, V1::definition()?));
    Ok(())
}

#[test]
fn an_open_with_nothing_to_do_writes_no_more_than_a_plain_one() -> Result<()> {
    let files = SimulatedDisk::new(1);
    let plain = small().vfs(files.clone());
    let declaring = plain.clone().table::<User>().table::<V4>().migration(1, |_| Ok(()));
    declaring.clone().open_or_create("db")?.close()?;
    let cost = |builder: rowlock::Builder| {
        let syncs = files.syncs();
        let db = builder.open("db").unwrap();
        (db.stats().log.bytes, db.stats().pool.dirty_pages, files.syncs() - syncs)
    };
    let [first, second, third] = [plain.clone(), plain, declaring].map(cost);
    assert_eq!((third.0 - second.0, third.1, third.2), (second.0 - first.0, second.1, second.2));
    Ok(())
}

#[test]
fn renames_of_tables_and_columns_carry_their_foreign_keys_along() -> Result<()> {
    #[derive(Table)]
    struct Shelf {
        #[unique]
        code: u8,
    }
    #[derive(Table)]
    struct Item {
        #[references(Shelf, on_delete = cascade)]
        shelf: u8,
    }
    #[derive(Table)]
    #[table(was = "shelf")]
    struct Rack {
        #[unique]
        #[column(was = "code")]
        label: u8,
    }
    #[derive(Table)]
    #[table(was = "item")]
    struct Part {
        #[references(Rack, on_delete = cascade)]
        #[column(was = "shelf")]
        rack: u8,
    }
    let disk = reopenable();
    let db = disk.clone().table::<Item>().table::<Shelf>().open_or_create("db")?;
    db.write(|tx| tx.insert(&Shelf { code: 1 }).and(tx.insert(&Item { shelf: 1 })))?;
    drop(db);
    for _ in 0..2 {
        let db = disk.clone().table::<Part>().table::<Rack>().open("db")?;
        let (tx, part) = (db.begin()?, db.table_of::<Part>().definition()?);
        assert_eq!(db.table_names(), ["part", "rack"]);
        assert_eq!((part.indexes().len(), part.foreign_keys().len()), (1, 1));
        assert!(tx.insert(&Rack { label: 1 }).unwrap_err().is_duplicate(Rack::LABEL));
        assert_eq!(tx.scan(Part::RACK).prefix(1).count()?, 1);
        assert_eq!((tx.delete::<Rack>(1)?, tx.scan(Part::RACK).count()?), (true, 0));
    }
    Ok(())
}

#[test]
fn a_chain_of_renames_happens_once_and_frees_the_first_name() -> Result<()> {
    let table = |name: &str, column: &str| TableDef::new(name).column(column, Type::U8);
    let disk = reopenable();
    disk.clone().declare(table("a", "x")).declare(table("b", "y")).open_or_create("db")?;
    let renaming = disk.declare(table("a", "z")).declare(table("b", "x").was("a")).declare(table("c", "y").was("b"));
    for _ in 0..2 {
        let db = renaming.clone().open("db")?;
        let column = |name| db.table(name).unwrap().definition().unwrap().columns()[0].name().to_owned();
        assert_eq!(["a", "b", "c"].map(column), ["z", "x", "y"]);
    }
    let unclear = renaming.declare(table("d", "x").was("b").was("c"));
    assert_fails!(unclear.open("db"), Error::Incompatible { .. }, "\"b\", \"c\"");
    Ok(())
}

#[test]
fn a_new_table_can_refer_to_a_new_index_and_an_old_table_to_a_new_one() -> Result<()> {
    #[derive(Table)]
    #[table(name = "book")]
    struct Book {
        #[key]
        id: u64,
        #[unique]
        title: String,
        #[references(Review)]
        best: Option<u32>,
    }
    #[derive(Table)]
    struct Review {
        #[key]
        id: u32,
        #[references(Book, index = TITLE)]
        title: String,
    }
    let disk = reopenable();
    insert(&open_with::<V1>(&disk)?, [V1 { id: 1, title: "a".into() }]);
    let tx = disk.table::<Review>().table::<Book>().open("db")?.begin()?;
    assert_fails!(tx.set(1, Book::BEST, 9), Error::ForeignKey { .. });
    assert_fails!(tx.insert(&Review { id: 9, title: "b".into() }), Error::ForeignKey { .. });
    tx.insert(&Review { id: 9, title: "a".into() })?;
    tx.set(1, Book::BEST, 9)
}

#[test]
fn an_enum_can_gain_a_variant_anywhere() -> Result<()> {
    #[derive(Field, Debug, PartialEq)]
    enum Two {
        Low,
        High,
    }
    #[derive(Field, Debug, PartialEq)]
    enum Three {
        Low,
        Middle,
        High,
    }
    #[derive(Table)]
    #[table(name = "task")]
    struct Before {
        #[index]
        level: Two,
    }
    #[derive(Table)]
    #[table(name = "task")]
    struct After {
        #[index]
        level: Three,
    }
    let disk = reopenable();
    insert(&open_with::<Before>(&disk)?, [Two::High, Two::Low].map(|level| Before { level }));
    let db = open_with::<After>(&disk)?;
    let middle = insert(&db, [After { level: Three::Middle }])[0];
    let levels = Vec::from_iter(db.snapshot().scan(After::LEVEL).map(|task| task.unwrap().level));
    assert_eq!(levels, [Three::Low, Three::Middle, Three::High]);
    drop(db);

    let snapshot = open_with::<Before>(&disk)?.snapshot();
    assert_eq!(snapshot.scan(Before::LEVEL).last()?.unwrap().level, Two::High);
    assert_fails!(snapshot.get::<Before>(middle), Error::InvalidValue { .. }, "Middle");
    Ok(())
}

#[test]
fn a_struct_follows_changes_made_while_the_database_runs() -> Result<()> {
    let db = small().table::<V1>().in_memory()?;
    db.alter_table("book", Alteration::add_column(ColumnDef::new("spare", Type::U8).nullable()))?;
    db.alter_table("book", Alteration::add_column(ColumnDef::new("pages", Type::U16).default(9)))?;
    insert(&db, [V1 { id: 1, title: "a".into() }]);
    let (before, expected) = (db.snapshot(), Some(V2 { id: 1, title: "a".into(), pages: 9 }));
    assert_eq!(before.get::<V2>(1)?, expected);

    db.alter_table("book", Alteration::drop_column("spare"))?;
    assert_eq!(db.snapshot().get::<V2>(1)?, expected);
    db.alter_table("book", Alteration::drop_column("pages"))?;
    assert_fails!(db.snapshot().get::<V2>(1), Error::Incompatible { .. }, "pages");
    assert_eq!(before.get::<V2>(1)?, expected);
    Ok(())
}

#[test]
fn index_builds_at_open_report_progress_and_can_be_cancelled() -> Result<()> {
    let (disk, heard) = (reopenable(), Arc::new(Mutex::new(Vec::new())));
    let db = open_with::<User>(&disk)?;
    insert(&db, (0..100).map(user));
    db.alter_table("user", Alteration::drop_index("by_team"))?;
    drop(db);

    let cancelling = disk.clone().progress(OnProgress::new(|_| ControlFlow::Break(())));
    assert_fails!(open_with::<User>(&cancelling), Error::Cancelled);
    let subjects = heard.clone();
    let listening = disk.progress(OnProgress::new(move |progress| {
        subjects.lock().unwrap().push(progress.subject.to_owned());
        ControlFlow::Continue(())
    }));
    assert_eq!(open_with::<User>(&listening)?.snapshot().scan(User::BY_TEAM).count()?, 100);
    assert!(heard.lock().unwrap().iter().any(|subject| subject == "user"));
    Ok(())
}

#[test]
fn a_table_can_be_declared_twice_only_in_the_same_way() {
    assert_eq!(small().table::<V1>().table::<V1>().in_memory().unwrap().table_names(), ["book"]);
    assert_fails!(small().table::<V1>().table::<V2>().in_memory(), Error::Misuse { .. }, "book");
}

#[test]
fn a_declared_tablespace_is_created_and_moved_into_and_never_left_unasked() -> Result<()> {
    #[derive(Table, Debug, PartialEq)]
    #[table(name = "tag")]
    struct Alone {
        #[key]
        id: u32,
    }
    #[derive(Table)]
    #[table(name = "tag", tablespace = "small")]
    struct Sharing {
        #[key]
        id: u32,
    }

    let disk = reopenable();
    insert(&open_with::<Alone>(&disk)?, [Alone { id: 7 }]);
    assert_eq!(open_with::<Sharing>(&disk)?.tablespace_names()?, ["small"]);
    let db = open_with::<Alone>(&disk)?;
    assert_eq!(db.table("tag")?.definition()?.tablespace_name(), Some("small"));
    assert_eq!(all::<Alone>(&db), [Alone { id: 7 }]);
    assert_eq!(small().table::<Sharing>().in_memory()?.tablespace_names()?, ["small"]);
    Ok(())
}
