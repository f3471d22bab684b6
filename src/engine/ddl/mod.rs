//! Schema changes. Each gives some tables new versions, which are its transaction's alone until that commits.
//!
//! D1. A change locks a table's definition first, which keeps out other changes, and the whole table only once all the
//!     slow work that it can do beside writers is done.
//! D2. The commit of the dictionary's rows alone decides. A file that they do not name is deleted: by a rollback, by
//!     purge, or by the next open.

mod install;

pub(super) use install::link;

use self::install::{Change, Changes};
use super::build::{BuildOptions, IndexBuild};
use super::state::Engine;
use crate::base::error::{Error, Result};
use crate::base::progress::{OnProgress, Task};
use crate::base::sync::Arc;
use crate::schema::catalog::{Alteration, Rename, TableDef, TableSchema};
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
            draft.iter_mut().try_for_each(|draft| self.plant(draft, self.birth_under(lineage)))?;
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
        self.plant(&mut draft, Birth::by(self.session.trx.id()))?;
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
        let (lineage, store) = (old.lineage()?, &self.engine.system.store);
        self.install(Changes::from([(old.name(), Change::new(lineage.clone(), Some(draft)))]))?;
        let new = self.session.require(&lineage)?.clone();
        if let Some(last) = old.sequence(store).map(|sequence| sequence.last()).transpose()? {
            new.rows().space.set_mark(store, |_| last)?;
        }
        Ok(new)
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

    /// Gives a claimed table another schema over the same rows, along with `changes` to other tables.
    fn redefine(
        &mut self,
        old: &Table,
        schema: TableSchema,
        mut changes: Changes,
        options: &BuildOptions,
    ) -> Result<()> {
        let (engine, lineage, name) = (self.engine, old.lineage()?, old.name());
        // The undo log says what to check by index.
        let loses_index = old.spaces().any(|space| schema.indexes().iter().all(|index| index.place.space != space));
        if loses_index && self.session.has_deferred_checks {
            check_deferred(&engine.system, self.session)?;
        }
        changes.insert(name.clone(), Change::new(lineage.clone(), Some(old.draft(schema))));
        self.check_links(&changes)?;

        let draft = changes.get_mut(&name).and_then(|change| change.draft.as_mut()).expect("it was just put there");
        let start = |index| IndexBuild::start(engine, self.session, &lineage, draft, index, options);
        let mut builds: Vec<_> = draft.unbuilt().into_iter().map(start).collect::<Result<_>>()?;
        self.session.seize(&engine.system, &lineage, || builds.iter_mut().try_for_each(IndexBuild::draw_near))?;
        builds.into_iter().try_for_each(|build| build.finish(draft))?;
        changes.values().try_for_each(|change| self.seize(&change.lineage))?;
        self.install(changes)?;

        let new = self.session.require(&lineage)?.clone();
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
    fn plant(&mut self, draft: &mut Draft, birth: Birth) -> Result<()> {
        for index in draft.unbuilt() {
            draft.set_tree(index, self.engine.create_tree(self.session, draft.schema.definition())?, birth);
        }
        Ok(())
    }
}
