//! Checking that every index agrees with its table, as one snapshot sees both.
//!
//! Each side is read once, in its own order, and the two are compared by a sum of their keys' hashes. That takes
//! neither memory nor random reads, and the hash is seeded anew each time.

use std::hash::BuildHasher;

use super::CheckReport;
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::progress::Meter;
use crate::base::sync::Arc;
use crate::table::open_table::{PRIMARY, Table};
use crate::table::read;
use crate::table::row::RowBuf;
use crate::table::scan::{Walk, Want};
use crate::txn::versions::Sight;

/// The number of keys, and the sum of their hashes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Digest(u64, u64);

impl Digest {
    fn add(&mut self, hasher: &impl BuildHasher, key: &[u8]) {
        *self = Digest(self.0 + 1, self.1.wrapping_add(hasher.hash_one(key)));
    }
}

pub(super) fn check(sight: &Sight<'_>, table: &Arc<Table>, report: &mut CheckReport, meter: &mut Meter) -> Result<()> {
    let hasher = foldhash::quality::RandomState::default();
    let expected = digest_rows(sight, table, &hasher, meter)?;
    report.rows += expected[PRIMARY].0;
    for (index, expected) in expected.into_iter().enumerate().skip(1) {
        if digest_index(sight, table, index, &hasher, meter)? != expected {
            return Err(table.corrupt_index(
                index,
                table.trees[index].root,
                Malformed("the index does not agree with its table"),
            ));
        }
        report.index_entries += expected.0;
    }
    Ok(())
}

/// Decodes every row, and digests the keys that it should have in each index.
fn digest_rows(
    sight: &Sight<'_>,
    table: &Arc<Table>,
    hasher: &impl BuildHasher,
    meter: &mut Meter,
) -> Result<Vec<Digest>> {
    let (mut digests, mut walk, mut key) =
        (vec![Digest::default(); table.trees.len()], Walk::new(PRIMARY), KeyBuf::new());
    while walk.advance(sight, table, Want::Rows)? {
        meter.tick()?;
        let (row, primary) = (walk.row(table), walk.last_key().unwrap_or_default());
        let damaged = |damage| table.corrupt(PageNo(row.extras.leaf), Malformed(damage));
        for column in 0..table.schema.column_count() {
            table.schema.admit(column, row.value(column)?).map_err(|_| damaged("a value does not suit its column"))?;
        }
        for (index, digest) in digests.iter_mut().enumerate() {
            row.key_in(index, if index == PRIMARY { &[] } else { &primary }, &mut key)?;
            if index == PRIMARY && key != primary {
                return Err(damaged("a row is stored under another key than its own"));
            }
            digest.add(hasher, &key);
        }
    }
    Ok(digests)
}

fn digest_index(
    sight: &Sight<'_>,
    table: &Arc<Table>,
    index: usize,
    hasher: &impl BuildHasher,
    meter: &mut Meter,
) -> Result<Digest> {
    let (mut digest, mut walk, mut previous) = (Digest::default(), Walk::new(index), KeyBuf::new());
    while walk.advance(sight, table, Want::Count)? {
        meter.tick()?;
        let key = walk.last_key().unwrap_or_default();
        let damaged = |damage| table.corrupt_index(index, walk.leaf(), damage);
        let primary = table.schema.primary_of(index, &key).map_err(damaged)?;
        let value = &key[..key.len() - primary.len()];
        if table.schema.indexes()[index].unique && previous.starts_with(value) {
            // Only the row says whether the value has a NULL in it.
            let mut row = RowBuf::default();
            if read::get(sight, table, primary, &mut row)?
                && row.borrow(table).key_in(index, primary, &mut previous)?.is_some()
            {
                return Err(damaged(Malformed("a unique value is there twice")));
            }
        }
        digest.add(hasher, &key);
        previous = key;
    }
    Ok(digest)
}
