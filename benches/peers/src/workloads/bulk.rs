//! `load_sorted` and `index_build`: one long call each, on a table of its own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::Loaded;
use crate::engine::Engine;
use crate::measurement::Figures;
use crate::options::Options;

pub fn load_sorted<E: Engine>(options: &Options) -> Result<Figures> {
    let (loaded, elapsed) = Loaded::<E>::load("load", options)?;
    let bytes_on_disk = Some(bytes_without_log::<E>(loaded.dir.path())?);
    Ok(Figures { bytes_on_disk, ..Figures::new(options.rows, elapsed) })
}

pub fn index_build<E: Engine>(options: &Options) -> Result<Figures> {
    let (mut loaded, _) = Loaded::<E>::load("index", options)?;
    loaded.engine.drop_index()?;
    loaded.engine.settle()?;
    let start = Instant::now();
    loaded.engine.build_index()?;
    loaded.engine.catch_up()?;
    let figures = Figures::new(options.rows, start.elapsed());
    loaded.settle_and_verify()?;
    Ok(figures)
}

/// Neither a hole nor space that is reserved past a file's end counts.
fn bytes_without_log<E: Engine>(dir: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        bytes += match entry.metadata()? {
            _ if E::is_log(&entry.file_name().to_string_lossy()) => 0,
            found if found.is_dir() => bytes_without_log::<E>(&entry.path())?,
            found => found.len().min(found.blocks() * 512),
        };
    }
    Ok(bytes)
}
