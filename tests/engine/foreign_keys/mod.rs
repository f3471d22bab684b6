//! Foreign keys.

mod actions;
mod deferred;
mod races;
mod tables;

use rowlock::{Action, Db, ForeignKey, Reader, TableDef, TableHandle, Type};

use crate::harness::stepped;

fn parents_def() -> TableDef {
    TableDef::new("parents").column("id", Type::U64).primary_key(["id"])
}

/// The table `name (id, parent)`.
fn children_def(name: &str, key: ForeignKey) -> TableDef {
    TableDef::new(name).column("id", Type::U64).nullable("parent", Type::U64).primary_key(["id"]).foreign_key(key)
}

fn key_to(parent: &str, action: Action) -> ForeignKey {
    ForeignKey::new("of_parent", ["parent"], parent).on_delete(action).on_update(action)
}

/// Parents 1 and 2, and children 10 and 11 of the first.
fn family_in(db: &Db, key: ForeignKey) -> (TableHandle, TableHandle) {
    let parents = db.create_table(parents_def()).unwrap();
    let children = db.create_table(children_def("children", key)).unwrap();
    db.write(|tx| [1, 2].into_iter().try_for_each(|id| parents.insert(tx, (id,)))).unwrap();
    db.write(|tx| [10, 11].into_iter().try_for_each(|id| children.insert(tx, (id, 1)))).unwrap();
    (parents, children)
}

fn family(key: ForeignKey) -> (Db, TableHandle, TableHandle) {
    let db = stepped().in_memory().unwrap();
    let (parents, children) = family_in(&db, key);
    (db, parents, children)
}

/// The `parent` of each row.
fn parents_of(children: &TableHandle, reader: &impl Reader) -> Vec<Option<u64>> {
    children.scan(reader).map(|row| row.unwrap().get("parent").unwrap()).collect()
}
