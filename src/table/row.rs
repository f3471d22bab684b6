//! Rows as callers get them.

use std::fmt;
use std::ops::Range;

use super::open_table::Table;
use super::version::RowVersion;
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::{Error, Result};
use crate::base::ids::PageNo;
use crate::base::sync::Arc;
use crate::schema::catalog::{ColumnKey, TableSchema};
use crate::schema::row::{Field, Fields, LongRef};
use crate::schema::value::{FromValue, Value, ValueRef};
use crate::storage::blob::Blobs;
use crate::storage::page::CellBuf;
use crate::storage::store::Store;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Found;

/// Some of a table's columns, in the order in which they were asked for.
#[derive(Clone)]
pub(crate) struct Projection {
    columns: Arc<[usize]>,
    /// By column.
    included: Arc<[bool]>,
}

impl Projection {
    pub fn new(schema: &TableSchema, columns: impl IntoIterator<Item = impl ColumnKey>) -> Result<Projection> {
        let columns: Arc<[usize]> = columns.into_iter().map(|column| column.position(schema)).collect::<Result<_>>()?;
        let mut included = vec![false; schema.field_count()];
        columns.iter().for_each(|&column| included[column] = true);
        Ok(Projection { columns, included: included.into() })
    }

    /// The same columns in another version of their table.
    fn moved(&self, from: &TableSchema, to: &TableSchema) -> Result<Projection> {
        Projection::new(to, self.columns.iter().map(|&column| from.column_name(column)))
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    #[inline]
    fn includes(&self, column: usize) -> bool {
        self.included[column]
    }
}

/// What a row has besides its body.
#[derive(Clone, Default)]
pub(crate) struct Extras {
    /// The columns that the reader asked for, if not all.
    pub projection: Option<Projection>,
    /// The leaf that the row came from, for errors.
    pub leaf: u32,
    long_bytes: Vec<u8>,
    /// Where each fetched column is in `long_bytes`, by column.
    long_places: Vec<(usize, Range<usize>)>,
}

/// A stored row, copied out of its leaf.
#[derive(Clone, Default)]
pub(crate) struct RowBuf {
    /// A stamp, and then the body.
    pub cell: CellBuf,
    pub extras: Extras,
}

impl RowBuf {
    /// The bytes that it keeps for what is outside a leaf.
    #[inline]
    pub fn long_capacity(&self) -> usize {
        self.extras.long_bytes.capacity()
    }

    #[inline(always)]
    pub fn borrow<'a>(&'a self, table: &'a Arc<Table>) -> RowRef<'a> {
        RowRef { table, cell: &self.cell, extras: &self.extras }
    }

    /// Whether a stored row is whole as it is.
    #[inline(always)]
    pub fn is_whole(stamp: Stamp, cell: &[u8]) -> bool {
        !stamp.spilled && !TableSchema::has_long(Stamp::split(cell).1)
    }

    /// Fetches what the row keeps outside its leaf, as far as the reader asked for it.
    #[inline(always)]
    pub fn complete(&mut self, store: &Store, table: &Table, found: Found) -> Result<()> {
        self.extras.leaf = found.leaf.0;
        if Self::is_whole(found.stamp, &self.cell) {
            return Ok(());
        }
        let projection = self.extras.projection.clone();
        self.fetch(store, table, found, &|column| projection.as_ref().is_none_or(|asked| asked.includes(column)))
            .map(drop)
    }

