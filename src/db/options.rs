//! The options of a database and of one transaction.

use std::fmt;

use super::declared::Declarations;
use super::transaction::Txn;
use crate::base::clock::Duration;
use crate::base::error::{Error, Result};
use crate::base::ids::{Lsn, TrxId};
use crate::base::limits::{MIN_LOG_BYTES, MIN_POOL_BYTES};
use crate::base::progress::OnProgress;
use crate::base::switch::Switch;
use crate::base::sync::Arc;
use crate::engine::recovery::OpenOptions;
use crate::schema::catalog::TableDef;
use crate::storage::buffer::PoolSize;
use crate::storage::file::PageIo;
use crate::storage::store::StoreOptions;
use crate::storage::vfs::{self, OsVfs, Vfs};
use crate::txn::options::{Durability, Isolation};
use crate::txn::system::Switches;
use crate::txn::transaction::Settings;

const LARGEST_DEFAULT_POOL: u64 = 1 << 30;
const LARGEST_DEFAULT_MAX_POOL: u64 = 64 << 30;
const DEFAULT_LOG_BYTES: u64 = 512 << 20;
const LARGEST_LOG_BYTES: u64 = 1 << 40;

/// How to open a database. [`Db::builder`](crate::Db::builder) makes one. No option is stored in the database.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    vfs: Arc<dyn Vfs>,
    pool_bytes: Option<usize>,
    max_pool_bytes: Option<usize>,
    warms_pool: bool,
    direct_io: bool,
    log_bytes: u64,
    switches: Switches,
    pub(super) defaults: Settings,
    background_threads: bool,
    first_number: u64,
    pub(super) progress: OnProgress,
    pub(crate) declarations: Declarations,
}

impl Default for Builder {
    fn default() -> Builder {
        Builder {
            vfs: Arc::new(OsVfs),
            pool_bytes: None,
            max_pool_bytes: None,
            warms_pool: true,
            direct_io: false,
            log_bytes: DEFAULT_LOG_BYTES,
            switches: Switches::default(),
            defaults: Settings::default(),
            background_threads: true,
            first_number: 1,
            progress: OnProgress::default(),
            declarations: Declarations::default(),
        }
    }
}

impl Builder {
    /// Declares a table, as [`table`](Self::table) does a struct's.
    ///
    /// Opening runs the [migrations](Self::migration), compares each declaration with what is stored, and then creates
    /// and alters tables, whose foreign keys may refer to each other in any order. All of that is one transaction, so
    /// after an error nothing has changed. With nothing to do, it writes nothing.
    ///
    /// New columns, indexes, foreign keys, defaults and enum variants are added, types are widened, and `was` renames.
    /// Nothing is dropped or narrowed. Any other difference is [`Error::Incompatible`], and so is a new column while a
    /// stored one is left out, which looks like a rename.
    pub fn declare(mut self, definition: TableDef) -> Builder {
        self.declarations.add_table(Ok(definition));
        self
    }

    /// Runs `work` once in the life of the database: at the first open that has this `number`, before declared tables
    /// are compared with stored ones. Migrations run in the order of their numbers, which must differ.
    ///
    /// So a table that is newly declared does not exist yet. A migration that fails for want of one is undone, and run
    /// again once they do. On a new database, one that still does not fit the tables has nothing to migrate, and counts
    /// as run, unless it tries to add a row.
    ///
    /// ```
    /// use rowlock::{Alteration, prelude::*};
    ///
    /// #[derive(Table)]
    /// struct Customer {
    ///     #[key]
    ///     id: u64,
    /// }
    ///
    /// let drop_fax = |tx: &Txn| tx.alter_table("customer", Alteration::drop_column("fax"));
    /// Db::builder().table::<Customer>().migration(1, drop_fax).in_memory()?;
    /// # Ok::<(), rowlock::Error>(())
    /// ```
    pub fn migration(mut self, number: u64, work: impl FnMut(&Txn) -> Result<()> + Send + 'static) -> Builder {
        self.declarations.add_migration(number, work);
        self
    }

    /// The most memory for cached pages, which is taken only as it is used. The default is 1 GiB or a quarter of the
    /// memory available, whichever is less, and the minimum is 2 MiB.
    pub fn pool_size(mut self, bytes: usize) -> Builder {
        self.pool_bytes = Some(bytes);
        self
    }

