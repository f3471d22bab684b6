//! A database's files as plain bytes, to copy, mix up and damage.

use std::collections::BTreeMap;
use std::path::Path;

use rowlock::vfs::{SimulatedDisk, Vfs};

use super::model::DIR;

pub const PAGE: usize = 16 * 1024;

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn names(disk: &SimulatedDisk) -> Vec<String> {
    disk.list(Path::new(DIR)).unwrap()
}

pub fn files_of(disk: &SimulatedDisk) -> Files {
    let read = |name: String| {
        let file = disk.open(&Path::new(DIR).join(&name)).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        (name, bytes)
    };
    names(disk).into_iter().map(read).collect()
}

pub fn disk_with(files: &Files) -> SimulatedDisk {
    let (disk, dir) = (SimulatedDisk::new(0), Path::new(DIR));
    disk.create_dir(dir).unwrap();
    for (name, bytes) in files {
        let file = disk.create(&dir.join(name)).unwrap();
        file.write_at(bytes, 0).and_then(|()| file.sync()).unwrap();
    }
    disk.sync_dir(dir).unwrap();
    disk
}

pub fn is_table(name: &str) -> bool {
    name.starts_with("table-")
}

pub fn is_log(name: &str) -> bool {
    name == "control" || name.starts_with("redo-")
}
