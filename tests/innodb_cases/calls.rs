//! Turns a scenario's tables and steps into calls of the public API.

use std::collections::BTreeMap;
use std::ops::Bound;

use rowlock::{Action, Db, Error, ForeignKey, Isolation, Result, Row, Scan, TableDef, TableHandle, Txn, Type, Value};
use serde_json::Value as Json;

use crate::scenario::{Cells, Kind, Level, Lock, Op, Outcome, Read, Refusal, Rule, Table, Wait};

pub fn create_and_fill(db: &Db, tables: &[Table]) -> Result<()> {
    for table in tables {
        let handle = db.create_table(definition(table))?;
        db.write(|tx| table.rows.iter().try_for_each(|row| handle.insert(tx, values(row))))?;
    }
    Ok(())
}

fn definition(table: &Table) -> TableDef {
    let mut def = TableDef::new(&table.name).primary_key(&table.primary_key);
    for column in &table.columns {
        let ty = match column.kind {
            Kind::Int => Type::I64,
            Kind::Text => Type::TEXT,
        };
        def = if column.nullable { def.nullable(&column.name, ty) } else { def.column(&column.name, ty) };
    }
    for index in &table.indexes {
        let (name, columns) = (&index.name, &index.columns);
        def = if index.unique { def.unique_index(name, columns) } else { def.index(name, columns) };
    }
    for (number, link) in table.foreign_keys.iter().enumerate() {
        let key = ForeignKey::new(format!("link_{number}"), &link.columns, &link.parent);
        def = def.foreign_key(key.on_delete(action(link.on_delete)).on_update(action(link.on_update)));
    }
    def
}

fn action(rule: Rule) -> Action {
    match rule {
        Rule::Restrict => Action::Restrict,
        Rule::Cascade => Action::Cascade,
        Rule::SetNull => Action::SetNull,
    }
}

pub fn begin(db: &Db, level: Level) -> Result<Txn> {
    db.begin_with(match level {
        Level::ReadUncommitted => Isolation::ReadUncommitted,
        Level::ReadCommitted => Isolation::ReadCommitted,
        Level::RepeatableRead => Isolation::RepeatableRead,
        Level::Serializable => Isolation::Serializable,
    })
}

/// Runs a step to its end. A commit or rollback takes the transaction. An error is one that InnoDB has no match for.
pub fn perform(db: &Db, tx: &mut Option<Txn>, op: &Op) -> Result<Outcome> {
    call(db, tx, op).or_else(|error| refusal(&error).map(Outcome::Refused).ok_or(error))
}

fn call(db: &Db, slot: &mut Option<Txn>, op: &Op) -> Result<Outcome> {
    let tx = slot.as_ref().ok_or(Error::TransactionEnded)?;
    let done = |()| Outcome::Done;
    match op {
        Op::Begin { .. } => unreachable!("a transaction begins before it has a thread"),
        Op::Read(step) => read(&db.table(&step.table)?, tx, step).map(Outcome::Rows),
        Op::Insert { table, row } => db.table(table)?.insert(tx, values(row)).map(|()| Outcome::Affected(1)),
        Op::Update { table, key, set } => update(&db.table(table)?, tx, key, set).map(Outcome::Affected),
        Op::Delete { table, key } => Ok(Outcome::Affected(db.table(table)?.delete(tx, values(key))?.into())),
        Op::Savepoint { name } => tx.savepoint(name.as_str()).map(done),
        Op::RollbackTo { name } => tx.rollback_to(name.as_str()).map(done),
        // The engine has no `prepare` yet, so this does nothing: the changes stay undecided, and their locks held.
        Op::Prepare => Ok(Outcome::Done),
        Op::Commit => slot.take().map_or(Ok(()), Txn::commit).map(done),
        Op::Rollback => slot.take().map_or(Ok(()), Txn::rollback).map(done),
    }
}

fn refusal(error: &Error) -> Option<Refusal> {
    match error {
        Error::Duplicate { .. } => Some(Refusal::DuplicateKey),
        Error::ForeignKey { .. } => Some(Refusal::ForeignKey),
        Error::InvalidValue { reason, .. } if reason.contains("NULL") => Some(Refusal::NotNull),
        Error::LockUnavailable { .. } => Some(Refusal::LockUnavailable),
        Error::WriteConflict { .. } => Some(Refusal::WriteConflict),
        Error::Deadlock { .. } => Some(Refusal::Deadlock),
        _ => None,
    }
}

