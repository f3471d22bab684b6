//! Foreign keys between structs.

use rowlock::prelude::*;

use crate::harness::{all, assert_fails, small};

#[derive(Field, Clone, Copy, Debug, PartialEq)]
struct StoreId(u32);

#[derive(Field, Clone, Copy, Debug, PartialEq)]
struct StaffId(u32);

#[derive(Table)]
struct Store {
    #[key(auto)]
    id: StoreId,
    #[references(Staff, deferred)]
    manager: StaffId,
}

#[derive(Table, Debug, PartialEq)]
struct Staff {
    #[key]
    id: StaffId,
    #[references(Store, on_delete = cascade, on_update = cascade)]
    store: StoreId,
    #[references(Staff, on_delete = set_null)]
    mentor: Option<StaffId>,
}

#[test]
fn tables_can_refer_to_each_other_and_to_themselves() -> Result<()> {
    let db = small().table::<Staff>().table::<Store>().in_memory()?;
    let [ann, bob, cy] = [1, 2, 3].map(StaffId);
    assert_fails!(
        db.write(|tx| tx.insert(&Store { id: StoreId(9), manager: ann })),
        Error::ForeignKey { .. },
        "manager"
    );
    let store = db.write(|tx| {
        let store = tx.insert(&Store { id: auto(), manager: ann })?;
        for (id, mentor) in [(ann, None), (bob, Some(ann)), (cy, Some(bob))] {
            tx.insert(&Staff { id, store, mentor })?;
        }
        Ok::<_, Error>(store)
    })?;
    assert_eq!(db.snapshot().scan(Staff::STORE).prefix(store).count()?, 3);

    db.write(|tx| tx.delete::<Staff>(bob).and(tx.set(store, Store::ID, StoreId(70))))?;
    assert_eq!(db.snapshot().get::<Staff>(cy)?, Some(Staff { id: cy, store: StoreId(70), mentor: None }));
    db.write(|tx| tx.delete::<Store>(StoreId(70)))?;
    assert_eq!(all::<Staff>(&db), []);
    Ok(())
}

#[test]
fn a_parent_that_is_neither_stored_nor_declared_fails_the_open() {
    let error = small().table::<Store>().in_memory().unwrap_err();
    assert!(error.to_string().contains("staff"), "{error}");
}
