//! The end of a transaction.

use super::state::Engine;
use crate::base::error::{Error, Result};
use crate::base::sync::Arc;
use crate::table::session::Session;
use crate::table::write::{Buffers, check_deferred};
use crate::txn::options::Durability;
use crate::txn::transaction::Transaction;

/// Past this many pages of undo, writers help with purge. That bounds the deleted rows that a scan must pass over.
const BACKLOG_PAGES: u64 = 128;

impl Engine {
    /// Commits, or else rolls back, unless the error says that the outcome is unknown.
    pub fn commit(&self, session: &mut Session) -> Result<()> {
        let system = &self.system;
        if session.has_deferred_checks
            && let Err(error) = check_deferred(system, session)
        {
            return self.roll_back(&mut session.trx).and(Err(error));
        }
        let trx = &mut session.trx;
        if !trx.has_changes() {
            trx.end_unchanged(system);
            return system
                .store
                .health
                .readable()
                .and_then(|()| self.wait_for_what_was_seen(trx, trx.settings.durability));
        }
        let undo_pages = trx.undo_pages_added();
        let ticket = match Buffers::with(|buffers| trx.log_commit(system, &mut buffers.undo)) {
            Ok(ticket) => ticket,
            Err(error) => return self.roll_back(trx).and(Err(error)),
        };
        system.registry.publish(system.store.log(), ticket).map_err(|error| match error {
            Error::Stopped { cause } => Error::SyncFailed { cause },
            error => Error::SyncFailed { cause: Arc::new(error) },
        })?;
        session.written_tables().for_each(|table| table.changes.announce());
        system.purger.poke();
        if undo_pages > 0 {
            self.help_purge(undo_pages.into());
        }
        Ok(())
    }

    /// Purges as much as a commit has added if the backlog is long, and all of it if the undo file cannot grow.
    fn help_purge(&self, pages_added: u64) {
        let (undo, backlog) = (&self.system.undo, self.system.undo.backlog());
        let pages = match undo.space.is_short() {
            true => backlog.max(BACKLOG_PAGES),
            false if backlog > BACKLOG_PAGES => pages_added,
            false => return,
        };
        // The commit stands whatever happens here, and the background meets the same errors.
        (0..=pages).all(|_| self.purge_undo().is_ok_and(|step| step.progressed()));
    }

    /// After an error nobody sees the changes all the same. They stay locked while the background tries again.
    pub fn roll_back(&self, trx: &mut Transaction) -> Result<()> {
        trx.roll_back(&self.system, usize::MAX).map(drop).inspect_err(|_| self.abandon(trx))
    }

    /// Leaves a transaction's rollback to the background.
    pub fn abandon(&self, trx: &mut Transaction) {
        self.abandoned.lock().push(trx.detach());
        self.system.purger.urge();
    }

    /// A transaction can see commits that are not yet durable. Nothing that it learnt may get out before they are.
    pub fn wait_for_what_was_seen(&self, trx: &Transaction, durability: Durability) -> Result<()> {
        let ticket = trx.reading_ticket(&self.system, durability);
        ticket.map_or(Ok(()), |ticket| self.system.registry.publish(self.system.store.log(), ticket))
    }
}
