//! Loads the Sakila sample database with its real types, indexes and foreign keys, reopens it, and asks questions whose
//! answers are known from SQLite. Then it makes changes that the foreign keys must refuse or carry to other tables.
//!
//! `ROWLOCK_SHARED=DIR cargo test --release --test sakila -- --ignored` reads one CSV file a table from `DIR/data`.
//! The data is not in this repository. It is the Sakila Spatial Sample Database, version 0.9, copyright (c) 2014
//! Oracle Corporation, under the 3-clause BSD licence, by way of <https://github.com/datacharmer/test_db>.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use rowlock::Type::{Bool, I32, Timestamp as TIME, U8, U16, U32};
use rowlock::{
    Action, ColumnDef, Db, Decimal, Error, ForeignKey, FromValue, Row, Scan, Snapshot, TableDef, Timestamp, Type, Value,
};

const ROWS: usize = 46_273;

#[test]
#[ignore = "needs the Sakila data: set ROWLOCK_SHARED"]
fn the_known_answers_hold_with_the_default_pool() {
    load_reopen_and_ask(|dir| Db::open_or_create(dir).unwrap());
}

#[test]
#[ignore = "needs the Sakila data: set ROWLOCK_SHARED"]
fn the_known_answers_hold_with_a_pool_of_2_mib() {
    load_reopen_and_ask(|dir| Db::builder().pool_size(2 << 20).open_or_create(dir).unwrap());
}

fn load_reopen_and_ask(open: impl Fn(&Path) -> Db) {
    let tables: Vec<_> = definitions().into_iter().map(|table| (read_csv(&table), table)).collect();
    assert_eq!(tables.iter().map(|(rows, _)| rows.len()).sum::<usize>(), ROWS);

    let dir = tempfile::tempdir().unwrap();
    let db = open(dir.path());
    db.create_tables(definitions()).unwrap();
    // Each table has a transaction of its own, but for the two that refer to each other.
    for group in tables.chunk_by(|(_, first), (_, second)| (first.name(), second.name()) == ("store", "staff")) {
        let tx = db.begin().unwrap();
        for (rows, definition) in group {
            let table = db.table(definition.name()).unwrap();
            rows.iter().try_for_each(|row| table.insert(&tx, row)).unwrap();
        }
        tx.commit().unwrap();
    }
    db.close().unwrap();

    let db = open(dir.path());
    db.check().unwrap();
    let sakila = Sakila { snapshot: db.snapshot(), db };
    for (rows, definition) in &tables {
        every_row_is_as_loaded(&sakila, definition, rows);
    }
    count_and_sum_of_payments(&sakila);
    null_against_the_empty_string(&sakila);
    films_by_rating(&sakila);
    rentals_of_july_2005(&sakila);
    copies_of_some_films_in_one_store(&sakila);
    actors_in_a_range_of_names(&sakila);
    categories_that_earned_most(&sakila);
    actors_with_most_films(&sakila);

    nothing_may_leave_an_orphan(&sakila);
    a_films_new_id_cascades(&sakila);
    a_deleted_rentals_payments_get_null(&sakila);
    sakila.db.check().unwrap();
    sakila.db.close().unwrap();
}

fn every_row_is_as_loaded(sakila: &Sakila, definition: &TableDef, loaded: &[Vec<Value>]) {
    let name = definition.name();
    let stored = rows(sakila.table(name));
    assert_eq!(stored.len(), loaded.len(), "{name}");
    for (stored, loaded) in stored.iter().zip(loaded) {
        assert_eq!(&stored.values().unwrap(), loaded, "{name}");
    }
    for index in definition.indexes() {
        assert_eq!(sakila.index(name, index.name()).count().unwrap(), loaded.len() as u64, "{name} {}", index.name());
    }
}

