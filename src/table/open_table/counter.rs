//! A table's auto-increment values, or its row ids.
//!
//! A value is used only once the mark of the tree of the table's rows is logged as at least that. So after a crash,
//! values go on from the mark. It is raised a block at a time, and lowered to the last value at a clean close.

use crate::base::error::{Error, Result};
use crate::base::sync::{AtomicU64, CachePadded, Mutex, OnceLock, Ordering::SeqCst};
use crate::schema::catalog::AutoColumn;
use crate::storage::btree::Tree;
use crate::storage::store::Store;

/// The most values that a crash skips. A narrow column skips at most this fraction of its range.
const BLOCK: u64 = 1024;

#[derive(Default)]
pub(crate) struct Counter {
    /// The highest value that has been used, once the mark has been read.
    last: OnceLock<CachePadded<AtomicU64>>,
    /// The mark is at least this.
    logged: AtomicU64,
    marking: Mutex<()>,
}

impl Counter {
    /// One that goes on from `last`, and never touches a mark.
    pub(super) fn unlogged(last: u64) -> Counter {
        Counter {
            last: CachePadded::new(AtomicU64::new(last)).into(),
            logged: u64::MAX.into(),
            marking: Mutex::new(()),
        }
    }
}

/// A counter, with all that it takes to use it.
#[derive(Clone, Copy)]
pub(crate) struct Sequence<'a> {
    pub(super) counter: &'a Counter,
    pub(super) rows: &'a Tree,
    pub(super) store: &'a Store,
    pub(super) table: &'a str,
    pub auto: AutoColumn,
}

impl<'a> Sequence<'a> {
    #[inline]
    fn cell(self) -> Result<&'a AtomicU64> {
        match self.counter.last.get() {
            Some(last) => Ok(last),
            None => self.mark().map(|mark| &**self.counter.last.get_or_init(|| AtomicU64::new(mark).into())),
        }
    }

    pub fn last(self) -> Result<u64> {
        Ok(self.cell()?.load(SeqCst))
    }

    /// The first value of the series that is above all that have been used.
    #[inline]
    pub fn next(self) -> Result<u64> {
        let AutoColumn { start, stride, max, .. } = self.auto;
        let after = |last: u64| match last.checked_sub(start) {
            Some(passed) => (last - passed % stride).checked_add(stride),
            None => Some(start),
        };
        match self.cell()?.fetch_update(SeqCst, SeqCst, |last| after(last).filter(|&next| next <= max)).map(after) {
            Ok(Some(value)) => self.cover(value).map(|()| value),
            _ => {
                let what = format!("the next generated key of table {:?}", self.table);
                Err(Error::Limit { what, size: max.saturating_add(1), limit: max })
            }
        }
    }

    /// Makes later values exceed one that the caller has chosen.
    #[inline]
    pub fn pass(self, value: u64) -> Result<()> {
        let last = self.cell()?;
        if last.load(SeqCst) < value {
            last.fetch_max(value, SeqCst);
        }
        self.cover(value)
    }

    #[inline]
    fn cover(self, value: u64) -> Result<()> {
        if value <= self.counter.logged.load(SeqCst) { Ok(()) } else { self.raise_mark(value) }
    }

    #[cold]
    fn raise_mark(self, value: u64) -> Result<()> {
        let AutoColumn { stride, max, .. } = self.auto;
        let (_marking, mut mark) = (self.counter.marking.lock(), self.mark()?);
        if mark < value {
            mark = value.saturating_add(BLOCK.saturating_mul(stride).min(max / BLOCK)).min(max);
            self.set_mark(mark)?;
        }
        self.counter.logged.store(mark, SeqCst);
        Ok(())
    }

    /// Lowers the mark, so that the next open skips no value.
    pub fn settle(self) -> Result<()> {
        let _marking = self.counter.marking.lock();
        // Whoever takes a value after this finds that it is not covered.
        if self.counter.logged.swap(0, SeqCst) == 0 {
            return Ok(());
        }
        self.set_mark(self.last()?)
    }

    fn mark(self) -> Result<u64> {
        self.rows.space.mark(self.store, self.rows.root)
    }

    /// For rows that replace others, it comes before any other use.
    pub fn set_mark(self, mark: u64) -> Result<()> {
        self.rows.space.set_mark(self.store, self.rows.root, mark)
    }
}
