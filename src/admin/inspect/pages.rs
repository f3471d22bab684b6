//! Checking that each page in use is sound, and has exactly one owner.

use super::CheckReport;
use crate::base::codec::{Decoder, Malformed};
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId};
use crate::base::sync::Arc;
use crate::storage::blob::Blobs;
use crate::storage::page::Node;
use crate::storage::space::{PageSet, Space};
use crate::storage::store::Store;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::row::RowBuf;
use crate::txn::stamp::Stamp;
use crate::txn::system::System;
use crate::txn::undo::{Action, Record};
use crate::txn::versions::Found;

/// The pages of one tree, or of undo, that no owner has claimed yet.
struct Unclaimed<'a> {
    store: &'a Store,
    space: &'a Space,
    pages: PageSet,
}

impl Unclaimed<'_> {
    fn claim(&mut self, page: PageNo) -> Result<()> {
        let damage = Malformed("the page has two owners, or is in use and marked as free");
        if self.pages.remove(page) { Ok(()) } else { Err(self.space.corrupt(self.store, page, damage)) }
    }

    fn claim_blob(&mut self, table: &Table, first: PageNo) -> Result<()> {
        Blobs { store: self.store, tree: table.rows() }.walk(first, |page, _| self.claim(page))
    }
}

/// Runs `check` while no page changes, and the disk has them all.
fn at_rest<T>(store: &Store, check: impl FnOnce() -> Result<T>) -> Result<T> {
    store.pool.flush_to(store.log().end())?; // Most of the writing, while writers still go on.
    let _frozen = store.freeze();
    store.health.writable()?;
    store.pool.flush_to(store.log().end())?;
    check()
}

