//! The options of an index build or a bulk load.

use crate::base::error::{Error, Result};
use crate::base::limits::MIN_SORT_BYTES;
use crate::base::progress::OnProgress;
use crate::storage::file::PAGE_SIZE;
use crate::storage::store::Store;
use crate::table::open_table::PRIMARY;

const LARGEST_DEFAULT_SORT: usize = 64 << 20;

/// How to build an index, or to load a table.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BuildOptions {
    sort_memory: Option<usize>,
    fill_percent: Option<u8>,
    pub(crate) progress: OnProgress,
}

impl BuildOptions {
    /// The defaults.
    pub fn new() -> BuildOptions {
        BuildOptions::default()
    }

    /// The most memory to sort in. What does not fit goes through a temporary file in the database's directory. The
    /// default is 64 MiB or a quarter of the pool's size, whichever is less. The minimum is 1 MiB.
    pub fn sort_memory(self, bytes: usize) -> BuildOptions {
        BuildOptions { sort_memory: Some(bytes), ..self }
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

    pub(crate) fn sort_bytes(&self, store: &Store) -> usize {
        let share_of_pool = store.pool.frames() * PAGE_SIZE / 4;
        self.sort_memory.unwrap_or(share_of_pool.clamp(MIN_SORT_BYTES, LARGEST_DEFAULT_SORT))
    }

    pub(super) fn fill_of(&self, index: usize) -> u8 {
        self.fill_percent.unwrap_or(if index == PRIMARY { 100 } else { 90 })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match (self.sort_memory, self.fill_percent) {
            (Some(bytes @ ..MIN_SORT_BYTES), _) => {
                Err(Error::misuse(format!("the sort memory is {bytes} bytes, and must be at least {MIN_SORT_BYTES}")))
            }
            (_, Some(percent @ (..10 | 101..))) => {
                Err(Error::misuse(format!("the fill is {percent}%, and must be from 10 to 100")))
            }
            _ => Ok(()),
        }
    }
}
