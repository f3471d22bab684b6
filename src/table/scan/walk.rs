//! Walking an index, and yielding the rows that a reader sees.

use smallvec::SmallVec;

use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::sync::Arc;
use crate::storage::btree::{Cursor, DEAD_STREAK, Direction, KeyRange, ReadAhead, Tree};
use crate::storage::buffer::InPassing;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read::{self, Entry};
use crate::table::row::{Projection, RowBuf, RowRef};
use crate::txn::stamp::Stamp;
use crate::txn::versions::{Found, Sight};
use crate::txn::view::View;

/// How many rows an index scan starts to fetch at once.
const LOOKAHEAD: usize = 16;
/// The rows that a walk fetches after so many do not count as used.
const LONG_WALK: u8 = 64;

/// Whether the caller will look at the rows, or only count them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Want {
    Rows,
    Count,
}

pub(crate) struct Walk {
    index: usize,
    cursor: Cursor,
    /// The index has every column that was asked for.
    covering: bool,
    row: RowBuf,
    /// The current row is the cursor's value, not `row`.
    in_cursor: bool,
    /// How many more entries have had their rows prefetched.
    prefetched: usize,
    /// How many rows have been fetched, up to [`LONG_WALK`].
    fetched: u8,
    scratch: [Vec<u8>; 2],
}

impl Walk {
    #[inline]
    pub fn new(index: usize) -> Walk {
        let cursor = Cursor::new(KeyRange::default(), Direction::Forward);
        Walk {
            index,
            cursor,
            covering: false,
            row: RowBuf::default(),
            in_cursor: false,
            prefetched: 0,
            fetched: 0,
            scratch: Default::default(),
        }
    }

    pub fn project(&mut self, table: &Table, projection: Option<Projection>) {
        let covers = |asked: &Projection| asked.columns().iter().all(|&column| table.schema.covers(self.index, column));
        self.covering = projection.as_ref().is_some_and(covers);
        self.row.extras.projection = projection;
    }

    /// Goes on with `keys`, of which the caller expects to want about `rows`.
    #[inline]
    pub fn start(&mut self, keys: KeyRange, direction: Direction, rows: Option<usize>) {
        self.cursor.reset(keys, direction, rows);
        self.prefetched = 0;
    }

    /// The key of the last row yielded.
    pub fn last_key(&self) -> Option<KeyBuf> {
        self.cursor.marked_key()
    }

    /// Like [`last_key`](Self::last_key), and forgets it.
    pub fn take_last_key(&mut self) -> Option<KeyBuf> {
        self.cursor.take_marked_key()
    }

    /// The buffer in which a locking scan, which does its own walking, puts the current row.
    pub fn buffer(&mut self) -> &mut RowBuf {
        self.in_cursor = false;
        &mut self.row
    }

    /// For a locking scan, which reports its leaves itself.
    pub fn ahead(&mut self) -> &mut ReadAhead {
        &mut self.cursor.ahead
    }

    /// Counts a row, and gives what to hold while working on it.
    #[inline]
    pub fn start_row(&mut self) -> Option<InPassing> {
        let is_long = self.fetched == LONG_WALK;
        self.fetched += u8::from(!is_long);
        is_long.then(InPassing::start)
    }

    pub fn leaf(&self) -> PageNo {
        self.cursor.leaf()
    }

    /// Reads the first row of `keys` into `row`, and returns whether there is one.
    #[inline]
    pub fn first(
        sight: &Sight<'_>,
        table: &Arc<Table>,
        index: usize,
        keys: KeyRange,
        row: &mut RowBuf,
    ) -> Result<bool> {
        let mut walk = Walk::new(index);
        std::mem::swap(&mut walk.row, row);
        let projection = walk.row.extras.projection.take();
        walk.project(table, projection);
        walk.start(keys, Direction::Forward, Some(1));
        let found = walk.advance(sight, table, Want::Rows);
        if walk.in_cursor && matches!(found, Ok(true)) {
            walk.row.cell.set(walk.cursor.value());
        }
        std::mem::swap(&mut walk.row, row);
        found
    }

    /// Moves to the next row if that takes nothing but its copy, as for nearly all rows of a long scan.
    #[inline(always)]
    pub fn advance_quickly(&mut self, view: &View) -> bool {
        let is_plain = |value: &[u8]| {
            Stamp::of(value)
                .is_ok_and(|stamp| view.sees(stamp.writer) && !stamp.deleted && RowBuf::is_whole(stamp, value))
        };
        let advanced = self.in_cursor && self.cursor.advance_if(is_plain);
        advanced.then(|| self.cursor.mark());
        advanced
    }

