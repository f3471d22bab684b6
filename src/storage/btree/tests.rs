use proptest::prelude::*;
use proptest::sample::Index;

use super::{Cursor, Direction, KeyRange};
use crate::base::codec::KeyBuf;
use crate::base::limits::MAX_KEY_BYTES;
use crate::base::sync::{AtomicBool, Ordering::SeqCst, thread};
use crate::storage::page::Node;
use crate::storage::store::Pace;
use crate::storage::tests::strategies::{self, Key, Value, config, value};
use crate::storage::tests::{Entry, Model, Rig, key, noise};
use crate::storage::vfs::MemoryVfs;

fn rig() -> Rig {
    Rig::open(&MemoryVfs::new()).unwrap()
}

fn range(start: &[u8], end: Option<&[u8]>) -> KeyRange {
    KeyRange { start: start.into(), end: end.map(KeyBuf::from) }
}

fn shuffled<T>(items: impl IntoIterator<Item = T>, seed: u64) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    fastrand::Rng::with_seed(seed).shuffle(&mut items);
    items
}

/// A key of `len` bytes that differs from the others only at its end, so that separators are as long.
fn long_key(number: u32, len: usize) -> Vec<u8> {
    [key(number / 3), vec![b'k'; len - 8], key(number)].concat()
}

/// A key that is new, or is in the tree, or is the start of one that is, as a fence may be.
#[derive(Clone, Copy, Debug)]
enum Pick {
    New(Key),
    Old(Index),
    Cut(Index, Index),
}

