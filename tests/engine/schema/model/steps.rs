//! Random calls, each made on a transaction and on the model.

use std::rc::Rc;

use fastrand::Rng;
use rowlock::{Alteration, Result, Txn, Type, Value};

use super::tables::{Column, Index, Key, SHARED, Table, Tables};
use crate::harness::noise;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const IDS: i128 = 24;
/// Each widens to the next.
const INTEGERS: [(Type, i128); 4] =
    [(Type::U8, 255), (Type::U16, 65_535), (Type::I32, i32::MIN as i128), (Type::I64, i64::MAX as i128)];

/// Changes the model as the call would if it succeeded. Returns nothing if there is no such call to make.
pub type Action = fn(&mut Step<'_>) -> Option<Result<()>>;

/// Each with its weight.
pub const ACTIONS: [(&str, usize, Action); 23] = [
    ("upsert", 30, |step| step.upsert()),
    ("set", 12, |step| step.set()),
    ("delete", 6, |step| step.delete()),
    ("load", 5, |step| step.load()),
    ("create", 3, |step| step.create()),
    ("drop", 1, |step| step.tables.0.remove(&step.name).map(|_| step.tx.drop_table(&step.name))),
    ("truncate", 2, |step| step.table().map(|table| table.rows.clear()).map(|()| step.tx.truncate_table(&step.name))),
    ("rename", 2, |step| step.rename()),
    ("add column", 4, |step| step.alter(Step::add_column)),
    ("drop column", 4, |step| step.alter(Step::drop_column)),
    ("rename column", 1, |step| step.alter(Step::rename_column)),
    ("widen column", 2, |step| step.alter(Step::widen_column)),
    ("set default", 1, |step| step.alter(Step::set_default)),
    ("set variants", 3, |step| step.alter(Step::set_variants)),
    ("add index", 4, |step| step.alter(Step::add_index)),
    ("drop index", 3, |step| step.alter(Step::drop_index)),
    ("rename index", 1, |step| step.alter(Step::rename_index)),
    ("add key", 6, |step| step.alter(Step::add_key)),
    ("drop key", 1, |step| step.alter(Step::drop_key)),
    ("rename key", 1, |step| step.alter(Step::rename_key)),
    ("set metadata", 1, |step| step.alter(Step::set_metadata)),
    ("move", 3, |step| step.alter(Step::move_in_or_out)),
    ("shrink", 3, |step| step.table().is_some().then(|| step.tx.shrink_table(&step.name))),
];

pub struct Step<'a> {
    pub tables: Tables,
    tx: &'a Txn,
    rng: &'a mut Rng,
    /// The table that the call is about, which may not exist.
    name: String,
}