fn count_and_sum_of_payments(sakila: &Sakila) {
    for scan in [sakila.table("payment"), sakila.index("payment", "by_staff"), sakila.index("payment", "by_customer")] {
        let amounts: Vec<Decimal> = column(scan, "amount");
        assert_eq!((amounts.len(), sum(&amounts)), (16_049, cents(6_741_651)));
        assert_eq!((amounts.iter().min(), amounts.iter().max()), (Some(&cents(0)), Some(&cents(1_199))));
    }
}

fn null_against_the_empty_string(sakila: &Sakila) {
    assert_eq!(sakila.count("rental", "return_date", Value::Null), 183);
    assert_eq!(sakila.count("payment", "rental_id", Value::Null), 5);
    assert_eq!(sakila.count("address", "address2", Value::Null), 4);
    assert_eq!(sakila.count("address", "address2", "".into()), 599);
    assert_eq!(sakila.index("film", "by_original_language").prefix(Value::Null).count().unwrap(), 1_000);
}

fn films_by_rating(sakila: &Sakila) {
    let films = rows(sakila.index("film", "by_title"));
    let ratings = tally(films.iter().map(|film| (get(film, "rating"), get(film, "replacement_cost"))));
    let expected = [
        ("G", 178, cents(358_222)),
        ("NC-17", 210, cents(422_890)),
        ("PG", 194, cents(367_806)),
        ("PG-13", 223, cents(454_977)),
        ("R", 195, cents(394_505)),
    ];
    assert_eq!(ratings, expected);
}

fn rentals_of_july_2005(sakila: &Sakila) {
    let july = || sakila.index("rental", "by_date").range(time("2005-07-01 00:00:00")..time("2005-08-01 00:00:00"));
    let ids: Vec<i64> = column(july(), "rental_id");
    assert_eq!((ids.len(), ids.iter().sum()), (6_709, 45_786_570i64));
    assert_eq!(july().count().unwrap(), 6_709);
    let date = |rental: Option<Row>| get::<Timestamp>(&rental.unwrap(), "rental_date");
    assert_eq!(date(july().first().unwrap()), time("2005-07-05 22:49:24"));
    assert_eq!(date(july().last().unwrap()), time("2005-07-31 23:57:43"));
}

fn copies_of_some_films_in_one_store(sakila: &Sakila) {
    let copies = || sakila.index("inventory", "by_store_and_film").prefix(2).range(100..=199);
    let ids: Vec<u32> = column(copies(), "inventory_id");
    let films = BTreeSet::<u16>::from_iter(column(copies(), "film_id"));
    assert_eq!((ids.len(), films.len(), ids.iter().sum()), (228, 76, 153_242u32));
}

fn actors_in_a_range_of_names(sakila: &Sakila) {
    let actors = rows(sakila.index("actor", "by_last_name").range("WI".."WJ"));
    let found: Vec<(&str, u16)> =
        actors.iter().map(|actor| (get(actor, "last_name"), get(actor, "actor_id"))).collect();
    let expected = [
        ("WILLIAMS", 72),
        ("WILLIAMS", 137),
        ("WILLIAMS", 172),
        ("WILLIS", 83),
        ("WILLIS", 96),
        ("WILLIS", 164),
        ("WILSON", 168),
        ("WINSLET", 68),
        ("WINSLET", 147),
        ("WITHERSPOON", 144),
    ];
    assert_eq!(found, expected);
}

/// Joins from films to rentals through secondary indexes. No declared index leads on to payments, so it scans them.
fn categories_that_earned_most(sakila: &Sakila) {
    let mut category_of_rental = BTreeMap::<i32, String>::new();
    for film in rows(sakila.table("film_category")) {
        let category = sakila.row("category", get(&film, "category_id"));
        let copies = sakila.index("inventory", "by_film").prefix(get::<u16>(&film, "film_id"));
        for copy in column::<u32>(copies, "inventory_id") {
            for rental in column(sakila.index("rental", "by_inventory").prefix(copy), "rental_id") {
                assert_eq!(category_of_rental.insert(rental, get(&category, "name")), None);
            }
        }
    }
    let payments = rows(sakila.table("payment"));
    let mut categories = tally(payments.iter().filter_map(|payment| {
        let rental = get::<Option<i32>>(payment, "rental_id")?;
        Some((category_of_rental[&rental].as_str(), get(payment, "amount")))
    }));
    categories.sort_by_key(|&(_, _, earned)| Reverse(earned));
    let expected =
        [("Sports", 1_179, cents(531_421)), ("Sci-Fi", 1_101, cents(475_698)), ("Animation", 1_166, cents(465_630))];
    assert_eq!(categories[..3], expected);
}

