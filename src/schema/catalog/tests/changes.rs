use std::collections::BTreeSet;

use proptest::sample::Index;

use super::*;
use crate::schema::strategies::config;

fn base() -> TableDef {
    TableDef::new("t").column("id", Type::U64).primary_key(["id"])
}

fn optional(name: &str) -> ColumnDef {
    ColumnDef::new(name, Type::U8).nullable()
}

fn with(columns: impl IntoIterator<Item = ColumnDef>) -> TableDef {
    columns.into_iter().fold(base(), TableDef::with_column)
}

fn plain(names: &[&str]) -> TableDef {
    with(names.iter().copied().map(optional))
}

/// Opens a table with a declaration, and checks that opening it so again would do nothing.
#[track_caller]
fn open(table: &mut TableSchema, declared: &TableDef) -> Vec<Alteration> {
    let changes = table.definition().changes_to(declared).unwrap_or_else(|error| panic!("{error}"));
    *table = altered(&table.renamed(declared.name()).unwrap(), changes.clone());
    assert_eq!(table.definition().changes_to(declared).unwrap(), []);
    changes
}

#[track_caller]
fn changes(stored: TableDef, declared: TableDef) -> Vec<Alteration> {
    open(&mut schema(stored.normalized()), &declared)
}

#[track_caller]
fn diff(stored: TableDef, declared: TableDef) -> String {
    match stored.normalized().changes_to(&declared) {
        Err(Error::Incompatible { diff, .. }) => diff,
        other => panic!("{other:?}"),
    }
}

