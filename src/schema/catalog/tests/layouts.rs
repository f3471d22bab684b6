//! Rows that were written between any alterations, against a model that alters every row at once.

use std::collections::BTreeSet;

use proptest::sample::Index;

use super::*;
use crate::base::limits::{MAX_COLUMN_CHANGES, MAX_COLUMNS};
use crate::schema::row::{Field, LongRef};
use crate::schema::strategies::{config, identical, value};
use crate::schema::value::ValueRef;

const WIDE: [Type; 10] = [
    Type::I16,
    Type::U16,
    Type::I32,
    Type::U32,
    Type::I64,
    Type::U64,
    Type::text(50),
    Type::TEXT,
    Type::bytes(400),
    Type::BYTES,
];

/// A column, and some values that it holds.
type Samples = (Column, Vec<Value>);

#[derive(Clone, Debug)]
enum Step {
    Write { pick: Index, budget: usize },
    Add(Samples),
    Drop(Index),
    Rename(Index),
    Widen(Index, Index),
    SetDefault(Index, Index),
    Empty,
    Reopen,
}

fn samples() -> impl Strategy<Value = Samples> {
    column().prop_flat_map(|column| (Just(column), vec(value(column), 3)))
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (any::<Index>(), 0..300usize).prop_map(|(pick, budget)| Step::Write { pick, budget }),
        4 => samples().prop_map(Step::Add),
        3 => any::<Index>().prop_map(Step::Drop),
        1 => any::<Index>().prop_map(Step::Rename),
        6 => any::<(Index, Index)>().prop_map(|(column, ty)| Step::Widen(column, ty)),
        2 => any::<(Index, Index)>().prop_map(|(column, pick)| Step::SetDefault(column, pick)),
        1 => Just(Step::Empty),
        2 => Just(Step::Reopen),
    ]
}

struct ModelRow {
    body: Vec<u8>,
    /// By page number.
    outside: Vec<Vec<u8>>,
    /// With the row id.
    values: Vec<Value>,
}

/// A table with a hidden row id, so that any column can be dropped.
struct Model {
    table: TableSchema,
    samples: Vec<Vec<Value>>,
    rows: Vec<ModelRow>,
}

fn column_def(name: String, Column { ty, nullable, .. }: Column) -> ColumnDef {
    if nullable { ColumnDef::new(name, ty).nullable() } else { ColumnDef::new(name, ty) }
}

impl Model {
    fn new(columns: Vec<Samples>) -> Model {
        let defs = columns.iter().enumerate().map(|(i, &(column, _))| column_def(format!("first{i}"), column));
        let table = schema(defs.fold(TableDef::new("t"), TableDef::with_column));
        Model { table, samples: columns.into_iter().map(|(_, values)| values).collect(), rows: Vec::new() }
    }

    fn column(&self, which: Index) -> (usize, String) {
        let column = which.index(self.samples.len());
        (column, self.table.column_name(column).to_owned())
    }

    fn alter(&mut self, alteration: Alteration) {
        self.table = self.table.altered(&alteration).unwrap();
    }

