//! Plain scans of any index.
//!
//! C1. Which rows a scan yields, and in what order, is decided by its view and by the changes that its transaction made
//!     before it started.
//! C2. Each row comes as the transaction last wrote it, and not at all if the transaction has since deleted it.

mod bounds;
mod walk;

pub(crate) use bounds::{Bounds, entries_with, keys_with_prefix};
pub(crate) use walk::{Walk, Want};
