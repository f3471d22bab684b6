use proptest::sample::Index;

use super::*;
use crate::schema::strategies::{bytes, config};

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

#[test]
fn everything_but_former_names_reads_back() {
    let id = ColumnDef::new("id", Type::U64).auto_increment(u64::MAX, 3).metadata([1]).was("no");
    let def = TableDef::new("t").with_column(id).with_column(state()).temporary().was("u");
    let def = def
        .with_column(ColumnDef::new("name", Type::TEXT).default(""))
        .with_index(IndexDef::new("u", ["id"]).unique().metadata([2]));
    let def = def.with_index(IndexDef::new("i", [desc("name").ignore_case()]).metadata([3])).normalized();
    assert!(def.former_names().is_empty() && def.columns()[0].former_names().is_empty());
    assert_eq!(TableSchema::from_bytes(&schema(def.clone()).to_bytes()).unwrap().definition(), &def);
}

/// A table in layout 2, whose column `n` was added as a `u8` and then widened, with `extra` fields in the past shape.
fn history(past_layouts: [u8; 2], initial: &[u8], extra: &[u8]) -> Vec<u8> {
    let column = [&field(2, b"n"), &field(4, &[1]), &field(6, &[6]), &field(16, &[2]), initial].concat();
    let past = [&field(2, &past_layouts[1..]), &field(4, &[1]), &field(6, &[5]), &field(16, &past_layouts[..1]), extra];
    record(0, 2, [&[field(8, &column), field(16, &[2]), field(20, &past.concat())].concat(), &[], &[], &[]])
}

#[test]
fn a_history_has_its_documented_bytes_and_must_fit_together() {
    let first = TableSchema::from_bytes(&record(0, 1, [&[]; 4])).unwrap();
    let (add, initial) = (Alteration::add_column(ColumnDef::new("n", Type::U8).default(7)), field(18, &[7, 0]));
    let table = altered(&first, [add, Alteration::widen_column("n", Type::U16), Alteration::set_default("n", None)]);
    assert_eq!(TableSchema::from_bytes(&history([1, 2], &initial, &[])).unwrap().to_bytes(), table.to_bytes());

    for layouts in [[0, 1], [1, 3], [2, 2]] {
        assert!(refusal(&history(layouts, &initial, &[])).contains("do not fit together"));
    }
    assert!(refusal(&history([1, 2], &[], &[])).contains("do not fit together"));
    assert!(refusal(&history([1, 2], &initial, &field(8, &[]))).contains("do not fit together"));
    assert!(refusal(&history([1, 2], &field(18, &[7]), &[])).contains("wrong length"));
    assert!(refusal(&history([1, 2], &initial, &field(100, &[]))).contains("needs a later rowlock"));
}

#[test]
fn unknown_fields_stay_with_their_owners_through_alterations() {
    let def = TableDef::new("t").column("x", Type::U8).column("id", Type::U8).column("y", Type::U8).primary_key(["id"]);
    let def = def.index("i", ["x"]).index("j", ["y"]).foreign_key(ForeignKey::new("a", ["x"], "p"));
    let def = def.foreign_key(ForeignKey::new("b", ["y"], "p"));
    let mut table = altered(&schema(def), [Alteration::widen_column("y", Type::U16)]);
    let unknown = |name: &str| tagged::Reader::new(&field(99, name.as_bytes())).unwrap().finish().unwrap();
    let details = &mut table.details;
    (details.unknown, details.past_shapes[0].unknown) = (unknown("kept table"), unknown("kept shape"));
    (details.columns[0].unknown, details.columns[2].unknown) = (unknown("gone"), unknown("kept column"));
    (details.indexes[1].unknown, details.indexes[2].unknown) = (unknown("gone"), unknown("kept index"));
    details.indexes[2].parts[0] = unknown("kept part");
    details.foreign_keys = vec![unknown("gone"), unknown("kept key")];

    let drops = [Alteration::drop_foreign_key("a"), Alteration::drop_index("i"), Alteration::drop_column("x")];
    let edits = [
        Alteration::rename_column("y", "z"),
        Alteration::widen_column("z", Type::U32),
        Alteration::rename_index("j", "k"),
    ];
    let table = altered(&TableSchema::from_bytes(&table.to_bytes()).unwrap(), drops.into_iter().chain(edits));
    let table = table.renamed("u").unwrap().following("p", Rename::Table("q")).unwrap();
    let count = |table: &TableSchema, word| String::from_utf8_lossy(&table.to_bytes()).matches(word).count();
    assert_eq!([count(&table, "kept"), count(&table, "gone"), count(&table.emptied(), "kept")], [6, 0, 5]);
}