    /// Moves to the next row, and returns whether there is one.
    #[inline]
    pub fn advance(&mut self, sight: &Sight<'_>, table: &Arc<Table>, want: Want) -> Result<bool> {
        let tree = &table.trees[self.index];
        let mut passed = 0;
        while self.cursor.advance(&sight.system.store, tree)? {
            let (value, leaf) = (self.cursor.value(), self.cursor.leaf());
            let stamp = Stamp::of(value).map_err(|damage| table.corrupt_index(self.index, leaf, damage))?;
            self.in_cursor = self.index == PRIMARY && sight.sees(stamp.writer) && RowBuf::is_whole(stamp, value);
            self.row.extras.leaf = leaf.0;
            let _passing = if self.in_cursor { None } else { self.start_row() };
            let yields = match self.index {
                _ if self.in_cursor => !stamp.deleted,
                PRIMARY => self.visit_row(sight, table, stamp, want)?,
                _ => self.visit_entry(sight, table, stamp, want)?,
            };
            if yields {
                self.cursor.mark();
                return Ok(true);
            }
            passed += 1;
            if passed >= DEAD_STREAK && stamp.deleted && self.cursor.is_between_batches() {
                self.jump_dead(sight, tree)?;
            }
        }
        Ok(false)
    }

    /// What a dirty read sees as deleted may yet come back, so it goes by the commits.
    #[cold]
    fn jump_dead(&mut self, sight: &Sight<'_>, tree: &Tree) -> Result<()> {
        let latest = sight.is_dirty().then(|| sight.system.registry.latest_view());
        sight.system.jump_dead(tree, self.cursor.rest(), latest.as_deref().unwrap_or(sight.view), &drop)
    }

    #[inline(always)]
    pub fn row<'a>(&'a self, table: &'a Arc<Table>) -> RowRef<'a> {
        let cell = if self.in_cursor { self.cursor.value() } else { &self.row.cell };
        RowRef { table, cell, extras: &self.row.extras }
    }

    /// A row that needs more than its copy: an older version, or long values.
    #[cold]
    fn visit_row(&mut self, sight: &Sight<'_>, table: &Table, stamp: Stamp, want: Want) -> Result<bool> {
        let (mut key, content) = (KeyBuf::new(), sight.for_content());
        if sight.sees(stamp.writer) && (stamp.deleted || want == Want::Count) {
            return Ok(!stamp.deleted);
        }
        if sight.sees(stamp.writer) && !sight.is_dirty() {
            self.row.cell.set(self.cursor.value());
            return self
                .row
                .complete(&sight.system.store, table, Found { stamp, leaf: self.cursor.leaf() })
                .map(|()| true);
        }
        self.cursor.key(&mut key);
        let differs = sight.own == Some(stamp.writer) && content.own_before != sight.own_before;
        if differs || want == Want::Count {
            let was_there = sight.read_older(table.rows(), &key, &mut self.row.cell)?.is_some();
            if !was_there || want == Want::Count {
                return Ok(was_there && !(differs && stamp.deleted));
            }
        }
        read::get(&content, table, &key, &mut self.row)
    }

    fn visit_entry(&mut self, sight: &Sight<'_>, table: &Arc<Table>, stamp: Stamp, want: Want) -> Result<bool> {
        let mut key = KeyBuf::new();
        self.cursor.key(&mut key);
        let entry = Entry { index: self.index, key: &key, stamp, leaf: self.cursor.leaf() };
        self.prefetched = self.prefetched.saturating_sub(1);
        if !entry.is_seen(sight, table, &mut self.row)? {
            return Ok(false);
        }
        if sight.is_dirty() && want == Want::Rows {
            return entry.read_dirty(sight, table, &mut self.row);
        }
        // Otherwise the transaction may have changed the row since the scan began.
        let is_current = entry.is_decisive(sight);
        if is_current && want == Want::Count {
            return Ok(true);
        }
        if is_current && self.covering {
            let [scratch, body] = &mut self.scratch;
            body.clear();
            table
                .schema
                .body_from_key(self.index, &key, scratch, body)
                .map_err(|damage| table.corrupt_index(entry.index, entry.leaf, damage))?;
            self.row.cell.set_parts(&[0; Stamp::ROW_LEN], body);
            return Ok(true);
        }
        if self.prefetched == 0 && !self.cursor.is_between_batches() {
            self.prefetch_rows(sight, table);
        }
        let found = read::get(&sight.for_content(), table, entry.primary_key(table)?, &mut self.row)?;
        if is_current && !found {
            return Err(table.corrupt_index(
                entry.index,
                entry.leaf,
                Malformed("an index has an entry for a row that does not exist"),
            ));
        }
        Ok(found)
    }

    fn prefetch_rows(&mut self, sight: &Sight<'_>, table: &Table) {
        let mut keys = SmallVec::<[KeyBuf; LOOKAHEAD]>::new();
        self.prefetched = self.cursor.peek_keys(LOOKAHEAD, |key| keys.push(key));
        let primary_keys = keys.iter().filter_map(|key| table.schema.primary_of(self.index, key).ok());
        table.rows().prefetch(&sight.system.store, primary_keys);
    }
}
