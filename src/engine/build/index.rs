//! Building an index while writers go on.
//!
//! B1. The tree always holds exactly the entries of one view, with the builder's own changes. It starts as a sorted
//!     scan of one, and each round of catching up moves it to a later one.
//! B2. The last round runs with the table locked whole, so no view is later than that one's until the index is committed.
//! B3. A repeated unique value fails the build only if it is still repeated after catching up.

use std::collections::BTreeSet;

use super::brake::Brake;
use super::changes::ChangeFeed;
use super::{BuildOptions, unique_value};
use crate::base::clock::{Duration, Instant};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::ids::TrxId;
use crate::base::progress::Task;
use crate::base::sync::Arc;
use crate::engine::state::Engine;
use crate::storage::btree::{Cursor, Direction, KeyRange, Tree};
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{Birth, PRIMARY, Table};
use crate::table::read;
use crate::table::row::{Projection, RowBuf};
use crate::table::scan::{Walk, Want, keys_with_prefix};
use crate::table::session::Session;
use crate::table::sort::Sorter;
use crate::txn::stamp::Stamp;
use crate::txn::versions::Sight;
use crate::txn::view::View;

/// After a round as quick as this, the next one may stop the writers.
const QUICK_ROUND: Duration = Duration::from_millis(3);
/// With more repeated values than this, a build fails at once.
const MAX_SUSPECTS: usize = 1000;

pub(in crate::engine) struct IndexBuild<'a> {
    source: Source<'a>,
    brake: Brake<'a>,
    options: &'a BuildOptions,
    tree: Arc<Tree>,
    /// The view that the tree agrees with.
    view: Arc<View>,
    /// Keeps purge idle, and so out of the way of the rounds.
    _first_view: Arc<View>,
    /// The tree agrees with every view from this many commits on.
    commits: u64,
    feed: ChangeFeed,
    /// Unique values that have been seen twice.
    suspects: BTreeSet<KeyBuf>,
}

/// The rows, and how to make their entries.
struct Source<'a> {
    engine: &'a Engine,
    builder: TrxId,
    /// It has the index's definition, but not its tree.
    table: Arc<Table>,
    index: usize,
    row: RowBuf,
}

impl<'a> IndexBuild<'a> {
    /// Builds the tree from the transaction's view, if it has one, so that it can then read the index if nothing else
    /// has changed.
    pub fn start(
        engine: &'a Engine,
        session: &mut Session,
        lineage: &'a Arc<Lineage>,
        draft: &Draft,
        index: usize,
        options: &'a BuildOptions,
    ) -> Result<IndexBuild<'a>> {
        let (system, builder) = (&engine.system, session.trx.id());
        let table = Arc::new(Table::without_links(&system.store, lineage, builder, draft));
        let mut source = Source { engine, builder, table, index, row: RowBuf::default() };
        let columns = source.table.schema.indexes()[index].columns();
        source.row.extras.projection = Some(Projection::new(&source.table.schema, columns)?);
        let view = session.trx.held_view().cloned().unwrap_or_else(|| system.registry.latest_view());

