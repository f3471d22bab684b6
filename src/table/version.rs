//! The version of a row, for optimistic locking across transactions.

use crate::txn::stamp::Stamp;

/// Tells one state of a row from every other. It changes with each write to the row, even one of the same values, and
/// with nothing else: not with purge, a restart, a shrink, or a write that is rolled back.
///
/// Get it from [`Row::version`](crate::Row::version), and pass it to
/// [`TableHandle::update_if`](crate::TableHandle::update_if) or [`delete_if`](crate::TableHandle::delete_if).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowVersion([u8; RowVersion::LEN]);

impl RowVersion {
    /// The length of its bytes.
    pub const LEN: usize = Stamp::ROW_LEN + 4;

    /// The stamp names the writer and its undo record. A rollback to a savepoint lets that writer use the same place
    /// again, which the sequence number and the body's checksum tell apart. A row that was put together from an index has no stamp.
    pub(super) fn of(cell: &[u8]) -> Option<RowVersion> {
        let ((stamp, body), mut bytes) = (cell.split_at_checked(Stamp::ROW_LEN)?, [0; Self::LEN]);
        Stamp::of(stamp).ok()?;
        bytes[..Stamp::ROW_LEN].copy_from_slice(stamp);
        bytes[Stamp::ROW_LEN..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        Some(RowVersion(bytes))
    }

    /// The version's bytes, to store or to send.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        self.0
    }

    /// Takes back what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: [u8; Self::LEN]) -> RowVersion {
        RowVersion(bytes)
    }
}
