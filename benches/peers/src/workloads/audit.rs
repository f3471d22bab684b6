//! The check after a load or a write workload: every row is whole, no update is lost, and the index agrees.

use anyhow::{Result, ensure};

use crate::data::{self, OwnedRow, Row};
use crate::engine::{Connection, Engine, Reader};
use crate::random::mix;

/// What a table holds, summed over its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    ids: Digest,
    pub payload_changes: u64,
    pub k_changes: u64,
}

impl Tally {
    pub fn of_new_rows(ids: impl Iterator<Item = u64>) -> Self {
        let mut tally = Self::default();
        ids.for_each(|id| tally.ids.add(id));
        tally
    }

    fn add(&mut self, row: Row<'_>) {
        self.ids.add(row.id);
        self.payload_changes = self.payload_changes.wrapping_add(row.payload_changes());
        self.k_changes = self.k_changes.wrapping_add(row.k_changes());
    }
}

/// Stands for a set of integers, whatever their order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Digest {
    count: u64,
    hash: u64,
}

impl Digest {
    fn add(&mut self, value: u64) {
        self.count += 1;
        self.hash = self.hash.wrapping_add(mix(value));
    }

    fn add_entry(&mut self, k: u64, id: u64) {
        self.add(mix(k) ^ id);
    }
}

pub fn verify(engine: &impl Engine, expected: Tally) -> Result<()> {
    verify_table(engine, expected, false)
}

pub fn verify_wide(engine: &impl Engine, expected: Tally) -> Result<()> {
    verify_table(engine, expected, true)
}

fn verify_table(engine: &impl Engine, expected: Tally, wide: bool) -> Result<()> {
    engine.connect()?.read(|reader| {
        let (tally, wanted) = scan_rows(reader, wide)?;
        ensure!(tally == expected, "the table holds {tally:?}, but the commits add up to {expected:?}");
        let entries = scan_index(reader)?;
        ensure!(entries == wanted, "the index holds {entries:?}, but the rows call for {wanted:?}");
        Ok(())
    })
}

/// Gives the table's tally, and the entries that its index should hold.
fn scan_rows(reader: &mut impl Reader, wide: bool) -> Result<(Tally, Digest)> {
    let (mut tally, mut entries) = (Tally::default(), Digest::default());
    let (mut previous, mut wrong) = (None, None::<OwnedRow>);
    reader.scan(|row| {
        if previous >= Some(row.id) || *row.payload != data::payload(row.id, row.payload_changes()) {
            wrong.get_or_insert_with(|| row.to_owned());
        }
        previous = Some(row.id);
        tally.add(row);
        data::index_keys(row.id, row.k, wide).for_each(|key| entries.add_entry(key, row.id));
    })?;
    ensure!(wrong.is_none(), "a row is damaged or out of order: {wrong:?}");
    Ok((tally, entries))
}

fn scan_index(reader: &mut impl Reader) -> Result<Digest> {
    let (mut entries, mut previous, mut ordered) = (Digest::default(), None, true);
    reader.scan_index(|k, id| {
        ordered &= previous < Some((k, id));
        previous = Some((k, id));
        entries.add_entry(k, id);
    })?;
    ensure!(ordered, "the index is out of order");
    Ok(entries)
}