/// Verifies on the disk the pages that a tablespace has for `owner`, and sees that `claim_all` accounts for each.
fn check_pages(
    store: &Store,
    space: &Space,
    owner: TreeId,
    claim_all: impl FnOnce(&mut Unclaimed<'_>) -> Result<()>,
) -> Result<u64> {
    at_rest(store, || {
        let pages = space.used_pages(store, owner)?;
        store.pool.verify_stored(&space.map, pages.iter())?;
        let (count, mut unclaimed) = (pages.iter().count() as u64, Unclaimed { store, space, pages });
        claim_all(&mut unclaimed)?;
        let leaked = |page| Err(space.corrupt(store, page, Malformed("the page is in use, but has no owner")));
        unclaimed.pages.iter().next().map_or(Ok(count), leaked)
    })
}

/// Checks that a shared tablespace has no page but its trees'.
pub(super) fn check_shared(store: &Store, space: &Space, report: &mut CheckReport) -> Result<()> {
    report.pages += at_rest(store, || space.verify_tenants(store))?;
    Ok(())
}

pub(super) fn check_undo(system: &System, report: &mut CheckReport) -> Result<()> {
    report.pages += check_pages(&system.store, &system.undo.space, TreeId::NONE, |unclaimed| {
        system.undo.directory_pages().try_for_each(|page| unclaimed.claim(page))?;
        walk_undo(system, |page| unclaimed.claim(page), |_| Ok(()))
    })?;
    Ok(())
}

fn walk_undo(
    system: &System,
    mut visit_page: impl FnMut(PageNo) -> Result<()>,
    mut visit: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<()> {
    let (System { store, undo, .. }, mut records) = (system, Vec::new());
    for slot in 0..undo.slot_count() {
        let mut next = Some(undo.head(store, slot)?);
        while let Some(position) = next {
            visit_page(position.at.page)?;
            next = undo.copy_rest(store, position, &mut records)?;
            let mut input = Decoder(&records);
            while !input.is_empty() {
                visit(Record::decode(&mut input).map_err(|damage| undo.corrupt(store, position.at, damage))?)?;
            }
        }
    }
    Ok(())
}

/// Checks the pages of one index.
pub(super) fn check_tree(system: &System, table: &Arc<Table>, index: usize, report: &mut CheckReport) -> Result<()> {
    let (store, tree) = (&system.store, &table.trees[index]);
    let mut claim_all = |unclaimed: &mut Unclaimed<'_>| {
        if tree.space.id() == SpaceId::SYSTEM {
            unclaimed.claim(system.counters.page())?;
            system.change_buffer.tree.verify(store, &mut |node| unclaimed.claim(node.0.id().page))?;
        }
        tree.verify(store, &mut |node| {
            unclaimed.claim(node.0.id().page)?;
            if node.level() == 0 {
                report.deleted_entries += check_leaf(table, node, index == PRIMARY, unclaimed)?;
            }
            Ok(())
        })?;
        if index == PRIMARY && unclaimed.pages.iter().next().is_some() {
            claim_for_undo(system, table, unclaimed)
        } else {
            Ok(())
        }
    };
    let pages = check_pages(store, &tree.space, tree.id, |unclaimed| match claim_all(unclaimed) {
        // The table has been altered since the check began, and only its new version knows what the new rows own.
        Err(Error::SchemaChanged { .. }) => {
            unclaimed.pages = PageSet::default();
            tree.verify(store, &mut |_| Ok(()))
        }
        claimed => claimed,
    })?;
    report.pages += pages;
    Ok(())
}

/// Claims the long values of a leaf's rows, and returns how many of its entries are deleted.
fn check_leaf(table: &Arc<Table>, leaf: Node<'_>, has_rows: bool, unclaimed: &mut Unclaimed<'_>) -> Result<u64> {
    let (page, mut row, mut deleted) = (leaf.0.id().page, RowBuf::default(), 0);
    for slot in 0..leaf.count() {
        leaf.value(slot, &mut row.cell);
        let stamp = Stamp::of(&row.cell).map_err(|damage| table.corrupt(page, damage))?;
        deleted += u64::from(stamp.deleted);
        if has_rows {
            let firsts = row.long_values(unclaimed.store, table, Found { stamp, leaf: page })?;
            firsts.into_iter().try_for_each(|first| unclaimed.claim_blob(table, first))?;
        }
    }
    Ok(deleted)
}

/// Claims the long values that no newest version has: those that await purge, or that a rollback would deal with.
fn claim_for_undo(system: &System, table: &Arc<Table>, unclaimed: &mut Unclaimed<'_>) -> Result<()> {
    let claim = |record: Record<'_>| {
        let Record::Change { trx, tree, action, .. } = record else { return Ok(()) };
        let firsts = match action {
            _ if tree.id != table.rows().id => return Ok(()),
            Action::BlobRetired(first) => vec![first],
            // A committed creation says nothing: the value may be long gone, and its first page reused.
            _ if system.registry.active(trx).is_none() => return Ok(()),
            Action::BlobCreated(first) => vec![first],
            // A writer retires a row's long values only after it has replaced the row.
            Action::Replaced { key, .. } => long_values_before(system, table, key)?,
            Action::Inserted { .. } | Action::BlobFreed => return Ok(()),
        };
        firsts.into_iter().try_for_each(|first| match unclaimed.pages.contains(first) {
            true => unclaimed.claim_blob(table, first),
            false => Ok(()),
        })
    };
    walk_undo(system, |_| Ok(()), claim)
}

/// The long values of the version before the newest, of a row whose writer is active.
fn long_values_before(system: &System, table: &Arc<Table>, key: &[u8]) -> Result<Vec<PageNo>> {
    let (store, mut row, mut record, mut older) = (&system.store, RowBuf::default(), Vec::new(), Vec::new());
    let Some(leaf) = table.rows().get(store, key, &mut row.cell)? else { return Ok(Vec::new()) };
    let damaged = |damage| table.corrupt(leaf, damage);
    let Record::Change { action: Action::Replaced { old, .. }, .. } =
        system.undo.read(store, Stamp::undo_of(&row.cell).map_err(damaged)?, &mut record)?
    else {
        return Ok(Vec::new());
    };
    old.apply(&row.cell, &mut older).map_err(damaged)?;
    row.cell.set(&older);
    row.long_values(store, table, Found { stamp: Stamp::of(&older).map_err(damaged)?, leaf })
}
