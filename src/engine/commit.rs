//! The end of a transaction.

use smallvec::SmallVec;

use super::ddl::Ddl;
use super::state::{Engine, Leftover};
use crate::base::error::{Error, Result};
use crate::base::ids::TrxId;
use crate::base::sync::Arc;
use crate::table::open_table::Asset;
use crate::table::open_table::lineage::Lineage;
use crate::table::session::{Edits, Session};
use crate::table::write::{Buffers, check_deferred};
use crate::txn::options::Durability;
use crate::txn::registry::Ticket;
use crate::txn::transaction::Transaction;

/// Past this many pages of undo, writers help with purge. That bounds the deleted rows that a scan must pass over.
const BACKLOG_PAGES: u64 = 128;

/// A commit that holds no lock any more, and has yet to wait for the log.
#[must_use]
pub(crate) struct Logged {
    ticket: Option<Ticket>,
    has_changes: bool,
    tables: SmallVec<[Arc<Lineage>; 2]>,
    pub undo_pages: u32,
}

/// The error of a commit that was logged.
pub(super) fn unknown(error: Error) -> Error {
    Error::SyncFailed { cause: if let Error::Stopped { cause } = error { cause } else { Arc::new(error) } }
}

impl Engine {
    /// Logs a commit, or else rolls back. [`finish_commit`](Self::finish_commit) must follow.
    pub fn log_commit(&self, session: &mut Session) -> Result<Logged> {
        self.try_to_log(session).or_else(|error| self.roll_back(session).and(Err(error)))
    }

    fn try_to_log(&self, session: &mut Session) -> Result<Logged> {
        let system = &self.system;
        if session.has_deferred_checks {
            check_deferred(system, session)?;
        }
        Ddl { engine: self, session }.check_loaded()?;
        let Session { trx, edits, .. } = session;
        let edits = edits.as_deref().filter(|edits| !edits.is_empty());
        if trx.changes() == 0 && edits.is_none() {
            trx.end_unchanged(system);
            system.store.health.readable()?;
            let ticket = trx.reading_ticket(system, trx.settings.durability);
            return Ok(Logged { ticket, has_changes: false, tables: SmallVec::new(), undo_pages: 0 });
        }
        let (undo_pages, leftover) = (trx.undo_pages_added(), edits.map(|edits| begin_eras(edits, trx.id())));
        let lsn = Buffers::with(|buffers| trx.log_commit(system, &mut buffers.undo)).inspect_err(|_| {
            edits.iter().flat_map(|edits| edits.outcome()).for_each(|(lineage, _)| lineage.cancel_era(trx.id()))
        })?;
        let ticket = Some(trx.end_committed(system, lsn));
        leftover.into_iter().for_each(|leftover| self.leave(leftover));
        Ok(Logged { ticket, has_changes: true, tables: session.take_changed_tables(), undo_pages })
    }

    /// Waits for the log, and lets snapshots see the commit.
    pub fn finish_commit(&self, Logged { ticket, has_changes, tables, .. }: Logged) -> Result<()> {
        let published = self.publish(ticket);
        if !has_changes {
            return published;
        }
        published.map_err(unknown)?;
        tables.iter().for_each(|table| table.changes.announce());
        self.system.purger.poke();
        Ok(())
    }

    /// Purges twice as much as a commit has added if the backlog is long, and all of it if an undo file cannot grow.
    pub fn help_purge(&self, pages_added: u32) {
        for &medium in self.system.media().iter().filter(|_| pages_added > 0) {
            let undo = self.system.undo_in(medium);
            let pages = match undo.space.is_short() {
                true => undo.backlog().max(BACKLOG_PAGES) + 1,
                false if undo.backlog() > BACKLOG_PAGES => 2 * u64::from(pages_added),
                false => continue,
            };
            // The commit stands whatever happens here, and the background meets the same errors.
            self.purge_pages(medium, pages);
        }
    }

    /// After an error nobody sees the changes all the same. They stay locked while the background tries again.
    pub fn roll_back(&self, session: &mut Session) -> Result<()> {
        self.undo_edits(session, 0);
        session.trx.roll_back(&self.system, usize::MAX).map(drop).inspect_err(|_| {
            self.abandoned.lock().push(session.trx.detach());
            self.system.purger.urge();
        })
    }

    /// Undoes the changes from a sequence number on, in a transaction that goes on.
    pub fn roll_back_to(&self, session: &mut Session, start: u64) -> Result<()> {
        self.undo_edits(session, start);
        session.trx.roll_back_to(&self.system, start)
    }

    /// It comes first, so that nothing is undone in a tree that goes anyway.
    fn undo_edits(&self, session: &mut Session, start: u64) {
        session.edits.iter_mut().flat_map(|edits| edits.undo_from(start)).for_each(|asset| self.retire(asset));
    }

    /// A transaction can see commits that are not yet durable. Nothing that it learnt may get out before they are.
    pub fn wait_for_what_was_seen(&self, trx: &Transaction, durability: Durability) -> Result<()> {
        self.publish(trx.reading_ticket(&self.system, durability))
    }

    fn publish(&self, ticket: Option<Ticket>) -> Result<()> {
        ticket.map_or(Ok(()), |ticket| self.system.registry.publish(self.system.store.log(), ticket))
    }
}

/// Puts a transaction's versions of tables where every view that sees it will find them. Returns what they replace.
fn begin_eras(edits: &Edits, changer: TrxId) -> Leftover {
    let (mut assets, mut tables) = (edits.made().collect::<Vec<_>>(), Vec::new());
    for (lineage, table) in edits.outcome() {
        assets.extend(lineage.newest().iter().flat_map(|old| old.assets()));
        lineage.begin_era(changer, table.cloned());
        tables.push(lineage.clone());
    }
    let kept: foldhash::HashSet<_> =
        edits.outcome().filter_map(|(_, table)| table).flat_map(|new| new.assets()).collect();
    assets.retain(|asset| !kept.contains(asset) && !matches!(asset, Asset::Tablespace(_)));
    assets.extend(edits.dropped_tablespaces().map(Asset::Tablespace));
    assets.sort();
    Leftover::InView { changer, tables, assets }
}
