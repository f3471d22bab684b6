//! The rules that a table's definition must keep.

use foldhash::{HashMap, HashSet};

use super::definition::{ColumnDef, KeyPart, PRIMARY, TableDef};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_COLUMNS, MAX_INDEXES, MAX_NAME_BYTES, MAX_VALUE_BYTES};
use crate::schema::value::{Type, ValueRef};

type Columns<'a> = HashMap<&'a str, &'a ColumnDef>;

impl TableDef {
    /// Refuses a definition that cannot be a table, with `Error::InvalidDefinition` or `Error::Limit`.
    pub(crate) fn validate(&self) -> Result<()> {
        self.check_name("table", &self.name)?;
        let of_table = |what: &str| format!("{what} of table {:?}", self.name);
        check_limit(self.columns.len(), MAX_COLUMNS, || of_table("the number of columns"))?;
        check_limit(self.indexes.len(), MAX_INDEXES, || of_table("the number of indexes"))?;
        check_limit(self.metadata.len(), MAX_VALUE_BYTES, || of_table("the length in bytes of the metadata"))?;
        let columns = self.check_columns()?;
        self.check_primary_key(&columns)?;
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

    fn check_columns(&self) -> Result<Columns<'_>> {
        let mut columns = Columns::default();
        for column @ ColumnDef { name, ty, .. } in &self.columns {
            self.check_name("column", name)?;
            if columns.insert(name, column).is_some() {
                return self.refuse(format!("two columns are named {name:?}"));
            }
            if let Type::Decimal { precision, scale } = *ty {
                let max = Type::MAX_PRECISION;
                if !(1..=max).contains(&precision) {
                    return self.refuse(format!("column {name:?} is {ty}, but a precision is from 1 to {max}"));
                }
                if scale > precision {
                    return self.refuse(format!("column {name:?} is {ty}, but a scale is at most the precision"));
                }
            }
        }
        Ok(columns)
    }

    fn check_primary_key(&self, columns: &Columns<'_>) -> Result<()> {
        if self.key.is_empty() {
            return self.refuse("it has no primary key".into());
        }
        self.check_parts("the primary key", &self.key, columns)?;
        match self.key.iter().find(|part| columns[part.column()].nullable) {
            Some(part) => {
                self.refuse(format!("column {:?} is in the primary key, and so cannot be nullable", part.column))
            }
            None => Ok(()),
        }
    }

    fn check_indexes(&self, columns: &Columns<'_>) -> Result<()> {
        let mut names = HashSet::default();
        for index in &self.indexes {
            let name = index.name();
            self.check_name("index", name)?;
            if name == PRIMARY {
                return self.refuse(format!("the index name {PRIMARY:?} is reserved for the primary key"));
            }
            if !names.insert(name) {
                return self.refuse(format!("two indexes are named {name:?}"));
            }
            if index.parts.is_empty() {
                return self.refuse(format!("index {name:?} has no columns"));
            }
            self.check_parts(&format!("index {name:?}"), &index.parts, columns)?;
        }
        Ok(())
    }

    fn check_parts(&self, owner: &str, parts: &[KeyPart], columns: &Columns<'_>) -> Result<()> {
        let mut seen = HashSet::default();
        for name in parts.iter().map(KeyPart::column) {
            if !columns.contains_key(name) {
                return self.refuse(format!("{owner} names the unknown column {}", ValueRef::Text(name)));
            }
            if !seen.insert(name) {
                return self.refuse(format!("{owner} names column {name:?} twice"));
            }
        }
        Ok(())
    }

    fn refuse<T>(&self, reason: String) -> Result<T> {
        Err(Error::InvalidDefinition { table: self.name.clone(), reason })
    }
}

fn check_limit(size: usize, limit: usize, what: impl FnOnce() -> String) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(super::past_limit(what(), size, limit)) }
}
