mod admit;
mod alter;
mod changes;
mod definition;
mod foreign_keys;
mod keys;
mod layouts;
mod record;
mod text_keys;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::subsequence;

use super::*;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::schema::row::{Field, Fields};
use crate::schema::strategies::{Column, column};
use crate::schema::value::{Type, Value, ValueRef, Values};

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

#[track_caller]
fn altered(table: &TableSchema, alterations: impl IntoIterator<Item = Alteration>) -> TableSchema {
    alterations.into_iter().try_fold(table.clone(), |table, alteration| table.altered(&alteration)).unwrap()
}

#[track_caller]
fn assert_invalid<T>(result: Result<T>, cause: &str) {
    let error = result.map(drop).expect_err(cause);
    assert!(matches!(&error, Error::InvalidDefinition { reason, .. } if reason.contains(cause)), "{error}");
}

fn state() -> ColumnDef {
    ColumnDef::new("state", Type::TEXT).variants(["new", "done"]).default("new")
}

fn admit_row<'a>(table: &TableSchema, values: &[ValueRef<'a>]) -> Result<Fields<'a>> {
    (0..).zip(values).map(|(column, &value)| table.admit(column, value).map(Field::Value)).collect()
}

/// A row's key in `index`, and the length of its unique prefix.
fn row_key(table: &TableSchema, index: usize, values: impl Values) -> Result<(KeyBuf, Option<usize>)> {
    let stale = || KeyBuf::from_slice(b"stale");
    values.with_values(|values| {
        let (fields, mut primary, mut key) = (admit_row(table, values)?, KeyBuf::new(), stale());
        if index != 0 {
            table.row_key(0, &fields, &[], &mut primary)?;
        }
        table.row_key(index, &fields, &primary, &mut key).map(|unique| (key, unique))
    })
}

fn search_key(table: &TableSchema, index: usize, skip: usize, values: impl Values) -> Result<KeyBuf> {
    let mut key = KeyBuf::new();
    values.with_values(|values| table.search_key(index, skip, values, &mut key)).map(|()| key)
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
