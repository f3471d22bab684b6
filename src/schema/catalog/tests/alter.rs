use super::*;
use crate::base::limits::MAX_NAME_BYTES;
use crate::schema::key::Folding;
use crate::schema::value::ValueRef;

fn staff() -> TableDef {
    let def = TableDef::new("staff").column("id", Type::U32).nullable("boss", Type::U32).column("email", Type::TEXT);
    let def = def.with_column(state()).column("note", Type::text(9)).primary_key(["id"]);
    let def = def.unique_index("by_email", [ignore_case("email")]).index("by_state", ["state"]);
    def.foreign_key(ForeignKey::new("of_boss", ["boss"], "staff").references(["id"])).normalized()
}

fn unbuilt(table: &TableSchema) -> Vec<&str> {
    table.indexes().iter().filter(|index| index.place == Place::NONE).map(|index| index.name.as_str()).collect()
}

#[test]
fn bad_alterations_are_refused_with_their_cause() {
    use Alteration as A;
    let byte = |name| ColumnDef::new(name, Type::U8);
    let cases = [
        (A::add_column(byte("n")), "must be nullable, or have a default"),
        (A::add_column(byte("n").default(Value::Null)), "must be nullable, or have a default"),
        (A::add_column(byte("n").default(256)), "cannot hold its default: 256 is out of range for u8"),
        (A::add_column(byte("n").nullable().auto_increment(1, 1)), "must be in the primary key"),
        (A::add_column(byte("id").nullable()), "two columns are named \"id\""),
        (A::drop_column("id"), "it is in the primary key"),
        (A::drop_column("email"), "it is in index \"by_email\""),
        (A::drop_column("boss"), "it is in foreign key \"of_boss\" and index \"of_boss\""),
        (A::rename_column("note", "id"), "two columns are named \"id\""),
        (A::rename_column("note", ""), "empty column name"),
        (A::widen_column("id", Type::U16), "is u32, which cannot be widened to u16"),
        (A::widen_column("id", Type::I32), "cannot be widened"),
        (A::widen_column("id", Type::F64), "cannot be widened"),
        (A::widen_column("note", Type::text(8)), "cannot be widened"),
        (A::widen_column("note", Type::BYTES), "cannot be widened"),
        (A::widen_column("email", Type::text(u32::MAX)), "cannot be widened"),
        (A::set_default("state", Some("lost".into())), "not one of its variants"),
        (A::set_default("note", Some(Value::Default)), "`Default` is only for a row"),
        (A::set_variants("email", ["a"]), "is not an enum"),
        (A::set_variants("state", ["new", "lost"]), "must keep the variant \"done\""),
        (A::set_variants("state", ["new", "done", "new"]), "two variants named \"new\""),
        (A::add_index(IndexDef::new("by_state", ["note"])), "two indexes are named"),
        (A::add_index(IndexDef::new("i", ["x"])), "unknown column"),
        (A::drop_index("primary"), "is the primary key"),
        (A::drop_index("of_boss"), "foreign key \"of_boss\" needs it"),
        (A::rename_index("primary", "i"), "reserved"),
        (A::rename_index("by_state", "primary"), "reserved"),
        (A::rename_index("by_state", "by_email"), "two indexes are named"),
        (A::add_foreign_key(ForeignKey::new("of_boss", ["id"], "p")), "two foreign keys are named"),
        (A::add_foreign_key(ForeignKey::new("k", ["x"], "p")), "foreign key \"k\" names the unknown column"),
        (A::add_foreign_key(ForeignKey::new("k", ["note"], "staff")), "joins column \"note\""),
        (A::add_foreign_key(ForeignKey::new("k", ["note"], "staff").references(["email"])), "ignores case"),
        (A::drop_foreign_key("k"), "it has no foreign key \"k\""),
        (A::rename_foreign_key("k", "j"), "it has no foreign key \"k\""),
    ];
    for (alteration, cause) in cases {
        assert_invalid(schema(staff()).altered(&alteration), cause);
    }
}

