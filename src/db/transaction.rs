//! The handle of a transaction.

use std::fmt;

use super::shared::Shared;
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, AtomicBool, AtomicU64, Mutex, MutexGuard, Ordering::Relaxed, Weak, thread};
use crate::engine::commit::Logged;
use crate::table::open_table::lineage::Lineage;
use crate::table::session::Session;
use crate::table::write::Writer;
use crate::txn::lock::{LockMode, Locker};
use crate::txn::options::Durability;
use crate::txn::transaction::{Settings, Transaction};

/// A transaction. Pass it to the calls of a [`TableHandle`](crate::TableHandle), and then [`commit`](Self::commit) it.
/// Dropping it rolls it back.
///
/// A call that fails undoes only itself, and the transaction goes on. The exceptions are a retryable error,
/// a cancellation and a panic: they roll the whole transaction back at once, and every later call gives the same error.
///
/// Threads may share a transaction. Its calls then take turns, but while one thread is in a
/// [`statement`](Self::statement), an `update_all` or a `delete_all`, the others' calls are refused.
pub struct Txn(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub db: Arc<Shared>,
    pub(super) settings: Settings,
    /// Within reach while a call has the state.
    pub(super) locker: Arc<Locker>,
    state: Mutex<State>,
    /// Rises whenever the state is locked, so that a scan can tell without locking it that nothing has happened.
    visits: AtomicU64,
    /// Some call has set out to add a row, whether or not it found its table.
    pub(super) tried_to_add: AtomicBool,
}

pub(super) struct State {
    pub session: Session,
    status: Status,
    /// Each one's name and the sequence number of the first change after it, oldest first.
    savepoints: Vec<(String, u64)>,
    /// The thread that is in a statement. Another one's writes would be hidden, or undone, with the statement's.
    statement_thread: Option<thread::ThreadId>,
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
    pub(crate) fn db(&self) -> &Shared {
        &self.db
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock();
        self.visits.store(self.visits() + 1, Relaxed);
        state
    }

    #[inline(always)]
    pub(super) fn visits(&self) -> u64 {
        self.visits.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn note_adding(&self) {
        self.tried_to_add.store(true, Relaxed);
    }

    /// Locks the state of a transaction that is still open.
    #[inline]
    pub(super) fn open(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.lock();
        match state.status {
            Status::Open if state.statement_thread.is_none_or(|owner| owner == thread::current().id()) => Ok(state),
            _ => Err(self.why_not_open(&mut state)),
        }
    }

    #[cold]
    fn why_not_open(&self, state: &mut State) -> Error {
        match &state.status {
            Status::Doomed(error) => error.clone(),
            Status::Ended => Error::TransactionEnded,
            Status::Open => Error::misuse("another thread is in a statement of this transaction"),
            Status::InCall => self.doom(state, Error::TransactionPanicked),
        }
    }

    #[cold]
    fn doom(&self, state: &mut State, error: Error) -> Error {
        // If the rollback fails, the background takes it over, and the first error is the one that explains.
        let _ = self.db.engine.roll_back(&mut state.session);
        state.status = Status::Doomed(error.clone());
        error
    }

    pub(super) fn doom_if_open(&self, error: Error) {
        let state = &mut *self.lock();
        if let Status::Open | Status::InCall = state.status {
            self.doom(state, error);
        }
    }

    /// Runs one call that locks rows in `mode`, or writes them. If it fails, it leaves no change behind.
    #[inline]
    pub(crate) fn call<T>(
        &self,
        lineage: &Arc<Lineage>,
        mode: LockMode,
        work: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        self.in_session(|session| Writer::with(&self.db.engine.system, session, lineage, mode, work))
    }

    #[inline]
    pub(super) fn in_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let state = &mut *self.open()?;
        let start = state.session.trx.sequence();
        state.status = Status::InCall;
        match work(&mut state.session) {
            Ok(result) => {
                state.status = Status::Open;
                Ok(result)
            }
            Err(error) => Err(self.fail(state, start, error)),
        }
    }

    /// Deals with the error of a call that began at a sequence number.
    #[cold]
    fn fail(&self, state: &mut State, start: u64, error: Error) -> Error {
        if error.is_retryable() || matches!(error, Error::Cancelled) {
            return self.doom(state, error);
        }
        self.undo_from(state, start).err().unwrap_or(error)
    }

