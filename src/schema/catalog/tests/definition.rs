use super::*;
use crate::base::error::Result;
use crate::base::limits::{MAX_COLUMNS, MAX_FOREIGN_KEYS, MAX_INDEXES, MAX_NAME_BYTES};
use crate::schema::value::Type;

fn valid() -> TableDef {
    TableDef::new("t").column("id", Type::U64).nullable("n", Type::TEXT).primary_key(["id"])
}

#[test]
fn bad_definitions_are_refused_with_their_cause() {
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
    ];
    for (def, cause) in cases {
        let error = def.validate().expect_err(cause);
        assert!(matches!(&error, Error::InvalidDefinition { reason, .. } if reason.contains(cause)), "{error}");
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
