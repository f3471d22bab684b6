//! Writing one key, in its leaf or in the buffer.

use super::Buffering;
use super::change::{Change, Kind, MAX_KEY, MAX_VALUE, Value};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::ids::PageNo;
use crate::base::switch::Switch;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::fence;
use crate::storage::btree::descent::Target;
use crate::storage::btree::leaf::Leaf;
use crate::storage::btree::{KeyRange, Tree};
use crate::storage::buffer::{Exclusive, Glance, Shared};
use crate::storage::mtr::Mtr;
use crate::storage::page::{CellBuf, Node};
use crate::storage::space::Need;
use crate::storage::store::{Room, Store};

/// What a writer can tell of a key without reading its leaf. A value need only serve every reader as well as the real one.
pub(crate) enum Guess {
    Unknown,
    Absent,
    Has(Vec<u8>),
    /// It may have this value, and the writer wants only to remove it if so.
    Perhaps(Vec<u8>),
}

/// A key, latched for writing.
pub(crate) struct Entry<'a, 'k> {
    tree: &'a Tree,
    key: &'k [u8],
    place: Place<'a, 'k>,
}

enum Place<'a, 'k> {
    Leaf(Leaf<'k, Exclusive<'a>>),
    Buffer(Box<Waiting<'a>>),
}

struct Waiting<'a> {
    buffering: &'a Buffering,
    name: KeyBuf,
    changes: Exclusive<'a>,
    value: Option<Value>,
    is_guess: bool,
    page: PageNo,
    /// The leaf, if that is in the pool and could not be merged.
    unmerged: Option<Leaf<'a, Exclusive<'a>>>,
}

/// The leaf of a key, for as long as its parent stays as it was.
struct Address<'a> {
    page: PageNo,
    parent: Option<Glance<'a>>,
}

impl Tree {
    /// Gets room for a mini-transaction, and latches `key`. The caller holds no latch and no room. If the key's leaf is
    /// not in the pool, a `guess` can spare reading it.
    #[inline]
    pub fn entry<'a, 'k: 'a>(
        &'a self,
        store: &'a Store,
        key: &'k [u8],
        guess: &dyn Fn() -> Guess,
    ) -> Result<(Room<'a>, Entry<'a, 'k>)> {
        let mut can_merge = true;
        loop {
            let (room, entry) = (store.room()?, |place| Entry { tree: self, key, place });
            let Some(buffering) = self.buffering.get() else {
                return Ok((room, entry(Place::Leaf(self.leaf(store, key)?))));
            };
            if buffering.is_open(store, key)
                && let Some(waiting) = self.wait_in(buffering, store, key, guess)?
            {
                return Ok((room, entry(Place::Buffer(waiting))));
            }
            let leaf = self.leaf::<Exclusive<'_>>(store, key)?;
            if self.is_merged(buffering, store, leaf.guard())? {
                return Ok((room, entry(Place::Leaf(leaf))));
            }
            if !can_merge {
                return Ok((room, entry(buffering.beside(store, key, leaf)?)));
            }
            drop((leaf, room));
            can_merge = self.merge_on_access(buffering, store, Target::At(key));
        }
    }

    /// Latches the key's place in the buffer, if its leaf is not in the pool and need not be.
    fn wait_in<'a>(
        &'a self,
        buffering: &'a Buffering,
        store: &'a Store,
        key: &[u8],
        guess: &dyn Fn() -> Guess,
    ) -> Result<Option<Box<Waiting<'a>>>> {
        let is_absent = |page| store.pool.peek(&self.space.map, page).is_none();
        let Some(Address { page, parent }) = self.address(buffering, store, key)?.filter(|at| is_absent(at.page))
        else {
            return Ok(None);
        };
        if buffering.buffer.switch == Switch::Auto && !buffering.payoff.admits() {
            return Ok(None);
        }
        let (guess, name) = (guess(), buffering.name(key));
        let (changes, change) = buffering.latch(store, &name)?;
        fence(SeqCst); // Either this sees the leaf come in, or whoever then looks for its changes sees this latch.
        if !is_absent(page) || !parent.map_or_else(|| buffering.has_one_leaf.load(SeqCst), |parent| parent.is_valid()) {
            return Ok(None);
        }
        let (value, is_guess) = match (change, guess) {
            (Some(change), _) if change.kind != Kind::RemoveIf => (change.over(None).map(Value::from), false),
            (_, Guess::Absent) => (None, true),
            (_, Guess::Has(value)) | (None, Guess::Perhaps(value)) => (Some(value[..].into()), true),
            _ => return Ok(None),
        };
        Ok(Some(Box::new(Waiting { buffering, name, changes, value, is_guess, page, unmerged: None })))
    }

    /// Finds the leaf of `key` without reading it, unless that takes reading a root which turns out to be the leaf.
    fn address<'a>(&self, buffering: &Buffering, store: &'a Store, key: &[u8]) -> Result<Option<Address<'a>>> {
        if buffering.has_one_leaf.load(SeqCst) {
            return Ok(Some(Address { page: self.root, parent: None }));
        }
        let parent = self.descend(store, Target::At(key), 1)?;
        let node = Node(parent.node.page());
        parent.node.touch();
        let page = node.child(Target::At(key).child_in(node));
        Ok((parent.level == 1).then_some(Address { page, parent: Some(parent.node) }))
    }
}