impl<'a> Step<'a> {
    pub fn new(tables: Tables, tx: &'a Txn, rng: &'a mut Rng) -> Step<'a> {
        Step { tables, tx, name: NAMES[rng.usize(..NAMES.len())].into(), rng }
    }

    fn table(&mut self) -> Option<&mut Table> {
        self.tables.0.get_mut(&self.name)
    }

    fn new_name(&mut self) -> String {
        format!("n{}", self.rng.u64(..))
    }

    fn pick(&mut self, len: usize) -> Option<usize> {
        self.rng.choice(0..len)
    }

    /// Any column but the key, of those that are `wanted`.
    fn pick_column(&mut self, table: &Table, wanted: impl Fn(&Column) -> bool) -> Option<usize> {
        self.rng.choice(Vec::from_iter((1..table.columns.len()).filter(|&at| wanted(&table.columns[at]))))
    }

    fn value(&mut self, column: &Column) -> Value {
        let rng = &mut *self.rng;
        match column.ty {
            _ if rng.u8(..4) == 0 => Value::Null,
            _ if !column.variants.is_empty() => rng.choice(&column.variants).unwrap().into(),
            Type::Text { .. } => {
                String::from_iter((0..3).map(|_| rng.choice(['a', 'A', 'b', 'B', 'c', 'C']).unwrap())).into()
            }
            Type::Bytes { .. } => noise(rng.u64(..), [0, 30, 30, 3000, 9000, 20_000][rng.usize(..6)]).into(),
            ty if rng.u8(..20) == 0 => Value::Int(INTEGERS.iter().find(|its| its.0 == ty).unwrap().1),
            _ => Value::Int(rng.i128(0..IDS)),
        }
    }

    /// A value for a column of a row, which usually has its parent.
    fn value_in(&mut self, table: &Table, at: usize) -> Value {
        match table.keys.iter().find(|key| key.column == table.columns[at].name) {
            Some(key) if self.rng.u8(..10) > 0 => {
                self.rng.choice(self.tables.0[&key.parent].rows.keys()).map_or(Value::Null, |&id| Value::Int(id))
            }
            _ => self.value(&table.columns[at]),
        }
    }

    fn column(&mut self) -> Column {
        let (ty, variants) = match self.rng.u8(..6) {
            0 | 1 => (Type::U8, Vec::new()),
            2 => (Type::text(3), Vec::new()),
            3 => (Type::TEXT, vec!["z".into(), "y".into()]),
            _ => (Type::BYTES, Vec::new()),
        };
        let column = Column { name: self.new_name(), ty, variants, default: Value::Null };
        if self.rng.bool() { column } else { Column { default: self.default(&column), ..column } }
    }

    fn default(&mut self, column: &Column) -> Value {
        if column.ty == Type::BYTES { noise(self.rng.u64(..), 40).into() } else { self.value(column) }
    }

    /// Puts a row into the model, and returns it as a caller would give it, with markers.
    fn put(&mut self, id: i128) -> Option<Vec<Value>> {
        let table = self.table()?.clone();
        let (mut given, mut stored) = (vec![Value::Int(id)], vec![Value::Int(id)]);
        for (at, column) in table.columns.iter().enumerate().skip(1) {
            let (marker, value) = match self.rng.u8(..8) {
                0 => (Some(Value::Default), column.default.clone()),
                1 => (Some(Value::Unchanged), table.rows.get(&id).map_or(&column.default, |row| &row[at]).clone()),
                _ => (None, self.value_in(&table, at)),
            };
            given.push(marker.unwrap_or_else(|| value.clone()));
            stored.push(value);
        }
        self.table()?.rows.insert(id, Rc::new(stored));
        Some(given)
    }

    fn upsert(&mut self) -> Option<Result<()>> {
        let id = self.rng.i128(0..IDS);
        self.put(id).map(|row| self.tx.table(&self.name)?.upsert(self.tx, row))
    }

    fn set(&mut self) -> Option<Result<()>> {
        let table = self.table()?.clone();
        let (id, at) = (*self.rng.choice(table.rows.keys())?, self.pick_column(&table, |_| true)?);
        let value = self.value_in(&table, at);
        Rc::make_mut(self.table()?.rows.get_mut(&id)?)[at] = value.clone();
        Some(self.tx.table(&self.name).and_then(|table| table.set(self.tx, id, at, value)))
    }

    fn delete(&mut self) -> Option<Result<()>> {
        let id = self.rng.i128(0..IDS);
        let existed = self.table()?.rows.remove(&id).is_some();
        self.tables.cascade();
        Some(self.tx.table(&self.name).and_then(|table| table.delete(self.tx, id)).map(|did| assert_eq!(did, existed)))
    }

    fn load(&mut self) -> Option<Result<()>> {
        let table = self.tables.0.get(&self.name)?;
        let mut ids: Vec<_> = (0..IDS).filter(|id| !table.rows.contains_key(id) && self.rng.u8(..3) == 0).collect();
        let sorted = self.rng.usize(..=ids.len());
        self.rng.shuffle(&mut ids[sorted..]);
        let rows: Vec<_> = ids.into_iter().map(|id| self.put(id)).collect::<Option<_>>()?;
        Some(self.tx.table(&self.name).and_then(|table| table.load(self.tx, rows)).map(drop))
    }

    fn create(&mut self) -> Option<Result<()>> {
        self.table().is_none().then_some(())?;
        let id = Column { name: "id".into(), ty: Type::U8, default: Value::Null, variants: Vec::new() };
        let columns = vec![id, self.column(), self.column(), self.column()];
        let mut table = Table { columns, is_temporary: self.rng.u8(..5) == 0, ..Table::default() };
        table.is_shared = !table.is_temporary && self.rng.bool();
        self.add_index(&mut table);
        let created = self.tx.create_table(table.def(&self.name)).map(drop);
        self.tables.0.insert(self.name.clone(), table);
        Some(created)
    }

    fn rename(&mut self) -> Option<Result<()>> {
        let to = *NAMES.iter().find(|name| !self.tables.0.contains_key(**name))?;
        let table = self.tables.0.remove(&self.name)?;
        self.tables.0.insert(to.into(), table);
        let keys = self.tables.0.values_mut().flat_map(|table| &mut table.keys);
        keys.filter(|key| key.parent == self.name).for_each(|key| key.parent = to.into());
        Some(self.tx.rename_table(&self.name, to))
    }

    fn alter(&mut self, change: fn(&mut Self, &mut Table) -> Option<Alteration>) -> Option<Result<()>> {
        let mut table = self.table()?.clone();
        let alteration = change(self, &mut table)?;
        *self.table()? = table;
        Some(self.tx.alter_table(&self.name, alteration))
    }

    fn add_column(&mut self, table: &mut Table) -> Option<Alteration> {
        let column = self.column();
        table.edit_rows(|row| row.push(column.default.clone()));
        table.columns.push(column.clone());
        Some(Alteration::add_column(column.def()))
    }

    fn drop_column(&mut self, table: &mut Table) -> Option<Alteration> {
        let at = self.pick_column(table, |_| true)?;
        table.edit_rows(|row| drop(row.remove(at)));
        Some(Alteration::drop_column(table.columns.remove(at).name))
    }

    fn rename_column(&mut self, table: &mut Table) -> Option<Alteration> {
        let (at, to) = (self.pick(table.columns.len())?, self.new_name());
        let from = std::mem::replace(&mut table.columns[at].name, to.clone());
        let in_keys = table.keys.iter_mut().map(|key| &mut key.column);
        let uses = table.indexes.iter_mut().map(|index| &mut index.column).chain(in_keys);
        uses.filter(|name| **name == from).for_each(|name| name.clone_from(&to));
        Some(Alteration::rename_column(from, to))
    }

    fn widen_column(&mut self, table: &mut Table) -> Option<Alteration> {
        let column = self.rng.choice(&mut table.columns)?;
        column.ty = match column.ty {
            Type::Text { max_chars: Some(max) } => Type::text(max + 200),
            ty => INTEGERS.iter().skip_while(|its| its.0 != ty).nth(1)?.0,
        };
        Some(Alteration::widen_column(&column.name, column.ty))
    }

    fn set_default(&mut self, table: &mut Table) -> Option<Alteration> {
        let at = self.pick_column(table, |_| true)?;
        let column = &mut table.columns[at];
        column.default = self.default(column);
        Some(Alteration::set_default(&column.name, Some(column.default.clone())))
    }

    fn set_variants(&mut self, table: &mut Table) -> Option<Alteration> {
        let at = self.pick_column(table, |column| !column.variants.is_empty())?;
        let Column { name, variants, .. } = &mut table.columns[at];
        match self.rng.bool() {
            true => variants.push(self.new_name()),
            false => self.rng.shuffle(variants),
        }
        Some(Alteration::set_variants(&*name, &*variants))
    }

    fn add_index(&mut self, table: &mut Table) -> Option<Alteration> {
        let column = &table.columns[self.pick_column(table, |column| column.ty != Type::BYTES)?];
        let index = Index {
            name: self.new_name(),
            column: column.name.clone(),
            is_unique: column.variants.is_empty() && self.rng.u8(..3) == 0,
            is_descending: self.rng.bool(),
            ignores_case: matches!(column.ty, Type::Text { max_chars: Some(_) }) && self.rng.bool(),
        };
        table.indexes.push(index.clone());
        Some(Alteration::add_index(index.def()))
    }

    fn drop_index(&mut self, table: &mut Table) -> Option<Alteration> {
        self.pick(table.indexes.len()).map(|at| Alteration::drop_index(table.indexes.remove(at).name))
    }

    fn rename_index(&mut self, table: &mut Table) -> Option<Alteration> {
        let (index, to) = (self.rng.choice(&mut table.indexes)?, self.new_name());
        Some(Alteration::rename_index(std::mem::replace(&mut index.name, to.clone()), to))
    }

    fn add_key(&mut self, table: &mut Table) -> Option<Alteration> {
        let at = self.pick_column(table, |column| INTEGERS.iter().any(|its| its.0 == column.ty))?;
        let parent = Some(NAMES[self.rng.usize(..NAMES.len())]).filter(|parent| *parent != self.name)?;
        let key = Key { name: self.new_name(), column: table.columns[at].name.clone(), parent: parent.into() };
        if table.indexes.iter().all(|index| index.column != key.column) {
            table.indexes.push(Index { name: key.name.clone(), column: key.column.clone(), ..Index::default() });
        }
        table.keys.push(key.clone());
        Some(Alteration::add_foreign_key(key.def()))
    }

    fn drop_key(&mut self, table: &mut Table) -> Option<Alteration> {
        self.pick(table.keys.len()).map(|at| Alteration::drop_foreign_key(table.keys.remove(at).name))
    }

    fn rename_key(&mut self, table: &mut Table) -> Option<Alteration> {
        let (key, to) = (self.rng.choice(&mut table.keys)?, self.new_name());
        Some(Alteration::rename_foreign_key(std::mem::replace(&mut key.name, to.clone()), to))
    }

    fn move_in_or_out(&mut self, table: &mut Table) -> Option<Alteration> {
        table.is_shared = (!table.is_temporary).then(|| self.rng.bool())?;
        Some(if table.is_shared { Alteration::move_to_tablespace(SHARED) } else { Alteration::move_to_own_files() })
    }

    fn set_metadata(&mut self, table: &mut Table) -> Option<Alteration> {
        table.metadata = noise(self.rng.u64(..), self.rng.usize(..20));
        Some(Alteration::set_metadata(table.metadata.clone()))
    }
}
