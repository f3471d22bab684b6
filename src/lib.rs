//! An embeddable storage engine.

mod base;
mod schema;
mod storage;

pub use base::error::{Error, Result};
pub use base::limits;
pub use storage::vfs;