    /// The same, for work that has spanned several calls.
    pub(super) fn fail_from(&self, start: u64, error: Error) -> Error {
        self.open().map_or(error.clone(), |mut state| self.fail(&mut state, start, error))
    }

    /// Undoes the changes from a sequence number on. If that fails, the whole transaction goes.
    #[cold]
    fn undo_from(&self, state: &mut State, start: u64) -> Result<()> {
        state.status = Status::InCall;
        self.db.engine.roll_back_to(&mut state.session, start).map_err(|error| self.doom(state, error))?;
        state.savepoints.retain(|&(_, sequence)| sequence <= start);
        state.status = Status::Open;
        Ok(())
    }

    /// Runs the caller's code in the middle of a call. A panic in it dooms the transaction.
    pub(crate) fn run_callers<T>(&self, code: impl FnOnce() -> T) -> T {
        struct DoomOnDrop<'a>(&'a Inner);
        impl Drop for DoomOnDrop<'_> {
            fn drop(&mut self) {
                self.0.doom_if_open(Error::TransactionPanicked);
            }
        }
        let guard = DoomOnDrop(self);
        let result = code();
        std::mem::forget(guard);
        result
    }

    /// See [`Txn::statement`].
    pub(super) fn statement<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let mut state = self.open()?;
        let start = state.session.trx.sequence();
        let outer =
            (state.session.trx.set_statement(Some(start)), state.statement_thread.replace(thread::current().id()));
        drop(state);
        let result = self.run_callers(work);
        match self.open() {
            Ok(mut state) => {
                state.session.trx.set_statement(outer.0);
                state.statement_thread = outer.1;
                if result.is_err() {
                    self.undo_from(&mut state, start)?;
                }
                result
            }
            Err(doom) => result.and(Err(doom.into())),
        }
    }

    fn roll_back(&self) -> Result<()> {
        let (state, engine) = (&mut *self.lock(), &self.db.engine);
        if let Status::Ended = std::mem::replace(&mut state.status, Status::Ended) {
            return Ok(());
        }
        engine
            .roll_back(&mut state.session)
            .and(engine.wait_for_what_was_seen(&state.session.trx, self.settings.durability))
    }

    /// A subscriber is the caller's code, so it hears only once the transaction holds nothing.
    fn emit_events(&self) {
        let Locker { id, started, changes, deadlock, .. } = &*self.locker;
        if let Some(cycle) = deadlock.get() {
            tracing::warn!(target: "rowlock::deadlock", transaction = id.get(), cycle, "deadlock");
        }
        let elapsed = started.elapsed();
        if elapsed > self.settings.slow_after {
            let changes = changes.load(Relaxed);
            tracing::warn!(target: "rowlock::transaction", transaction = id.get(), ?elapsed, changes, "slow transaction");
        }
    }
}

impl State {
    fn savepoint(&self, name: &str) -> Result<usize> {
        self.savepoints
            .iter()
            .rposition(|(its, _)| its == name)
            .ok_or_else(|| Error::NoSuchSavepoint { name: name.into() })
    }
}

/// Why [`Db::write`](crate::Db::write) must run its closure again.
pub(super) struct Loss {
    pub error: Error,
    pub row: Option<(Arc<Lineage>, KeyBuf)>,
}

impl Txn {
    #[inline]
    pub(super) fn begin(db: &Arc<Shared>, settings: Settings) -> Result<Txn> {
        db.engine.system.store.health.readable()?;
        let trx = Transaction::begin(&db.engine.system, settings);
        let locker = trx.locker().clone();
        let state = Mutex::new(State {
            session: Session::new(trx),
            status: Status::Open,
            savepoints: Vec::new(),
            statement_thread: None,
        });
        Ok(Txn(Arc::new(Inner {
            db: db.clone(),
            settings,
            locker,
            state,
            visits: 0.into(),
            tried_to_add: false.into(),
        })))
    }

    /// The number by which [`Db::activity`](crate::Db::activity) and deadlock reports know the transaction.
    pub fn id(&self) -> u64 {
        self.0.locker.id.get()
    }

