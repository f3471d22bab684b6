//! Compares columns. Their order does not matter.

use foldhash::{HashMap, HashSet};

use super::{COPY_TABLE, Comparison};
use crate::schema::catalog::{Alteration, ColumnDef, TableDef};

const COPY_IT: &str = "to change that, add another column and copy the values in a migration";

impl<'a> Comparison<'a> {
    pub(super) fn compare_columns(&mut self) {
        let unclear = self.rename_columns();
        let stored = self.stored.columns.clone();
        let mut undeclared: HashMap<_, _> = stored.iter().map(|column| (column.name(), column)).collect();
        let mut added = Vec::new();
        for declared in &self.declared.columns {
            match undeclared.remove(declared.name()) {
                Some(stored) => self.compare_column(stored, declared),
                None if unclear.contains(&declared.name()) => {}
                None => added.push(declared),
            }
        }
        let omitted: Vec<_> = stored.iter().map(ColumnDef::name).filter(|name| undeclared.contains_key(name)).collect();
        added.into_iter().for_each(|column| self.add_column(column, &omitted));
    }

    /// A column is renamed only while its new name is free, which orders a chain of renames and makes each happen
    /// once. Returns the columns whose former names leave it unclear what to do.
    fn rename_columns(&mut self) -> Vec<&'a str> {
        let declared = self.declared;
        let (swapped, mut waiting): (Vec<_>, Vec<_>) = (declared.columns.iter())
            .filter(|column| !column.former_names.is_empty())
            .partition(|column| is_in_a_swap(declared, column));
        if !swapped.is_empty() {
            self.differences.push(format!(
                "columns {} were each other, and a table cannot show whether they have been swapped yet; \
                 rename them in a migration, and remove `was`",
                quoted(swapped.iter().map(|column| column.name()))
            ));
        }
        while let Some((i, from)) = self.next_rename(&waiting) {
            let to = waiting.remove(i).name();
            self.stored.rename_column(from, to);
            self.renamed.push(to);
            self.alterations.push(Alteration::rename_column(from, to));
        }
        waiting.retain(|column| !self.sources_of(column).is_empty());
        for column in &waiting {
            self.differences.push(format!(
                "column {:?} is new and was {}, but `was` must pair it with one stored column of its own; \
                 rename it in a migration",
                column.name,
                quoted(self.sources_of(column))
            ));
        }
        swapped.into_iter().chain(waiting).map(ColumnDef::name).collect()
    }

    /// The first of `waiting` that has one source, which no other has.
    fn next_rename(&self, waiting: &[&'a ColumnDef]) -> Option<(usize, &'a str)> {
        let sources: Vec<_> = waiting.iter().map(|column| self.sources_of(column)).collect();
        let is_sole_claim = |name| sources.iter().filter(|its| its[..] == [name]).count() == 1;
        sources.iter().enumerate().find_map(|(i, its)| (its.len() == 1 && is_sole_claim(its[0])).then(|| (i, its[0])))
    }

    /// The stored columns that a column which is not stored may be. Those that are declared too are the last resort.
    fn sources_of(&self, column: &'a ColumnDef) -> Vec<&'a str> {
        let is_stored = |name: &str| self.stored.column_named(name).is_some();
        if is_stored(&column.name) {
            return Vec::new();
        }
        let mut names: Vec<_> = column.former_names.iter().map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|name| is_stored(name) && !self.renamed.contains(name));
        let (reused, free): (Vec<_>, _) =
            names.into_iter().partition(|name| self.declared.column_named(name).is_some());
        if free.is_empty() { reused } else { free }
    }

    fn add_column(&mut self, column: &ColumnDef, omitted: &[&str]) {
        let name = column.name();
        if !omitted.is_empty() {
            let old = if let [only] = omitted { only } else { "old name" };
            self.differences.push(format!(
                "column {name:?} is declared but not stored, and {} stored but not declared, which looks like a rename; \
                 if it is one, write `was = {old:?}` on {name:?}, or use the stored name if that is the newer; \
                 if not, add or drop a column in a migration",
                quoted(omitted.iter().copied()) + if omitted.len() == 1 { " is" } else { " are" },
            ));
        } else if !column.nullable && column.default.is_none() {
            self.differences.push(format!(
                "column {name:?} is new, and the stored rows need a value for it; give it a default, or make it nullable"
            ));
        } else {
            self.alterations.push(Alteration::add_column(column.clone()));
        }
    }

    fn compare_column(&mut self, stored: &ColumnDef, declared: &ColumnDef) {
        let (name, what) = (declared.name(), || format!("column {:?}", declared.name));
        let (is_wider, is_narrower) = (stored.ty.widens_to(declared.ty), declared.ty.widens_to(stored.ty));
        if !(is_wider || is_narrower) || stored.variants.is_some() != declared.variants.is_some() {
            let advice = if self.stored.key.has_column(name) { COPY_TABLE } else { COPY_IT };
            self.differ(&what(), &describe_type(stored), &describe_type(declared), advice);
        } else if !is_narrower {
            self.alterations.push(Alteration::widen_column(name, declared.ty));
        } else if stored.variants != declared.variants {
            self.compare_variants(stored, declared);
        }
        if stored.nullable != declared.nullable {
            let describe = |column: &ColumnDef| if column.nullable { "nullable" } else { "required" };
            self.differ(&what(), describe(stored), describe(declared), COPY_IT);
        }
        if stored.auto != declared.auto {
            self.differ(&what(), &describe_auto(stored), &describe_auto(declared), "");
        }
        if declared.default.is_some() && declared.default != stored.default {
            self.alterations.push(Alteration::set_default(name, declared.default_value().cloned()));
        }
    }

    fn compare_variants(&mut self, stored: &ColumnDef, declared: &ColumnDef) {
        let (old, new) = (stored.variant_names(), declared.variant_names());
        let merged = merge_variants(old, new);
        if merged.len() > old.len().max(new.len()) {
            let advice = "that looks like a renamed variant; keep its stored name with `#[field(name = ..)]`, \
                          or add the new one with `set_variants` in a migration";
            self.differ(&format!("column {:?}", stored.name), &describe_type(stored), &describe_type(declared), advice);
        } else if self.stored.key.has_column(&stored.name) && !merged.iter().zip(old).all(|(merged, old)| merged == old)
        {
            let advice = "it is in the primary key, so the stored variants must keep their order, and new ones go last";
            self.differ(&format!("column {:?}", stored.name), &describe_type(stored), &describe_type(declared), advice);
        } else if merged != old {
            self.alterations.push(Alteration::set_variants(&stored.name, merged));
        }
    }
}

