//! The names that an enum column allows.

use std::fmt;

use foldhash::HashMap;

/// Names in their declared order. A name's position is its rank.
pub(crate) struct Variants {
    names: Vec<String>,
    ranks: HashMap<String, usize>,
}

impl Variants {
    pub fn new(names: Vec<String>) -> Variants {
        Variants { ranks: names.iter().cloned().zip(0..).collect(), names }
    }

    #[inline]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    #[inline]
    pub fn rank(&self, name: &str) -> Option<usize> {
        self.ranks.get(name).copied()
    }

    /// A name that is there more than once.
    pub fn repeated(&self) -> Option<&String> {
        self.names.iter().zip(0..).find(|&(name, rank)| self.ranks[name] != rank).map(|(name, _)| name)
    }
}

impl PartialEq for Variants {
    fn eq(&self, other: &Variants) -> bool {
        self.names == other.names
    }
}

impl Eq for Variants {}

impl fmt::Debug for Variants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.fmt(f)
    }
}
