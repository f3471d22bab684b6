//! Compares a stored table with an application's declaration of it, as every open does.
//!
//! C1. Nothing is dropped or narrowed, so an earlier declaration opens a later table and loses nothing.
//! C2. Once the alterations have been applied, the same declaration asks for no more.

mod columns;
mod indexes;

use super::{Alteration, Rename, TableDef};
use crate::base::error::{Error, Result};

const COPY_TABLE: &str = "to change that, copy the rows to a new table in a migration";

struct Comparison<'a> {
    /// With the renames that have been found so far.
    stored: TableDef,
    declared: &'a TableDef,
    /// The new names of the columns that are to be renamed.
    renamed: Vec<&'a str>,
    alterations: Vec<Alteration>,
    differences: Vec<String>,
}

impl TableDef {
    /// The alterations, in an order that applies, which give this stored table all that `declared` has. If any
    /// difference has none, the error is `Error::Incompatible`, with all such differences.
    ///
    /// `declared` is as the application wrote it, not normalized. Its own name is not compared, and nor is the metadata
    /// of a column or index. Renames in other tables must have been followed already.
    pub(crate) fn changes_to(&self, declared: &TableDef) -> Result<Vec<Alteration>> {
        declared.clone().normalized().validate()?;
        let mut stored = self.clone();
        stored.follow(&self.name, Rename::Table(&declared.name));
        stored.name.clone_from(&declared.name);

        let mut comparison =
            Comparison { stored, declared, renamed: Vec::new(), alterations: Vec::new(), differences: Vec::new() };
        comparison.compare_columns();
        comparison.compare_indexes_and_keys();
        comparison.compare_table();
        if comparison.differences.is_empty() {
            return Ok(comparison.alterations);
        }
        let lines: Vec<_> = comparison.differences.iter().map(|difference| format!("- {difference}")).collect();
        Err(Error::Incompatible { table: declared.name.clone(), diff: lines.join("\n") })
    }
}

impl Comparison<'_> {
    fn compare_table(&mut self) {
        let describe = |def: &TableDef| if def.temporary { "temporary" } else { "lasting" };
        if self.stored.temporary != self.declared.temporary {
            self.differ("the table", describe(&self.stored), describe(self.declared), "");
        }
        if self.declared.tablespace.is_some() && self.declared.tablespace != self.stored.tablespace {
            // First, so that new indexes are built only once.
            self.alterations.insert(0, Alteration::SetTablespace(self.declared.tablespace.clone()));
        }
        if !self.declared.metadata.is_empty() && self.declared.metadata != self.stored.metadata {
            self.alterations.push(Alteration::set_metadata(self.declared.metadata.clone()));
        }
    }

    fn differ(&mut self, what: &str, stored: &str, declared: &str, advice: &str) {
        let pause = if advice.is_empty() { "" } else { "; " };
        self.differences.push(format!("{what} is stored as {stored}, but declared as {declared}{pause}{advice}"));
    }
}
