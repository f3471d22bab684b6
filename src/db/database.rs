//! The handle of a database.

use std::fmt;
use std::path::Path;

use super::options::{Builder, TxnOptions, check_pool_size};
use super::reader::Snapshot;
use super::shared::Shared;
use super::transaction::Txn;
use crate::base::clock::{self, Duration};
use crate::base::codec::KeyBuf;
use crate::base::error::{Error, Result};
use crate::base::sync::{Arc, Signal};
use crate::engine::state::Engine;
use crate::storage::store::Pace;
use crate::table::open_table::lineage::Lineage;
use crate::txn::lock::LockMode;

/// An open database. Clone it to share it between threads.
///
/// It stays open until [`close`](Self::close), or until the last `Db`, [`Txn`], [`Snapshot`] and [`Scan`](crate::Scan)
/// is dropped. Either way the threads are joined and the directory is unlocked before that returns.
#[derive(Clone)]
pub struct Db(pub(crate) Arc<Shared>);

impl Db {
    /// Starts choosing the options to open a database with.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// [`Builder::open`] with the default options.
    pub fn open(dir: impl AsRef<Path>) -> Result<Db> {
        Db::builder().open(dir)
    }

    /// [`Builder::open_or_create`] with the default options.
    pub fn open_or_create(dir: impl AsRef<Path>) -> Result<Db> {
        Db::builder().open_or_create(dir)
    }

    /// [`Builder::in_memory`] with the default options.
    pub fn in_memory() -> Result<Db> {
        Db::builder().in_memory()
    }

    /// Writes everything to the data files, joins the threads and unlocks the directory. Every read and write then gives
    /// [`Error::Closed`], and transactions that were still open count as rolled back.
    ///
    /// # Errors
    ///
    /// The database is closed even after an error, and the next open recovers it.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }

