//! The table over a key-value store: one map from `id` to a record, and one of `(k, id)` entries, kept in step here.

use anyhow::{Result, ensure};

use crate::data::{self, OwnedRow, PAYLOAD_LEN, Payload, Row};
use crate::engine::{Connection, Engine, Reader, Writer};

pub const RECORD_LEN: usize = 8 + PAYLOAD_LEN;
pub const WIDE_RECORD_LEN: usize = RECORD_LEN + 16;

/// `k`, the payload, and the wide table's extra columns.
pub struct Record {
    bytes: [u8; WIDE_RECORD_LEN],
    len: usize,
}

impl Record {
    pub fn new(row: Row<'_>, wide: bool) -> Self {
        let mut bytes = [0; WIDE_RECORD_LEN];
        bytes[..8].copy_from_slice(&row.k.to_le_bytes());
        bytes[8..RECORD_LEN].copy_from_slice(row.payload);
        if wide {
            bytes[RECORD_LEN..].copy_from_slice(data::extra_keys(row.id).map(u64::to_le_bytes).as_flattened());
        }
        Self { bytes, len: record_len(wide) }
    }
}

impl AsRef<[u8]> for Record {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

pub fn record_len(wide: bool) -> usize {
    if wide { WIDE_RECORD_LEN } else { RECORD_LEN }
}

pub fn record(row: Row<'_>) -> Record {
    Record::new(row, false)
}

/// The loaded table, in key order.
pub fn loaded_records(rows: u64, wide: bool) -> impl Iterator<Item = (u64, Record)> {
    data::loaded_rows(rows).map(move |row| (row.id, Record::new(row.as_row(), wide)))
}

#[inline]
fn row(id: u64, record: &[u8]) -> Row<'_> {
    let (k, payload) = record.split_first_chunk().expect("a record starts with k");
    Row { id, k: u64::from_le_bytes(*k), payload: payload.first_chunk().expect("a record has a whole payload") }
}

// Keys for the stores that order them as bytes.

pub fn row_key(id: u64) -> [u8; 8] {
    id.to_be_bytes()
}

#[inline]
pub fn parse_row_key(key: &[u8]) -> u64 {
    u64::from_be_bytes(key.try_into().expect("a row's key has 8 bytes"))
}

pub fn entry_key(k: u64, id: u64) -> [u8; 16] {
    (u128::from(k) << 64 | u128::from(id)).to_be_bytes()
}

pub fn parse_entry_key(key: &[u8]) -> (u64, u64) {
    (parse_row_key(&key[..8]), parse_row_key(&key[8..]))
}

/// The `(k, id)` of every stored row, in order.
pub fn sorted_entries(engine: &impl Engine) -> Result<Vec<(u64, u64)>> {
    let mut entries = Vec::new();
    engine.connect()?.read(|reader| reader.scan(|row| entries.push((row.k, row.id))))?;
    entries.sort_unstable();
    Ok(entries)
}

pub trait KvReader {
    fn record(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()>;

    /// Lends each record with its position in `ids`.
    fn records(&mut self, ids: &[u64], mut visit: impl FnMut(usize, &[u8])) -> Result<()> {
        ids.iter().enumerate().try_for_each(|(position, &id)| self.record(id, |record| visit(position, record)))
    }

    fn records_from(&mut self, first: u64, limit: usize, visit: impl FnMut(u64, &[u8])) -> Result<()>;

    /// The id in the first entry with this `k`.
    fn first_id(&mut self, k: u64) -> Result<Option<u64>>;

    fn entries(&mut self, visit: impl FnMut(u64, u64)) -> Result<()>;
}

pub trait KvWriter: KvReader {
    /// A plain read does for a store that has one writer at a time, or that finds conflicts at commit.
    fn record_for_update(&mut self, id: u64, visit: impl FnOnce(&[u8])) -> Result<()> {
        self.record(id, visit)
    }

    /// Returns whether the id was free. If not, the caller abandons the transaction.
    fn add_record(&mut self, id: u64, record: &Record) -> Result<bool>;

    fn put_record(&mut self, id: u64, record: &Record) -> Result<()>;

    fn delete_record(&mut self, id: u64) -> Result<()>;

    fn put_entry(&mut self, k: u64, id: u64) -> Result<()>;

    fn delete_entry(&mut self, k: u64, id: u64) -> Result<()>;
}

impl<T: KvReader> Reader for T {
    fn get(&mut self, id: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        self.record(id, |record| visit(row(id, record)))
    }

    fn get_many(&mut self, ids: &[u64], mut visit: impl FnMut(usize, Row<'_>)) -> Result<()> {
        self.records(ids, |position, record| visit(position, row(ids[position], record)))
    }

    fn get_by_k(&mut self, k: u64, visit: impl FnOnce(Row<'_>)) -> Result<()> {
        self.first_id(k)?.map_or(Ok(()), |id| self.get(id, visit))
    }

    fn range(&mut self, first: u64, limit: usize, mut visit: impl FnMut(Row<'_>)) -> Result<()> {
        self.records_from(first, limit, |id, record| visit(row(id, record)))
    }

    fn scan(&mut self, visit: impl FnMut(Row<'_>)) -> Result<()> {
        self.range(0, usize::MAX, visit)
    }

    fn scan_index(&mut self, visit: impl FnMut(u64, u64)) -> Result<()> {
        self.entries(visit)
    }
}

fn insert(writer: &mut impl KvWriter, row: Row<'_>, wide: bool) -> Result<()> {
    ensure!(writer.add_record(row.id, &Record::new(row, wide))?, "row {} exists", row.id);
    data::index_keys(row.id, row.k, wide).try_for_each(|key| writer.put_entry(key, row.id))
}

impl<T: KvWriter> Writer for T {
    fn get_for_update(&mut self, id: u64) -> Result<Option<OwnedRow>> {
        let mut found = None;
        self.record_for_update(id, |record| found = Some(row(id, record).to_owned()))?;
        Ok(found)
    }

    fn insert(&mut self, row: Row<'_>) -> Result<()> {
        insert(self, row, false)
    }

    fn insert_wide(&mut self, row: Row<'_>) -> Result<()> {
        insert(self, row, true)
    }

    fn set_k(&mut self, old: Row<'_>, k: u64) -> Result<()> {
        self.put_record(old.id, &record(Row { k, ..old }))?;
        self.delete_entry(old.k, old.id)?;
        self.put_entry(k, old.id)
    }

    fn set_payload(&mut self, old: Row<'_>, payload: &Payload) -> Result<()> {
        self.put_record(old.id, &record(Row { payload, ..old }))
    }

    fn delete(&mut self, old: Row<'_>) -> Result<()> {
        self.delete_record(old.id)?;
        self.delete_entry(old.k, old.id)
    }
}
