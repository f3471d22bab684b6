//! Every column type, through rows and through keys.

use rowlock::{Date, Decimal, Scan, TableDef, Timestamp, Type, Uuid, Value, desc};

use crate::harness::*;

fn values<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

fn integers(min: impl Into<i128>, max: impl Into<i128>) -> Vec<Value> {
    let (min, max) = (min.into(), max.into());
    let within = [-(1 << 32), -257, -256, -1, 0, 1, 127, 128, 255, 256, 1 << 32, 1 << 63];
    [min].into_iter().chain(within.into_iter().filter(|&n| min < n && n < max)).chain([max]).map(Value::Int).collect()
}

/// Values of each type, in their natural order.
fn samples() -> Vec<(Type, Vec<Value>)> {
    let floats = [f32::NEG_INFINITY, f32::MIN, -1.5, -1e-45, 0.0, 1e-45, 1.5, f32::MAX, f32::INFINITY, f32::NAN];
    let most = 10i128.pow(38) - 1;
    let bytes: [&[u8]; 9] = [b"", b"\0", b"\0\0", b"\0\xff", b"\x01", b"a", b"a\0", b"\xff", b"\xff\xff"];
    vec![
        (Type::Bool, values([false, true])),
        (Type::I8, integers(i8::MIN, i8::MAX)),
        (Type::I16, integers(i16::MIN, i16::MAX)),
        (Type::I32, integers(i32::MIN, i32::MAX)),
        (Type::I64, integers(i64::MIN, i64::MAX)),
        (Type::U8, integers(0, u8::MAX)),
        (Type::U16, integers(0, u16::MAX)),
        (Type::U32, integers(0, u32::MAX)),
        (Type::U64, integers(0, u64::MAX)),
        (Type::F32, values(floats)),
        (Type::F64, values(floats.map(f64::from))),
        (Type::decimal(4, 2), values([-9999, -100, -1, 0, 1, 256, 9999].map(|units| Decimal::new(units, 2)))),
        (Type::decimal(38, 9), values([-most, -1, 0, 1, 1 << 64, most].map(|units| Decimal::new(units, 9)))),
        (Type::TEXT, values(["", "\0", "A", "a", "a\0", "ab", &"b".repeat(1400), "é", "\u{10ffff}"])),
        (Type::BYTES, values(bytes)),
        (Type::Date, values([-700_000, -1, 0, 1, 20_000].map(Date::from_days))),
        (Type::Timestamp, values([-(1 << 55), -1, 0, 1, 1 << 55].map(Timestamp::from_micros))),
        (Type::Uuid, values([0, 1, 256, 1 << 127, u128::MAX].map(|n| Uuid::from_bytes(n.to_be_bytes())))),
    ]
}

/// Compares by how they print, under which NaN equals itself.
#[track_caller]
fn assert_yields<'a>(scan: Scan, column: &str, expected: impl IntoIterator<Item = &'a Value>) {
    let found: Vec<Value> = scan.map(|row| row.unwrap().get(column).unwrap()).collect();
    assert_eq!(format!("{found:?}"), format!("{:?}", Vec::from_iter(expected)));
}

#[test]
fn every_type_round_trips_and_is_indexed_in_its_natural_order() {
    let open = reopener(stepped());
    let db = open();
    for (ty, values) in samples() {
        let def = TableDef::new(ty.to_string()).column("key", ty).nullable("copy", ty).primary_key(["key"]);
        let table = db.create_table(def.unique_index("down", [desc("copy")])).unwrap();
        let mut shuffled = values.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        db.write(|tx| shuffled.iter().try_for_each(|value| table.insert(tx, (value, value)))).unwrap();
        db.write(|tx| table.set(tx, &values[0], "copy", Value::Null)).unwrap();
    }
    drop(db);
    let db = open();
    for (ty, values) in samples() {
        let (table, snapshot) = (db.table(&ty.to_string()).unwrap(), db.snapshot());
        let down = || table.index("down").unwrap().scan(&snapshot);
        let copies = || values[1..].iter().rev().chain([&Value::Null]);
        assert_yields(table.scan(&snapshot), "key", &values);
        assert_yields(down(), "copy", copies());
        assert_yields(down().columns(["copy"]), "copy", copies());
        assert_yields(down().rev().columns(["key"]), "key", &values);
        for (at, value) in values.iter().enumerate() {
            assert_yields(table.scan(&snapshot).prefix(value), "key", [value]);
            assert_yields(table.scan(&snapshot).range::<Value>(value..), "key", &values[at..]);
            assert_yields(down().range::<Value>(..=value).rev(), "copy", &values[1..=at]);
        }
    }
    check_clean(&db);
}

#[test]
fn the_two_zeros_are_one_key_but_a_row_keeps_its_sign() {
    let db = stepped().in_memory().unwrap();
    let def = TableDef::new("t").column("id", Type::U8).column("x", Type::F64).primary_key(["id"]);
    let table = db.create_table(def.unique_index("by_x", ["x"])).unwrap();
    let by_x = table.index("by_x").unwrap();
    db.write(|tx| table.insert(tx, (0, 0.0)).and(table.update(tx, (0, -0.0)))).unwrap();
    assert!(db.write(|tx| table.insert(tx, (1, 0.0))).unwrap_err().is_duplicate(&by_x));
    assert_yields(by_x.scan(&db.snapshot()).prefix(0.0).columns(["x"]), "x", [&Value::F64(-0.0)]);
    check_clean(&db);
}

#[test]
fn values_display_to_a_width_and_decimals_to_a_precision() {
    use rowlock::{Date, Decimal, Value};
    let shown =
        [(12345, 1), (1256, 2), (-1255, 3), (-4, 3), (7, 0)].map(|(n, scale)| format!("{:.2}", Decimal::new(n, scale)));
    assert_eq!(shown, ["1234.50", "12.56", "-1.26", "0.00", "7.00"]);
    assert_eq!(format!("{:>6.0}", Decimal::new(25, 1)), "     3");
    assert_eq!(format!("{:>12}|{:<3}|", Date::from_days(0), Value::from(3)), "  1970-01-01|3  |");
    assert_eq!(Decimal::new(25, 2).checked_mul(Decimal::new(3, 0)), Some(Decimal::new(75, 2)));
}
