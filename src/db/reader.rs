//! Snapshots, and what they have in common with transactions.

use std::fmt;

use super::shared::Shared;
use super::transaction::{Inner, Txn};
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::table::open_table::Table;
use crate::txn::system::System;
use crate::txn::versions::Sight;
use crate::txn::view::View;

/// The database as it was at one moment, with only those commits that were as durable as they asked to be.
///
/// Reading from a snapshot never waits for a lock, and holds no writer up. Old versions of rows are kept for as long as
/// it, or a scan made from it, lives.
#[derive(Clone)]
pub struct Snapshot {
    db: Arc<Shared>,
    view: Arc<View>,
}

impl Snapshot {
    #[inline]
    pub(super) fn take(db: &Arc<Shared>) -> Snapshot {
        Snapshot { db: db.clone(), view: db.engine.system.registry.published_view() }
    }

    #[inline(always)]
    pub(crate) fn sight(&self) -> Sight<'_> {
        Sight { system: &self.db.engine.system, view: &self.view, own: None, own_before: None }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}

/// What rows can be read through: a [`Snapshot`] or a [`Txn`]. This trait is sealed.
#[expect(private_bounds, reason = "the supertrait seals this one, and keeps its method within the crate")]
pub trait Reader: AsSource {}

pub(crate) trait AsSource {
    fn source(&self) -> Source<'_>;
}

impl Reader for Snapshot {}
impl Reader for Txn {}
impl<R: Reader + ?Sized> Reader for &R {}

impl AsSource for Snapshot {
    #[inline(always)]
    fn source(&self) -> Source<'_> {
        Source::Snapshot(self)
    }
}

impl AsSource for Txn {
    #[inline(always)]
    fn source(&self) -> Source<'_> {
        Source::Txn(&self.0)
    }
}

impl<R: AsSource + ?Sized> AsSource for &R {
    #[inline(always)]
    fn source(&self) -> Source<'_> {
        R::source(self)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Snapshot(&'a Snapshot),
    Txn(&'a Arc<Inner>),
}

impl Source<'_> {
    /// Runs one read of `table`.
    #[inline(always)]
    pub(super) fn read<T>(self, table: &Table, work: impl FnOnce(&Sight<'_>) -> Result<T>) -> Result<T> {
        let checked =
            |sight: Sight<'_>| table.check_readable(&sight.system.store, sight.view).and_then(|()| work(&sight));
        match self {
            Source::Snapshot(snapshot) => checked(snapshot.sight()),
            Source::Txn(txn) => {
                let (trx, system) = (&mut txn.open()?.session.trx, &txn.db.engine.system);
                let own = trx.id();
                let result = checked(Sight { system, view: trx.take_view(system), own, own_before: None });
                trx.end_read();
                result
            }
        }
    }

    /// Fixes a view of `table` for a series of reads, between which the caller's code runs.
    #[inline]
    pub(super) fn pin(self, table: &Table) -> Result<Pinned> {
        let pinned = match self {
            Source::Snapshot(snapshot) => Pinned { snapshot: snapshot.clone(), txn: None, started_at: 0 },
            Source::Txn(txn) => {
                let trx = &mut txn.open()?.session.trx;
                let snapshot = Snapshot { db: txn.db.clone(), view: trx.take_view(&txn.db.engine.system).clone() };
                trx.end_read();
                Pinned { snapshot, txn: Some(txn.clone()), started_at: trx.sequence() }
            }
        };
        table.check_readable(&pinned.system().store, &pinned.snapshot.view).map(|()| pinned)
    }
}

pub(super) struct Pinned {
    snapshot: Snapshot,
    txn: Option<Arc<Inner>>,
    /// The sequence number of the transaction's first change after the pinning.
    started_at: u64,
}

impl Pinned {
    #[inline(always)]
    pub fn system(&self) -> &System {
        &self.snapshot.db.engine.system
    }

    /// `work` also gets the number of changes that the transaction has made, of which the sight hides the later ones.
    #[inline(always)]
    pub fn read<T>(&self, work: impl FnOnce(&Sight<'_>, u64) -> Result<T>) -> Result<T> {
        self.system().store.health.readable()?;
        let state = self.txn.as_ref().map(|txn| txn.open()).transpose()?;
        let (own, changes) =
            state.as_ref().map_or((None, 0), |state| (state.session.trx.id(), state.session.trx.sequence()));
        let own_before = (changes > self.started_at).then_some(self.started_at);
        work(&Sight { own, own_before, ..self.snapshot.sight() }, changes)
    }
}
