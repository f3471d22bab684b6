//! Making room in a node.

use super::Tree;
use super::descent::Target;
use crate::base::codec::{KeyBuf, Malformed, common_prefix};
use crate::base::error::Result;
use crate::storage::buffer::Exclusive;
use crate::storage::mtr::Mtr;
use crate::storage::page::{Node, NodeBuilder, PageOp};
use crate::storage::space::Need;
use crate::storage::store::{Room, Store};

const CHILD_LEN: usize = 4;

/// An entry that a node has no room for.
struct Crowded {
    level: u8,
    key: KeyBuf,
    value_len: usize,
}

impl Crowded {
    fn fits(&self, node: Node<'_>) -> bool {
        node.has_room(self.key.len(), self.value_len, node.search(&self.key).ok())
    }
}

impl Tree {
    /// Splits the leaf of `key`, unless it has room by now for a value of `value_len` bytes. The caller holds no latch
    /// and no room. One split may not be enough, so it looks again afterwards.
    pub fn split(&self, store: &Store, key: &[u8], value_len: usize, need: Need) -> Result<()> {
        let mut pending = vec![Crowded { level: 0, key: key.into(), value_len }];
        while let Some(crowded) = pending.last() {
            match self.split_once(store, crowded, need)? {
                Attempt::Done => drop(pending.pop()),
                Attempt::Grew => {}
                Attempt::ParentIsFull(parent) => pending.push(parent),
            }
        }
        Ok(())
    }

    fn split_once(&self, store: &Store, crowded: &Crowded, need: Need) -> Result<Attempt> {
        let room = store.room()?;
        let target = Target::At(&crowded.key);
        let parent: Exclusive<'_> = self.latch(store, target, crowded.level.saturating_add(1))?;
        let above = Node(&parent);
        if above.level() <= crowded.level {
            let is_crowded_root = above.level() == crowded.level && !crowded.fits(above);
            return if is_crowded_root { self.grow(room, parent, need) } else { Ok(Attempt::Done) };
        }
        let index = target.child_in(above);
        let child: Exclusive<'_> = self.latch_child(store, above, index)?;
        if crowded.fits(Node(&child)) {
            return Ok(Attempt::Done);
        }
        let damaged = |damage| self.corrupt(store, child.id().page, damage);
        let Halves { keep, separator, mut right } = halve(Node(&child), &crowded.key).map_err(damaged)?;
        let entry = Crowded { level: above.level(), key: separator, value_len: CHILD_LEN };
        if above.search(&entry.key) != Err(index + 1) || !above.is_editable(None) {
            return Err(damaged(Malformed("the node's keys do not match its parent's")));
        }
        if !entry.fits(above) {
            return Ok(Attempt::ParentIsFull(entry));
        }
        let allocation = self.space.allocate(&room, &self.node_extent, need)?;
        let (suffix, value) = (above.suffix_of(&entry.key), allocation.page().0.to_le_bytes());
        let mut mtr = Mtr::start(room);
        mtr.edit(parent).apply(PageOp::Insert { slot: index + 1, suffix, value: &value });
        mtr.edit(child).apply(PageOp::Truncate { keep, upper: &entry.key });
        allocation.take(&mut mtr).become_node(&mut right);
        mtr.commit();
        Ok(Attempt::Done)
    }

    /// Moves the root's entries to a new only child, which can then be split like any other node.
    fn grow<'a>(&self, room: Room<'a>, root: Exclusive<'a>, need: Need) -> Result<Attempt> {
        let (store, old) = (room.store, Node(&root));
        let damaged = |damage| self.corrupt(store, self.root, damage);
        let mut child = NodeBuilder::copy_of(old).map_err(damaged)?;
        let level = old.level().checked_add(1).ok_or(Malformed("the tree is too high")).map_err(damaged)?;
        let allocation = self.space.allocate(&room, &self.node_extent, need)?;
        let mut top = NodeBuilder::new(self.id, level, &[], None).map_err(damaged)?;
        top.push(&[], &allocation.page().0.to_le_bytes()).map_err(damaged)?;
        self.buffering.get().inspect(|buffering| buffering.note_root_grows());
        let mut mtr = Mtr::start(room);
        mtr.edit(root).become_node(&mut top);
        allocation.take(&mut mtr).become_node(&mut child);
        mtr.commit();
        Ok(Attempt::Grew)
    }
}

enum Attempt {
    Done,
    Grew,
    ParentIsFull(Crowded),
}

struct Halves {
    /// The entries that stay in the left half.
    keep: usize,
    separator: KeyBuf,
    right: NodeBuilder,
}

/// Chooses where to split a node that has no room for `incoming`.
fn halve(node: Node<'_>, incoming: &[u8]) -> Result<Halves, Malformed> {
    let count = node.count();
    if count < 2 {
        return Err(Malformed("a full node has fewer than two entries"));
    }
    // Keys that arrive in order leave full pages behind them, if the new fence fits there.
    let edges = match (node.search(incoming), node.last_insert()) {
        (Err(at), Some(last)) if at == count && last + 1 == count && node.level() == 0 => [count, count - 1],
        (Err(at), Some(last)) if at == count && last + 1 == count => [count - 1, count - 2],
        (Err(0), Some(0)) => [1, 0],
        _ => [0, 0],
    };
    let mut at_edge = edges.into_iter().filter(|&keep| keep > 0).filter_map(|keep| split_at(node, keep, incoming).ok());
    at_edge.next().map_or_else(|| split_at(node, middle(node), incoming), Ok)
}

/// The split point that shares out the bytes most evenly, at which both halves fit whatever their fences.
fn middle(node: Node<'_>) -> usize {
    let total: usize = (0..node.count()).map(|index| node.words_of(index)).sum();
    let mut left = 0;
    let past_middle = |&index: &usize| {
        left += node.words_of(index);
        2 * left - node.words_of(index) > total
    };
    (0..node.count()).find(past_middle).unwrap_or(1).clamp(1, node.count() - 1)
}

fn split_at(node: Node<'_>, keep: usize, incoming: &[u8]) -> Result<Halves, Malformed> {
    let (mut before, mut separator) = (KeyBuf::new(), KeyBuf::from(incoming));
    node.key(keep - 1, &mut before);
    if keep < node.count() {
        node.key(keep, &mut separator);
    }
    if node.level() == 0 {
        separator.truncate(common_prefix(&before, &separator) + 1);
    }
    let lower = node.lower_fence();
    if separator <= lower {
        return Err(Malformed("keys are out of order"));
    }
    NodeBuilder::part_of(node, 0..keep, &lower, Some(&separator))?;
    let right = NodeBuilder::part_of(node, keep..node.count(), &separator, node.upper_fence().as_deref())?;
    Ok(Halves { keep, separator, right })
}
