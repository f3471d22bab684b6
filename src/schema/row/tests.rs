use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::base::error::Error;
use crate::base::limits::MAX_COLUMNS;
use crate::schema::strategies::{Column, bytes, column, config, identical, row};
use crate::schema::value::{Value, Values};

fn only_layout(columns: impl IntoIterator<Item = (Type, bool)>) -> Layouts {
    let shape = |((ty, nullable), column)| Shape { column: Some(column), ty, nullable, versions: 0..1 };
    let shapes: Box<[_]> = columns.into_iter().zip(0..).map(shape).collect();
    Layouts::new(0..1, shapes.clone(), vec![Value::Null; shapes.len()].into())
}

fn layout_of(columns: &[Column]) -> Layouts {
    only_layout(columns.iter().map(|column| (column.ty, column.nullable)))
}

fn required(types: &[Type]) -> Layouts {
    only_layout(types.iter().map(|&ty| (ty, false)))
}

/// Returns the body, and the values moved outside it by page number.
fn encode(layout: &Layouts, values: impl Values, budget: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut out, mut outside) = (b"before".to_vec(), Vec::new());
    let store = |bytes: &[u8]| {
        outside.push(bytes.to_vec());
        Ok(LongRef { page: PageNo(outside.len() as u32 - 1), len: bytes.len() as u32 })
    };
    values.with_values(|values| {
        let fields: Fields = values.iter().copied().map(Field::Value).collect();
        layout.newest().encode(&fields, budget, &mut out, store).unwrap();
    });
    (out.strip_prefix(b"before").unwrap().to_vec(), outside)
}

fn rows() -> impl Strategy<Value = (Vec<Column>, Vec<Value>)> {
    vec(column(), 1..24).prop_flat_map(|columns| (Just(columns.clone()), row(&columns)))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn rows_read_back_under_any_budget((columns, values) in rows(), budget in 0..500usize) {
        let layout = layout_of(&columns);
        let (body, outside) = encode(&layout, &values, budget);
        prop_assert_eq!(has_long(&body), !outside.is_empty());
        let fields: Fields = (0..columns.len()).map(|i| layout.field(&body, i).unwrap()).collect();
        for ((field, column), value) in fields.iter().zip(&columns).zip(&values) {
            let found = match *field {
                Field::Value(found) => {
                    prop_assert!(body.len() <= budget || found.variable_bytes().is_none_or(|bytes| bytes.len() <= 16));
                    found
                }
                Field::Long(long) => {
                    let bytes = &outside[long.page.0 as usize];
                    prop_assert!(bytes.len() == long.len as usize && long.len > 16);
                    variable_value(column.ty, bytes).unwrap()
                }
            };
            prop_assert!(identical(&found.into(), value), "{} is not {}", found, value);
        }
        let mut again = Vec::new();
        layout.newest().encode(&fields, budget, &mut again, |_| panic!("a value was stored twice"))?;
        prop_assert_eq!(&again, &body);
    }

    #[test]
    fn what_is_read_from_a_damaged_row_can_be_written_again(
        (columns, values) in rows(),
        damage in vec(any::<(Index, u8)>(), 0..4),
        cut: Index,
        noise in bytes(100),
    ) {
        let layout = layout_of(&columns);
        let (mut body, _) = encode(&layout, &values, 150);
        for (at, byte) in damage {
            *at.get_mut(&mut body) = byte;
        }
        for body in [&body[..], &body[..cut.index(body.len())], &noise] {
            let fields: Vec<_> = (0..columns.len()).filter_map(|i| layout.field(body, i).ok()).collect();
            prop_assert!(has_long(body) || fields.iter().all(|field| matches!(field, Field::Value(_))));
            if fields.len() == columns.len() {
                layout.newest().encode(&fields, usize::MAX, &mut Vec::new(), |_| panic!("the row is small"))?;
            }
        }
    }
}

#[test]
fn a_row_has_its_documented_bytes() {
    let layout = only_layout([(Type::TEXT, false), (Type::I16, false), (Type::U8, true), (Type::BYTES, true)]);
    let (body, _) = encode(&layout, ("hi", -2, None::<u8>, [7]), 100);
    assert_eq!(body, [0, 0, 1, 0xfe, 0xff, 0, 12, 0, 13, 0, b'h', b'i', 7]);
    let (body, _) = encode(&layout, ("", 0, 9, [7; 300]), 100);
    assert_eq!(body, [0, 0x80, 0, 0, 0, 9, 10, 0, 18, 0x80, 0, 0, 0, 0, 44, 1, 0, 0]);
}

#[test]
fn rows_are_tight() {
    let (body, outside) = encode(&required(&[Type::U64, Type::U64, Type::BYTES]), (1, 2, [0; 100]), 120);
    assert_eq!((body.len(), outside.len()), (120, 0));
    assert_eq!([1, 9, 10, 18, 19, 38].map(|p| fixed::width(Type::decimal(p, 0)).unwrap()), [4, 4, 8, 8, 16, 16]);
}

#[test]
fn the_longest_values_move_outside_until_the_row_fits() {
    let layout = required(&[Type::BYTES; 4]);
    let moved = |budget| {
        encode(&layout, ([0; 17], [0; 100], [0; 16], [0; 50]), budget).1.iter().map(Vec::len).collect::<Vec<_>>()
    };
    let expected: [Vec<usize>; 5] = [vec![], vec![100], vec![100], vec![100, 50], vec![100, 50, 17]];
    assert_eq!([193, 192, 101, 100, 0].map(moved), expected);
}

#[test]
fn the_widest_row_keeps_its_offsets_in_range_whatever_the_budget() {
    let layout = only_layout([(Type::BYTES, true); MAX_COLUMNS]);
    for len in [16, 100] {
        let (body, _) = encode(&layout, vec![Value::Bytes(vec![5; len]); MAX_COLUMNS], usize::MAX);
        assert!(body.len() < 1 << 15);
        assert_eq!(layout.field(&body, MAX_COLUMNS - 1), Ok(Field::Value(ValueRef::Bytes(&vec![5; len]))));
    }
}

#[test]
fn a_failed_store_appends_nothing() {
    let (fields, mut out) = ([Field::Value(ValueRef::Bytes(&[0; 50]))], Vec::new());
    let result = required(&[Type::BYTES]).newest().encode(&fields, 10, &mut out, |_| Err(Error::Closed));
    assert!(matches!(result, Err(Error::Closed)) && out.is_empty());
}

#[test]
fn damage_is_named() {
    let cause = |ty, body: &[u8]| required(&[ty]).field(body, 0).unwrap_err().0;
    assert!(cause(Type::U8, &[1, 0, 0]).contains("layout version"));
    assert!(cause(Type::U16, &[0, 0, 0]).contains("cut short"));
    assert!(cause(Type::Bool, &[0, 0, 2]).contains("bool"));
    assert!(cause(Type::TEXT, &[0, 0, 5, 0, 0xff]).contains("UTF-8"));
    assert!(cause(Type::TEXT, &[0, 0, 6, 0, 0]).contains("out of bounds"));
    assert!(cause(Type::TEXT, &[0, 0x80, 5, 0x80, 0]).contains("long value"));
    assert!(cause(Type::TEXT, &[0, 0x80, 12, 0x80, 1, 0, 0, 0, 0, 0, 0, 0xff]).contains("long value"));
}
