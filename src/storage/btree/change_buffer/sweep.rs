//! Merging in key order, round and round. The keys just ahead have waited longest, so each read serves the most.

use super::ChangeBuffer;
use crate::base::codec::{Decoder, KeyBuf};
use crate::base::error::{Error, Result};
use crate::base::ids::TreeId;
use crate::base::step::Step;
use crate::base::sync::Ordering::Relaxed;
use crate::base::sync::Weak;
use crate::storage::btree::descent::Target;
use crate::storage::btree::{Cursor, Direction, KeyRange};
use crate::storage::space::Need;
use crate::storage::store::{Pace, Store};

const CHANGES_PER_STEP: usize = 512;

impl ChangeBuffer {
    /// Merges some changes if the buffer is nearly full, or if no more are coming.
    pub fn step(&self, store: &Store, pace: Pace) -> Result<Step> {
        if pace == Pace::Busy && !self.is_nearly_full(store) {
            return Ok(Step::Idle);
        }
        let mut from = self.sweep.lock();
        let mut names = self.take_names(store, &mut from)?;
        if names.is_empty() {
            from.clear();
            names = self.take_names(store, &mut from)?;
        }
        drop(from);
        self.merge_names(store, &names).map(|()| Step::of(!names.is_empty()))
    }

    /// Merges every change that is waiting now. It goes on after a failure, and reports the first.
    pub fn merge_all(&self, store: &Store) -> Result<()> {
        let (mut from, mut outcome) = (KeyBuf::new(), Ok(()));
        loop {
            match self.take_names(store, &mut from)? {
                names if names.is_empty() => return outcome,
                names => outcome = outcome.and(self.merge_names(store, &names)),
            }
        }
    }

    fn is_nearly_full(&self, store: &Store) -> bool {
        self.counters.pages.load(Relaxed) >= self.capacity(store) * 15 / 16
    }

    /// Splits a leaf of the buffer. If it may not grow, the caller does a step of the merge, and so is slowed to its pace.
    /// Returns false if the caller had better go to its leaf.
    pub(super) fn make_room(&self, store: &Store, name: &[u8], len: usize) -> bool {
        let (pages, capacity) = (self.counters.pages.load(Relaxed), self.capacity(store));
        match (pages >= capacity).then(|| self.step(store, Pace::Quiet)) {
            // Far above the cap, as after the pool has shrunk, one step is share enough.
            Some(Ok(Step::Progress)) => pages <= capacity + capacity / 8,
            Some(Err(_)) => false,
            Some(Ok(Step::Idle)) | None => self.split(store, name, len, Need::Ordinary).is_ok(),
        }
    }

    pub(super) fn split(&self, store: &Store, name: &[u8], len: usize, need: Need) -> Result<()> {
        self.tree.split(store, name, len, need)?;
        self.count_pages(store)?;
        self.is_nearly_full(store).then(|| self.merger.urge());
        Ok(())
    }

    /// The names of the next changes, which `from` then passes.
    fn take_names(&self, store: &Store, from: &mut KeyBuf) -> Result<Vec<KeyBuf>> {
        let mut rest = KeyRange { start: from.clone(), end: None };
        let (mut cursor, mut names) = (Cursor::new(rest.clone(), Direction::Forward), Vec::new());
        while names.len() < CHANGES_PER_STEP && cursor.advance(store, &self.tree)? {
            let mut name = KeyBuf::new();
            cursor.key(&mut name);
            names.push(name);
        }
        names.last().inspect(|&last| rest.pass(last.clone(), Direction::Forward));
        *from = rest.start;
        Ok(names)
    }

    /// One tree's failure does not hold up the others, nor does one leaf's damage.
    fn merge_names(&self, store: &Store, names: &[KeyBuf]) -> Result<()> {
        let trees = names.chunk_by(|a, b| tree_of(a) == tree_of(b));
        trees.map(|names| self.merge_into_tree(store, names)).fold(Ok(()), Result::and)
    }

    fn merge_into_tree(&self, store: &Store, names: &[KeyBuf]) -> Result<()> {
        let tree = self.users.read().get(&tree_of(&names[0])).and_then(Weak::upgrade);
        let Some((tree, buffering)) = tree.as_ref().and_then(|tree| Some((tree, tree.buffering.get()?))) else {
            names.iter().try_for_each(|name| self.tree.remove(store, name))?;
            return self.count_pages(store);
        };
        let keys = names.iter().map(|name| name.get(buffering.prefix.len()..).unwrap_or_default());
        tree.prefetch(store, keys.clone());
        let (mut merged, mut outcome) = (None::<KeyRange>, Ok(()));
        for key in keys {
            if !merged.as_ref().is_some_and(|merged| merged.contains(key)) {
                match tree.merge_changes(buffering, store, Target::At(key), false) {
                    Err(damage @ Error::Corrupt { .. }) => outcome = outcome.and(Err(damage)),
                    keys => merged = keys?,
                }
            }
        }
        outcome
    }
}

fn tree_of(name: &[u8]) -> TreeId {
    TreeId(Decoder(name).varint().unwrap_or(TreeId::NONE.0))
}
