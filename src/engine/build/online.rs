//! Building trees while writers go on: new indexes, or a copy of the rows and all their indexes.
//!
//! B1. The trees always hold exactly the entries of one view, with the builder's own changes. They start from scans of
//!     one, and each round of catching up moves them to a later one.
//! B2. The last round runs with the table locked whole, so no view is later than that one's until the trees are committed.

use super::brake::Brake;
use super::changes::ChangeFeed;
use super::index::IndexBuild;
use super::rows::RowCopy;
use super::source::Source;
use super::{BuildOptions, Home};
use crate::base::clock::{Duration, Instant};
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::progress::Task;
use crate::base::sync::Arc;
use crate::engine::state::Engine;
use crate::table::open_table::draft::Draft;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{Birth, PRIMARY, Table};
use crate::table::session::Session;
use crate::table::sort::Sorter;
use crate::txn::view::View;

/// After a round as quick as this, the next one may stop the writers.
const QUICK_ROUND: Duration = Duration::from_millis(3);

pub(in crate::engine) struct OnlineBuild<'a> {
    source: Source<'a>,
    rows: Option<RowCopy<'a>>,
    indexes: Vec<IndexBuild>,
    /// The view that the trees agree with.
    view: Arc<View>,
    /// Keeps purge idle, and so out of the way of the rounds.
    _first_view: Arc<View>,
    /// The trees agree with every view from this many commits on.
    commits: u64,
    feed: ChangeFeed,
}

impl<'a> OnlineBuild<'a> {
    /// Builds the trees that `draft` lacks, if any, from the rows of `old`. It starts from the transaction's view, if
    /// that has one, so that it can then read them if nothing else has changed.
    pub fn start(
        engine: &'a Engine,
        session: &mut Session,
        (lineage, old): (&'a Arc<Lineage>, &Table),
        (draft, home): (&Draft, Home),
        options: &'a BuildOptions,
    ) -> Result<Option<OnlineBuild<'a>>> {
        let (system, builder, unbuilt) = (&engine.system, session.trx.id(), draft.unbuilt());
        if unbuilt.is_empty() {
            return Ok(None);
        }
        let table = Table::over(&system.store, lineage, &draft.schema, &old.trees[PRIMARY]);
        let mut source = Source { engine, builder, table, home, options, brake: Brake::new(lineage) };
        let view = session.trx.held_view().cloned().unwrap_or_else(|| system.registry.latest_view());
        let (mut rows, mut indexes) = (None, Vec::new());
        for index in unbuilt {
            match index {
                PRIMARY => rows = Some(RowCopy::start(&mut source, session, &view)?),
                _ => indexes.push(IndexBuild::start(&mut source, session, &view, index)?),
            }
        }
        let (commits, _first_view, feed) = (view.commits, view.clone(), ChangeFeed::default());
        Ok(Some(OnlineBuild { source, rows, indexes, view, _first_view, commits, feed }))
    }

    /// Catches up until little is left. Writers that outrun the rounds are slowed, so that this ends.
    pub fn draw_near(&mut self) -> Result<()> {
        let mut previous = u64::MAX;
        loop {
            let started = Instant::now();
            let rows = self.catch_up()?;
            let is_near = rows == 0 || started.elapsed() <= QUICK_ROUND;
            if is_near || rows > previous / 3 * 2 && !self.source.brake.tighten() {
                self.source.brake.release();
                return self.judge();
            }
            previous = rows;
        }
    }

    /// Runs the last round, and hands over the trees.
    pub fn finish(mut self, draft: &mut Draft) -> Result<()> {
        self.catch_up()?;
        self.judge()?;
        let birth = Birth { by: self.source.builder, commits: self.commits };
        self.rows.iter().for_each(|rows| draft.set_tree(PRIMARY, rows.tree().clone(), birth));
        self.indexes.into_iter().for_each(|build| draft.set_tree(build.index, build.tree, birth));
        Ok(())
    }

    /// Moves the trees to the latest view, and returns how many rows had changed.
    fn catch_up(&mut self) -> Result<u64> {
        let OnlineBuild { source, rows, indexes, view, .. } = self;
        let (engine, store) = (source.engine, source.store());
        let (after, mut sorter) =
            (engine.system.registry.latest_view(), Sorter::new(store, source.options.sort_bytes(store)));
        self.feed.read(engine, source.table.rows(), (view, &after), |key| sorter.push(key, &[]))?;
        let before = std::mem::replace(view, after);
        if sorter.count() == 0 {
            return Ok(0);
        }
        self.commits = view.commits;
        let mut meter = source.meter(Task::CatchUp, Some(sorter.count()))?;
        source.brake.start_round(sorter.count());
        // Sorted, each row is looked at once, however often it has changed.
        let (mut sorted, mut previous, mut changed) = (sorter.finish()?, KeyBuf::new(), 0);
        while let Some((primary, _)) = sorted.next()? {
            source.brake.tick();
            if *previous != *primary {
                rows.iter_mut().try_for_each(|rows| rows.follow(source, view, primary))?;
                indexes.iter_mut().try_for_each(|index| index.follow(source, (&before, view), primary))?;
                (previous, changed) = (primary.into(), changed + 1);
            }
            meter.tick()?;
        }
        meter.finish().map(|_| changed)
    }

    fn judge(&mut self) -> Result<()> {
        self.indexes.iter_mut().try_for_each(|index| index.judge(&self.source, &self.view))
    }
}
