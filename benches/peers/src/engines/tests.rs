use anyhow::Result;

use super::kv::{self, KvWriter};
use super::redb::Redb;
use crate::data::{OwnedRow, Row};
use crate::engine::{Connection, Engine, Setup, Writer};
use crate::workloads::audit::{self, Tally};

type Tables<'t> = <&'static Redb as Connection>::Writer<'t>;

/// Verifies a table after `change`, which is believed to have changed one payload.
fn verify_after(change: impl Fn(&mut Tables<'_>, Row<'_>) -> Result<()>) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut engine: Redb = Redb::open(dir.path(), Setup::default())?;
    engine.load(100)?;
    engine.connect()?.write(|tables| change(tables, OwnedRow::new(7).as_row()))?;
    let mut expected = Tally::of_new_rows(0..100);
    expected.payload_changes = 1;
    audit::verify(&engine, expected)
}

fn change_payload(tables: &mut Tables<'_>, row: Row<'_>) -> Result<()> {
    tables.set_payload(row, &row.next_payload())
}

#[track_caller]
fn assert_fails(outcome: Result<()>, message: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.starts_with(message), "{error}");
}

#[test]
fn a_sound_table_passes() {
    verify_after(change_payload).unwrap();
}

#[test]
fn a_lost_update_is_caught() {
    assert_fails(verify_after(|_, _| Ok(())), "the table holds");
}

#[test]
fn a_lost_row_is_caught() {
    let outcome = verify_after(|tables, row| change_payload(tables, row).and(tables.delete(OwnedRow::new(9).as_row())));
    assert_fails(outcome, "the table holds");
}

#[test]
fn damage_in_the_middle_of_a_payload_is_caught() {
    let outcome = verify_after(|tables, row| {
        let mut payload = row.next_payload();
        payload[50] ^= 1;
        tables.put_record(row.id, &kv::record(Row { payload: &payload, ..row }))
    });
    assert_fails(outcome, "a row is damaged");
}

#[test]
fn a_wrong_index_entry_is_caught() {
    let outcome = verify_after(|tables, row| {
        change_payload(tables, row)?;
        tables.delete_entry(row.k, row.id)?;
        tables.put_entry(row.k + 1, row.id)
    });
    assert_fails(outcome, "the index holds");
}
