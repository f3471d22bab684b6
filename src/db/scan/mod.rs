//! Scans, which are also the cursors of the run-time API.

mod change;
mod position;

use std::fmt;
use std::ops::{Bound, RangeBounds};

pub use self::position::Position;
use super::reader::{Pinned, Source, Start};
use super::transaction::Inner;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::schema::catalog::ColumnKey;
use crate::schema::value::Values;
use crate::storage::btree::{Direction, KeyRange};
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::row::{Projection, Row, RowRef};
use crate::table::scan::{Bounds, Walk, Want};
use crate::table::write::{LockingScan, WhenBusy};
use crate::txn::lock::LockMode;
use crate::txn::system::System;

/// Rows in the order of an index. Narrow it with its builder methods, and then iterate.
///
/// ```
/// # use rowlock::{Db, TableDef, Type};
/// # let db = Db::in_memory()?;
/// # let def = TableDef::new("orders").column("id", Type::U64).column("customer", Type::U64).column("day", Type::U32);
/// # let orders = db.create_table(def.primary_key(["id"]).index("by_customer", ["customer", "day"]))?;
/// # db.write(|tx| (0..20).try_for_each(|i| orders.insert(tx, (i, i % 2, i))))?;
/// let by_customer = orders.index("by_customer")?;
/// let latest = by_customer.scan(&db.snapshot()).prefix(1).range(5..15).rev().limit(2);
/// let days = latest.map(|row| row?.get("day")).collect::<rowlock::Result<Vec<u32>>>()?;
/// assert_eq!(days, [13, 11]);
/// # Ok::<(), rowlock::Error>(())
/// ```
///
/// A scan owns its view and holds no latch, so it can be kept, returned, or dropped half read. One made from a
/// transaction fails once that has ended.
///
/// Writing while iterating is fine. The transaction's later writes change neither which rows the scan yields nor their
/// order. But each row comes as the transaction last wrote it, and not at all if it has since deleted it.
///
/// A scan yields an error once, and then ends. A mistake in building it comes out that way too.
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan {
    table: Arc<Table>,
    index: usize,
    source: Supply,
    bounds: Bounds,
    direction: Direction,
    origin: Origin,
    remaining: u64,
    /// The number of the transaction's changes when the walk started, if it has. A later change makes its copies stale.
    walking_since: Option<u64>,
    has_walked: bool,
    /// The transaction's moment at the last row that was looked into.
    moment: u64,
    walk: Walk,
}

/// Where the rows come from.
enum Supply {
    Plain(Pinned),
    Locking(Locking),
    /// An error that has yet to be yielded, or nothing once it has been.
    Failed(Option<Error>),
}

struct Locking {
    txn: Arc<Inner>,
    lineage: Arc<Lineage>,
    start: Start,
    mode: LockMode,
    busy: WhenBusy,
    /// It has reached its end, and does not look again.
    is_done: bool,
}

impl Supply {
    /// With the version of the table, and the index that `choose` finds in it.
    #[inline]
    fn of(
        source: Source<'_>,
        lineage: &Arc<Lineage>,
        choose: impl FnOnce(&Table) -> Result<usize>,
    ) -> Result<(Supply, Arc<Table>, usize)> {
        let Some(txn) = source.locking() else {
            return source.pin(lineage, choose).map(|(pinned, table, index)| (Supply::Plain(pinned), table, index));
        };
        let (session, system) = (&txn.open()?.session, &txn.db.engine.system);
        lineage.check_owner(&system.store)?;
        let table = session.latest(system, lineage).ok_or_else(|| lineage.gone())?;
        let supply = Supply::locking((txn.clone(), Start::of(&session.trx)), lineage.clone(), LockMode::Shared);
        Ok((supply, table.clone(), choose(&table)?))
    }

    fn locking((txn, start): (Arc<Inner>, Start), lineage: Arc<Lineage>, mode: LockMode) -> Supply {
        Supply::Locking(Locking { txn, lineage, start, mode, busy: WhenBusy::Wait, is_done: false })
    }

    /// The error of a scan that has failed, for a call that cannot just end.
    fn failure(error: &Option<Error>) -> Error {
        error.clone().unwrap_or_else(|| Error::misuse("the scan has failed"))
    }
}

