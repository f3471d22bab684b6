//! Bytes in pages: from files at the bottom to B+-trees and long values at the top.

pub(crate) mod blob;
pub(crate) mod btree;
pub(crate) mod buffer;
pub(crate) mod file;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
pub(crate) mod mtr;
pub(crate) mod page;
pub(crate) mod redo;
pub(crate) mod replay;
#[cfg(any(test, feature = "fuzzing"))]
mod rig;
pub(crate) mod space;
pub(crate) mod store;
pub mod vfs;

#[cfg(test)]
mod tests;
