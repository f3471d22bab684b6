//! A table's record in the dictionary: tagged fields, with a nested record for each column, past shape, index, key part
//! and foreign key.

use foldhash::HashMap;

use super::admit::convert;
use super::alter::Draft;
use super::column::Constant;
use super::details::{ColumnDetails, ColumnId, Details, IndexDetails, PastShape};
use super::tagged::{Reader, Tag, Unknown, Writer};
use super::{Action, ColumnDef, ForeignKey, IndexDef, KeyPart, Place, TableDef, TableSchema};
use crate::base::codec::Malformed;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::schema::key::Folding;
use crate::schema::row::{value_from_bytes, value_to_bytes};
use crate::schema::value::Type;

const TABLE_NAME: Tag = 2;
const TABLE_NEXT_COLUMN_ID: Tag = 6;
const TABLE_COLUMN: Tag = 8;
const TABLE_INDEX: Tag = 10;
const TABLE_FOREIGN_KEY: Tag = 12;
const TABLE_TEMPORARY: Tag = 14;
const TABLE_LAYOUT: Tag = 16;
const TABLE_OLDEST_LAYOUT: Tag = 18;
const TABLE_PAST_SHAPE: Tag = 20;
const TABLE_TABLESPACE: Tag = 22;
const TABLE_METADATA: Tag = 1;

// A past shape has the tags from `COLUMN_ID` to `COLUMN_SINCE`, and `SHAPE_UNTIL`.
const COLUMN_NAME: Tag = 2;
const COLUMN_ID: Tag = 4;
const COLUMN_TYPE: Tag = 6;
const COLUMN_NULLABLE: Tag = 8;
const COLUMN_MAX_LENGTH: Tag = 10;
const COLUMN_PRECISION: Tag = 12;
const COLUMN_SCALE: Tag = 14;
const COLUMN_SINCE: Tag = 16;
const COLUMN_INITIAL: Tag = 18;
const COLUMN_DEFAULT: Tag = 20;
const COLUMN_VARIANT: Tag = 22;
const COLUMN_AUTO_START: Tag = 24;
const COLUMN_AUTO_STRIDE: Tag = 26;
const COLUMN_METADATA: Tag = 1;
const SHAPE_UNTIL: Tag = 2;

const INDEX_NAME: Tag = 2;
const INDEX_TREE: Tag = 4;
const INDEX_ROOT: Tag = 6;
const INDEX_UNIQUE: Tag = 8;
const INDEX_PART: Tag = 10;
const INDEX_SPACE: Tag = 12;
const INDEX_FOLDING: Tag = 14;
const INDEX_METADATA: Tag = 1;

const PART_COLUMN_ID: Tag = 2;
const PART_DESCENDING: Tag = 4;
const PART_IGNORES_CASE: Tag = 6;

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

const NOT_VALID: Malformed = Malformed("a table's definition is not valid");

type Names<'a> = HashMap<ColumnId, &'a str>;

impl TableSchema {
    /// The table's record in the dictionary.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (def, details, mut record) = (&self.def, &self.details, Writer::default());
        record.bytes(TABLE_NAME, def.name.as_bytes());
        record.number(TABLE_NEXT_COLUMN_ID, details.next_column_id.0);
        for (column, details) in def.columns.iter().zip(&details.columns) {
            record.bytes(TABLE_COLUMN, &write_column(column, details));
        }
        for ((index, schema), details) in def.all_indexes().zip(&self.indexes).zip(&details.indexes) {
            record.bytes(TABLE_INDEX, &write_index(index, schema.place, details, self));
        }
        for (key, unknown) in def.foreign_keys.iter().zip(&details.foreign_keys) {
            record.bytes(TABLE_FOREIGN_KEY, &write_foreign_key(key, unknown, self));
        }
        record.flag(TABLE_TEMPORARY, def.temporary);
        record.nonzero(TABLE_LAYOUT, details.layout);
        record.nonzero(TABLE_OLDEST_LAYOUT, details.oldest_layout);
        for shape in &details.past_shapes {
            record.bytes(TABLE_PAST_SHAPE, &write_past_shape(shape));
        }
        record.nonempty(TABLE_TABLESPACE, def.tablespace_name().unwrap_or_default().as_bytes());
        record.nonempty(TABLE_METADATA, &def.metadata);
        record.finish(&details.unknown)
    }

    /// Reads what `to_bytes` wrote, in this release or another.
    pub fn from_bytes(bytes: &[u8]) -> Result<TableSchema, Malformed> {
        let mut record = Reader::new(bytes)?;
        let mut def = TableDef::new(record.text(TABLE_NAME)?).metadata(record.bytes_or_empty(TABLE_METADATA)?);
        def.temporary = record.flag(TABLE_TEMPORARY)?;
        let tablespace = String::from_utf8(record.bytes_or_empty(TABLE_TABLESPACE)?).map_err(|_| NOT_VALID)?;
        def.tablespace = Some(tablespace).filter(|name| !name.is_empty());
        let (index_records, key_records) = (record.repeated(TABLE_INDEX), record.repeated(TABLE_FOREIGN_KEY));
        let (columns, mut details) = read_columns(record)?;

        let names: Names<'_> =
            details.columns.iter().map(|its| its.id).zip(columns.iter().map(ColumnDef::name)).collect();
        let places;
        (def.indexes, places, details.indexes) =
            index_records.into_iter().map(|bytes| read_index(bytes, &names)).collect::<Result<_, _>>()?;
        (def.foreign_keys, details.foreign_keys) =
            key_records.into_iter().map(|bytes| read_foreign_key(bytes, &names)).collect::<Result<_, _>>()?;
        if !def.indexes.first().is_some_and(IndexDef::is_unique) {
            return Err(Malformed("a table's record lacks its primary key"));
        }
        (def.key, def.columns) = (def.indexes.remove(0), columns);
        Draft { def, details, places }.finish().map_err(|_| NOT_VALID)
    }

    fn id_of(&self, column: &str) -> u32 {
        self.details.columns[self.positions[column]].id.0
    }
}

