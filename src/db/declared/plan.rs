//! Compares every declared table with what is stored, and changes nothing.

use std::collections::BTreeMap;

use crate::base::error::{Error, Result};
use crate::schema::catalog::{Alteration, Rename, TableDef, TableSchema};

/// What brings a database up to its declarations, in the order in which to do it.
#[derive(Default)]
pub(super) struct Plan<'a> {
    pub renames: Vec<(&'a str, &'a str)>,
    pub alterations: Vec<(&'a str, Alteration)>,
    /// Their foreign keys may need an index that an alteration adds.
    pub new_tables: Vec<TableDef>,
    /// Those of stored tables, which may refer to new ones.
    pub foreign_keys: Vec<(&'a str, Alteration)>,
}

/// The stored tables that a declaration names, by the names that the renames so far give them.
pub(super) type Stored = BTreeMap<String, TableDef>;

impl<'a> Plan<'a> {
    pub fn new(declared: &[&'a TableDef], mut stored: Stored) -> Result<Plan<'a>> {
        let mut plan = Plan::default();
        while let Some((from, to)) = next_rename(declared, &stored, &plan.renames)? {
            let table = stored.remove(from).expect("only a stored table is renamed");
            stored.insert(to.into(), table);
            follow(&mut stored, from, Rename::Table(to))?;
            plan.renames.push((from, to));
        }
        declared.iter().try_for_each(|table| follow_column_renames(table, &mut stored))?;
        for table in declared {
            match stored.get(table.name()) {
                Some(stored) => stored.changes_to(table)?.into_iter().for_each(|change| plan.add(table.name(), change)),
                None => plan.new_tables.push((*table).clone()),
            }
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.renames.len() + self.alterations.len() + self.new_tables.len() + self.foreign_keys.len() == 0
    }

    fn add(&mut self, table: &'a str, alteration: Alteration) {
        match alteration {
            Alteration::AddForeignKey(_) => self.foreign_keys.push((table, alteration)),
            _ => self.alterations.push((table, alteration)),
        }
    }
}

/// A table is renamed only while its new name is free, which orders a chain of renames and makes each happen once.
fn next_rename<'a>(
    declared: &[&'a TableDef],
    stored: &Stored,
    done: &[(&str, &str)],
) -> Result<Option<(&'a str, &'a str)>> {
    let is_source = |name: &&String| stored.contains_key(*name) && done.iter().all(|(_, to)| to != name);
    for table in declared.iter().filter(|table| !stored.contains_key(table.name())) {
        match Vec::from_iter(table.former_names().iter().filter(is_source))[..] {
            [] => {}
            [from] => return Ok(Some((from, table.name()))),
            ref several => {
                let diff = format!("- it was {several:?}, which are all stored; rename one in a migration");
                return Err(Error::Incompatible { table: table.name().into(), diff });
            }
        }
    }
    Ok(None)
}

/// Points the foreign keys of other tables at the new names of the columns that `table` renames.
fn follow_column_renames(table: &TableDef, stored: &mut Stored) -> Result<()> {
    let may_rename = table.columns().iter().any(|column| !column.former_names().is_empty());
    let Some(own) = stored.get(table.name()).filter(|_| may_rename).cloned() else { return Ok(()) };
    // Its own foreign keys may have renames to follow first. If it differs even without them, say all the ways.
    for change in own.changes_to(&without_foreign_keys(table)).or_else(|_| own.changes_to(table))? {
        if let Alteration::RenameColumn { from, to } = &change {
            follow(stored, table.name(), Rename::Column(from, to))?;
        }
    }
    stored.insert(table.name().into(), own); // Its comparison follows its own renames.
    Ok(())
}

fn without_foreign_keys(table: &TableDef) -> TableDef {
    let bare = TableDef::new(table.name()).primary_key(table.key());
    let bare = table.columns().iter().cloned().fold(bare, TableDef::with_column);
    let bare = table.indexes().iter().cloned().fold(bare, TableDef::with_index);
    if table.is_temporary() { bare.temporary() } else { bare }
}

fn follow(stored: &mut Stored, parent: &str, rename: Rename<'_>) -> Result<()> {
    for child in stored.values_mut().filter(|child| child.foreign_keys().iter().any(|key| key.parent() == parent)) {
        if let Some(followed) = TableSchema::new(child.clone())?.following(parent, rename) {
            *child = followed.definition().clone();
        }
    }
    Ok(())
}