fn actors_with_most_films(sakila: &Sakila) {
    let actors = rows(sakila.table("actor"));
    let with_films = actors.iter().map(|actor| {
        let id: u16 = get(actor, "actor_id");
        let films = sakila.table("film_actor").prefix(id).count().unwrap();
        (id, get::<&str>(actor, "first_name"), get::<&str>(actor, "last_name"), films)
    });
    let mut actors: Vec<_> = with_films.collect();
    actors.sort_by_key(|&(id, _, _, films)| (Reverse(films), id));
    assert_eq!(actors[..3], [(107, "GINA", "DEGENERES", 42), (102, "WALTER", "TORN", 41), (198, "MARY", "KEITEL", 40)]);
}

fn nothing_may_leave_an_orphan(Sakila { db, .. }: &Sakila) {
    let [film, city, store] = ["film", "city", "store"].map(|name| db.table(name).unwrap());
    let refuser = |error| match error {
        Error::ForeignKey { table, foreign_key, .. } => format!("{table}.{foreign_key}"),
        error => panic!("{error}"),
    };
    let (tx, now) = (db.begin().unwrap(), time("2006-02-15 04:57:12"));
    assert!(refuser(film.delete(&tx, 1).unwrap_err()).ends_with(".film_id"));
    assert_eq!(refuser(city.insert(&tx, (601, "Atlantis", 110, now)).unwrap_err()), "city.country_id");
    store.insert(&tx, (3, 3, 1, now)).unwrap();
    assert_eq!(refuser(tx.commit().unwrap_err()), "store.manager_staff_id");
    assert!(store.get(&db.snapshot(), 3).unwrap().is_none());
}

fn a_films_new_id_cascades(before: &Sakila) {
    let film = before.db.table("film").unwrap();
    before.db.write(|tx| film.set(tx, 1, "film_id", 2_000)).unwrap();
    let after = before.as_it_is_now();
    for (table, count) in [("film", 1), ("film_actor", 10), ("film_category", 1), ("inventory", 8)] {
        assert_eq!(after.count(table, "film_id", 1.into()), 0, "{table}");
        assert_eq!(after.count(table, "film_id", 2_000.into()), count, "{table}");
        assert_eq!(before.count(table, "film_id", 1.into()), count, "{table}");
    }
}

fn a_deleted_rentals_payments_get_null(before: &Sakila) {
    let payments: Vec<u32> = column(before.index("payment", "rental_id").prefix(1), "payment_id");
    assert_eq!(payments, [3504]);
    let rental = before.db.table("rental").unwrap();
    assert!(before.db.write(|tx| rental.delete(tx, 1)).unwrap());
    let after = before.as_it_is_now();
    for &id in &payments {
        assert_eq!(get::<Option<i32>>(&after.row("payment", id), "rental_id"), None);
    }
    assert_eq!(after.count("payment", "rental_id", Value::Null), 5 + payments.len());
}

struct Sakila {
    db: Db,
    snapshot: Snapshot,
}

impl Sakila {
    fn as_it_is_now(&self) -> Sakila {
        Sakila { db: self.db.clone(), snapshot: self.db.snapshot() }
    }

    fn count(&self, table: &str, name: &str, value: Value) -> usize {
        column::<Value>(self.table(table), name).into_iter().filter(|found| *found == value).count()
    }

    fn table(&self, table: &str) -> Scan {
        self.db.table(table).unwrap().scan(&self.snapshot)
    }

