//! From a caller's values to the bytes of a row: defaults, generated keys and long values.

use super::open_table::Table;
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::schema::row::{Field, Fields, LongRef};
use crate::schema::value::{FromValue, ValueRef};
use crate::storage::page::MAX_CELL;
use crate::storage::store::Store;
use crate::txn::stamp::Stamp;

/// Puts a whole row into `fields`, and returns its auto-increment value or its row id. A row that `may_be_new` takes
/// that value for good.
#[inline]
pub(crate) fn admit<'a>(
    store: &Store,
    table: &'a Table,
    values: &[ValueRef<'a>],
    may_be_new: bool,
    fields: &mut Fields<'a>,
) -> Result<Option<u64>> {
    let (schema, sequence) = (&table.schema, table.sequence(store));
    schema.check_count(values.len())?;
    fields.reserve(schema.field_count());
    // The key is generated last, so that a bad value does not use one up.
    let auto = sequence.map(|sequence| sequence.auto.column);
    for (column, &value) in values.iter().enumerate() {
        fields.push(Field::Value(if auto == Some(column) { ValueRef::Null } else { settle(table, column, value)? }));
    }
    let Some(column) = auto else { return Ok(None) };
    let value = match values.get(column) {
        Some(&value) if !may_be_new => schema.admit(column, value)?,
        value => admit_one(store, table, column, value.copied().unwrap_or(ValueRef::Auto))?,
    };
    fields.resize(schema.field_count(), Field::Value(ValueRef::Null));
    fields[column] = Field::Value(value);
    Ok(u64::from_value(value))
}

/// One value, as its column is to hold it.
#[inline]
pub(super) fn admit_one<'a>(
    store: &Store,
    table: &'a Table,
    column: usize,
    value: ValueRef<'a>,
) -> Result<ValueRef<'a>> {
    let Some(sequence) = table.sequence(store).filter(|sequence| sequence.auto.column == column) else {
        return settle(table, column, value);
    };
    if let ValueRef::Auto | ValueRef::Default | ValueRef::Unchanged = value {
        return sequence.next().map(|next| ValueRef::Int(next.into()));
    }
    let value = table.schema.admit(column, value)?;
    u64::from_value(value).map_or(Ok(()), |chosen| sequence.pass(chosen)).map(|()| value)
}

#[inline(always)]
fn settle<'a>(table: &'a Table, column: usize, value: ValueRef<'a>) -> Result<ValueRef<'a>> {
    match value {
        ValueRef::Default | ValueRef::Unchanged => table.schema.default_of(column),
        value => table.schema.admit(column, value),
    }
}

/// Appends a body that fits a cell beside `key`. `store` takes a long value. Returns whether the body is only a
/// reference to the real one.
#[inline]
pub(crate) fn encode(
    table: &Table,
    key: &[u8],
    fields: &[Field<'_>],
    out: &mut Vec<u8>,
    mut store: impl FnMut(&[u8]) -> Result<PageNo>,
) -> Result<bool> {
    let (start, budget) = (out.len(), MAX_CELL - key.len() - Stamp::ROW_LEN);
    let mut store = |bytes: &[u8]| Ok(LongRef { page: store(bytes)?, len: bytes.len() as u32 });
    table.schema.encode_body(fields, budget, out, &mut store)?;
    let spills = out.len() - start > budget;
    if spills {
        let reference = store(&out[start..])?.to_bytes();
        out.splice(start.., reference);
    }
    Ok(spills)
}
