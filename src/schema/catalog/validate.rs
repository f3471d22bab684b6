//! The rules that a table's definition must keep.

use foldhash::{HashMap, HashSet};

use super::admit::convert;
use super::definition::PRIMARY;
use super::{Action, ColumnDef, ForeignKey, KeyPart, TableDef};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_COLUMNS, MAX_FOREIGN_KEYS, MAX_INDEXES, MAX_NAME_BYTES, MAX_VALUE_BYTES};
use crate::schema::value::{Type, ValueRef};

type Columns<'a> = HashMap<&'a str, &'a ColumnDef>;

impl TableDef {
    /// Refuses a definition that cannot be a table, with `Error::InvalidDefinition` or `Error::Limit`.
    pub(crate) fn validate(&self) -> Result<()> {
        self.check_name("table", &self.name)?;
        let of_table = |what: &str| format!("{what} of table {:?}", self.name);
        check_limit(self.columns.len(), MAX_COLUMNS, || of_table("the number of columns"))?;
        check_limit(self.foreign_keys.len(), MAX_FOREIGN_KEYS, || of_table("the number of foreign keys"))?;
        check_limit(self.indexes.len(), MAX_INDEXES, || of_table("the number of indexes"))?;
        self.check_metadata(&self.metadata)?;
        if let Some(name) = &self.tablespace {
            self.check_name("tablespace", name)?;
            if self.temporary {
                return self.refuse(format!("it is temporary, and so cannot be in tablespace {name:?}"));
            }
        }
        let columns = self.check_columns()?;
        self.check_primary_key(&columns)?;
        // Before the indexes, so that a bad key is not reported as a fault of the index that was added for it.
        self.check_foreign_keys(&columns)?;
        self.check_indexes(&columns)
    }

    fn check_name(&self, kind: &str, name: &str) -> Result<()> {
        if name.is_empty() {
            return self.refuse(format!("an empty {kind} name is not allowed"));
        }
        check_limit(name.len(), MAX_NAME_BYTES, || {
            format!("the length in bytes of the {kind} name {}", ValueRef::Text(name))
        })
    }

    fn check_metadata(&self, bytes: &[u8]) -> Result<()> {
        check_limit(bytes.len(), MAX_VALUE_BYTES, || {
            format!("the length in bytes of metadata in table {:?}", self.name)
        })
    }

