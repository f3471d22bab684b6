//! The requests for one lock.

use smallvec::SmallVec;

use super::Locker;
use crate::base::codec::KeyBuf;
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::Arc;

/// A key of a tree, whether or not the tree has it. The empty key of a table's clustered tree stands for the table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct LockName {
    pub tree: TreeId,
    pub key: KeyBuf,
}

impl LockName {
    pub fn new(tree: TreeId, key: &[u8]) -> LockName {
        LockName { tree, key: KeyBuf::from_slice(key) }
    }
}

/// A later mode includes an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Shared,
    Exclusive,
}

pub(super) struct Request {
    pub owner: Arc<Locker>,
    pub mode: Mode,
    pub granted: bool,
    /// It stands for a write, or was made for one, rather than being asked for by a read.
    pub implicit: bool,
}

impl Request {
    fn blocks(&self, owner: TrxId, mode: Mode) -> bool {
        self.owner.id != owner && self.mode.max(mode) == Mode::Exclusive
    }
}

/// In the order of arrival, but that an implicit lock made explicit goes first.
#[derive(Default)]
pub(super) struct Queue(pub SmallVec<[Request; 1]>);

impl Queue {
    pub fn holds(&self, owner: TrxId, mode: Mode) -> bool {
        let mut granted = self.0.iter().take_while(|request| request.granted);
        granted.any(|request| request.owner.id == owner && request.mode >= mode)
    }

    /// Makes the locks that `owner` has outlast the undoing of its write.
    pub fn keep(&mut self, owner: TrxId) {
        let granted = self.0.iter_mut().take_while(|request| request.granted);
        granted.filter(|request| request.owner.id == owner).for_each(|request| request.implicit = false);
    }

    /// Whether a new request would have to wait.
    pub fn would_block(&self, owner: TrxId, mode: Mode) -> bool {
        self.0.iter().any(|request| !request.granted || request.blocks(owner, mode))
    }

    /// Whom a waiting request waits for. One that every holder blocks leaves out the earlier waiters, as they wait for
    /// nobody else, and so a long queue for a hot row is cheap to search.
    pub fn blockers(&self, owner: TrxId, mode: Mode) -> Vec<Arc<Locker>> {
        let holders_suffice = mode == Mode::Exclusive && !self.holds(owner, Mode::Shared);
        let ahead =
            self.0.iter().take_while(|request| request.granted || !holders_suffice && request.owner.id != owner);
        ahead.filter(|request| request.blocks(owner, mode)).map(|request| request.owner.clone()).collect()
    }

    /// Grants the waiting requests that nothing before them blocks, and passes each one's owner to `granted`.
    pub fn grant(&mut self, mut granted: impl FnMut(&Locker)) {
        let first_waiting = self.0.iter().take_while(|request| request.granted).count();
        for at in first_waiting..self.0.len() {
            let Request { owner, mode, .. } = &self.0[at];
            if self.0[..at].iter().any(|earlier| earlier.blocks(owner.id, *mode)) {
                return;
            }
            granted(owner);
            self.0[at].granted = true;
        }
    }
}
