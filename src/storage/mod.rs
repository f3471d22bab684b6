//! Bytes in pages.

pub mod vfs;
