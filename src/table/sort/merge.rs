//! Merging runs.

use super::head_of;
use super::runs::{RunFile, RunReader};
use crate::base::error::Result;

#[derive(Clone, Copy)]
struct Contender {
    /// Of the run's current key.
    head: u64,
    run: usize,
}

pub(super) struct Merge {
    runs: Vec<RunReader>,
    /// A binary heap of the runs that have entries left, with the least key first.
    heap: Vec<Contender>,
    /// The first run's entry has been handed out.
    is_taken: bool,
}

impl Merge {
    /// The memory for each run, beyond its block.
    pub const BYTES_PER_RUN: usize = size_of::<RunReader>() + size_of::<Contender>();

    /// Takes up to `width` runs from the file.
    pub fn of_last_runs(file: &mut RunFile, width: usize) -> Result<Merge> {
        let count = width.min(file.runs());
        let (mut runs, mut heap) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for run in 0..count {
            runs.push(file.take_run()?);
            heap.push(Contender { head: head_of(runs[run].key()), run });
        }
        heap.sort_unstable_by_key(|contender| runs[contender.run].key());
        Ok(Merge { runs, heap, is_taken: false })
    }

    #[inline]
    pub fn next(&mut self, file: &RunFile) -> Result<Option<(&[u8], &[u8])>> {
        if std::mem::replace(&mut self.is_taken, true)
            && let Some(first) = self.heap.first_mut()
        {
            let run = &mut self.runs[first.run];
            if run.advance(file)? {
                first.head = head_of(run.key());
            } else {
                self.heap.swap_remove(0);
            }
            self.sift_down();
        }
        Ok(self.heap.first().map(|first| (self.runs[first.run].key(), self.runs[first.run].value())))
    }

    #[inline(always)]
    fn sift_down(&mut self) {
        let (runs, heap) = (&self.runs, &mut self.heap[..]);
        let is_less = |a: Contender, b: Contender| match a.head == b.head {
            true => runs[a.run].key() < runs[b.run].key(),
            false => a.head < b.head,
        };
        let mut at = 0;
        while 2 * at + 1 < heap.len() {
            let left = 2 * at + 1;
            let child = left + usize::from(left + 1 < heap.len() && is_less(heap[left + 1], heap[left]));
            if !is_less(heap[child], heap[at]) {
                break;
            }
            heap.swap(at, child);
            at = child;
        }
    }
}