/// Successive versions of one struct, in each of which something is added or widened.
fn versions() -> impl Strategy<Value = Vec<TableDef>> {
    let grow = |def: &mut TableDef, (i, (kind, pick)): (usize, (u8, Index))| {
        let (name, column) = (format!("n{i}"), pick.get(&def.columns).name.clone());
        match kind {
            0 => def.columns.insert(pick.index(def.columns.len()), optional(&name)),
            1 => def.columns.push(ColumnDef::new(name, Type::I8).default(i)),
            2 => def.indexes.insert(0, IndexDef::new(name, [column, "n".into()].iter().collect::<BTreeSet<_>>())),
            3 => def.foreign_keys.push(ForeignKey::new(name, [column], "other")),
            4 if pick.get(&def.columns).ty.widens_to(Type::I64) => pick.get_mut(&mut def.columns).ty = Type::I64,
            _ => {
                let state = def.columns.iter_mut().find(|column| column.name == "state").unwrap();
                let mut names = state.variant_names().to_vec();
                names.insert(pick.index(names.len() + 1), name);
                state.set_variants(names);
            }
        }
        Some(def.clone())
    };
    let first = with([state(), optional("n")]).index("by_state", ["state"]);
    vec((0..6u8, any::<Index>()), 1..12)
        .prop_map(move |steps| steps.into_iter().enumerate().scan(first.clone(), grow).collect())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_table_agrees_with_the_definition_that_made_it((_, def) in tables(), keyless: bool) {
        let def = if keyless { def.primary_key(Vec::<KeyPart>::new()) } else { def };
        prop_assert_eq!(changes(def.clone(), def.clone()), []);
        prop_assert_eq!(changes(def.clone(), def.normalized()), []);
    }

    #[test]
    fn versions_open_in_any_order_and_an_earlier_one_changes_nothing(versions in versions(), order in vec(any::<Index>(), 2..8)) {
        let mut newest = order[0].index(versions.len());
        let mut table = schema(versions[newest].clone().normalized());
        for version in order.iter().map(|pick| pick.index(versions.len())) {
            let changes = open(&mut table, &versions[version]);
            prop_assert!(version > newest || changes.is_empty(), "{:?}", changes);
            newest = newest.max(version);
            let (stored, declared) = (table.definition(), &versions[newest]);
            prop_assert!(declared.columns.iter().all(|column| stored.columns.contains(column)));
            prop_assert!(declared.indexes.iter().all(|index| stored.indexes.contains(index)));
            prop_assert_eq!(&stored.foreign_keys, &declared.foreign_keys);
        }
    }

    #[test]
    fn variants_take_their_declared_order_and_keep_their_ranks_if_they_can(
        [old, new] in [(); 2].map(|()| subsequence(vec!["a", "b", "c", "d", "e"], 1..=5).prop_shuffle())
    ) {
        let def = |names: &[&str]| with([ColumnDef::new("e", Type::TEXT).variants(names)]);
        let mut table = schema(def(&old));
        if old.iter().any(|name| !new.contains(name)) && new.iter().any(|name| !old.contains(name)) {
            prop_assert!(diff(def(&old), def(&new)).contains("renamed variant"));
            return Ok(());
        }
        open(&mut table, &def(&new));
        let merged = Vec::from_iter(table.definition().columns()[1].variant_names().iter().map(String::as_str));
        let only_new = |names: &[&'static str]| Vec::from_iter(names.iter().copied().filter(|name| new.contains(name)));
        prop_assert_eq!(&Vec::from_iter(merged.iter().copied().filter(|name| new.contains(name))), &new);
        prop_assert_eq!(merged.starts_with(&old), new.starts_with(&only_new(&old)));
    }
}

#[test]
fn additions_come_in_an_order_that_applies() {
    let (index, key) = (IndexDef::new("i", ["c", "state"]), ForeignKey::new("k", ["c"], "t"));
    let grown = state().variants(["new", "late", "done"]).default("late");
    let declared = with([optional("c"), grown, ColumnDef::new("b", Type::U16).nullable().default(300).was("a")]);
    let expected = [
        Alteration::rename_column("a", "b"),
        Alteration::set_variants("state", ["new", "late", "done"]),
        Alteration::set_default("state", Some("late".into())),
        Alteration::widen_column("b", Type::U16),
        Alteration::set_default("b", Some(300.into())),
        Alteration::add_column(optional("c")),
        Alteration::add_index(index.clone()),
        Alteration::add_foreign_key(key.clone()),
        Alteration::set_metadata([1]),
    ];
    assert_eq!(
        changes(with([optional("a"), state()]), declared.foreign_key(key).with_index(index).metadata([1])),
        expected
    );
}

#[test]
fn what_a_declaration_lacks_or_narrows_stays() {
    let stored = base().column("required", Type::U8).column("text", Type::TEXT).with_column(optional("a").default(1));
    let stored = stored.index("i", ["text"]).foreign_key(ForeignKey::new("k", ["a"], "p")).metadata([1]);
    let declared = TableDef::new("t").nullable("a", Type::U8).column("text", Type::text(5)).column("id", Type::U32);
    assert_eq!(changes(stored, declared.primary_key(["id"])), []);
}

#[test]
fn a_default_is_compared_as_its_column_holds_it() {
    let def = |ty, default: Value| with([ColumnDef::new("a", ty).default(default)]);
    let price = Type::decimal(5, 2);
    assert_eq!(changes(def(price, 1.into()), def(price, Value::Decimal("1.0".parse().unwrap()))), []);
    assert_eq!(changes(def(Type::F64, f64::NAN.into()), def(Type::F64, f64::NAN.into())), []);
    assert_eq!(changes(def(Type::F64, 0.0.into()), def(Type::F64, (-0.0).into())).len(), 1);
}

#[test]
fn a_rename_happens_once_from_whichever_name_is_stored() {
    let rename = Alteration::rename_column;
    let c = || optional("c").was("b").was("a");
    assert_eq!(changes(plain(&["a"]), with([c()])), [rename("a", "c")]);
    assert_eq!(changes(plain(&["b"]), with([c()])), [rename("b", "c")]);
    assert_eq!(changes(plain(&["a", "b"]), with([c(), optional("a")])), [rename("b", "c")]);
    assert_eq!(changes(plain(&["a", "c"]), with([c()])), []);
    assert_eq!(changes(plain(&["a"]), with([optional("a").was("a")])), []);
    assert_eq!(changes(plain(&[]), with([c()])), [Alteration::add_column(c())]);
}

#[test]
fn a_name_that_is_given_up_can_be_taken_at_once() {
    let rename = Alteration::rename_column;
    let chain = with([optional("b").was("a"), optional("c").was("b")]);
    assert_eq!(changes(plain(&["a", "b"]), chain), [rename("b", "c"), rename("a", "b")]);
    let reused = with([optional("a"), optional("b").was("a")]);
    assert_eq!(changes(plain(&["a"]), reused), [rename("a", "b"), Alteration::add_column(optional("a"))]);
}

#[test]
fn unclear_renames_are_refused() {
    let swap = with([optional("a").was("b"), optional("b").was("a")]);
    assert!(diff(plain(&["a", "b"]), swap).starts_with(r#"- columns "a", "b" were each other"#));
    let merge = with([optional("c").was("a").was("b")]);
    assert!(diff(plain(&["a", "b"]), merge).starts_with(r#"- column "c" is new and was "a", "b", but"#));
    let split = with([optional("b").was("a"), optional("c").was("a")]);
    assert_eq!(diff(plain(&["a"]), split).matches("is new and was \"a\"").count(), 2);
}

#[test]
fn an_undeclared_rename_is_refused_in_either_direction() {
    let expected = "- column \"b\" is declared but not stored, and \"a\" is stored but not declared, which looks like a \
        rename; if it is one, write `was = \"a\"` on \"b\", or use the stored name if that is the newer; if not, add or \
        drop a column in a migration";
    assert_eq!(diff(plain(&["a"]), plain(&["b"])), expected);
    assert_eq!(diff(with([optional("a").was("b")]), plain(&["b"])), expected);
}

#[test]
fn indexes_and_foreign_keys_that_are_named_after_a_column_follow_it() {
    let indexed = |def: TableDef, name: &str| def.index(name, [name]);
    let keyed = |def: TableDef, name: &str| def.foreign_key(ForeignKey::new(name, [name], "p"));
    for name_after in [indexed, keyed] {
        let mut table = schema(name_after(name_after(plain(&["a", "b"]), "a"), "b").normalized());
        let before = places(&table);
        let declared = with([optional("b").was("a"), optional("c").was("b"), optional("a")]);
        open(&mut table, &["b", "c", "a"].into_iter().fold(declared, name_after));
        assert_eq!(places(&table), [&before[..], &[Place::NONE]].concat());
        assert_eq!(table.definition().indexes(), ["b", "c", "a"].map(|name| IndexDef::new(name, [name])));
        assert!(table.definition().foreign_keys().iter().all(|key| key.columns() == [key.name()]));
    }
}

#[test]
fn an_index_is_renamed_only_if_it_is_the_same_and_its_name_is_given_up() {
    let stored = || plain(&["a"]).index("i", ["a"]);
    let added = |index: IndexDef| [Alteration::add_index(index)];
    assert_eq!(changes(stored(), plain(&["a"]).index("j", ["a"])), [Alteration::rename_index("i", "j")]);
    assert_eq!(changes(stored(), stored().index("j", ["a"])), added(IndexDef::new("j", ["a"])));
    assert_eq!(changes(stored(), plain(&["a"]).unique_index("j", ["a"])), added(IndexDef::new("j", ["a"]).unique()));
    assert_eq!(changes(base(), base().unique_index("j", ["id"])), added(IndexDef::new("j", ["id"]).unique()));
}

#[test]
fn a_renamed_table_still_refers_to_itself() {
    let def =
        |name: &str| TableDef { name: name.into(), ..plain(&["a"]) }.foreign_key(ForeignKey::new("k", ["a"], name));
    assert_eq!(changes(def("old"), def("new").was("old")), []);
}

#[test]
fn a_table_without_a_primary_key_keeps_the_order_that_it_was_created_with() {
    let keyless = || TableDef::new("t").column("a", Type::U8).column("b", Type::U8);
    let unique = |column: &str| IndexDef::new(column, [column]).unique();
    let promoted = || keyless().with_index(unique("b"));
    assert_eq!(changes(keyless(), promoted()), [Alteration::add_index(unique("b"))]);
    assert_eq!(changes(keyless(), promoted().normalized()), [Alteration::add_index(unique("b"))]);
    let both = keyless().with_index(unique("a")).with_index(unique("b"));
    assert_eq!(changes(promoted(), both), [Alteration::add_index(unique("a"))]);
    assert_eq!(changes(promoted(), keyless().unique_index("u", ["b"])), [Alteration::rename_index("b", "u")]);
    assert_eq!(changes(promoted(), keyless().primary_key(["b"])), []);

    let keyed = || keyless().primary_key(["a"]);
    assert!(diff(keyless(), keyed()).contains("stored as a hidden row id, but declared as (a)"));
    assert!(diff(keyed(), keyless()).contains("stored as (a), but declared as a hidden row id"));
    assert!(diff(promoted(), keyless()).contains("stored as the unique index \"b\" on (b), but"));
}

#[test]
fn every_difference_is_listed() {
    let text = |name| ColumnDef::new(name, Type::TEXT);
    let stored = with([optional("a"), optional("b"), state(), text("t")]).primary_key(["id", "state"]);
    let stored = stored.index("i", ["t"]).index("j", ["b"]).foreign_key(ForeignKey::new("k", ["b"], "p"));
    let declared = TableDef::new("t").with_column(ColumnDef::new("id", Type::U64).auto_increment(1, 2)).temporary();
    let declared =
        declared.nullable("a", Type::I8).column("b", Type::U8).with_column(state().variants(["done", "new"]));
    let declared = declared.with_column(text("t").variants(["x"])).column("n", Type::U8).primary_key([desc("id")]);
    let key = ForeignKey::new("k", ["b"], "q").references(["x"]).on_delete(Action::Cascade).deferred();
    let declared = declared.unique_index("i", ["t"]).foreign_key(key).foreign_key(ForeignKey::new("j", ["a"], "p"));
    let expected = [
        r#"- column "id" is stored as not auto-increment, but declared as auto-increment from 1 by 2"#,
        r#"- column "a" is stored as u8, but declared as i8"#,
        r#"- column "b" is stored as nullable, but declared as required"#,
        r#"- column "state" is stored as enum(new, done), but declared as enum(done, new)"#,
        r#"- column "t" is stored as text, but declared as enum(x)"#,
        r#"- column "n" is new, and the stored rows need a value for it"#,
        r#"- the primary key is stored as (id, state), but declared as (id descending)"#,
        r#"- index "i" is stored as (t), but declared as unique (t)"#,
        r#"- foreign key "k" is stored as (b) to p, but declared as (b) to q (x) on delete cascade deferred"#,
        r#"- foreign key "j" is new and needs an index of its name, but one is stored as (b)"#,
        r#"- the table is stored as lasting, but declared as temporary"#,
    ];
    let diff = diff(stored, declared);
    assert_eq!(Vec::from_iter(diff.lines().filter_map(|line| line.split(';').next())), expected);
}

#[test]
fn a_declaration_that_could_not_be_created_is_not_compared() {
    assert_invalid(base().changes_to(&base().index("i", ["x"])), "unknown column");
}

#[test]
fn a_foreign_key_does_not_change_under_cover_of_a_rename() {
    let key = |name: &str| ForeignKey::new(name, [name], "p");
    let declared = with([optional("b").was("a")]).foreign_key(key("b").on_delete(Action::Cascade));
    assert!(diff(plain(&["a"]).foreign_key(key("a")).normalized(), declared).contains("on delete cascade"));
}
