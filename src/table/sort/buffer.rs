//! The entries that are in memory, and their sort.

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::head_of;
use crate::base::codec::common_prefix;
use crate::base::prefetch::prefetch;

/// How many entries ahead of the one being read to prefetch.
const AHEAD: usize = 16;
/// Up to this many keys with one head are compared whole.
const FEW: usize = 8;
/// Fewer items than this are not worth a round of buckets.
const MIN_FOR_BUCKETS: usize = 512;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Item {
    /// Eight bytes of the key, from the depth that the sort has reached.
    head: u64,
    /// Where the key starts, counted back from the buffer's end. The value follows it.
    from_end: u32,
    key_len: u16,
    value_len: u16,
}

impl Item {
    #[inline(always)]
    fn key(self, bytes: &[u8]) -> &[u8] {
        &bytes[bytes.len() - self.from_end as usize..][..self.key_len.into()]
    }
}

/// One allocation, which the OS backs only as it is touched.
///
/// ```text
/// | items -> ... free ... <- keys and values |
/// ```
#[derive(Default)]
pub(super) struct Buffer {
    memory: Box<[Item]>,
    items: usize,
    bytes: usize,
}

impl Buffer {
    /// A buffer of at most `len` bytes. It is smaller if the allocator refuses that much.
    pub fn new(len: usize) -> Buffer {
        let mut sizes = std::iter::successors(Some(len.min(u32::MAX as usize)), |len| Some(len / 2));
        let memory = sizes.find_map(|len| <[Item]>::new_box_zeroed_with_elems(len / size_of::<Item>()).ok());
        Buffer { memory: memory.unwrap_or_default(), items: 0, bytes: 0 }
    }

    /// Moves to an allocation of `len` bytes. Returns false if that would be no larger.
    pub fn grow(&mut self, len: usize) -> bool {
        let mut larger = Buffer { items: self.items, bytes: self.bytes, ..Buffer::new(len) };
        if larger.memory.len() <= self.memory.len() {
            return false;
        }
        larger.memory[..self.items].copy_from_slice(&self.memory[..self.items]);
        let (from, to) = (self.memory.as_bytes(), larger.memory.as_mut_bytes());
        let start = to.len() - self.bytes;
        to[start..].copy_from_slice(&from[from.len() - self.bytes..]);
        *self = larger;
        true
    }

    pub fn clear(&mut self) {
        (self.items, self.bytes) = (0, 0);
    }

    /// Returns false if there is no room.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> bool {
        let (memory, bytes) = (self.memory.as_mut_bytes(), self.bytes + key.len() + value.len());
        if (self.items + 1) * size_of::<Item>() + bytes > memory.len() {
            return false;
        }
        let start = memory.len() - bytes;
        memory[start..][..key.len()].copy_from_slice(key);
        memory[start + key.len()..][..value.len()].copy_from_slice(value);
        let (key_len, value_len) = (key.len() as u16, value.len() as u16);
        self.memory[self.items] = Item { head: 0, from_end: bytes as u32, key_len, value_len };
        (self.items, self.bytes) = (self.items + 1, bytes);
        true
    }

    /// A key and its value. It is quickest to ask for them in order.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<(&[u8], &[u8])> {
        let (items, bytes) = (&self.memory[..self.items], self.memory.as_bytes());
        let entry = |item: &Item| {
            &bytes[bytes.len() - item.from_end as usize..][..usize::from(item.key_len) + usize::from(item.value_len)]
        };
        if let Some([first, .., last]) = items.get(index + AHEAD).map(entry) {
            prefetch(first);
            prefetch(last);
        }
        items.get(index).map(|item| entry(item).split_at(item.key_len.into()))
    }

    pub fn sort(&mut self) {
        let (items, rest) = self.memory.split_at_mut(self.items);
        sort_from(0, items, rest.as_bytes());
    }
}

/// Sorts keys that share their first `depth` bytes. Only those whose heads tie are looked at again.
fn sort_from(depth: usize, items: &mut [Item], bytes: &[u8]) {
    items.iter_mut().for_each(|item| item.head = head_of(&item.key(bytes)[depth..]));
    sort_by_head(items);
    let all = items.len();
    for ties in items.chunk_by_mut(|a, b| a.head == b.head).filter(|ties| ties.len() > 1) {
        if ties.len() <= FEW {
            ties.sort_unstable_by_key(|item| &item.key(bytes)[depth..]);
            continue;
        }
        // A key that ends within its head is a prefix of each longer one.
        let (are_all, mut depth) = (ties.len() == all, depth + 8);
        ties.sort_unstable_by_key(|item| usize::from(item.key_len).min(depth + 1));
        let ended = ties.partition_point(|item| usize::from(item.key_len) <= depth);
        let longer = &mut ties[ended..];
        if are_all {
            depth += shared_len(longer.iter().map(|item| &item.key(bytes)[depth..]));
        }
        sort_from(depth, longer, bytes);
    }
}

/// A radix sort in place, into 256 buckets that share out the range from the least head to the greatest.
fn sort_by_head(items: &mut [Item]) {
    if items.len() < MIN_FOR_BUCKETS || items.is_sorted_by_key(|item| item.head) {
        return items.sort_unstable_by_key(|item| item.head);
    }
    let (min, max) = items.iter().fold((u64::MAX, 0), |(min, max), item| (item.head.min(min), item.head.max(max)));
    let shift = (max - min).ilog2().saturating_sub(7);
    let bucket_of = |item: &Item| usize::from(((item.head - min) >> shift) as u8);
    let (mut starts, mut total) = ([0; 257], 0);
    items.iter().for_each(|item| starts[bucket_of(item)] += 1);
    starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    // Each swap puts one item in its bucket. The one that it displaces waits for the next sweep, so swaps overlap.
    let mut next = starts;
    while next[..256] != starts[1..] {
        for bucket in 0..256 {
            for at in next[bucket]..starts[bucket + 1] {
                let place = &mut next[bucket_of(&items[at])];
                items.swap(at, *place);
                *place += 1;
            }
        }
    }
    starts.windows(2).for_each(|bucket| sort_by_head(&mut items[bucket[0]..bucket[1]]));
}

/// The length of the prefix that all of `keys` share.
fn shared_len<'a>(keys: impl Iterator<Item = &'a [u8]>) -> usize {
    keys.reduce(|shared, key| &shared[..common_prefix(shared, key)]).map_or(0, <[u8]>::len)
}
