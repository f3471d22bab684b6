//! The typed reads that a snapshot and a transaction have in common.

use super::constants::Index;
use super::key::Key;
use super::lookup::Lookup;
use super::scan::TypedScan;
use super::table::{KeyOf, Projection, Table};
use crate::base::error::Result;
use crate::db::reader::{self as run_time, AsSource, Snapshot};
use crate::db::transaction::Txn;
use crate::table::version::RowVersion;

/// They are methods of the two types as well as of the trait, so that they need no import.
macro_rules! reads {
    ($($vis:tt)?) => {
        /// The row with this key, as the table's struct or a [`Projection`](trait@Projection) of it. Below
        /// serializable, it never waits for a lock.
        #[inline]
        $($vis)? fn get<R: Projection>(&self, key: impl Key<KeyOf<R>>) -> Result<Option<R>>
        where
            Self: Sized,
        {
            Lookup::new(self.source()).get(key.key_values())
        }

        /// Like [`get`](Self::get), into a struct whose text and bytes are reused, so that nothing is allocated.
        /// Returns whether there is such a row. After an error, some fields may have changed.
        #[inline]
        $($vis)? fn get_into<R: Projection>(&self, key: impl Key<KeyOf<R>>, row: &mut R) -> Result<bool>
        where
            Self: Sized,
        {
            Lookup::new(self.source()).get_into(key.key_values(), row)
        }

        /// Like [`get`](Self::get), with the row's version for [`Txn::update_if`] or [`Txn::delete_if`].
        $($vis)? fn get_versioned<R: Projection>(&self, key: impl Key<KeyOf<R>>) -> Result<Option<(R, RowVersion)>>
        where
            Self: Sized,
        {
            let lookup = Lookup::new(self.source()).with_version();
            lookup.find::<R, _>(key.key_values(), |row| Ok((row.to_row()?, row.version()?)))
        }

        /// The rows with these keys, in the same order and from one view. It is faster than a `get` for each.
        $($vis)? fn get_many<R: Projection>(
            &self,
            keys: impl IntoIterator<Item = impl Key<KeyOf<R>>>,
        ) -> Result<Vec<Option<R>>>
        where
            Self: Sized,
        {
            Lookup::new(self.source()).get_many(&Vec::from_iter(keys))
        }

        /// The first row with this key in an index. In a unique index, that is the only one.
        #[inline]
        $($vis)? fn get_by<T: Table, K, P, F>(&self, index: Index<T, K, P, F>, key: impl Key<K>) -> Result<Option<T>>
        where
            Self: Sized,
        {
            Lookup::new(self.source()).in_index(index.number()).get(key.key_values())
        }

        /// Like [`get_by`](Self::get_by), into a struct as [`get_into`](Self::get_into) reads.
        #[inline]
        $($vis)? fn get_by_into<R: Projection, K, P, F>(
            &self,
            index: Index<R::Table, K, P, F>,
            key: impl Key<K>,
            row: &mut R,
        ) -> Result<bool>
        where
            Self: Sized,
        {
            Lookup::new(self.source()).in_index(index.number()).get_into(key.key_values(), row)
        }

        /// All rows, in the order of an index. That of the key is [`T::PRIMARY`](Table::PRIMARY).
        #[inline]
        $($vis)? fn scan<T: Table, K, P, F>(&self, index: Index<T, K, P, F>) -> TypedScan<T, P>
        where
            Self: Sized,
        {
            TypedScan::new(self.source(), index.number())
        }
    };
}

/// What rows can be read through: a [`Snapshot`] or a [`Txn`]. Run-time handles take one too. This trait is sealed.
///
/// ```
/// use rowlock::prelude::*;
///
/// #[derive(Table)]
/// struct Stock {
///     #[key]
///     sku: String,
///     on_hand: u32,
/// }
///
/// fn on_hand(reader: &impl Reader, sku: &str) -> Result<u32> {
///     Ok(reader.get::<Stock>(sku)?.map_or(0, |stock| stock.on_hand))
/// }
///
/// let db = Db::builder().table::<Stock>().in_memory()?;
/// let tx = db.begin()?;
/// tx.insert(&Stock { sku: "tea".into(), on_hand: 3 })?;
/// assert_eq!((on_hand(&tx, "tea")?, on_hand(&db.snapshot(), "tea")?), (3, 0));
/// # Ok::<(), rowlock::Error>(())
/// ```
pub trait Reader: run_time::Reader {
    reads!();
}

impl Reader for Snapshot {}
impl Reader for Txn {}
impl<R: Reader + ?Sized> Reader for &R {}

impl Snapshot {
    reads!(pub);
}

impl Txn {
    reads!(pub);
}
