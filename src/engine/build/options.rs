//! The options of an index build or a bulk load.

use crate::base::error::{Error, Result};
use crate::base::limits::MIN_SORT_BYTES;
use crate::base::progress::OnProgress;
use crate::table::open_table::PRIMARY;

/// How to build an index, or to load a table.
#[derive(Clone, Debug)]
#[must_use]
pub struct BuildOptions {
    pub(crate) sort_memory: usize,
    fill_percent: Option<u8>,
    pub(crate) progress: OnProgress,
}

impl Default for BuildOptions {
    fn default() -> BuildOptions {
        BuildOptions { sort_memory: 64 << 20, fill_percent: None, progress: OnProgress::default() }
    }
}

impl BuildOptions {
    /// The defaults.
    pub fn new() -> BuildOptions {
        BuildOptions::default()
    }

    /// The most memory to sort in. What does not fit goes through a temporary file in the database's directory. The
    /// default is 64 MiB, and the minimum is 1 MiB.
    pub fn sort_memory(self, bytes: usize) -> BuildOptions {
        BuildOptions { sort_memory: bytes, ..self }
    }

    /// How full to leave each page, from 10 to 100. The room that is left takes later rows without a split. By default
    /// a table's rows fill their pages, and an index's entries 90% of theirs.
    pub fn fill_percent(self, percent: u8) -> BuildOptions {
        BuildOptions { fill_percent: Some(percent), ..self }
    }

    /// Who hears of the progress, and may cancel.
    pub fn progress(self, progress: OnProgress) -> BuildOptions {
        BuildOptions { progress, ..self }
    }

    pub(super) fn fill_of(&self, index: usize) -> u8 {
        self.fill_percent.unwrap_or(if index == PRIMARY { 100 } else { 90 })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match (self.sort_memory, self.fill_percent) {
            (bytes @ ..MIN_SORT_BYTES, _) => {
                Err(Error::misuse(format!("the sort memory is {bytes} bytes, and must be at least {MIN_SORT_BYTES}")))
            }
            (_, Some(percent @ (..10 | 101..))) => {
                Err(Error::misuse(format!("the fill is {percent}%, and must be from 10 to 100")))
            }
            _ => Ok(()),
        }
    }
}
