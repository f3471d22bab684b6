//! The buffer pool: pages in memory, and their way back to the disk.
//!
//! B1. A frame's identity changes only under its exclusive latch, and raises its version.
//! B2. A frame is listed as dirty, with a lower bound of its first change's LSN, before that change is logged.
//! B3. A frame is evicted only when the disk has its contents.
//! B4. A page is written only once the log is durable up to its LSN, and only after its doublewrite copy is synced.
//! B5. A checkpoint never passes the oldest bound of a dirty frame, nor a write that is not yet synced.
//! B6. B2, B4 and B5 leave out temporary pages. They are dirty without being listed, and only eviction writes them.
//! B7. A frame is never unmapped, and never holds a page under a version that it has had before.

mod arena;
mod dirty;
mod doublewrite;
mod frame;
mod guard;
mod heat;
mod hits;
mod hot_pages;
mod lru;
mod page_map;
mod pool;
mod resize;
#[cfg(test)]
mod tests;
mod write_back;

pub(crate) use doublewrite::Doublewrite;
pub(crate) use guard::{Exclusive, Glance, Guard, Shared};
pub(crate) use heat::InPassing;
pub(crate) use hot_pages::HotPages;
pub(crate) use page_map::PageMap;
pub(crate) use pool::{Pool, PoolSize};
