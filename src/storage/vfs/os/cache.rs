//! Steering the operating system's cache of one file.
//!
//! Its own read-ahead is off, so that a random read fetches only its bytes. It is on for as long as the file is read
//! straight through, since it then fetches in large pieces, for a fraction of the work that a hint takes.

use std::fs::File;
use std::ops::Range;

use super::platform;
use crate::base::sync::Mutex;

/// A run may leave out this much, such as an inner node between two leaves.
const GAP: u64 = 64 << 10;
/// A run of reads this long is a stream.
const STREAM: u64 = 512 << 10;
/// A stream survives so many ranges in a row that lie elsewhere, such as the inner nodes on the way to its next leaf.
const STRAYS: u32 = 2;

#[derive(Debug, PartialEq)]
pub(super) enum Advice {
    Random,
    Sequential,
    WillNeed(Range<u64>),
    /// Nothing of the file need stay in the cache.
    DontNeed,
}

/// The latest ranges, as far back as each followed on the one before.
#[derive(Default)]
struct Run {
    range: Range<u64>,
    strays: u32,
}

impl Run {
    /// Returns whether the range is now part of the run.
    fn add(&mut self, range: Range<u64>) -> bool {
        let follows = range.start.checked_sub(self.range.end).is_some_and(|gap| gap <= GAP);
        if !follows && self.is_stream() && self.strays < STRAYS {
            self.strays += 1;
            return false;
        }
        *self = Run { range: if follows { self.range.start..range.end } else { range }, strays: 0 };
        true
    }

    fn is_stream(&self) -> bool {
        self.range.end - self.range.start >= STREAM
    }
}

/// How a file is being read. Each method gives the advice that a call leads to.
#[derive(Default)]
pub(super) struct Pattern {
    reads: Run,
    hints: Run,
}

impl Pattern {
    pub fn read(&mut self, range: Range<u64>) -> Option<Advice> {
        let was_stream = self.is_stream();
        self.reads.add(range);
        (self.is_stream() != was_stream).then_some(if was_stream { Advice::Random } else { Advice::Sequential })
    }

    /// Hints that only say that a stream goes on are left to the system's read-ahead.
    pub fn hint(&mut self, range: Range<u64>) -> Option<Advice> {
        let is_in_run = self.hints.add(range.clone());
        let overlaps = self.hints.range.start <= self.reads.range.end && self.reads.range.start < self.hints.range.end;
        let is_of_stream = is_in_run && self.is_stream() && self.hints.is_stream() && overlaps;
        (!is_of_stream).then_some(Advice::WillNeed(range))
    }

    fn is_stream(&self) -> bool {
        self.reads.is_stream()
    }
}

pub(super) struct Cache(Mutex<Pattern>);

impl Cache {
    pub fn of(file: &File) -> Cache {
        platform::advise(file, Advice::Random);
        Cache(Mutex::default())
    }

    pub fn before_read(&self, file: &File, range: Range<u64>) {
        // The mutex outlasts the advice, so that the system hears of changes in their order.
        if let Some(advice) = self.0.lock().read(range) {
            platform::advise(file, advice);
        }
    }

    pub fn will_read(&self, file: &File, range: Range<u64>) {
        let advice = self.0.lock().hint(range);
        advice.into_iter().for_each(|advice| platform::advise(file, advice));
    }
}