    fn check_columns(&self) -> Result<Columns<'_>> {
        let mut columns = Columns::default();
        for column in &self.columns {
            self.check_name("column", &column.name)?;
            if columns.insert(&column.name, column).is_some() {
                return self.refuse(format!("two columns are named {:?}", column.name));
            }
            column.variant_names().iter().try_for_each(|name| self.check_name("variant", name))?;
            self.check_metadata(&column.metadata)?;
            if let Some(fault) = fault_of(column) {
                return self.refuse(format!("column {:?} {fault}", column.name));
            }
        }
        if columns.is_empty() { self.refuse("it has no columns".into()) } else { Ok(columns) }
    }

    fn check_primary_key(&self, columns: &Columns<'_>) -> Result<()> {
        if !self.has_row_id() {
            self.check_parts("the primary key", self.key().iter().map(KeyPart::column), columns)?;
        }
        for KeyPart { column, folded, .. } in self.key() {
            if columns[column.as_str()].nullable || *folded {
                let fault = if *folded { "ignore case" } else { "be nullable" };
                return self.refuse(format!("column {column:?} is in the primary key, and so cannot {fault}"));
            }
        }
        match Vec::from_iter(self.columns.iter().filter(|column| column.auto.is_some()).map(ColumnDef::name))[..] {
            [first, second, ..] => {
                self.refuse(format!("only one of columns {first:?} and {second:?} can auto-increment"))
            }
            [name] if !self.key.has_column(name) => {
                self.refuse(format!("column {name:?} auto-increments, and so must be in the primary key"))
            }
            _ => Ok(()),
        }
    }

    fn check_indexes(&self, columns: &Columns<'_>) -> Result<()> {
        self.check_name("index", &self.key.name)?;
        self.check_metadata(&self.key.metadata)?;
        let mut names = HashSet::from_iter([self.key.name()]);
        for index in &self.indexes {
            let name = index.name();
            self.check_name("index", name)?;
            self.check_metadata(&index.metadata)?;
            if name == PRIMARY {
                return self.refuse(format!("the index name {PRIMARY:?} is reserved for the primary key"));
            }
            if !names.insert(name) {
                return self.refuse(format!("two indexes are named {name:?}"));
            }
            self.check_parts(&format!("index {name:?}"), index.parts.iter().map(KeyPart::column), columns)?;
            let mut folded = index.parts.iter().filter(|part| part.folded).map(|part| columns[part.column()]);
            if let Some(column) = folded.find(|column| !column.ty.is_kind_of(Type::TEXT) || column.variants.is_some()) {
                let column = &column.name;
                return self
                    .refuse(format!("index {name:?} ignores the case of column {column:?}, which is not plain text"));
            }
        }
        Ok(())
    }

    fn check_foreign_keys(&self, columns: &Columns<'_>) -> Result<()> {
        let mut names = HashSet::default();
        for key in &self.foreign_keys {
            self.check_name("foreign key", &key.name)?;
            if !names.insert(key.name()) {
                return self.refuse(format!("two foreign keys are named {:?}", key.name));
            }
            self.check_foreign_key(key, columns)?;
        }
        Ok(())
    }

    /// Checks all that can be known without the parent's definition.
    fn check_foreign_key(&self, key: &ForeignKey, columns: &Columns<'_>) -> Result<()> {
        let owner = format!("foreign key {:?}", key.name);
        self.check_parts(&owner, key.columns.iter().map(String::as_str), columns)?;
        self.check_name("table", &key.parent)?;
        key.parent_columns.iter().try_for_each(|name| self.check_name("column", name))?;
        let (own, theirs) = (key.columns.len(), key.parent_columns.len());
        if theirs != 0 && theirs != own {
            return self.refuse(format!("{owner} has {own} column(s), but refers to {theirs}"));
        }
        let sets_null = [key.on_delete, key.on_update].contains(&Action::SetNull);
        match key.columns.iter().find(|name| sets_null && !columns[name.as_str()].nullable) {
            Some(name) => self.refuse(format!("{owner} would set column {name:?} to NULL, which it refuses")),
            None => Ok(()),
        }
    }

    fn check_parts<'a>(&self, owner: &str, names: impl Iterator<Item = &'a str>, columns: &Columns<'_>) -> Result<()> {
        let mut seen = HashSet::default();
        for name in names {
            if !columns.contains_key(name) {
                return self.refuse(format!("{owner} names the unknown column {}", ValueRef::Text(name)));
            }
            if !seen.insert(name) {
                return self.refuse(format!("{owner} names column {name:?} twice"));
            }
        }
        if seen.is_empty() {
            return self.refuse(format!("{owner} has no columns"));
        }
        Ok(())
    }

    pub(super) fn refuse<T>(&self, reason: String) -> Result<T> {
        Err(Error::InvalidDefinition { table: self.name.clone(), reason })
    }
}

/// What is wrong with a column by itself.
fn fault_of(column: &ColumnDef) -> Option<String> {
    let (ty, variants) = (column.ty, column.variants.as_deref());
    if let Type::Decimal { precision, scale } = ty {
        let max = Type::MAX_PRECISION;
        if !(1..=max).contains(&precision) {
            return Some(format!("is {ty}, but a precision is from 1 to {max}"));
        }
        if scale > precision {
            return Some(format!("is {ty}, but a scale is at most the precision"));
        }
    }
    if variants.is_some() && ty != Type::TEXT {
        return Some(format!("is {ty}, but only a column of `Type::TEXT` can have variants"));
    }
    if let Some(name) = variants.and_then(|variants| variants.repeated()) {
        return Some(format!("has two variants named {name:?}"));
    }
    if let Some((start, stride)) = column.auto {
        return match ty.integers() {
            None => Some(format!("is {ty}, but only an integer can auto-increment")),
            Some(_) if start == 0 || stride == 0 => {
                Some("auto-increments, so its start and stride are at least 1".into())
            }
            Some(range) if !range.contains(&start.into()) => Some(format!("is {ty}, and so cannot start at {start}")),
            Some(_) => column.default.is_some().then(|| "auto-increments, and so cannot have a default".into()),
        };
    }
    let default = column.default_value()?.as_ref();
    let refusal = convert(ty, variants, default).err()?;
    Some(format!("cannot hold its default: {}", refusal.explain(ty, variants, default)))
}

fn check_limit(size: usize, limit: usize, what: impl FnOnce() -> String) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(super::past_limit(what(), size, limit)) }
}
