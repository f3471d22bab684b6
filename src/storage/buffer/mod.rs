//! The buffer pool: pages in memory, and their way back to the disk.
//!
//! B1. A frame's identity changes only under its exclusive latch, and raises its version.
//! B2. A frame is listed as dirty, with a lower bound of its first change's LSN, before that change is logged.
//! B3. A frame is evicted only when the disk has its contents.
//! B4. A page is written only once the log is durable up to its LSN, and only after its doublewrite copy is synced.
//! B5. A checkpoint never passes the oldest bound of a dirty frame, nor a write that is not yet synced.
//! B6. B2, B4 and B5 leave out temporary pages. They are dirty without being listed, and only eviction writes them.

mod arena;
mod dirty;
mod doublewrite;
mod frame;
mod guard;
mod lru;
mod page_map;
mod pool;
mod write_back;

pub(crate) use doublewrite::Doublewrite;
pub(crate) use guard::{Exclusive, Glance, Guard, Shared};
pub(crate) use page_map::PageMap;
pub(crate) use pool::Pool;
