//! The format of a recorded scenario. An unknown field is refused, so that no part of a record goes unchecked.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::{Value as Json, json};

/// A transaction's number within its scenario.
pub type TxNo = u32;

/// A row, or the leading columns of an index. Each value is an integer, text or null, which sorts first.
pub type Cells = Vec<Json>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub tables: Vec<Table>,
    pub steps: Vec<Step>,
    /// Each table's rows in key order, after every open transaction has been rolled back.
    #[serde(rename = "final")]
    pub final_rows: BTreeMap<String, Vec<Cells>>,
    /// Whether InnoDB ran serializable transactions without its snapshot check. The replay is the same either way.
    #[serde(default, rename = "locks_only")]
    _locks_only: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    #[serde(default)]
    pub indexes: Vec<Index>,
    #[serde(default)]
    pub foreign_keys: Vec<Link>,
    pub rows: Vec<Cells>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    pub nullable: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Int,
    Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    pub name: String,
    pub columns: Vec<String>,
    #[serde(default)]
    pub unique: bool,
}

/// A foreign key to the parent's primary key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub columns: Vec<String>,
    pub parent: String,
    pub on_delete: Rule,
    pub on_update: Rule,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Restrict,
    Cascade,
    SetNull,
}

#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub struct Step {
    pub tx: TxNo,
    pub op: Op,
    pub out: Recorded,
    /// The step as the file has it, without its outcome.
    pub text: String,
}

impl TryFrom<Json> for Step {
    type Error = serde_json::Error;

    fn try_from(mut fields: Json) -> Result<Step, serde_json::Error> {
        let take = |fields: &mut Json, name| fields.as_object_mut().and_then(|fields| fields.remove(name));
        let out = take(&mut fields, "out").map(Recorded::deserialize).transpose()?.unwrap_or_default();
        let text = fields.to_string();
        let tx = TxNo::deserialize(take(&mut fields, "tx").unwrap_or_default())?;
        Ok(Step { tx, op: Op::deserialize(fields)?, out, text })
    }
}

#[derive(Clone, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    Begin {
        isolation: Level,
        /// Whether the transaction may prepare later, which InnoDB must know from the start.
        #[serde(default, rename = "xa")]
        _xa: bool,
    },
    #[serde(alias = "get", rename = "scan")]
    Read(Box<Read>),
    Insert {
        table: String,
        row: Cells,
    },
    Update {
        table: String,
        key: Cells,
        set: BTreeMap<String, Json>,
    },
    Delete {
        table: String,
        key: Cells,
    },
    Savepoint {
        name: String,
    },
    RollbackTo {
        name: String,
    },
    Prepare,
    Commit,
    Rollback,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// A `get`, which has the whole `key` of a unique index, or a `scan`, whose bounds are prefixes of the index's columns.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub table: String,
    pub index: Option<String>,
    pub key: Option<Cells>,
    pub eq: Option<Cells>,
    pub ge: Option<Cells>,
    pub gt: Option<Cells>,
    pub le: Option<Cells>,
    pub lt: Option<Cells>,
    #[serde(default)]
    pub desc: bool,
    pub limit: Option<usize>,
    pub lock: Option<Lock>,
    pub wait: Option<Wait>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    Share,
    Update,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Nowait,
    SkipLocked,
}

/// What InnoDB did with a step.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recorded {
    rows: Option<Vec<Cells>>,
    affected: Option<u64>,
    error: Option<Refusal>,
    blocked: bool,
    class: Option<Class>,
    /// The transactions in the deadlock that the step closes.
    pub cycle: Vec<TxNo>,
    /// The step, counted from 0, during which a blocked one finishes. With none, it waits to the end.
    until: Option<usize>,
    then: Option<Box<Recorded>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    Required,
    Incidental,
}

impl Recorded {
    /// How the step stands once step number `now` has had its effect.
    pub fn after(&self, now: usize) -> &Recorded {
        self.then.as_deref().filter(|_| self.until.is_some_and(|until| until <= now)).unwrap_or(self)
    }

    /// Whether InnoDB waited or refused only because it locks more than isolation needs.
    pub fn is_incidental(&self) -> bool {
        self.class == Some(Class::Incidental)
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Recorded { blocked: true, .. } => Outcome::Waits,
            Recorded { error: Some(refusal), .. } => Outcome::Refused(*refusal),
            Recorded { rows: Some(rows), .. } => Outcome::Rows(rows.clone()),
            Recorded { affected: Some(count), .. } => Outcome::Affected(*count),
            _ => Outcome::Done,
        }
    }
}

/// What a step has come to, in either engine.
#[derive(PartialEq)]
pub enum Outcome {
    Done,
    Rows(Vec<Cells>),
    Affected(u64),
    Refused(Refusal),
    Waits,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    DuplicateKey,
    ForeignKey,
    NotNull,
    LockUnavailable,
    WriteConflict,
    Deadlock,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Done => write!(f, "done"),
            Outcome::Rows(rows) => write!(f, "rows {}", json!(rows)),
            Outcome::Affected(count) => write!(f, "{count} affected"),
            Outcome::Refused(refusal) => write!(f, "error {refusal:?}"),
            Outcome::Waits => write!(f, "waits"),
        }
    }
}
