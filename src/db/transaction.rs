//! The handle of a transaction.

use std::fmt;

use super::shared::Shared;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::table::open_table::Table;
use crate::table::session::Session;
use crate::table::write::Writer;
use crate::txn::options::Durability;
use crate::txn::transaction::{Settings, Transaction};

/// A transaction. Pass it to the calls of a [`TableHandle`](crate::TableHandle), and then [`commit`](Self::commit) it.
/// Dropping it rolls it back.
///
/// A call that fails undoes only itself, and the transaction goes on. The exceptions are a deadlock, a write conflict
/// and a panic: they roll the whole transaction back at once, and every later call gives the same error.
///
/// Threads may share a transaction. Its calls then take turns.
pub struct Txn(pub(super) Arc<Inner>);

pub(crate) struct Inner {
    pub(super) db: Arc<Shared>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub session: Session,
    status: Status,
}

enum Status {
    Open,
    /// Found only after a panic has unwound through a call.
    InCall,
    /// It has been rolled back for this reason, and its owner has yet to end it.
    Doomed(Error),
    Ended,
}

impl Inner {
    /// Locks the state of a transaction that is still open.
    #[inline]
    pub(super) fn open(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        if let Status::Open = state.status { Ok(state) } else { Err(self.why_not_open(&mut state)) }
    }

    #[cold]
    fn why_not_open(&self, state: &mut State) -> Error {
        match &state.status {
            Status::Doomed(error) => error.clone(),
            Status::Ended => Error::TransactionEnded,
            Status::Open | Status::InCall => self.doom(state, Error::TransactionPanicked),
        }
    }

    #[cold]
    fn doom(&self, state: &mut State, error: Error) -> Error {
        // If the rollback fails, the background takes it over, and the first error is the one that explains.
        let _ = self.db.engine.roll_back(&mut state.session.trx);
        state.status = Status::Doomed(error.clone());
        error
    }

    /// Runs one call that locks or writes. If it fails, it leaves no change behind.
    #[inline]
    pub(super) fn call<T>(&self, table: &Arc<Table>, work: impl FnOnce(&mut Writer<'_>) -> Result<T>) -> Result<T> {
        let (state, system) = (&mut *self.open()?, &self.db.engine.system);
        let start = state.session.trx.sequence();
        state.status = Status::InCall;
        let result = Writer::with(system, &mut state.session, table, work);
        match result {
            Err(error) if error.is_retryable() || state.session.trx.roll_back_to(system, start).is_err() => {
                Err(self.doom(state, error))
            }
            result => {
                state.status = Status::Open;
                result
            }
        }
    }

    /// Runs the caller's code in the middle of a call. A panic in it dooms the transaction.
    pub(super) fn run_callers<T>(&self, code: impl FnOnce() -> T) -> T {
        struct DoomOnDrop<'a>(&'a Inner);
        impl Drop for DoomOnDrop<'_> {
            fn drop(&mut self) {
                let _ = self.0.open().map(|mut state| self.0.doom(&mut state, Error::TransactionPanicked));
            }
        }
        let guard = DoomOnDrop(self);
        let result = code();
        std::mem::forget(guard);
        result
    }

    fn roll_back(&self) -> Result<()> {
        let (state, engine) = (&mut *self.state.lock(), &self.db.engine);
        if let Status::Ended = std::mem::replace(&mut state.status, Status::Ended) {
            return Ok(());
        }
        let trx = &mut state.session.trx;
        engine.roll_back(trx).and(engine.wait_for_what_was_seen(trx, trx.settings.durability))
    }
}

/// Why [`Db::write`](crate::Db::write) must run its closure again.
pub(super) struct Loss {
    pub error: Error,
    pub row: Option<(Arc<Table>, KeyBuf)>,
}

impl Txn {
    #[inline]
    pub(super) fn begin(db: &Arc<Shared>, settings: Settings) -> Result<Txn> {
        db.engine.system.store.health.readable()?;
        let state = State { session: Session::new(Transaction::new(settings)), status: Status::Open };
        Ok(Txn(Arc::new(Inner { db: db.clone(), state: Mutex::new(state) })))
    }

    /// Commits the transaction. After `Ok`, under the default [`Durability`], its changes survive a power cut on a disk
    /// that honours sync, and so does everything that it read.
    ///
    /// # Errors
    ///
    /// After [`Error::SyncFailed`] the outcome is unknown: reopen and look before you retry. After any other error the
    /// transaction has been rolled back.
    pub fn commit(self) -> Result<()> {
        let mut state = self.0.open()?;
        state.status = Status::Ended;
        let _halt = self.0.db.engine.system.store.health.halt_on_panic("a commit");
        self.0.db.engine.commit(&mut state.session)
    }

    /// Undoes the transaction's changes. Like a commit, it returns once all that the transaction read is durable.
    ///
    /// # Errors
    ///
    /// Even after an error nobody will see the changes. Their rows stay locked until the background has undone them.
    pub fn rollback(self) -> Result<()> {
        self.0.roll_back()
    }

    /// Waits until all that the transaction has read so far would survive a power cut.
    ///
    /// A transaction can read a commit that is not yet synced. Call this before acting on what it read in a way that
    /// cannot be taken back, such as sending an e-mail.
    pub fn wait_durable(&self) -> Result<()> {
        self.0.db.engine.wait_for_what_was_seen(&self.0.open()?.session.trx, Durability::Sync)
    }

    /// The deadlock or write conflict that has rolled the transaction back, if one has.
    pub(super) fn loss(&self) -> Option<Loss> {
        let state = &mut *self.0.state.lock();
        let Status::Doomed(error) = &state.status else { return None };
        error.is_retryable().then(|| Loss { error: error.clone(), row: state.session.lost_on.take() })
    }

    /// Ends a transaction that has lost, without waiting for what it saw: its rerun will.
    pub(super) fn discard(self) {
        self.0.state.lock().status = Status::Ended;
    }
}

impl Drop for Txn {
    fn drop(&mut self) {
        let _ = self.0.roll_back();
    }
}

impl fmt::Debug for Txn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Txn").finish_non_exhaustive()
    }
}
