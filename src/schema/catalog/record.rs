//! A table's record in the dictionary: tagged fields, with a nested record for each column, index, key part and
//! foreign key.

use std::iter;
use std::mem::discriminant;

use foldhash::HashMap;

use super::definition::{ColumnDef, IndexDef, KeyPart, PRIMARY, TableDef};
use super::tagged::{Reader, Tag, Unknown, Writer};
use super::{Action, ForeignKey, IndexSchema, TableSchema};
use crate::base::codec::Malformed;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::schema::value::Type;

const TABLE_NAME: Tag = 2;
const TABLE_SPACE: Tag = 4;
const TABLE_NEXT_COLUMN_ID: Tag = 6;
const TABLE_COLUMN: Tag = 8;
const TABLE_INDEX: Tag = 10;
const TABLE_FOREIGN_KEY: Tag = 12;
const TABLE_METADATA: Tag = 1;

const COLUMN_NAME: Tag = 2;
const COLUMN_ID: Tag = 4;
const COLUMN_TYPE: Tag = 6;
const COLUMN_NULLABLE: Tag = 8;
const COLUMN_MAX_LENGTH: Tag = 10;
const COLUMN_PRECISION: Tag = 12;
const COLUMN_SCALE: Tag = 14;

const INDEX_NAME: Tag = 2;
const INDEX_TREE: Tag = 4;
const INDEX_ROOT: Tag = 6;
const INDEX_UNIQUE: Tag = 8;
const INDEX_PART: Tag = 10;

const PART_COLUMN_ID: Tag = 2;
const PART_DESCENDING: Tag = 4;

const FOREIGN_NAME: Tag = 2;
const FOREIGN_COLUMN_ID: Tag = 4;
const FOREIGN_PARENT: Tag = 6;
const FOREIGN_PARENT_COLUMN: Tag = 8;
const FOREIGN_ON_DELETE: Tag = 10;
const FOREIGN_ON_UPDATE: Tag = 12;
const FOREIGN_DEFERRED: Tag = 14;

/// An action's stored code is its position here.
const ACTIONS: [Action; 3] = [Action::Restrict, Action::Cascade, Action::SetNull];

/// A type's stored code is its position here, so new types go at the end. Their parameters are stored apart.
const TYPES: [Type; 17] = [
    Type::Bool,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::U8,
    Type::U16,
    Type::U32,
    Type::U64,
    Type::F32,
    Type::F64,
    Type::decimal(0, 0),
    Type::TEXT,
    Type::BYTES,
    Type::Date,
    Type::Timestamp,
    Type::Uuid,
];

/// Names a column for as long as its table lives. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ColumnId(u32);

/// What a table's record holds besides the definition and the trees.
#[derive(Clone, Debug)]
pub(super) struct RecordDetails {
    next_column_id: ColumnId,
    columns: Vec<ColumnDetails>,
    indexes: Vec<IndexDetails>,
    foreign_keys: Vec<Unknown>,
    unknown: Unknown,
}

#[derive(Clone, Debug)]
struct ColumnDetails {
    id: ColumnId,
    unknown: Unknown,
}

#[derive(Clone, Debug)]
struct IndexDetails {
    parts: Vec<Unknown>,
    unknown: Unknown,
}

impl RecordDetails {
    /// The details of a new table.
    pub fn new(def: &TableDef) -> RecordDetails {
        let count = def.columns.len() as u32;
        let column = |id| ColumnDetails { id: ColumnId(id), unknown: Unknown::default() };
        let index = |parts: &[KeyPart]| IndexDetails {
            parts: vec![Unknown::default(); parts.len()],
            unknown: Unknown::default(),
        };
        RecordDetails {
            next_column_id: ColumnId(count),
            columns: (0..count).map(column).collect(),
            indexes: iter::once(def.key()).chain(def.indexes.iter().map(IndexDef::parts)).map(index).collect(),
            foreign_keys: vec![Unknown::default(); def.foreign_keys.len()],
            unknown: Unknown::default(),
        }
    }
}

