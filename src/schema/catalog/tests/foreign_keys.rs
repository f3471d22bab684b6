use super::*;

fn parent() -> TableDef {
    let def = TableDef::new("p").nullable("code", Type::text(3)).column("id", Type::U64).column("n", Type::I8);
    def.primary_key(["id"]).index("by_n", ["n"]).unique_index("by_code", [desc("code"), asc("n")])
}

fn child() -> TableDef {
    let def = TableDef::new("c").column("a", Type::I32).column("b", Type::U8).nullable("t", Type::TEXT);
    def.primary_key(["a", "b"])
}

fn key(columns: &[&str]) -> ForeignKey {
    ForeignKey::new("k", columns, "p")
}

fn link(child: TableDef) -> Result<[LinkEnd; 2]> {
    let (child, parent) = (schema(child.normalized()), schema(parent()));
    let key = &child.definition().foreign_keys()[0];
    child.check_link(key, &parent)?;
    Ok([child.child_end(key)?, parent.parent_end(key)?])
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.expect_err(cause);
    assert!(
        matches!(&error, Error::InvalidDefinition { table, reason } if table == "c" && reason.contains(cause)),
        "{error}"
    );
}

#[test]
fn bad_foreign_keys_are_refused_with_their_cause() {
    let with = |key| child().foreign_key(key);
    let cases = [
        (with(ForeignKey::new("", ["b"], "p")), "empty foreign key name"),
        (with(ForeignKey::new("k", ["b"], "")), "empty table name"),
        (with(key(&["b"]).references([""])), "empty column name"),
        (with(key(&["b"])).foreign_key(key(&["t"])), "two foreign keys are named \"k\""),
        (with(key(&[])), "foreign key \"k\" has no columns"),
        (with(key(&["x"])), "foreign key \"k\" names the unknown column \"x\""),
        (with(key(&["b", "b"])), "foreign key \"k\" names column \"b\" twice"),
        (with(key(&["b"]).references(["code", "n"])), "has 1 column(s), but refers to 2"),
        (with(key(&["t", "b"]).on_delete(Action::SetNull)), "would set column \"b\" to NULL"),
        (with(key(&["b"]).on_update(Action::SetNull)), "would set column \"b\" to NULL"),
        (with(key(&["b"])).index("k", ["t"]), "two indexes are named \"k\""),
    ];
    for (def, cause) in cases {
        assert_refused(def.normalized().validate(), cause);
    }
}

#[test]
fn an_index_is_added_only_for_a_key_that_leads_none() {
    let keys: [(&str, &[&str]); 6] = [
        ("leads_primary", &["a"]),
        ("leads_index", &["t"]),
        ("second_part", &["b"]),
        ("shares_the_added_one", &["b"]),
        ("other_order", &["b", "a"]),
        ("longer_than_index", &["t", "b", "a"]),
    ];
    let def = child().index("i", [desc("t"), asc("b")]);
    let keys = keys.map(|(name, columns)| ForeignKey::new(name, columns, "p"));
    let def = keys.into_iter().fold(def, TableDef::foreign_key);
    let expected = def.clone().index("second_part", ["b"]).index("other_order", ["b", "a"]);
    let expected = expected.index("longer_than_index", ["t", "b", "a"]);
    assert_eq!(def.normalized(), expected);
    assert_eq!(expected.clone().normalized(), expected);
}

#[test]
fn a_link_names_both_indexes_and_their_columns() {
    let shape = |child_index, child: &[usize], parent_index, parent: &[usize]| {
        [LinkEnd { index: child_index, columns: child.into() }, LinkEnd { index: parent_index, columns: parent.into() }]
    };
    assert_eq!(link(child().foreign_key(key(&["a"]))).unwrap(), shape(0, &[0], 0, &[1]));
    assert_eq!(link(child().foreign_key(key(&["b"]).references(["id"]))).unwrap(), shape(1, &[1], 0, &[1]));
    let composite = child().index("i", ["b"]).foreign_key(key(&["t", "a"]).references(["code", "n"]));
    assert_eq!(link(composite).unwrap(), shape(2, &[2, 0], 2, &[0, 2]));
}

#[test]
fn a_key_that_does_not_fit_its_parent_is_refused() {
    let not_unique = "neither the primary key nor a unique index of table \"p\"";
    let cases = [
        (key(&["a"]).references(["n"]), not_unique),
        (key(&["a"]).references(["x"]), not_unique),
        (key(&["t"]).references(["code"]), not_unique),
        (key(&["a", "t"]).references(["n", "code"]), not_unique),
        (key(&["a", "b"]), "has 2 column(s), but the key of table \"p\" has 1"),
        (key(&["t"]), "joins column \"t\", which is text, to column \"id\" of table \"p\", which is u64"),
    ];
    for (key, cause) in cases {
        assert_refused(link(child().foreign_key(key)), cause);
    }
    assert_refused(
        schema(child().foreign_key(key(&["b"]))).check_link(&key(&["b"]), &schema(parent())),
        "has no index",
    );
}

#[test]
fn foreign_keys_read_back() {
    let composite = key(&["t", "a"]).references(["code", "n"]).on_update(Action::Cascade).deferred();
    let def = child().foreign_key(composite).foreign_key(ForeignKey::new("j", ["t"], "c").on_delete(Action::SetNull));
    assert_eq!(TableSchema::from_bytes(&schema(def.clone()).to_bytes()).unwrap().definition(), &def);
}

#[test]
fn a_parent_needs_a_primary_key_and_must_last_as_long_as_its_child() {
    let check = |child: TableDef, parent| schema(child).check_link(&key(&["a"]), &schema(parent));
    assert_refused(check(child(), TableDef::new("p").column("id", Type::U8)), "table \"p\", which has no primary key");
    assert_refused(check(child(), parent().temporary()), "only one of the two tables is temporary");
    assert_refused(check(child().temporary(), parent()), "only one of the two tables is temporary");
    check(child().temporary(), parent().temporary()).unwrap();
}

#[test]
fn an_index_that_ignores_case_is_at_neither_end() {
    let key = key(&["t"]).references(["t"]);
    let table = schema(child().unique_index("u", [ignore_case("t")]).foreign_key(key.clone()).normalized());
    assert_eq!((table.child_end(&key).unwrap().index, table.parent_index(&key)), (2, None));
    assert_refused(table.parent_end(&key), "ignores case");
}
