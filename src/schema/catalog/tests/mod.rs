mod admit;
mod definition;
mod foreign_keys;
mod keys;
mod record;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::schema::strategies::{Column, column};

fn schema(def: TableDef) -> TableSchema {
    let mut table = TableSchema::new(def).unwrap();
    for i in 0..table.indexes().len() as u32 {
        table.set_place(
            i as usize,
            Place { space: SpaceId(16 + i), tree: TreeId(u64::MAX - u64::from(i)), root: PageNo(3 + i) },
        );
    }
    table
}

fn places(table: &TableSchema) -> Vec<Place> {
    table.indexes().iter().map(|index| index.place).collect()
}

/// Tables whose indexes have any columns in any order, the primary key's among them.
fn tables() -> impl Strategy<Value = (Vec<Column>, TableDef)> {
    let parts = || subsequence(Vec::from_iter(0..8usize), 1..4).prop_shuffle();
    (vec(column(), 8), parts(), vec((parts(), any::<bool>()), 1..3), vec(any::<u8>(), 0..3)).prop_map(
        |(mut columns, key, indexes, metadata)| {
            key.iter().for_each(|&i| columns[i].nullable = false);
            let part = |i: usize| if columns[i].descending { desc(format!("c{i}")) } else { asc(format!("c{i}")) };
            let mut def = TableDef::new("t").primary_key(key.into_iter().map(part)).metadata(metadata);
            for (i, column) in columns.iter().enumerate() {
                let name = format!("c{i}");
                def = if column.nullable { def.nullable(name, column.ty) } else { def.column(name, column.ty) };
            }
            for (i, (parts, unique)) in indexes.into_iter().enumerate() {
                let (name, parts) = (format!("i{i}"), parts.into_iter().map(part));
                def = if unique { def.unique_index(name, parts) } else { def.index(name, parts) };
            }
            (columns, def)
        },
    )
}
