//! What the transactions did and saw.
//!
//! H1. Each key has a list, which only grows, and no element is appended twice. So a list's final state gives the order
//!     of its versions, and a read names the version that it saw.
//! H2. A key with no row has the empty list, and a range read is a read of every key in the range. So a phantom is a
//!     dependency like any other.

use std::collections::HashMap;

pub type Key = u32;
pub type Element = u32;

/// A position in [`History::transactions`].
pub type TxnNo = usize;

#[derive(Debug)]
pub enum Step {
    Append(Key, Element),
    Read(Key, Box<[Element]>),
}

#[derive(Debug)]
pub struct Transaction {
    pub steps: Vec<Step>,
    pub committed: bool,
}

pub struct History {
    /// In no particular order.
    pub transactions: Vec<Transaction>,
    /// The lists once every transaction has ended.
    pub lists: HashMap<Key, Box<[Element]>>,
}

impl History {
    pub fn list(&self, key: Key) -> &[Element] {
        self.lists.get(&key).map_or(&[], |list| list)
    }
}

/// The elements that `steps` append to one list, in order.
pub fn appended(steps: &[Step], to: Key) -> impl Iterator<Item = Element> {
    steps.iter().filter_map(move |step| match *step {
        Step::Append(key, element) if key == to => Some(element),
        _ => None,
    })
}