    /// How far [`Db::resize_pool`](crate::Db::resize_pool) can grow the pool. It takes address space, not memory. The
    /// default is the memory available, up to 64 GiB, where that is known (on Linux). It is never less than
    /// [`pool_size`](Self::pool_size), and is no more than that if the system refuses the address space.
    pub fn max_pool_size(mut self, bytes: usize) -> Builder {
        self.max_pool_bytes = Some(bytes);
        self
    }

    /// Whether to keep a list of the pool's pages, and to read them again in the background after opening. It is on by
    /// default. The list is written at closing and as the pool's contents change, so it also serves after a crash.
    pub fn warm_pool(mut self, enabled: bool) -> Builder {
        self.warms_pool = enabled;
        self
    }

    /// Whether the pool's pages bypass the operating system's cache. It is off by default. It saves caching them twice
    /// where the pool has most of the memory, and makes every miss a read from the disk.
    ///
    /// Up to 16 threads then read ahead, into at most 8 MiB, unless
    /// [`background_threads`](Self::background_threads) is off. The log, sorts and new indexes still go through the
    /// cache. Opening fails with [`Error::Io`] where the file system has no direct I/O, and anywhere but on Linux.
    pub fn direct_io(mut self, enabled: bool) -> Builder {
        self.direct_io = enabled;
        self
    }

    /// The most disk space for the redo log. More saves writes, and less shortens recovery. The default is 512 MiB, and
    /// the minimum is 1 MiB. The files start small, grow with the load, and shrink about ten seconds after it stops.
    ///
    /// A log of under 32 MiB may take up to 1 MiB more, and 29 KiB for each thread that is writing at one moment.
    pub fn log_size(mut self, bytes: u64) -> Builder {
        self.log_bytes = bytes;
        self
    }

    /// Whether a change to a non-unique index may wait in the change buffer if its page is not in the pool. By default
    /// it does once the pool is full, unless that index's pages are read again too soon for it to pay. Changes that are
    /// waiting already are merged whatever this says.
    pub fn change_buffer(mut self, switch: Switch) -> Builder {
        self.switches.change_buffer = switch;
        self
    }

    /// Whether keys that are often read get a short cut to their page. By default they do in each index where enough
    /// of the reads are of such keys.
    pub fn adaptive_hash(mut self, switch: Switch) -> Builder {
        self.switches.adaptive_hash = switch;
        self
    }

    /// What commits wait for, unless a transaction says otherwise. The default is [`Durability::Sync`].
    pub fn durability(mut self, durability: Durability) -> Builder {
        self.defaults.durability = durability;
        self
    }

    /// The isolation of transactions that do not choose one. The default is [`Isolation::RepeatableRead`].
    pub fn isolation(mut self, isolation: Isolation) -> Builder {
        self.defaults.isolation = isolation;
        self
    }

    /// How long a call waits for one lock, unless its transaction says otherwise. The default is 10 seconds.
    pub fn lock_timeout(mut self, timeout: Duration) -> Builder {
        self.defaults.lock_timeout = timeout;
        self
    }

    /// A transaction that lasts longer than this ends with a `tracing` warning, whose target is `rowlock::transaction`.
    /// The default is 1 second, and `Duration::MAX` reports none.
    pub fn slow_transaction_threshold(mut self, threshold: Duration) -> Builder {
        self.defaults.slow_after = threshold;
        self
    }

    /// The file system to use in place of the operating system's.
    pub fn vfs(mut self, vfs: impl Vfs) -> Builder {
        self.vfs = Arc::new(vfs);
        self
    }

    /// With `false`, the database starts no thread, and background work is done by [`Db::step`](crate::Db::step), or
    /// by writers when they need it done. That includes the sync, each second, of commits that did not wait for one.
    pub fn background_threads(mut self, enabled: bool) -> Builder {
        self.background_threads = enabled;
        self
    }

    /// Who hears of the progress of recovery, and of the indexes that are built while opening.
    pub fn progress(mut self, progress: OnProgress) -> Builder {
        self.progress = progress;
        self
    }

    /// Starts a new database's transaction ids and log positions at about `first`, to test large ones.
    #[doc(hidden)]
    pub fn first_number(mut self, first: u64) -> Builder {
        self.first_number = first.clamp(1, 1 << 60);
        self
    }

