//! Makes a table's next version from its last.

use super::definition::PRIMARY;
use super::details::{ColumnDetails, ColumnId, Details, IndexDetails};
use super::tagged::Unknown;
use super::{Alteration, ColumnDef, ForeignKey, IndexDef, Place, TableDef, TableSchema, past_limit};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_COLUMN_CHANGES;
use crate::schema::key::Folding;
use crate::schema::value::{Type, Value};

/// A new name in a table that foreign keys may refer to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rename<'a> {
    /// The table's new name.
    Table(&'a str),
    /// A column's old and new names.
    Column(&'a str, &'a str),
}

impl TableSchema {
    /// The table after `alteration`. An index that is new, or must be built again, has `Place::NONE`; new ones go last.
    ///
    /// Foreign keys between this table and others are the caller's to check, and to make follow a rename.
    pub fn altered(&self, alteration: &Alteration) -> Result<TableSchema> {
        let mut draft = self.draft();
        draft.apply(alteration)?;
        let altered = draft.finish()?;
        for key in altered.def.foreign_keys() {
            altered.child_end(key)?;
            if key.parent == altered.name() {
                altered.check_link(key, &altered)?;
            }
        }
        Ok(altered)
    }

    /// The table with no rows, and so with no places and no earlier layouts. Its rows' layout is the same.
    pub fn emptied(&self) -> TableSchema {
        let mut draft = self.draft();
        draft.details.forget_earlier_layouts();
        draft.rebuild_all();
        draft.assemble()
    }

    /// The table with the same rows, but no places.
    pub fn displaced(&self) -> TableSchema {
        let mut draft = self.draft();
        draft.rebuild_all();
        draft.assemble()
    }

    pub fn renamed(&self, name: &str) -> Result<TableSchema> {
        let mut draft = self.draft();
        draft.def.follow(self.name(), Rename::Table(name));
        draft.def.name = name.to_owned();
        draft.finish()
    }

    /// This table after a rename in `parent`, if that changes one of its foreign keys.
    pub fn following(&self, parent: &str, rename: Rename<'_>) -> Option<TableSchema> {
        self.def.foreign_keys.iter().find(|key| key.parent == parent)?;
        let mut draft = self.draft();
        draft.def.follow(parent, rename);
        (draft.def != self.def).then(|| draft.assemble())
    }

    /// If some indexes were folded by other rules than this build's: the table with those at `Place::NONE`.
    pub fn with_current_folding(&self) -> Option<TableSchema> {
        let is_stale = |&index: &usize| self.details.indexes[index].folding.is_some_and(|its| its != Folding::CURRENT);
        let mut stale = (0..self.indexes.len()).filter(is_stale).peekable();
        stale.peek()?;
        let mut draft = self.draft();
        stale.for_each(|index| draft.rebuild(index));
        Some(draft.assemble())
    }

    fn draft(&self) -> Draft {
        let places = self.indexes.iter().map(|index| index.place).collect();
        Draft { def: self.def.clone(), details: self.details.clone(), places }
    }
}

impl TableDef {
    pub(super) fn follow(&mut self, parent: &str, rename: Rename<'_>) {
        for key in self.foreign_keys.iter_mut().filter(|key| key.parent == parent) {
            match rename {
                Rename::Table(name) => key.parent = name.to_owned(),
                Rename::Column(from, to) => replace(&mut key.parent_columns, from, to),
            }
        }
    }

    /// Renames a column wherever this definition has it.
    pub(super) fn rename_column(&mut self, from: &str, to: &str) {
        replace(self.columns.iter_mut().map(|column| &mut column.name), from, to);
        let parts = self.indexes.iter_mut().chain([&mut self.key]).flat_map(|index| &mut index.parts);
        replace(parts.map(|part| &mut part.column), from, to);
        replace(self.foreign_keys.iter_mut().flat_map(|key| &mut key.columns), from, to);
        self.follow(&self.name.clone(), Rename::Column(from, to));
    }
}

fn replace<'a>(names: impl IntoIterator<Item = &'a mut String>, from: &str, to: &str) {
    names.into_iter().filter(|name| *name == from).for_each(|name| *name = to.to_owned());
}

