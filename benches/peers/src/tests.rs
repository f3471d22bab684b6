use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use crate::data::{OwnedRow, Row};
use crate::measurement::{Figures, Latency, Measurement};
use crate::options::Options;
use crate::{cgroup, random, report};

fn parse(line: &str) -> anyhow::Result<Options> {
    Options::parse(line.split_whitespace().map(str::to_owned))
}

fn measured(engine: &str, per_sec: u64, micros: u64) -> Measurement {
    let figures = Figures::of_commits(per_sec, Duration::from_secs(1), vec![Duration::from_micros(micros)], None);
    Measurement::new("commit_16", engine, figures)
}

#[test]
fn workloads_run_in_the_tables_order() {
    let options = parse("commit_1 get_zipf").unwrap();
    assert_eq!(options.workloads.iter().map(|workload| workload.name).collect::<Vec<_>>(), ["get_zipf", "commit_1"]);
}

#[test]
fn cold_workloads_and_variants_run_only_on_request() {
    let default = parse("").unwrap();
    assert!(default.workloads.iter().all(|workload| !workload.name.ends_with("_cold")));
    assert!(default.engines.iter().all(|engine| !engine.name.starts_with("rowlock_")));
    let names: Vec<_> = parse("--cold").unwrap().workloads.iter().map(|workload| workload.name).collect();
    assert_eq!(names, ["get_cold", "get_many_cold", "scan_cold", "insert_cold"]);
}

#[test]
fn the_memory_cgroup_is_found_in_either_version() {
    let found = |listing| cgroup::group_in(listing).map(|path| path.display().to_string());
    assert_eq!(found("5:cpu:/\n4:memory:/a/b\n0::/c").unwrap(), "/sys/fs/cgroup/memory/a/b");
    assert_eq!(found("1:name=systemd:/x\n0::/c").unwrap(), "/sys/fs/cgroup/c");
    assert_eq!(found("5:cpu:/"), None);
}

#[test]
fn a_prepared_cgroup_must_have_the_cap_and_is_left_as_it_is() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = || cgroup::Cgroup::prepared(dir.path()).err().map(|error| error.to_string());
    assert!(refusal().unwrap().ends_with("has no memory controller"));
    fs::write(dir.path().join("memory.max"), "max\n").unwrap();
    assert!(refusal().unwrap().contains("is capped at max"));
    fs::write(dir.path().join("memory.max"), "268435456\n").unwrap();
    assert_eq!(refusal(), None);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn bad_arguments_are_named() {
    for (line, message) in [
        ("get_nothing", "unknown workload \"get_nothing\""),
        ("--engines lmdb,other", "unknown engine \"other\""),
        ("--rows", "--rows needs a value"),
        ("--rows many", "--rows needs a number"),
        ("--rows 5", "--rows must be at least"),
        ("--runs 0", "--runs must be at least"),
        ("--seconds -1", "bad --seconds"),
        ("--fast", "unknown option --fast"),
    ] {
        let error = parse(line).err().expect(line).to_string();
        assert!(error.starts_with(message), "{line}: {error}");
    }
}

#[test]
#[should_panic(expected = "expected row 7")]
fn a_read_of_another_rows_payload_is_caught() {
    Row { payload: &OwnedRow::new(8).payload, ..OwnedRow::new(7).as_row() }.check(7);
}

#[test]
fn zipf_samples_follow_the_law() {
    let mut counts = HashMap::new();
    for id in random::scrambled_zipf(100_000, 100_000) {
        *counts.entry(id).or_insert(0.0) += 1.0;
    }
    let total: f64 = (1..=100_000).map(|rank| f64::from(rank).powf(-0.99)).sum();
    for rank in [1, 2, 10] {
        let expected = 100_000.0 * (rank as f64).powf(-0.99) / total;
        let drawn = counts[&(random::mix(rank) % 100_000)];
        assert!((drawn / expected - 1.0).abs() < 0.02, "rank {rank}: {drawn} against {expected}");
    }
}

