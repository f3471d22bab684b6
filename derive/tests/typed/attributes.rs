//! What each attribute declares.

use rowlock::prelude::*;
use rowlock::{Action, ColumnDef, ForeignKey, IndexDef, TableDef, Type, asc, desc, ignore_case};

use crate::harness::{all, assert_fails, db_with, insert, open_with, reopenable};

#[test]
fn the_attributes_make_this_definition() -> Result<()> {
    const FIRST: u64 = 100;

    #[derive(Table)]
    #[table(was = "log", index(A = (desc(level), ignore_case(r#type)), B = level), unique(C = (r#type desc, price,)))]
    struct HTTPLogLine {
        #[key(auto, start = FIRST, stride = 10)]
        id: u32,
        #[key(desc)]
        day: Date,
        #[column(was = "severity", default = 3)]
        level: Option<u8>,
        #[column(max_len = 8, default = "GET")]
        #[index(ignore_case, name = "by_type")]
        r#type: String,
        #[column(name = "cost", precision = 6, scale = 2, default)]
        #[unique]
        price: Decimal,
        #[column(default)]
        note: Option<String>,
        #[column(default = "?".into())]
        host: String,
    }
    let expected = TableDef::new("http_log_line")
        .was("log")
        .with_column(ColumnDef::new("id", Type::U32).auto_increment(100, 10))
        .column("day", Type::Date)
        .with_column(ColumnDef::new("level", Type::U8).nullable().was("severity").default(3))
        .with_column(ColumnDef::new("type", Type::text(8)).default("GET"))
        .with_column(ColumnDef::new("cost", Type::decimal(6, 2)).default(Decimal::default()))
        .nullable("note", Type::TEXT)
        .with_column(ColumnDef::new("host", Type::TEXT).default("?"))
        .primary_key([asc("id"), desc("day")])
        .index("a", [desc("level"), ignore_case("type")])
        .index("b", ["level"])
        .unique_index("c", [desc("type"), asc("cost")])
        .with_index(IndexDef::new("by_type", [ignore_case("type")]))
        .unique_index("cost", ["cost"]);
    assert_eq!(HTTPLogLine::definition()?, expected);
    assert_eq!((HTTPLogLine::TYPE.name(), HTTPLogLine::NOTE.name()), ("by_type", "note"));

    let (day, price) = (Date::from_days(1), Decimal::new(0, 0));
    let line = |cents| {
        let price = price.checked_add(Decimal::new(cents, 2)).unwrap();
        HTTPLogLine { id: auto(), day, level: None, r#type: "PUT".into(), price, note: None, host: String::new() }
    };
    assert_eq!(insert(&db_with::<HTTPLogLine>([]), [line(1), line(2)]), [(100, day), (110, day)]);
    Ok(())
}

#[test]
fn references_make_these_foreign_keys() -> Result<()> {
    #[derive(Table)]
    #[table(key = (b, a))]
    struct Parent {
        a: u8,
        b: String,
        #[unique]
        code: char,
    }
    #[derive(Table)]
    #[table(references(OF_PARENT = (b, a), Parent, on_update = cascade, deferred))]
    struct Child {
        a: Option<u8>,
        #[key]
        b: String,
        #[references(Parent, index = CODE, on_delete = set_null, on_update = restrict, name = "coded")]
        code: Option<char>,
    }
    let expected = [
        ForeignKey::new("of_parent", ["b", "a"], "parent").on_update(Action::Cascade).deferred(),
        ForeignKey::new("coded", ["code"], "parent").references(["code"]).on_delete(Action::SetNull),
    ];
    assert_eq!(Child::definition()?.foreign_keys(), expected);
    assert_eq!((Child::OF_PARENT.name(), Child::CODE.name()), ("of_parent", "coded"));
    Ok(())
}

#[test]
fn a_unique_index_can_ignore_case() -> Result<()> {
    #[derive(Table)]
    struct Account {
        #[key(auto)]
        id: u64,
        #[unique(ignore_case)]
        email: String,
    }
    let account = |email: &str| Account { id: auto(), email: email.into() };
    let tx = db_with([account("Änn@Example.com")]).begin()?;
    assert!(tx.insert(&account("änn@example.COM")).unwrap_err().is_duplicate(Account::EMAIL));
    assert_eq!(tx.get_by(Account::EMAIL, "ÄNN@EXAMPLE.COM")?.unwrap().email, "Änn@Example.com");
    Ok(())
}

#[test]
fn a_temporary_table_is_empty_at_each_open() -> Result<()> {
    #[derive(Table)]
    #[table(temporary)]
    struct Scratch {
        #[key]
        n: u8,
    }
    let disk = reopenable();
    for _ in 0..2 {
        let db = open_with::<Scratch>(&disk)?;
        assert!(all::<Scratch>(&db).is_empty());
        insert(&db, [Scratch { n: 1 }]);
    }
    Ok(())
}

#[test]
fn a_default_that_its_column_cannot_hold_fails_the_open() {
    #[derive(Table)]
    struct Label {
        #[column(max_len = 2, default = "long")]
        text: String,
    }
    assert_fails!(open_with::<Label>(&reopenable()), Error::InvalidDefinition { .. }, "text");
}

/// Derived code must need no import, and raise no warning.
#[no_implicit_prelude]
#[deny(warnings, unused_qualifications, clippy::pedantic)]
pub mod hostile {
    #[allow(dead_code, non_camel_case_types, reason = "they only shadow the usual names")]
    mod names {
        pub struct Result;
        pub struct Option;
        pub struct usize;
        pub struct str;
    }
    #[allow(unused_imports, clippy::wildcard_imports, reason = "the derive must not use what this brings in")]
    use self::names::*;

    #[derive(::rowlock::Field)]
    enum Private {
        Ok,
        Some,
    }

    /// An id.
    #[derive(::rowlock::Field)]
    pub struct Id(u64);

    /// Its constants have the names of other things.
    #[derive(::rowlock::Table)]
    #[table(index(NAME = (name, state)))]
    pub struct Clashing {
        #[key(auto)]
        primary: Id,
        /// It is also an index.
        pub name: u8,
        /// Its constant is public.
        pub size: u8,
        #[index]
        state: Private,
        shape: u8,
        table_name: u8,
        #[references(Self)]
        row: ::core::option::Option<Id>,
    }

    /// A part of it.
    #[derive(::rowlock::Projection)]
    #[projection(Clashing)]
    pub struct Part {
        name: u8,
    }
}
