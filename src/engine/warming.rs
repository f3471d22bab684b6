//! Warming the pool after a restart, and keeping the list that this goes by.
//!
//! The list may be stale in any way, so no page is read on its word alone. Warming walks down each tree as a reader does,
//! and only picks by the list which children to go on to.

use super::catalog::Catalog;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::TreeId;
use crate::base::step::Step;
use crate::base::sync::Arc;
use crate::storage::btree::Tree;
use crate::storage::buffer::{HotPages, InPassing};
use crate::storage::store::Store;
use crate::table::open_table::lineage::Lineage;
use crate::txn::system::System;

const NODES_PER_STEP: usize = 64;

pub(crate) enum Warming {
    Off,
    /// The list has yet to be read.
    Unread,
    Loading {
        listed: HotPages,
        pending: Vec<Nodes>,
    },
    /// From here on the list follows the pool.
    Done,
}

/// Some nodes of one level of a tree, each by a key that belongs there.
pub(crate) struct Nodes {
    table: Arc<Lineage>,
    tree: TreeId,
    level: u8,
    keys: Vec<KeyBuf>,
}

impl Warming {
    /// Loads some pages of the last run, or after that writes the list if it is out of date. A failure only leaves the pool
    /// colder, and whoever needs the page hears of it.
    pub fn step(&mut self, system: &System, catalog: &Catalog) -> Step {
        let store = &system.store;
        match self {
            Warming::Unread => *self = Warming::plan(system, catalog),
            Warming::Loading { listed, pending } => match pending.pop().filter(|_| store.pool.has_room()) {
                Some(nodes) => _ = nodes.load_some(system, listed, pending),
                None => *self = Warming::Done,
            },
            Warming::Done | Warming::Off => {}
        }
        if matches!(self, Warming::Done) && store.pool.turnover.has_outdated_list() {
            let _ = store.save_hot_pages();
        }
        Step::of(matches!(self, Warming::Loading { .. }))
    }

    /// Writes the list for the last time, unless the pool has yet to catch up with the old one.
    pub fn finish(&mut self, store: &Store) {
        match std::mem::replace(self, Warming::Off) {
            Warming::Off | Warming::Loading { .. } => {}
            Warming::Unread if store.saved_hot_pages().is_some() => {}
            Warming::Unread | Warming::Done => _ = store.save_hot_pages(),
        }
    }

    fn plan(system: &System, catalog: &Catalog) -> Warming {
        let Some(listed) = system.store.saved_hot_pages() else { return Warming::Done };
        let (view, mut pending) = (system.registry.latest_view(), Vec::new());
        for lineage in catalog.lineages() {
            let Some(table) = lineage.seen_by(&view) else { continue };
            let trees = table.trees.iter().filter(|tree| listed.contains_key(&tree.space.map.id(tree.root)));
            let root = |tree: &Arc<Tree>| Nodes {
                table: lineage.clone(),
                tree: tree.id,
                level: u8::MAX,
                keys: vec![KeyBuf::new()],
            };
            pending.extend(trees.map(root));
        }
        Warming::Loading { listed, pending }
    }
}

impl Nodes {
    /// Loads the first few. The others, and the listed children of these, become `pending`.
    fn load_some(mut self, system: &System, listed: &HotPages, pending: &mut Vec<Nodes>) -> Result<()> {
        // The view keeps the tree's pages from being freed.
        let (store, view) = (&system.store, system.registry.latest_view());
        let (lineage, level) = (self.table.clone(), self.level);
        let Some(table) = lineage.seen_by(&view) else { return Ok(()) };
        let Some(tree) = table.trees.iter().find(|tree| tree.id == self.tree) else { return Ok(()) };
        let count = self.keys.len().min(if level == 0 { NODES_PER_STEP } else { 1 });
        let keys: Vec<_> = self.keys.drain(..count).collect();
        pending.extend((!self.keys.is_empty()).then_some(self));

        let _passing = InPassing::start();
        tree.prefetch(store, keys.iter().map(|key| &key[..]));
        for key in keys.iter().take_while(|_| store.pool.has_room()) {
            let children = tree.load_node(store, (level, key), listed)?;
            pending.extend(children.map(|(level, keys)| Nodes { table: lineage.clone(), tree: tree.id, level, keys }));
        }
        Ok(())
    }
}
