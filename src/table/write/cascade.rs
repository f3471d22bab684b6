//! The parent's side of a foreign key: what happens to the children of a row that goes, or whose key changes.
//!
//! Cascades go depth first from a stack on the heap. An item leaves it before its last child's own children are changed, so a chain of
//! any length takes constant memory.

use super::Writer;
use super::locking::Locking;
use super::parents::KeyValues;
use super::rows::NewRow;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::schema::catalog::Action;
use crate::schema::value::{Value, ValueRef};
use crate::storage::btree::KeyRange;
use crate::table::open_table::link::{Link, Reference};
use crate::table::row::RowRef;
use crate::table::scan::entries_with;
use crate::txn::lock::LockMode;
use crate::txn::versions::Found;

/// How to look for a child that is then locked by its row. One that causes a refusal stays locked, like a duplicate.
const PEEK: Locking = Locking { keeps: false, ..Locking::CHECK };

/// The children of one row under one foreign key, of which at least one has yet to be changed.
pub(super) struct Cascade {
    key: Arc<Reference>,
    children: Children,
    /// What their key is to become, or nothing if they are to be deleted.
    new_values: Option<Box<[Value]>>,
}

struct Children {
    /// Their entries in the foreign key's index. One that is changed leaves the range, but stays in the tree.
    entries: KeyRange,
    /// Where to look first. A child can move to before it, by a change of its primary key.
    rest: KeyRange,
}

impl Writer<'_> {
    /// Refuses the change that has just been made to a parent, or queues its cascades.
    #[inline]
    pub(super) fn follow_children(&mut self, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        self.table.children.iter().rev().try_for_each(|link| self.follow(link, old, new))
    }

    fn follow(&mut self, Link { key, end }: &Link, old: RowRef<'_>, new: Option<NewRow<'_>>) -> Result<()> {
        let columns = &end.columns;
        let values: KeyValues<'_> = columns.iter().map(|&column| old.value(column)).collect::<Result<_>>()?;
        if values.iter().any(ValueRef::is_null) || new.is_some_and(|new| new.keeps(old, columns)) {
            return Ok(());
        }
        let new_values = match (if new.is_some() { key.def.update_action() } else { key.def.delete_action() }, new) {
            (Action::Restrict, _) if key.def.is_deferred() => {
                self.session.has_deferred_checks = true;
                return Ok(());
            }
            (Action::Restrict, _) => return self.refuse_children(key, &values),
            (Action::SetNull, _) => Some(vec![Value::Null; columns.len()].into()),
            (Action::Cascade, new) => new.map(|new| columns.iter().map(|&column| new.value(column).into()).collect()),
        };
        if let Some(children) = self.children(key, &values, PEEK)? {
            self.buffers.cascades.push(Cascade { key: key.clone(), children, new_values });
        }
        Ok(())
    }

    pub(super) fn refuse_children(&mut self, key: &Reference, values: &[ValueRef<'_>]) -> Result<()> {
        self.children(key, values, Locking::CHECK)?
            .map_or(Ok(()), |_| Err(key.violated_by(values, "is still referred to")))
    }

    /// The children of the parent with `values`, if it has a live one once those in flight have been decided.
    fn children(&mut self, key: &Reference, values: &[ValueRef<'_>], how: Locking) -> Result<Option<Children>> {
        let table = self.enter(&key.child()?, LockMode::Shared)?;
        let index = table.parent_link(key).ok_or_else(|| table.changed())?.end.index;
        let entries = entries_with(&table, index, values)?;
        let mut children = Children { rest: entries.clone(), entries };
        Ok(self.on(&table).lock_next(index, &mut children.rest, how)?.map(|_| children))
    }

    fn has_child(&mut self, link: &Link, entries: &mut KeyRange) -> Result<bool> {
        Ok(self.lock_next(link.end.index, entries, PEEK)?.is_some())
    }

    /// Changes one child, and puts the cascade back if another is left.
    pub(super) fn cascade(&mut self, mut cascade: Cascade) -> Result<()> {
        let (table, below) = (self.enter(&cascade.key.child()?, LockMode::Exclusive)?, self.buffers.cascades.len());
        let (link, mut writer) = (table.parent_link(&cascade.key).ok_or_else(|| table.changed())?, self.on(&table));
        let Children { entries, rest } = &mut cascade.children;
        if let Some((key, found)) = writer.lock_child(link.end.index, rest)? {
            writer.change_child(link, &key, found, cascade.new_values.as_deref())?;
        }
        if !writer.has_child(link, rest)? {
            *rest = entries.clone();
            if !writer.has_child(link, rest)? {
                return Ok(());
            }
        }
        writer.buffers.cascades.insert(below, cascade);
        Ok(())
    }

    fn change_child(&mut self, link: &Link, key: &[u8], found: Found, new_values: Option<&[Value]>) -> Result<()> {
        let Some(values) = new_values else { return self.delete(key).map(drop) };
        let changes = link.end.columns.iter().copied().zip(values.iter().map(Value::as_ref));
        self.change(key, found, changes, Some(&link.key))
    }
}
