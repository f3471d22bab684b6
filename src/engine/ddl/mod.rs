//! Schema changes. Each gives some tables new versions, which are its transaction's alone until that commits.
//!
//! D1. A change locks a table's definition first, which keeps out other changes, and the whole table only once all the
//!     slow work that it can do beside writers is done.
//! D2. The commit of the dictionary's rows alone decides. A tree or file that they do not name is taken away: after a
//!     rollback, by purge, or after the next open.

mod install;
mod tablespaces;

pub(super) use install::link;

use self::install::{Change, Changes};
use super::build::{BuildOptions, Home, OnlineBuild};
use super::state::Engine;
use crate::base::error::{Error, Result};
use crate::base::progress::{OnProgress, Task};
use crate::base::sync::Arc;
use crate::schema::catalog::{Alteration, Rename, TableDef, TableSchema};
use crate::storage::btree::Tree;
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::link::{Link, Reference};
use crate::table::open_table::{Birth, Table};
use crate::table::references;
use crate::table::session::Session;
use crate::table::write::check_deferred;
use crate::txn::lock::LockMode;
use crate::txn::versions::Sight;

/// One schema change. If it fails, its caller rolls the transaction back to where it began.
pub(crate) struct Ddl<'a> {
    pub engine: &'a Engine,
    pub session: &'a mut Session,
}

