//! Keys and values that sit on the edges of the node format.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::noise;
use crate::base::limits::MAX_KEY_BYTES;
use crate::storage::page::MAX_CELL;

pub fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, max_shrink_iters: 200, ..Default::default() }
}

/// A key, in a form that is short to print.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// How much it shares with other keys.
    pub stem: usize,
    /// It has `suffix` more bytes, which are zeros but for these at the front, and `last`.
    front: [u8; 2],
    suffix: usize,
    last: u8,
}

impl Key {
    pub fn bytes(self) -> Vec<u8> {
        let mut key = vec![b'k'; self.stem];
        key.extend(self.front);
        key.resize((self.stem + self.suffix).min(MAX_KEY_BYTES), 0);
        if let Some(last) = key[self.stem..].last_mut() {
            *last = self.last;
        }
        key
    }
}

pub fn key() -> impl Strategy<Value = Key> {
    let stem = prop::sample::select(&[0, 0, 3, 100, 2558, 3066]);
    let byte = || prop_oneof![Just(0), Just(0xff), any::<u8>()];
    let suffix = prop_oneof![4 => 0..14usize, 2 => 506..518usize, 1 => 0..=MAX_KEY_BYTES, 1 => Just(MAX_KEY_BYTES)];
    (stem, [byte(), byte()], suffix, byte()).prop_map(|(stem, front, suffix, last)| Key { stem, front, suffix, last })
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    len: usize,
    seed: u64,
}

impl Value {
    /// Cut to what a cell holds beside `key`.
    pub fn bytes(self, key: &[u8]) -> Vec<u8> {
        noise(self.seed, self.len.min(MAX_CELL - key.len()))
    }
}

pub fn value() -> impl Strategy<Value = Value> {
    let len = prop_oneof![1 => Just(0), 4 => 0..40usize, 2 => 0..=MAX_CELL, 1 => Just(MAX_CELL)];
    (len, any::<u64>()).prop_map(|(len, seed)| Value { len, seed })
}
