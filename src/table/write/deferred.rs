//! Foreign keys that are checked at commit.
//!
//! The transaction's undo log is the list of what to check: it names each entry that was added to a child's index or
//! removed from a parent's. So the list follows savepoints, and takes no memory.

use super::Writer;
use super::locking::Locking;
use super::parents::KeyValues;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::schema::value::{Value, ValueRef};
use crate::storage::btree::KeyRange;
use crate::table::open_table::Table;
use crate::table::open_table::link::Reference;
use crate::table::session::Session;
use crate::txn::lock::LockMode;
use crate::txn::system::System;
use crate::txn::undo::{Action, Medium, Record};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Child,
    Parent,
}

/// One end of a deferred foreign key, in a table that the transaction has written.
struct End {
    table: Arc<Table>,
    index: usize,
    side: Side,
    key: Arc<Reference>,
}

/// Checks the newest state, under locks.
pub(crate) fn check_deferred(system: &System, session: &mut Session) -> Result<()> {
    let changed = session.changed_tables().filter_map(|lineage| session.newest(lineage));
    let ends: Vec<_> = changed.flat_map(|table| ends_in(&table)).collect();
    system.media().iter().try_for_each(|&medium| check_changes(system, session, medium, &ends))
}

fn check_changes(system: &System, session: &mut Session, medium: Medium, ends: &[End]) -> Result<()> {
    let (undo, mut changes, mut bytes) = (system.undo_in(medium), session.trx.own_changes(medium), Vec::new());
    while let Some(Record::Change { tree, action, .. }) = changes.previous(&system.store, undo, &mut bytes)? {
        let (key, side) = match action {
            Action::Replaced { key, deleted: true, .. } => (key, Side::Parent),
            Action::Replaced { key, old, .. } if old.was_deleted() => (key, Side::Child),
            Action::Inserted { key } => (key, Side::Child),
            _ => continue,
        };
        for end in ends.iter().filter(|end| end.side == side && end.table.trees[end.index].id == tree.id) {
            Writer::with(system, session, &end.table.lineage()?, LockMode::Shared, |writer| {
                writer.check_end(end, key)
            })?;
        }
    }
    Ok(())
}

fn ends_in(table: &Arc<Table>) -> Vec<End> {
    let as_child = table.parents.iter().map(|link| (link, Side::Child));
    let as_parent = table.children.iter().map(|link| (link, Side::Parent));
    let deferred = as_child.chain(as_parent).filter(|(link, _)| link.key.def.is_deferred());
    deferred
        .map(|(link, side)| End { table: table.clone(), index: link.end.index, side, key: link.key.clone() })
        .collect()
}

impl Writer<'_> {
    fn check_end(&mut self, End { table, index, side, key: link }: &End, key: &[u8]) -> Result<()> {
        let values = table.schema.key_values(*index, key, link.def.columns().len());
        let values = values.map_err(|damage| table.corrupt_index(*index, table.trees[*index].root, damage))?;
        let values: KeyValues<'_> = values.iter().map(Value::as_ref).collect();
        match side {
            _ if values.iter().any(ValueRef::is_null) => Ok(()),
            Side::Child if self.lock_next(*index, &mut KeyRange::only(key), Locking::CHECK)?.is_some() => {
                self.require_parent(link, &values)
            }
            Side::Parent if !self.lock_parent(link, &values)? => self.refuse_children(link, &values),
            _ => Ok(()),
        }
    }
}