    fn take(&mut self, step: Step, fresh_name: String) {
        match step {
            Step::Write { pick, budget } => self.write(pick, budget),
            Step::Add((column, values)) => {
                self.alter(Alteration::add_column(column_def(fresh_name, column).default(values[0].clone())));
                self.rows.iter_mut().for_each(|row| row.values.insert(self.samples.len(), values[0].clone()));
                self.samples.push(values);
            }
            Step::Drop(_) if self.samples.len() == 1 => {}
            Step::Drop(which) => {
                let (column, name) = self.column(which);
                self.alter(Alteration::drop_column(name));
                self.samples.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.values.remove(column)));
            }
            Step::Rename(which) => self.alter(Alteration::rename_column(self.column(which).1, fresh_name)),
            Step::Widen(which, pick) => {
                let (column, name) = self.column(which);
                let old = self.table.definition().columns()[column].ty();
                let types = Vec::from_iter(WIDE.into_iter().filter(|&ty| old.widens_to(ty)).chain([old]));
                let ty = *pick.get(&types);
                self.alter(Alteration::widen_column(name, ty));
                self.samples[column].extend(ty.integers().map(|range| Value::Int(*range.end())));
            }
            Step::SetDefault(which, pick) => {
                let (column, name) = self.column(which);
                self.alter(Alteration::set_default(name, Some(pick.get(&self.samples[column]).clone())));
            }
            Step::Empty => (self.table, self.rows) = (self.table.emptied(), Vec::new()),
            Step::Reopen => {
                let read = TableSchema::from_bytes(&self.table.to_bytes()).unwrap();
                assert_eq!((read.definition(), read.to_bytes()), (self.table.definition(), self.table.to_bytes()));
                self.table = read;
            }
        }
    }

    fn write(&mut self, pick: Index, budget: usize) {
        let values = self.samples.iter().map(|values| pick.get(values).clone());
        let values = Vec::from_iter(values.chain([self.rows.len().into()]));
        let (body, outside) = encode(&self.table, &values, budget);
        self.rows.push(ModelRow { body, outside, values });
    }

    fn check(&self, ModelRow { body, outside, values }: &ModelRow) {
        assert!(!self.table.is_later_layout(body));
        let pages = self.table.long_refs(body).unwrap().into_iter().map(|long| long.page.0 as usize);
        assert_eq!(BTreeSet::from_iter(pages), BTreeSet::from_iter(0..outside.len()));
        assert_eq!(self.table.field_count(), values.len());
        for (column, expected) in values.iter().enumerate() {
            let (found, is_usual) = match self.table.field(body, column).unwrap() {
                Field::Value(value) => (value, !value.is_null()),
                Field::Long(long) => (self.table.long_value(column, &outside[long.page.0 as usize]).unwrap(), false),
            };
            let usual = self.table.usual_field(body, column, self.table.fields[column].ty);
            assert_eq!(usual.is_some(), is_usual);
            assert!(
                usual.into_iter().chain([found]).all(|found| identical(&found.into(), expected)),
                "{found} is not {expected}"
            );
        }
    }
}

/// Returns the body, and the values moved outside it by page number.
fn encode(table: &TableSchema, values: impl Values, budget: usize) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut body, mut outside) = (Vec::new(), Vec::new());
    let store = |bytes: &[u8]| {
        outside.push(bytes.to_vec());
        Ok(LongRef { page: PageNo(outside.len() as u32 - 1), len: bytes.len() as u32 })
    };
    values.with_values(|values| {
        let fields = admit_row(table, values).unwrap();
        table.encode_body(&fields, budget, &mut body, store).unwrap();
    });
    (body, outside)
}

fn history() -> impl Strategy<Value = (Vec<Samples>, Vec<Step>)> {
    (vec(samples(), 1..5), vec(step(), 0..30))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn rows_of_every_layout_read_as_if_they_had_been_altered((columns, steps) in history()) {
        let mut model = Model::new(columns);
        for (i, step) in steps.into_iter().enumerate() {
            model.take(step, format!("later{i}"));
            model.rows.iter().for_each(|row| model.check(row));
        }
    }

    #[test]
    fn a_damaged_history_is_refused_or_reads_only_what_its_columns_allow((columns, steps) in history(), at: Index, byte in 0..24u8) {
        let mut model = Model::new(columns);
        steps.into_iter().enumerate().for_each(|(i, step)| model.take(step, format!("{i}")));
        let mut record = model.table.to_bytes();
        *at.get_mut(&mut record) = byte;
        let Ok(table) = TableSchema::from_bytes(&record) else { return Ok(()) };
        for (row, column) in model.rows.iter().flat_map(|row| (0..table.field_count()).map(move |i| (row, i))) {
            if let Ok(Field::Value(value)) = table.field(&row.body, column) {
                let rule = &table.fields[column];
                let is_of_its_kind = Value::from(value).as_kind_of(rule.ty).is_some();
                prop_assert!(is_of_its_kind || value.is_null() && rule.nullable);
            }
        }
    }
}

