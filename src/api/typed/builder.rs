//! From a struct to its table: declaring it at open, and its run-time handle.

use super::binding::handle_of;
use super::table::Table;
use crate::db::database::Db;
use crate::db::options::Builder;
use crate::db::table::TableHandle;

impl Builder {
    /// Declares a struct's table, which opening then creates or brings up to date, as [`declare`](Self::declare) says.
    ///
    /// So a struct can gain an index, an enum's variant, or a field that is an `Option` or has a
    /// `#[column(default)]`, with no other code. `#[column(was = "old")]` renames a column. A struct that lacks a
    /// stored column leaves its values alone, so an earlier version of the program still works.
    pub fn table<T: Table>(mut self) -> Builder {
        self.declarations.add_table(T::definition());
        self
    }
}

impl Db {
    /// The run-time handle of a struct's table, as for [`TableHandle::wait_changed`]. Its calls fail while there is no
    /// such table.
    pub fn table_of<T: Table>(&self) -> TableHandle {
        handle_of::<T>(&self.0).clone()
    }
}
