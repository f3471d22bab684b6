use proptest::sample::Index;

use super::*;
use crate::base::limits::{MAX_KEY_BYTES, MAX_VALUE_BYTES};
use crate::schema::row::Field;
use crate::schema::strategies::{bytes, config, identical, row};

fn people() -> TableSchema {
    let def = TableDef::new("people").column("id", Type::U8).nullable("name", Type::TEXT).column("photo", Type::BYTES);
    schema(def.primary_key(["id"]).unique_index("by_name", [desc("name")]).index("by_photo", ["photo"]))
}

fn rows() -> impl Strategy<Value = (TableDef, Vec<Value>)> {
    tables().prop_flat_map(|(columns, def)| (Just(def), row(&columns)))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_rows_key_is_what_a_search_for_its_values_makes((def, values) in rows(), index: Index, split: Index) {
        let table = schema(def);
        let index = index.index(table.indexes().len());
        let (key, unique) = row_key(&table, index, &values)?;
        let parts: Vec<_> = (0..table.part_count(index)).map(|i| values[table.part(index, i).column].clone()).collect();
        let (front, back) = parts.split_at(split.index(parts.len() + 1));
        let halves = [search_key(&table, index, 0, front)?, search_key(&table, index, front.len(), back)?];
        prop_assert_eq!(halves.concat(), &key[..]);

        let (primary, _) = row_key(&table, 0, &values)?;
        prop_assert_eq!(table.primary_of(index, &key), Ok(&primary[..]));
        let info = &table.indexes()[index];
        let constrained = index != 0 && info.unique && info.columns().iter().all(|&column| !values[column].is_null());
        prop_assert_eq!(unique, constrained.then(|| key.len() - primary.len()));
        prop_assert_eq!(table.unique_len(index, &key), Ok(unique));
    }

    #[test]
    fn a_key_gives_back_the_columns_that_it_covers((def, values) in rows(), index: Index) {
        let table = schema(def);
        let index = index.index(table.indexes().len());
        let (key, _) = row_key(&table, index, &values)?;
        let mut out = vec![9];
        table.body_from_key(index, &key, &mut b"stale".to_vec(), &mut out).unwrap();
        for (column, value) in values.iter().enumerate() {
            let Ok(Field::Value(found)) = table.field(&out[1..], column) else { panic!("column {column} is lost") };
            let in_key = [0, index].iter().any(|&index| table.indexes()[index].columns().contains(&column));
            let is_float = matches!(table.definition().columns()[column].ty(), Type::F32 | Type::F64);
            prop_assert_eq!(table.covers(index, column), in_key && !is_float);
            prop_assert!(!table.covers(index, column) || identical(&found.into(), value), "{} is not {}", found, value);
        }
    }

    #[test]
    fn a_damaged_key_gives_a_readable_body_or_none((def, values) in rows(), at: Index, byte: u8, noise in bytes(40)) {
        let table = schema(def);
        let (mut damaged, _) = row_key(&table, 1, &values)?;
        *at.get_mut(&mut damaged) = byte;
        for key in [&damaged[..], &damaged[..at.index(damaged.len())], &noise] {
            let mut body = Vec::new();
            match table.body_from_key(1, key, &mut Vec::new(), &mut body) {
                Ok(()) => prop_assert!((0..values.len()).all(|column| table.field(&body, column).is_ok())),
                Err(_) => prop_assert!(body.is_empty()),
            }
            prop_assert!(table.primary_of(1, key).map_or(true, |primary| key.ends_with(primary)));
            prop_assert!(table.unique_len(1, key).ok().flatten().is_none_or(|len| len <= key.len()));
            prop_assert!(table.describe_key(1, key).ends_with(')'));
        }
    }
}

#[test]
fn a_key_may_reach_the_limit_with_its_suffix_but_not_pass_it() {
    let (table, name) = (people(), |len| "a".repeat(len));
    let (longest, _) = row_key(&table, 1, (7, name(MAX_KEY_BYTES - 4), b"")).unwrap();
    assert_eq!(longest.len(), MAX_KEY_BYTES);
    assert_eq!(table.body_from_key(1, &longest, &mut Vec::new(), &mut Vec::new()), Ok(()));
    assert_eq!(
        row_key(&table, 1, (7, name(MAX_KEY_BYTES - 3), b"")).unwrap_err().to_string(),
        "the length in bytes of a key in index \"by_name\" of table \"people\" is 3073, and the limit is 3072"
    );
}

#[test]
fn a_huge_value_is_refused_as_a_key_without_being_encoded() {
    let (table, untouched) = (people(), vec![0; MAX_VALUE_BYTES]);
    let error = row_key(&table, 2, (7, "", &untouched)).unwrap_err();
    assert!(matches!(error, Error::Limit { size, .. } if size > MAX_VALUE_BYTES as u64));
    assert_eq!(search_key(&table, 2, 0, &untouched).unwrap().len(), 2 * MAX_KEY_BYTES + 1);
}

#[test]
fn a_search_refuses_wrong_types_and_counts_but_not_ranges() {
    let table = people();
    assert!([-1, 0, 255, 300].map(|id| search_key(&table, 0, 0, id).unwrap()).is_sorted_by(|a, b| a < b));
    assert!(matches!(search_key(&table, 0, 0, "7"), Err(Error::InvalidValue { .. })));
    assert!(matches!(search_key(&table, 0, 0, Value::Null), Err(Error::InvalidValue { .. })));
    assert!(matches!(search_key(&table, 1, 1, (1, 2)), Err(Error::ColumnCount { expected: 2, given: 3, .. })));

    let mut key = KeyBuf::from_slice(b"stale");
    assert!(matches!(table.primary_key(&[], &mut key), Err(Error::ColumnCount { expected: 1, given: 0, .. })));
    7.with_values(|values| table.primary_key(values, &mut key)).unwrap();
    assert_eq!(key, search_key(&table, 0, 0, 7).unwrap());
}

#[test]
fn the_null_marker_is_the_whole_key_of_null() {
    let table = people();
    assert_eq!(table.part(1, 0), PartInfo { column: 1, descending: true, nullable: true });
    assert_eq!(search_key(&table, 1, 0, Value::Null).unwrap()[..], [table.null_marker(1, 0).unwrap()]);
    assert_eq!(table.null_marker(1, 1), None);
}

#[test]
fn a_number_that_its_column_cannot_hold_is_damage() {
    let table = people();
    let key = search_key(&table, 0, 0, 300).unwrap();
    assert!(table.body_from_key(0, &key, &mut Vec::new(), &mut Vec::new()).unwrap_err().0.contains("out of range"));
}

#[test]
fn keys_are_described_whole_or_in_part() {
    let table = people();
    let key = search_key(&table, 1, 0, ("ann", 300)).unwrap();
    let described = [key.len(), 6, 5, 0].map(|len| table.describe_key(1, &key[..len]));
    assert_eq!(described, [r#"("ann", 300)"#, r#"("ann", ?)"#, r#"("ann")"#, "()"]);
}

#[test]
fn a_key_gives_back_its_leading_values() {
    let table = people();
    for name in [Value::Text("ann".into()), Value::Null] {
        let (key, _) = row_key(&table, 1, vec![Value::Int(7), name.clone(), Value::Bytes(vec![1])]).unwrap();
        let values = [name, Value::Int(7)];
        for parts in 0..=2 {
            assert_eq!(table.key_values(1, &key, parts).unwrap(), values[..parts]);
        }
        assert!(table.key_values(1, &key[..key.len() - 1], 2).is_err());
    }
}