    /// A view of every commit that has returned.
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::take(&self.0)
    }

    /// Starts a transaction. [`write`](Self::write) is simpler where the work fits in a closure.
    pub fn begin(&self) -> Result<Txn> {
        Txn::begin(&self.0, self.0.defaults)
    }

    /// Starts a transaction with its own options.
    pub fn begin_with(&self, options: impl Into<TxnOptions>) -> Result<Txn> {
        Txn::begin(&self.0, options.into().over(self.0.defaults))
    }

    /// Runs `work` in a transaction. `Ok` commits it, and `Err` or a panic rolls it back.
    ///
    /// After a [retryable](Error::is_retryable) error `work` runs again, whatever it did with that, up to 100 times. So it
    /// should have no effect outside the database. A rerun first locks the rows that earlier runs lost on, so that it
    /// cannot lose on them again.
    ///
    /// A `write` inside `work` is a separate transaction, which waits for this one's locks until it times out. To nest,
    /// use [`Txn::statement`] or [`Txn::savepoint`].
    pub fn write<T, E: From<Error>>(&self, work: impl FnMut(&Txn) -> Result<T, E>) -> Result<T, E> {
        self.write_with(TxnOptions::new(), work)
    }

    /// [`write`](Self::write) with the transaction's own options.
    pub fn write_with<T, E: From<Error>>(
        &self,
        options: impl Into<TxnOptions>,
        work: impl FnMut(&Txn) -> Result<T, E>,
    ) -> Result<T, E> {
        self.run(options.into(), &|_| Ok(()), work, &mut Txn::commit)
    }

    /// Runs `work` until it does not lose, and then `commit`. `begun` hears of each transaction before it locks anything.
    #[inline]
    pub(crate) fn run<T, E: From<Error>>(
        &self,
        options: TxnOptions,
        begun: &dyn Fn(&Txn) -> Result<()>,
        mut work: impl FnMut(&Txn) -> Result<T, E>,
        commit: &mut dyn FnMut(Txn) -> Result<()>,
    ) -> Result<T, E> {
        let mut last = None;
        self.rerun(options, begun, &mut |tx| last.insert(work(tx)).is_ok(), commit)?;
        last.expect("it ends well only after a run")
    }

    /// The part of [`run`](Self::run) that is compiled once. `work` returns whether to commit.
    fn rerun(
        &self,
        options: TxnOptions,
        begun: &dyn Fn(&Txn) -> Result<()>,
        work: &mut dyn FnMut(&Txn) -> bool,
        commit: &mut dyn FnMut(Txn) -> Result<()>,
    ) -> Result<()> {
        let (mut reruns, mut contested) = (options.reruns(), Contested::default());
        loop {
            let tx = self.begin_with(options)?;
            let succeeded = begun(&tx).and_then(|()| contested.lock(&tx)).map(|()| work(&tx));
            match (tx.loss(), succeeded) {
                (Some(loss), _) if reruns > 0 => {
                    tx.discard();
                    match loss.row {
                        Some(row) => contested.add(row),
                        None => give_way(options.reruns() - reruns),
                    }
                }
                (Some(loss), _) => return Err(loss.error),
                (None, Ok(true)) => match commit(tx) {
                    Err(error) if error.is_retryable() && reruns > 0 => {} // A deferred check met a deadlock.
                    committed => return committed,
                },
                (None, failed) => return tx.rollback().and(failed.map(drop)),
            }
            reruns -= 1;
        }
    }

    /// Removes the deleted rows, old versions and dropped tables that nobody can see any more, gives free space back
    /// to the file system, and returns once that is done. The background does this by itself.
    pub fn purge(&self) -> Result<()> {
        self.0.engine.run_out(Engine::purge)
    }

    /// Writes every change so far to the data files, so that recovery has nothing to replay. The background does this
    /// by itself, bit by bit.
    pub fn checkpoint(&self) -> Result<()> {
        let store = &self.0.engine.system.store;
        store.checkpoint().map(|()| store.announce_checkpoint())
    }

    /// Moves every change that is waiting in the change buffer into its index. No read needs this, and the background
    /// does it by itself once writes stop.
    pub fn merge_changes(&self) -> Result<()> {
        let system = &self.0.engine.system;
        system.store.health.writable()?;
        system.change_buffer.merge_all(&system.store)
    }

    /// Changes [`pool_size`](Builder::pool_size) while readers and writers go on.
    ///
    /// Growing is immediate. Shrinking writes back and evicts the pages in the part that goes, however much they are
    /// used, and on Linux has given that memory back to the system when it returns.
    ///
    /// ```
    /// let db = rowlock::Db::builder().pool_size(8 << 20).max_pool_size(64 << 20).in_memory()?;
    /// db.resize_pool(64 << 20)?;
    /// db.resize_pool(4 << 20)?;
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Misuse`] below 2 MiB, and [`Error::Limit`] above [`max_pool_size`](Builder::max_pool_size).
    pub fn resize_pool(&self, bytes: usize) -> Result<()> {
        check_pool_size(bytes)?;
        self.0.engine.system.store.resize_pool(bytes)
    }

    /// Writes back and empties the pool, so that a test of a small database meets what a large one would.
    #[doc(hidden)]
    pub fn evict_pages(&self) -> Result<()> {
        let store = &self.0.engine.system.store;
        store.pool.flush_to(store.log().end()).map(|()| store.pool.evict_clean())
    }

    /// Does one bounded piece of background work, and returns whether there may be more. This is for a database that
    /// was opened without [`background_threads`](Builder::background_threads).
    pub fn step(&self) -> Result<bool> {
        let (purged, store) = (self.0.engine.purge(), &self.0.engine.system.store);
        let merged = self.0.engine.system.change_buffer.step(store, Pace::Quiet);
        store.log().sync_to(store.log().end())?;
        let cleaned = store.clean(Pace::Quiet)?;
        store.announce_checkpoint();
        let warmed = self.0.engine.warm();
        Ok(cleaned.progressed() | purged?.progressed() | merged?.progressed() | warmed.progressed())
    }
}

/// Pauses a closure that has lost on something other than a row. A gap is locked without waiting, so a rerun at once
/// would get in the winner's way again, and lose again.
fn give_way(earlier_losses: u32) {
    Signal::default().nap(clock::deadline(Duration::from_micros(50 << earlier_losses.min(9))));
}

/// The rows that a closure has lost on, in the one order in which every rerun locks them.
#[derive(Default)]
struct Contested(Vec<(Arc<Lineage>, KeyBuf)>);

impl Contested {
    fn add(&mut self, row: (Arc<Lineage>, KeyBuf)) {
        self.0.push(row);
        self.0.sort_by_key(|(table, key)| (table.lock, key.clone()));
    }

    #[inline]
    fn lock(&self, tx: &Txn) -> Result<()> {
        self.0.iter().try_for_each(|(table, key)| {
            tx.0.call(table, LockMode::Exclusive, |writer| writer.lock_existing(key).map(drop))
        })
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.0.engine.system.store.path()).finish()
    }
}