    /// Fetches the body if it is spilled, and then the long values that are `wanted`. Returns where a spilled body was.
    #[inline]
    pub fn fetch_if_needed(
        &mut self,
        store: &Store,
        table: &Table,
        found: Found,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Option<PageNo>> {
        self.extras.leaf = found.leaf.0;
        if Self::is_whole(found.stamp, &self.cell) { Ok(None) } else { self.fetch(store, table, found, wanted) }
    }

    /// The first page of each long value that this version of a row owns.
    pub fn long_values(&mut self, store: &Store, table: &Arc<Table>, version: Found) -> Result<Vec<PageNo>> {
        if version.stamp.deleted {
            return Ok(Vec::new());
        }
        let spill = self.fetch_if_needed(store, table, version, &|_| false)?;
        Ok(spill.into_iter().chain(self.borrow(table).long_refs()?.map(|long| long.page)).collect())
    }

    #[cold]
    fn fetch(
        &mut self,
        store: &Store,
        table: &Table,
        found: Found,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Option<PageNo>> {
        let (blobs, damaged) = (Blobs { store, tree: table.rows() }, |damage| table.corrupt(found.leaf, damage));
        let Extras { long_bytes, long_places, .. } = &mut self.extras;
        let (stamp, body) = Stamp::split(&self.cell);
        let spill = found.stamp.spilled.then(|| LongRef::from_bytes(body)).transpose().map_err(damaged)?;
        if let Some(LongRef { page, len }) = spill {
            stamp.clone_into(long_bytes);
            blobs.read(page, len as usize, long_bytes)?;
            self.cell.set(long_bytes);
        }
        long_bytes.clear();
        long_places.clear();
        for column in (0..table.schema.column_count()).filter(|&column| wanted(column)) {
            let body = Stamp::split(&self.cell).1;
            let field =
                table.schema.field(body, column).map_err(|damage| table.unreadable(body, found.leaf, damage))?;
            if let Field::Long(long) = field {
                let start = long_bytes.len();
                blobs.read(long.page, long.len as usize, long_bytes)?;
                long_places.push((column, start..long_bytes.len()));
            }
        }
        Ok(spill.map(|spill| spill.page))
    }
}

/// A row that is borrowed from a scan or a lookup. It holds no latch, and decodes a column only when asked.
#[derive(Clone, Copy)]
pub struct RowRef<'a> {
    pub(crate) table: &'a Arc<Table>,
    /// A stamp, and then the body.
    pub(crate) cell: &'a [u8],
    pub(crate) extras: &'a Extras,
}

impl<'a> RowRef<'a> {
    /// One column, by its name or its position in the table. Read a nullable column as an `Option`.
    ///
    /// # Errors
    ///
    /// If there is no such column, it was not among those asked for, or `T` cannot hold its value.
    #[inline(always)]
    pub fn get<T: FromValue<'a>>(&self, column: impl ColumnKey) -> Result<T> {
        let column = column.position(&self.table.schema)?;
        if let Some(ty) = T::USUAL_TYPE
            && self.has(column)
            && let Some(value) = self.table.schema.usual_field(self.body(), column, ty).and_then(T::from_value)
        {
            return Ok(value);
        }
        self.get_unusual(column)
    }

    #[inline(always)]
    fn has(&self, column: usize) -> bool {
        self.extras.projection.as_ref().is_none_or(|asked| asked.includes(column))
    }

    #[inline(never)]
    fn get_unusual<T: FromValue<'a>>(self, column: usize) -> Result<T> {
        if !self.has(column) {
            return Err(self.refuse(column, "it was not among the columns asked for".into()));
        }
        let value = self.value(column)?;
        T::from_value(value).ok_or_else(|| self.unreadable(column, value, std::any::type_name::<T>()))
    }

    /// Every column in the table's order, or those that were asked for in the order of asking.
    pub fn values(&self) -> Result<Vec<Value>> {
        self.columns().map(|column| self.value(column).map(Value::from)).collect()
    }

    /// The row's version, for a conditional update or delete in a later transaction.
    ///
    /// # Errors
    ///
    /// If the row came from an index alone, in a scan of only that index's columns.
    pub fn version(&self) -> Result<RowVersion> {
        let mut relinked = Vec::new();
        if TableSchema::has_long(self.body()) {
            self.relink(&mut relinked, |_| Ok(PageNo(0)))?; // A shrink moves long values, and changes no version.
        }
        let version = RowVersion::of(if relinked.is_empty() { self.cell } else { &relinked });
        version.ok_or_else(|| Error::misuse("only a row that was read from its table has a version"))
    }

