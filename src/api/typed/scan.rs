//! Scans that yield structs.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Bound;

use super::binding::{Access, Binding};
use super::field::{Storable, Unfit};
use super::key::{KeyRange, Parts, Prefix};
use super::row::TypedRef;
use super::rows::Rows;
use super::table::{Projection, Shape, Table};
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::db::reader::Source;
use crate::db::scan::{Position, Scan};
use crate::schema::value::{ValueRef, Values};

/// Rows of type `R` in the order of an index. Narrow it with its builder methods, and then iterate. `P` is the tuple of
/// the columns that its bounds can still cover: the index's, and then the primary key's.
///
/// ```
/// use rowlock::prelude::*;
///
/// #[derive(Table)]
/// #[table(index(BY_CUSTOMER = (customer, day)))]
/// struct Order {
///     #[key]
///     id: u64,
///     customer: u64,
///     day: u32,
/// }
///
/// let db = Db::builder().table::<Order>().in_memory()?;
/// db.write(|tx| tx.load((0..20).map(|id| Order { id, customer: id % 2, day: id as u32 })))?;
/// let latest = db.snapshot().scan(Order::BY_CUSTOMER).prefix(1).range(5..15).rev().limit(2);
/// assert_eq!(latest.map(|order| Ok(order?.day)).collect::<Result<Vec<_>>>()?, [13, 11]);
/// # Ok::<(), rowlock::Error>(())
/// ```
///
/// It keeps the promises of a [`Scan`]. It owns its view, so it can be returned or dropped half read. Its transaction's
/// later writes change neither which rows it yields nor their order. It yields an error once, and then ends.
#[must_use = "a scan reads nothing until it is iterated"]
pub struct TypedScan<R, P> {
    scan: Scan,
    /// Only a scan that has failed has none.
    binding: Option<Arc<Binding>>,
    /// Which of the struct's indexes it walks.
    index: usize,
    /// How many parts the prefix has.
    fixed: usize,
    types: PhantomData<fn(P) -> R>,
}

impl<T: Table, P> TypedScan<T, P> {
    #[inline]
    pub(super) fn new(source: Source<'_>, index: usize) -> Self {
        let (scan, binding) = open(source, Access::of::<T>(source.db()), index);
        TypedScan { scan, binding, index, fixed: 0, types: PhantomData }
    }

    /// Lets `change` edit every row of a transaction's scan, as [`delete_all`](Self::delete_all) deletes them. Each row
    /// is changed once, even if that moves it further along the scan.
    pub fn update_all(self, mut change: impl FnMut(&mut T)) -> Result<u64> {
        let TypedScan { scan, binding, .. } = self;
        scan.change_all(|txn, _, primary, stored| {
            let mut row: T = TypedRef::new(stored, bound(&binding)).to_row()?;
            change(&mut row);
            let access = Access::of::<T>(txn.db());
            row.with_values(|values| Rows::with(txn, access, &mut |rows| rows.replace(primary, values)))
        })
    }
}

impl<R: Projection, P> TypedScan<R, P> {
    /// Keeps the rows whose next columns are `values`: one value, or a tuple. They may run on into the primary key.
    ///
    /// Each column must be equal as a whole. For text that starts with `"ab"`, use `range("ab".."ac")`.
    #[inline]
    pub fn prefix<K: Prefix<P::First, P::Others>>(self, values: K) -> TypedScan<R, K::Rest>
    where
        P: Parts,
    {
        let (values, fixed) = (self.admit(K::LEN, values.prefix_values()), self.fixed + K::LEN);
        TypedScan { fixed, ..self.adjust(values, |scan, values| values.with_values(|values| fix(scan, values))) }
    }

    /// Keeps the rows whose next column, after any [`prefix`](Self::prefix), is in `range`. A bound that is a tuple
    /// covers several columns, which must all ascend or all descend.
    ///
    /// The range is one of values, so it is written low to high even on a descending column. It has `None` in it only
    /// if its lower bound is `None`. A second call narrows the first.
    #[inline]
    pub fn range<B: KeyRange<P::First, P::Others>>(self, range: B) -> Self
    where
        P: Parts,
    {
        let ends = match range.ends() {
            [Bound::Unbounded, Bound::Unbounded] if P::First::NULLABLE => {
                return self.then(|scan| narrow(scan, Bound::Excluded(&[ValueRef::Null]), Bound::Unbounded));
            }
            [low, high] => store(low).and_then(|low| Ok((low, store(high)?))),
        };
        let ends = self.admit(B::End::LEN, ends);
        self.adjust(ends, |scan, (low, high)| with_end(low, |low| with_end(high, |high| narrow(scan, low, high))))
    }