/// Whether following former names from `column`, through other declared columns, leads back to it.
fn is_in_a_swap(table: &TableDef, column: &ColumnDef) -> bool {
    let (mut seen, mut unexplored) = (HashSet::default(), vec![column]);
    while let Some(next) = unexplored.pop() {
        let others = next.former_names.iter().filter(|&name| *name != next.name);
        unexplored.extend(others.filter(|&name| seen.insert(name)).filter_map(|name| table.column_named(name)));
    }
    seen.contains(&column.name)
}

/// All the names, with the declared ones in their declared order, and with as few stored ranks changed as that allows.
fn merge_variants<'a>(stored: &'a [String], declared: &'a [String]) -> Vec<&'a str> {
    let (is_stored, is_declared) = (HashSet::from_iter(stored), HashSet::from_iter(declared));
    let (mut merged, mut declared) = (Vec::new(), declared.iter());
    for name in stored {
        if !is_declared.contains(name) {
            merged.push(name.as_str());
            continue;
        }
        // Its place goes to the next declared name that is stored, after any new names before that one.
        for name in declared.by_ref() {
            merged.push(name);
            if is_stored.contains(name) {
                break;
            }
        }
    }
    merged.extend(declared.map(String::as_str));
    merged
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("{name:?}"))).join(", ")
}

fn describe_type(column: &ColumnDef) -> String {
    match column.variant_names() {
        [] => column.ty.to_string(),
        names => format!("enum({})", names.join(", ")),
    }
}

fn describe_auto(column: &ColumnDef) -> String {
    column
        .auto
        .map_or("not auto-increment".into(), |(start, stride)| format!("auto-increment from {start} by {stride}"))
}