/// All that a schema is made from. Its indexes count from the primary key.
pub(super) struct Draft {
    pub def: TableDef,
    pub details: Details,
    pub places: Vec<Place>,
}

impl Draft {
    pub fn finish(self) -> Result<TableSchema> {
        self.def.validate().map(|()| self.assemble())
    }

    fn apply(&mut self, alteration: &Alteration) -> Result<()> {
        match alteration {
            Alteration::AddColumn(column) => self.add_column(column)?,
            Alteration::DropColumn(name) => self.drop_column(name)?,
            Alteration::RenameColumn { from, to } => self.rename_column(from, to)?,
            Alteration::WidenColumn { name, ty } => self.widen_column(name, *ty)?,
            Alteration::SetDefault { name, value } => {
                let column = self.column(name)?;
                self.def.columns[column].set_default(value.clone().unwrap_or(Value::Null));
            }
            Alteration::SetVariants { name, variants } => self.set_variants(name, variants)?,
            Alteration::AddIndex(index) => self.add_index(index.clone()),
            Alteration::DropIndex(name) => self.drop_index(name)?,
            Alteration::RenameIndex { from, to } => self.rename_index(from, to)?,
            Alteration::AddForeignKey(key) => self.add_foreign_key(key),
            Alteration::DropForeignKey(name) => {
                let key = self.foreign_key(name)?;
                self.def.foreign_keys.remove(key);
                self.details.foreign_keys.remove(key);
            }
            Alteration::RenameForeignKey { from, to } => {
                let key = self.foreign_key(from)?;
                self.def.foreign_keys[key].name.clone_from(to);
            }
            Alteration::SetMetadata(bytes) => self.def.metadata.clone_from(bytes),
            Alteration::SetTablespace(name) if *name == self.def.tablespace => {}
            Alteration::SetTablespace(name) => {
                self.def.tablespace.clone_from(name);
                self.rebuild_all();
            }
        }
        Ok(())
    }

    fn column(&self, name: &str) -> Result<usize> {
        let position = self.def.columns.iter().position(|column| column.name == name);
        position.ok_or_else(|| Error::NoSuchColumn { table: self.def.name.clone(), column: name.to_owned() })
    }

    fn index(&self, name: &str) -> Result<usize> {
        let position = self.def.index_named(name);
        position.ok_or_else(|| Error::NoSuchIndex { table: self.def.name.clone(), index: name.to_owned() })
    }

    fn foreign_key(&self, name: &str) -> Result<usize> {
        let position = self.def.foreign_keys.iter().position(|key| key.name == name);
        position.map_or_else(|| self.def.refuse(format!("it has no foreign key {name:?}")), Ok)
    }

    fn start_layout(&mut self) -> Result<()> {
        let changes = usize::from(self.details.layout) + 1;
        if changes > MAX_COLUMN_CHANGES {
            let what = format!("the number of changes to the columns of table {:?}", self.def.name);
            return Err(past_limit(what, changes, MAX_COLUMN_CHANGES));
        }
        self.details.layout += 1;
        Ok(())
    }

    fn add_column(&mut self, column: &ColumnDef) -> Result<()> {
        if !column.nullable && column.default.is_none() {
            let name = &column.name;
            return self.def.refuse(format!("the added column {name:?} must be nullable, or have a default"));
        }
        self.start_layout()?;
        let (id, since) = (self.details.next_column_id, self.details.layout);
        let Some(next) = id.0.checked_add(1) else { return self.def.refuse("it has run out of column ids".into()) };
        self.details.next_column_id = ColumnId(next);
        self.details.columns.push(ColumnDetails {
            id,
            since,
            initial: column.default.clone(),
            unknown: Unknown::default(),
        });
        self.def.columns.push(ColumnDef { former_names: Vec::new(), ..column.clone() });
        Ok(())
    }

    fn drop_column(&mut self, name: &str) -> Result<()> {
        let column = self.column(name)?;
        let keys = self.def.foreign_keys.iter().filter(|key| key.columns.iter().any(|its| its == name));
        let indexes = self.def.all_indexes().enumerate().filter(|(_, index)| index.has_column(name));
        let indexes = indexes.map(|(index, _)| self.def.index_in_message(index));
        let users: Vec<_> = keys.map(|key| format!("foreign key {:?}", key.name)).chain(indexes).collect();
        if !users.is_empty() {
            return self.def.refuse(format!("column {name:?} cannot be dropped: it is in {}", users.join(" and ")));
        }
        self.start_layout()?;
        self.details.end_shape(column, &self.def.columns.remove(column));
        self.details.columns.remove(column);
        Ok(())
    }

