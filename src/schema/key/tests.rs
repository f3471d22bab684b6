use std::cmp::Ordering;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::schema::strategies::{Column, bytes, column, config, identical, int, natural_order, row, value};
use crate::schema::value::Value;

fn codec(column: &Column) -> PartCodec {
    PartCodec::new(column.ty, column.nullable, column.descending)
}

fn encode(columns: &[Column], values: &[Value]) -> KeyBuf {
    let mut key = KeyBuf::new();
    for (column, value) in columns.iter().zip(values) {
        codec(column).encode(&value.as_ref(), &mut key).unwrap();
    }
    key
}

fn required(ty: Type, descending: bool) -> Column {
    Column { ty, nullable: false, descending }
}

fn order(column: &Column, a: &Value, b: &Value) -> Ordering {
    if column.descending { natural_order(b, a) } else { natural_order(a, b) }
}

/// Checks K3: as a bound, `sought` is on the right side of every key that starts with `stored`.
fn assert_sorts_in_place(column: Column, sought: Value, stored: Value) {
    let expected = order(&column, &sought, &stored);
    let start = encode(&[column], &[sought]);
    let mut end = start.clone();
    let has_end = successor(&mut end);
    for rest in [&[][..], &[0; 20], &[0xff; 20]] {
        let mut key = encode(&[column], std::slice::from_ref(&stored));
        key.extend_from_slice(rest);
        assert_eq!(start <= key, expected.is_le());
        assert_eq!(has_end && end <= key, expected.is_lt());
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn each_type_sorts_naturally_and_is_prefix_free(
        (column, values) in column().prop_flat_map(|column| (Just(column), vec(value(column), 12)))
    ) {
        let keys: Vec<_> = values.chunks(1).map(|value| encode(&[column], value)).collect();
        for (a, a_key) in values.iter().zip(&keys) {
            for (b, b_key) in values.iter().zip(&keys) {
                prop_assert_eq!(a_key.cmp(b_key), order(&column, a, b), "{} and {}", a, b);
                prop_assert_eq!(a_key.starts_with(b_key), a_key == b_key);
            }
        }
    }

    #[test]
    fn composite_keys_sort_by_their_first_difference(
        (columns, a, mut b) in vec(column(), 1..5).prop_flat_map(|c| (Just(c.clone()), row(&c), row(&c))),
        shared in 0..4usize,
    ) {
        let shared = shared.min(columns.len());
        b[..shared].clone_from_slice(&a[..shared]);
        let orders = (0..columns.len()).map(|i| order(&columns[i], &a[i], &b[i]));
        let expected = orders.fold(Ordering::Equal, Ordering::then);
        prop_assert_eq!(encode(&columns, &a).cmp(&encode(&columns, &b)), expected);
    }

    #[test]
    fn keys_decode_to_their_values(
        (columns, values) in vec(column(), 1..5).prop_flat_map(|c| (Just(c.clone()), row(&c)))
    ) {
        let key = encode(&columns, &values);
        let (mut decoded, mut skipped, mut scratch) = (Decoder(&key), Decoder(&key), Vec::new());
        for (codec, value) in columns.iter().map(codec).zip(&values) {
            let found = Value::from(codec.decode(&mut decoded, &mut scratch).unwrap());
            prop_assert!(natural_order(&found, value).is_eq() && (identical(&found, value) || !codec.is_exact()));
            codec.skip(&mut skipped).unwrap();
            prop_assert_eq!(skipped.0, decoded.0);
        }
        prop_assert!(decoded.is_empty());
    }

    #[test]
    fn any_bytes_are_decoded_or_refused(column in column(), key in bytes(24)) {
        let (mut decoded, mut skipped) = (Decoder(&key), Decoder(&key));
        let skip = codec(&column).skip(&mut skipped);
        if codec(&column).decode(&mut decoded, &mut Vec::new()).is_ok() {
            prop_assert_eq!((skip, skipped.0), (Ok(()), decoded.0));
        }
    }

    #[test]
    fn integers_out_of_range_sort_in_place(sought in int(i128::MIN, i128::MAX), stored: u8, descending: bool) {
        assert_sorts_in_place(required(Type::U8, descending), sought.into(), stored.into());
    }

    #[test]
    fn decimals_of_any_scale_sort_in_place(
        units in prop_oneof![-300..300i128, int(i128::MIN, i128::MAX)],
        scale in prop_oneof![0..5u8, any::<u8>()],
        stored in -4..4i128,
        descending: bool,
    ) {
        let column = required(Type::decimal(5, 2), descending);
        assert_sorts_in_place(column, Decimal::new(units, scale).into(), Decimal::new(stored, 2).into());
    }

    #[test]
    fn a_successor_is_the_first_key_past_its_prefix(prefix in bytes(3), key in bytes(4)) {
        let mut end = KeyBuf::from_slice(&prefix);
        let has_end = successor(&mut end);
        prop_assert_eq!(has_end, prefix.iter().any(|&byte| byte != 0xff));
        prop_assert_eq!(key >= prefix && (!has_end || key[..] < end[..]), key.starts_with(&prefix));
    }
}

#[test]
fn overlong_values_sort_in_place_and_are_not_encoded_whole() {
    for descending in [false, true] {
        for stored in ["", "a", &"€".repeat(1000), "₭"] {
            let sought = "€".repeat(100_000);
            assert_sorts_in_place(required(Type::TEXT, descending), sought.as_str().into(), stored.into());
            assert_sorts_in_place(
                required(Type::BYTES, descending),
                sought.as_bytes().into(),
                stored.as_bytes().into(),
            );
        }
    }
    assert_eq!(encode(&[required(Type::TEXT, false)], &["a".repeat(100_000).into()]).len(), MAX_KEY_BYTES + 1);
}

#[test]
fn keys_have_their_documented_bytes() {
    let cases: [(Type, Value, &[u8]); 13] = [
        (Type::U8, 0.into(), &[0x80]),
        (Type::I8, (-1).into(), &[0x7f]),
        (Type::I16, (-257).into(), &[0x7d, 0xfe, 0xff]),
        (Type::I32, 2_000_000.into(), &[0x83, 0x1e, 0x84, 0x80]),
        (Type::U64, 2_000_000.into(), &[0x83, 0x1e, 0x84, 0x80]),
        (Type::decimal(5, 2), Decimal::new(15, 1).into(), &[0x81, 150]),
        (Type::Date, Date::from_days(1).into(), &[0x81, 1]),
        (Type::Timestamp, Timestamp::from_micros(256).into(), &[0x82, 1, 0]),
        (Type::Bool, true.into(), &[1]),
        (Type::F32, 1f32.into(), &[0xbf, 0xf0, 0, 0, 0, 0, 0, 0]),
        (Type::F64, f64::NAN.into(), &[0xff; 8]),
        (Type::TEXT, "a\0".into(), &[0x62, 1, 0]),
        (Type::BYTES, [0, 1, 2].into(), &[1, 1, 1, 2, 2, 0]),
    ];
    for (ty, value, expected) in cases {
        assert_eq!(&encode(&[required(ty, false)], &[value])[..], expected, "{ty}");
    }
    let [up, down] = [false, true].map(|descending| Column { ty: Type::U8, nullable: true, descending });
    let key = encode(&[up, up, down, down], &[Value::Null, 5.into(), Value::Null, 5.into()]);
    assert_eq!(key[..], [0, 1, 0x81, 5, 0xff, 0xfe, 0x7e, 0xfa]);
}
