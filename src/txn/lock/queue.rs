//! The requests for one lock.

use smallvec::SmallVec;

use super::locker::Locker;
use super::mode::LockMode;
use crate::base::codec::KeyBuf;
use crate::base::ids::{TreeId, TrxId};
use crate::base::sync::Arc;

/// A key of a tree, whether or not the tree has it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct LockName {
    pub tree: TreeId,
    pub key: KeyBuf,
}

impl LockName {
    #[inline]
    pub fn new(tree: TreeId, key: &[u8]) -> LockName {
        LockName { tree, key: KeyBuf::from_slice(key) }
    }

    /// A whole table, by an id that no tree has.
    pub fn table(id: TreeId) -> LockName {
        LockName::new(id, &[])
    }

    /// What a transaction is taken to hold until it ends, so that others can wait for that.
    pub(super) fn end_of(trx: TrxId) -> LockName {
        LockName::new(TreeId::NONE, &trx.get().to_le_bytes())
    }
}

/// Why a lock is held, which decides when it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It was waited for, and goes unless the caller then finds that it needs it.
    Provisional,
    /// It stands for a write, and goes if that is undone.
    Write,
    /// It stays until the transaction ends.
    Kept,
}

pub(super) struct Request {
    pub owner: Arc<Locker>,
    pub mode: LockMode,
    pub purpose: Purpose,
    pub granted: bool,
}

impl Request {
    fn blocks(&self, owner: TrxId, mode: LockMode) -> bool {
        self.owner.id != owner && self.mode.conflicts_with(mode)
    }
}

/// The granted requests, and then the waiting ones in the order of arrival.
#[derive(Default)]
pub(super) struct Queue(pub SmallVec<[Request; 1]>);

impl Queue {
    pub fn granted_to(&mut self, owner: TrxId) -> impl Iterator<Item = &mut Request> {
        self.0.iter_mut().take_while(|request| request.granted).filter(move |request| request.owner.id == owner)
    }

    pub fn holds(&mut self, owner: TrxId, mode: LockMode) -> bool {
        self.granted_to(owner).any(|request| request.mode.covers(mode))
    }

    /// Like [`holds`](Self::holds), but a provisional grant does not count.
    pub fn holds_for_good(&mut self, owner: TrxId, mode: LockMode) -> bool {
        self.granted_to(owner).any(|request| request.purpose != Purpose::Provisional && request.mode.covers(mode))
    }

    pub fn add_granted(&mut self, owner: Arc<Locker>, mode: LockMode, purpose: Purpose) {
        self.0.insert(0, Request { owner, mode, purpose, granted: true });
    }

    /// Whether a new request would have to wait.
    pub fn would_block(&self, owner: TrxId, mode: LockMode) -> bool {
        self.0.iter().any(|request| request.blocks(owner, mode))
    }

    /// Whom a waiting request waits for. One that every holder blocks leaves out the earlier waiters, as they wait for
    /// nobody else, and so a long queue for a hot row is cheap to search.
    pub fn blockers(&mut self, owner: TrxId, mode: LockMode) -> Vec<Arc<Locker>> {
        let holders_suffice = mode == LockMode::Exclusive && self.granted_to(owner).next().is_none();
        let ahead =
            self.0.iter().take_while(|request| request.granted || !holders_suffice && request.owner.id != owner);
        ahead.filter(|request| request.blocks(owner, mode)).map(|request| request.owner.clone()).collect()
    }

    /// Grants the waiting requests that nothing before them blocks, and passes each one's owner to `granted`.
    pub fn grant(&mut self, mut granted: impl FnMut(&Locker)) {
        let holders = self.0.iter().take_while(|request| request.granted).count();
        let mut first_waiting = holders;
        for at in holders..self.0.len() {
            let Request { owner, mode, .. } = &self.0[at];
            if !self.0[..at].iter().any(|earlier| earlier.blocks(owner.id, *mode)) {
                granted(owner);
                self.0[at].granted = true;
                self.0[first_waiting..=at].rotate_right(1);
                first_waiting += 1;
            } else if *mode == LockMode::Exclusive {
                return;
            }
        }
    }
}
