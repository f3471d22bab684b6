use super::super::column_key::Position;
use super::*;
use crate::base::limits::{MAX_COLUMNS, MAX_FOREIGN_KEYS, MAX_INDEXES, MAX_NAME_BYTES};

fn valid() -> TableDef {
    TableDef::new("t").column("id", Type::U64).nullable("n", Type::TEXT).primary_key(["id"])
}

#[test]
fn bad_definitions_are_refused_with_their_cause() {
    let with = |column| valid().with_column(column);
    let (byte, keyless) = (|| ColumnDef::new("c", Type::U8), || TableDef::new("t").column("c", Type::U8));
    let auto = |ty, start, stride| ColumnDef::new("c", ty).auto_increment(start, stride);
    let keyed = |column| with(column).primary_key(["c"]);
    let cases = [
        (TableDef::new(""), "empty table name"),
        (valid().column("", Type::U8), "empty column name"),
        (valid().index("", ["n"]), "empty index name"),
        (valid().column("n", Type::U8), "two columns are named \"n\""),
        (valid().index("i", ["n"]).unique_index("i", ["id"]), "two indexes are named \"i\""),
        (valid().index("primary", ["n"]), "reserved"),
        (TableDef::new("t"), "it has no columns"),
        (valid().primary_key(["x"]), "the primary key names the unknown column \"x\""),
        (valid().primary_key([asc("id"), desc("id")]), "the primary key names column \"id\" twice"),
        (valid().primary_key(["id", "n"]), "column \"n\" is in the primary key"),
        (valid().index("i", ["x"]), "index \"i\" names the unknown column \"x\""),
        (valid().index("i", ["n", "n"]), "index \"i\" names column \"n\" twice"),
        (valid().index("i", Vec::<String>::new()), "index \"i\" has no columns"),
        (valid().column("d", Type::decimal(0, 0)), "precision is from 1 to 38"),
        (valid().column("d", Type::decimal(39, 0)), "precision is from 1 to 38"),
        (valid().column("d", Type::decimal(4, 5)), "scale is at most the precision"),
        (with(byte().default("1")), "cannot hold its default: expected u8"),
        (with(byte().default(Value::Auto)), "cannot hold its default: `Auto`"),
        (with(byte().variants(["a"])), "only a column of `Type::TEXT` can have variants"),
        (with(state().variants(["new", ""])), "empty variant name"),
        (with(state().variants(["new", "new"])), "two variants named \"new\""),
        (with(state().default("old")), "not one of its variants"),
        (with(auto(Type::U8, 1, 1)), "must be in the primary key"),
        (keyed(auto(Type::F64, 1, 1)), "only an integer can auto-increment"),
        (keyed(auto(Type::U8, 0, 1)), "at least 1"),
        (keyed(auto(Type::U8, 1, 0)), "at least 1"),
        (keyed(auto(Type::I8, 128, 1)), "cannot start at 128"),
        (keyed(auto(Type::U8, 1, 1).default(1)), "cannot have a default"),
        (keyed(auto(Type::U8, 1, 1)).with_column(ColumnDef::new("d", Type::U8).auto_increment(1, 1)), "only one of"),
        (valid().column("t", Type::TEXT).primary_key([ignore_case("t")]), "cannot ignore case"),
        (valid().index("i", [ignore_case("id")]), "not plain text"),
        (with(state()).index("i", [ignore_case("state")]), "not plain text"),
        (keyless().unique_index("primary", ["c"]), "reserved"),
        (keyless().unique_index("", ["c"]), "empty index name"),
        (keyless().unique_index("i", Vec::<String>::new()), "index \"i\" has no columns"),
        (keyless().unique_index("i", ["c"]).index("i", ["c"]), "two indexes are named \"i\""),
    ];
    for (def, cause) in cases {
        assert_invalid(TableSchema::new(def.normalized()), cause);
    }
}

