//! Does each step to the engine and to the model, and compares them.

use std::{array, iter, mem};

use rowlock::{Db, Error, Isolation, Position, Result, Row, Scan, Snapshot, TableHandle, Txn, Value};

use super::ops::{Op, Reader, SCANS, SNAPSHOTS, ScanOp, TRANSACTIONS, Write};
use crate::model::{self, Committed, Cursor, INDEXES, Id, Place, Rows, Shape, Transaction, Values};

pub struct World {
    db: Db,
    table: TableHandle,
    pub committed: Committed,
    txns: [(Txn, Transaction); TRANSACTIONS],
    snapshots: [(Snapshot, Rows); SNAPSHOTS],
    scans: [Option<OpenScan>; SCANS],
}

struct OpenScan {
    scan: Scan,
    cursor: Cursor,
    /// The transaction that it reads through.
    txn: Option<usize>,
}

/// What a call that locks or writes comes to.
#[derive(Debug, PartialEq)]
enum Outcome {
    Done,
    Missing,
    Duplicate(String),
    Conflict,
    Timeout,
}

fn values(row: Option<Row>) -> Option<Values> {
    row.map(|row| row.values().unwrap())
}

fn begin(db: &Db, isolation: Isolation) -> (Txn, Transaction) {
    (db.begin_with(isolation).unwrap(), Transaction::new(isolation))
}

impl World {
    pub fn new(db: Db, committed: Committed) -> World {
        World {
            table: db.table("t").unwrap(),
            txns: array::from_fn(|_| begin(&db, Isolation::RepeatableRead)),
            snapshots: array::from_fn(|_| (db.snapshot(), committed.rows.clone())),
            scans: Default::default(),
            committed,
            db,
        }
    }

    pub fn apply(&mut self, op: &Op) {
        match *op {
            Op::Write(txn, id, write) => self.write(txn, id, write),
            Op::End { txn, commits, next } => self.end(txn, commits, next),
            Op::Savepoint(txn) => self.savepoint(txn),
            Op::RollBack(txn, to) => self.roll_back(txn, to),
            Op::Snapshot(slot) => self.snapshots[slot] = (self.db.snapshot(), self.committed.rows.clone()),
            Op::Get(reader, ref ids) => self.get(reader, ids),
            Op::Open(slot, reader, ref shape) => self.scans[slot] = Some(self.open(reader, shape.clone())),
            Op::Scan(slot, ref op) => self.scans[slot] = self.scans[slot].take().and_then(|open| self.scan(open, op)),
            Op::Step => drop(self.db.step().unwrap()),
            Op::Purge => self.db.purge().unwrap(),
            Op::Check => assert_eq!(self.db.check().unwrap().rows, self.committed.rows.len() as u64),
            Op::Reopen { closes_first: true } => self.db.close().unwrap(),
            Op::Reopen { closes_first: false } => {}
        }
    }

    fn end(&mut self, txn: usize, commits: bool, next: Isolation) {
        let (tx, model) = mem::replace(&mut self.txns[txn], begin(&self.db, next));
        if commits {
            tx.commit().unwrap();
            self.committed.commit(&model);
        } else {
            tx.rollback().unwrap();
        }
        for mut open in self.scans.iter_mut().filter_map(|slot| slot.take_if(|open| open.txn == Some(txn))) {
            if open.cursor.shape.limit != Some(0) {
                assert!(matches!(open.scan.next(), Some(Err(Error::TransactionEnded))));
            }
            assert!(open.scan.next().is_none());
        }
    }

    fn savepoint(&mut self, txn: usize) {
        let (tx, me) = &mut self.txns[txn];
        tx.savepoint(&me.savepoints.len().to_string()).unwrap();
        me.savepoints.push((me.writes.clone(), me.locked.clone()));
    }

    fn roll_back(&mut self, txn: usize, to: usize) {
        let (tx, me) = &mut self.txns[txn];
        let Some(to) = to.checked_rem(me.savepoints.len()) else { return };
        tx.rollback_to(&to.to_string()).unwrap();
        me.savepoints.truncate(to + 1);
        (me.writes, me.locked) = me.savepoints[to].clone();
        // The model's cursors have copies of the rows that are now undone.
        self.scans.iter_mut().for_each(|slot| drop(slot.take_if(|open| open.txn == Some(txn))));
    }

