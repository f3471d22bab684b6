//! The field types of other crates.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use rowlock::prelude::*;
use rowlock::{BuildOptions, TableDef, Type};
use serde::{Deserialize, Serialize};

use crate::fields::{assert_unreadable, round_trips};
use crate::harness::{all, assert_fails, db_with, insert, open_with, reopenable, small};

type Time = DateTime<Utc>;
type Money = rust_decimal::Decimal;

round_trips! {
    uuids: uuid::Uuid = [0, 1, 1 << 64, u128::MAX].map(uuid::Uuid::from_u128);
    rust_decimals: Money = [Money::MIN, Money::new(-15, 1), Money::ZERO, Money::new(1, 9), Money::MAX];
    jiff_timestamps: jiff::Timestamp = [jiff::Timestamp::MIN, jiff::Timestamp::constant(0, -1), jiff::Timestamp::MAX];
    jiff_dates: jiff::civil::Date = [jiff::civil::Date::MIN, jiff::civil::date(2024, 2, 29), jiff::civil::Date::MAX];
    chrono_times: Time = [Time::MIN_UTC, Time::from_timestamp_nanos(-1), Time::MAX_UTC];
    chrono_naive_times: NaiveDateTime = [NaiveDateTime::MIN, NaiveDateTime::MAX];
    chrono_dates: NaiveDate = [NaiveDate::MIN, NaiveDate::MAX];
}

#[test]
fn a_field_can_move_from_one_crates_type_to_anothers() -> Result<()> {
    #[derive(Table)]
    #[table(name = "event")]
    struct Before {
        at: DateTime<Utc>,
        day: NaiveDate,
    }
    #[derive(Table)]
    #[table(name = "event")]
    struct After {
        at: jiff::Timestamp,
        day: jiff::civil::Date,
    }
    let (disk, day) = (reopenable(), NaiveDate::from_ymd_opt(2024, 2, 29).unwrap());
    insert(&open_with::<Before>(&disk)?, [Before { at: DateTime::from_timestamp_nanos(-1_500_000_001), day }]);
    let After { at, day } = all(&open_with::<After>(&disk)?).remove(0);
    assert_eq!((at.as_nanosecond(), day), (-1_500_000_001, jiff::civil::date(2024, 2, 29)));
    Ok(())
}

#[test]
fn values_out_of_a_types_range_are_errors() -> Result<()> {
    assert_unreadable!(jiff::Timestamp, Type::decimal(38, 0), 1i64 << 60);
    assert_unreadable!(jiff::civil::Date, Type::Date, Date::from_days(i32::MAX));
    assert_unreadable!(DateTime<Utc>, Type::decimal(38, 0), 1i64 << 60);
    assert_unreadable!(NaiveDate, Type::Date, Date::from_days(i32::MAX));
    assert_unreadable!(Money, Type::decimal(38, 0), 10i128.pow(30));

    #[derive(Table)]
    struct Event {
        #[key]
        at: DateTime<Utc>,
    }
    let (tx, at) = (db_with::<Event>([]).begin()?, DateTime::from_timestamp(59, 1_500_000_000).unwrap());
    assert_fails!(tx.insert(&Event { at }), Error::InvalidValue { .. }, "\"at\"", "leap second");
    assert_fails!(tx.get::<Event>(at), Error::InvalidValue { .. }, "leap second");
    assert_fails!(tx.scan(Event::AT).range(..at).count(), Error::InvalidValue { .. }, "leap second");
    Ok(())
}

#[test]
fn a_value_that_cannot_be_stored_fails_the_whole_load() -> Result<()> {
    #[derive(Table)]
    struct Event {
        at: DateTime<Utc>,
    }
    let tx = db_with::<Event>([]).begin()?;
    let mut loader = tx.loader(&BuildOptions::new())?;
    let mut push = |nanos| loader.push(&Event { at: DateTime::from_timestamp(59, nanos).unwrap() });
    push(0)?;
    assert_fails!(push(1_500_000_000), Error::InvalidValue { .. });
    assert_fails!(loader.finish(), Error::InvalidValue { .. });
    assert_eq!(tx.scan(Event::PRIMARY).count()?, 0);
    Ok(())
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Shape {
    Circle { radius: f64 },
    Path(Vec<(i32, i32)>),
}

#[derive(Table, Clone, Debug, PartialEq)]
struct Drawing {
    #[key]
    id: u8,
    #[column(json)]
    shape: Shape,
    #[column(json, default)]
    tags: BTreeMap<String, u8>,
    #[column(json)]
    outline: Option<Shape>,
}

#[test]
fn any_serde_value_is_one_column_of_json() -> Result<()> {
    let drawing = Drawing { id: 1, shape: Shape::Circle { radius: 0.1 + 0.2 }, tags: BTreeMap::new(), outline: None };
    let db = db_with([drawing.clone()]);
    let (tx, table, path) = (db.begin()?, db.table_of::<Drawing>(), Shape::Path(vec![(1, 2)]));
    assert_eq!(tx.get::<Drawing>(1)?.as_ref(), Some(&drawing));
    assert_eq!(table.get(&tx, 1)?.unwrap().get::<Option<&str>>("outline")?, None);

    tx.set(1, Drawing::SHAPE, &path)?;
    tx.set(1, Drawing::OUTLINE, Some(path.clone()))?;
    assert_eq!(table.get(&tx, 1)?.unwrap().get::<&str>("shape")?, r#"{"Path":[[1,2]]}"#);
    assert_eq!(tx.get::<Drawing>(1)?.unwrap().outline, Some(path));

    assert_fails!(tx.set(1, Drawing::SHAPE, Shape::Circle { radius: f64::NAN }), Error::InvalidValue { .. }, "shape");
    table.set(&tx, 1, "shape", r#"{"Circle":{}}"#)?;
    assert_fails!(tx.get::<Drawing>(1), Error::InvalidValue { .. }, "shape", "missing field `radius`");
    Ok(())
}
