//! One undo record. It names a tree and a key, so that using it needs no schema.

use crate::base::codec::{Decoder, Malformed, common_prefix, common_suffix, put_bytes, put_varint};
use crate::base::ids::{PageNo, SpaceId, TreeId, TrxId};
use crate::storage::btree::Tree;
use crate::txn::stamp::Stamp;

const INSERTED: u8 = 1;
const UPDATED: u8 = 2;
const DELETED: u8 = 3;
const BLOB_CREATED: u8 = 4;
const BLOB_RETIRED: u8 = 5;
/// Purge writes this over `BLOB_RETIRED` as it frees the value.
pub(super) const BLOB_FREED: u8 = 6;
const COMMIT: u8 = 7;

/// A record starts and ends with its length, so that a page can be read in both directions.
pub(super) const LENGTH: usize = 2;
pub(super) const KIND_OFFSET: usize = LENGTH;
pub(super) const MAX_COMMIT_LEN: usize = 2 * LENGTH + 1 + 10;

/// All that it takes to open a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TreeName {
    pub space: SpaceId,
    pub id: TreeId,
    pub root: PageNo,
}

impl TreeName {
    #[inline]
    pub fn of(tree: &Tree) -> TreeName {
        TreeName { space: tree.space.id(), id: tree.id, root: tree.root }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Record<'a> {
    Change {
        trx: TrxId,
        /// Rises with each of the transaction's changes, and is never taken back.
        sequence: u64,
        tree: TreeName,
        action: Action<'a>,
    },
    Commit(TrxId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action<'a> {
    /// The tree did not have this key.
    Inserted {
        key: &'a [u8],
    },
    /// The key had another value. If the new one is marked as deleted, purge removes it.
    Replaced {
        key: &'a [u8],
        deleted: bool,
        old: Delta<'a>,
    },
    /// Rollback frees this long value.
    BlobCreated(PageNo),
    /// Purge frees this long value.
    BlobRetired(PageNo),
    BlobFreed,
}

/// An entry's previous value: its stamp, and its body but for what the next one has at either end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Delta<'a> {
    stamp: &'a [u8],
    same_start: usize,
    middle: &'a [u8],
    same_end: usize,
}

impl<'a> Delta<'a> {
    #[inline]
    pub fn between(old: &'a [u8], new: &[u8]) -> Delta<'a> {
        let ((stamp, old), (_, new)) = (Stamp::split(old), Stamp::split(new));
        let same_start = common_prefix(old, new);
        let same_end = common_suffix(&old[same_start..], &new[same_start..]);
        Delta { stamp, same_start, middle: &old[same_start..old.len() - same_end], same_end }
    }

    pub fn was_deleted(&self) -> bool {
        Stamp::of(self.stamp).is_ok_and(|stamp| stamp.deleted)
    }

    /// Replaces `old` with the value that came before `new`.
    pub fn apply(&self, new: &[u8], old: &mut Vec<u8>) -> Result<(), Malformed> {
        let (_, new) = Stamp::split(new);
        if self.same_start.saturating_add(self.same_end) > new.len() {
            return Err(Malformed("an undo record does not match its row"));
        }
        old.clear();
        for part in [self.stamp, &new[..self.same_start], self.middle, &new[new.len() - self.same_end..]] {
            old.extend_from_slice(part);
        }
        Ok(())
    }
}

impl<'a> Record<'a> {
    pub fn trx(&self) -> TrxId {
        let (Record::Change { trx, .. } | Record::Commit(trx)) = *self;
        trx
    }

    /// Replaces `out` with the record's bytes.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.clear();
        out.extend([0, 0, COMMIT]);
        put_varint(out, self.trx().get());
        if let Record::Change { sequence, tree, action, .. } = *self {
            [sequence, tree.space.0.into(), tree.id.0, tree.root.0.into()].into_iter().for_each(|n| put_varint(out, n));
            out[KIND_OFFSET] = action.encode(out);
        }
        let len = ((out.len() + LENGTH) as u16).to_le_bytes();
        out[..LENGTH].copy_from_slice(&len);
        out.extend(len);
    }

    /// Reads the record that starts `input`.
    #[inline]
    pub fn decode(input: &mut Decoder<'a>) -> Result<Record<'a>, Malformed> {
        const TORN: Malformed = Malformed("an undo record's lengths disagree");
        let len = *input.0.first_chunk::<LENGTH>().ok_or(TORN)?;
        let whole = input.take(u16::from_le_bytes(len).into())?;
        let mut input = Decoder(whole.strip_suffix(&len).and_then(|rest| rest.get(LENGTH..)).ok_or(TORN)?);
        let kind = input.byte()?;
        let trx = TrxId::new(input.varint()?).ok_or(Malformed("an undo record has no transaction"))?;
        if kind == COMMIT {
            return Ok(Record::Commit(trx));
        }
        let sequence = input.varint()?;
        let tree =
            TreeName { space: SpaceId(input.varint()?), id: TreeId(input.varint()?), root: PageNo(input.varint()?) };
        Ok(Record::Change { trx, sequence, tree, action: Action::decode(kind, &mut input)? })
    }
}

impl<'a> Action<'a> {
    /// Appends the action's fields, and returns its kind.
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> u8 {
        match *self {
            Action::Inserted { key } => {
                put_bytes(out, key);
                INSERTED
            }
            Action::Replaced { key, deleted, old } => {
                [key, old.stamp, old.middle].into_iter().for_each(|bytes| put_bytes(out, bytes));
                [old.same_start, old.same_end].into_iter().for_each(|len| put_varint(out, len as u64));
                if deleted { DELETED } else { UPDATED }
            }
            Action::BlobCreated(page) | Action::BlobRetired(page) => {
                put_varint(out, page.0.into());
                if *self == Action::BlobCreated(page) { BLOB_CREATED } else { BLOB_RETIRED }
            }
            Action::BlobFreed => BLOB_FREED,
        }
    }

    #[inline]
    fn decode(kind: u8, input: &mut Decoder<'a>) -> Result<Action<'a>, Malformed> {
        Ok(match kind {
            INSERTED => Action::Inserted { key: input.bytes()? },
            UPDATED | DELETED => {
                let (key, stamp, middle) = (input.bytes()?, input.bytes()?, input.bytes()?);
                let old = Delta { stamp, middle, same_start: input.varint()?, same_end: input.varint()? };
                Action::Replaced { key, deleted: kind == DELETED, old }
            }
            BLOB_CREATED => Action::BlobCreated(PageNo(input.varint()?)),
            BLOB_RETIRED => Action::BlobRetired(PageNo(input.varint()?)),
            BLOB_FREED => Action::BlobFreed,
            _ => return Err(Malformed("an undo record has an unknown kind")),
        })
    }
}
