use super::*;
use crate::base::limits::MAX_VALUE_BYTES;
use crate::schema::strategies::identical;
use crate::schema::value::{Decimal, ValueRef};

fn table(ty: Type) -> TableSchema {
    schema(TableDef::new("t").column("c", ty).nullable("n", ty).primary_key(["c"]))
}

fn decimal(text: &str) -> Value {
    Value::Decimal(text.parse().unwrap())
}

#[test]
fn values_are_converted_only_exactly() {
    let cases: [(Type, Value, Value); 7] = [
        (Type::decimal(4, 2), 99.into(), decimal("99.00")),
        (Type::decimal(4, 2), decimal("-1.5"), decimal("-1.50")),
        (Type::decimal(4, 2), decimal("99.9900"), decimal("99.99")),
        (Type::F64, 0.1f32.into(), f64::from(0.1f32).into()),
        (Type::F32, 0.5f64.into(), 0.5f32.into()),
        (Type::text(2), "éé".into(), "éé".into()),
        (Type::bytes(2), b"ab".into(), b"ab".into()),
    ];
    for (ty, given, stored) in cases {
        assert!(identical(&table(ty).admit(0, given.as_ref()).unwrap().into(), &stored), "{given} as {ty}");
        assert_eq!(table(ty).admit(1, ValueRef::Null).unwrap(), ValueRef::Null);
    }
}

#[test]
fn integers_are_admitted_to_the_ends_of_their_range() {
    let signed = [Type::I8, Type::I16, Type::I32, Type::I64].into_iter().zip([7, 15, 31, 63]);
    let unsigned = [Type::U8, Type::U16, Type::U32, Type::U64].into_iter().zip([8, 16, 32, 64]);
    let signed = signed.map(|(ty, bits)| (ty, -1 << bits, 1 << bits));
    for (ty, min, end) in signed.chain(unsigned.map(|(ty, bits)| (ty, 0, 1 << bits))) {
        let admitted = [min - 1, min, end - 1, end].map(|int| table(ty).admit(0, ValueRef::Int(int)).is_ok());
        assert_eq!(admitted, [false, true, true, false], "{ty}");
    }
}

#[test]
fn unsuitable_values_are_refused_with_their_cause() {
    let cases: [(Type, Value, &str); 13] = [
        (Type::U8, Value::Null, "it does not allow NULL"),
        (Type::U8, 256.into(), "256 is out of range for u8"),
        (Type::U8, "7".into(), "expected u8, but was given the text \"7\""),
        (Type::F64, 1.into(), "expected f64, but was given the integer 1"),
        (Type::Date, 1.into(), "expected date, but was given the integer 1"),
        (Type::TEXT, b"a".into(), "expected text, but was given the bytes 0x61"),
        (Type::F32, 0.1f64.into(), "f32 cannot hold 0.1 exactly"),
        (Type::decimal(4, 2), 1.5.into(), "expected decimal(4, 2), but was given the f64 1.5"),
        (Type::decimal(4, 2), decimal("1.005"), "decimal(4, 2) cannot hold 1.005 exactly"),
        (Type::decimal(4, 2), (-100).into(), "-100 is out of range for decimal(4, 2)"),
        (Type::decimal(38, 38), Decimal::new(2, 0).into(), "2 is out of range for decimal(38, 38)"),
        (Type::text(2), "ééé".into(), "3 characters are too many for text(2)"),
        (Type::bytes(2), b"abc".into(), "3 bytes are too many for bytes(2)"),
    ];
    for (ty, given, reason) in cases {
        let error = table(ty).admit(0, given.as_ref()).unwrap_err();
        assert!(matches!(error, Error::InvalidValue { .. }));
        assert_eq!(error.to_string(), format!("column \"c\" of table \"t\": {reason}"));
    }
}

#[test]
fn a_value_past_the_engines_limit_is_refused() {
    let (table, untouched) = (table(Type::BYTES), vec![0; MAX_VALUE_BYTES + 1]);
    assert!(table.admit(0, ValueRef::Bytes(&untouched[1..])).is_ok());
    let error = table.admit(0, ValueRef::Bytes(&untouched)).map(drop).unwrap_err();
    assert!(matches!(error, Error::Limit { size, limit, .. } if size == limit + 1), "{error}");
}

#[test]
fn a_row_needs_a_value_for_each_column() {
    for count in [0, 1, 3] {
        let error = table(Type::U8).check_count(count).unwrap_err();
        assert!(matches!(error, Error::ColumnCount { expected: 2, given, .. } if given == count));
    }
}

#[test]
fn markers_are_neither_stored_nor_searched_for() {
    for ty in [Type::U8, Type::F64, Type::decimal(4, 2), Type::TEXT] {
        for marker in [ValueRef::Auto, ValueRef::Default, ValueRef::Unchanged] {
            for error in [table(ty).admit(1, marker).unwrap_err(), search_key(&table(ty), 0, 0, marker).unwrap_err()] {
                assert!(error.to_string().contains(&format!("`{marker:?}` is only for")), "{error}");
            }
        }
    }
}

#[test]
fn a_default_is_as_its_column_holds_it_or_null_or_missing() {
    let price = ColumnDef::new("price", Type::decimal(4, 2)).default(1);
    let table = altered(&table(Type::U8), [Alteration::add_column(price)]);
    assert!(table.default_of(0).unwrap_err().to_string().contains("it needs a value"));
    assert_eq!(table.default_of(1).unwrap(), ValueRef::Null);
    assert!(identical(&table.default_of(2).unwrap().into(), &decimal("1.00")));
}