    /// The key of a row whose table has no primary key of its own.
    pub fn row_id(&self) -> Result<u64> {
        let refusal = || Error::misuse(format!("table {:?} has a primary key, and so no row ids", self.table.name()));
        let column = self.table.schema.row_id().ok_or_else(refusal)?;
        u64::from_value(self.value(column)?).ok_or_else(|| self.damaged(Malformed("a row id is no number")))
    }

    /// Where its values outside the row are, those of dropped columns among them.
    pub(crate) fn long_refs(&self) -> Result<impl Iterator<Item = LongRef> + use<>> {
        self.table.schema.long_refs(self.body()).map(IntoIterator::into_iter).map_err(|damage| self.damaged(damage))
    }

    /// Replaces `cell` with its stamp and body, in which each long value starts at the page that `moved` gives.
    pub(crate) fn relink(&self, cell: &mut Vec<u8>, mut moved: impl FnMut(PageNo) -> Result<PageNo>) -> Result<()> {
        self.cell.clone_into(cell);
        for (at, long) in self.table.schema.long_places(self.body()).map_err(|damage| self.damaged(damage))? {
            let reference = LongRef { page: moved(long.page)?, ..long }.to_bytes();
            cell[Stamp::ROW_LEN + at..][..reference.len()].copy_from_slice(&reference);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> &'a [u8] {
        Stamp::split(self.cell).1
    }

    /// Copies the row.
    pub fn to_row(&self) -> Row {
        let mut buf = RowBuf { cell: CellBuf::default(), extras: self.extras.clone() };
        buf.cell.set(self.cell);
        Row { table: self.table.clone(), buf, filled: true }
    }

    fn columns(&self) -> impl Iterator<Item = usize> + use<'a> {
        let asked = self.extras.projection.as_ref().map(Projection::columns);
        (0..asked.map_or(self.table.schema.column_count(), <[_]>::len)).map(move |i| asked.map_or(i, |asked| asked[i]))
    }

    #[inline(always)]
    pub(crate) fn field(&self, column: usize) -> Result<Field<'a>> {
        self.table.schema.field(self.body(), column).map_err(|damage| self.damaged(damage))
    }

    #[inline(always)]
    pub(crate) fn value(&self, column: usize) -> Result<ValueRef<'a>> {
        match self.field(column)? {
            Field::Value(value) => Ok(value),
            Field::Long(_) => self.long_value(column),
        }
    }

    fn long_value(&self, column: usize) -> Result<ValueRef<'a>> {
        let Extras { long_bytes, long_places, .. } = self.extras;
        let place = long_places.binary_search_by_key(&column, |(column, _)| *column).expect("it has been fetched");
        self.table
            .schema
            .long_value(column, &long_bytes[long_places[place].1.clone()])
            .map_err(|damage| self.damaged(damage))
    }

    /// The row's key in a secondary index, whose columns must have been fetched. See [`TableSchema::row_key`].
    pub(crate) fn key_in(&self, index: usize, primary: &[u8], key: &mut KeyBuf) -> Result<Option<usize>> {
        let schema = &self.table.schema;
        let mut fields = Fields::from_elem(Field::Value(ValueRef::Null), schema.field_count());
        for &column in schema.indexes()[index].columns() {
            fields[column] = Field::Value(self.value(column)?);
        }
        schema.row_key(index, &fields, primary, key)
    }

    #[cold]
    fn damaged(&self, damage: Malformed) -> Error {
        match self.cell {
            [] if self.extras.leaf == 0 => Error::misuse("the row buffer holds no row"),
            _ => self.table.unreadable(self.body(), PageNo(self.extras.leaf), damage),
        }
    }

    #[cold]
    fn unreadable(&self, column: usize, value: ValueRef<'_>, ty: &str) -> Error {
        let hint = if value.is_null() { "; read it as an Option" } else { "" };
        let without_paths: String =
            ty.split_inclusive('<').map(|part| part.rsplit("::").next().unwrap_or(part)).collect();
        let stored = self.table.schema.definition().columns()[column].ty();
        self.refuse(column, format!("it is {stored}, and {value} cannot be read as {without_paths}{hint}"))
    }

    #[cold]
    fn refuse(&self, column: usize, reason: String) -> Error {
        Error::InvalidValue { table: self.table.name(), column: self.table.schema.column_name(column).into(), reason }
    }
}

