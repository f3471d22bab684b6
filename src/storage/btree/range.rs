//! Ranges of keys, and where a walk of one stands within a leaf.

use std::ops::Range;

use super::descent::Target;
use crate::base::codec::{KeyBuf, Malformed};
use crate::storage::page::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// The keys from `start` up to, but without, `end`. The default is all keys.
#[derive(Clone, Default)]
pub(crate) struct KeyRange {
    pub start: KeyBuf,
    pub end: Option<KeyBuf>,
}

/// How far a walk got within a leaf.
pub(super) enum Stop {
    WithinLeaf(KeyBuf),
    AtFence(KeyBuf),
    AtEnd,
}

/// The first key after `key`.
#[inline]
fn after(mut key: KeyBuf) -> KeyBuf {
    key.push(0);
    key
}

impl KeyRange {
    #[inline]
    pub fn only(key: &[u8]) -> KeyRange {
        KeyRange { start: KeyBuf::from_slice(key), end: Some(after(KeyBuf::from_slice(key))) }
    }

    /// The keys between a node's fences.
    pub(super) fn of(node: Node<'_>) -> KeyRange {
        KeyRange { start: node.lower_fence(), end: node.upper_fence() }
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.end.as_deref().is_none_or(|end| key < end)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.end.as_ref().is_some_and(|end| *end <= self.start)
    }

    /// Leaves out the keys below `start`.
    #[inline]
    pub fn start_at(&mut self, start: KeyBuf) {
        if start > self.start {
            self.start = start;
        }
    }

    /// Leaves out the keys from `end` on.
    #[inline]
    pub fn end_at(&mut self, end: KeyBuf) {
        if self.end.as_ref().is_none_or(|old| end < *old) {
            self.end = Some(end);
        }
    }

    /// Leaves out `key`, and the keys that a walk in `direction` meets before it.
    pub fn pass(&mut self, key: KeyBuf, direction: Direction) {
        match direction {
            Direction::Forward => self.start_at(after(key)),
            Direction::Backward => self.end_at(key),
        }
    }

    /// The keys that a walk in `direction` meets before `key`, and that one too if `inclusive`.
    pub fn up_to(&self, key: &[u8], inclusive: bool, direction: Direction) -> KeyRange {
        let (mut keys, key) = (self.clone(), KeyBuf::from_slice(key));
        match direction {
            Direction::Forward => keys.end_at(if inclusive { after(key) } else { key }),
            Direction::Backward => keys.start_at(if inclusive { key } else { after(key) }),
        }
        keys
    }

    /// The leaf where a walk goes on.
    #[inline]
    pub(super) fn target(&self, direction: Direction) -> Target<'_> {
        match direction {
            Direction::Forward => Target::At(&self.start),
            Direction::Backward => Target::Below(self.end.as_deref()),
        }
    }

    /// The prefix of that leaf. The bound that led there lies within its fences, and so has it.
    #[inline]
    pub(super) fn prefix_in(&self, leaf: Node<'_>, direction: Direction) -> &[u8] {
        let near =
            if direction == Direction::Forward { &self.start[..] } else { self.end.as_deref().unwrap_or_default() };
        near.get(..leaf.prefix_len()).unwrap_or_default()
    }

    /// The slots of that leaf that are in the range.
    #[inline]
    pub(super) fn slots_in(&self, leaf: Node<'_>, prefix: &[u8]) -> Range<usize> {
        let find = |bound: &KeyBuf| bound.starts_with(prefix).then(|| leaf.lower_bound(bound));
        let first = find(&self.start).unwrap_or(0);
        first..self.end.as_ref().and_then(find).unwrap_or(leaf.count()).max(first)
    }

    /// Leaves out what a walk has got past. No progress at all means a damaged leaf.
    pub(super) fn move_to(&mut self, stop: Stop, direction: Direction) -> Result<(), Malformed> {
        let KeyRange { start, end } = self;
        match (stop, direction) {
            (Stop::AtEnd, _) => *end = Some(KeyBuf::new()),
            (Stop::WithinLeaf(key), Direction::Forward) if key >= *start => *start = after(key),
            (Stop::AtFence(key), Direction::Forward) if key > *start => *start = key,
            (Stop::WithinLeaf(key) | Stop::AtFence(key), Direction::Backward)
                if end.as_ref().is_none_or(|end| key < *end) =>
            {
                *end = Some(key);
            }
            _ => return Err(Malformed("keys are out of order")),
        }
        Ok(())
    }
}

impl Stop {
    /// Where a walk stands after all of a leaf's `slots`.
    #[inline]
    pub fn after(leaf: Node<'_>, slots: &Range<usize>, direction: Direction) -> Stop {
        match direction {
            Direction::Forward if slots.end == leaf.count() => leaf.upper_fence().map_or(Stop::AtEnd, Stop::AtFence),
            Direction::Backward if slots.start == 0 => Stop::AtFence(leaf.lower_fence()),
            _ => Stop::AtEnd,
        }
    }
}
