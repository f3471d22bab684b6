//! Keys that ignore case, and keys of enums.

use caseless::canonical_caseless_match_str;
use proptest::sample::select;

use super::*;
use crate::base::limits::{MAX_KEY_BYTES, MAX_NAME_BYTES};
use crate::schema::row::Field;
use crate::schema::strategies::config;
use crate::schema::value::ValueRef;

fn users() -> TableSchema {
    let def = TableDef::new("users").column("id", Type::U8).nullable("name", Type::TEXT).primary_key(["id"]);
    schema(def.unique_index("up", [ignore_case("name")]).index("down", [desc("name").ignore_case()]))
}

fn folded(text: &str) -> KeyBuf {
    search_key(&users(), 1, 0, text).unwrap()
}

fn text() -> impl Strategy<Value = String> {
    let tricky = Vec::from_iter("aAsSkKiI\0ßẞſ\u{212a}İıΣσςéÉe\u{301}\u{307}\u{323}\u{345}ᾳΙﬁ".chars());
    vec(prop_oneof![9 => select(tricky), 1 => any::<char>()], 0..4).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn keys_are_equal_just_when_their_texts_match(a in text(), other in text()) {
        for b in [other, a.to_uppercase(), a.to_lowercase()] {
            prop_assert_eq!(folded(&a) == folded(&b), canonical_caseless_match_str(&a, &b));
            let down = |text: &str| search_key(&users(), 2, 0, text).unwrap();
            prop_assert_eq!(folded(&a).cmp(&folded(&b)), down(&b).cmp(&down(&a)));
        }
    }

    #[test]
    fn ascii_folds_alike_with_and_without_other_text(bytes in vec(0..128u8, 0..20)) {
        let ascii = String::from_utf8(bytes).unwrap();
        let (alone, with_other) = (folded(&ascii), folded(&(ascii + "é")));
        prop_assert!(with_other.starts_with(alone.strip_suffix(&[0]).unwrap()));
    }
}

#[test]
fn case_and_composition_are_ignored_but_not_accents() {
    let ascending: [&[&str]; 12] = [
        &["apple", "APPLE"],
        &["Banana"],
        &["ez"],
        &["é", "É", "e\u{301}", "E\u{301}"],
        &["i", "I"],
        &["İ", "i\u{307}", "I\u{307}"],
        &["k", "\u{212a}"],
        &["q\u{307}\u{323}", "Q\u{323}\u{307}"],
        &["straße", "STRASSE", "STRAẞE", "ſtrasse"],
        &["Z"],
        &["ı"],
        &["ΟΔΟΣ", "οδος", "οδοσ"],
    ];
    for equals in ascending {
        assert!(equals.iter().all(|text| folded(text) == folded(equals[0])), "{equals:?}");
    }
    assert!(ascending.map(|equals| folded(equals[0])).is_sorted_by(|a, b| a < b));
    assert_eq!(folded("Aß")[..], [1, 0x62, 0x74, 0x74, 0]);
}

#[test]
fn a_huge_text_is_neither_folded_whole_nor_stored() {
    for unit in ["A", "É", "ΐ", "\u{301}", "\u{212a}", "\u{1d160}"] {
        let huge = unit.repeat(1 << 20);
        assert!((MAX_KEY_BYTES + 2..MAX_KEY_BYTES + 6).contains(&folded(&huge).len()), "{unit}");
        assert!(matches!(row_key(&users(), 1, (1, huge)), Err(Error::Limit { .. })));
    }
}

#[test]
fn the_limit_is_on_the_folded_text() {
    let longest = MAX_KEY_BYTES - 4;
    let key = |text: String| row_key(&users(), 1, (1, text)).ok();
    assert!(key("k".repeat(longest)).is_some());
    assert_eq!(key("\u{212a}".repeat(longest)), key("k".repeat(longest)));
    assert_eq!(key("é".repeat(longest / 2)), None);
}

#[test]
fn a_folded_part_covers_nothing_but_leaves_the_primary_key_exact() {
    assert_eq!([0, 1].map(|column| users().covers(1, column)), [true, false]);
    let table = schema(TableDef::new("t").column("a", Type::TEXT).primary_key(["a"]).index("i", [ignore_case("a")]));
    let mut body = Vec::new();
    table.body_from_key(1, &row_key(&table, 1, "Maße").unwrap().0, &mut Vec::new(), &mut body).unwrap();
    assert_eq!((table.covers(1, 0), table.field(&body, 0)), (true, Ok(Field::Value(ValueRef::Text("Maße")))));
}

fn tickets(variants: &[impl AsRef<str>]) -> TableSchema {
    let def = TableDef::new("t").column("id", Type::U8).primary_key(["id"]);
    let def = def.with_column(ColumnDef::new("state", Type::TEXT).variants(variants).nullable());
    schema(def.unique_index("up", ["state"]).index("down", [desc("state")]))
}

#[test]
fn an_enum_sorts_by_rank_and_its_keys_give_back_names() {
    let names = Vec::from_iter((0..300).rev().map(|i| format!("v{i}")));
    let table = tickets(&names);
    for index in [1, 2] {
        let keys = Vec::from_iter(names.iter().map(|name| row_key(&table, index, (7, name)).unwrap().0));
        assert!(keys.is_sorted_by(|a, b| if index == 1 { a < b } else { a > b }));
        for (key, name) in keys.iter().zip(&names) {
            let mut body = Vec::new();
            table.body_from_key(index, key, &mut Vec::new(), &mut body).unwrap();
            assert_eq!((table.covers(index, 1), table.field(&body, 1)), (true, Ok(Field::Value(ValueRef::Text(name)))));
            assert_eq!(table.primary_of(index, key), Ok(&[0x81, 7][..]));
        }
    }
    assert_eq!(row_key(&table, 1, (7, "v297")).unwrap(), (KeyBuf::from_slice(&[1, 0x81, 2, 0x81, 7]), Some(3)));
}

#[test]
fn a_name_that_is_no_variant_is_never_stored_and_matches_nothing() {
    let table = tickets(&["new", "done"]);
    assert_eq!(
        row_key(&table, 1, (7, "New")).unwrap_err().to_string(),
        r#"column "state" of table "t": "New" is not one of its variants, which are ["new", "done"]"#
    );
    let sought = search_key(&table, 1, 0, ("New", 7)).unwrap();
    assert!(sought > row_key(&table, 1, (255, "done")).unwrap().0);
    assert_eq!(
        (table.describe_key(1, &sought), table.primary_of(1, &sought)),
        (r#"("New", 7)"#.into(), Ok(&[0x81, 7][..]))
    );
    assert!(table.key_values(1, &[1, 0x81, 2], 1).unwrap_err().0.contains("unknown variant"));
}

#[test]
fn a_key_whose_names_would_overflow_a_row_covers_nothing() {
    let (name, columns) = ("x".repeat(MAX_NAME_BYTES), Vec::from_iter((0..200).map(|i| i.to_string())));
    let defs = columns.iter().map(|column| ColumnDef::new(column, Type::TEXT).variants([&name]));
    let table = schema(defs.fold(TableDef::new("t"), TableDef::with_column).primary_key(&columns));
    let (key, _) = row_key(&table, 0, vec![ValueRef::Text(&name); columns.len()]).unwrap();
    assert!(!table.covers(0, 0) && table.body_from_key(0, &key, &mut Vec::new(), &mut Vec::new()).is_err());
}
