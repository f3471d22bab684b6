//! The child's side of a foreign key: its parent must exist, and is locked so that it stays.

use smallvec::SmallVec;

use super::Writer;
use super::locking::{Attempt, Gaps, Locking};
use super::rows::NewRow;
use crate::base::error::Result;
use crate::schema::value::ValueRef;
use crate::table::open_table::PRIMARY;
use crate::table::open_table::link::{Link, Reference};
use crate::table::row::RowRef;
use crate::table::scan::entries_with;
use crate::txn::lock::LockMode;

/// The values of a foreign key's columns.
pub(super) type KeyValues<'a> = SmallVec<[ValueRef<'a>; 4]>;

impl Writer<'_> {
    /// Checks the foreign keys that a row is about to get, but for the one whose cascade is its `cause`.
    #[inline]
    pub(super) fn check_parents(
        &mut self,
        old: Option<RowRef<'_>>,
        new: NewRow<'_>,
        cause: Option<&Reference>,
    ) -> Result<()> {
        let table = self.table;
        for Link { key, end } in &table.parents {
            let values: KeyValues<'_> = end.columns.iter().map(|&column| new.value(column)).collect();
            let is_own_parent = || {
                let Some(parent) = table.child_link(key) else { return false };
                parent.end.columns.iter().zip(&values).all(|(&column, value)| new.value(column).has_key_of(value))
            };
            let is_cause = cause.is_some_and(|cause| cause.is(key));
            let keeps = |columns: &[usize]| old.is_some_and(|old| new.keeps(old, columns));
            let entry_stays =
                || [end.index, PRIMARY].iter().all(|&index| keeps(table.schema.indexes()[index].columns()));
            if is_cause || values.iter().any(ValueRef::is_null) || entry_stays() || is_own_parent() {
                continue;
            }
            if keeps(&end.columns) {
                // Its entry could move to where a search for the parent's children has already been.
                self.lock_parent(key, &values)?;
            } else if key.def.is_deferred() {
                self.session.has_deferred_checks = true;
            } else {
                self.require_parent(key, &values)?;
            }
        }
        Ok(())
    }

    pub(super) fn require_parent(&mut self, key: &Reference, values: &[ValueRef<'_>]) -> Result<()> {
        if self.lock_parent(key, values)? { Ok(()) } else { Err(key.violated_by(values, "does not exist")) }
    }

    /// Share-locks the parent that has `values`, or else its gap. Returns whether there is one.
    pub(super) fn lock_parent(&mut self, key: &Reference, values: &[ValueRef<'_>]) -> Result<bool> {
        let parent = self.enter(&key.parent()?, LockMode::Shared)?;
        let index = parent.schema.parent_index(&key.def).ok_or_else(|| parent.changed())?;
        let (how, value) =
            (Locking { gaps: Gaps::OnMiss, ..Locking::CHECK }, entries_with(&parent, index, values)?.start);
        self.on(&parent).with_unique_value(index, &value, how, |_, exists| Ok(Attempt::Done(exists)))
    }
}
