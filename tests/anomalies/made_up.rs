//! The checker itself, on small histories of each anomaly.

use crate::anomaly::Anomaly::{self, *};
use crate::check::check;
use crate::history::{History, Key, Step, Transaction};

/// `x+1` appends 1 to list `x`, and `x=12` reads it as `[1, 2]`.
fn step(word: &str) -> Step {
    let (key, digits) = (Key::from(word.as_bytes()[0]), &word[2..]);
    match &word[1..2] {
        "+" => Step::Append(key, digits.parse().unwrap()),
        _ => Step::Read(key, digits.chars().map(|digit| digit.to_digit(10).unwrap()).collect()),
    }
}

/// A transaction commits unless it ends with `abort`. `lists` is a read of each list at the end.
fn anomalies(transactions: &[&str], lists: &str) -> Vec<Anomaly> {
    let transaction = |text: &&str| Transaction {
        steps: text.trim_end_matches("abort").split_whitespace().map(step).collect(),
        committed: !text.ends_with("abort"),
    };
    let list = |word| match step(word) {
        Step::Read(key, list) => (key, list),
        Step::Append(..) => panic!("{word} is no read"),
    };
    let lists = lists.split_whitespace().map(list).collect();
    check(&History { transactions: transactions.iter().map(transaction).collect(), lists }).kinds()
}

#[test]
fn a_serial_history_has_none() {
    assert_eq!(anomalies(&["x=123 y=1", "x= x+1 x=1 x+2", "x+9 y=7 abort", "x=12 y= x+3 y+1"], "x=123 y=1"), []);
}

#[test]
fn writes_in_opposite_orders_are_g0() {
    assert_eq!(anomalies(&["x+1 y+1", "x+2 y+2"], "x=12 y=21"), [G0]);
    assert_eq!(anomalies(&["x+1 x+3", "x+2"], "x=123"), [G0]);
}

#[test]
fn a_read_of_an_aborted_append_is_g1a() {
    assert_eq!(anomalies(&["x+1 abort", "x=1"], ""), [G1a]);
}

#[test]
fn a_read_between_two_appends_is_g1b() {
    assert_eq!(anomalies(&["x+1 x+2", "x=1"], "x=12"), [G1b, GSingle]);
}

#[test]
fn reads_of_each_others_appends_are_g1c() {
    assert_eq!(anomalies(&["x+1 y=1", "y+1 x=1"], "x=1 y=1"), [G1c]);
    assert_eq!(anomalies(&["x+1 y=1", "y+1 x+2"], "x=12 y=1"), [G1c]);
}

#[test]
fn an_append_over_an_unseen_one_is_a_lost_update() {
    assert_eq!(anomalies(&["x+1", "x=1 x+2", "x=1 x+3"], "x=123"), [LostUpdate, GSingle]);
}

#[test]
fn seeing_half_of_a_transaction_is_g_single() {
    assert_eq!(anomalies(&["x+1 y+1", "x+2 y+2", "x=1 y=12"], "x=12 y=12"), [GSingle]);
}

#[test]
fn a_phantom_is_g_single() {
    assert_eq!(anomalies(&["x= x=1", "x+1"], "x=1"), [GSingle]);
}

#[test]
fn a_long_fork_is_g_nonadjacent() {
    assert_eq!(anomalies(&["x+1", "y+1", "x=1 y=", "x= y=1"], "x=1 y=1"), [GNonadjacent]);
}

#[test]
fn missing_each_others_appends_is_write_skew() {
    assert_eq!(anomalies(&["x+1 y+1", "x=1 y=1 x+2", "x=1 y=1 y+2"], "x=12 y=12"), [WriteSkew]);
}

#[test]
fn inserts_into_a_range_that_both_found_empty_are_write_skew() {
    assert_eq!(anomalies(&["x= y= x+1", "x= y= y+1"], "x=1 y=1"), [WriteSkew]);
}

#[test]
fn the_read_only_anomaly_is_g2() {
    assert_eq!(anomalies(&["x= y= x+1", "y+1", "x= y=1"], "x=1 y=1"), [G2]);
}

#[test]
fn write_skew_does_not_hide_a_forbidden_cycle_in_its_component() {
    let found = anomalies(&["a= b+1", "b= a+1 c= d=1", "c+1 d+1"], "a=1 b=1 c=1 d=1");
    assert!(found.contains(&GSingle), "{found:?}");
}

#[test]
fn what_no_level_explains_is_impossible() {
    for (why, transactions, lists) in [
        ("a lost append", &["x+1", "x+2"][..], "x=2"),
        ("a doubled append", &["x+1"], "x=11"),
        ("appends out of order", &["x+1 x+2"], "x=21"),
        ("an aborted append that stays", &["x+1 abort"], "x=1"),
        ("an invented element", &["x=7"], ""),
        ("a read in another order", &["x+1", "x+2", "x=21"], "x=12"),
        ("an own append unseen", &["x+1 x="], "x=1"),
        ("an own append seen early", &["x=1 x+1"], "x=1"),
    ] {
        assert_eq!(anomalies(transactions, lists), [Impossible], "{why}");
    }
}