    /// Reverses the direction. A scan that has started turns round where it is.
    #[inline]
    pub fn rev(self) -> Self {
        self.then(Scan::rev)
    }

    /// Ends after `rows` more rows. Unlike `take`, it lets the scan copy just what is needed.
    #[inline]
    pub fn limit(self, rows: usize) -> Self {
        self.then(|scan| scan.limit(rows))
    }

    /// Yields a [`Projection`](trait@Projection), and reads only its columns. If a secondary index has them all,
    /// counting the primary key's but no float and none that ignores case, the scan does not visit the table.
    pub fn select<S: Projection<Table = R::Table>>(mut self) -> TypedScan<S, P> {
        let columns = self.scan.table().and_then(|table| Binding::of::<S>(table));
        let columns = columns.map(|binding| self.binding.insert(binding.clone()).columns.clone());
        self.then(|scan| scan.adjust(|scan| columns.map(|columns| scan.project(columns))))
    }

    /// Locks each row exclusively as the scan reaches it, and yields its newest version. See [`Scan::for_update`].
    pub fn for_update(self) -> Self {
        self.then(Scan::for_update)
    }

    /// Like [`for_update`](Self::for_update), with shared locks.
    pub fn for_share(self) -> Self {
        self.then(Scan::for_share)
    }

    /// Makes a locking scan fail with [`Error::LockUnavailable`] where it would wait for a row.
    pub fn nowait(self) -> Self {
        self.then(Scan::nowait)
    }

    /// Makes a locking scan leave out the rows for which it would wait.
    pub fn skip_locked(self) -> Self {
        self.then(Scan::skip_locked)
    }

    /// Goes on after a [`position`](Self::position) of a scan of the same index, within this scan's own bounds.
    pub fn after(self, position: &Position) -> Self {
        self.then(|scan| scan.after(position))
    }

    /// A token for the place after the last row yielded. It can be stored, and used in any later transaction.
    pub fn position(&self) -> Position {
        self.scan.position()
    }

    /// Moves, forward or back, so that the next row is the first whose columns after any [`prefix`](Self::prefix) are
    /// at or past `key` in the scan's direction. The scan stays within its bounds.
    pub fn seek<K: Prefix<P::First, P::Others>>(&mut self, key: K) -> Result<()>
    where
        P: Parts,
    {
        let key = self.admit(K::LEN, key.prefix_values())?;
        self.scan.seek_after_prefix(key)
    }