    fn write(&mut self, txn: usize, id: Id, write: Write) {
        let (tx, me) = &self.txns[txn];
        let others = || self.txns.iter().enumerate().filter(|(other, _)| *other != txn).map(|(_, (_, other))| other);
        let mut rows = me.over(&self.committed.rows);
        let old = rows.remove(&id);
        let new = written_row(id, write, old.as_ref());
        let new_id = if let (Write::Move(to), Some(_)) = (write, &old) { to } else { id };
        let ids = [id, new_id];
        let expected = match (write, &old) {
            _ if ids.iter().any(|&id| me.conflicts(&self.committed, id)) => Outcome::Conflict,
            _ if rows.contains_key(&new_id) => Outcome::Duplicate("primary".into()),
            (Write::Insert(_), Some(_)) => Outcome::Duplicate("primary".into()),
            (Write::Insert(_) | Write::Upsert(_), _) | (_, Some(_)) => {
                let clash = new.as_ref().and_then(|new| model::clash(new, rows.values()));
                clash.map_or(Outcome::Done, |index| Outcome::Duplicate(index.into()))
            }
            (_, None) => Outcome::Missing,
        };
        let outcome = outcome_of(self.call(tx, id, write, old.as_ref()));
        let touched: Vec<_> = old.iter().chain(&new).cloned().collect();
        if outcome == Outcome::Timeout {
            let shares_value =
                |other: &Transaction| touched.iter().any(|row| model::clash(row, other.touched_rows.iter()).is_some());
            let shares_id = |other: &Transaction| ids.iter().any(|id| other.touched_ids.contains(id));
            assert!(others().any(|other| shares_id(other) || shares_value(other)), "waited for nobody");
        } else {
            assert_eq!(outcome, expected);
            assert!(others().all(|other| !other.writes.contains_key(&id)), "passed over another's write");
        }
        if outcome == Outcome::Done {
            assert!(others().all(|other| !other.writes.contains_key(&new_id)), "moved over another's write");
            assert!(
                others().all(|other| ids.iter().all(|id| !other.locked.contains(id))),
                "passed over another's lock"
            );
            let theirs: Vec<_> = others().flat_map(|other| other.writes.values().flatten()).collect();
            assert_eq!(new.as_ref().and_then(|new| model::clash(new, theirs.iter().copied())), None);
        }

        let me = &mut self.txns[txn].1;
        me.touched_ids.extend(ids);
        me.touched_rows.extend(touched);
        match (outcome, write) {
            (Outcome::Conflict, _) => self.end(txn, false, Isolation::RepeatableRead),
            (Outcome::Done, Write::Lock) => drop(me.locked.insert(id)),
            (Outcome::Missing, Write::Lock) if me.isolation == Isolation::RepeatableRead => drop(me.locked.insert(id)),
            (Outcome::Done, _) => me.writes.extend([(id, None), (new_id, new)]),
            _ => {}
        }
    }

    /// Returns false if there was no row to delete or to lock.
    fn call(&self, tx: &Txn, id: Id, write: Write, old: Option<&Values>) -> Result<bool> {
        let (table, key) = (&self.table, Value::Int(id));
        match write {
            Write::Insert(seed) => table.insert(tx, seed.row(id))?,
            Write::Update(seed) => table.update(tx, seed.row(id))?,
            Write::Upsert(seed) => table.upsert(tx, seed.row(id))?,
            Write::Set(column, seed) => table.set(tx, key, column, seed.value(column))?,
            Write::Modify(column, seed) => table.modify(tx, key, |row| {
                assert!(Some(&*row) == old);
                row[column] = seed.value(column);
            })?,
            Write::Move(to) => table.set(tx, key, "id", Value::Int(to))?,
            Write::Delete => return table.delete(tx, key),
            Write::Lock => {
                assert!(values(table.get_for_update(tx, key)?).as_ref() == old);
                return Ok(old.is_some());
            }
        }
        Ok(true)
    }

    fn seen_by(&mut self, reader: Reader) -> Rows {
        match reader {
            Reader::Txn(txn) => self.txns[txn].1.read(&self.committed),
            Reader::Snapshot(slot) => self.snapshots[slot].1.clone(),
        }
    }

    fn get(&mut self, reader: Reader, ids: &[Id]) {
        let rows = self.seen_by(reader);
        match reader {
            Reader::Txn(txn) => compare_gets(&self.table, &self.txns[txn].0, ids, rows),
            Reader::Snapshot(slot) => compare_gets(&self.table, &self.snapshots[slot].0, ids, rows),
        }
    }

