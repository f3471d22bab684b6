use proptest::sample::Index;

use super::*;
use crate::schema::strategies::{bytes, config};
use crate::schema::value::Type;

fn field(tag: u8, bytes: &[u8]) -> Vec<u8> {
    [&[tag, bytes.len() as u8], bytes].concat()
}

/// The record of a table with one column, and with `extra` fields in the table, the column, the index and its part.
fn record(column_id: u8, next_column_id: u8, extra: [&[u8]; 4]) -> Vec<u8> {
    let column = [field(2, b"id"), field(4, &[column_id]), field(6, &[8]), extra[1].to_vec()].concat();
    let part = [field(2, &[column_id]), extra[3].to_vec()].concat();
    let index = [field(2, b"primary"), field(4, &[17]), field(6, &[3]), field(8, &[]), field(10, &part)].concat();
    let index = [&index, &field(12, &[16]), extra[2]].concat();
    let head = [field(2, b"t"), field(6, &[next_column_id])].concat();
    [head, field(8, &column), field(10, &index), extra[0].to_vec()].concat()
}

fn refusal(record: &[u8]) -> &'static str {
    TableSchema::from_bytes(record).unwrap_err().0
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn definitions_read_back((_, def) in tables()) {
        let table = schema(def.clone());
        let read = TableSchema::from_bytes(&table.to_bytes()).unwrap();
        prop_assert_eq!((read.definition(), places(&read)), (&def, places(&table)));
    }

    #[test]
    fn a_damaged_record_is_refused_or_is_a_valid_table((_, def) in tables(), at: Index, byte: u8, noise in bytes(40)) {
        let mut damaged = schema(def).to_bytes();
        *at.get_mut(&mut damaged) = byte;
        for record in [&damaged[..], &damaged[..at.index(damaged.len())], &noise] {
            if let Ok(read) = TableSchema::from_bytes(record) {
                let again = TableSchema::from_bytes(&read.to_bytes()).unwrap();
                prop_assert_eq!(again.definition(), read.definition());
            }
        }
    }
}

#[test]
fn a_record_has_its_documented_bytes() {
    let def = TableDef::new("t").column("id", Type::U64).primary_key(["id"]);
    let mut table = TableSchema::new(def).unwrap();
    table.set_place(0, Place { space: SpaceId(16), tree: TreeId(17), root: PageNo(3) });
    assert_eq!(table.to_bytes(), record(0, 1, [&[]; 4]));
}

#[test]
fn column_ids_and_unknown_ignorable_fields_are_kept() {
    let later = record(5, 9, [&field(99, b"table"), &field(7, b"column"), &field(3, b"index"), &field(5, b"part")]);
    assert_eq!(TableSchema::from_bytes(&later).unwrap().to_bytes(), later);
}

#[test]
fn an_unknown_required_field_is_refused_at_every_level() {
    for level in 0..4 {
        let mut extra = [&[][..]; 4];
        extra[level] = &[100, 0];
        assert!(refusal(&record(0, 1, extra)).contains("needs a later rowlock"));
    }
}

#[test]
fn inconsistent_records_are_refused() {
    let with_column = |name: &[u8], id, ty| {
        let column = [field(2, name), field(4, &[id]), field(6, &[ty])].concat();
        record(0, 2, [&field(8, &column), &[], &[], &[]])
    };
    assert!(TableSchema::from_bytes(&with_column(b"x", 1, 0)).is_ok());
    assert!(refusal(&with_column(b"x", 0, 0)).contains("reuses a column id"));
    assert!(refusal(&with_column(b"x", 2, 0)).contains("reuses a column id"));
    assert!(refusal(&with_column(b"x", 1, 17)).contains("type that needs a later rowlock"));
    assert!(refusal(&with_column(b"id", 1, 0)).contains("not valid"));
    assert!(refusal(&record(0, 1, [&field(2, b"u"), &[], &[], &[]])).contains("repeats a field"));
    assert!(refusal(&[]).contains("lacks a field"));
}

#[test]
fn a_foreign_key_has_its_documented_bytes_and_keeps_unknown_fields() {
    let with_key = |column_id, on_delete, extra: &[u8]| {
        let names = [field(2, b"k"), field(4, &[column_id]), field(6, b"p"), field(8, b"x")].concat();
        let key = [names, field(10, &[on_delete]), field(12, &[0]), field(14, &[]), extra.to_vec()].concat();
        record(5, 9, [&field(12, &key), &[], &[], &[]])
    };
    let later = with_key(5, 1, &field(99, b"later"));
    let table = TableSchema::from_bytes(&later).unwrap();
    let key = ForeignKey::new("k", ["id"], "p").references(["x"]).on_delete(Action::Cascade).deferred();
    assert_eq!(table.definition().foreign_keys(), [key]);
    assert_eq!(table.to_bytes(), later);

    assert!(refusal(&with_key(5, 1, &field(100, &[]))).contains("field that needs a later rowlock"));
    assert!(refusal(&with_key(5, 3, &[])).contains("action that needs a later rowlock"));
    assert!(refusal(&with_key(5, 2, &[])).contains("not valid"));
    assert!(refusal(&with_key(4, 1, &[])).contains("unknown column"));
}
