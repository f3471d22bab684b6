//! Checking a whole tree's structure.

use super::Tree;
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::storage::buffer::Shared;
use crate::storage::page::{Kind, Node, Page};
use crate::storage::store::Store;

const READ_AHEAD: usize = 128;

impl Tree {
    /// Checks every node, and that each has the fences that its parent gives it. `visit` gets a copy of each, with no
    /// latch held. No page may change meanwhile.
    pub fn verify(&self, store: &Store, visit: &mut dyn FnMut(Node<'_>) -> Result<()>) -> Result<()> {
        self.verify_node(store, self.root, None, (&[], None), visit)
    }

    fn verify_node(
        &self,
        store: &Store,
        page: PageNo,
        level: Option<u8>,
        (lower, upper): (&[u8], Option<&[u8]>),
        visit: &mut dyn FnMut(Node<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut copy = Page::boxed();
        copy.edit().copy_from(&*self.space.latch::<Shared<'_>>(store, page, Kind::Node, self.id)?);
        let node = Node(&copy);
        node.verify().map_err(|damage| self.corrupt(store, page, damage))?;
        let is_placed = *node.lower_fence() == *lower && node.upper_fence().as_deref() == upper;
        if !is_placed || level.is_some_and(|level| level != node.level()) {
            return Err(self.corrupt(store, page, Malformed("the node's fences or level do not match its parent")));
        }
        visit(node)?;
        let Some(below) = node.level().checked_sub(1) else { return Ok(()) };
        let (mut from, mut to) = (KeyBuf::new(), KeyBuf::new());
        for index in 0..node.count() {
            if index.is_multiple_of(READ_AHEAD) {
                let next = index..node.count().min(index + READ_AHEAD);
                store.pool.read_ahead(&self.space.map, next.map(|index| node.child(index)));
            }
            node.key(index, &mut from);
            let is_last = index + 1 == node.count();
            (!is_last).then(|| node.key(index + 1, &mut to));
            self.verify_node(
                store,
                node.child(index),
                Some(below),
                (&from, if is_last { upper } else { Some(&to) }),
                visit,
            )?;
        }
        Ok(())
    }
}
