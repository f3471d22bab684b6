//! A table's definition, with its place in storage and all that can be worked out ahead of its calls.

use std::iter;

use foldhash::HashMap;

use super::definition::{KeyPart, PRIMARY, TableDef};
use super::record::RecordDetails;
use crate::base::codec::Malformed;
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::schema::key::PartCodec;
use crate::schema::row::{self, Field, Layout, LongRef};
use crate::schema::value::{Type, ValueRef};

/// One immutable version of a table. Its methods take columns and indexes by position, and panic if there is none.
#[derive(Clone, Debug)]
pub(crate) struct TableSchema {
    pub(super) def: TableDef,
    space: SpaceId,
    pub(super) indexes: Box<[IndexSchema]>,
    pub(super) layout: Layout,
    pub(super) positions: HashMap<String, usize>,
    pub(super) details: RecordDetails,
}

/// The primary key or a secondary index.
#[derive(Clone, Debug)]
pub(crate) struct IndexSchema {
    pub name: String,
    pub tree: TreeId,
    pub root: PageNo,
    pub unique: bool,
    columns: Box<[usize]>,
    /// Its own parts, followed in a secondary index by all the primary key's.
    pub(super) parts: Box<[Part]>,
}

impl IndexSchema {
    /// The index's own columns, without the primary key that follows them.
    #[inline]
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    #[inline]
    pub(super) fn own_parts(&self) -> &[Part] {
        &self.parts[..self.columns.len()]
    }
}

/// What one part of an index's key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PartInfo {
    pub column: usize,
    pub descending: bool,
    pub nullable: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub info: PartInfo,
    pub codec: PartCodec,
}

impl TableSchema {
    /// Validates `def`. `trees` has the id and root page of the primary key, and then of each index.
    pub fn new(def: TableDef, space: SpaceId, trees: &[(TreeId, PageNo)]) -> Result<TableSchema> {
        def.validate()?;
        if trees.len() != def.indexes.len() + 1 {
            return Err(Error::misuse("a table needs one tree for its primary key and one for each index"));
        }
        let positions: HashMap<_, _> = def.columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        let resolve = |part: &KeyPart| {
            let (column, descending) = (positions[&part.column], part.descending);
            let (ty, nullable) = (def.columns[column].ty, def.columns[column].nullable);
            Part { info: PartInfo { column, descending, nullable }, codec: PartCodec::new(ty, nullable, descending) }
        };
        let primary = (PRIMARY, true, def.key(), &[][..]);
        let secondaries = def.indexes.iter().map(|index| (index.name(), index.unique, index.parts(), def.key()));
        let indexes = iter::once(primary).chain(secondaries).zip(trees);
        let indexes = indexes.map(|((name, unique, own, suffix), &(tree, root))| IndexSchema {
            name: name.to_owned(),
            tree,
            root,
            unique,
            columns: own.iter().map(|part| positions[&part.column]).collect(),
            parts: own.iter().chain(suffix).map(resolve).collect(),
        });
        let indexes = indexes.collect();
        let layout = Layout::new(def.columns.iter().map(|column| (column.ty, column.nullable)));
        Ok(TableSchema { details: RecordDetails::new(&def), def, space, indexes, layout, positions })
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.def.name
    }

    pub fn definition(&self) -> &TableDef {
        &self.def
    }

    #[inline]
    pub fn space(&self) -> SpaceId {
        self.space
    }

    #[inline]
    pub fn column_count(&self) -> usize {
        self.def.columns.len()
    }

    pub fn column_name(&self, column: usize) -> &str {
        &self.def.columns[column].name
    }

    /// The primary key, and then the secondary indexes.
    #[inline]
    pub fn indexes(&self) -> &[IndexSchema] {
        &self.indexes
    }

    /// Appends the body of admitted `fields`, or nothing on an error.
    ///
    /// While the body would pass `budget` bytes, its longest value of over 16 bytes is moved outside through `store`.
    /// A row with very many columns may pass the budget all the same.
    #[inline]
    pub fn encode_body(
        &self,
        fields: &[Field<'_>],
        budget: usize,
        out: &mut Vec<u8>,
        store: impl FnMut(&[u8]) -> Result<LongRef>,
    ) -> Result<()> {
        self.layout.encode(fields, budget, out, store)
    }

    /// Reads one column of a body. Bytes after the body's end are ignored.
    #[inline]
    pub fn field<'a>(&self, body: &'a [u8], column: usize) -> Result<Field<'a>, Malformed> {
        self.layout.field(body, column)
    }

    /// See [`Layout::usual_field`].
    #[inline(always)]
    pub fn usual_field<'a>(&self, body: &'a [u8], column: usize, ty: Type) -> Option<ValueRef<'a>> {
        self.layout.usual_field(body, column, ty)
    }

    /// Whether some value of the row is stored outside it.
    #[inline]
    pub fn has_long(body: &[u8]) -> bool {
        row::has_long(body)
    }

    /// The value of a column whose `bytes` were fetched from outside the row.
    pub fn long_value<'a>(&self, column: usize, bytes: &'a [u8]) -> Result<ValueRef<'a>, Malformed> {
        row::variable_value(self.def.columns[column].ty, bytes)
    }
}
