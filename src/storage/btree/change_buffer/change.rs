//! One waiting change: its kind, and then a value.

use smallvec::SmallVec;

use crate::base::codec::Malformed;

/// Longer keys are written directly, since few of them would fit the buffer.
pub(super) const MAX_KEY: usize = 512;
/// No tree that it serves has a longer value.
pub(super) const MAX_VALUE: usize = 8;

pub(super) type Value = SmallVec<[u8; 1 + MAX_VALUE]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Put = 1,
    /// Its value only keeps the length of the change that it replaced, so that replacing needs no room.
    Remove = 2,
    /// Removes the key if it has this value.
    RemoveIf = 3,
}

pub(super) struct Change {
    pub kind: Kind,
    pub value: Value,
}

impl Change {
    pub fn encode(kind: Kind, value: &[u8]) -> Value {
        assert!(value.len() <= MAX_VALUE);
        [kind as u8].iter().chain(value).copied().collect()
    }

    pub fn decode(stored: &[u8]) -> Result<Change, Malformed> {
        let decoded = stored.split_first().filter(|(_, value)| value.len() <= MAX_VALUE).and_then(|(&kind, value)| {
            let kind = [Kind::Put, Kind::Remove, Kind::RemoveIf].into_iter().find(|&known| known as u8 == kind)?;
            Some(Change { kind, value: value.into() })
        });
        decoded.ok_or(Malformed("a buffered change is of no known kind"))
    }

    /// What a key holds after the change, given what its leaf has.
    pub fn over<'v>(&'v self, old: Option<&'v [u8]>) -> Option<&'v [u8]> {
        match self.kind {
            Kind::Put => Some(&self.value),
            Kind::Remove => None,
            Kind::RemoveIf => old.filter(|&old| *old != *self.value),
        }
    }
}