#[test]
fn percentiles_go_by_nearest_rank() {
    let commits = (1..=2000).rev().map(Duration::from_micros).collect();
    let latency = Figures::of_commits(2000, Duration::from_secs(1), commits, None).latency;
    assert_eq!(latency, Some(Latency { p50_us: 1000.0, p99_us: 1980.0, p999_us: 1998.0, worst_us: 2000.0 }));
}

#[test]
fn rates_and_latencies_each_have_their_median() {
    let runs = [measured("lmdb", 30, 5), measured("lmdb", 10, 1), measured("lmdb", 20, 9)];
    let median = Measurement::median(&runs.each_ref()).unwrap();
    assert_eq!((median.figures.per_sec, median.figures.latency.unwrap().p50_us), (20.0, 5.0));
    assert_eq!(median.runs, [30.0, 10.0, 20.0]);
}

#[test]
fn the_ratio_is_to_the_best_peer() {
    let options = parse("--engines lmdb,redb commit_16").unwrap();
    for (ours, standing) in
        [(1_200_000, "1.20 1.25 2 NEITHER"), (1_250_000, "1.25 1.25 2 floor"), (2_000_000, "2.00 1.25 2 goal")]
    {
        let medians = [measured("rowlock", ours, 1), measured("lmdb", 500, 1), measured("redb", 1_000_000, 1)];
        let words = report_words(&medians, &options);
        assert!(words.contains(&format!("commit_16 500 1,000,000 redb {standing}")), "{words}");
    }
}

fn report_words(medians: &[Measurement], options: &Options) -> String {
    report::tables(medians, options).replace('|', " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn an_index_build_is_held_against_sqlite_alone() {
    let build = |engine, per_sec| Measurement { workload: "index_build".into(), ..measured(engine, per_sec, 1) };
    let medians = [build("rowlock", 300), build("sqlite", 100), build("lmdb", 900)];
    let words = report_words(&medians, &parse("--engines lmdb,sqlite index_build").unwrap());
    assert!(words.contains("sqlite 3.00 1 2 goal"), "{words}");
}

#[test]
fn cold_inserts_are_held_against_b_trees_and_never_against_a_variant() {
    let insert = |(engine, per_sec)| Measurement { workload: "insert_cold".into(), ..measured(engine, per_sec, 1) };
    let medians = [("rowlock", 400), ("rowlock_no_hash", 500), ("redb", 100), ("rocksdb", 900)].map(insert);
    let words = report_words(&medians, &parse("--engines redb insert_cold").unwrap());
    assert!(words.contains("redb 4.00 3 10 floor"), "{words}");
}

#[test]
fn several_runs_show_their_spread() {
    let runs = [90, 100, 120].map(|per_sec| measured("rowlock_no_hash", per_sec, 1));
    let medians = [measured("rowlock", 110, 1), Measurement::median(&runs.each_ref()).unwrap()];
    let words = report_words(&medians, &parse("commit_16").unwrap());
    assert!(words.contains("rowlock_no_hash 90 100 120 30.0% 1.100"), "{words}");
}

#[test]
fn the_size_is_held_against_the_smallest_peer() {
    let sized = |engine, mebibytes: u64| {
        let figures = Figures { bytes_on_disk: Some(mebibytes << 20), ..Figures::new(1, Duration::from_secs(1)) };
        Measurement::new("load_sorted", engine, figures)
    };
    for (ours, standing) in [(80, "0.80 goal"), (150, "1.50 floor"), (151, "1.51 NEITHER")] {
        let medians = [sized("rowlock", ours), sized("lmdb", 200), sized("redb", 100)];
        let words = report_words(&medians, &parse("load_sorted").unwrap());
        assert!(words.contains(&format!("rowlock {ours}.0 {standing}")), "{words}");
    }
}