    fn pool(&self) -> Result<PoolSize> {
        let memory = vfs::available_memory();
        let default = memory.map_or(u64::MAX, |bytes| bytes / 4).min(LARGEST_DEFAULT_POOL) as usize;
        let default_max = usize::try_from(memory.unwrap_or(0).min(LARGEST_DEFAULT_MAX_POOL)).unwrap_or(0);
        let bytes = self.pool_bytes.unwrap_or(default.max(MIN_POOL_BYTES));
        check_pool_size(bytes).map(|()| PoolSize { bytes, max_bytes: self.max_pool_bytes.unwrap_or(default_max) })
    }

    pub(super) fn open_options(&self, may_create: bool) -> Result<OpenOptions> {
        at_least("the log's size", self.log_bytes, MIN_LOG_BYTES)?;
        let (log_bytes, first_lsn) =
            (self.log_bytes.min(LARGEST_LOG_BYTES), Lsn(self.first_number.next_multiple_of(8)));
        let page_io = match (self.direct_io, self.background_threads) {
            (false, _) => PageIo::Buffered,
            (true, false) => PageIo::Direct,
            (true, true) => PageIo::DirectWithReaders,
        };
        Ok(OpenOptions {
            store: StoreOptions { vfs: self.vfs.clone(), pool: self.pool()?, page_io, log_bytes, first_lsn },
            warms_pool: self.warms_pool,
            switches: self.switches,
            may_create,
            first_trx: TrxId::new(self.first_number).expect("it is at least one"),
            may_spawn: self.background_threads,
            progress: self.progress.clone(),
        })
    }
}

pub(super) fn check_pool_size(bytes: usize) -> Result<()> {
    at_least("the pool's size", bytes as u64, MIN_POOL_BYTES as u64)
}

fn at_least(what: &str, size: u64, limit: u64) -> Result<()> {
    if size < limit {
        Err(Error::misuse(format!("{what} is {size} bytes, and must be at least {limit}")))
    } else {
        Ok(())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("pool_size", &self.pool_bytes)
            .field("log_size", &self.log_bytes)
            .finish_non_exhaustive()
    }
}

/// How one transaction differs from the database's defaults. An [`Isolation`] or a [`Durability`] converts into it.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct TxnOptions {
    isolation: Option<Isolation>,
    durability: Option<Durability>,
    lock_timeout: Option<Duration>,
    read_only: bool,
    max_reruns: Option<u32>,
}

impl TxnOptions {
    /// The database's defaults.
    pub fn new() -> TxnOptions {
        TxnOptions::default()
    }

    /// What the transaction sees of others.
    pub fn isolation(self, isolation: Isolation) -> TxnOptions {
        TxnOptions { isolation: Some(isolation), ..self }
    }

    /// What its commit waits for. It also waits for earlier commits to be as durable as they asked to be.
    pub fn durability(self, durability: Durability) -> TxnOptions {
        TxnOptions { durability: Some(durability), ..self }
    }

    /// How long a call waits for one lock.
    pub fn lock_timeout(self, timeout: Duration) -> TxnOptions {
        TxnOptions { lock_timeout: Some(timeout), ..self }
    }

    /// The transaction can neither write nor lock. Like a snapshot it sees only durable commits, and never waits.
    pub fn read_only(self) -> TxnOptions {
        TxnOptions { read_only: true, ..self }
    }

    /// How often [`Db::write_with`](crate::Db::write_with) runs its closure again before it gives up. The default is 100.
    pub fn max_reruns(self, reruns: u32) -> TxnOptions {
        TxnOptions { max_reruns: Some(reruns), ..self }
    }

    #[inline]
    pub(super) fn over(self, defaults: Settings) -> Settings {
        Settings {
            isolation: self.isolation.unwrap_or(defaults.isolation),
            durability: self.durability.unwrap_or(defaults.durability),
            lock_timeout: self.lock_timeout.unwrap_or(defaults.lock_timeout),
            read_only: self.read_only,
            ..defaults
        }
    }

    pub(super) fn reruns(self) -> u32 {
        self.max_reruns.unwrap_or(100)
    }
}

impl From<Isolation> for TxnOptions {
    fn from(isolation: Isolation) -> TxnOptions {
        TxnOptions::new().isolation(isolation)
    }
}

impl From<Durability> for TxnOptions {
    fn from(durability: Durability) -> TxnOptions {
        TxnOptions::new().durability(durability)
    }
}
