//! Snapshots, and what they have in common with transactions.

use std::fmt;

use super::shared::Shared;
use super::transaction::{Inner, Txn};
use crate::base::error::{Error, Result};
use crate::base::ids::TrxId;
use crate::base::sync::Arc;
use crate::table::open_table::lineage::Lineage;
use crate::table::open_table::{PRIMARY, Table};
use crate::txn::lock::LockMode;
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
    pub(super) db: Arc<Shared>,
    pub(super) view: Arc<View>,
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

/// What rows can be read through. Programs know it as [`crate::Reader`], which adds the typed reads.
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
    pub fn locking(self) -> Option<&'a Arc<Inner>> {
        match self {
            Source::Txn(txn) if txn.settings.locks_reads() => Some(txn),
            _ => None,
        }
    }

    /// The transaction and the mode, if a read that has `asked` for a lock, or for none, takes one.
    #[inline(always)]
    pub fn locks(self, asked: Option<LockMode>) -> Option<(&'a Arc<Inner>, LockMode)> {
        match (self, asked) {
            (Source::Txn(txn), Some(mode)) => Some((txn, mode)),
            _ => self.locking().map(|txn| (txn, LockMode::Shared)),
        }
    }

    #[inline(always)]
    pub fn db(self) -> &'a Arc<Shared> {
        match self {
            Source::Snapshot(snapshot) => &snapshot.db,
            Source::Txn(txn) => &txn.db,
        }
    }

    /// Runs one plain read of a table.
    #[inline(always)]
    pub fn read<T>(self, lineage: &Lineage, work: impl FnOnce(&Sight<'_>, &Arc<Table>) -> Result<T>) -> Result<T> {
        let system = &self.db().engine.system;
        lineage.check_owner(&system.store)?;
        match self {
            Source::Snapshot(Snapshot { view, .. }) => {
                work(&Sight::of(system, view), &*lineage.seen_by(view).ok_or_else(|| lineage.gone())?)
            }
            Source::Txn(txn) => read_in(txn, lineage, |sight, table, _| work(sight, table)),
        }
    }

    /// Fixes a view of a table for a series of reads, between which the caller's code runs. `choose` says which of the
    /// table's indexes they will use.
    #[inline]
    pub(super) fn pin(
        self,
        lineage: &Lineage,
        choose: impl FnOnce(&Table) -> Result<usize>,
    ) -> Result<(Pinned, Arc<Table>, usize)> {
        match self {
            Source::Snapshot(snapshot) => self.read(lineage, |_, table| {
                Ok((Pinned { snapshot: snapshot.clone(), txn: None }, table.clone(), choose(table)?))
            }),
            Source::Txn(txn) => lineage.check_owner(&txn.db.engine.system.store).and_then(|()| {
                read_in(txn, lineage, |_, table, trx| {
                    let view = trx.held_view().expect("a read has one").clone();
                    let (snapshot, txn) = (Snapshot { db: txn.db.clone(), view }, Some((txn.clone(), Start::of(trx))));
                    Ok((Pinned { snapshot, txn }, table.clone(), choose(table)?))
                })
            }),
        }
    }
}

#[inline(always)]
fn read_in<T>(
    txn: &Inner,
    lineage: &Lineage,
    work: impl FnOnce(&Sight<'_>, &Arc<Table>, &Transaction) -> Result<T>,
) -> Result<T> {
    let (mut state, system) = (txn.open()?, &txn.db.engine.system);
    state.session.trx.take_view(system);
    let (session, trx) = (&state.session, &state.session.trx);
    let view = trx.held_view().expect("it was just taken");
    let sight = Own::of(trx, Start::of(trx)).sight(txn, view);
    let result = session.version_in(system, lineage, view).and_then(|table| {
        table.check_born(PRIMARY, &sight)?;
        work(&sight, &table, trx)
    });
    state.session.trx.end_read();
    drop(state);
    doom_if_lost(txn, result)
}

/// A plain read can lose only to a schema change.
#[inline(always)]
fn doom_if_lost<T>(txn: &Inner, result: Result<T>) -> Result<T> {
    if let Err(error @ Error::SchemaChanged { .. }) = &result {
        txn.doom_if_open(error.clone());
    }
    result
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

    /// Reads through one index of `table`. `work` also gets a number that rises with each change that the transaction
    /// makes or undoes.
    #[inline(always)]
    pub fn read<T>(&self, table: &Table, index: usize, work: impl FnOnce(&Sight<'_>, u64) -> Result<T>) -> Result<T> {
        self.system().store.health.readable()?;
        let Some((txn, start)) = &self.txn else { return work(&self.snapshot.sight(), 0) };
        let state = txn.open()?;
        let (session, trx) = (&state.session, &state.session.trx);
        let sight = Own::of(trx, *start).sight(txn, &self.snapshot.view);
        let is_followed = if table.is_superseded() { session.check_scan(table, index) } else { Ok(()) };
        let result =
            is_followed.and_then(|()| table.check_born(index, &sight)).and_then(|()| work(&sight, trx.sequence()));
        drop(state);
        doom_if_lost(txn, result)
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
