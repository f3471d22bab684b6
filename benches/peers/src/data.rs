//! The rows of `t(id, k, payload)`, made so that a reader can check one without a model of the table.
//!
//! D1. `k` starts as a hash of `id`, so `k` less that hash counts the row's `k + 1`s. Its upper half never changes.
//! D2. A payload starts with the number of times that it has changed, and every other byte follows from that and `id`.
//! D3. A payload ends with the sum of that number, `id` and the upper half of `k`.
//! D4. The cold workloads' *wide* table has two more indexed columns, which are hashes of `id`.
//! D5. Its three indexes are told apart by a tag in each key's top bits, so that they can be handled as one list.

use crate::random::mix;

pub const PAYLOAD_LEN: usize = 100;
pub type Payload = [u8; PAYLOAD_LEN];

/// The tags of the wide table's second and third index. That of `k` is its clear top bit.
const EXTRA_TAGS: [u64; 2] = [0b10 << 62, 0b11 << 62];

/// A row as an engine lends it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    pub id: u64,
    pub k: u64,
    pub payload: &'a Payload,
}

impl Row<'_> {
    /// Panics unless this is a sound row with that id. Touches both ends of the payload.
    #[inline]
    pub fn check(self, id: u64) {
        let tail = u64::from_le_bytes(*self.payload.last_chunk().expect("a payload has 8 bytes"));
        if self.id != id || tail != seal(id, self.k, self.payload_changes()) {
            wrong_row(id, self.to_owned());
        }
    }

    #[inline]
    pub fn payload_changes(self) -> u64 {
        u64::from_le_bytes(*self.payload.first_chunk().expect("a payload has 8 bytes"))
    }

    pub fn k_changes(self) -> u64 {
        self.k.wrapping_sub(first_k(self.id))
    }

    pub fn next_payload(self) -> Payload {
        payload(self.id, self.payload_changes() + 1)
    }

    pub fn to_owned(self) -> OwnedRow {
        OwnedRow { id: self.id, k: self.k, payload: *self.payload }
    }
}

#[cold]
fn wrong_row(id: u64, row: OwnedRow) -> ! {
    panic!("expected row {id}, and read {row:?}")
}

#[derive(Clone, Debug)]
pub struct OwnedRow {
    pub id: u64,
    pub k: u64,
    pub payload: Payload,
}

impl OwnedRow {
    /// The row as it is first inserted.
    pub fn new(id: u64) -> Self {
        Self { id, k: first_k(id), payload: payload(id, 0) }
    }

    pub fn as_row(&self) -> Row<'_> {
        Row { id: self.id, k: self.k, payload: &self.payload }
    }
}

/// Bit 63 is clear because SQLite's integers are signed, and bit 31 so that `k + 1` never carries into the upper half.
pub fn first_k(id: u64) -> u64 {
    mix(id) & !(1 << 63 | 1 << 31)
}

/// The wide table's extra columns, which leave room for their tags.
pub fn extra_keys(id: u64) -> [u64; 2] {
    EXTRA_TAGS.map(|tag| mix(id ^ tag) >> 2)
}

/// The name and tag of each indexed column.
pub fn indexed_columns(wide: bool) -> impl Iterator<Item = (&'static str, u64)> {
    [("k", 0), ("k2", EXTRA_TAGS[0]), ("k3", EXTRA_TAGS[1])].into_iter().take(if wide { 3 } else { 1 })
}

/// A row's tagged key in each index of its table.
pub fn index_keys(id: u64, k: u64, wide: bool) -> impl Iterator<Item = u64> {
    let extra = wide.then(|| extra_keys(id)).into_iter().flatten();
    std::iter::once(k).chain(extra.zip(EXTRA_TAGS).map(|(key, tag)| key | tag))
}

pub fn payload(id: u64, changes: u64) -> Payload {
    let mut payload = [0; PAYLOAD_LEN];
    fastrand::Rng::with_seed(mix(id) ^ changes).fill(&mut payload);
    payload[..8].copy_from_slice(&changes.to_le_bytes());
    payload[PAYLOAD_LEN - 8..].copy_from_slice(&seal(id, first_k(id), changes).to_le_bytes());
    payload
}

#[inline]
fn seal(id: u64, k: u64, changes: u64) -> u64 {
    id.wrapping_add(k >> 32).wrapping_add(changes)
}

/// The loaded table, in key order.
pub fn loaded_rows(rows: u64) -> impl Iterator<Item = OwnedRow> {
    (0..rows).map(OwnedRow::new)
}

/// The loaded table's `(k, id)`, in order.
pub fn loaded_entries(rows: u64, wide: bool) -> Vec<(u64, u64)> {
    let mut entries = Vec::with_capacity(rows as usize);
    (0..rows).for_each(|id| index_keys(id, first_k(id), wide).for_each(|key| entries.push((key, id))));
    entries.sort_unstable();
    entries
}