impl TableSchema {
    /// The table's record in the dictionary.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut record = Writer::default();
        record.bytes(TABLE_NAME, self.name().as_bytes());
        record.number(TABLE_SPACE, self.space().0);
        record.number(TABLE_NEXT_COLUMN_ID, self.details.next_column_id.0);
        for (column, details) in self.def.columns.iter().zip(&self.details.columns) {
            record.bytes(TABLE_COLUMN, &write_column(column, details));
        }
        for (index, details) in self.indexes.iter().zip(&self.details.indexes) {
            record.bytes(TABLE_INDEX, &write_index(index, details, &self.details.columns));
        }
        for (key, unknown) in self.def.foreign_keys.iter().zip(&self.details.foreign_keys) {
            record.bytes(TABLE_FOREIGN_KEY, &write_foreign_key(key, unknown, self));
        }
        if !self.def.metadata.is_empty() {
            record.bytes(TABLE_METADATA, &self.def.metadata);
        }
        record.finish(&self.details.unknown)
    }

    /// Reads what `to_bytes` wrote, in this release or another.
    pub fn from_bytes(bytes: &[u8]) -> Result<TableSchema, Malformed> {
        let mut record = Reader::new(bytes)?;
        let (name, space) = (record.text(TABLE_NAME)?, SpaceId(record.number(TABLE_SPACE)?));
        let next_column_id = ColumnId(record.number(TABLE_NEXT_COLUMN_ID)?);
        let metadata = record.optional(TABLE_METADATA)?.unwrap_or_default().to_vec();
        let (column_records, index_records) = (record.repeated(TABLE_COLUMN), record.repeated(TABLE_INDEX));
        let key_records = record.repeated(TABLE_FOREIGN_KEY);
        let unknown = record.finish()?;

        let (columns, column_details): (Vec<_>, Vec<_>) =
            column_records.into_iter().map(read_column).collect::<Result<_, _>>()?;
        let names: HashMap<_, _> =
            column_details.iter().map(|c| c.id).zip(columns.iter().map(ColumnDef::name)).collect();
        if names.len() != columns.len() || names.keys().any(|&id| id >= next_column_id) {
            return Err(Malformed("a table's record reuses a column id"));
        }
        let (mut indexes, trees, index_details): (Vec<_>, Vec<_>, Vec<_>) =
            index_records.into_iter().map(|bytes| read_index(bytes, &names)).collect::<Result<_, _>>()?;
        if !indexes.first().is_some_and(|first| first.name == PRIMARY && first.unique) {
            return Err(Malformed("a table's record lacks its primary key"));
        }
        let (foreign_keys, unknown_in_keys) =
            key_records.into_iter().map(|bytes| read_foreign_key(bytes, &names)).collect::<Result<_, _>>()?;
        let def = TableDef { name, columns, key: indexes.remove(0).parts, indexes, foreign_keys, metadata };
        let mut schema =
            TableSchema::new(def, space, &trees).map_err(|_| Malformed("a table's definition is not valid"))?;
        schema.details = RecordDetails {
            next_column_id,
            columns: column_details,
            indexes: index_details,
            foreign_keys: unknown_in_keys,
            unknown,
        };
        Ok(schema)
    }
}

fn write_column(column: &ColumnDef, details: &ColumnDetails) -> Vec<u8> {
    let code = TYPES.iter().position(|ty| discriminant(ty) == discriminant(&column.ty)).expect("every type has a code");
    let mut record = Writer::default();
    record.bytes(COLUMN_NAME, column.name.as_bytes());
    record.number(COLUMN_ID, details.id.0);
    record.number(COLUMN_TYPE, code as u64);
    record.flag(COLUMN_NULLABLE, column.nullable);
    match column.ty {
        Type::Text { max_chars: Some(max) } | Type::Bytes { max_len: Some(max) } => {
            record.number(COLUMN_MAX_LENGTH, max)
        }
        Type::Decimal { precision, scale } => {
            record.number(COLUMN_PRECISION, precision);
            record.number(COLUMN_SCALE, scale);
        }
        _ => {}
    }
    record.finish(&details.unknown)
}

fn read_column(bytes: &[u8]) -> Result<(ColumnDef, ColumnDetails), Malformed> {
    let mut record = Reader::new(bytes)?;
    let ty = match TYPES.get(record.number::<usize>(COLUMN_TYPE)?) {
        Some(Type::Text { .. }) => Type::Text { max_chars: record.optional_number(COLUMN_MAX_LENGTH)? },
        Some(Type::Bytes { .. }) => Type::Bytes { max_len: record.optional_number(COLUMN_MAX_LENGTH)? },
        Some(Type::Decimal { .. }) => Type::decimal(record.number(COLUMN_PRECISION)?, record.number(COLUMN_SCALE)?),
        Some(&ty) => ty,
        None => return Err(Malformed("a column has a type that needs a later rowlock")),
    };
    let column = ColumnDef { name: record.text(COLUMN_NAME)?, ty, nullable: record.flag(COLUMN_NULLABLE)? };
    Ok((column, ColumnDetails { id: ColumnId(record.number(COLUMN_ID)?), unknown: record.finish()? }))
}