    /// Checks the deferred foreign keys, and commits. After `Ok`, under the default [`Durability`], the changes survive
    /// a power cut on a disk that honours sync, and so does everything that the transaction read.
    ///
    /// # Errors
    ///
    /// After [`Error::SyncFailed`] the outcome is unknown: reopen and look before you retry. After any other error the
    /// transaction has been rolled back.
    pub fn commit(self) -> Result<()> {
        self.commit_then(|logged| self.0.db.engine.finish_commit(logged))
    }

    /// Logs the commit, and leaves the wait for the log to `finish`.
    #[inline]
    pub(super) fn commit_then<T>(&self, finish: impl FnOnce(Logged) -> Result<T>) -> Result<T> {
        let (engine, mut state) = (&self.0.db.engine, self.0.open()?);
        let _halt = engine.system.store.health.halt_on_panic("a commit");
        let logged = engine.log_commit(&mut state.session);
        // After a failed check, dropping the handle waits until what the check saw is durable.
        state.status = logged.as_ref().map_or_else(|error| Status::Doomed(error.clone()), |_| Status::Ended);
        drop(state);
        let logged = logged?;
        let undo_pages = logged.undo_pages;
        finish(logged).inspect(|_| engine.help_purge(undo_pages))
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn locker(&self) -> &Arc<Locker> {
        &self.0.locker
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

    /// Marks a point to roll back to. Savepoints nest, and one that has the same name is replaced.
    pub fn savepoint(&self, name: &str) -> Result<()> {
        let state = &mut *self.0.open()?;
        state.savepoints.retain(|(its, _)| its != name);
        state.savepoints.push((name.into(), state.session.trx.sequence()));
        Ok(())
    }

    /// Undoes the changes since a savepoint, which stays, and forgets the later savepoints. Rows that were updated or
    /// deleted stay locked, and keys that were inserted become free.
    pub fn rollback_to(&self, name: &str) -> Result<()> {
        let state = &mut *self.0.open()?;
        let at = state.savepoint(name)?;
        state.savepoints.truncate(at + 1);
        self.0.undo_from(state, state.savepoints[at].1)
    }

    /// Forgets a savepoint and the later ones, and keeps the changes.
    pub fn release_savepoint(&self, name: &str) -> Result<()> {
        let state = &mut *self.0.open()?;
        state.savepoint(name).map(|at| state.savepoints.truncate(at))
    }

    /// Runs several calls as one statement, such as SQL's `INSERT ... SELECT`.
    ///
    /// Its plain reads share one view, at read committed too, and do not see the statement's own writes. Locking reads
    /// do, and so do all reads at serializable. If `work` returns `Err`, its writes are undone and the transaction goes
    /// on. Statements nest.
    pub fn statement<T, E: From<Error>>(&self, work: impl FnOnce(&Txn) -> Result<T, E>) -> Result<T, E> {
        self.0.statement(|| work(self))
    }

    /// A handle with which another thread can roll the transaction back.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.0))
    }

    /// The deadlock or write conflict that has rolled the transaction back, if one has.
    pub(super) fn loss(&self) -> Option<Loss> {
        let state = &mut *self.0.lock();
        let Status::Doomed(error) = &state.status else { return None };
        error.is_retryable().then(|| Loss { error: error.clone(), row: state.session.lost_on.take() })
    }

    /// Ends a transaction that has lost, without waiting for what it saw: its rerun will.
    pub(super) fn discard(self) {
        self.0.lock().status = Status::Ended;
    }
}

impl Drop for Txn {
    fn drop(&mut self) {
        let _ = self.0.roll_back();
        self.0.emit_events();
    }
}

impl fmt::Debug for Txn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Txn").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// Cancels one transaction, from any thread. See [`Txn::canceller`].
#[derive(Clone, Debug)]
pub struct Canceller(Weak<Inner>);

impl Canceller {
    /// Ends the transaction's wait for a lock, index build or load, or else lets its current call finish, and rolls it back. That call and
    /// all later ones give [`Error::Cancelled`]. A transaction that has ended, or has logged its commit, is left as it is.
    pub fn cancel(&self) {
        if let Some(txn) = self.0.upgrade() {
            txn.locker.cancel();
            txn.doom_if_open(Error::Cancelled);
        }
    }
}
