//! The list of dirty frames.

use std::collections::BTreeMap;

use super::frame::FrameNo;
use crate::base::ids::Lsn;

/// In order of the lower bound of each frame's first change.
#[derive(Default)]
pub(super) struct DirtyList {
    /// With each, how many had been listed before it.
    frames: BTreeMap<(Lsn, FrameNo), u64>,
    listed: u64,
}

impl DirtyList {
    pub fn insert(&mut self, bound: Lsn, frame: FrameNo) {
        self.frames.insert((bound, frame), self.listed);
        self.listed += 1;
    }

    pub fn remove(&mut self, bound: Lsn, frame: FrameNo) {
        self.frames.remove(&(bound, frame));
    }

    pub fn retain(&mut self, mut keep: impl FnMut(FrameNo) -> bool) {
        self.frames.retain(|&(_, frame), _| keep(frame));
    }

    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn oldest_bound(&self) -> Option<Lsn> {
        self.frames.keys().next().map(|&(bound, _)| bound)
    }

    /// Oldest first.
    pub fn older_than(&self, lsn: Lsn) -> impl Iterator<Item = FrameNo> {
        self.frames.range(..(lsn, FrameNo(0))).map(|(&(_, frame), _)| frame)
    }

    /// At most this many pages have changed since the oldest bound, whether or not they are still dirty.
    pub fn pages_changed(&self) -> u64 {
        self.frames.values().next().map_or(0, |before| self.listed - before)
    }
}