impl Buffering {
    /// A leaf that is read into a free frame pushes nothing out, and is likely to stay.
    #[inline]
    fn is_open(&self, store: &Store, key: &[u8]) -> bool {
        let is_wanted = match self.buffer.switch {
            Switch::Auto => !store.pool.has_free_frames(),
            switch => switch == Switch::On,
        };
        is_wanted && key.len() <= MAX_KEY
    }

    fn latch<'a>(&self, store: &'a Store, name: &[u8]) -> Result<(Exclusive<'a>, Option<Change>)> {
        let (tree, mut stored) = (&self.buffer.tree, CellBuf::default());
        let leaf = tree.leaf::<Exclusive<'_>>(store, name)?;
        let change = leaf.value(&mut stored).then(|| Change::decode(&stored)).transpose();
        let change = change.map_err(|damage| tree.corrupt(store, leaf.page(), damage))?;
        Ok((leaf.into_guard(), change))
    }

    /// The place of a key whose leaf cannot be merged: the buffer if a change waits there, and otherwise the leaf.
    #[cold]
    fn beside<'a, 'k: 'a>(
        &'a self,
        store: &'a Store,
        key: &[u8],
        leaf: Leaf<'k, Exclusive<'a>>,
    ) -> Result<Place<'a, 'k>> {
        let (name, mut old) = (self.name(key), CellBuf::default());
        let (changes, Some(change)) = self.latch(store, &name)? else { return Ok(Place::Leaf(leaf)) };
        let value = change.over(leaf.value(&mut old).then_some(&old)).map(Value::from);
        let (page, unmerged) = (leaf.page(), Some(leaf));
        Ok(Place::Buffer(Box::new(Waiting { buffering: self, name, changes, value, is_guess: false, page, unmerged })))
    }
}

