//! The engine's limits. A call that would pass one fails at once with [`Error::Limit`](crate::Error::Limit).

/// The longest encoded key, in bytes. A secondary index's key includes the primary key.
pub const MAX_KEY_BYTES: usize = 3072;
/// The longest text or bytes value.
pub const MAX_VALUE_BYTES: usize = 1 << 30;
/// The most columns in a table.
pub const MAX_COLUMNS: usize = 1000;
/// The most times in a table's life that a column can be added, dropped, widened or given more variants.
pub const MAX_COLUMN_CHANGES: usize = 32_767;
/// The most secondary indexes on a table.
pub const MAX_INDEXES: usize = 64;
/// The most foreign keys from one table.
pub const MAX_FOREIGN_KEYS: usize = 64;
/// The longest name of a table, column, index or foreign key, in bytes.
pub const MAX_NAME_BYTES: usize = 255;
/// The most transactions that can have written and not yet ended.
pub const MAX_WRITING_TRANSACTIONS: usize = 16_000;
/// The most separate locks that a transaction keeps, a key counting once more for every 64 bytes. This is no error: past
/// it, the transaction's further locks in an index are held as one range, from the lowest to the highest.
pub const LOCK_BUDGET: usize = 65_536;
/// The smallest buffer pool, in bytes.
pub const MIN_POOL_BYTES: usize = 2 << 20;
/// The least memory that an index build or a bulk load sorts in, in bytes.
pub const MIN_SORT_BYTES: usize = 1 << 20;
/// The smallest redo log, in bytes.
pub const MIN_LOG_BYTES: u64 = 1 << 20;
