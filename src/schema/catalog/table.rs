//! A table's definition, with its places in storage and all that can be worked out ahead of its calls.

use std::iter;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::alter::Draft;
use super::details::Details;
use super::{ColumnDef, IndexDef, KeyPart, TableDef};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::limits::MAX_KEY_BYTES;
use crate::base::sync::Arc;
use crate::schema::key::{PartCodec, TextOrder};
use crate::schema::row::{self, Field, Layouts, LongRef};
use crate::schema::value::{Type, ValueRef, Variants};

pub(super) const ROW_ID_TYPE: Type = Type::U64;
/// What messages call the hidden column. No caller can name it.
const ROW_ID_NAME: &str = "row id";

/// One immutable version of a table. Its methods take fields and indexes by position, and panic if there is none.
///
/// A row's *fields* are its columns, and then the hidden row id if the table has no primary key.
#[derive(Clone, Debug)]
pub(crate) struct TableSchema {
    pub(super) def: TableDef,
    pub(super) fields: Box<[FieldRule]>,
    pub(super) indexes: Box<[IndexSchema]>,
    pub(super) layouts: Layouts,
    pub(super) positions: HashMap<String, usize>,
    auto: Option<AutoColumn>,
    pub(super) details: Details,
}

/// What a field admits.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct FieldRule {
    pub ty: Type,
    pub nullable: bool,
    pub variants: Option<Arc<Variants>>,
}

/// The field whose values can be generated: the auto-increment column, or the row id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AutoColumn {
    pub column: usize,
    pub start: u64,
    pub stride: u64,
    /// The largest value of its type.
    pub max: u64,
}

/// Where a tree is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub space: SpaceId,
    pub tree: TreeId,
    pub root: PageNo,
}

impl Place {
    /// The place of a tree that has yet to be built.
    pub const NONE: Place = Place { space: SpaceId(0), tree: TreeId::NONE, root: PageNo(0) };
}

/// The primary key or a secondary index.
#[derive(Clone, Debug)]
pub(crate) struct IndexSchema {
    pub name: String,
    pub place: Place,
    pub unique: bool,
    /// Whether a body always has room for the values of a key. Only the names of very many enums can be too long.
    pub(super) fits_body: bool,
    columns: Box<[usize]>,
    /// Its own parts, followed in a secondary index by all the primary key's.
    pub(super) parts: Box<[Part]>,
}

impl IndexSchema {
    fn new(def: &IndexDef, place: Place, own: Vec<Part>, suffix: &[Part]) -> IndexSchema {
        let columns = own.iter().map(|part| part.info.column).collect();
        let parts: Box<[_]> = own.into_iter().chain(suffix.iter().cloned()).collect();
        let fits_body = parts.iter().map(|part| part.codec.longest_variant()).sum::<usize>() <= MAX_KEY_BYTES;
        IndexSchema { name: def.name.clone(), place, unique: def.unique, fits_body, columns, parts }
    }

    /// The index's own fields, without the primary key that follows them.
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

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub info: PartInfo,
    pub codec: PartCodec,
}

impl Part {
    fn new(column: usize, rule: &FieldRule, descending: bool, folded: bool) -> Part {
        let order =
            if folded { TextOrder::Folded } else { rule.variants.clone().map_or(TextOrder::Bytes, TextOrder::Ranked) };
        let codec = PartCodec::new(rule.ty, rule.nullable, descending).with_order(order);
        Part { info: PartInfo { column, descending, nullable: rule.nullable }, codec }
    }
}

impl Draft {
    /// The definition must be valid.
    pub fn assemble(self) -> TableSchema {
        let Draft { def, details, places } = self;
        let row_id = def.has_row_id().then_some(def.columns.len());
        let rule = |def: &ColumnDef| FieldRule { ty: def.ty, nullable: def.nullable, variants: def.variants.clone() };
        let row_id_rule = row_id.map(|_| FieldRule { ty: ROW_ID_TYPE, nullable: false, variants: None });
        let fields: Box<[_]> = def.columns.iter().map(rule).chain(row_id_rule).collect();
        let positions: HashMap<_, _> = def.columns.iter().map(|column| column.name.clone()).zip(0..).collect();

        let part = |column: usize, descending, folded| Part::new(column, &fields[column], descending, folded);
        let parts = |parts: &[KeyPart]| {
            Vec::from_iter(parts.iter().map(|its| part(positions[&its.column], its.descending, its.folded)))
        };
        let key = row_id.map_or_else(|| parts(def.key()), |row_id| vec![part(row_id, false, false)]);
        let primary = IndexSchema::new(&def.key, places[0], key.clone(), &[]);
        let others = iter::zip(&def.indexes, &places[1..]);
        let others = others.map(|(index, &place)| IndexSchema::new(index, place, parts(&index.parts), &key));
        let indexes = iter::once(primary).chain(others).collect();

        let declared = def.columns.iter().enumerate().find_map(|(column, def)| Some((column, def.auto?)));
        let auto = declared.or(row_id.map(|row_id| (row_id, (1, 1)))).and_then(|(column, (start, stride))| {
            Some(AutoColumn { column, start, stride, max: *fields[column].ty.integers()?.end() as u64 })
        });
        TableSchema { layouts: details.layouts(&def), def, fields, indexes, positions, auto, details }
    }
}