impl Pick {
    fn key(self, model: &Model) -> Vec<u8> {
        let old = |at: Index| model.keys().nth(at.index(model.len().max(1))).cloned().unwrap_or_default();
        match self {
            Pick::New(key) => key.bytes(),
            Pick::Old(at) => old(at),
            Pick::Cut(at, len) => old(at)[..len.index(old(at).len() + 1)].to_vec(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Put(Pick, Value),
    /// Changes one byte of a value.
    Patch(Index, Index),
    Remove(Pick),
    Scan(Option<Pick>, Option<Pick>),
    Crash,
}

fn call() -> impl Strategy<Value = Call> {
    let pick = |new| {
        prop_oneof![
            new => strategies::key().prop_map(Pick::New),
            3 => any::<Index>().prop_map(Pick::Old),
            1 => any::<(Index, Index)>().prop_map(|(at, len)| Pick::Cut(at, len)),
        ]
    };
    let bound = || prop::option::weighted(0.8, pick(2));
    prop_oneof![
        130 => (pick(12), value()).prop_map(|(key, value)| Call::Put(key, value)),
        15 => any::<(Index, Index)>().prop_map(|(key, at)| Call::Patch(key, at)),
        45 => pick(1).prop_map(Call::Remove),
        10 => (bound(), bound()).prop_map(|(start, end)| Call::Scan(start, end)),
        1 => Just(Call::Crash),
    ]
}

fn assert_scans(rig: &Rig, model: &Model, start: &[u8], end: Option<&[u8]>) {
    let within = |(key, _): &(&Vec<u8>, _)| start <= &key[..] && end.is_none_or(|end| &key[..] < end);
    let mut expected: Vec<Entry> = model.iter().filter(within).map(|(k, v)| (k.clone(), v.clone())).collect();
    assert!(rig.scan(range(start, end), Direction::Forward).unwrap() == expected);
    expected.reverse();
    assert!(rig.scan(range(start, end), Direction::Backward).unwrap() == expected);
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_tree_agrees_with_a_map(calls in prop::collection::vec(call(), 1..1200), seed: u64) {
        let vfs = MemoryVfs::new();
        let (mut rig, mut model) = (Rig::open(&vfs)?, Model::new());
        for call in calls {
            match call {
                Call::Put(pick, value) => {
                    let key = pick.key(&model);
                    prop_assert!(rig.get(&key)?.as_ref() == model.get(&key));
                    rig.put(&key, &value.bytes(&key))?;
                    model.insert(key.clone(), value.bytes(&key));
                }
                Call::Patch(key, at) => {
                    let key = Pick::Old(key).key(&model);
                    let Some(value) = model.get_mut(&key).filter(|value| !value.is_empty()) else { continue };
                    *at.get_mut(value) ^= 1;
                    rig.put(&key, value)?;
                }
                Call::Remove(pick) => {
                    let key = pick.key(&model);
                    rig.remove(&key)?;
                    model.remove(&key);
                }
                Call::Scan(start, end) => {
                    let [start, end] = [start, end].map(|pick| pick.map(|pick| pick.key(&model)));
                    assert_scans(&rig, &model, &start.unwrap_or_default(), end.as_deref());
                }
                Call::Crash => {
                    rig.sync()?;
                    drop(rig);
                    rig = Rig::open(&vfs)?;
                }
            }
        }
        rig.assert_holds(&model);
        shuffled(model.keys(), seed).into_iter().try_for_each(|key| rig.remove(key).map(drop))?;
        prop_assert_eq!(rig.assert_holds(&Model::new()), [1]);
    }
}

#[test]
fn a_tall_tree_returns_every_page_whatever_the_order_of_removal() {
    for order in [Vec::from_iter(0..400), Vec::from_iter((0..400).rev()), shuffled(0..400, 1)] {
        let rig = rig();
        let entries = shuffled(0..400, 2).into_iter().map(|n| (long_key(n, MAX_KEY_BYTES), noise(n.into(), 1000)));
        let mut model: Model = entries.inspect(|(key, value)| _ = rig.put(key, value).unwrap()).collect();
        assert!(rig.assert_holds(&model).len() >= 4);
        for key in order.into_iter().map(|number| long_key(number, MAX_KEY_BYTES)) {
            rig.remove(&key).unwrap();
            model.remove(&key);
            if model.len().is_multiple_of(50) {
                assert!(rig.assert_holds(&model)[0] <= model.len() + 1, "empty leaves remain");
            }
        }
        assert_eq!(rig.assert_holds(&model), [1]);
    }
}

#[test]
fn removing_most_keys_merges_leaves_and_their_pages_are_reused() {
    let rig = rig();
    let mut model = rig.fill(0..10_000, 100);
    let full = rig.assert_holds(&model)[0];
    for number in shuffled((0..10_000).filter(|number| number % 20 != 0), 1) {
        rig.remove(&key(number)).unwrap();
        model.remove(&key(number));
    }
    assert!(rig.assert_holds(&model)[0] <= full / 4);
    let size = || rig.store.pool.files.get(rig.tree.space.id()).unwrap().size().unwrap();
    let before = size();
    model.extend(rig.fill(10_000..17_000, 100));
    rig.assert_holds(&model);
    assert_eq!(size(), before);
}

#[test]
fn leaves_that_passing_keys_have_split_join_again() {
    let rig = rig();
    let mut model = rig.fill((0..10_000).map(|number| 2 * number), 100);
    (0..10_000)
        .step_by(8)
        .for_each(|number| _ = model.remove(&key(2 * number)).map(|_| rig.remove(&key(2 * number)).unwrap()));
    let before = rig.assert_holds(&model)[0];
    let passing = rig.fill(shuffled((0..10_000).step_by(2).map(|number| 2 * number + 1), 1), 100);
    shuffled(passing.keys(), 2).into_iter().for_each(|key| _ = rig.remove(key).unwrap());
    let after = rig.assert_holds(&model)[0];
    assert!(after <= before * 3 / 2, "{before} leaves have become {after}");
}

#[test]
fn keys_that_arrive_in_order_leave_full_pages() {
    for numbers in [Vec::from_iter(0..10_000), Vec::from_iter((0..10_000).rev())] {
        let rig = rig();
        let leaves = rig.assert_holds(&rig.fill(numbers, 104))[0];
        let fewest = 10_000usize.div_ceil(Node::CAPACITY / (1 + 104 / 8));
        assert!(leaves <= fewest + 2, "{leaves} leaves, where {fewest} would do");
    }
}

#[test]
fn estimates_are_within_a_factor_of_three() {
    const KEYS: u32 = 6000;
    let padded = |number| [vec![0; 4], key(number), vec![0; 200]].concat();
    for make_key in [&padded as &dyn Fn(u32) -> Vec<u8>, &|number| long_key(number, 600)] {
        for numbers in [Vec::from_iter(0..KEYS), shuffled(0..KEYS, 1)] {
            let rig = rig();
            numbers.into_iter().for_each(|number| _ = rig.put(&make_key(number), &[0; 100]).unwrap());
            let estimate = |range| rig.tree.estimate(&rig.store, &range).unwrap() as u32;
            let mut rng = fastrand::Rng::with_seed(3);
            for len in [0, 1, 10, 100, 1000, 3000, KEYS].repeat(20) {
                let start = rng.u32(..=KEYS - len);
                let guess = estimate(range(&make_key(start), Some(&make_key(start + len))));
                assert!(guess <= 3 * len && len <= 3 * guess, "{guess} for {len} keys from {start}");
            }
            assert!((KEYS / 3..=KEYS * 3).contains(&estimate(KeyRange::default())));
        }
    }
}

#[test]
fn a_cursor_goes_on_while_the_tree_splits_and_merges_under_it() {
    for direction in [Direction::Forward, Direction::Backward] {
        let rig = rig();
        let mut expected = Vec::from_iter(rig.fill((0..1000).map(|number| number * 4), 500).into_keys());
        (direction == Direction::Backward).then(|| expected.reverse());
        let (mut cursor, mut found) = (Cursor::new(KeyRange::default(), direction), KeyBuf::new());
        for (step, wanted) in expected.iter().enumerate() {
            assert!(cursor.advance(&rig.store, &rig.tree).unwrap());
            cursor.key(&mut found);
            assert_eq!(found[..], wanted[..]);
            if step % 200 < 100 { rig.put(wanted, &[1; 4000]) } else { rig.remove(wanted) }.unwrap();
        }
        assert!(!cursor.advance(&rig.store, &rig.tree).unwrap());
    }
}

const LANES: u32 = 5;
const SHARED_KEYS: u32 = 1500;

fn shared_key(number: u32) -> Vec<u8> {
    long_key(number, if number.is_multiple_of(2) { 1500 } else { 1400 })
}

/// Grows and empties one lane of the keys. Each value repeats one byte, so that a torn one shows.
fn churn(rig: &Rig, lane: u32) -> Model {
    let (mut rng, mut model) = (fastrand::Rng::with_seed(lane.into()), Model::new());
    for step in 0..3000 {
        let key = shared_key(rng.u32(..SHARED_KEYS / LANES) * LANES + lane);
        assert!(rig.get(&key).unwrap().as_ref() == model.get(&key));
        let lsn = if step / 1000 == 1 {
            model.remove(&key);
            rig.remove(&key)
        } else {
            model.insert(key.clone(), vec![rng.u8(..); rng.usize(..3) * 1200]);
            rig.put(&key, &model[&key])
        };
        (step % 50 == 0).then(|| rig.store.log().sync_to(lsn.clone().unwrap()).unwrap());
        lsn.unwrap();
    }
    model
}

fn assert_sees(rig: &Rig, stable: &Model, direction: Direction) {
    let mut entries = rig.scan(KeyRange::default(), direction).unwrap();
    (direction == Direction::Backward).then(|| entries.reverse());
    assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
    assert!(entries.iter().all(|(_, value)| value.iter().all(|&byte| byte == value[0])));
    assert_eq!(entries.iter().filter(|(key, value)| stable.get(key) == Some(value)).count(), stable.len());
}

#[test]
fn threads_share_a_tree_that_is_larger_than_the_pool() {
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).unwrap();
    let stable = (0..SHARED_KEYS).step_by(10 * LANES as usize).map(|number| (shared_key(number), vec![7; 99]));
    let stable: Model = stable.inspect(|(key, value)| _ = rig.put(key, value).unwrap()).collect();
    let (mut model, done) = (stable.clone(), AtomicBool::new(false));
    thread::scope(|scope| {
        let (rig, stable, done) = (&rig, &stable, &done);
        for direction in [Direction::Forward, Direction::Backward] {
            scope.spawn(move || {
                while !done.load(SeqCst) {
                    assert_sees(rig, stable, direction);
                    rig.clean(Pace::Busy).unwrap();
                }
            });
        }
        let writers = Vec::from_iter((1..LANES).map(|lane| scope.spawn(move || churn(rig, lane))));
        let lanes = Vec::from_iter(writers.into_iter().map(|writer| writer.join()));
        done.store(true, SeqCst);
        model.extend(lanes.into_iter().flat_map(Result::unwrap));
    });
    rig.sync().unwrap();
    assert!(rig.contents().unwrap() == model);
    drop(rig);
    let rig = Rig::open(&vfs).unwrap();
    assert!(rig.assert_holds(&model)[0] > 2 * rig.store.pool.frames());
}