    /// The next row, borrowed. This allocates nothing for each row, and decodes only the fields that are asked for.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Result<Option<TypedRef<'_, R::Table>>> {
        Ok(self.scan.next_ref()?.map(|row| TypedRef::new(row, bound(&self.binding))))
    }

    /// Reads the next row into a struct whose text and bytes are reused, and returns whether there is one.
    #[inline]
    pub fn next_into(&mut self, row: &mut R) -> Result<bool> {
        let Some(stored) = self.next_ref()? else { return Ok(false) };
        row.reread_row(&stored).map(|()| true).inspect_err(|_| self.scan.end())
    }

    /// The first row.
    pub fn first(self) -> Result<Option<R>> {
        self.limit(1).next().transpose()
    }

    /// The last row. Without a [`limit`](Self::limit), no other is read.
    pub fn last(self) -> Result<Option<R>> {
        self.scan.last()?.map(|row| TypedRef::new(row.as_ref(), bound(&self.binding)).to_row()).transpose()
    }

    /// The exact number of rows, none of which is decoded.
    pub fn count(self) -> Result<u64> {
        self.scan.count()
    }

    /// About how many rows are left, from two descents. See [`Scan::estimate`].
    pub fn estimate(&self) -> Result<u64> {
        self.scan.estimate()
    }

    /// Deletes every row of a transaction's scan, which locks as [`for_update`](Self::for_update) does, and returns how
    /// many there were. If that fails for one, it deletes none.
    pub fn delete_all(self) -> Result<u64> {
        self.scan.delete_all()
    }

    /// Passes on the stored form of a bound that covers `len` columns, if the stored index has those.
    #[inline(always)]
    fn admit<V>(&self, len: usize, stored: Result<V, Unfit>) -> Result<V> {
        match self.binding.as_ref().and_then(|binding| binding.route(self.index).ok()) {
            Some(route) if self.fixed + len > route.parts => Err(past_own_parts(R::Table::SHAPE, self.index)),
            _ => stored.map_err(|unfit| R::Table::SHAPE.unsearchable(self.index, unfit)),
        }
    }

    #[inline(always)]
    fn adjust<V, S, Q>(self, argument: Result<V>, change: impl FnOnce(Scan, V) -> Scan) -> TypedScan<S, Q> {
        self.then(|scan| match argument {
            Ok(argument) => change(scan, argument),
            Err(error) => scan.adjust(|_| Err(error)),
        })
    }

    #[inline(always)]
    fn then<S, Q>(self, change: impl FnOnce(Scan) -> Scan) -> TypedScan<S, Q> {
        let TypedScan { scan, binding, index, fixed, .. } = self;
        TypedScan { scan: change(scan), binding, index, fixed, types: PhantomData }
    }
}

fn open(source: Source<'_>, Access { handle, bind }: Access<'_>, index: usize) -> (Scan, Option<Arc<Binding>>) {
    let mut binding = None;
    let choose = |table: &_| binding.insert(bind(table)?.clone()).route(index).map(|route| route.index);
    let mut scan = Scan::new(source, handle.lineage(), choose);
    if let (Some(Binding { columns: columns @ Some(_), .. }), Ok(_)) = (binding.as_deref(), scan.table()) {
        scan.project(columns.clone());
    }
    (scan, binding)
}

fn fix(scan: Scan, values: &[ValueRef<'_>]) -> Scan {
    scan.prefix(values)
}

fn narrow(scan: Scan, low: Bound<&[ValueRef<'_>]>, high: Bound<&[ValueRef<'_>]>) -> Scan {
    scan.range::<&[ValueRef<'_>]>((low, high))
}

#[inline(always)]
fn with_end<V>(end: Bound<impl Values>, work: impl FnOnce(Bound<&[ValueRef<'_>]>) -> V) -> V {
    match &end {
        Bound::Included(key) | Bound::Excluded(key) => key.with_values(|values| work(end.as_ref().map(|_| values))),
        Bound::Unbounded => work(Bound::Unbounded),
    }
}

#[inline(always)]
fn bound(binding: &Option<Arc<Binding>>) -> &Binding {
    binding.as_ref().expect("a scan that yields a row has been bound")
}

#[inline(always)]
fn store<First, Others, K: Prefix<First, Others>>(end: Bound<&K>) -> Result<Bound<impl Values>, Unfit> {
    Ok(match end {
        Bound::Included(key) => Bound::Included(key.prefix_values()?),
        Bound::Excluded(key) => Bound::Excluded(key.prefix_values()?),
        Bound::Unbounded => Bound::Unbounded,
    })
}

#[cold]
fn past_own_parts(shape: &Shape, index: usize) -> Error {
    let (table, index) = (shape.name, shape.indexes[index].0);
    Error::misuse(format!(
        "bounds cannot run past index {index:?}, as table {table:?} is not stored by its struct's key"
    ))
}

impl<R: Projection, P> Iterator for TypedScan<R, P> {
    type Item = Result<R>;

    #[inline]
    fn next(&mut self) -> Option<Result<R>> {
        // Spelled out, as each combinator would copy the struct.
        let error = match self.next_ref() {
            Ok(row) => match R::read_row(&row?) {
                Ok(row) => return Some(Ok(row)),
                Err(error) => error,
            },
            Err(error) => error,
        };
        self.scan.end();
        Some(Err(error))
    }
}

impl<R, P> fmt::Debug for TypedScan<R, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedScan").field(&self.scan).finish()
    }
}
