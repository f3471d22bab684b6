//! Which bytes of a simulated file have disk space.

use std::collections::BTreeMap;
use std::ops::Range;

/// A set of offsets, as ranges that neither overlap nor touch.
#[derive(Clone, Default)]
pub(super) struct Extents {
    end_by_start: BTreeMap<u64, u64>,
}

impl Extents {
    pub(super) fn total(&self) -> u64 {
        self.end_by_start.iter().map(|(start, end)| end - start).sum()
    }

    pub(super) fn insert(&mut self, Range { mut start, mut end }: Range<u64>) {
        if start == end {
            return;
        }
        while let Some((&other_start, &other_end)) = self.end_by_start.range(..=end).next_back()
            && other_end >= start
        {
            self.end_by_start.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.end_by_start.insert(start, end);
    }

    /// Removes every offset from `len` on.
    pub(super) fn truncate(&mut self, len: u64) {
        self.end_by_start.split_off(&len);
        if let Some(end) = self.end_by_start.values_mut().next_back() {
            *end = len.min(*end);
        }
    }

    /// The end of the longest prefix of `range` that has at most `room` offsets outside the set.
    pub(super) fn reach(&self, range: Range<u64>, mut room: u64) -> u64 {
        let mut at = range.start;
        for (&start, &end) in self.end_by_start.range(..range.end).filter(|&(_, &end)| end > range.start) {
            let Some(left) = room.checked_sub(start.saturating_sub(at)) else { break };
            (at, room) = (end, left);
        }
        at.saturating_add(room).min(range.end)
    }
}