#[test]
fn an_alteration_of_something_missing_names_it() {
    use Alteration as A;
    let refusal = |alteration| schema(staff()).altered(&alteration).unwrap_err().to_string();
    let (widen, default) = (A::widen_column("x", Type::U8), A::set_default("x", None));
    for alteration in [A::drop_column("x"), A::rename_column("x", "y"), widen, default, A::set_variants("x", ["a"])] {
        assert_eq!(refusal(alteration), "table \"staff\" has no column \"x\"");
    }
    for alteration in [A::drop_index("x"), A::rename_index("x", "y")] {
        assert_eq!(refusal(alteration), "table \"staff\" has no index \"x\"");
    }
}

#[test]
fn a_table_keeps_its_last_column_and_an_index_that_it_refers_to() {
    let lone = schema(TableDef::new("t").column("a", Type::U8));
    assert_invalid(lone.altered(&Alteration::drop_column("a")), "it has no columns");
    let def =
        TableDef::new("t").column("a", Type::U8).nullable("b", Type::U8).primary_key(["a"]).unique_index("u", ["b"]);
    let table = schema(def.foreign_key(ForeignKey::new("k", ["a"], "t").references(["b"])));
    assert_invalid(table.altered(&Alteration::drop_index("u")), "foreign key \"k\" needs it");
}

#[test]
fn an_integer_widens_to_exactly_the_types_that_hold_both_its_ends() {
    let types = [Type::I8, Type::I16, Type::I32, Type::I64, Type::U8, Type::U16, Type::U32, Type::U64];
    let widened = |old| {
        let table = schema(TableDef::new("t").column("a", old));
        Vec::from_iter(types.into_iter().filter(|&new| table.altered(&Alteration::widen_column("a", new)).is_ok()))
    };
    assert_eq!(widened(Type::U8), types[1..]);
    assert_eq!(widened(Type::I16), [Type::I16, Type::I32, Type::I64]);
    assert_eq!(widened(Type::U32), [Type::I64, Type::U32, Type::U64]);
    assert_eq!(widened(Type::U64), [Type::U64]);
}

#[test]
fn only_indexes_that_are_new_or_have_new_ranks_lose_their_places() {
    let table = schema(staff());
    let cases: [(_, &[&str]); 8] = [
        (Alteration::add_index(IndexDef::new("i", ["note"])), &["i"]),
        (Alteration::add_foreign_key(ForeignKey::new("k", ["email"], "p")), &["k"]),
        (Alteration::add_foreign_key(ForeignKey::new("k", ["state"], "p")), &[]),
        (Alteration::set_variants("state", ["new", "done", "lost"]), &[]),
        (Alteration::set_variants("state", ["new", "lost", "done"]), &["by_state"]),
        (Alteration::set_variants("state", ["done", "new"]), &["by_state"]),
        (Alteration::widen_column("id", Type::U64), &[]),
        (Alteration::rename_index("by_state", "i"), &[]),
    ];
    for (alteration, expected) in cases {
        let after = table.altered(&alteration).unwrap();
        assert_eq!(unbuilt(&after), expected, "{alteration:?}");
        assert!(places(&after).into_iter().zip(places(&table)).all(|(new, old)| new == old || new == Place::NONE));
    }
    let dropped = altered(&table, [Alteration::drop_index("by_email")]);
    assert_eq!(places(&dropped), [0, 2, 3].map(|index| places(&table)[index]));
    assert_eq!(dropped.child_end(&staff().foreign_keys()[0]).unwrap().index, 2);
}

#[test]
fn a_dropped_foreign_key_leaves_its_index_which_can_then_go() {
    let table =
        altered(&schema(staff()), [Alteration::rename_foreign_key("of_boss", "k"), Alteration::drop_foreign_key("k")]);
    assert_eq!((table.definition().foreign_keys(), table.index_named("of_boss")), (&[][..], Some(3)));
    let table = altered(&table, [Alteration::drop_index("of_boss"), Alteration::drop_column("boss")]);
    assert_eq!(table.indexes()[1].columns(), [1]);
}