impl<'a> Entry<'a, '_> {
    /// The key's leaf, read or not.
    #[inline]
    pub fn page(&self) -> PageNo {
        match &self.place {
            Place::Leaf(leaf) => leaf.page(),
            Place::Buffer(waiting) => waiting.page,
        }
    }

    /// Copies the key's value, if it has one.
    #[inline]
    pub fn value(&self, out: &mut CellBuf) -> bool {
        match &self.place {
            Place::Leaf(leaf) => leaf.value(out),
            Place::Buffer(waiting) => waiting.value.as_ref().map(|value| out.set(value)).is_some(),
        }
    }

    /// Must come before the key is made live, and before looking for locks on its gap.
    #[inline]
    pub fn revive(&self) {
        self.tree.dead_runs.cut(self.key, || match &self.place {
            Place::Leaf(leaf) => KeyRange::of(Node(leaf.guard())),
            Place::Buffer(_) => KeyRange::only(self.key),
        });
    }

    /// Whether the key can take a value of `len` bytes, or with none, be removed. If not, call
    /// [`make_room`](Self::make_room).
    #[inline]
    pub fn fits(&self, len: Option<usize>) -> bool {
        match &self.place {
            Place::Leaf(leaf) => len.is_none_or(|len| leaf.fits(len)),
            Place::Buffer(waiting) => {
                waiting.change_len(len).is_some_and(|len| Leaf::new(&*waiting.changes, &waiting.name).fits(len))
            }
        }
    }

    /// Lets go of everything, and makes a value more likely to fit at the next try.
    #[cold]
    pub fn make_room(self, room: Room<'a>, len: Option<usize>, need: Need) -> Result<()> {
        let (Entry { tree, key, place }, store) = (self, room.store);
        let Place::Buffer(waiting) = place else {
            drop((place, room));
            return tree.split(store, key, len.unwrap_or(0), need);
        };
        let (len, node, mut ends) = (waiting.change_len(len), Node(&waiting.changes), [KeyBuf::new(), KeyBuf::new()]);
        node.key(0, &mut ends[0]);
        node.key(node.count().saturating_sub(1), &mut ends[1]);
        let Waiting { buffering, name, changes, page, unmerged, .. } = *waiting;
        let is_stuck = unmerged.is_some();
        drop((changes, unmerged, room));
        let len = len.ok_or_else(|| tree.corrupt(store, page, Malformed("an entry is too long for its index")))?;
        if is_stuck {
            return buffering.buffer.split(store, &name, len, need);
        }
        let is_for_leaf = |name: &KeyBuf| {
            let address = name.strip_prefix(&buffering.prefix[..]).map(|key| tree.address(buffering, store, key));
            matches!(address, Some(Ok(Some(at))) if at.page == page)
        };
        // A page of changes is worth a read. Once the leaf is in the pool, the next try goes there.
        if ends.iter().all(is_for_leaf) || !buffering.buffer.make_room(store, &name, len) {
            tree.leaf::<Shared<'_>>(store, key)?;
        }
        Ok(())
    }

    /// Gives the key a value that [`fits`](Self::fits). `old` is the value that it has, if any.
    #[inline]
    pub fn put(self, mtr: &mut Mtr<'a>, old: &[u8], value: &[u8]) {
        match self.place {
            Place::Leaf(leaf) => leaf.put(mtr, old, value),
            Place::Buffer(waiting) => waiting.write(mtr, Kind::Put, value),
        }
    }

    /// Removes the key, if that [`fits`](Self::fits). Returns whether the caller should then try [`Tree::merge`].
    #[must_use]
    pub fn remove(self, mtr: &mut Mtr<'a>) -> bool {
        match self.place {
            Place::Leaf(leaf) => leaf.remove(mtr),
            Place::Buffer(mut waiting) => {
                let kind = if waiting.is_guess { Kind::RemoveIf } else { Kind::Remove };
                if let Some(value) = waiting.value.take() {
                    waiting.write(mtr, kind, &value);
                }
                false
            }
        }
    }
}

impl<'a> Waiting<'a> {
    /// Nothing for a value that only damage could have made.
    fn change_len(&self, value_len: Option<usize>) -> Option<usize> {
        let len = value_len.or(self.value.as_ref().map(Value::len)).unwrap_or(0);
        (len <= MAX_VALUE).then_some(1 + len)
    }

    fn write(self, mtr: &mut Mtr<'a>, kind: Kind, value: &[u8]) {
        let (leaf, mut old) = (Leaf::new(self.changes, &self.name), CellBuf::default());
        leaf.value(&mut old);
        leaf.put(mtr, &old, &Change::encode(kind, value));
        self.buffering.buffer.counters.buffered.fetch_add(1, Relaxed);
        self.buffering.buffer.merger.poke();
    }
}
