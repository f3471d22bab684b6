//! Every type of field reads back equal, and sorts as Rust sorts it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowlock::prelude::*;
use rowlock::{TableDef, Type};

use crate::harness::{assert_fails, db_with, small};

/// Stores values, which are given in ascending order, as keys and in an optional indexed field.
macro_rules! round_trips {
    ($($test:ident: $type:ty = $values:expr;)+) => {$(
        #[test]
        fn $test() {
            #[derive(rowlock::Table, Debug, PartialEq)]
            struct Sample {
                #[key]
                key: $type,
                #[index(desc)]
                optional: Option<$type>,
            }
            let values: Vec<$type> = $values.into();
            assert!(values.is_sorted());
            let sample = |value| Sample { key: Clone::clone(value), optional: Some(Clone::clone(value)) };
            let rows = || values.iter().map(sample);
            let db = $crate::harness::db_with::<Sample>([]);
            assert!($crate::harness::insert(&db, rows().rev()).iter().eq(values.iter().rev()));
            let snapshot = db.snapshot();
            assert_eq!($crate::harness::all::<Sample>(&db), Vec::from_iter(rows()));
            assert!(snapshot.scan(Sample::OPTIONAL).map(Result::unwrap).eq(rows().rev()));
            for (i, row) in rows().enumerate() {
                assert_eq!(snapshot.scan(Sample::OPTIONAL).range(..&row.key).count().unwrap(), i as u64);
                assert_eq!(snapshot.get::<Sample>(&row.key).unwrap(), Some(row));
            }
        }
    )+};
}
pub(crate) use round_trips;

#[derive(Field, Clone, Debug, PartialEq, PartialOrd)]
struct Name(String);

#[derive(Field, Clone, Debug, PartialEq, PartialOrd)]
struct Nickname {
    name: Name,
}

#[derive(Field, Clone, Debug, PartialEq, PartialOrd)]
struct Wrapper<T>(T);

#[derive(Field, Clone, Debug, PartialEq, PartialOrd)]
enum Size {
    Small,
    #[field(name = "M")]
    Medium,
    Large,
}

const NANO: Duration = Duration::from_nanos(1);
/// Windows counts time in these.
const TICK: Duration = Duration::from_nanos(100);

round_trips! {
    bools: bool = [false, true];
    i8s: i8 = [i8::MIN, -1, 0, i8::MAX];
    i16s: i16 = [i16::MIN, -1, 0, i16::MAX];
    i32s: i32 = [i32::MIN, -1, 0, i32::MAX];
    i64s: i64 = [i64::MIN, -1, 0, i64::MAX];
    i128s: i128 = [i128::MIN, -256, -1, 0, 1, 256, i128::MAX];
    isizes: isize = [isize::MIN, -1, 0, isize::MAX];
    u8s: u8 = [0, 1, u8::MAX];
    u16s: u16 = [0, 256, u16::MAX];
    u32s: u32 = [0, 256, u32::MAX];
    u64s: u64 = [0, 256, u64::MAX];
    u128s: u128 = [0, 1, 256, 1 << 127, u128::MAX];
    usizes: usize = [0, 256, usize::MAX];
    f32s: f32 = [f32::NEG_INFINITY, -0.1, 0.0, f32::MIN_POSITIVE, f32::MAX];
    f64s: f64 = [f64::MIN, -0.1, 0.0, f64::MIN_POSITIVE, f64::INFINITY];
    chars: char = ['\0', 'a', 'é', '\u{ffff}', char::MAX];
    strings: String = ["", "\0", "a", "a\0", "é"].map(String::from);
    byte_vectors: Vec<u8> = [vec![], vec![0], vec![0, 0], vec![255]];
    byte_arrays: [u8; 2] = [[0, 0], [0, 255], [1, 0]];
    dates: Date = [i32::MIN, -1, 0, i32::MAX].map(Date::from_days);
    timestamps: Timestamp = [i64::MIN, -1, 0, i64::MAX].map(Timestamp::from_micros);
    decimals: Decimal = [Decimal::new(-15, 1), Decimal::new(1, 9), Decimal::new(10i128.pow(28), 0)];
    uuids: Uuid = [[0; 16], [1; 16], [255; 16]].map(Uuid::from_bytes);
    system_times: SystemTime = [UNIX_EPOCH - TICK, UNIX_EPOCH, UNIX_EPOCH + TICK, SystemTime::now()];
    durations: Duration = [Duration::ZERO, NANO, Duration::MAX];
    newtypes: Nickname = ["a", "b"].map(|name| Nickname { name: Name(name.into()) });
    generic_newtypes: Wrapper<i128> = [Wrapper(-1), Wrapper(auto::<i8>().into())];
    enums: Size = [Size::Small, Size::Medium, Size::Large];
    newtypes_of_enums: Wrapper<Size> = [Wrapper(Size::Small), Wrapper(Size::Large)];
}

