//! The steps of a history, and how they are drawn.

use std::ops::Bound;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use rowlock::{Isolation, Value};

use crate::harness::noise;
use crate::model::{BODY, EMAIL, GROUP, ID, INDEXES, Id, RANK, Shape, Values};

pub const TRANSACTIONS: usize = 3;
pub const SNAPSHOTS: usize = 2;
pub const SCANS: usize = 4;
pub const IDS: std::ops::Range<Id> = -12..24;

/// Stands for a row, so that a failing history is short enough to read.
#[derive(Clone, Copy, Debug)]
pub struct Seed(pub u16);

impl Seed {
    /// Values repeat often, and the long ones fill leaves, or leave them.
    pub fn value(self, column: usize) -> Value {
        let mut rng = fastrand::Rng::with_seed(u64::from(self.0) * 8 + column as u64);
        match column {
            ID => Value::Int(rng.i128(IDS)),
            GROUP | EMAIL if rng.u8(..4) == 0 => Value::Null,
            GROUP => Value::Int(rng.i128(0..4)),
            RANK => Value::Int(rng.i128(-15..15)),
            EMAIL => {
                let name = rng.usize(..60);
                Value::Text(format!("{}{name}", "e".repeat([0, 1, 900, 2900][name % 4])))
            }
            _ => Value::Bytes(noise(self.0.into(), [0, 9, 1000, 3000, 3900, 5000, 40_000][rng.usize(..7)])),
        }
    }

    pub fn row(self, id: Id) -> Values {
        [Value::Int(id)].into_iter().chain((GROUP..=BODY).map(|column| self.value(column))).collect()
    }

    pub fn key(self, index: usize, parts: usize) -> Values {
        INDEXES[index].parts.iter().take(parts).map(|&(column, _)| self.value(column)).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Insert(Seed),
    Update(Seed),
    Upsert(Seed),
    Set(usize, Seed),
    Modify(usize, Seed),
    /// Changes the primary key.
    Move(Id),
    Delete,
    Lock,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Txn(usize),
    Snapshot(usize),
}

#[derive(Clone, Debug)]
pub enum ScanOp {
    Read(usize),
    Seek(Seed, usize),
    Turn,
    /// Goes on from its position, in a new scan.
    Resume(Reader),
    First,
    Last,
    Count,
    Drain,
}

#[derive(Clone, Debug)]
pub enum Op {
    Write(usize, Id, Write),
    /// Ends a transaction, and starts another in its place.
    End {
        txn: usize,
        commits: bool,
        next: Isolation,
    },
    Savepoint(usize),
    /// To one of the savepoints that the transaction has, counting round.
    RollBack(usize, usize),
    Snapshot(usize),
    Get(Reader, Vec<Id>),
    Open(usize, Reader, Shape),
    Scan(usize, ScanOp),
    Step,
    Purge,
    Check,
    Reopen {
        closes_first: bool,
    },
}

fn seed() -> impl Strategy<Value = Seed> {
    any::<u16>().prop_map(Seed)
}

fn write() -> impl Strategy<Value = Write> {
    prop_oneof![
        2 => seed().prop_map(Write::Insert),
        2 => seed().prop_map(Write::Update),
        4 => seed().prop_map(Write::Upsert),
        3 => (GROUP..=BODY, seed()).prop_map(|(column, seed)| Write::Set(column, seed)),
        1 => (GROUP..=BODY, seed()).prop_map(|(column, seed)| Write::Modify(column, seed)),
        2 => IDS.prop_map(Write::Move),
        3 => Just(Write::Delete),
        1 => Just(Write::Lock),
    ]
}

fn reader() -> impl Strategy<Value = Reader> {
    prop_oneof![3 => (0..TRANSACTIONS).prop_map(Reader::Txn), 1 => (0..SNAPSHOTS).prop_map(Reader::Snapshot)]
}

fn bound() -> impl Strategy<Value = Bound<Seed>> {
    prop_oneof![seed().prop_map(Bound::Included), seed().prop_map(Bound::Excluded), Just(Bound::Unbounded)]
}

fn shape() -> impl Strategy<Value = Shape> {
    let prefix = (seed(), prop_oneof![6 => Just(0), 2 => Just(1), 1 => 2..4usize]);
    let (range, limit) = (option::weighted(0.4, (bound(), bound())), option::weighted(0.2, 0..12usize));
    let columns = option::of(vec(ID..=BODY, 0..3));
    (0..INDEXES.len(), prefix, range, any::<bool>(), limit, columns).prop_map(
        |(index, (seed, parts), range, reversed, limit, columns)| {
            let prefix = seed.key(index, parts);
            let range = range.zip(INDEXES[index].parts.get(prefix.len())).map(|((low, high), &(column, _))| {
                (low.map(|seed| seed.value(column)), high.map(|seed| seed.value(column)))
            });
            Shape { index, prefix, range, reversed, limit, columns }
        },
    )
}

fn scan_op() -> impl Strategy<Value = ScanOp> {
    prop_oneof![
        12 => (1..5usize).prop_map(ScanOp::Read),
        3 => (seed(), 1..3usize).prop_map(|(seed, parts)| ScanOp::Seek(seed, parts)),
        2 => Just(ScanOp::Turn),
        2 => reader().prop_map(ScanOp::Resume),
        1 => Just(ScanOp::First),
        1 => Just(ScanOp::Last),
        1 => Just(ScanOp::Count),
        3 => Just(ScanOp::Drain),
    ]
}

pub fn op() -> impl Strategy<Value = Op> {
    let isolation = prop_oneof![Just(Isolation::ReadCommitted), Just(Isolation::RepeatableRead)];
    prop_oneof![
        120 => (0..TRANSACTIONS, IDS, write()).prop_map(|(txn, id, write)| Op::Write(txn, id, write)),
        20 => (0..TRANSACTIONS, prop::bool::weighted(0.75), isolation)
            .prop_map(|(txn, commits, next)| Op::End { txn, commits, next }),
        15 => (0..TRANSACTIONS).prop_map(Op::Savepoint),
        10 => (0..TRANSACTIONS, 0..6usize).prop_map(|(txn, to)| Op::RollBack(txn, to)),
        8 => (0..SNAPSHOTS).prop_map(Op::Snapshot),
        15 => (reader(), vec(IDS, 1..6)).prop_map(|(reader, ids)| Op::Get(reader, ids)),
        30 => (0..SCANS, reader(), shape()).prop_map(|(scan, reader, shape)| Op::Open(scan, reader, shape)),
        100 => (0..SCANS, scan_op()).prop_map(|(scan, op)| Op::Scan(scan, op)),
        3 => Just(Op::Step),
        10 => Just(Op::Purge),
        1 => Just(Op::Check),
        1 => any::<bool>().prop_map(|closes_first| Op::Reopen { closes_first }),
    ]
}