#[test]
fn an_enum_in_the_primary_key_can_only_grow_at_its_end() {
    let table = schema(TableDef::new("t").with_column(state()).primary_key(["state"]));
    assert!(unbuilt(&altered(&table, [Alteration::set_variants("state", ["new", "done", "lost"])])).is_empty());
    assert_invalid(table.altered(&Alteration::set_variants("state", ["done", "new"])), "new variants must go last");
}

#[test]
fn defaults_and_metadata_are_set_and_removed() {
    let table =
        altered(&schema(staff()), [Alteration::set_default("boss", Some(7.into())), Alteration::set_metadata(*b"m")]);
    assert_eq!((table.default_of(1).unwrap(), table.definition().metadata_bytes()), (ValueRef::Int(7), &b"m"[..]));
    let table = altered(&table, [Alteration::set_default("boss", None), Alteration::set_metadata([])]);
    assert_eq!(table.definition(), &staff());
}

#[test]
fn renames_follow_references_to_the_table_itself() {
    let renames = [Alteration::rename_column("id", "no"), Alteration::rename_column("boss", "head")];
    let table = altered(&schema(staff()), renames).renamed("crew").unwrap();
    let def = table.definition();
    assert_eq!(def.foreign_keys(), [ForeignKey::new("of_boss", ["head"], "crew").references(["no"])]);
    assert_eq!((def.key(), def.indexes()[2].parts()), (&[asc("no")][..], &[asc("head")][..]));
    assert_eq!(places(&table), places(&schema(staff())));
    assert!(matches!(table.renamed(&"x".repeat(MAX_NAME_BYTES + 1)), Err(Error::Limit { .. })));
}

#[test]
fn a_child_follows_only_the_renames_that_it_names() {
    let key = |parent, column| ForeignKey::new("k", ["id"], parent).references([column]);
    let child = |key| TableDef::new("c").column("id", Type::U8).primary_key(["id"]).foreign_key(key);
    let follow = |parent, rename| schema(child(key("p", "id"))).following(parent, rename).map(|table| table.def);
    assert_eq!(follow("p", Rename::Table("q")), Some(child(key("q", "id"))));
    assert_eq!(follow("p", Rename::Column("id", "no")), Some(child(key("p", "no"))));
    assert_eq!([follow("p", Rename::Column("x", "y")), follow("other", Rename::Table("q"))], [None, None]);
}

#[test]
fn an_index_that_was_folded_by_other_rules_is_built_again() {
    let mut table = schema(staff());
    assert!(table.with_current_folding().is_none());
    table.details.indexes[1].folding = Some(Folding(1));
    let stale = TableSchema::from_bytes(&altered(&table, [Alteration::drop_column("note")]).to_bytes()).unwrap();
    let current = stale.with_current_folding().unwrap();
    assert_eq!(unbuilt(&current), ["by_email"]);
    assert!(current.with_current_folding().is_none() && stale.emptied().with_current_folding().is_none());
}

#[test]
fn a_promoted_index_can_be_renamed_but_not_dropped_and_a_later_one_is_not_promoted() {
    let keyless = TableDef::new("t").column("a", Type::U8);
    let promoted =
        altered(&schema(keyless.clone().unique_index("u", ["a"]).normalized()), [Alteration::rename_index("u", "v")]);
    assert_eq!(["primary", "v", "u"].map(|name| promoted.index_named(name)), [Some(0), Some(0), None]);
    assert_invalid(promoted.altered(&Alteration::drop_index("v")), "is the primary key");

    let later = altered(&schema(keyless), [Alteration::add_index(IndexDef::new("u", ["a"]).unique())]);
    let later = TableSchema::from_bytes(&later.to_bytes()).unwrap().emptied();
    assert_eq!((later.row_id(), later.index_named("u")), (Some(1), Some(1)));
}
