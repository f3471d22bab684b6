//! Schema changes, bulk loads, and tables that generate keys, fold case or are temporary.

use std::hint::black_box;

use criterion::BatchSize;
use rowlock::{
    Alteration, ColumnDef, ForeignKey, IndexDef, Result, TableDef, TableHandle, Txn, Type, Value, ignore_case,
};

use crate::suite::*;

/// Times `change` in a transaction of its own, without the rollback and the deletion of its files that follow.
fn undone(suite: &mut Suite, name: &str, change: impl Fn(&Fixture, &Txn) -> Result<()>) {
    suite.bench(name, |b, f| {
        let begin = || f.db.purge().and_then(|()| f.db.begin()).unwrap();
        b.iter_batched(begin, |tx| change(f, &tx).map(|()| tx).unwrap(), BatchSize::PerIteration);
    });
}

pub fn changes(suite: &mut Suite) {
    let alterations = [
        ("add_column", Alteration::add_column(ColumnDef::new("added", Type::U32).default(7))),
        ("drop_column", Alteration::drop_column("payload")),
        ("rename_column", Alteration::rename_column("k", "key")),
        ("add_index", Alteration::add_index(IndexDef::new("again", ["k"]))),
        ("add_unique_index", Alteration::add_index(IndexDef::new("again", ["k"]).unique())),
        ("drop_index", Alteration::drop_index("by_k")),
        ("add_foreign_key", Alteration::add_foreign_key(ForeignKey::new("itself", ["id"], "t"))),
    ];
    for (name, alteration) in alterations {
        undone(suite, name, |_, tx| tx.alter_table("t", alteration.clone()));
    }
    undone(suite, "rename_table", |_, tx| tx.rename_table("t", "u"));
    undone(suite, "truncate", |_, tx| tx.truncate_table("t"));
}

/// Each loads as many rows as the table has.
pub fn loads(suite: &mut Suite) {
    for (name, is_sorted) in [("load_sorted", true), ("load_unsorted", false)] {
        undone(suite, name, |f, tx| {
            let ids = (0..f.rows).map(|id| if is_sorted { id } else { f.next_id() });
            tx.create_table(definition("loaded"))?.load(tx, ids.map(|id| (id, k_of(id), PAYLOAD))).map(drop)
        });
    }
}

/// Each commits a batch of rows to a table that exists only meanwhile.
pub fn other_tables(suite: &mut Suite) {
    type Insert = fn(&TableHandle, &Txn, u64) -> Result<()>;
    let (auto, named) = (ColumnDef::new("id", Type::U64).auto_increment(1, 1), || TableDef::new("other"));
    let emails = named().column("email", Type::TEXT);
    let tables: [(_, _, Insert); 4] = [
        ("auto", named().with_column(auto).primary_key(["id"]), |table, tx, _| table.insert(tx, Value::Auto)),
        ("row_id", named().column("k", Type::U64), |table, tx, id| table.insert(tx, id)),
        ("temporary", definition("other").temporary(), |table, tx, id| table.insert(tx, (id, k_of(id), PAYLOAD))),
        ("ignore_case", emails.unique_index("by_email", [ignore_case("email")]), |table, tx, id| {
            table.insert(tx, format!("Member.{}@Example.com", k_of(id)))
        }),
    ];
    for (name, definition, insert) in tables {
        suite.bench(&format!("insert_100_{name}"), |b, f| {
            let (table, mut ids) = (f.db.create_table(definition.clone()).unwrap(), 0..);
            b.iter(|| {
                f.db.write(|tx| ids.by_ref().take(BATCH).try_for_each(|id| insert(&table, tx, black_box(id)))).unwrap()
            });
            f.db.drop_table("other").and_then(|()| f.db.purge()).unwrap();
        });
    }
}
