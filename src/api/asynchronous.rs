//! A database for programs on tokio.

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Mutex, OnDrop};
use crate::db::database::Db;
use crate::db::options::{Builder, TxnOptions};
use crate::db::reader::Snapshot;
use crate::db::transaction::Txn;
use crate::txn::lock::Locker;

/// A [`Db`] whose calls never block the executor. Clone it to share it between tasks.
///
/// Closures run on tokio's blocking threads, where they use the ordinary API. A write gives its thread back once its
/// commit is logged, and then awaits the sync. Every call needs a tokio runtime, and panics outside one.
///
/// ```
/// use rowlock::{AsyncDb, Db, TableDef, Type};
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let db = AsyncDb::from(Db::in_memory()?); // Or `AsyncDb::open_or_create(builder, dir).await`.
/// let definition = TableDef::new("visit").column("page", Type::TEXT).primary_key(["page"]);
/// db.write(move |tx| tx.create_table(definition.clone())?.insert(tx, "/")).await?;
/// assert_eq!(db.read(|snapshot| snapshot.table("visit")?.scan(snapshot).count()).await?, 1);
/// db.close().await
/// # })?;
/// # Ok::<(), rowlock::Error>(())
/// ```
///
/// Dropping the last handle closes the database on that thread, which blocks. [`close`](Self::close) does not.
#[derive(Clone, Debug)]
pub struct AsyncDb(Db);

impl From<Db> for AsyncDb {
    fn from(db: Db) -> AsyncDb {
        AsyncDb(db)
    }
}

impl AsyncDb {
    /// [`Builder::open`].
    pub async fn open(builder: Builder, dir: impl Into<PathBuf>) -> Result<AsyncDb> {
        let dir = dir.into();
        unblock(|| builder.open(dir)).await?.map(AsyncDb)
    }

    /// [`Builder::open_or_create`].
    pub async fn open_or_create(builder: Builder, dir: impl Into<PathBuf>) -> Result<AsyncDb> {
        let dir = dir.into();
        unblock(|| builder.open_or_create(dir)).await?.map(AsyncDb)
    }

    /// The database's blocking handle.
    pub fn blocking(&self) -> &Db {
        &self.0
    }

    /// Runs `work` on a snapshot. A panic in it is a panic of the task that awaits it.
    pub async fn read<T, E>(&self, work: impl FnOnce(&Snapshot) -> Result<T, E> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let db = self.0.clone();
        unblock(move || work(&db.snapshot())).await?
    }

    /// Runs `work` in a transaction, as [`Db::write`] does.
    ///
    /// Dropping the future ends any wait for a lock, and rolls the transaction back once `work` returns. If `work` has
    /// returned already, the commit goes ahead.
    pub async fn write<T, E>(&self, work: impl FnMut(&Txn) -> Result<T, E> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.write_with(TxnOptions::new(), work).await
    }

    /// [`write`](Self::write) with the transaction's own options.
    pub async fn write_with<T, E>(
        &self,
        options: impl Into<TxnOptions>,
        mut work: impl FnMut(&Txn) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let (db, options, interest) = (self.0.clone(), options.into(), Arc::<Interest>::default());
        let ours = interest.clone();
        let _on_drop = OnDrop(|| ours.lose());
        let run = move || {
            let work = |tx: &Txn| {
                let value = work(tx)?;
                Ok::<_, E>(interest.follow(tx).map(|()| value)?)
            };
            let mut commit = None;
            let value = db.run(options, &|tx| interest.follow(tx), work, &mut |tx| {
                tx.start_commit().map(|its| commit = Some(its))
            })?;
            Ok::<_, E>((value, commit.expect("a run ends well only after its commit")))
        };
        let (value, commit) = unblock(run).await??;
        Ok(commit.await.map(|()| value)?)
    }

    /// [`Db::close`].
    pub async fn close(&self) -> Result<()> {
        let db = self.0.clone();
        unblock(move || db.close()).await?
    }
}

/// Whether a write's future has been dropped, and the transaction that is running for it.
#[derive(Default)]
struct Interest(Mutex<(bool, Option<Arc<Locker>>)>);

impl Interest {
    fn follow(&self, tx: &Txn) -> Result<()> {
        let (is_lost, running) = &mut *self.0.lock();
        *running = Some(tx.locker().clone());
        if *is_lost { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The transaction's own thread does the rollback.
    fn lose(&self) {
        let (is_lost, running) = &mut *self.0.lock();
        *is_lost = true;
        running.iter().for_each(|locker| locker.cancel());
    }
}

async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::Cancelled, // The runtime is shutting down.
    })
}
