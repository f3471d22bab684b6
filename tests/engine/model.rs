//! What transactions on one table should do, in terms of maps that are copied whole.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use rowlock::{Isolation, TableDef, Type, Value, asc, desc};

pub type Id = i128;
pub type Values = Vec<Value>;
pub type Rows = BTreeMap<Id, Values>;
type Writes = BTreeMap<Id, Option<Values>>;

pub const ID: usize = 0;
pub const GROUP: usize = 1;
pub const RANK: usize = 2;
pub const EMAIL: usize = 3;
pub const BODY: usize = 4;

pub struct Index {
    pub name: &'static str,
    /// Each column of a whole key, and whether it descends. The last is the primary key.
    pub parts: &'static [(usize, bool)],
    unique: bool,
}

pub const INDEXES: [Index; 4] = [
    Index { name: "primary", parts: &[(ID, false)], unique: false },
    Index { name: "by_group", parts: &[(GROUP, false), (RANK, true), (ID, false)], unique: false },
    Index { name: "by_email", parts: &[(EMAIL, true), (ID, false)], unique: true },
    Index { name: "by_rank", parts: &[(RANK, false), (GROUP, false), (ID, false)], unique: true },
];

pub fn definition() -> TableDef {
    TableDef::new("t")
        .column("id", Type::I16)
        .nullable("group", Type::U8)
        .column("rank", Type::I32)
        .nullable("email", Type::TEXT)
        .column("body", Type::BYTES)
        .primary_key(["id"])
        .index("by_group", [asc("group"), desc("rank")])
        .unique_index("by_email", [desc("email")])
        .unique_index("by_rank", ["rank", "group"])
}

fn compare(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        _ => b.is_null().cmp(&a.is_null()),
    }
}

impl Index {
    pub fn key(&self, row: &[Value]) -> Values {
        self.parts.iter().map(|&(column, _)| row[column].clone()).collect()
    }

    /// Compares as many parts as both have.
    fn order(&self, a: &[Value], b: &[Value]) -> Ordering {
        let parts = self.parts.iter().zip(a.iter().zip(b));
        parts.fold(Ordering::Equal, |order, (&(_, descends), (a, b))| {
            order.then(if descends { compare(b, a) } else { compare(a, b) })
        })
    }

    fn clashes(&self, a: &[Value], b: &[Value]) -> bool {
        let own = &self.parts[..self.parts.len() - 1];
        self.unique && own.iter().all(|&(column, _)| !a[column].is_null() && a[column] == b[column])
    }
}

/// The first unique index in which `row` has the value of one of `others`.
pub fn clash<'a>(row: &[Value], others: impl Iterator<Item = &'a Values> + Clone) -> Option<&'static str> {
    INDEXES.iter().find(|index| others.clone().any(|other| index.clashes(row, other))).map(|index| index.name)
}

#[derive(Clone, Default)]
pub struct Committed {
    pub rows: Rows,
    /// How many commits have written each key.
    versions: BTreeMap<Id, u32>,
}

impl Committed {
    pub fn commit(&mut self, txn: &Transaction) {
        self.rows = txn.over(&self.rows);
        txn.writes.keys().for_each(|&id| *self.versions.entry(id).or_default() += 1);
    }
}

#[derive(Default)]
pub struct Transaction {
    pub isolation: Isolation,
    view: Option<Committed>,
    pub writes: Writes,
    /// The keys that it has surely locked without writing them.
    pub locked: BTreeSet<Id>,
    /// The keys, and the rows with the unique values, that it may have locked.
    pub touched_ids: BTreeSet<Id>,
    pub touched_rows: Vec<Values>,
    pub savepoints: Vec<(Writes, BTreeSet<Id>)>,
}

impl Transaction {
    pub fn new(isolation: Isolation) -> Transaction {
        Transaction { isolation, ..Transaction::default() }
    }

    /// `rows` with its own writes.
    pub fn over(&self, rows: &Rows) -> Rows {
        let kept = rows.iter().filter(|(id, _)| !self.writes.contains_key(id));
        let written = self.writes.iter().filter_map(|(id, row)| Some((id, row.as_ref()?)));
        kept.chain(written).map(|(&id, row)| (id, row.clone())).collect()
    }

    /// What a plain read sees.
    pub fn read(&mut self, committed: &Committed) -> Rows {
        if self.isolation == Isolation::RepeatableRead {
            self.view.get_or_insert_with(|| committed.clone());
        }
        self.over(&self.view.as_ref().unwrap_or(committed).rows)
    }

    pub fn conflicts(&self, committed: &Committed, id: Id) -> bool {
        self.view.as_ref().is_some_and(|view| view.versions.get(&id) != committed.versions.get(&id))
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub index: usize,
    pub prefix: Values,
    /// Of the part after the prefix.
    pub range: Option<(Bound<Value>, Bound<Value>)>,
    pub reversed: bool,
    pub limit: Option<usize>,
    pub columns: Option<Vec<usize>>,
}

impl Shape {
    fn admits(&self, key: &[Value]) -> bool {
        let in_range = self.range.as_ref().is_none_or(|(low, high)| {
            let value = &key[self.prefix.len()];
            let within = |bound: &Bound<Value>, side: Ordering| match bound {
                Bound::Included(bound) => compare(value, bound) != side.reverse(),
                Bound::Excluded(bound) => compare(value, bound) == side,
                Bound::Unbounded => true,
            };
            let drops_null = *low == Bound::Unbounded && *high != Bound::Unbounded && value.is_null();
            within(low, Ordering::Greater) && within(high, Ordering::Less) && !drops_null
        });
        key.starts_with(&self.prefix) && in_range
    }
}

#[derive(Clone)]
pub enum Place {
    Edge,
    After(Values),
    At(Values),
}

pub struct Cursor {
    pub shape: Shape,
    pub place: Place,
    /// The key, id and row of each that was there at the start, in the index's order.
    entries: Vec<(Values, Id, Values)>,
}

impl Cursor {
    pub fn new(shape: Shape, rows: Rows) -> Cursor {
        let index = &INDEXES[shape.index];
        let mut entries: Vec<_> = rows.into_iter().map(|(id, row)| (index.key(&row), id, row)).collect();
        entries.retain(|(key, ..)| shape.admits(key));
        entries.sort_by(|a, b| index.order(&a.0, &b.0));
        Cursor { shape, place: Place::Edge, entries }
    }

    /// The next row's columns, as `txn` last wrote them.
    pub fn next(&mut self, txn: Option<&Transaction>) -> Option<Values> {
        let (index, reversed) = (&INDEXES[self.shape.index], self.shape.reversed);
        let onward =
            |key: &[Value], from: &[Value]| if reversed { index.order(from, key) } else { index.order(key, from) };
        let mut ahead = self.entries.iter().filter_map(|(key, id, row)| {
            let is_ahead = match &self.place {
                Place::Edge => true,
                Place::After(last) => onward(key, last).is_gt(),
                Place::At(prefix) => onward(key, prefix).is_ge(),
            };
            let row = txn.and_then(|txn| txn.writes.get(id)).map_or(Some(row), Option::as_ref)?;
            (is_ahead && self.shape.limit != Some(0)).then_some((key, row))
        });
        let (key, row) = if reversed { ahead.next_back() } else { ahead.next() }?;
        let asked = self.shape.columns.as_ref();
        let row = asked.map_or_else(|| row.clone(), |asked| asked.iter().map(|&column| row[column].clone()).collect());
        self.place = Place::After(key.clone());
        self.shape.limit = self.shape.limit.map(|limit| limit - 1);
        Some(row)
    }
}