fn first() -> TableSchema {
    schema(TableDef::new("t").column("id", Type::U8).primary_key(["id"]))
}

fn add(name: &str) -> Alteration {
    Alteration::add_column(ColumnDef::new(name, Type::BYTES).nullable())
}

#[test]
fn a_version_reads_no_later_layout_and_an_emptied_one_no_earlier() {
    let (old, new) = (first(), altered(&first(), [add("a")]));
    let (old_row, new_row) = (encode(&old, 1, 100).0, encode(&new, (1, b"x"), 100).0);
    assert_eq!([&old_row, &new_row].map(|row| old.is_later_layout(row)), [false, true]);
    assert!(old.field(&new_row, 0).unwrap_err().0.contains("layout version"));
    assert_eq!(old.usual_field(&new_row, 0, Type::U8), None);

    let emptied = new.emptied();
    assert!(emptied.field(&old_row, 0).is_err());
    assert_eq!(emptied.field(&new_row, 1), Ok(Field::Value(ValueRef::Bytes(b"x"))));
    assert_eq!(places(&emptied), [Place::NONE]);
}

#[test]
fn a_column_that_is_dropped_and_added_again_has_lost_its_values() {
    let before = altered(&first(), [add("a")]);
    let after = altered(&before, [Alteration::drop_column("a"), add("a")]);
    assert_eq!(after.field(&encode(&before, (1, b"x"), 100).0, 1), Ok(Field::Value(ValueRef::Null)));
    assert!(!after.has_columns_of(&before));
}

#[test]
fn versions_have_the_same_columns_until_a_row_or_a_name_changes() {
    let table = altered(&first(), [Alteration::add_column(state())]);
    let cases = [
        (Alteration::add_index(IndexDef::new("i", ["state"])), true),
        (Alteration::set_default("id", Some(1.into())), true),
        (Alteration::widen_column("id", Type::U8), true),
        (Alteration::widen_column("id", Type::U16), false),
        (Alteration::rename_column("id", "key"), false),
        (Alteration::set_variants("state", ["new", "done", "lost"]), false),
        (add("a"), false),
    ];
    for (alteration, same) in cases {
        assert_eq!(table.altered(&alteration).unwrap().has_columns_of(&table), same, "{alteration:?}");
    }
    assert!(table.emptied().has_columns_of(&table));
}

#[test]
fn a_history_takes_room_by_the_change_not_by_the_column() {
    let wide = schema((0..MAX_COLUMNS - 1).fold(TableDef::new("t"), |def, i| def.column(i.to_string(), Type::U8)));
    let changed = altered(&wide, (0..20).flat_map(|_| [add("a"), Alteration::drop_column("a")]));
    assert!(changed.to_bytes().len() < wide.to_bytes().len() + 20 * 24);
    assert!(TableSchema::from_bytes(&altered(&changed, [add("a")]).to_bytes()).is_ok());
    assert!(changed.emptied().to_bytes().len() < wide.to_bytes().len() + 10);
}

#[test]
fn the_last_layout_version_works_and_no_more_are_made() {
    let mut table = first();
    table.details.layout = MAX_COLUMN_CHANGES as u16 - 1;
    let last = TableSchema::from_bytes(&altered(&table, [add("a")]).to_bytes()).unwrap();
    let (body, _) = encode(&last, (1, [7; 50]), 0);
    assert!(matches!(last.field(&body, 1), Ok(Field::Long(_))) && !last.is_later_layout(&body));
    assert_eq!(last.field(&encode(&first(), 9, 100).0, 0), Ok(Field::Value(ValueRef::Int(9))));

    for alteration in [add("b"), Alteration::drop_column("a"), Alteration::widen_column("id", Type::U16)] {
        assert!(matches!(last.altered(&alteration), Err(Error::Limit { limit: 32_767, .. })));
    }
    assert!(last.altered(&Alteration::rename_column("a", "b")).is_ok());
}
