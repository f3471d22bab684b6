//! The undo tablespace: its slots, and reading and freeing them from the head.

use super::log::UndoLog;
use super::page::{self, END, FIRST_RECORD, NEXT, PREVIOUS, SlotNo};
use super::record::{BLOB_FREED, KIND_OFFSET, Record};
use crate::base::codec::{Decoder, Malformed};
use crate::base::error::{Error, Result};
use crate::base::ids::{PageNo, SpaceId, TreeId, TrxId};
use crate::base::limits::MAX_WRITING_TRANSACTIONS;
use crate::base::step::Step;
use crate::base::sync::{
    Arc, AtomicBool, AtomicU64, AtomicUsize, CachePadded, Mutex, Ordering::Relaxed, Ordering::SeqCst, thread_number,
};
use crate::storage::buffer::{Exclusive, Guard, Shared};
use crate::storage::mtr::Mtr;
use crate::storage::page::Kind;
use crate::storage::space::{Extent, Need, Space};
use crate::storage::store::Store;
use crate::txn::stamp::UndoPtr;

const STRIPES: usize = 16;
/// The start of the file, where a slot may always end.
const NEAR_PAGES: u64 = 64;

pub(crate) struct Undo {
    pub space: Arc<Space>,
    extent: Extent,
    /// The slots that no transaction has. A thread gets back the one that it last used, which is in its cache.
    idle: [CachePadded<Mutex<Vec<UndoLog>>>; STRIPES],
    /// How many slots exist. It rises only under `creating`.
    count: AtomicUsize,
    creating: Mutex<()>,
    /// For each slot, whether it may have records that purge has not seen.
    unpurged: Box<[AtomicBool]>,
    /// Pages that this run has added to slots, less those that it has freed.
    pub(super) growth: AtomicU64,
    /// How often writers have helped with purge.
    helped: AtomicUsize,
}

/// A place in a slot, for one who reads it from the head.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    slot: SlotNo,
    /// How many of the slot's pages have come before, in this run.
    passed: u64,
    pub at: UndoPtr,
}

impl Position {
    /// The later of two places in one slot.
    pub fn max(self, other: Position) -> Position {
        std::cmp::max_by_key(self, other, |position| (position.passed, position.at.offset))
    }

    fn on_to(self, page: PageNo) -> Position {
        Position { slot: self.slot, passed: self.passed + 1, at: UndoPtr { page, offset: FIRST_RECORD } }
    }
}

impl Undo {
    pub fn create(store: &Store, id: SpaceId) -> Result<Undo> {
        let (space, extent) = (Space::create(store, id)?, Extent::default());
        for page in page::directory_pages() {
            let room = store.room()?;
            let allocation = space.allocate(&room, &extent, Need::Ordinary)?;
            assert_eq!(allocation.page(), page);
            let mut mtr = Mtr::start(room);
            allocation.take_as(&mut mtr, Kind::UndoSlots, TreeId::NONE);
            mtr.commit();
        }
        Undo::open(store, id).map(|(undo, _)| undo)
    }

