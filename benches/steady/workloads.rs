//! `oltp_rw_16` and `queue_16`, as in the comparison with other engines.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{array, thread};

use fastrand::Rng;
use rowlock::{Db, Isolation, Row, TableHandle, Txn};

use crate::table::{self, ID, K, PAYLOAD};
use crate::{Result, data};

const RANGE_ROWS: u64 = 100;
/// The jobs that are waiting at the start.
const BACKLOG: u64 = 1000;

pub trait Workload: Sync {
    /// One transaction of the thread with this number. Returns whether it committed a change.
    fn step(&self, db: &Db, thread: usize, rng: &mut Rng) -> Result<bool>;

    /// Leaves no more rows than there were at the start.
    fn tidy(&self, _: &Db) -> Result<()> {
        Ok(())
    }
}

/// The shape of sysbench's `oltp_read_write`.
pub struct Oltp {
    pub table: TableHandle,
    pub rows: u64,
}

impl Oltp {
    /// As in the comparison, verifying the table also brings it into the pool.
    pub fn load(db: &Db, rows: u64) -> Result<Oltp> {
        let table = table::load(db, rows)?;
        assert_eq!(db.check()?.rows, rows);
        Ok(Oltp { table, rows })
    }

    pub fn draw<const N: usize>(&self, rng: &mut Rng) -> [u64; N] {
        array::from_fn(|_| rng.u64(..=self.rows - RANGE_ROWS))
    }

    fn read(&self, tx: &Txn, points: [u64; 10], ranges: [u64; 4]) -> Result<()> {
        let mut row = self.table.new_row();
        for id in points {
            assert!(self.table.get_into(tx, id, &mut row)?);
            parts(&row)?.check(id);
        }
        for first in ranges {
            let mut scan = self.table.scan(tx).range(first..).limit(RANGE_ROWS as usize);
            for id in first..first + RANGE_ROWS {
                let row = scan.next_ref()?.ok_or("a row is missing")?;
                data::Row { id: row.get(ID)?, k: row.get(K)?, payload: row.get::<&[u8]>(PAYLOAD)?.try_into()? }
                    .check(id);
            }
        }
        Ok(())
    }

    pub fn change(&self, tx: &Txn, [indexed, plain, replaced]: [u64; 3]) -> Result<()> {
        let lock = |id| Result::Ok(self.table.get_for_update(tx, id)?.ok_or("a row is missing")?);
        self.table.set(tx, indexed, K, parts(&lock(indexed)?)?.k + 1)?;
        self.table.set(tx, plain, PAYLOAD, parts(&lock(plain)?)?.next_payload())?;
        let old = lock(replaced)?;
        let data::Row { id, k, payload } = parts(&old)?;
        self.table.delete(tx, id)?;
        Ok(self.table.insert(tx, (id, k, &payload[..]))?)
    }
}

fn parts(row: &Row) -> Result<data::Row<'_>> {
    Ok(data::Row { id: row.get(ID)?, k: row.get(K)?, payload: row.get::<&[u8]>(PAYLOAD)?.try_into()? })
}

impl Workload for Oltp {
    fn step(&self, db: &Db, _: usize, rng: &mut Rng) -> Result<bool> {
        let (points, ranges, changed) = (self.draw(rng), self.draw(rng), self.draw(rng));
        db.write(|tx| self.read(tx, points, ranges).and_then(|()| self.change(tx, changed))).map(|()| true)
    }
}

/// The threads with even numbers add jobs, and the others take the oldest.
pub struct Queue {
    table: TableHandle,
    next_id: AtomicU64,
}

impl Queue {
    pub fn load(db: &Db) -> Result<Queue> {
        Ok(Queue { table: table::load(db, BACKLOG)?, next_id: BACKLOG.into() })
    }

    fn take(&self, tx: &Txn) -> Result<bool> {
        let Some(job) = self.table.scan(tx).for_update().skip_locked().first()? else { return Ok(false) };
        Ok(self.table.delete(tx, job.get::<u64>(ID)?)?)
    }
}

impl Workload for Queue {
    fn step(&self, db: &Db, thread: usize, _: &mut Rng) -> Result<bool> {
        if thread.is_multiple_of(2) {
            let job = table::new_row(self.next_id.fetch_add(1, Relaxed));
            return db.write(|tx| Ok(self.table.insert(tx, job)?)).map(|()| true);
        }
        let took = db.write_with(Isolation::ReadCommitted, |tx| self.take(tx))?;
        if !took {
            thread::yield_now();
        }
        Ok(took)
    }

    fn tidy(&self, db: &Db) -> Result<()> {
        db.write(|tx| Ok(self.table.scan(tx).delete_all().map(drop)?))
    }
}
