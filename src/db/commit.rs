//! A commit that is on its way to the disk.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::transaction::Txn;
use crate::base::error::Result;
use crate::base::sync::Arc;
use crate::engine::pipeline::Outcome;

/// The result of [`Txn::commit_async`], which any executor can await.
///
/// The commit goes on whether or not this is polled, and dropping it undoes nothing. Closing the database, or a failed
/// sync, resolves it too.
#[must_use = "the commit goes on, but only this tells whether it succeeded"]
pub struct Commit(Arc<Outcome>);

impl Txn {
    /// Like [`commit`](Self::commit), but returns once the commit is logged and its locks are released. The future
    /// resolves when `commit` would have returned: the commit is durable, and snapshots see it. So one thread can have
    /// many commits in flight, which share their syncs.
    ///
    /// ```
    /// # use rowlock::{Db, TableDef, Type};
    /// # let db = Db::in_memory()?;
    /// # let events = db.create_table(TableDef::new("event").column("id", Type::U32).primary_key(["id"]))?;
    /// let mut in_flight = Vec::new();
    /// for id in 0..64 {
    ///     let tx = db.begin()?;
    ///     events.insert(&tx, id)?;
    ///     in_flight.push(tx.commit_async());
    /// }
    /// in_flight.into_iter().try_for_each(|commit| commit.wait())?; // Or `commit.await`.
    /// # assert_eq!(events.scan(&db.snapshot()).count()?, 64);
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    ///
    /// Without [background threads](crate::Builder::background_threads) nobody else can sync, so this call does.
    pub fn commit_async(self) -> Commit {
        self.start_commit().unwrap_or_else(|error| {
            let outcome = Arc::<Outcome>::default();
            outcome.resolve(Err(error));
            Commit(outcome)
        })
    }

    /// After an error the transaction has been rolled back.
    pub(crate) fn start_commit(self) -> Result<Commit> {
        let db = &self.0.db;
        self.commit_then(|logged| Ok(Commit(db.pipeline.submit(&db.engine, logged))))
    }
}

impl Commit {
    /// Blocks until the commit has its result.
    pub fn wait(self) -> Result<()> {
        self.0.result.wait().clone()
    }
}

impl Future for Commit {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Outcome { result, signal } = &*self.0;
        if result.get().is_none() {
            let _ = signal.poll(context);
        }
        result.get().cloned().map_or(Poll::Pending, Poll::Ready)
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Commit").field(&self.0.result.get()).finish()
    }
}
