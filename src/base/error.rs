//! The crate's one error type.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The result of a call into rowlock.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Unless its variant says otherwise, a failed call has changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// Another row already has this primary key, or this value of a unique index.
    #[error("duplicate key {key} in index {index:?} of table {table:?}")]
    Duplicate { table: String, index: String, key: String },

    /// The row to update does not exist.
    #[error("table {table:?} has no row with key {key}")]
    NoSuchRow { table: String, key: String },

    /// A value does not suit its column: a wrong type, NULL where one is required, or out of range.
    #[error("column {column:?} of table {table:?}: {reason}")]
    InvalidValue { table: String, column: String, reason: String },

    /// A row or key has too few or too many values.
    #[error("{what} of table {table:?} has {expected} column(s), but {given} value(s) were given")]
    ColumnCount { table: String, what: String, expected: usize, given: usize },

    /// Text or numbers do not make a decimal, date, timestamp or UUID.
    #[error("{input:?} is not a valid {what}: {reason}")]
    InvalidLiteral { what: &'static str, input: String, reason: &'static str },

    /// A table's definition is not valid.
    #[error("cannot define table {table:?}: {reason}")]
    InvalidDefinition { table: String, reason: String },

    /// A stored table differs from its declaration in a way that opening cannot settle. `diff` has a line for each.
    #[error("table {table:?} does not match its declaration:\n{diff}")]
    Incompatible { table: String, diff: String },

    /// The call passes one of the [`limits`](crate::limits).
    #[error("{what} is {size}, and the limit is {limit}")]
    Limit { what: String, size: u64, limit: u64 },

    /// No table has this name, or the table has been dropped.
    #[error("there is no table {table:?}; create it, or declare its struct at open with `.table::<T>()`")]
    NoSuchTable { table: String },

    /// A table already has this name.
    #[error("table {table:?} already exists")]
    TableExists { table: String },

    /// No tablespace has this name.
    #[error("there is no tablespace {tablespace:?}")]
    NoSuchTablespace { tablespace: String },

    /// A tablespace already has this name.
    #[error("tablespace {tablespace:?} already exists")]
    TablespaceExists { tablespace: String },

    /// Only an empty tablespace can be dropped.
    #[error("tablespace {tablespace:?} still has table {table:?}; drop that, or move it out")]
    TablespaceInUse { tablespace: String, table: String },

    /// The table has no such column.
    #[error("table {table:?} has no column {column:?}")]
    NoSuchColumn { table: String, column: String },

    /// The table has no such index.
    #[error("table {table:?} has no index {index:?}")]
    NoSuchIndex { table: String, index: String },

    /// The API was used in a way that can never work.
    #[error("{reason}")]
    Misuse { reason: String },

    /// Another transaction changed the row after this one took its view. This one has been rolled back.
    #[error("row {key} of table {table:?} changed after this transaction's first read; run the transaction again")]
    WriteConflict { table: String, key: String },

    /// The table's definition or its trees have changed in a way that this transaction's view, or a scan that was under
    /// way, cannot follow. The transaction has been rolled back.
    #[error("table {table:?} was altered after this transaction's first read; run the transaction again")]
    SchemaChanged { table: String },

    /// Transactions were waiting for each other, and this one has been rolled back.
    #[error("deadlock in table {table:?}: {cycle}; run the transaction again")]
    Deadlock { table: String, cycle: String },

    /// A lock stayed taken for too long. The transaction is still open.
    #[error("waited {waited:?} for {lock}, behind transaction(s) {blocked_by:?}, which may be this thread's own")]
    LockTimeout { table: String, lock: String, waited: Duration, blocked_by: Vec<u64> },

    /// A `nowait` read met a lock. The transaction is still open.
    #[error("another transaction has locked {lock}")]
    LockUnavailable { table: String, lock: String },

    /// A change would leave a row of `table` without the parent that it refers to.
    #[error("foreign key {foreign_key:?} of table {table:?} is violated: {reason}")]
    ForeignKey { table: String, foreign_key: String, reason: String },

    /// The row has been changed or deleted since it had the version that was given.
    #[error("row {key} of table {table:?} has changed since that version was read")]
    RowChanged { table: String, key: String },

    /// The transaction has no such savepoint.
    #[error("there is no savepoint {name:?}")]
    NoSuchSavepoint { name: String },

    /// The transaction was cancelled, and has been rolled back. Or a progress callback has cancelled a check.
    #[error("the work was cancelled")]
    Cancelled,

    /// The transaction has been committed or rolled back.
    #[error("the transaction has ended")]
    TransactionEnded,

    /// A panic unwound through a call on this transaction, which has been rolled back.
    #[error("the transaction was rolled back, because a panic interrupted one of its calls")]
    TransactionPanicked,

    /// The database has been closed.
    #[error("the database is closed")]
    Closed,

    /// The directory holds no database.
    #[error("there is no database in {path}; `open_or_create` makes one")]
    NoDatabase { path: PathBuf },

    /// The path holds something other than a whole database.
    #[error("{path} is not a rowlock database: {reason}")]
    NotADatabase { path: PathBuf, reason: String },

    /// This process or another has the database open.
    #[error("the database in {path} is already open: in another process, or through a Db, Txn, Snapshot or Scan")]
    AlreadyOpen { path: PathBuf },

    /// A file is missing, is from another database or another time, or needs a later rowlock.
    #[error("cannot use {file}: {reason}")]
    WrongFile { file: PathBuf, reason: String },

    /// Stored bytes are damaged. In the log and other files without pages, `page` counts units of 16 KiB.
    #[error("{file} is damaged at page {page}: {damage}")]
    Corrupt { file: PathBuf, page: u32, damage: String },

    /// A file could not grow. Reads and deletes go on, and other writes work again once there is space.
    #[error("the disk is full: {file} cannot grow")]
    DiskFull { file: PathBuf, source: Arc<io::Error> },

    /// The operating system refused a call.
    #[error("could not {action} {file}: {source}")]
    Io { action: &'static str, file: PathBuf, source: Arc<io::Error> },

    /// A commit was logged, but the engine stopped before the log was safe. Reopen and look before you retry.
    #[error("this commit may or may not survive; reopen the database to find out: {cause}")]
    SyncFailed { cause: Arc<Error> },

    /// After a failed write or sync, or a panic inside the engine, the database refuses writes until it is reopened.
    #[error("the database has stopped, and must be reopened: {cause}")]
    Stopped { cause: Arc<Error> },

    /// A panic unwound through the engine. It is the cause of an [`Error::Stopped`].
    #[error("a panic interrupted {during}")]
    Panicked { during: &'static str },
}

impl Error {
    /// Whether running the whole transaction again may succeed: after a deadlock, write conflict or schema change.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Error::WriteConflict { .. } | Error::Deadlock { .. } | Error::SchemaChanged { .. })
    }

    /// Whether the commit that failed may have taken effect all the same. Such an error is never retryable.
    pub fn outcome_unknown(&self) -> bool {
        matches!(self, Error::SyncFailed { .. })
    }

    pub(crate) fn io(action: &'static str, file: &Path, source: io::Error) -> Error {
        let (file, kind, source) = (file.to_owned(), source.kind(), Arc::new(source));
        match kind {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull { file, source },
            _ => Error::Io { action, file, source },
        }
    }

    pub(crate) fn misuse(reason: impl Into<String>) -> Error {
        Error::Misuse { reason: reason.into() }
    }
}
