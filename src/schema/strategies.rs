//! Random types and values for this layer's tests, and the order that they should have.

use std::cmp::Ordering;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::value::{Date, Decimal, Timestamp, Type, Uuid, Value};

pub fn config() -> ProptestConfig {
    ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() }
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub ty: Type,
    pub nullable: bool,
    pub descending: bool,
}

pub fn column() -> impl Strategy<Value = Column> {
    use Type::*;
    let ty = prop_oneof![
        4 => select(&[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Date, Timestamp, Uuid][..]),
        2 => select(vec![Type::TEXT, Type::BYTES, Type::text(40), Type::bytes(300)]),
        1 => (select(&[1, 9, 10, 18, 19, 38][..]), any::<u8>()).prop_map(|(p, s)| Type::decimal(p, s % (p + 1))),
    ];
    (ty, any::<bool>(), any::<bool>()).prop_map(|(ty, nullable, descending)| Column { ty, nullable, descending })
}

/// Integers that favour the ends of the range and the places where an encoding changes length.
pub fn int(min: i128, max: i128) -> impl Strategy<Value = i128> {
    let edge =
        (0..16, -2..=2i128, select(&[1i128, -1][..])).prop_map(|(bytes, by, sign)| sign * (1i128 << (8 * bytes)) + by);
    let any_length = (any::<i128>(), 0..128).prop_map(|(int, shift)| int >> shift);
    prop_oneof![edge, any_length, -2..=2i128, min..=max].prop_map(move |int| int.clamp(min, max))
}

fn float() -> impl Strategy<Value = f64> {
    let special = select(vec![0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324, -5e-324, 1.0]);
    prop_oneof![special, any::<u64>().prop_map(f64::from_bits), -1e6..1e6]
}

/// Bytes that favour those with a meaning in some encoding.
pub fn bytes(max_len: usize) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![3 => select(&[0, 1, 2, 0x7e, 0x7f, 0x80, 0x81, 0xfe, 0xff][..]), 1 => any::<u8>()];
    prop_oneof![vec(byte.clone(), 0..3), vec(byte, 0..=max_len)]
}

/// Values that `column` holds as they are.
pub fn value(column: Column) -> BoxedStrategy<Value> {
    macro_rules! ints {
        ($int:ty, $make:expr) => {
            int(<$int>::MIN.into(), <$int>::MAX.into()).prop_map(|int| $make(int as $int).into()).boxed()
        };
    }
    let present = match column.ty {
        Type::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        Type::I8 => ints!(i8, i128::from),
        Type::I16 => ints!(i16, i128::from),
        Type::I32 => ints!(i32, i128::from),
        Type::I64 => ints!(i64, i128::from),
        Type::U8 => ints!(u8, i128::from),
        Type::U16 => ints!(u16, i128::from),
        Type::U32 => ints!(u32, i128::from),
        Type::U64 => ints!(u64, i128::from),
        Type::Date => ints!(i32, Date::from_days),
        Type::Timestamp => ints!(i64, Timestamp::from_micros),
        Type::F32 => float().prop_map(|float| Value::F32(float as f32)).boxed(),
        Type::F64 => float().prop_map(Value::F64).boxed(),
        Type::Decimal { precision, scale } => {
            let max = 10i128.pow(precision.into()) - 1;
            int(-max, max).prop_map(move |units| Decimal::new(units, scale).into()).boxed()
        }
        Type::Text { .. } => {
            let char =
                prop_oneof![3 => select(&['\0', '\u{1}', 'a', '\u{7f}', 'é', char::MAX][..]), 1 => any::<char>()];
            prop_oneof![vec(char.clone(), 0..3), vec(char, 0..=40)].prop_map(|c| String::from_iter(c).into()).boxed()
        }
        Type::Bytes { .. } => bytes(100).prop_map(Value::Bytes).boxed(),
        Type::Uuid => int(i128::MIN, i128::MAX).prop_map(|int| Uuid::from_bytes(int.to_be_bytes()).into()).boxed(),
    };
    if column.nullable { prop_oneof![1 => Just(Value::Null), 3 => present].boxed() } else { present }
}

pub fn row(columns: &[Column]) -> Vec<BoxedStrategy<Value>> {
    columns.iter().copied().map(value).collect()
}

/// The ascending order of two values of one column.
pub fn natural_order(a: &Value, b: &Value) -> Ordering {
    let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => b.is_null().cmp(&a.is_null()),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::F32(a), Value::F32(b)) => floats((*a).into(), (*b).into()),
        (Value::F64(a), Value::F64(b)) => floats(*a, *b),
        (Value::Decimal(a), Value::Decimal(b)) => a.cmp(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::Date(a), Value::Date(b)) => a.cmp(b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
        (Value::Uuid(a), Value::Uuid(b)) => a.cmp(b),
        _ => panic!("{a:?} and {b:?} are of different types"),
    }
}

/// Equality that tells apart the zeros, the NaNs and a decimal's scales.
pub fn identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::F32(a), Value::F32(b)) => a.to_bits() == b.to_bits(),
        (Value::F64(a), Value::F64(b)) => a.to_bits() == b.to_bits(),
        (Value::Decimal(a), Value::Decimal(b)) => (a.units(), a.scale()) == (b.units(), b.scale()),
        _ => a == b,
    }
}
