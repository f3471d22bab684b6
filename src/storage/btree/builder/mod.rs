//! Building a tree from the bottom up, from entries in key order.

mod level;

use level::Level;

use crate::base::codec::{KeyBuf, common_prefix};
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, TreeId};
use crate::base::limits::MAX_KEY_BYTES;
use crate::storage::page::{CellBuf, Kind, MAX_CELL, Node, Page};
use crate::storage::space::{PageSet, PageSink};

/// After an error of the disk, it can only be dropped.
pub(crate) struct TreeBuilder<'a> {
    pub pages: Box<dyn PageSink + 'a>,
    pub tree: TreeId,
    /// How much of a node to fill.
    max_words: usize,
    /// From the leaves up.
    levels: Vec<Level>,
    nodes: PageSet,
}

impl<'a> TreeBuilder<'a> {
    pub fn new(pages: Box<dyn PageSink + 'a>, tree: TreeId, fill_percent: u8) -> Self {
        let max_words = Node::CAPACITY * usize::from(fill_percent.min(100)) / 100;
        TreeBuilder { pages, tree, max_words, levels: vec![Level::new(0)], nodes: PageSet::default() }
    }

    #[inline]
    pub fn last_key(&self) -> Option<&[u8]> {
        self.levels[0].last_key()
    }

    /// Adds an entry, whose key must be above the last.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if key.len() > MAX_KEY_BYTES || key.len() + value.len() > MAX_CELL {
            return Err(Error::misuse("an entry is too long for a tree"));
        }
        self.push_at(0, key, value)
    }

    #[inline(always)]
    fn push_at(&mut self, height: usize, key: &[u8], value: &[u8]) -> Result<()> {
        let level = &mut self.levels[height];
        let shared = level.last_key().map_or(0, |last| common_prefix(last, key));
        if level.last_key().is_some_and(|last| key.get(shared) <= last.get(shared)) {
            return Err(Error::misuse("the keys of a new tree must ascend"));
        }
        if !level.can_end_before(key, shared, self.max_words) {
            self.cut(height)?;
        }
        self.levels[height].push(key, value, shared);
        Ok(())
    }

    #[inline(never)]
    fn cut(&mut self, height: usize) -> Result<()> {
        let (lower, page) = self.write_node(height, Level::cut)?;
        self.add_child(height + 1, &lower, page)
    }

    fn add_child(&mut self, height: usize, lower: &[u8], page: PageNo) -> Result<()> {
        if height == self.levels.len() {
            self.levels.push(Level::new(height as u8));
        }
        self.push_at(height, lower, &page.0.to_le_bytes())
    }

    /// Returns the node's lower fence and page.
    fn write_node(&mut self, height: usize, fill: fn(&mut Level, &mut Page) -> Vec<u8>) -> Result<(Vec<u8>, PageNo)> {
        let page = self.pages.allocate()?;
        self.nodes.insert(page);
        Ok((fill(&mut self.levels[height], self.pages.blank(page, Kind::Node, self.tree)?), page))
    }

    /// Hands back every entry, in any order, and is then empty. Long values stay. A failure of `visit` removes nothing.
    pub fn drain(&mut self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let (mut copy, mut key, mut value) = (Page::boxed(), KeyBuf::new(), CellBuf::default());
        for page in self.nodes.iter() {
            self.pages.read(page, &mut copy)?;
            let node = Node(&copy);
            for index in 0..if node.level() == 0 { node.count() } else { 0 } {
                node.key(index, &mut key);
                node.value(index, &mut value);
                visit(&key, &value)?;
            }
        }
        self.levels[0].entries().try_for_each(|(key, value)| visit(key, value))?;
        std::mem::take(&mut self.nodes).iter().try_for_each(|page| self.pages.release(page))?;
        self.levels = vec![Level::new(0)];
        Ok(())
    }

    /// Returns the root, once the tree is as durable as the next commit.
    pub fn finish(mut self) -> Result<PageNo> {
        let mut height = 0;
        loop {
            if !self.levels[height].can_end_level() {
                self.cut(height)?;
            }
            let (lower, page) = self.write_node(height, Level::end)?;
            height += 1;
            if height == self.levels.len() {
                return self.pages.finish().map(|()| page);
            }
            self.add_child(height, &lower, page)?;
        }
    }
}
