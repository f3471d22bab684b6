//! Moving a leaf's changes from the buffer into it.

use super::Buffering;
use super::change::{Change, MAX_KEY};
use crate::base::codec::{KeyBuf, Malformed};
use crate::base::error::Result;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::fence;
use crate::storage::btree::descent::Target;
use crate::storage::btree::merge::is_sparse;
use crate::storage::btree::{Cursor, Direction, KeyRange, Tree, leaf};
use crate::storage::buffer::{Exclusive, Guard};
use crate::storage::mtr::{Editor, Mtr};
use crate::storage::page::{CellBuf, Node, PageOp};
use crate::storage::space::Need;
use crate::storage::store::{Room, Store};

/// Keeps the record of one round well within the largest that the log takes.
const BYTES_PER_ROUND: usize = 8192;
const ASTRAY: Malformed = Malformed("the node's keys do not match its parent's");

/// A change, and the key in its tree.
pub(super) type Keyed = (KeyBuf, Change);

impl Tree {
    /// Whether a latched leaf has no changes waiting. The caller has been admitted.
    #[inline]
    pub(super) fn is_merged<'a>(&self, buffering: &Buffering, store: &Store, leaf: &impl Guard<'a>) -> Result<bool> {
        Ok(leaf.mark().is_set() || self.first_waiting(buffering, store, leaf)?.is_none())
    }

    /// The buffer's name for the first change to a latched leaf. If there is none, the leaf is marked as merged.
    fn first_waiting<'a>(&self, buffering: &Buffering, store: &Store, leaf: &impl Guard<'a>) -> Result<Option<KeyBuf>> {
        let (mut cursor, mut name) = (Cursor::new(KeyRange::default(), Direction::Forward), KeyBuf::new());
        cursor.reset(buffering.names(&KeyRange::of(Node(leaf))), Direction::Forward, Some(1));
        fence(SeqCst); // A writer that did not see the leaf come in still has the buffer latched, or has written.
        if cursor.advance(store, &buffering.buffer.tree)? {
            cursor.key(&mut name);
            return Ok(Some(name));
        }
        (leaf.id().page == self.root).then(|| buffering.has_one_leaf.store(true, SeqCst));
        leaf.mark().set();
        Ok(None)
    }

    /// Merges a leaf that is about to be used, and returns whether that could be done. Any damage that stood in the
    /// way is left for the use to meet.
    #[cold]
    pub(super) fn merge_on_access(&self, buffering: &Buffering, store: &Store, target: Target<'_>) -> bool {
        // Whoever has frozen the store may be this very reader.
        !store.is_frozen() && matches!(self.merge_changes(buffering, store, target, true), Ok(Some(_)))
    }

    /// Merges the leaf that holds `target`, and returns its keys, unless the tree has been dropped. The caller holds no
    /// latch and no room.
    pub(super) fn merge_changes(
        &self,
        buffering: &Buffering,
        store: &Store,
        target: Target<'_>,
        on_access: bool,
    ) -> Result<Option<KeyRange>> {
        let (is_retired, mut merged) = (buffering.is_retired.read(), 0);
        if *is_retired {
            return Ok(None);
        }
        loop {
            let room = store.room()?;
            let leaf: Exclusive<'_> = self.latch_in_passing(store, target, 0)?;
            let first = if leaf.mark().is_set() { None } else { self.first_waiting(buffering, store, &leaf)? };
            if let Some(first) = first {
                merged += self.merge_round(buffering, room, leaf, &first)?;
                continue;
            }
            if merged > 0 {
                buffering.buffer.counters.merges.fetch_add(1, Relaxed);
                buffering.payoff.note_merge(merged as u32, on_access);
            }
            return match (KeyRange::of(Node(&leaf)), target) {
                // The key's change would stay, and whoever waits for it to go would try for ever.
                (keys, Target::At(key)) if !keys.contains(key) => Err(self.corrupt(store, leaf.id().page, ASTRAY)),
                (keys, _) => Ok(Some(keys)),
            };
        }
    }

    /// Moves some changes from the buffer's leaf that has `first`, and returns how many. Then it sees to the shape of
    /// both trees.
    fn merge_round<'a>(
        &self,
        buffering: &Buffering,
        room: Room<'a>,
        leaf: Exclusive<'a>,
        first: &[u8],
    ) -> Result<usize> {
        let (store, buffer, page) = (room.store, &buffering.buffer, leaf.id().page);
        let source: Exclusive<'_> = buffer.tree.latch(store, Target::At(first), 0)?;
        let start = Node(&source).lower_bound(first);
        let changes = buffering.read_round(Node(&source), start, &KeyRange::of(Node(&leaf)));
        let changes = changes.map_err(|damage| buffer.tree.corrupt(store, source.id().page, damage))?;

        let mut mtr = Mtr::start(room);
        let mut editor = mtr.edit(leaf);
        let (before, done) = (editor.node().count(), changes.iter().take_while(|its| apply(&mut editor, its)).count());
        let has_thinned = editor.node().count() < before && is_sparse(editor.node().used_words());
        let is_crowded = |(key, _): &&Keyed| editor.node().is_editable(editor.node().search(key).ok());
        let crowded = changes.get(done).filter(is_crowded);
        let mut editor = mtr.edit(source);
        (start..start + done).rev().for_each(|slot| _ = editor.apply(PageOp::Remove { slot }));
        let has_emptied = is_sparse(2 * editor.node().used_words()); // The rest is about to go too.
        mtr.commit();

        buffer.counters.merged.fetch_add(done as u64, Relaxed);
        if has_emptied {
            buffer.tree.merge(store, first).and_then(|()| buffer.count_pages(store))?;
        }
        match crowded {
            Some((key, change)) => self.split(store, key, change.value.len(), Need::Ordinary)?,
            None if done < changes.len() => return Err(self.corrupt(store, page, leaf::MISCOUNTED)),
            None if has_thinned => self.merge(store, &changes[0].0)?,
            None => {}
        }
        Ok(done)
    }
}