/// Reads the rest of a table's record, which is about its columns and layouts.
fn read_columns(mut record: Reader<'_>) -> Result<(Vec<ColumnDef>, Details), Malformed> {
    let (defs, columns): (Vec<_>, _) =
        record.repeated(TABLE_COLUMN).into_iter().map(read_column).collect::<Result<_, _>>()?;
    let details = Details {
        next_column_id: ColumnId(record.number(TABLE_NEXT_COLUMN_ID)?),
        layout: record.number_or_zero(TABLE_LAYOUT)?,
        oldest_layout: record.number_or_zero(TABLE_OLDEST_LAYOUT)?,
        columns,
        past_shapes: record.repeated(TABLE_PAST_SHAPE).into_iter().map(read_past_shape).collect::<Result<_, _>>()?,
        indexes: Vec::new(),
        foreign_keys: Vec::new(),
        unknown: record.finish()?,
    };
    details.check(&defs).map(|()| (defs, details))
}

fn write_shape(record: &mut Writer, id: ColumnId, ty: Type, nullable: bool, since: u16) {
    let code = TYPES.iter().position(|known| known.is_kind_of(ty)).expect("every type has a code");
    record.number(COLUMN_ID, id.0);
    record.number(COLUMN_TYPE, code as u64);
    record.flag(COLUMN_NULLABLE, nullable);
    match ty {
        Type::Text { max_chars: Some(max) } | Type::Bytes { max_len: Some(max) } => {
            record.number(COLUMN_MAX_LENGTH, max)
        }
        Type::Decimal { precision, scale } => {
            record.number(COLUMN_PRECISION, precision);
            record.number(COLUMN_SCALE, scale);
        }
        _ => {}
    }
    record.nonzero(COLUMN_SINCE, since);
}

fn read_shape(record: &mut Reader<'_>) -> Result<(ColumnId, Type, bool, u16), Malformed> {
    let ty = match TYPES.get(record.number::<usize>(COLUMN_TYPE)?) {
        Some(Type::Text { .. }) => Type::Text { max_chars: record.optional_number(COLUMN_MAX_LENGTH)? },
        Some(Type::Bytes { .. }) => Type::Bytes { max_len: record.optional_number(COLUMN_MAX_LENGTH)? },
        Some(Type::Decimal { .. }) => Type::decimal(record.number(COLUMN_PRECISION)?, record.number(COLUMN_SCALE)?),
        Some(&ty) => ty,
        None => return Err(Malformed("a column has a type that needs a later rowlock")),
    };
    Ok((ColumnId(record.number(COLUMN_ID)?), ty, record.flag(COLUMN_NULLABLE)?, record.number_or_zero(COLUMN_SINCE)?))
}

fn write_past_shape(shape: &PastShape) -> Vec<u8> {
    let mut record = Writer::default();
    record.number(SHAPE_UNTIL, shape.layouts.end);
    write_shape(&mut record, shape.id, shape.ty, shape.nullable, shape.layouts.start);
    record.finish(&shape.unknown)
}

fn read_past_shape(bytes: &[u8]) -> Result<PastShape, Malformed> {
    let mut record = Reader::new(bytes)?;
    let (id, ty, nullable, since) = read_shape(&mut record)?;
    Ok(PastShape { id, ty, nullable, layouts: since..record.number(SHAPE_UNTIL)?, unknown: record.finish()? })
}

fn write_column(column: &ColumnDef, details: &ColumnDetails) -> Vec<u8> {
    let mut record = Writer::default();
    record.bytes(COLUMN_NAME, column.name.as_bytes());
    write_shape(&mut record, details.id, column.ty, column.nullable, details.since);
    for (tag, constant) in [(COLUMN_INITIAL, &details.initial), (COLUMN_DEFAULT, &column.default)] {
        if let Some(Constant(value)) = constant {
            record.bytes(tag, &value_to_bytes(column.ty, value.as_ref()));
        }
    }
    column.variant_names().iter().for_each(|name| record.bytes(COLUMN_VARIANT, name.as_bytes()));
    if let Some((start, stride)) = column.auto {
        record.number(COLUMN_AUTO_START, start);
        record.number(COLUMN_AUTO_STRIDE, stride);
    }
    record.nonempty(COLUMN_METADATA, &column.metadata);
    record.finish(&details.unknown)
}