    /// Also returns the logs of the transactions that an earlier run left unfinished.
    pub fn open(store: &Store, id: SpaceId) -> Result<(Undo, Vec<(TrxId, UndoLog)>)> {
        let undo = Undo {
            space: Space::open(store, id),
            extent: Extent::default(),
            idle: Default::default(),
            count: 0.into(),
            creating: Mutex::new(()),
            unpurged: (0..MAX_WRITING_TRANSACTIONS).map(|_| true.into()).collect(),
            growth: 0.into(),
            helped: 0.into(),
        };
        let (mut unfinished, mut bytes) = (Vec::new(), Vec::new());
        for slot in (0..MAX_WRITING_TRANSACTIONS).map(SlotNo) {
            let Some(tail) = PageNo::link(undo.directory::<Shared<'_>>(store, slot)?.get(slot.tail())) else { break };
            let mut log = UndoLog::resume(slot, tail, page::end_of(&*undo.page::<Shared<'_>>(store, tail)?));
            undo.count.fetch_add(1, SeqCst);
            match log.last_record(store, &undo, &mut bytes)? {
                Some((Record::Change { trx, .. }, _)) => unfinished.push((trx, log)),
                _ => undo.put_back(log),
            }
        }
        Ok((undo, unfinished))
    }

    pub(super) fn directory<'a, G: Guard<'a>>(&self, store: &'a Store, slot: SlotNo) -> Result<G> {
        self.space.latch(store, slot.directory_page(), Kind::UndoSlots, TreeId::NONE)
    }

    #[inline]
    pub(super) fn page<'a, G: Guard<'a>>(&self, store: &'a Store, page: PageNo) -> Result<G> {
        self.space.latch(store, page, Kind::Undo, TreeId::NONE)
    }

    #[inline]
    pub fn take(&self, store: &Store, need: Need) -> Result<UndoLog> {
        let own = thread_number();
        let idle = (0..STRIPES).find_map(|i| self.idle[(own + i) % STRIPES].lock().pop());
        idle.map_or_else(|| self.create_slot(store, need), Ok)
    }

    #[inline]
    pub fn put_back(&self, log: UndoLog) {
        self.note_unpurged(log.slot.0);
        self.idle[thread_number() % STRIPES].lock().push(UndoLog::resume(log.slot, log.end().page, log.end().offset));
    }

    #[cold]
    fn create_slot(&self, store: &Store, need: Need) -> Result<UndoLog> {
        let _creating = self.creating.lock();
        let slot = SlotNo(self.count.load(SeqCst));
        if slot.0 == MAX_WRITING_TRANSACTIONS {
            let limit = MAX_WRITING_TRANSACTIONS as u64;
            return Err(Error::Limit { what: "the number of writing transactions".into(), size: limit + 1, limit });
        }
        let page = self.add_page(store, slot, None, need)?;
        self.count.fetch_add(1, SeqCst);
        Ok(UndoLog::resume(slot, page, FIRST_RECORD))
    }

    /// Gives a slot a new, empty tail.
    pub(super) fn add_page(&self, store: &Store, slot: SlotNo, tail: Option<PageNo>, need: Need) -> Result<PageNo> {
        let room = store.room()?;
        let directory = self.directory(store, slot)?;
        let old_tail = tail.map(|tail| self.page::<Exclusive<'_>>(store, tail)).transpose()?;
        let allocation = self.space.allocate(&room, &self.extent, need)?;
        let new = allocation.page();
        let mut mtr = Mtr::start(room);
        if let Some(old_tail) = old_tail {
            mtr.edit(directory).set(slot.tail(), new.0);
            mtr.edit(old_tail).set(NEXT, new.0);
            self.growth.fetch_add(1, Relaxed);
        } else {
            mtr.edit(directory).set(slot.head(), new.0).set(slot.tail(), new.0);
        }
        let previous = tail.map_or(0, |tail| tail.0);
        allocation.take_as(&mut mtr, Kind::Undo, TreeId::NONE).set(PREVIOUS, previous).set(END, FIRST_RECORD);
        mtr.commit();
        Ok(new)
    }

    /// If the file is mostly free, gives an idle slot that ends far out in it a new tail nearer its start. Purge then
    /// frees the old one, and the file can be cut.
    pub fn draw_in(&self, store: &Store) -> Result<Step> {
        if self.space.length(store)? <= NEAR_PAGES {
            return Ok(Step::Idle);
        }
        let near = NEAR_PAGES + 2 * self.space.count_pages(store)?.of(TreeId::NONE);
        let is_far = |log: &mut UndoLog| u64::from(log.end().page.0) > near;
        let Some(mut log) = self.idle.iter().find_map(|idle| idle.lock().extract_if(.., is_far).next()) else {
            return Ok(Step::Idle);
        };
        self.space.start_over(&self.extent);
        // An empty tail goes first: readers of a slot do not look past an empty page in its middle.
        let trimmed = log.last_record(store, self, &mut Vec::new()).map(drop);
        let extended = trimmed.and_then(|()| log.extend(store, self, Need::Ordinary));
        self.put_back(log);
        extended.map(|()| Step::Progress)
    }

    pub(super) fn note_page_freed(&self) {
        let _ = self.growth.fetch_update(Relaxed, Relaxed, |pages| pages.checked_sub(1));
    }

    /// About how many pages await purge.
    pub fn backlog(&self) -> u64 {
        self.growth.load(Relaxed)
    }

    /// Where a writer that helps with purge is to start among the slots.
    pub fn next_to_help(&self) -> usize {
        self.helped.fetch_add(1, Relaxed) % MAX_WRITING_TRANSACTIONS
    }

    /// Copies the record at `at` into `bytes`, and reads it.
    pub fn read<'b>(&self, store: &Store, at: UndoPtr, bytes: &'b mut Vec<u8>) -> Result<Record<'b>> {
        let page: Shared<'_> = self.page(store, at.page)?;
        page::copy(&page, at.offset, at.offset.saturating_add(page::len_from(&page, at.offset)), bytes);
        Record::decode(&mut Decoder(bytes)).map_err(|damage| self.corrupt(store, at, damage))
    }

    #[cold]
    pub fn corrupt(&self, store: &Store, at: UndoPtr, damage: Malformed) -> Error {
        self.space.corrupt(store, at.page, damage)
    }

    pub fn slot_count(&self) -> usize {
        self.count.load(SeqCst)
    }

    /// The pages that belong to no slot.
    pub fn directory_pages(&self) -> impl Iterator<Item = PageNo> + use<> {
        page::directory_pages()
    }

    #[inline]
    pub fn note_unpurged(&self, slot: usize) {
        // Purge clears it before it latches the slot's page, so finding it set is as good as setting it.
        if !self.unpurged[slot].load(SeqCst) {
            self.unpurged[slot].store(true, SeqCst);
        }
    }

    /// Returns whether a slot may have records that purge has not seen, and takes it that purge now will.
    pub fn take_unpurged(&self, slot: usize) -> bool {
        self.unpurged[slot].load(SeqCst) && self.unpurged[slot].swap(false, SeqCst)
    }

    pub fn head(&self, store: &Store, slot: usize) -> Result<Position> {
        let slot = SlotNo(slot);
        let page = PageNo(self.directory::<Shared<'_>>(store, slot)?.get(slot.head()));
        Ok(Position { slot, passed: 0, at: UndoPtr { page, offset: FIRST_RECORD } })
    }

    /// Replaces `bytes` with the records from `from` to the end of its page, and returns where the next page's start.
    pub fn copy_rest(&self, store: &Store, from: Position, bytes: &mut Vec<u8>) -> Result<Option<Position>> {
        let page: Shared<'_> = self.page(store, from.at.page)?;
        page::copy(&page, from.at.offset, u16::MAX, bytes);
        Ok(PageNo::link(page.get(NEXT)).map(|page| from.on_to(page)))
    }

    /// Like [`copy_rest`](Self::copy_rest), but goes on to the next page if `from` is at the end of its own. Returns
    /// where the records start. A rollback can take that place away again, unless the first is of a commit.
    pub fn copy_next(&self, store: &Store, from: Position, bytes: &mut Vec<u8>) -> Result<Position> {
        let _permit = store.permit();
        let page: Shared<'_> = self.page(store, from.at.page)?;
        page::copy(&page, from.at.offset, u16::MAX, bytes);
        match PageNo::link(page.get(NEXT)).filter(|&next| bytes.is_empty() && next != from.at.page) {
            Some(next) => self.copy_rest(store, from.on_to(next), bytes).map(|_| from.on_to(next)),
            None => Ok(from),
        }
    }

    /// Frees a slot's head page if `from` is its end and another page follows, and returns where to go on.
    pub fn free_head(&self, store: &Store, from: Position) -> Result<Position> {
        let room = store.room()?;
        let directory = self.directory(store, from.slot)?;
        let head: Exclusive<'_> = self.page(store, from.at.page)?;
        // A rollback may have taken the next page away, and its slot may then have added to this one.
        let Some(next) = PageNo::link(head.get(NEXT)).filter(|_| page::end_of(&head) == from.at.offset) else {
            return Ok(from);
        };
        let release = self.space.release(&room, from.at.page)?;
        let mut mtr = Mtr::start(room);
        mtr.edit(directory).set(from.slot.head(), next.0);
        mtr.edit(head).retire();
        release.apply(&mut mtr);
        mtr.commit();
        self.note_page_freed();
        Ok(from.on_to(next))
    }

    /// Latches a record of a retired long value. The result marks the value as freed.
    pub fn latch_retired<'a>(&self, store: &'a Store, at: UndoPtr) -> Result<impl FnOnce(&mut Mtr<'a>) + use<'a>> {
        let page: Exclusive<'a> = self.page(store, at.page)?;
        Ok(move |mtr: &mut Mtr<'a>| {
            mtr.edit(page).write(usize::from(at.offset) + KIND_OFFSET, &[BLOB_FREED]);
        })
    }
}