/// Where the walk starts, unless it has yielded a row already.
enum Origin {
    Edge,
    After(KeyBuf),
    Seek(KeyBuf),
}

impl Scan {
    #[inline]
    pub(crate) fn new(
        source: Source<'_>,
        lineage: &Arc<Lineage>,
        choose: impl FnOnce(&Table) -> Result<usize>,
    ) -> Scan {
        let failed = |error| (Supply::Failed(Some(error)), Table::nothing().clone(), PRIMARY);
        let (source, table, index) = Supply::of(source, lineage, choose).unwrap_or_else(failed);
        Scan {
            table,
            index,
            source,
            bounds: Bounds::default(),
            direction: Direction::Forward,
            origin: Origin::Edge,
            remaining: u64::MAX,
            walking_since: None,
            has_walked: false,
            moment: 0,
            walk: Walk::new(index),
        }
    }

    /// The version that it reads. A locking scan may move on to a later one, which has the same columns.
    pub(crate) fn table(&self) -> Result<&Arc<Table>> {
        if let Supply::Failed(error) = &self.source { Err(Supply::failure(error)) } else { Ok(&self.table) }
    }

    /// Keeps the rows whose leading columns in the index are `values`. They may run on into the primary key, and a
    /// second call fixes the columns after those of the first.
    ///
    /// Each column must be equal as a whole. For text that starts with `"ab"`, use `range("ab".."ac")`.
    #[inline]
    pub fn prefix(self, values: impl Values) -> Scan {
        self.adjust(|scan| values.with_values(|values| scan.bounds.fix(&scan.table.schema, scan.index, values)))
    }

    /// Keeps the rows whose next column, after any [`prefix`](Self::prefix), is in `range`. A bound that is a tuple
    /// covers several columns, which must all ascend or all descend.
    ///
    /// The range is one of values, so it is written low to high even on a descending column. It has NULL in it only if
    /// its lower bound is NULL. A second call narrows the first.
    #[inline]
    pub fn range<K: Values>(self, range: impl RangeBounds<K>) -> Scan {
        self.adjust(|Scan { table, index, bounds, .. }| {
            let [low, high] =
                [range.start_bound(), range.end_bound()].map(|bound| bounds.limit(&table.schema, *index, bound));
            bounds.narrow(&table.schema, *index, low?, high?)
        })
    }

    /// Reverses the direction. A scan that has started turns round where it is.
    #[inline]
    pub fn rev(self) -> Scan {
        self.adjust(|scan| {
            scan.direction =
                if scan.direction == Direction::Forward { Direction::Backward } else { Direction::Forward };
            Ok(())
        })
    }

    /// Ends after `rows` more rows. Unlike `take`, it lets the scan copy just what is needed.
    #[inline]
    pub fn limit(mut self, rows: usize) -> Scan {
        self.remaining = self.remaining.min(rows as u64);
        self
    }

    /// Reads only these columns. If a secondary index has them all, counting the primary key's but no float, the scan
    /// does not visit the table.
    pub fn columns<C: ColumnKey>(self, columns: impl IntoIterator<Item = C>) -> Scan {
        self.adjust(|scan| Projection::new(&scan.table.schema, columns).map(|columns| scan.project(Some(columns))))
    }

    /// Only for a scan that is new, or is being adjusted.
    #[inline]
    pub(crate) fn project(&mut self, columns: Option<Projection>) {
        self.walk.project(&self.table, columns);
    }

    /// Locks each row exclusively as the scan reaches it, and yields its newest version. At repeatable read and
    /// serializable it also locks the gaps that it passes, so that nobody can insert there, unless its prefix is a whole
    /// unique key that it finds. Only a scan of a transaction can lock.
    pub fn for_update(self) -> Scan {
        self.lock(LockMode::Exclusive)
    }

    /// Like [`for_update`](Self::for_update), with shared locks.
    pub fn for_share(self) -> Scan {
        self.lock(LockMode::Shared)
    }

    /// Makes a locking scan fail with [`Error::LockUnavailable`] where it would wait for a row.
    pub fn nowait(self) -> Scan {
        self.when_busy(WhenBusy::Fail)
    }

