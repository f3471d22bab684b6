//! Files that do not belong together.

use rowlock::Error;
use rowlock::vfs::SimulatedDisk;

use super::files::*;
use super::model::*;

fn rows(version: u32) -> Rows {
    items(0..30, version, 100)
}

/// One database's files after each of two runs, both closed or both killed.
fn two_runs(close: bool) -> [Files; 2] {
    let mut disk = SimulatedDisk::new(0);
    create_with(&open(&disk).unwrap(), "t", &Rows::new());
    [1, 2].map(|version| {
        let db = open(&disk).unwrap();
        db.write(|tx| put(&db.table("t")?, tx, &rows(version))).unwrap();
        if close {
            db.close().unwrap();
        }
        disk = disk.restart();
        files_of(&disk)
    })
}

/// `files`, with those that `is_taken` picks replaced by the `other` ones.
fn mix(files: &Files, other: &Files, is_taken: impl Fn(&str) -> bool) -> Files {
    let (kept, taken) =
        (files.iter().filter(|(name, _)| !is_taken(name)), other.iter().filter(|(name, _)| is_taken(name)));
    kept.chain(taken).map(|(name, bytes)| (name.clone(), bytes.clone())).collect()
}

fn refusal(files: &Files) -> Error {
    let disk = disk_with(files);
    let error = open(&disk).expect_err("the files do not belong together");
    assert!(files_of(&disk) == *files, "something was written before: {error}");
    error
}

#[test]
fn an_older_log_is_refused_and_nothing_is_written() {
    for close in [true, false] {
        let [old, new] = two_runs(close);
        if close {
            let error = refusal(&mix(&new, &old, is_log));
            assert!(error.to_string().contains("older"), "{error}");
            let error = refusal(&mix(&new, &old, |name| name.starts_with("redo-")));
            assert!(error.to_string().contains("older"), "{error}");
        } else {
            // The data files have seen the second run's changes only once it has been recovered and written back.
            let disk = disk_with(&new);
            let db = open(&disk).unwrap();
            db.checkpoint().unwrap();
            let error = refusal(&mix(&files_of(&disk), &old, is_log));
            assert!(error.to_string().contains("older"), "{error}");
        }
    }
}

#[test]
fn any_file_of_another_database_is_refused_and_nothing_is_written() {
    for close in [true, false] {
        let ([_, ours], [_, theirs]) = (two_runs(close), two_runs(close));
        for name in ours.keys().filter(|name| *name != "rowlock.lock") {
            let error = in_case(name, || refusal(&mix(&ours, &theirs, |other| other == name)));
            assert!(matches!(error, Error::WrongFile { .. }) && error.to_string().contains(name), "{error}");
        }
    }
}

#[test]
fn a_missing_file_of_the_engines_own_is_refused_and_nothing_is_written() {
    for close in [true, false] {
        let [_, whole] = two_runs(close);
        for name in whole.keys().filter(|name| *name != "rowlock.lock" && !is_table(name)) {
            let error = in_case(name, || refusal(&mix(&whole, &Files::new(), |other| other == name)));
            assert!(error.to_string().contains(name) && error.to_string().contains("missing"), "{error}");
        }
    }
}

/// Only the recovered dictionary tells a lost file from a dropped one, so this refusal comes after recovery's writes.
#[test]
fn a_missing_table_file_is_refused_and_putting_it_back_loses_nothing() {
    for close in [true, false] {
        let [_, whole] = two_runs(close);
        let disk = disk_with(&mix(&whole, &Files::new(), is_table));
        let error = open(&disk).unwrap_err();
        assert!(
            matches!(&error, Error::WrongFile { file, .. } if file.to_string_lossy().contains("table-")),
            "{error}"
        );
        recover(&disk_with(&mix(&files_of(&disk), &whole, is_table)), &[only("t", &rows(2))]).unwrap();
    }
}