        let mut brake = Brake::new(lineage);
        let sorter = source.sort(&view, options, &mut brake)?;
        let mut meter = options.progress.start(Task::Write, &lineage.name, Some(sorter.count()))?;
        let (mut sorted, mut new) = (sorter.finish()?, engine.start_tree(&source.table, index, options)?);
        let mut suspects = BTreeSet::new();
        while let Some((key, _)) = sorted.next()? {
            if let Some(value) = new.push_entry(&source.table, index, key)? {
                source.suspect(&mut suspects, value)?;
            }
            brake.tick();
            meter.tick()?;
        }
        brake.release();
        drop(sorted);
        let tree = meter.finish().and_then(|_| engine.finish_tree(session, new))?;
        let (commits, _first_view, feed) = (view.commits, view.clone(), ChangeFeed::default());
        Ok(IndexBuild { source, brake, options, tree, view, _first_view, commits, feed, suspects })
    }

    /// Catches up until little is left. Writers that outrun the rounds are slowed, so that this ends.
    pub fn draw_near(&mut self) -> Result<()> {
        let mut previous = u64::MAX;
        loop {
            let started = Instant::now();
            let rows = self.catch_up()?;
            let is_near = rows == 0 || started.elapsed() <= QUICK_ROUND;
            if is_near || rows > previous / 3 * 2 && !self.brake.tighten() {
                self.brake.release();
                return self.judge();
            }
            previous = rows;
        }
    }

    /// Runs the last round, and hands over the tree.
    pub fn finish(mut self, draft: &mut Draft) -> Result<()> {
        self.catch_up()?;
        self.judge()?;
        draft.set_tree(self.source.index, self.tree, Birth { by: self.source.builder, commits: self.commits });
        Ok(())
    }

    /// Moves the tree to the latest view, and returns how many rows had changed.
    fn catch_up(&mut self) -> Result<u64> {
        let (engine, store) = (self.source.engine, &self.source.engine.system.store);
        let (after, mut sorter) =
            (engine.system.registry.latest_view(), Sorter::new(store, self.options.sort_bytes(store)));
        self.feed.read(engine, self.source.table.rows(), (&self.view, &after), |key| sorter.push(key, &[]))?;
        let before = std::mem::replace(&mut self.view, after);
        if sorter.count() == 0 {
            return Ok(0);
        }
        self.commits = self.view.commits;
        let mut meter = self.options.progress.start(Task::CatchUp, self.source.table.schema.name(), None)?;
        self.brake.start_round(sorter.count());
        // Sorted, each row is looked at once, however often it has changed.
        let (mut sorted, mut previous, entry) = (sorter.finish()?, KeyBuf::new(), Stamp::BUILT.entry());
        while let Some((primary, _)) = sorted.next()? {
            self.brake.tick();
            if *previous != *primary {
                self.move_entry(primary, &before, &entry)?;
                previous = primary.into();
                meter.tick()?;
            }
        }
        meter.finish()
    }

    fn move_entry(&mut self, primary: &[u8], before: &View, entry: &[u8]) -> Result<()> {
        let store = &self.source.engine.system.store;
        let (old, new) = (self.source.entry_of(before, primary)?, self.source.entry_of(&self.view, primary)?);
        if old == new {
            return Ok(());
        }
        old.map_or(Ok(()), |old| self.tree.remove(store, &old))?;
        let Some(new) = new else { return Ok(()) };
        self.tree.put(store, &new, entry)?;
        match unique_value(&self.source.table, self.source.index, &new) {
            Some(value) if self.is_repeated(value)? => self.source.suspect(&mut self.suspects, value),
            _ => Ok(()),
        }
    }

    fn judge(&mut self) -> Result<()> {
        while let Some(value) = self.suspects.pop_first() {
            if self.is_repeated(&value)? {
                return Err(self.source.table.duplicate(self.source.index, &value));
            }
        }
        Ok(())
    }

    /// Whether two rows have a unique value. In the middle of a round, an entry may be of a row that has lost it.
    fn is_repeated(&mut self, value: &[u8]) -> Result<bool> {
        let mut cursor = Cursor::new(keys_with_prefix(value.into()), Direction::Forward);
        let (mut key, mut rows) = (KeyBuf::new(), 0);
        while rows < 2 && cursor.advance(&self.source.engine.system.store, &self.tree)? {
            cursor.key(&mut key);
            rows += usize::from(self.source.entry_of(&self.view, &key[value.len()..])?.is_some_and(|its| its == key));
        }
        Ok(rows == 2)
    }
}

impl<'a> Source<'a> {
    fn sight<'v>(&self, view: &'v View) -> Sight<'v>
    where
        'a: 'v,
    {
        Sight { own: Some(self.builder), ..Sight::of(&self.engine.system, view) }
    }

    /// The entry of every row in `view`.
    fn sort(&self, view: &View, options: &BuildOptions, brake: &mut Brake<'_>) -> Result<Sorter<'a>> {
        let (store, table, sight) = (&self.engine.system.store, &self.table, self.sight(view));
        let estimate = table.rows().estimate(store, &KeyRange::default())?;
        let mut meter = options.progress.start(Task::Read, table.schema.name(), Some(estimate))?;
        let (mut sorter, mut walk, mut key) =
            (Sorter::new(store, options.sort_bytes(store)), Walk::new(PRIMARY), KeyBuf::new());
        walk.project(table, self.row.extras.projection.clone());
        while walk.advance_quickly(view)
            || store.health.readable().and_then(|()| walk.advance(&sight, table, Want::Rows))?
        {
            walk.row(table).key_in(self.index, &walk.last_key().unwrap_or_default(), &mut key)?;
            sorter.push(&key, &[])?;
            brake.tick();
            meter.tick()?;
        }
        meter.finish().map(|_| sorter)
    }

    /// The entry of one row, if `view` has that.
    fn entry_of(&mut self, view: &View, primary: &[u8]) -> Result<Option<KeyBuf>> {
        let mut key = KeyBuf::new();
        if !read::get(&self.sight(view), &self.table, primary, &mut self.row)? {
            return Ok(None);
        }
        self.row.borrow(&self.table).key_in(self.index, primary, &mut key).map(|_| Some(key))
    }

    fn suspect(&self, suspects: &mut BTreeSet<KeyBuf>, value: &[u8]) -> Result<()> {
        suspects.insert(value.into());
        if suspects.len() > MAX_SUSPECTS { Err(self.table.duplicate(self.index, value)) } else { Ok(()) }
    }
}
