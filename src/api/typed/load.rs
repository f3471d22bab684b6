//! Bulk loads of structs.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;

use super::binding::Binding;
use super::table::Table;
use super::write::with_new_values;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::db::loader::Loader;
use crate::db::transaction::Txn;
use crate::engine::build::BuildOptions;

/// A row of table `T`, or a reference to one. Unlike `Borrow` alone, it lets `T` be inferred.
pub trait AsRow<T>: Borrow<T> {}

impl<T: Table> AsRow<T> for T {}
impl<T: Table> AsRow<T> for &T {}

impl Txn {
    /// Adds many rows, in any order, and returns how many. It adds all of them or none.
    ///
    /// An empty table is built from the bottom up, which is much faster than inserts.
    pub fn load<T: Table>(&self, rows: impl IntoIterator<Item = impl AsRow<T>>) -> Result<u64> {
        let mut loader = self.loader::<T>(&BuildOptions::new())?;
        rows.into_iter().try_for_each(|row| loader.push(row.borrow()))?;
        loader.finish()
    }

    /// Starts a [`load`](Self::load) that has options, and takes its rows one at a time.
    pub fn loader<T: Table>(&self, options: &BuildOptions) -> Result<TypedLoader<'_, T>> {
        let loader = self.handle::<T>().loader(self, options)?;
        Ok(TypedLoader { binding: Binding::of::<T>(loader.table())?.clone(), loader, table: PhantomData })
    }
}

/// A bulk load of table `T`, from [`Txn::loader`]. It behaves as a [`Loader`] does.
#[must_use = "nothing is loaded without `finish`"]
pub struct TypedLoader<'a, T> {
    loader: Loader<'a>,
    binding: Arc<Binding>,
    table: PhantomData<fn(T)>,
}

impl<T: Table> TypedLoader<'_, T> {
    /// Takes one more row.
    #[inline]
    pub fn push(&mut self, row: &T) -> Result<()> {
        // The outer error is that of a field which cannot be stored, and of which the loader has not heard.
        let pushed = with_new_values(row, |values| Ok(self.binding.as_row(values, |row| self.loader.push(row))));
        pushed.map_err(|error| self.loader.fail(error))?
    }

    /// Completes the load, and returns the number of rows.
    pub fn finish(self) -> Result<u64> {
        self.loader.finish()
    }
}

impl<T: Table> fmt::Debug for TypedLoader<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TypedLoader").field("table", &T::TABLE_NAME).finish_non_exhaustive()
    }
}
