//! The list of the pool's pages, from which the next run warms its own.
//!
//! After the file's header come pairs of numbers: the checksum of the pairs that follow, and zero; how many pages there
//! are, and how many of the first were worth keeping; and then each page's tablespace and number. The list is a hint: it
//! is never synced, and one that cannot be read counts as empty.

use zerocopy::little_endian::U32;
use zerocopy::{FromZeros, IntoBytes};

use super::pool::Pool;
use crate::base::error::Result;
use crate::base::ids::{PageId, PageNo, SpaceId};
use crate::base::sync::{AtomicU64, Ordering::Relaxed, Signal};
use crate::storage::file::{Directory, FileName, HEADER_BLOCK};
use crate::storage::page::Node;

/// Fewer pages than this are quickly read again.
const WORTH_LISTING: usize = 256;

type Pair = [U32; 2];

/// Says when enough pages have come in for the list to be written again. That takes no clock, and so no waking.
pub(crate) struct Turnover {
    loads_left: AtomicU64,
    pub is_due: Signal,
}

impl Default for Turnover {
    fn default() -> Turnover {
        Turnover { loads_left: (WORTH_LISTING as u64).into(), is_due: Signal::default() }
    }
}

impl Turnover {
    pub(super) fn count_load(&self) {
        if self.loads_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
            self.is_due.poke();
        }
    }

    pub fn has_outdated_list(&self) -> bool {
        self.loads_left.load(Relaxed) == 0
    }
}

/// The pages that an earlier run had in its pool, each with whether it was worth keeping there.
pub(crate) type HotPages = foldhash::HashMap<PageId, bool>;

impl Pool {
    pub fn save_hot_pages(&self, dir: &Directory) -> Result<()> {
        self.health.writable()?;
        let (frames, young) = {
            let lru = self.lru.lock();
            (lru.youngest_first(), lru.young_len())
        };
        self.turnover.loads_left.store((frames.len() / 2).max(WORTH_LISTING) as u64, Relaxed);
        if frames.len() < WORTH_LISTING.min(self.frames() / 2) {
            return Ok(());
        }
        // Inner nodes come first, since no leaf is loaded without them.
        let [mut inner, mut hot, mut cold] = [const { Vec::new() }; 3];
        for (place, frame) in frames.into_iter().map(|number| self.arena.frame(number)).enumerate() {
            let PageId { space, page } = frame.key().id();
            let class = match Node(&frame.page).level() {
                1.. => &mut inner,
                0 if place < young || frame.heat.is_warm() => &mut hot,
                0 => &mut cold,
            };
            class.push([space.0, page.0].map(U32::new));
        }
        let kept = inner.len() + hot.len();
        let mut list =
            [vec![Pair::default(), [kept + cold.len(), kept].map(|n| U32::new(n as u32))], inner, hot, cold].concat();
        list[0][0] = crc32fast::hash(list[1..].as_bytes()).into();
        let file = dir.open_file(FileName::HotPages).or_else(|_| dir.create(FileName::HotPages))?;
        file.write(list.as_bytes(), HEADER_BLOCK)?;
        file.truncate(HEADER_BLOCK + list.as_bytes().len() as u64)
    }

    /// As many of the listed pages as the pool has frames.
    pub fn saved_hot_pages(&self, dir: &Directory) -> Option<HotPages> {
        let (file, mut head) = (dir.open_file(FileName::HotPages).ok()?, [Pair::default(); 2]);
        file.read(head.as_mut_bytes(), HEADER_BLOCK).ok()?;
        let [[checksum, _], [count, kept]] = head.map(|pair| pair.map(|number| number.get() as usize));
        let mut list = Pair::new_vec_zeroed(2 + count.min(file.size().ok()? as usize / size_of::<Pair>())).ok()?;
        file.read(list.as_mut_bytes(), HEADER_BLOCK).ok()?;
        let id = |[space, page]: Pair| PageId { space: SpaceId(space.get()), page: PageNo(page.get()) };
        let pages = list[2..].iter().take(self.frames()).enumerate().map(|(place, &pair)| (id(pair), place < kept));
        (crc32fast::hash(list[1..].as_bytes()) as usize == checksum).then(|| pages.collect())
    }
}