    fn index(&self, table: &str, index: &str) -> Scan {
        self.db.table(table).unwrap().index(index).unwrap().scan(&self.snapshot)
    }

    fn row(&self, table: &str, id: u32) -> Row {
        self.db.table(table).unwrap().get(&self.snapshot, id).unwrap().unwrap()
    }
}

fn rows(scan: Scan) -> Vec<Row> {
    scan.map(Result::unwrap).collect()
}

fn column<T: for<'a> FromValue<'a>>(scan: Scan, name: &str) -> Vec<T> {
    rows(scan.columns([name])).iter().map(|row| get(row, name)).collect()
}

fn get<'a, T: FromValue<'a>>(row: &'a Row, column: &str) -> T {
    row.get(column).unwrap()
}

/// The count and sum of each name's amounts, in the order of the names.
fn tally<'a>(amounts: impl Iterator<Item = (&'a str, Decimal)>) -> Vec<(&'a str, usize, Decimal)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    amounts.for_each(|(name, amount)| groups.entry(name).or_default().push(amount));
    groups.into_iter().map(|(name, amounts)| (name, amounts.len(), sum(&amounts))).collect()
}

fn sum(amounts: &[Decimal]) -> Decimal {
    amounts.iter().copied().try_fold(Decimal::default(), Decimal::checked_add).unwrap()
}

