//! Replays interleavings that were recorded from InnoDB, and requires the same outcomes and the same waits.
//! `tests/cases/README.md` gives the rules.
//!
//! `ROWLOCK_CASES=DIR cargo test --release --test innodb_cases -- --ignored --nocapture` replays every `*.jsonl` in
//! `DIR`. `ROWLOCK_CASE=TEXT` keeps only the scenarios whose names contain `TEXT`.

mod calls;
mod clients;
mod replay;
mod scenario;
#[path = "../common/tunings.rs"]
mod tunings;

use std::path::{Path, PathBuf};
use std::{env, fs, panic, thread};

use replay::{Purge, replay};
use scenario::Scenario;
use tunings::Tuning;

/// Why a scenario does not pass.
type Failure = Box<dyn std::error::Error + Send + Sync>;

const OWN_CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

#[test]
fn each_named_locking_rule_is_as_in_innodb() {
    replay_folder(Path::new(OWN_CASES));
}

#[test]
#[ignore = "needs recorded scenarios: set ROWLOCK_CASES"]
fn every_recorded_scenario_is_as_in_innodb() {
    let folder = env::var_os("ROWLOCK_CASES").expect("set ROWLOCK_CASES to a directory of *.jsonl files");
    replay_folder(Path::new(&folder));
}

#[test]
fn a_scenario_fails_if_any_part_of_its_record_is_altered() {
    const RECORD: &str = r#"{"name": "two-writers",
        "tables": [{"name": "t", "columns": [{"name": "id", "type": "int"}], "primary_key": ["id"], "rows": [[1]]}],
        "steps": [
            {"tx": 1, "op": "begin", "isolation": "read_committed"},
            {"tx": 2, "op": "begin", "isolation": "read_committed"},
            {"tx": 1, "op": "insert", "table": "t", "row": [2], "out": {"affected": 1}},
            {"tx": 2, "op": "insert", "table": "t", "row": [2], "out":
                {"blocked": true, "class": "required", "until": 5, "then": {"error": "duplicate_key"}}},
            {"tx": 1, "op": "get", "table": "t", "key": [1], "out": {"rows": [[1]]}},
            {"tx": 1, "op": "commit"}],
        "final": {"t": [[1], [2]]}}"#;
    let replay_text = |text: &str| replay(&serde_json::from_str(text).unwrap(), Purge::Never, None);
    replay_text(RECORD).unwrap();

    let wait = r#"{"blocked": true, "class": "required", "until": 5, "then": {"error": "duplicate_key"}}"#;
    let alterations = [
        (r#"{"affected": 1}"#, r#"{"blocked": true, "class": "required"}"#, "step 2"),
        (wait, r#"{"affected": 1}"#, "step 3"),
        (wait, r#"{"error": "deadlock", "class": "required", "cycle": [1, 2]}"#, "step 3"),
        (r#""until": 5"#, r#""until": 4"#, "step 4"),
        (r#"{"rows": [[1]]}"#, r#"{"rows": []}"#, "step 4"),
        (wait, r#"{"blocked": true, "class": "required"}"#, "step 5"),
        ("duplicate_key", "foreign_key", "step 5"),
        ("[[1], [2]]", "[[1]]", "at the end"),
    ];
    for (from, to, place) in alterations {
        let failure = replay_text(&RECORD.replace(from, to)).expect_err(to).to_string();
        assert!(failure.starts_with(place), "{to}: {failure}");
    }
}

fn replay_folder(folder: &Path) {
    let filter = env::var("ROWLOCK_CASE").unwrap_or_default();
    let mut scenarios: Vec<_> = files_in(folder).iter().flat_map(|file| read_scenarios(file)).collect();
    scenarios.retain(|scenario| scenario.name.contains(&filter));
    assert!(!scenarios.is_empty(), "no scenario in {} has {filter:?} in its name", folder.display());

    let tunings = Tuning::all();
    // Most of a replay's time goes in handing steps from thread to thread.
    let passed: usize = thread::scope(|scope| {
        let count = |share: &[Scenario]| share.iter().filter(|scenario| passes(scenario, &tunings)).count();
        let shares = scenarios.chunks(scenarios.len().div_ceil(4)).map(|share| scope.spawn(move || count(share)));
        Vec::from_iter(shares).into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    println!("{passed} of {} scenarios pass", scenarios.len());
    assert_eq!(passed, scenarios.len(), "some scenarios fail; ROWLOCK_CASE=NAME replays one alone");
    if filter.is_empty() {
        tunings.iter().for_each(Tuning::assert_took_effect);
    }
}

/// Prints the first failure, if there is one.
fn passes(scenario: &Scenario, tunings: &[Tuning]) -> bool {
    let tunings = [None].into_iter().chain(tunings.iter().map(Some));
    tunings.flat_map(|tuning| [(Purge::Never, tuning), (Purge::AfterEveryStep, tuning)]).all(|(purge, tuning)| {
        let result = panic::catch_unwind(|| replay(scenario, purge, tuning)).unwrap_or_else(|_| Err("a panic".into()));
        let report = |failure: &_| println!("FAILED {} (purge: {purge:?}, {tuning:?})\n  {failure}\n", scenario.name);
        result.inspect_err(report).is_ok()
    })
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    files
}

fn read_scenarios(file: &Path) -> Vec<Scenario> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    let scenarios: Result<_, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    scenarios.unwrap_or_else(|error| panic!("cannot parse {}: {error}", file.display()))
}