#[test]
fn an_enum_is_stored_by_the_names_of_its_variants() -> Result<()> {
    #[derive(Table)]
    struct Shirt {
        #[key]
        size: Size,
    }
    let db = db_with([Shirt { size: Size::Medium }]);
    let table = db.table_of::<Shirt>();
    assert_eq!(table.scan(&db.snapshot()).first()?.unwrap().get::<&str>("size")?, "M");
    assert_fails!(db.write(|tx| table.insert(tx, "Medium")), Error::InvalidValue { .. });
    Ok(())
}

#[test]
fn a_value_that_its_column_cannot_hold_is_refused() -> Result<()> {
    #[derive(Table, Clone, Debug, PartialEq)]
    struct Item {
        #[key]
        #[column(max_len = 2)]
        code: String,
        #[column(precision = 4, scale = 2)]
        price: Decimal,
    }
    let item = Item { code: "éé".into(), price: "99.99".parse()? };
    let tx = db_with([item.clone()]).begin()?;
    assert_fails!(tx.insert(&Item { code: "abc".into(), ..item.clone() }), Error::InvalidValue { .. }, "code");
    assert_fails!(tx.set("éé", Item::PRICE, Decimal::new(1, 3)), Error::InvalidValue { .. }, "price", "exactly");
    assert_fails!(tx.set("éé", Item::PRICE, Decimal::new(100, 0)), Error::InvalidValue { .. }, "price", "range");
    assert_eq!(tx.get::<Item>("éé")?, Some(item));
    Ok(())
}

/// Asserts that a field cannot be read from a column that holds a value.
macro_rules! assert_unreadable {
    ($type:ty, $column:expr, $value:expr) => {{
        #[derive(rowlock::Table)]
        struct Sample {
            value: $type,
        }
        let db = small().declare(TableDef::new("sample").nullable("value", $column)).in_memory().unwrap();
        db.write(|tx| db.table_of::<Sample>().insert(tx, $value)).unwrap();
        assert_fails!(
            db.snapshot().scan(Sample::PRIMARY).first(),
            Error::InvalidValue { .. },
            "value",
            "its field cannot be"
        );
    }};
}
pub(crate) use assert_unreadable;

#[test]
fn a_stored_value_that_its_field_cannot_hold_is_an_error() {
    assert_unreadable!(u8, Type::I32, 256);
    assert_unreadable!(u8, Type::U8, None::<u8>);
    assert_unreadable!(f32, Type::F64, 0.1f64);
    assert_unreadable!(char, Type::TEXT, "ab");
    assert_unreadable!([u8; 2], Type::BYTES, [1]);
    assert_unreadable!(Option<i128>, Type::BYTES, [1]);
    assert_unreadable!(Size, Type::TEXT, "Huge");
    assert_unreadable!(Duration, Type::decimal(9, 0), -1);
    assert_unreadable!(SystemTime, Type::decimal(38, 0), 10i128.pow(25));
    assert_unreadable!(SystemTime, Type::decimal(38, 10), Decimal::new(1, 10));
}

#[test]
fn a_system_time_becomes_a_timestamp_by_rounding_down() {
    assert_eq!([UNIX_EPOCH - TICK, UNIX_EPOCH + TICK].map(Timestamp::from), [-1, 0].map(Timestamp::from_micros));
    assert_eq!(SystemTime::try_from(Timestamp::from_micros(-1)).unwrap(), UNIX_EPOCH - 1000 * NANO);
}