    /// Makes a locking scan leave out the rows for which it would wait.
    pub fn skip_locked(self) -> Scan {
        self.when_busy(WhenBusy::Skip)
    }

    /// Moves, forward or back, so that the next row is the first whose leading columns are at or past `key` in the
    /// scan's direction. The scan stays within its bounds.
    pub fn seek(&mut self, key: impl Values) -> Result<()> {
        let mut prefix = KeyBuf::new();
        key.with_values(|values| self.table()?.schema.search_key(self.index, 0, values, &mut prefix))?;
        self.pause();
        self.origin = Origin::Seek(prefix);
        Ok(())
    }

    /// Like [`seek`](Self::seek), with the columns that come after the scan's prefix.
    pub(crate) fn seek_after_prefix(&mut self, key: impl Values) -> Result<()> {
        if let Bound::Included((prefix, _)) =
            self.bounds.limit(&self.table()?.schema, self.index, Bound::Included(&key))?
        {
            self.pause();
            self.origin = Origin::Seek(prefix);
        }
        Ok(())
    }

    /// Yields no more, as after an error of its own.
    pub(crate) fn end(&mut self) {
        self.source = Supply::Failed(None);
    }

    /// The next row, borrowed. This allocates nothing for each row.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Result<Option<RowRef<'_>>> {
        Ok(self.advance(Want::Rows)?.then(|| self.walk.row(&self.table)))
    }

    /// The first row.
    pub fn first(self) -> Result<Option<Row>> {
        self.limit(1).next().transpose()
    }

    /// The last row. Without a [`limit`](Self::limit), no other is read.
    pub fn last(mut self) -> Result<Option<Row>> {
        if self.remaining <= u64::MAX / 2 {
            return self.try_fold(None, |_, row| row.map(Some));
        }
        self.pause();
        (self.bounds.keys, self.origin) = (self.keys_left(), Origin::Edge);
        self.rev().first()
    }

    /// The exact number of rows, none of which is decoded.
    pub fn count(mut self) -> Result<u64> {
        let mut count = 0;
        while self.advance(Want::Count)? {
            count += 1;
        }
        Ok(count)
    }

    /// About how many rows are left, from the paths to the two ends of the range. It counts uncommitted rows, and
    /// deleted ones that have not been purged.
    pub fn estimate(&self) -> Result<u64> {
        let estimate = |system: &System| self.table.trees[self.index].estimate(&system.store, &self.keys_left());
        let rows = match &self.source {
            Supply::Plain(pinned) => pinned.read(&self.table, self.index, |sight, _| estimate(sight.system)),
            Supply::Locking(Locking { txn, lineage, .. }) => txn.call(lineage, LockMode::Shared, |writer| {
                writer.follow_scan(&self.table, self.index).and_then(|()| estimate(&txn.db.engine.system))
            }),
            Supply::Failed(error) => Err(Supply::failure(error)),
        };
        rows.map(|rows| rows.min(self.remaining))
    }

    fn lock(self, mode: LockMode) -> Scan {
        self.adjust(|scan| {
            match &mut scan.source {
                Supply::Plain(pinned) => {
                    scan.source = Supply::locking(pinned.for_locking(scan.has_walked)?, scan.table.lineage()?, mode)
                }
                Supply::Locking(locking) => locking.mode = mode,
                Supply::Failed(_) => {}
            }
            Ok(())
        })
    }

    fn when_busy(self, busy: WhenBusy) -> Scan {
        self.adjust(|scan| match &mut scan.source {
            Supply::Locking(locking) => {
                locking.busy = busy;
                Ok(())
            }
            _ => Err(Error::misuse("`nowait` and `skip_locked` come after `for_update` or `for_share`")),
        })
    }

    #[inline(always)]
    pub(crate) fn adjust(mut self, change: impl FnOnce(&mut Scan) -> Result<()>) -> Scan {
        self.pause();
        if !matches!(self.source, Supply::Failed(_))
            && let Err(error) = change(&mut self)
        {
            self.source = Supply::Failed(Some(error));
        }
        self
    }

    /// Makes the next row start a new walk, from the last one.
    #[inline(always)]
    fn pause(&mut self) {
        if let Supply::Locking(locking) = &mut self.source {
            locking.is_done = false;
            *self.walk.ahead() = Default::default();
        }
        if self.walking_since.take().is_some()
            && let Some(key) = self.walk.take_last_key()
        {
            self.origin = Origin::After(key);
        }
    }

    fn keys_left(&self) -> KeyRange {
        keys_left(&self.bounds, self.direction, &self.origin, &self.walk)
    }

    #[inline(always)]
    fn advance(&mut self, want: Want) -> Result<bool> {
        if let Scan {
            source: Supply::Plain(pinned),
            walking_since: Some(_),
            remaining: remaining @ 1..,
            moment,
            walk,
            ..
        } = self
            && pinned.view_if_still(*moment).is_some_and(|view| walk.advance_quickly(view))
        {
            *remaining -= 1;
            return Ok(true);
        }
        self.advance_in_full(want)
    }

    #[inline(never)]
    fn advance_in_full(&mut self, want: Want) -> Result<bool> {
        let Scan {
            table,
            index,
            source,
            bounds,
            direction,
            origin,
            remaining,
            walking_since,
            has_walked,
            moment,
            walk,
        } = self;
        let advanced = match source {
            Supply::Failed(error) => return error.take().map_or(Ok(false), Err),
            _ if *remaining == 0 => return Ok(false),
            Supply::Locking(_) => self.advance_locking(),
            Supply::Plain(pinned) => pinned.read(table, *index, |sight, changes| {
                *moment = pinned.moment();
                if *walking_since != Some(changes) {
                    // A transaction that has just written is likely to write again, and make a longer batch stale.
                    let rows = if walking_since.is_some() {
                        Some(1)
                    } else {
                        u32::try_from(*remaining).ok().map(|rows| rows as usize)
                    };
                    walk.start(keys_left(bounds, *direction, origin, walk), *direction, rows);
                    (*walking_since, *has_walked) = (Some(changes), true);
                }
                walk.advance(sight, table, want)
            }),
        };
        match advanced {
            Ok(found) => self.remaining -= u64::from(found),
            Err(_) => self.source = Supply::Failed(None),
        }
        advanced
    }

    #[inline(never)]
    fn advance_locking(&mut self) -> Result<bool> {
        let (keys, is_point) = (self.keys_left(), self.bounds.is_point(&self.table.schema, self.index));
        let Supply::Locking(Locking { txn, lineage, start, mode, busy, is_done: is_done @ false }) = &mut self.source
        else {
            return Ok(false);
        };
        let (index, direction, started_at) = (self.index, self.direction, start.sequence);
        let scan = LockingScan { index, keys, direction, mode: *mode, busy: *busy, is_point, started_at };
        let passing = self.walk.start_row();
        let found = txn.call(lineage, *mode, |writer| {
            if !Arc::ptr_eq(writer.table(), &self.table) {
                writer.follow_scan(&self.table, index)?;
                self.table = writer.table().clone();
            }
            writer.next_locked(scan, self.walk.buffer())
        })?;
        drop(passing);
        *is_done = found.is_none() || is_point;
        let Some((key, leaf)) = found else { return Ok(false) };
        self.origin = Origin::After(key);
        if !self.walk.ahead().is_at(leaf) {
            let rest = keys_left(&self.bounds, direction, &self.origin, &self.walk);
            self.walk.ahead().follow(&txn.db.engine.system.store, &self.table.trees[index], leaf, &rest, direction);
        }
        Ok(true)
    }
}

fn keys_left(bounds: &Bounds, direction: Direction, origin: &Origin, walk: &Walk) -> KeyRange {
    let mut keys = bounds.keys.clone();
    match (walk.last_key(), origin) {
        (Some(key), _) => keys.pass(key, direction),
        (None, Origin::After(key)) => keys.pass(key.clone(), direction),
        (None, Origin::Seek(prefix)) => keys = bounds.onward_from(prefix.clone(), direction),
        (None, Origin::Edge) => {}
    }
    keys
}

impl Iterator for Scan {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.next_ref().map(|row| row.map(|row| row.to_row())).transpose()
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (table, index) = (self.table.schema.name(), &self.table.schema.indexes()[self.index].name);
        f.debug_struct("Scan").field("table", &table).field("index", index).finish_non_exhaustive()
    }
}
