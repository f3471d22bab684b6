//! The names of an open database's tables.

use std::collections::BTreeMap;

use crate::base::health::Health;
use crate::base::sync::{Arc, RwLock};
use crate::table::open_table::Table;
use crate::table::open_table::lineage::Lineage;
use crate::txn::view::View;

/// A name has one lineage for as long as anything refers to it, so that locks on it meet.
pub(crate) struct Catalog {
    owner: Arc<Health>,
    names: RwLock<Names>,
}

#[derive(Default)]
struct Names {
    lineages: BTreeMap<String, Arc<Lineage>>,
    /// How many lineages there have been, besides the dictionary's.
    made: u64,
    /// How many were left when the unused ones last went.
    kept: usize,
}

impl Catalog {
    pub fn new(owner: Arc<Health>) -> Catalog {
        Catalog { owner, names: RwLock::default() }
    }

    /// The lineage of a name, whether or not any table has had it.
    pub fn lineage(&self, name: &str) -> Arc<Lineage> {
        self.find(name).unwrap_or_else(|| {
            let Names { lineages, made, kept } = &mut *self.names.write();
            if lineages.len() > 2 * *kept {
                lineages.retain(|_, lineage| Arc::strong_count(lineage) > 1 || !lineage.is_unused());
                *kept = lineages.len();
            }
            *made += 1;
            lineages.entry(name.into()).or_insert_with(|| Lineage::new(name, &self.owner, *made)).clone()
        })
    }

    pub fn find(&self, name: &str) -> Option<Arc<Lineage>> {
        self.names.read().lineages.get(name).cloned()
    }

    /// Sorted by name.
    pub fn lineages(&self) -> Vec<Arc<Lineage>> {
        self.names.read().lineages.values().cloned().collect()
    }

    /// Sorted by name.
    pub fn tables_in(&self, view: &View) -> Vec<Arc<Table>> {
        self.lineages().iter().filter_map(|lineage| Some(lineage.seen_by(view)?.clone())).collect()
    }
}