impl fmt::Debug for RowRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = f.debug_struct(self.table.schema.name());
        for column in self.columns() {
            let shown = self.value(column).map_or_else(|error| format!("<{error}>"), |value| value.to_string());
            row.field(self.table.schema.column_name(column), &format_args!("{shown}"));
        }
        row.finish()
    }
}

/// A row of its own, which is also a buffer that [`TableHandle::get_into`](crate::TableHandle::get_into) can reuse.
#[derive(Clone)]
pub struct Row {
    pub(crate) table: Arc<Table>,
    pub(crate) buf: RowBuf,
    pub(crate) filled: bool,
}

impl Row {
    pub(crate) fn empty(table: &Arc<Table>, projection: Option<Projection>) -> Row {
        let extras = Extras { projection, ..Extras::default() };
        Row { table: table.clone(), buf: RowBuf { cell: CellBuf::default(), extras }, filled: false }
    }

    #[cold]
    fn move_to(&mut self, table: &Arc<Table>) -> Result<()> {
        if !self.table.is_version_of(table) && !Arc::ptr_eq(&self.table, Table::nothing()) {
            return Err(Error::misuse(format!("the row was not made by this handle's table {:?}", table.name())));
        }
        let moved = self.buf.extras.projection.as_ref().map(|asked| asked.moved(&self.table.schema, &table.schema));
        (self.buf.extras.projection, self.table) = (moved.transpose()?, table.clone());
        Ok(())
    }

    /// One column, as [`RowRef::get`] reads it.
    #[inline(always)]
    pub fn get<'a, T: FromValue<'a>>(&'a self, column: impl ColumnKey) -> Result<T> {
        self.as_ref().get(column)
    }

    /// The columns, as [`RowRef::values`] gives them.
    pub fn values(&self) -> Result<Vec<Value>> {
        self.as_ref().values()
    }

    /// The row's version, as [`RowRef::version`] gives it.
    pub fn version(&self) -> Result<RowVersion> {
        self.as_ref().version()
    }

    /// The row's id, as [`RowRef::row_id`] gives it.
    pub fn row_id(&self) -> Result<u64> {
        self.as_ref().row_id()
    }

    /// Borrows the row.
    #[inline(always)]
    pub fn as_ref(&self) -> RowRef<'_> {
        static NOTHING: Extras = Extras { projection: None, leaf: 0, long_bytes: Vec::new(), long_places: Vec::new() };
        if self.filled {
            self.buf.borrow(&self.table)
        } else {
            RowRef { table: &self.table, cell: &[], extras: &NOTHING }
        }
    }
}

/// Where a read puts its row.
pub(crate) trait Target {
    /// Lets `read` fill a buffer from `table`, and returns whether it did.
    fn fill(&mut self, table: &Arc<Table>, read: impl FnOnce(&mut RowBuf) -> Result<bool>) -> Result<bool>;
}

impl Target for Row {
    #[inline(always)]
    fn fill(&mut self, table: &Arc<Table>, read: impl FnOnce(&mut RowBuf) -> Result<bool>) -> Result<bool> {
        self.filled = false;
        if !Arc::ptr_eq(&self.table, table) {
            self.move_to(table)?;
        }
        self.filled = read(&mut self.buf)?;
        Ok(self.filled)
    }
}

impl Target for Option<Row> {
    #[inline(always)]
    fn fill(&mut self, table: &Arc<Table>, read: impl FnOnce(&mut RowBuf) -> Result<bool>) -> Result<bool> {
        let mut buf = RowBuf::default();
        *self = read(&mut buf)?.then(|| Row { table: table.clone(), buf, filled: true });
        Ok(self.is_some())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}
