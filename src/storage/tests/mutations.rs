//! The fuzz targets, on mutations of real pages and records.

use fastrand::Rng;

use super::{Rig, key, noise, path};
use crate::base::codec::put_bytes;
use crate::storage::fuzz;
use crate::storage::page::{Node, NodeBuilder, PageOp};
use crate::storage::redo::frame::Frame;
use crate::storage::store::{Contents, Store};
use crate::storage::vfs::MemoryVfs;

/// Splits and merges the nodes of a small tree, whose log then holds every kind of change.
fn worked_rig(vfs: &MemoryVfs) -> Rig {
    let rig = Rig::open(vfs).unwrap();
    rig.put(b"key", b"value").unwrap(); // As the target does.
    rig.fill(0..40, 9);
    for number in 0..40 {
        rig.put(&[key(number), noise(1, 500 + number as usize)].concat(), &noise(2, 700)).unwrap();
    }
    (0..30).for_each(|number| _ = rig.remove(&[key(number), noise(1, 500 + number as usize)].concat()).unwrap());
    rig
}

/// For each node, the changes that make it, a few more, and a key.
fn page_inputs() -> Vec<Vec<u8>> {
    let (rig, mut inputs) = (worked_rig(&MemoryVfs::new()), Vec::new());
    rig.fill(40..400, 100);
    let more = [
        PageOp::Remove { slot: 1 },
        PageOp::Insert { slot: 0, suffix: b"", value: &[1; 30] },
        PageOp::Truncate { keep: 2, upper: b"zz" },
    ];
    let collect = &mut |node: Node<'_>| {
        let (lower, upper) = (node.lower_fence(), node.upper_fence());
        for extra in 0..=more.len() {
            let (mut copy, mut input) =
                (NodeBuilder::part_of(node, 0..node.count(), &lower, upper.as_deref()).unwrap(), Vec::new());
            copy.ops().iter().chain(&more[..extra]).for_each(|op| op.encode(&mut input));
            inputs.push([&input[..], &[PageOp::END], &lower, &noise(3, 600)].concat());
        }
        Ok(())
    };
    rig.tree.verify(&rig.store, collect).unwrap();
    inputs
}

fn records() -> Vec<Vec<u8>> {
    let vfs = MemoryVfs::new();
    worked_rig(&vfs).sync().unwrap();
    let (_store, contents) = Store::open(&Rig::options(&vfs), &path(""), false).unwrap();
    let (Contents::Logged(frames), mut records) = (contents, Vec::new()) else { panic!("the store exists") };
    let collect = |frame: Frame<'_>| {
        records.push(frame.payload.to_vec());
        Ok(())
    };
    frames.replay(collect).unwrap();
    records.split_off(1)
}

/// Changes a few bytes, most often near the front, where the headers and slots are.
fn mutate(bytes: &mut [u8], rng: &mut Rng) {
    for _ in 0..rng.usize(1..5) {
        let reach = [24, 200, 600, usize::MAX][rng.usize(..4)].min(bytes.len());
        let byte = &mut bytes[rng.usize(..reach)];
        *byte = [0, 0xff, *byte ^ 1 << rng.u8(..8), rng.u8(..)][rng.usize(..4)];
    }
}

#[test]
fn no_mutation_of_a_page_panics() {
    let (inputs, mut rng) = (page_inputs(), Rng::with_seed(1));
    for mut input in inputs.iter().cycle().take(6000).cloned() {
        mutate(&mut input, &mut rng);
        fuzz::page(&input);
    }
}

#[test]
fn no_mutation_of_the_log_panics() {
    let (records, mut rng) = (records(), Rng::with_seed(1));
    let large = Vec::from_iter((0..records.len()).filter(|&index| records[index].len() > 2000));
    for _ in 0..400 {
        let victim = if rng.bool() { large[rng.usize(..large.len())] } else { rng.usize(..records.len()) };
        let (mut records, mut input) = (records[..records.len().min(victim + rng.usize(1..4))].to_vec(), Vec::new());
        mutate(&mut records[victim], &mut rng);
        records.iter().for_each(|record| put_bytes(&mut input, record));
        fuzz::redo(&input);
    }
}