    fn rename_column(&mut self, from: &str, to: &str) -> Result<()> {
        self.column(from).map(|_| self.def.rename_column(from, to))
    }

    /// An integer's key does not depend on its type, so no index changes.
    fn widen_column(&mut self, name: &str, ty: Type) -> Result<()> {
        let column = self.column(name)?;
        let old = self.def.columns[column].ty;
        if !old.widens_to(ty) {
            return self.def.refuse(format!("column {name:?} is {old}, which cannot be widened to {ty}"));
        }
        if old != ty {
            self.start_layout()?;
            self.details.end_shape(column, &self.def.columns[column]);
            self.def.columns[column].ty = ty;
        }
        Ok(())
    }

    fn set_variants(&mut self, name: &str, variants: &[String]) -> Result<()> {
        let column = self.column(name)?;
        let old = self.def.columns[column].clone();
        let old = old.variant_names();
        if old.is_empty() {
            return self.def.refuse(format!("column {name:?} is not an enum, so its rows may hold any value"));
        }
        if let Some(lost) = old.iter().find(|variant| !variants.contains(variant)) {
            return self.def.refuse(format!("column {name:?} must keep the variant {lost:?}, which rows may hold"));
        }
        if !variants.starts_with(old) {
            if self.def.key.has_column(name) {
                return self.def.refuse(format!("column {name:?} is in the primary key, so new variants must go last"));
            }
            let has_column = |&index: &usize| self.def.indexes[index - 1].has_column(name);
            Vec::from_iter((1..self.places.len()).filter(has_column)).into_iter().for_each(|index| self.rebuild(index));
        }
        if variants.len() > old.len() {
            // Rows are stored as before, but an earlier version of the table must not take them for its own.
            self.start_layout()?;
        }
        self.def.columns[column].set_variants(variants.to_vec());
        Ok(())
    }

    fn rebuild(&mut self, index: usize) {
        self.places[index] = Place::NONE;
        let folding = &mut self.details.indexes[index].folding;
        *folding = folding.and(Some(Folding::CURRENT));
    }

    fn rebuild_all(&mut self) {
        (0..self.places.len()).for_each(|index| self.rebuild(index));
    }

    fn add_index(&mut self, index: IndexDef) {
        self.places.push(Place::NONE);
        self.details.indexes.push(IndexDetails::new(&index));
        self.def.indexes.push(index);
    }

    fn drop_index(&mut self, name: &str) -> Result<()> {
        let index = self.index(name)?;
        if index == 0 {
            return self.def.refuse(format!("index {name:?} is the primary key, which cannot be dropped"));
        }
        self.places.remove(index);
        self.details.indexes.remove(index);
        self.def.indexes.remove(index - 1);
        let lacks_index = |key: &&ForeignKey| {
            self.def.index_led_by(&key.columns).is_none()
                || key.parent == self.def.name && self.def.index_referred_to_by(key).is_none()
        };
        match self.def.foreign_keys.iter().find(lacks_index) {
            Some(key) => {
                self.def.refuse(format!("index {name:?} cannot be dropped: foreign key {:?} needs it", key.name))
            }
            None => Ok(()),
        }
    }

    fn rename_index(&mut self, from: &str, to: &str) -> Result<()> {
        let index = self.index(from)?;
        if from == PRIMARY || to == PRIMARY {
            return self.def.refuse(format!("the index name {PRIMARY:?} is reserved for the primary key"));
        }
        index.checked_sub(1).map_or(&mut self.def.key, |index| &mut self.def.indexes[index]).name = to.to_owned();
        Ok(())
    }

    fn add_foreign_key(&mut self, key: &ForeignKey) {
        if let Some(index) = self.def.index_needed_by(key) {
            self.add_index(index);
        }
        self.details.foreign_keys.push(Unknown::default());
        self.def.foreign_keys.push(key.clone());
    }
}
