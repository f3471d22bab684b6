//! Snapshots, and what they have in common with transactions.

use std::fmt;

use super::shared::Shared;
use super::transaction::{Inner, Txn};
use crate::base::error::{Error, Result};
use crate::base::ids::TrxId;
use crate::base::sync::Arc;
use crate::table::open_table::Table;
use crate::txn::system::System;
use crate::txn::transaction::Transaction;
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
        Sight::of(&self.db.engine.system, &self.view)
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

impl<'a> Source<'a> {
    /// The transaction, if its plain reads are locking ones.
    #[inline(always)]
    pub(super) fn locking(self) -> Option<&'a Arc<Inner>> {
        match self {
            Source::Txn(txn) if txn.settings.locks_reads() => Some(txn),
            _ => None,
        }
    }

    /// Runs one plain read of `table`.
    #[inline(always)]
    pub(super) fn read<T>(self, table: &Table, work: impl FnOnce(&Sight<'_>) -> Result<T>) -> Result<T> {
        match self {
            Source::Snapshot(Snapshot { db, view }) => {
                table.check_readable(&db.engine.system.store, view)?;
                work(&Sight::of(&db.engine.system, view))
            }
            Source::Txn(txn) => {
                let (trx, system) = (&mut txn.open()?.session.trx, &txn.db.engine.system);
                let own = Own::of(trx, Start::of(trx));
                let view = trx.take_view(system);
                let result = table.check_readable(&system.store, view).and_then(|()| work(&own.sight(txn, view)));
                trx.end_read();
                result
            }
        }
    }

    /// Fixes a view of `table` for a series of reads, between which the caller's code runs.
    #[inline]
    pub(super) fn pin(self, table: &Table) -> Result<Pinned> {
        let pinned = match self {
            Source::Snapshot(snapshot) => Pinned { snapshot: snapshot.clone(), txn: None },
            Source::Txn(txn) => {
                let trx = &mut txn.open()?.session.trx;
                let snapshot = Snapshot { db: txn.db.clone(), view: trx.take_view(&txn.db.engine.system).clone() };
                trx.end_read();
                Pinned { snapshot, txn: Some((txn.clone(), Start::of(trx))) }
            }
        };
        table.check_readable(&pinned.system().store, &pinned.snapshot.view).map(|()| pinned)
    }
}

/// Where in its transaction a read starts.
#[derive(Clone, Copy)]
pub(super) struct Start {
    /// The sequence number of the first change that comes after.
    pub sequence: u64,
    /// The same for the statement that it is in.
    statement: Option<u64>,
}

impl Start {
    #[inline(always)]
    pub fn of(trx: &Transaction) -> Start {
        Start { sequence: trx.sequence(), statement: trx.statement() }
    }
}

/// Which of its transaction's changes a read sees.
struct Own {
    id: TrxId,
    hidden_from: Option<u64>,
    in_statement: bool,
}

impl Own {
    #[inline(always)]
    fn of(trx: &Transaction, Start { sequence, statement }: Start) -> Own {
        let (sequence, in_statement) = (statement.unwrap_or(sequence), statement.is_some());
        Own { id: trx.id(), hidden_from: (trx.sequence() > sequence).then_some(sequence), in_statement }
    }

    /// A dirty read holds its `view` only to keep a dropped table's file.
    #[inline(always)]
    fn sight<'a>(&self, txn: &'a Inner, view: &'a View) -> Sight<'a> {
        let view = if txn.settings.reads_dirty() { View::everything() } else { view };
        let (own, own_before) = (Some(self.id), self.hidden_from);
        Sight { system: &txn.db.engine.system, view, own, own_before, shows_later_content: !self.in_statement }
    }
}

pub(super) struct Pinned {
    snapshot: Snapshot,
    txn: Option<(Arc<Inner>, Start)>,
}

impl Pinned {
    #[inline(always)]
    pub fn system(&self) -> &System {
        &self.snapshot.db.engine.system
    }

    /// A number that stays the same for as long as nothing at all is done with the transaction, if there is one.
    #[inline(always)]
    pub fn moment(&self) -> u64 {
        self.txn.as_ref().map_or(0, |(txn, _)| txn.visits())
    }

    /// The view, unless something has happened since `moment` that a read would have to look into.
    #[inline(always)]
    pub fn view_if_still(&self, moment: u64) -> Option<&View> {
        (self.moment() == moment && self.system().store.health.is_readable()).then_some(&self.snapshot.view)
    }

    /// `work` also gets a number that rises with each change that the transaction makes or undoes.
    #[inline(always)]
    pub fn read<T>(&self, work: impl FnOnce(&Sight<'_>, u64) -> Result<T>) -> Result<T> {
        self.system().store.health.readable()?;
        let state = self.txn.as_ref().map(|(txn, _)| txn.open()).transpose()?;
        let (sight, changes) = match self.txn.as_ref().zip(state.as_ref().map(|state| &state.session.trx)) {
            Some(((txn, start), trx)) => (Own::of(trx, *start).sight(txn, &self.snapshot.view), trx.sequence()),
            None => (self.snapshot.sight(), 0),
        };
        work(&sight, changes)
    }

    /// Gives the view back unless it `was_used`, as a locking read needs none and must not start its transaction's.
    pub fn for_locking(&self, was_used: bool) -> Result<(Arc<Inner>, Start)> {
        let (txn, start) = self
            .txn
            .clone()
            .ok_or_else(|| Error::misuse("only a transaction can lock or change rows, not a snapshot"))?;
        if !was_used {
            txn.open()?.session.trx.untake_view(&self.snapshot.view);
        }
        Ok((txn, start))
    }
}