fn update(table: &TableHandle, tx: &Txn, key: &Cells, set: &BTreeMap<String, Json>) -> Result<u64> {
    let definition = table.definition().unwrap();
    let columns = definition.columns();
    let position = |name: &str| columns.iter().position(|column| column.name() == name).expect("a known column");
    let result = match Vec::from_iter(set)[..] {
        [(name, cell)] => table.set(tx, values(key), name, value(cell)),
        _ => table.modify(tx, values(key), |row| set.iter().for_each(|(name, cell)| row[position(name)] = value(cell))),
    };
    match result {
        Err(Error::NoSuchRow { .. }) => Ok(0),
        result => result.map(|()| 1),
    }
}

fn read(table: &TableHandle, tx: &Txn, step: &Read) -> Result<Vec<Cells>> {
    match (&step.key, step.wait) {
        (Some(key), None) => rows(get(table, tx, step, values(key)).transpose()),
        // Only a scan can decline to wait. One over a whole unique key is a point read.
        _ => rows(scan(table, tx, step)?),
    }
}

fn get(table: &TableHandle, tx: &Txn, step: &Read, key: Vec<Value>) -> Result<Option<Row>> {
    match (&step.index, step.lock) {
        (None, None) => table.get(tx, key),
        (None, Some(Lock::Share)) => table.get_for_share(tx, key),
        (None, Some(Lock::Update)) => table.get_for_update(tx, key),
        (Some(index), None) => table.index(index)?.get(tx, key),
        (Some(index), Some(Lock::Share)) => table.index(index)?.get_for_share(tx, key),
        (Some(index), Some(Lock::Update)) => table.index(index)?.get_for_update(tx, key),
    }
}

fn scan(table: &TableHandle, tx: &Txn, step: &Read) -> Result<Scan> {
    let mut scan = table.index(step.index.as_deref().unwrap_or("primary"))?.scan(tx);
    if let Some(prefix) = step.key.as_ref().or(step.eq.as_ref()) {
        scan = scan.prefix(values(prefix));
    }
    scan = match (bound(&step.ge, &step.gt), bound(&step.le, &step.lt)) {
        (Bound::Unbounded, Bound::Unbounded) => scan,
        // To a scenario NULL is an ordinary value, but a range has it only if it starts there.
        (Bound::Unbounded, high) if starts_with_nullable(&table.definition().unwrap(), step.index.as_deref()) => {
            scan.range((Bound::Included(vec![Value::Null]), high))
        }
        range => scan.range(range),
    };
    if step.desc {
        scan = scan.rev();
    }
    if let Some(limit) = step.limit {
        scan = scan.limit(limit);
    }
    scan = match step.lock {
        None => scan,
        Some(Lock::Share) => scan.for_share(),
        Some(Lock::Update) => scan.for_update(),
    };
    Ok(match step.wait {
        None => scan,
        Some(Wait::Nowait) => scan.nowait(),
        Some(Wait::SkipLocked) => scan.skip_locked(),
    })
}

fn bound(included: &Option<Cells>, excluded: &Option<Cells>) -> Bound<Vec<Value>> {
    match (included, excluded) {
        (Some(cells), _) => Bound::Included(values(cells)),
        (_, Some(cells)) => Bound::Excluded(values(cells)),
        (None, None) => Bound::Unbounded,
    }
}

fn starts_with_nullable(table: &TableDef, index: Option<&str>) -> bool {
    let Some(index) = table.indexes().iter().find(|known| Some(known.name()) == index) else { return false };
    table.columns().iter().any(|column| column.name() == index.parts()[0].column() && column.is_nullable())
}

pub fn rows(rows: impl IntoIterator<Item = Result<Row>>) -> Result<Vec<Cells>> {
    rows.into_iter().map(|row| Ok(row?.values()?.into_iter().map(cell).collect())).collect()
}

fn values(cells: &[Json]) -> Vec<Value> {
    cells.iter().map(value).collect()
}

fn value(cell: &Json) -> Value {
    match cell {
        Json::Null => Value::Null,
        Json::String(text) => Value::Text(text.clone()),
        _ => Value::Int(cell.as_i64().expect("a cell is null, text or an integer").into()),
    }
}

fn cell(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Text(text) => text.into(),
        Value::Int(int) => i64::try_from(int).expect("integer columns have 64 bits").into(),
        _ => panic!("no column can hold {value}"),
    }
}