impl Ddl<'_> {
    /// Their foreign keys may refer to each other.
    pub fn create(&mut self, defs: Vec<TableDef>) -> Result<()> {
        let mut changes = Changes::new();
        for def in defs {
            let schema = TableSchema::new(def.normalized())?;
            let lineage = self.claim_free(schema.name())?;
            if let Some(twin) = changes.insert(schema.name().into(), Change::new(lineage, Some(Draft::new(schema)))) {
                return Err(Error::TableExists { table: twin.lineage.name.clone() });
            }
        }
        self.check_links(&changes)?;
        for Change { lineage, draft, .. } in changes.values_mut() {
            self.seize(lineage)?;
            draft.iter_mut().try_for_each(|draft| {
                let home = self.home_for(draft.schema.definition())?;
                self.plant(draft, &home, self.birth_under(lineage))
            })?;
        }
        self.install(changes)
    }

    /// A table can go only with all those that refer to it.
    pub fn drop(&mut self, names: &[String]) -> Result<()> {
        let (mut changes, mut children) = (Changes::new(), Vec::new());
        for name in names {
            let (lineage, table) = self.claim(name)?;
            children.extend(table.children.iter().map(|link| link.key.clone()));
            changes.insert(name.clone(), Change::new(lineage, None));
        }
        if let Some(key) = children.iter().find(|key| !changes.contains_key(&key.child_name)) {
            let parent = key.def.parent();
            return Err(key.violated(format!("it refers to table {parent:?}, which therefore cannot be dropped alone")));
        }
        changes.values().try_for_each(|change| self.seize(&change.lineage))?;
        self.install(changes)
    }

    pub fn truncate(&mut self, name: &str) -> Result<()> {
        let (lineage, old) = self.claim(name)?;
        self.seize(&lineage)?;
        let mut draft = old.draft(old.schema.emptied());
        self.plant(&mut draft, &Home::of(&old), Birth::by(self.session.trx.id()))?;
        let new = self.replace_rows(&old, draft)?;
        new.children.iter().try_for_each(|Link { key, .. }| {
            self.check_children(&new, key).map_err(|error| match error {
                Error::ForeignKey { .. } => {
                    key.violated(format!("its rows refer to table {name:?}, which cannot be emptied"))
                }
                error => error,
            })
        })
    }

    /// Installs a version with new trees, whose generated keys go on from the old one's.
    pub(super) fn replace_rows(&mut self, old: &Table, draft: Draft) -> Result<Arc<Table>> {
        let lineage = old.lineage()?;
        self.install(Changes::from([(old.name(), Change::new(lineage.clone(), Some(draft)))]))?;
        let new = self.session.require(&lineage)?.clone();
        self.carry_sequence(old, &new).map(|()| new)
    }

    fn carry_sequence(&self, old: &Table, new: &Table) -> Result<()> {
        let store = &self.engine.system.store;
        old.sequence(store).zip(new.sequence(store)).map_or(Ok(()), |(old, new)| new.set_mark(old.last()?))
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let (source, old) = self.claim(from)?;
        let (mut draft, target) = (old.draft(old.schema.renamed(to)?), self.claim_free(to)?);
        if !target.is_unused() {
            draft.set_birth_of_rows(self.birth_under(&target));
        }
        let mut changes = self.children_after(&old, Rename::Table(to))?;
        changes.extend([(from.into(), Change::new(source, None)), (to.into(), Change::new(target, Some(draft)))]);
        changes.values().try_for_each(|change| self.seize(&change.lineage))?;
        self.install(changes)
    }

    pub fn alter(&mut self, name: &str, alteration: &Alteration, options: &BuildOptions) -> Result<()> {
        let (_, old) = self.claim(name)?;
        let schema = old.schema.altered(alteration)?;
        let children = match alteration {
            Alteration::RenameColumn { from, to } => self.children_after(&old, Rename::Column(from, to))?,
            _ => Changes::new(),
        };
        self.redefine(&old, schema, children, options)
    }

    /// Rebuilds the indexes of a table whose text was folded by other rules than this release has.
    pub fn refold(&mut self, name: &str, options: &BuildOptions) -> Result<()> {
        let (_, old) = self.claim(name)?;
        old.schema.with_current_folding().map_or(Ok(()), |schema| self.redefine(&old, schema, Changes::new(), options))
    }

    pub fn shrink(&mut self, name: &str, options: &BuildOptions) -> Result<()> {
        let (_, old) = self.claim(name)?;
        self.redefine(&old, old.schema.displaced(), Changes::new(), options)
    }

    /// Gives a claimed table another schema over the same rows or a copy of them, along with `changes` to other tables.
    fn redefine(
        &mut self,
        old: &Table,
        schema: TableSchema,
        mut changes: Changes,
        options: &BuildOptions,
    ) -> Result<()> {
        let (engine, lineage, name) = (self.engine, old.lineage()?, old.name());
        let loses = |tree: &Tree| schema.indexes().iter().all(|index| index.place.tree != tree.id);
        let (copies_rows, trx) = (loses(old.rows()), &self.session.trx);
        // Its reads hide its own writes by way of undo records, which would not fit the copy.
        if copies_rows && trx.statement().is_some_and(|start| start < trx.sequence()) {
            return Err(Error::misuse(format!("a statement that has written cannot shrink or move table {name:?}")));
        }
        // The undo log says what to check by index.
        if old.trees.iter().any(|tree| loses(tree)) && self.session.has_deferred_checks {
            check_deferred(&engine.system, self.session)?;
        }
        let home = if copies_rows { self.home_for(schema.definition())? } else { Home::of(old) };
        changes.insert(name.clone(), Change::new(lineage.clone(), Some(old.draft(schema))));
        self.check_links(&changes)?;

        let draft = changes.get_mut(&name).and_then(|change| change.draft.as_mut()).expect("it was just put there");
        let mut build = OnlineBuild::start(engine, self.session, (&lineage, old), (draft, home), options)?;
        self.session.seize(&engine.system, &lineage, || build.iter_mut().try_for_each(OnlineBuild::draw_near))?;
        build.map_or(Ok(()), |build| build.finish(draft))?;
        changes.values().try_for_each(|change| self.seize(&change.lineage))?;
        self.install(changes)?;

        let new = self.session.newest(&lineage).expect("it was just installed").clone();
        if copies_rows {
            self.carry_sequence(old, &new)?;
            let unchecked = &mut self.session.edits.get_or_insert_default().unchecked;
            unchecked.extend(unchecked.contains(&old.rows().id).then_some(new.rows().id));
        }
        // A foreign key that is added goes last.
        new.parents
            .iter()
            .skip(old.parents.len())
            .try_for_each(|link| self.check_parents(&new, link, &options.progress))
    }

    /// Checks one foreign key for every row of a table that is locked whole. The parent then stays as it is.
    pub(super) fn check_parents(&mut self, child: &Arc<Table>, link: &Link, progress: &OnProgress) -> Result<()> {
        let parent = link.key.parent()?;
        self.session.lock_table(&self.engine.system, &parent, LockMode::Shared)?;
        self.check_references(child, link, &*self.session.newest(&parent).ok_or_else(|| parent.gone())?, progress)
    }

    /// Checks one foreign key to a table that is locked whole. Its children can then only go.
    pub(super) fn check_children(&self, parent: &Arc<Table>, key: &Reference) -> Result<()> {
        let child = self.session.latest(&self.engine.system, &*key.child()?).ok_or_else(|| parent.changed())?;
        let link = child.parent_link(key).ok_or_else(|| child.changed())?;
        self.check_references(&child, link, parent, &OnProgress::default())
    }

    fn check_references(
        &self,
        child: &Arc<Table>,
        link: &Link,
        parent: &Arc<Table>,
        progress: &OnProgress,
    ) -> Result<()> {
        let mut meter = progress.start(Task::Check, child.schema.name(), None)?;
        self.read_latest(|sight| references::check(sight, child, link, parent, &mut meter))?;
        meter.finish().map(drop)
    }

    /// Reads what is committed now, with the transaction's own changes.
    pub(super) fn read_latest<T>(&self, read: impl FnOnce(&Sight<'_>) -> T) -> T {
        let (system, own) = (&self.engine.system, Some(self.session.trx.id()));
        read(&Sight { own, ..Sight::of(system, &system.registry.latest_view()) })
    }

    /// The changes that keep other tables' foreign keys pointing at a table, or a column, that is renamed.
    fn children_after(&mut self, parent: &Table, rename: Rename<'_>) -> Result<Changes> {
        let mut changes = Changes::new();
        for Link { key, .. } in parent.children.iter().filter(|link| link.key.child_name != parent.schema.name()) {
            let (lineage, child) = self.claim(&key.child_name)?;
            if let Some(schema) = child.schema.following(parent.schema.name(), rename) {
                changes.insert(child.name(), Change::new(lineage, Some(child.draft(schema))));
            }
        }
        Ok(changes)
    }

    /// Locks the definition of a table that must exist.
    pub(super) fn claim(&mut self, name: &str) -> Result<(Arc<Lineage>, Arc<Table>)> {
        let lineage = self.engine.catalog.lineage(name);
        self.session.lock_definition(&self.engine.system, &lineage)?;
        let table = self.session.require(&lineage)?.clone();
        Ok((lineage, table))
    }

    /// Locks a name that no table may have.
    fn claim_free(&mut self, name: &str) -> Result<Arc<Lineage>> {
        let lineage = self.engine.catalog.lineage(name);
        self.session.lock_definition(&self.engine.system, &lineage)?;
        self.session.newest(&lineage).map_or(Ok(lineage), |_| Err(Error::TableExists { table: name.into() }))
    }

    pub(super) fn seize(&mut self, lineage: &Arc<Lineage>) -> Result<()> {
        self.session.seize(&self.engine.system, lineage, || Ok(()))
    }

    /// A view that knows other rows under a name must not write to its new ones.
    fn birth_under(&self, lineage: &Lineage) -> Birth {
        if lineage.is_unused() { Birth::LONG_AGO } else { Birth::by(self.session.trx.id()) }
    }

    /// Gives each index an empty tree.
    fn plant(&mut self, draft: &mut Draft, home: &Home, birth: Birth) -> Result<()> {
        for index in draft.unbuilt() {
            draft.set_tree(index, self.engine.create_tree(self.session, home)?, birth);
        }
        Ok(())
    }
}
