//! Values that are worked out once, and then found by their type.

use std::any::{Any, TypeId};
use std::hash::BuildHasher;

use super::error::Result;
use super::sync::OnceLock;

const CHAINS: usize = 16;

/// It only grows, so finding a value writes to nothing.
#[derive(Default)]
pub(crate) struct Memo([Link; CHAINS]);

type Link = OnceLock<Box<Entry>>;

struct Entry {
    value: Box<dyn Any + Send + Sync>,
    next: Link,
}

impl Memo {
    /// Two threads may both run `make`, and then get the same one of their results.
    #[inline]
    pub fn get_or_try_init<V: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<V>) -> Result<&V> {
        let hash = foldhash::fast::FixedState::default().hash_one(TypeId::of::<V>());
        let mut link = &self.0[hash as usize % CHAINS];
        while let Some(entry) = link.get() {
            match entry.value.downcast_ref() {
                Some(value) => return Ok(value),
                None => link = &entry.next,
            }
        }
        make().map(|value| append(link, value))
    }
}

#[cold]
fn append<V: Any + Send + Sync>(mut link: &Link, value: V) -> &V {
    let mut new = Some(Box::new(Entry { value: Box::new(value), next: Link::new() }));
    loop {
        let entry = link.get_or_init(|| new.take().expect("the search ends where it is put"));
        match entry.value.downcast_ref() {
            Some(value) => return value,
            None => link = &entry.next,
        }
    }
}