#[test]
fn definitions_may_reach_each_limit_but_not_pass_it() {
    #[track_caller]
    fn assert_limit(max: usize, def: impl Fn(usize) -> TableDef) {
        def(max).validate().unwrap();
        assert!(matches!(def(max + 1).validate(), Err(Error::Limit { limit, .. }) if limit == max as u64));
    }
    assert_limit(MAX_COLUMNS, |n| (2..n).fold(valid(), |def, i| def.column(i.to_string(), Type::Uuid)));
    assert_limit(MAX_INDEXES, |n| (0..n).fold(valid(), |def, i| def.index(i.to_string(), ["n"])));
    let key = |name: String| ForeignKey::new(name, ["id"], "t");
    assert_limit(MAX_FOREIGN_KEYS, |n| (0..n).map(|i| key(i.to_string())).fold(valid(), TableDef::foreign_key));
    assert_limit(MAX_NAME_BYTES, |n| valid().foreign_key(key("x".repeat(n))));
    assert_limit(MAX_NAME_BYTES, |n| TableDef::new("x".repeat(n)).column("id", Type::U8).primary_key(["id"]));
    assert_limit(MAX_NAME_BYTES, |n| valid().column("x".repeat(n), Type::U8));
    assert_limit(MAX_NAME_BYTES, |n| valid().index("x".repeat(n), ["n"]));
}

#[test]
fn columns_are_found_by_name_or_position() {
    fn find(column: impl ColumnKey) -> Result<usize> {
        column.position(&schema(valid()))
    }
    assert_eq!([find(1), find("n"), find(String::from("n"))].map(Result::unwrap), [1; 3]);
    assert_eq!(["n", "id"].iter().map(find).collect::<Result<Vec<_>>>().unwrap(), [1, 0]);
    assert_eq!(find(2).unwrap_err().to_string(), "table \"t\" has no column \"2\"");
    assert_eq!(find("N").unwrap_err().to_string(), "table \"t\" has no column \"N\"");
}

#[test]
fn the_first_unique_index_of_required_exact_columns_is_promoted() {
    let def = TableDef::new("t").column("a", Type::TEXT).nullable("n", Type::U8).column("b", Type::U8);
    let def = def.index("plain", ["a"]).unique_index("nulls", ["a", "n"]).unique_index("folded", [ignore_case("a")]);
    assert_eq!(def.clone().normalized(), def);

    let def = def.unique_index("first", [desc("b")]).unique_index("second", ["a"]);
    assert_eq!(def.clone().primary_key(["a"]).normalized().key_name(), None);
    let def = def.foreign_key(ForeignKey::new("k", ["b"], "p")).normalized();
    assert_eq!((def.key_name(), def.key(), def.indexes().len()), (Some("first"), &[desc("b")][..], 4));
    assert_eq!(def.clone().normalized(), def);
    let table = schema(def);
    assert_eq!((table.row_id(), table.auto(), table.indexes()[0].name.as_str()), (None, None, "first"));
}

#[test]
fn a_row_id_is_the_last_field_and_the_key_but_no_column() {
    let table = schema(TableDef::new("t").column("a", Type::U8).index("i", ["a"]));
    assert_eq!((table.column_count(), table.field_count(), table.row_id()), (1, 2, Some(1)));
    assert_eq!(table.auto(), Some(AutoColumn { column: 1, start: 1, stride: 1, max: u64::MAX }));
    assert_eq!(table.describe_key(1, &row_key(&table, 1, (5, u64::MAX)).unwrap().0), format!("(5, {})", u64::MAX));
    assert_eq!([1, 2].map(|given| table.check_count(given).is_ok()), [true, false]);
    assert!(Position::position(&1, &table).is_err() && Position::position("row id", &table).is_err());
    assert!(search_key(&table, 0, 0, "x").unwrap_err().to_string().starts_with("column \"row id\" of"));
}

#[test]
fn an_auto_increment_column_runs_to_the_end_of_its_present_type() {
    let table =
        schema(valid().with_column(ColumnDef::new("c", Type::I8).auto_increment(5, 3)).primary_key(["id", "c"]));
    assert_eq!(table.auto(), Some(AutoColumn { column: 2, start: 5, stride: 3, max: 127 }));
    assert_eq!(altered(&table, [Alteration::widen_column("c", Type::I16)]).auto().unwrap().max, 32_767);
}