impl TableSchema {
    /// Validates a normalized definition. Every place is `Place::NONE`.
    pub fn new(def: TableDef) -> Result<TableSchema> {
        Draft { details: Details::new(&def), places: vec![Place::NONE; def.indexes.len() + 1], def }.finish()
    }

    pub fn set_place(&mut self, index: usize, place: Place) {
        self.indexes[index].place = place;
    }

    #[inline]
    pub fn name(&self) -> &str {
        &self.def.name
    }

    pub fn definition(&self) -> &TableDef {
        &self.def
    }

    /// The number of columns, without the row id.
    #[inline]
    pub fn column_count(&self) -> usize {
        self.def.columns.len()
    }

    /// The number of columns, with the row id.
    #[inline]
    pub fn field_count(&self) -> usize {
        self.fields.len()
    }

    /// The position of the hidden row id, if the table has one.
    #[inline]
    pub fn row_id(&self) -> Option<usize> {
        self.def.has_row_id().then(|| self.column_count())
    }

    #[inline]
    pub fn auto(&self) -> Option<AutoColumn> {
        self.auto
    }

    pub fn column_name(&self, column: usize) -> &str {
        if self.row_id() == Some(column) { ROW_ID_NAME } else { &self.def.columns[column].name }
    }

    /// Whether rows are written alike in both, and their columns have the same names and positions.
    pub fn has_columns_of(&self, other: &TableSchema) -> bool {
        self.details.layout == other.details.layout
            && self.fields == other.fields
            && self.def.columns.iter().map(ColumnDef::name).eq(other.def.columns.iter().map(ColumnDef::name))
    }

    /// The primary key, and then the secondary indexes.
    #[inline]
    pub fn indexes(&self) -> &[IndexSchema] {
        &self.indexes
    }

    /// Index 0 answers to `primary`, and also to its own name if it was promoted.
    pub fn index_named(&self, name: &str) -> Option<usize> {
        self.def.index_named(name)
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
        self.layouts.newest().encode(fields, budget, out, store)
    }

    /// Reads one field of a body, in any layout up to this version's own. Bytes after the body's end are ignored.
    #[inline]
    pub fn field<'a>(&'a self, body: &'a [u8], column: usize) -> Result<Field<'a>, Malformed> {
        self.layouts.field(body, column)
    }

    /// See [`Layouts::usual_field`].
    #[inline(always)]
    pub fn usual_field<'a>(&'a self, body: &'a [u8], column: usize, ty: Type) -> Option<ValueRef<'a>> {
        self.layouts.usual_field(body, column, ty)
    }

    /// Whether the row was written by a later version of the table, in a layout that this one cannot read.
    #[inline]
    pub fn is_later_layout(&self, body: &[u8]) -> bool {
        self.layouts.is_later(body)
    }

    /// Whether some value of the row is stored outside it.
    #[inline]
    pub fn has_long(body: &[u8]) -> bool {
        row::has_long(body)
    }

    /// Every value that the row keeps outside, those of dropped columns too.
    pub fn long_refs(&self, body: &[u8]) -> Result<SmallVec<[LongRef; 4]>, Malformed> {
        Ok(self.long_places(body)?.into_iter().map(|(_, long)| long).collect())
    }

    /// The same, each with where its reference starts in the body.
    pub fn long_places(&self, body: &[u8]) -> Result<SmallVec<[(usize, LongRef); 4]>, Malformed> {
        self.layouts.long_refs(body)
    }

    /// The value of a column whose `bytes` were fetched from outside the row.
    pub fn long_value<'a>(&self, column: usize, bytes: &'a [u8]) -> Result<ValueRef<'a>, Malformed> {
        row::variable_value(self.fields[column].ty, bytes)
    }
}
