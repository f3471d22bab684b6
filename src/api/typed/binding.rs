//! Where a struct's fields and indexes are in one version of a stored table.

use std::any::type_name;
use std::marker::PhantomData;
use std::mem::discriminant;

use smallvec::SmallVec;

use super::table::{KEY, Projection, Shape, Table};
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::db::shared::Shared;
use crate::db::table::TableHandle;
use crate::schema::catalog::{ColumnKey, TableSchema};
use crate::schema::value::{Type, ValueRef};
use crate::table::open_table::{PRIMARY, Table as StoredTable};
use crate::table::row::Projection as Columns;

/// The position of a field that a projection leaves out.
pub(super) const LEFT_OUT: usize = usize::MAX;

/// A memo's entry for the struct `T`.
struct For<T, V>(V, PhantomData<fn(T)>);

/// The handle that names the struct's table in one database.
#[inline]
pub(super) fn handle_of<T: Table>(db: &Shared) -> &TableHandle {
    let make = || Ok(For::<T, _>(TableHandle::named(db, T::TABLE_NAME), PhantomData));
    &db.memo.get_or_try_init(make).expect("naming a table cannot fail").0
}

/// A struct's way to its table, without its type.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub handle: &'a TableHandle,
    pub bind: fn(&StoredTable) -> Result<&Arc<Binding>>,
}

impl Access<'_> {
    #[inline]
    pub fn of<R: Projection>(db: &Shared) -> Access<'_> {
        Access { handle: handle_of::<R::Table>(db), bind: Binding::of::<R> }
    }
}

#[repr(align(128))] // Keeps the counts of its `Arc`, which scans write, off the line that every read uses.
pub(super) struct Binding {
    /// The stored column of each field of the table's struct.
    pub positions: Box<[usize]>,
    /// The columns to fetch, unless that is all of them.
    pub columns: Option<Columns>,
    /// The fields are all of the stored columns, in their order.
    is_identity: bool,
    /// The number of stored columns.
    width: usize,
    /// For each of the struct's indexes. One that is missing, as in a migration, fails only the calls that use it.
    routes: Box<[Result<Route>]>,
}

/// The stored index that serves one of a struct's.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub index: usize,
    /// How many of its leading parts are those that the struct takes them for.
    pub parts: usize,
}

impl Binding {
    pub fn of<R: Projection>(table: &StoredTable) -> Result<&Arc<Binding>> {
        let binder = || Binder { schema: &table.schema, shape: R::Table::SHAPE, owner: type_name::<R>() };
        let make = || binder().bind(R::FIELD_NUMBERS).map(|binding| For::<R, _>(binding, PhantomData));
        table.memo.get_or_try_init(make).map(|entry| &entry.0)
    }

    #[inline(always)]
    pub fn route(&self, index: usize) -> Result<Route> {
        self.routes[index].as_ref().copied().map_err(Error::clone)
    }

    /// Lends all of a struct's `values` as a row of the table.
    #[inline(always)]
    pub fn as_row<R>(&self, values: &[ValueRef<'_>], work: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        let mut row = SmallVec::<[_; 32]>::new();
        if !self.is_identity {
            row.resize(self.width, ValueRef::Unchanged);
            self.positions.iter().zip(values).for_each(|(&position, &value)| row[position] = value);
        }
        work(if self.is_identity { values } else { &row })
    }
}

struct Binder<'a> {
    schema: &'a TableSchema,
    shape: &'a Shape,
    /// The struct's name, for errors.
    owner: &'a str,
}

impl Binder<'_> {
    #[cold]
    fn bind(&self, fields: &[usize]) -> Result<Arc<Binding>> {
        let (mut positions, mut faults) = (vec![LEFT_OUT; self.shape.columns.len()], Vec::new());
        for &field in fields {
            self.place(field).map_or_else(|fault| faults.push(fault), |position| positions[field] = position);
        }
        if !faults.is_empty() {
            return Err(self.misfit(&faults.join("; ")));
        }
        let (width, used) = (self.schema.column_count(), fields.iter().map(|&field| positions[field]));
        Ok(Arc::new(Binding {
            columns: (fields.len() < width).then(|| Columns::new(self.schema, used)).transpose()?,
            is_identity: positions.iter().copied().eq(0..width),
            width,
            positions: positions.into(),
            routes: (0..self.shape.indexes.len()).map(|index| self.route(index)).collect(),
        }))
    }

    fn position(&self, field: usize) -> Option<usize> {
        position_in(self.schema, self.shape.columns[field].0)
    }

    /// Widths, lengths and NULL may differ, as each value is checked anyway.
    fn place(&self, field: usize) -> Result<usize, String> {
        let (name, ty) = self.shape.columns[field];
        let position = self.position(field).ok_or_else(|| format!("there is no column {name:?}"))?;
        match (ty, self.schema.definition().columns()[position].ty()) {
            (Type::F32 | Type::F64, Type::F32 | Type::F64) => Ok(position),
            (_, stored) if ty.is_integer() && stored.is_integer() => Ok(position),
            (_, stored) if discriminant(&ty) == discriminant(&stored) => Ok(position),
            (_, stored) => Err(format!("column {name:?} is {stored}, but its field is {ty}")),
        }
    }

    /// The stored columns of an index's own parts.
    fn columns_of(&self, index: usize) -> Vec<Option<usize>> {
        match self.shape.indexes[index].1 {
            [] => vec![self.schema.row_id()],
            fields => fields.iter().map(|&field| self.position(field)).collect(),
        }
    }

    fn route(&self, index: usize) -> Result<Route> {
        let (Binder { schema, shape, .. }, own) = (self, self.columns_of(index));
        let name = shape.indexes[index].0;
        let has_own = |stored: usize| schema.indexes()[stored].columns().iter().map(|&it| Some(it)).eq(own.clone());
        let stored = match schema.index_named(name) {
            _ if index == KEY && has_own(PRIMARY) => PRIMARY,
            Some(stored) if has_own(stored) && (index != KEY || schema.indexes()[stored].unique) => stored,
            Some(_) if index == KEY => return Err(self.misfit("the table has another key")),
            Some(_) => return Err(self.misfit(&format!("index {name:?} has other columns"))),
            None => return Err(Error::NoSuchIndex { table: schema.name().into(), index: name.into() }),
        };
        let declared = own.iter().copied().chain(if index == KEY { Vec::new() } else { self.columns_of(KEY) });
        let parts = (0..schema.part_count(stored)).map(|part| Some(schema.part(stored, part).column));
        Ok(Route {
            index: stored,
            parts: parts.zip(declared).take_while(|(stored, declared)| stored == declared).count(),
        })
    }

    fn misfit(&self, fault: &str) -> Error {
        Error::Incompatible {
            table: self.schema.name().into(),
            diff: format!("`{}` does not fit: {fault}", self.owner),
        }
    }
}

fn position_in(schema: &TableSchema, column: impl ColumnKey) -> Option<usize> {
    column.position(schema).ok()
}