fn cents(cents: i128) -> Decimal {
    Decimal::new(cents, 2)
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn read_csv(table: &TableDef) -> Vec<Vec<Value>> {
    let shared = env::var_os("ROWLOCK_SHARED").expect("set ROWLOCK_SHARED to the directory that holds data/actor.csv");
    let path = PathBuf::from(shared).join("data").join(table.name()).with_extension("csv");
    let mut file = csv::Reader::from_path(&path).unwrap_or_else(|e| panic!("cannot read {}: {e}", path.display()));
    assert_eq!(file.headers().unwrap(), table.columns().iter().map(ColumnDef::name).collect::<Vec<_>>());
    let parse_all = |record: csv::StringRecord| record.iter().zip(table.columns()).map(parse).collect();
    file.records().map(Result::unwrap).map(parse_all).collect()
}

fn parse((field, column): (&str, &ColumnDef)) -> Value {
    let byte = |at| u8::from_str_radix(&field[at..at + 2], 16).unwrap();
    match (column.ty(), field) {
        (_, r"\N") => Value::Null,
        (Bool, "0" | "1") => Value::Bool(field == "1"),
        (U8 | U16 | U32 | I32, _) => Value::Int(field.parse().unwrap()),
        (Type::Decimal { .. }, _) => Value::Decimal(field.parse().unwrap()),
        (Type::Text { .. }, _) => field.into(),
        (Type::Bytes { .. }, _) => Value::Bytes((0..field.len()).step_by(2).map(byte).collect()),
        (TIME, _) => time(field).into(),
        (ty, _) => panic!("{field:?} is not a {ty}"),
    }
}

/// MySQL's MEDIUMINT and YEAR take the next wider integer. An ENUM or SET is text as long as its longest value.
/// Parents come before their children, except that `store` and `staff` are each other's.
#[rustfmt::skip]
fn definitions() -> [TableDef; 15] {
    let (text, decimal) = (Type::text, Type::decimal);
    let table = |name: &str, id_type| {
        let id = format!("{name}_id");
        TableDef::new(name).column(&id, id_type).primary_key([id])
    };
    let from = |column: &str, parent: &str| ForeignKey::new(column, [column], parent).on_update(Action::Cascade);
    let to = |parent: &str| from(&format!("{parent}_id"), parent);
    [
        table("country", U16).column("country", text(50)).column("last_update", TIME),
        table("city", U16).column("city", text(50)).column("country_id", U16).column("last_update", TIME)
            .index("by_country", ["country_id"])
            .foreign_key(to("country")),
        table("address", U16).column("address", text(50)).nullable("address2", text(50)).column("district", text(20))
            .column("city_id", U16).nullable("postal_code", text(10)).column("phone", text(20))
            .column("location", Type::bytes(25)).column("last_update", TIME)
            .index("by_city", ["city_id"])
            .foreign_key(to("city")),
        table("language", U8).column("name", text(20)).column("last_update", TIME),
        table("category", U8).column("name", text(25)).column("last_update", TIME),
        table("actor", U16).column("first_name", text(45)).column("last_name", text(45)).column("last_update", TIME)
            .index("by_last_name", ["last_name"]),
        table("film", U16).column("title", text(255)).nullable("description", text(65_535))
            .nullable("release_year", U16).column("language_id", U8).nullable("original_language_id", U8)
            .column("rental_duration", U8).column("rental_rate", decimal(4, 2)).nullable("length", U16)
            .column("replacement_cost", decimal(5, 2)).nullable("rating", text(5))
            .nullable("special_features", text(54)).column("last_update", TIME)
            .index("by_title", ["title"])
            .index("by_language", ["language_id"])
            .index("by_original_language", ["original_language_id"])
            .foreign_key(to("language")).foreign_key(from("original_language_id", "language")),
        TableDef::new("film_actor").column("actor_id", U16).column("film_id", U16).column("last_update", TIME)
            .primary_key(["actor_id", "film_id"])
            .index("by_film", ["film_id"])
            .foreign_key(to("actor")).foreign_key(to("film")),
        TableDef::new("film_category").column("film_id", U16).column("category_id", U8).column("last_update", TIME)
            .primary_key(["film_id", "category_id"])
            .foreign_key(to("film")).foreign_key(to("category")),
        table("store", U8).column("manager_staff_id", U8).column("address_id", U16).column("last_update", TIME)
            .unique_index("by_manager", ["manager_staff_id"])
            .index("by_address", ["address_id"])
            .foreign_key(from("manager_staff_id", "staff").deferred()).foreign_key(to("address")),
        table("staff", U8).column("first_name", text(45)).column("last_name", text(45)).column("address_id", U16)
            .nullable("email", text(50)).column("store_id", U8).column("active", Bool).column("username", text(16))
            .column("last_update", TIME)
            .index("by_store", ["store_id"])
            .index("by_address", ["address_id"])
            .foreign_key(to("store")).foreign_key(to("address")),
        table("customer", U16).column("store_id", U8).column("first_name", text(45)).column("last_name", text(45))
            .nullable("email", text(50)).column("address_id", U16).column("active", Bool).column("create_date", TIME)
            .nullable("last_update", TIME)
            .index("by_store", ["store_id"])
            .index("by_address", ["address_id"])
            .index("by_last_name", ["last_name"])
            .foreign_key(to("store")).foreign_key(to("address")),
        table("inventory", U32).column("film_id", U16).column("store_id", U8).column("last_update", TIME)
            .index("by_film", ["film_id"])
            .index("by_store_and_film", ["store_id", "film_id"])
            .foreign_key(to("film")).foreign_key(to("store")),
        table("rental", I32).column("rental_date", TIME).column("inventory_id", U32).column("customer_id", U16)
            .nullable("return_date", TIME).column("staff_id", U8).column("last_update", TIME)
            .unique_index("by_date", ["rental_date", "inventory_id", "customer_id"])
            .index("by_inventory", ["inventory_id"])
            .index("by_customer", ["customer_id"])
            .index("by_staff", ["staff_id"])
            .foreign_key(to("inventory")).foreign_key(to("customer")).foreign_key(to("staff")),
        table("payment", U16).column("customer_id", U16).column("staff_id", U8).nullable("rental_id", I32)
            .column("amount", decimal(5, 2)).column("payment_date", TIME).nullable("last_update", TIME)
            .index("by_staff", ["staff_id"])
            .index("by_customer", ["customer_id"])
            .foreign_key(to("customer")).foreign_key(to("staff")).foreign_key(to("rental").on_delete(Action::SetNull)),
    ]
}
