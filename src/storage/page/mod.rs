//! The bytes of a page, and the changes that can be made to them.

mod header;
mod node;
mod node_edit;
mod node_fill;
mod op;
mod words;

pub(crate) use header::Kind;
pub(crate) use node::{Cell, MAX_CELL, Node, Slot};
pub(crate) use node_edit::NodeBuilder;
pub(crate) use node_fill::NodeFiller;
pub(crate) use op::PageOp;
pub(crate) use words::{CellBuf, Field, Page, PageMut, WORDS};

#[cfg(test)]
mod tests;
