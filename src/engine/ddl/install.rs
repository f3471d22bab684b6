//! Turning drafts into a transaction's own versions of tables, with both ends of each foreign key in step.

use std::collections::{BTreeMap, BTreeSet};

use super::Ddl;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::engine::catalog::Catalog;
use crate::engine::dictionary::Topic;
use crate::schema::catalog::{ForeignKey, TableSchema};
use crate::table::open_table::Table;
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::link::Reference;

/// By the tables' names.
pub(super) type Changes = BTreeMap<String, Change>;

pub(super) struct Change {
    pub lineage: Arc<Lineage>,
    /// Nothing, if the name is to have no table.
    pub draft: Option<Draft>,
    /// Only the foreign keys that refer to the table change, and those are stored with their own tables.
    keeps_record: bool,
}

impl Change {
    pub fn new(lineage: Arc<Lineage>, draft: Option<Draft>) -> Change {
        Change { lineage, draft, keeps_record: false }
    }

    fn schema(&self) -> Option<&TableSchema> {
        self.draft.as_ref().map(|draft| &draft.schema)
    }
}

impl Ddl<'_> {
    /// Each of the tables must be locked whole.
    pub(super) fn install(&mut self, mut changes: Changes) -> Result<()> {
        for name in self.other_parents(&changes) {
            let (lineage, parent) = self.claim(&name)?;
            self.seize(&lineage)?;
            changes
                .insert(name, Change { lineage, draft: Some(parent.draft(parent.schema.clone())), keeps_record: true });
        }
        self.check_links(&changes)?;
        let names: BTreeSet<_> = changes.keys().cloned().collect();
        let mut drafts: Vec<_> = changes.values_mut().filter_map(|change| change.draft.as_mut()).collect();
        drafts.iter_mut().for_each(|draft| draft.children.retain(|key| !names.contains(&key.child_name)));
        link(&self.engine.catalog, &mut drafts);
        changes.values().try_for_each(|change| self.install_one(change))
    }

    fn install_one(&mut self, change: &Change) -> Result<()> {
        let (system, Change { lineage, draft, keeps_record }) = (&self.engine.system, change);
        let new = draft.as_ref().map(|draft| Table::new(system, lineage, self.session.trx.id(), draft)).transpose()?;
        let old = self.session.newest(lineage).map(|old| old.clone());
        let is_stored = |table: &&Arc<Table>| !table.schema.definition().is_temporary();
        if !keeps_record && old.iter().chain(&new).any(|table| is_stored(&table)) {
            let record = new.as_ref().filter(is_stored).map(|table| table.schema.to_bytes());
            match self.engine.dictionary.set(system, self.session, Topic::Table, &lineage.name, record.as_deref()) {
                Err(Error::WriteConflict { .. }) => {
                    self.session.lost_on = None; // A rerun must not lock the record before the definition.
                    return Err(Error::SchemaChanged { table: lineage.name.clone() });
                }
                stored => stored?,
            }
        }
        old.inspect(|old| old.supersede());
        let sequence = self.session.trx.take_sequence();
        self.session.edits.get_or_insert_default().add_version(sequence, lineage, new);
        Ok(())
    }

    /// The tables, besides those of `changes`, that gain or lose a foreign key to them.
    fn other_parents(&self, changes: &Changes) -> BTreeSet<String> {
        fn keys(schema: Option<&TableSchema>) -> &[ForeignKey] {
            schema.map_or(&[], |schema| schema.definition().foreign_keys())
        }
        let mut parents = BTreeSet::new();
        for change in changes.values() {
            let old = self.session.newest(&change.lineage);
            let (before, after) = (keys(old.as_ref().map(|old| &old.schema)), keys(change.schema()));
            let differing = before.iter().chain(after).filter(|key| !before.contains(key) || !after.contains(key));
            parents.extend(differing.map(|key| key.parent().to_owned()).filter(|name| !changes.contains_key(name)));
        }
        parents
    }

    /// Refuses a foreign key that would not fit its parent.
    pub(super) fn check_links(&self, changes: &Changes) -> Result<()> {
        changes.values().filter_map(Change::schema).try_for_each(|child| {
            child.definition().foreign_keys().iter().try_for_each(|key| match changes.get(key.parent()) {
                Some(change) => check_link(child, key, change.schema()),
                None => {
                    let parent = self.session.latest(&self.engine.system, &self.engine.catalog.lineage(key.parent()));
                    check_link(child, key, parent.as_ref().map(|parent| &parent.schema))
                }
            })
        })
    }
}

fn check_link(child: &TableSchema, key: &ForeignKey, parent: Option<&TableSchema>) -> Result<()> {
    let problem = match parent {
        Some(parent) if parent.definition().is_temporary() == child.definition().is_temporary() => {
            return child.check_link(key, parent);
        }
        Some(_) => "but only one of the two is temporary",
        None => "which does not exist",
    };
    let reason = format!("foreign key {:?} refers to table {:?}, {problem}", key.name(), key.parent());
    Err(Error::InvalidDefinition { table: child.name().into(), reason })
}

/// Resolves the foreign keys of `drafts`, which are sorted by name, and adds each to its parent if that is among them.
pub(in crate::engine) fn link(catalog: &Catalog, drafts: &mut [&mut Draft]) {
    for child in 0..drafts.len() {
        let schema = &drafts[child].schema;
        let resolve = |key: &ForeignKey| {
            Reference::new(key.clone(), &catalog.lineage(schema.name()), &catalog.lineage(key.parent()))
        };
        let keys: Vec<_> = schema.definition().foreign_keys().iter().map(resolve).collect();
        for key in &keys {
            if let Ok(parent) = drafts.binary_search_by(|draft| draft.schema.name().cmp(key.def.parent())) {
                drafts[parent].children.push(key.clone());
            }
        }
        drafts[child].parents = keys;
    }
    // So that cascades run in the same order after a restart.
    drafts.iter_mut().for_each(|draft| draft.children.sort_by(|a, b| a.child_name.cmp(&b.child_name)));
}