fn read_column(bytes: &[u8]) -> Result<(ColumnDef, ColumnDetails), Malformed> {
    let mut record = Reader::new(bytes)?;
    let (id, ty, nullable, since) = read_shape(&mut record)?;
    let mut column = ColumnDef::new(record.text(COLUMN_NAME)?, ty).metadata(record.bytes_or_empty(COLUMN_METADATA)?);
    column.nullable = nullable;
    column.set_variants(record.repeated_texts(COLUMN_VARIANT)?);
    if let Some(start) = record.optional_number(COLUMN_AUTO_START)? {
        column.auto = Some((start, record.number(COLUMN_AUTO_STRIDE)?));
    }
    let initial = record.optional(COLUMN_INITIAL)?.map(|bytes| read_constant(&column, bytes)).transpose()?;
    column.default = record.optional(COLUMN_DEFAULT)?.map(|bytes| read_constant(&column, bytes)).transpose()?;
    Ok((column, ColumnDetails { id, since, initial, unknown: record.finish()? }))
}

fn read_constant(column: &ColumnDef, bytes: &[u8]) -> Result<Constant, Malformed> {
    let value = convert(column.ty, column.variants.as_deref(), value_from_bytes(column.ty, bytes)?);
    value.map(|value| Constant(value.into())).map_err(|_| NOT_VALID)
}

fn write_index(index: &IndexDef, place: Place, details: &IndexDetails, table: &TableSchema) -> Vec<u8> {
    let mut record = Writer::default();
    record.bytes(INDEX_NAME, index.name.as_bytes());
    record.number(INDEX_TREE, place.tree.0);
    record.number(INDEX_ROOT, place.root.0);
    record.flag(INDEX_UNIQUE, index.unique);
    for (part, unknown) in index.parts.iter().zip(&details.parts) {
        let mut nested = Writer::default();
        nested.number(PART_COLUMN_ID, table.id_of(&part.column));
        nested.flag(PART_DESCENDING, part.descending);
        nested.flag(PART_IGNORES_CASE, part.folded);
        record.bytes(INDEX_PART, &nested.finish(unknown));
    }
    record.number(INDEX_SPACE, place.space.0);
    if let Some(Folding(version)) = details.folding {
        record.number(INDEX_FOLDING, version);
    }
    record.nonempty(INDEX_METADATA, &index.metadata);
    record.finish(&details.unknown)
}

fn read_index(bytes: &[u8], names: &Names<'_>) -> Result<(IndexDef, Place, IndexDetails), Malformed> {
    let mut record = Reader::new(bytes)?;
    let (parts, unknown_in_parts) =
        record.repeated(INDEX_PART).into_iter().map(|bytes| read_part(bytes, names)).collect::<Result<_, _>>()?;
    let (name, unique) = (record.text(INDEX_NAME)?, record.flag(INDEX_UNIQUE)?);
    let index = IndexDef { name, parts, unique, metadata: record.bytes_or_empty(INDEX_METADATA)? };
    let place = Place {
        space: SpaceId(record.number(INDEX_SPACE)?),
        tree: TreeId(record.number(INDEX_TREE)?),
        root: PageNo(record.number(INDEX_ROOT)?),
    };
    let folding = index.is_folded().then(|| record.number(INDEX_FOLDING).map(Folding)).transpose()?;
    Ok((index, place, IndexDetails { folding, parts: unknown_in_parts, unknown: record.finish()? }))
}

fn read_part(bytes: &[u8], names: &Names<'_>) -> Result<(KeyPart, Unknown), Malformed> {
    let mut record = Reader::new(bytes)?;
    let column = column_name(ColumnId(record.number(PART_COLUMN_ID)?), names)?;
    let (descending, folded) = (record.flag(PART_DESCENDING)?, record.flag(PART_IGNORES_CASE)?);
    Ok((KeyPart { column, descending, folded }, record.finish()?))
}

fn column_name(id: ColumnId, names: &Names<'_>) -> Result<String, Malformed> {
    names.get(&id).map(|&name| name.to_owned()).ok_or(Malformed("an index or foreign key has an unknown column"))
}

fn write_foreign_key(key: &ForeignKey, unknown: &Unknown, table: &TableSchema) -> Vec<u8> {
    let code = |action| ACTIONS.iter().position(|&known| known == action).expect("every action has a code") as u64;
    let mut record = Writer::default();
    record.bytes(FOREIGN_NAME, key.name.as_bytes());
    for name in &key.columns {
        record.number(FOREIGN_COLUMN_ID, table.id_of(name));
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

fn read_foreign_key(bytes: &[u8], names: &Names<'_>) -> Result<(ForeignKey, Unknown), Malformed> {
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
