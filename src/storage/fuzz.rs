//! The bodies of the fuzz targets. No input may make one panic or hang.
//!
//! Checksums are made here, after the input has had its say, so that they stop no mutation.

use super::btree::{Direction, KeyRange};
use super::page::{CellBuf, MAX_CELL, Node, NodeBuilder, Page, PageOp};
use super::redo::frame::{Frame, Header, Kind, MAX_PAYLOAD, Salt};
use super::rig::{FIRST_LSN, Rig};
use super::vfs::MemoryVfs;
use crate::base::codec::{Decoder, KeyBuf};
use crate::base::ids::{DatabaseId, TreeId};

/// Applies `input`, as a list of page changes, to an empty node, and then reads and edits the result in every way.
/// One kind of change writes any bytes anywhere, so every page can be reached.
pub fn page(input: &[u8]) {
    let mut page = Page::boxed();
    for op in NodeBuilder::new(TreeId::DICTIONARY, 0, &[], None).expect("empty fences fit").ops() {
        op.apply(&mut page.edit()).expect("a new node can be made");
    }
    let mut input = Decoder(input);
    while let Ok(Some(op)) = PageOp::decode(&mut input) {
        let mut encoded = Vec::new();
        op.encode(&mut encoded);
        assert_eq!(PageOp::decode(&mut Decoder(&encoded)), Ok(Some(op)));
        let _ = op.apply(&mut page.edit());
    }
    page.seal();
    assert!(page.is_sealed());
    let _ = page.verify(page.id());
    let key = &input.0[..input.0.len().min(MAX_CELL / 2)];
    read_node(Node(&page), key);
    put_if_it_fits(&mut page, key);
}

fn read_node(node: Node<'_>, probe: &[u8]) {
    let (mut key, mut value, mut entry) = (KeyBuf::new(), CellBuf::default(), Vec::new());
    let _ = (node.verify(), node.search(probe), node.used_words(), NodeBuilder::copy_of(node));
    let _ = NodeBuilder::part_of(node, 0..node.count(), &node.lower_fence(), node.upper_fence().as_deref());
    node.prefetch_slots(probe);
    for index in (0..=node.count()).step_by(1 + node.count() / 32) {
        node.key(index, &mut key);
        node.value(index, &mut value);
        node.append_entry(index, &mut entry);
        node.prefetch_cell(index);
        let _ = (node.search(&key), node.child(index), node.is_editable(Some(index)));
    }
}

/// A mini-transaction cannot fail, so the checks that the tree makes before one must be enough for any page.
fn put_if_it_fits(page: &mut Page, key: &[u8]) {
    let node = Node(page);
    let (found, suffix) = (node.search(key), node.suffix_of(key));
    if node.is_editable(found.ok()) && node.has_room(key.len(), key.len(), found.ok()) {
        let slot = found.unwrap_or_else(|slot| slot);
        let remove = found.is_ok().then_some(PageOp::Remove { slot });
        for op in remove.into_iter().chain([PageOp::Insert { slot, suffix, value: key }]) {
            op.apply(&mut page.edit()).expect("a change that passed its checks applies");
        }
    }
}

/// Parses `input` as a frame. Then logs it, as a list of records that each follow their length, recovers a small
/// database from that log, and reads its tree.
pub fn redo(input: &[u8]) {
    parse_frame(input);
    let vfs = MemoryVfs::new();
    let rig = Rig::open(&vfs).expect("a store can be created");
    rig.put(b"key", b"value").expect("a new tree takes an entry");
    let mut input = Decoder(input);
    while let Ok(record) = input.bytes() {
        let _room = rig.store.room().expect("memory does not fill up");
        rig.store.log().append(&record[..record.len().min(MAX_PAYLOAD)]);
    }
    rig.store.log().write_to(rig.store.log().end()).expect("memory can be written");
    drop(rig);
    let Ok(rig) = Rig::open(&vfs) else { return };
    let _ = (rig.get(b"key"), rig.tree.estimate(&rig.store, &KeyRange::default()));
    let _ = [Direction::Forward, Direction::Backward].map(|direction| rig.scan(KeyRange::default(), direction));
    let _ = rig.tree.verify(&rig.store, &mut |_| Ok(()));
    rig.tree.prefetch(&rig.store, [&b"key"[..]].into_iter());
}

/// Parses the bytes as they are, and then with the checksum that their kind and length call for.
fn parse_frame(input: &[u8]) {
    let salt = Salt::new(DatabaseId([0; 16]), 1);
    let parse = |bytes| (Frame::parse(bytes, FIRST_LSN, salt), Frame::parse_seal(bytes, FIRST_LSN, salt));
    let _ = parse(input);
    let Some((&[kind, low, middle, high, ..], rest)) = input.split_first_chunk::<8>() else { return };
    let kind = if kind == Kind::Seal as u8 { Kind::Seal } else { Kind::Changes };
    let payload = &rest[..rest.len().min(u32::from_le_bytes([low, middle, high, 0]) as usize)];
    let header = Header::unplaced(kind, payload).placed(FIRST_LSN, salt);
    let repaired = [&header.0.to_le_bytes()[..], rest].concat();
    let is_whole = payload.len() <= MAX_PAYLOAD && header.frame_len() <= repaired.len();
    assert_eq!(parse(&repaired).0.map(|frame| frame.payload), is_whole.then_some(payload));
}