impl Buffering {
    /// The changes to `keys` in one of the buffer's leaves, from slot `start`, which must hold one.
    fn read_round(&self, source: Node<'_>, start: usize, keys: &KeyRange) -> Result<Vec<Keyed>, Malformed> {
        let (mut changes, mut bytes, mut name, mut stored) = (Vec::new(), 0, KeyBuf::new(), CellBuf::default());
        for slot in start..source.count() {
            source.key(slot, &mut name);
            if bytes > BYTES_PER_ROUND || !name.strip_prefix(&self.prefix[..]).is_some_and(|key| keys.contains(key)) {
                break;
            }
            source.value(slot, &mut stored);
            changes.push(self.decode(&name, &stored)?);
            bytes += name.len() + 2 * stored.len();
        }
        if changes.is_empty() { Err(Malformed("keys are out of order")) } else { Ok(changes) }
    }

    pub(super) fn decode(&self, name: &[u8], stored: &[u8]) -> Result<Keyed, Malformed> {
        let key = name.strip_prefix(&self.prefix[..]).filter(|key| key.len() <= MAX_KEY);
        Ok((key.ok_or(Malformed("a buffered change has an impossible key"))?.into(), Change::decode(stored)?))
    }
}

/// Returns false, and changes nothing, if the leaf has no room or is damaged.
fn apply(leaf: &mut Editor<'_, '_>, (key, change): &Keyed) -> bool {
    let (node, mut old) = (leaf.node(), CellBuf::default());
    let slot = node.search(key);
    let new = change.over(slot.map(|slot| node.value(slot, &mut old)).is_ok().then_some(&old));
    if !node.is_editable(slot.ok()) || new.is_some_and(|new| !node.has_room(key.len(), new.len(), slot.ok())) {
        return false;
    }
    match (new, slot) {
        (Some(new), _) => leaf::put(leaf, slot, key, &old, new),
        (None, Ok(slot)) => _ = leaf.apply(PageOp::Remove { slot }),
        (None, Err(_)) => {}
    }
    true
}
