mod faults;
mod model;
mod power_cuts;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::storage::vfs::tests::read_all;
use crate::storage::vfs::{File, SimulatedDisk, Vfs};

fn root() -> &'static Path {
    Path::new("")
}

/// Creates a file whose name and bytes are durable.
fn durable_file(disk: &SimulatedDisk, name: &str, bytes: &[u8]) -> Box<dyn File> {
    let file = disk.create(name.as_ref()).unwrap();
    file.write_at(bytes, 0).unwrap();
    file.sync().unwrap();
    disk.sync_dir(root()).unwrap();
    file
}

fn bytes_of(disk: &dyn Vfs, name: &str) -> Vec<u8> {
    read_all(&*disk.open(name.as_ref()).unwrap())
}

fn files_of(disk: &dyn Vfs) -> BTreeMap<String, Vec<u8>> {
    disk.list(root()).unwrap().into_iter().map(|name| (name.clone(), bytes_of(disk, &name))).collect()
}

/// The files as text, such as `a=1 b=2`.
fn summary(disk: &SimulatedDisk) -> String {
    let files = files_of(disk).into_iter().map(|(name, bytes)| format!("{name}={}", String::from_utf8_lossy(&bytes)));
    files.collect::<Vec<_>>().join(" ")
}

/// What `look` finds after each of many power cuts.
fn outcomes<T: Ord>(disk: &SimulatedDisk, look: impl Fn(&SimulatedDisk) -> T) -> BTreeSet<T> {
    (0..1000).map(|_| look(&disk.reboot())).collect()
}

#[track_caller]
fn assert_outcomes(disk: &SimulatedDisk, expected: &[&str]) {
    assert_eq!(outcomes(disk, summary), expected.iter().map(|&text| text.to_owned()).collect());
}