    fn open(&mut self, reader: Reader, shape: Shape) -> OpenScan {
        let index = self.table.index(INDEXES[shape.index].name).unwrap();
        let (mut scan, txn) = match reader {
            Reader::Txn(txn) => (index.scan(&self.txns[txn].0), Some(txn)),
            Reader::Snapshot(slot) => (index.scan(&self.snapshots[slot].0), None),
        };
        scan = scan.prefix(&shape.prefix);
        if let Some(range) = shape.range.clone() {
            scan = scan.range::<Value>(range);
        }
        if shape.reversed {
            scan = scan.rev();
        }
        if let Some(limit) = shape.limit {
            scan = scan.limit(limit);
        }
        if let Some(columns) = shape.columns.clone() {
            scan = scan.columns(columns);
        }
        OpenScan { scan, cursor: Cursor::new(shape, self.seen_by(reader)), txn }
    }

    /// Returns the scan, unless `op` uses it up.
    fn scan(&mut self, OpenScan { mut scan, mut cursor, txn }: OpenScan, op: &ScanOp) -> Option<OpenScan> {
        let model = txn.map(|txn| &self.txns[txn].1);
        let mut expected = iter::from_fn(|| cursor.next(model));
        match *op {
            ScanOp::Read(rows) => {
                (0..rows).for_each(|_| assert!(values(scan.next().transpose().unwrap()) == expected.next()));
                return Some(OpenScan { scan, cursor, txn });
            }
            ScanOp::Seek(seed, parts) => {
                let key = seed.key(cursor.shape.index, parts);
                scan.seek(&key).unwrap();
                cursor.place = Place::At(key);
                return Some(OpenScan { scan, cursor, txn });
            }
            ScanOp::Turn => {
                cursor.shape.reversed ^= true;
                return Some(OpenScan { scan: scan.rev(), cursor, txn });
            }
            ScanOp::Resume(reader) => {
                let mut resumed = self.open(reader, cursor.shape);
                resumed.scan = resumed.scan.after(&Position::from_bytes(scan.position().as_bytes()));
                resumed.cursor.place = cursor.place;
                return Some(resumed);
            }
            ScanOp::First => assert!(values(scan.first().unwrap()) == expected.next()),
            ScanOp::Last => assert!(values(scan.last().unwrap()) == expected.last()),
            ScanOp::Count => assert_eq!(scan.count().unwrap(), expected.count() as u64),
            ScanOp::Drain => assert!(scan.map(|row| row.unwrap().values().unwrap()).eq(expected)),
        }
        None
    }
}

fn written_row(id: Id, write: Write, old: Option<&Values>) -> Option<Values> {
    match write {
        Write::Insert(seed) | Write::Update(seed) | Write::Upsert(seed) => Some(seed.row(id)),
        Write::Set(column, seed) | Write::Modify(column, seed) => {
            let mut row = old?.clone();
            row[column] = seed.value(column);
            Some(row)
        }
        Write::Move(to) => Some([&[Value::Int(to)], &old?[1..]].concat()),
        Write::Delete | Write::Lock => None,
    }
}

fn outcome_of(result: Result<bool>) -> Outcome {
    match result {
        Ok(true) => Outcome::Done,
        Ok(false) | Err(Error::NoSuchRow { .. }) => Outcome::Missing,
        Err(Error::Duplicate { index, .. }) => Outcome::Duplicate(index),
        Err(Error::WriteConflict { .. }) => Outcome::Conflict,
        Err(Error::LockTimeout { .. }) => Outcome::Timeout,
        Err(error) => panic!("{error}"),
    }
}

fn compare_gets(table: &TableHandle, reader: &impl rowlock::Reader, ids: &[Id], rows: Rows) {
    let keys: Vec<_> = ids.iter().map(|&id| Value::Int(id)).collect();
    for (id, found) in ids.iter().zip(table.get_many(reader, &keys).unwrap()) {
        assert!(values(found).as_ref() == rows.get(id));
        assert!(values(table.get(reader, Value::Int(*id)).unwrap()).as_ref() == rows.get(id));
    }
    let Some(row) = rows.get(&ids[0]) else { return };
    for (index, model) in INDEXES.iter().enumerate() {
        let prefix = vec![model.key(row).swap_remove(0)];
        let found = values(table.index(model.name).unwrap().get(reader, &prefix).unwrap());
        let shape = Shape { index, prefix, range: None, reversed: false, limit: None, columns: None };
        assert!(found == Cursor::new(shape, rows.clone()).next(None));
    }
}
