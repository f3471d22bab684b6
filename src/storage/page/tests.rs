use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::base::codec::{Decoder, KeyBuf};
use crate::base::ids::{PageId, PageNo, SpaceId, TreeId};
use crate::storage::file::PAGE_SIZE;
use crate::storage::tests::strategies::{Key, Value, config, key, value};
use crate::storage::tests::{Entry, Model, noise};

fn node_between(lower: &[u8], upper: Option<&[u8]>) -> Box<Page> {
    let mut page = Page::boxed();
    for op in NodeBuilder::new(TreeId(1), 0, lower, upper).unwrap().ops() {
        op.apply(&mut page.edit()).unwrap();
    }
    page
}

/// Applies a change as recovery would get it.
fn apply(page: &mut Page, op: PageOp<'_>) {
    let mut record = Vec::new();
    op.encode(&mut record);
    let mut record = Decoder(&record);
    PageOp::decode(&mut record).unwrap().unwrap().apply(&mut page.edit()).unwrap();
    assert!(record.is_empty());
}

/// Returns false if the entry does not fit.
fn put(page: &mut Page, key: &[u8], value: &[u8]) -> bool {
    let (found, suffix) = (Node(page).search(key), Node(page).suffix_of(key));
    let fits = Node(page).has_room(key.len(), value.len(), found.ok());
    if fits {
        found.into_iter().for_each(|slot| apply(page, PageOp::Remove { slot }));
        apply(page, PageOp::Insert { slot: found.unwrap_or_else(|slot| slot), suffix, value });
    }
    fits
}

fn entries(node: Node<'_>) -> Vec<Entry> {
    let (mut key, mut value) = (KeyBuf::new(), CellBuf::default());
    let entry = |index| {
        node.key(index, &mut key);
        node.value(index, &mut value);
        (key.to_vec(), value.to_vec())
    };
    (0..node.count()).map(entry).collect()
}

#[derive(Clone, Debug)]
enum Change {
    Put(Key, Value),
    Replace(Index, Value),
    Remove(Index),
    Truncate(Index),
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        30 => (key(), value()).prop_map(|(key, value)| Change::Put(key, value)),
        10 => (any::<Index>(), value()).prop_map(|(at, value)| Change::Replace(at, value)),
        10 => any::<Index>().prop_map(Change::Remove),
        1 => any::<Index>().prop_map(Change::Truncate),
    ]
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_node_agrees_with_a_map(fence in key(), changes in prop::collection::vec(change(), 1..100)) {
        let lower = vec![b'k'; fence.stem];
        let mut upper = (fence.stem > 0).then(|| [&lower[..], &[0xff]].concat());
        let (mut page, mut model) = (node_between(&lower, upper.as_deref()), Model::new());
        for change in changes {
            let pick = |at: Index| (at.index(model.len().max(1)), model.keys().nth(at.index(model.len().max(1))).cloned());
            let (key, value) = match change {
                Change::Put(mut key, value) => {
                    key.stem = key.stem.max(fence.stem);
                    (key.bytes(), value)
                }
                Change::Replace(at, value) => (pick(at).1.unwrap_or(lower.clone()), value),
                Change::Remove(at) => {
                    let (slot, Some(key)) = pick(at) else { continue };
                    apply(&mut page, PageOp::Remove { slot });
                    model.remove(&key);
                    continue;
                }
                Change::Truncate(at) => {
                    let (keep @ 1.., Some(key)) = pick(at) else { continue };
                    if NodeBuilder::part_of(Node(&page), 0..keep, &lower, Some(&key)).is_ok() {
                        apply(&mut page, PageOp::Truncate { keep, upper: &key });
                        model.split_off(&key);
                        upper = Some(key);
                    }
                    continue;
                }
            };
            if upper.as_ref().is_some_and(|upper| key >= *upper) {
                continue;
            }
            let keys = Vec::from_iter(model.keys());
            prop_assert_eq!(Node(&page).search(&key), keys.binary_search(&&key));
            let value = value.bytes(&key);
            if put(&mut page, &key, &value) {
                model.insert(key, value);
            } else {
                prop_assert!(model.len() >= 2, "two cells always fit");
            }
            prop_assert_eq!(Node(&page).verify(), Ok(()));
        }
        prop_assert!(entries(Node(&page)) == Vec::from_iter(model));
    }

    #[test]
    fn hints_never_hide_a_slot(keys in prop::collection::vec(prop::collection::vec(0..3u8, 0..8), 0..700)) {
        let (mut page, mut sorted) = (node_between(&[], None), Vec::new());
        for key in keys {
            let found = sorted.binary_search(&key);
            prop_assert_eq!(Node(&page).search(&key), found);
            prop_assert!(put(&mut page, &key, &[]));
            if let Err(at) = found {
                sorted.insert(at, key);
            }
        }
        prop_assert_eq!(Node(&page).verify(), Ok(()));
    }

    #[test]
    fn a_write_changes_its_own_bytes_alone(offset in 0..PAGE_SIZE, len in 0..40usize) {
        let (mut page, mut model) = (Page::boxed(), noise(1, PAGE_SIZE));
        page.edit().write(0, &model);
        let bytes = noise(2, len.min(PAGE_SIZE - offset));
        page.edit().write(offset, &bytes);
        model[offset..][..bytes.len()].copy_from_slice(&bytes);
        let mut read = Vec::new();
        page.append(0, offset, &mut read);
        page.append(offset, PAGE_SIZE - offset, &mut read);
        prop_assert!(read == model);
    }
}

#[test]
fn a_page_that_is_changed_zeroed_or_misplaced_fails_its_check() {
    let id = PageId { space: SpaceId(3), page: PageNo(9) };
    let mut page = Page::boxed();
    assert!(page.verify(page.id()).is_err());
    page.edit().place(id);
    page.seal();
    assert_eq!(page.verify(id), Ok(()));
    assert!(page.verify(PageId { page: PageNo(8), ..id }).is_err());
    assert!(page.verify(PageId { space: SpaceId(4), ..id }).is_err());
    for word in 0..WORDS {
        let sound = page.word(word);
        page.edit().set_word(word, sound ^ 1 << (word % 64));
        assert!(page.verify(id).is_err());
        page.edit().set_word(word, sound);
    }
}

#[test]
fn a_damaged_count_of_garbage_promises_no_room() {
    let mut page = node_between(&[], None);
    (0..4).for_each(|key| assert!(put(&mut page, &[key], &[0; 4000])));
    page.edit().set(node::GARBAGE, 1000);
    assert!(Node(&page).is_editable(None));
    assert!(!put(&mut page, &[4], &[0; 4000]));
}