fn write_index(index: &IndexSchema, details: &IndexDetails, columns: &[ColumnDetails]) -> Vec<u8> {
    let mut record = Writer::default();
    record.bytes(INDEX_NAME, index.name.as_bytes());
    record.number(INDEX_TREE, index.tree.0);
    record.number(INDEX_ROOT, index.root.0);
    record.flag(INDEX_UNIQUE, index.unique);
    for (part, unknown) in index.own_parts().iter().zip(&details.parts) {
        let mut nested = Writer::default();
        nested.number(PART_COLUMN_ID, columns[part.info.column].id.0);
        nested.flag(PART_DESCENDING, part.info.descending);
        record.bytes(INDEX_PART, &nested.finish(unknown));
    }
    record.finish(&details.unknown)
}

fn read_index(
    bytes: &[u8],
    names: &HashMap<ColumnId, &str>,
) -> Result<(IndexDef, (TreeId, PageNo), IndexDetails), Malformed> {
    let mut record = Reader::new(bytes)?;
    let (parts, unknown_in_parts) =
        record.repeated(INDEX_PART).into_iter().map(|bytes| read_part(bytes, names)).collect::<Result<_, _>>()?;
    let index = IndexDef { name: record.text(INDEX_NAME)?, parts, unique: record.flag(INDEX_UNIQUE)? };
    let tree = (TreeId(record.number(INDEX_TREE)?), PageNo(record.number(INDEX_ROOT)?));
    Ok((index, tree, IndexDetails { parts: unknown_in_parts, unknown: record.finish()? }))
}

fn read_part(bytes: &[u8], names: &HashMap<ColumnId, &str>) -> Result<(KeyPart, Unknown), Malformed> {
    let mut record = Reader::new(bytes)?;
    let column = column_name(ColumnId(record.number(PART_COLUMN_ID)?), names)?;
    Ok((KeyPart { column, descending: record.flag(PART_DESCENDING)? }, record.finish()?))
}

fn column_name(id: ColumnId, names: &HashMap<ColumnId, &str>) -> Result<String, Malformed> {
    names.get(&id).map(|&name| name.to_owned()).ok_or(Malformed("an index or foreign key has an unknown column"))
}

fn write_foreign_key(key: &ForeignKey, unknown: &Unknown, table: &TableSchema) -> Vec<u8> {
    let code = |action| ACTIONS.iter().position(|&known| known == action).expect("every action has a code") as u64;
    let mut record = Writer::default();
    record.bytes(FOREIGN_NAME, key.name.as_bytes());
    for name in &key.columns {
        record.number(FOREIGN_COLUMN_ID, table.details.columns[table.positions[name]].id.0);
    }
    record.bytes(FOREIGN_PARENT, key.parent.as_bytes());
    for name in &key.parent_columns {
        record.bytes(FOREIGN_PARENT_COLUMN, name.as_bytes());
    }
    record.number(FOREIGN_ON_DELETE, code(key.on_delete));
    record.number(FOREIGN_ON_UPDATE, code(key.on_update));
    record.flag(FOREIGN_DEFERRED, key.deferred);
    record.finish(unknown)
}

fn read_foreign_key(bytes: &[u8], names: &HashMap<ColumnId, &str>) -> Result<(ForeignKey, Unknown), Malformed> {
    let action =
        |code: usize| ACTIONS.get(code).ok_or(Malformed("a foreign key has an action that needs a later rowlock"));
    let mut record = Reader::new(bytes)?;
    let ids = record.repeated_numbers(FOREIGN_COLUMN_ID)?;
    let key = ForeignKey {
        name: record.text(FOREIGN_NAME)?,
        columns: ids.into_iter().map(|id| column_name(ColumnId(id), names)).collect::<Result<_, _>>()?,
        parent: record.text(FOREIGN_PARENT)?,
        parent_columns: record.repeated_texts(FOREIGN_PARENT_COLUMN)?,
        on_delete: *action(record.number(FOREIGN_ON_DELETE)?)?,
        on_update: *action(record.number(FOREIGN_ON_UPDATE)?)?,
        deferred: record.flag(FOREIGN_DEFERRED)?,
    };
    Ok((key, record.finish()?))
}
