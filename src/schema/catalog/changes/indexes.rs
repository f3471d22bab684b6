//! Compares the primary key, the indexes and the foreign keys, once the columns have their declared names.

use super::{COPY_TABLE, Comparison};
use crate::schema::catalog::definition::PRIMARY;
use crate::schema::catalog::{Action, Alteration, ForeignKey, IndexDef, KeyPart, TableDef};

const DROP_IT: &str = "to change that, drop it in a migration";

/// An index or a foreign key.
trait Named {
    fn name(&self) -> &str;
    fn has_column(&self, name: &str) -> bool;
    /// Whether the two differ at most in their names and metadata.
    fn is_like(&self, other: &Self) -> bool;
    fn describe(&self) -> String;
}

impl Comparison<'_> {
    pub(super) fn compare_indexes_and_keys(&mut self) {
        self.compare_primary_key();
        // A definition that has been normalized declares its promoted index too.
        let indexes: Vec<_> = self.declared.all_indexes().filter(|index| index.name != PRIMARY).collect();
        let keys: Vec<_> = self.declared.foreign_keys.iter().collect();
        while let Some((from, to)) = self.next_namesake(self.stored.all_indexes(), &indexes) {
            self.rename_index(from, to);
        }
        while let Some((from, to)) = self.next_namesake(self.stored.foreign_keys.iter(), &keys) {
            self.rename_foreign_key(from, to);
        }
        indexes.into_iter().for_each(|index| self.compare_index(index));
        keys.into_iter().for_each(|key| self.compare_foreign_key(key));
    }

    /// The stored table decided once which index to promote, if any. A declaration that gains others changes nothing.
    fn compare_primary_key(&mut self) {
        let (stored, declared) = (&self.stored, self.declared);
        let agrees = if declared.key_name().is_none() && !declared.has_row_id() {
            stored.key() == declared.key()
        } else if stored.key_name().is_some() {
            declared.all_indexes().any(|index| index.is_like(&stored.key))
        } else {
            stored.has_row_id()
        };
        if !agrees {
            let (stored, declared) = (describe_key(stored), describe_key(&declared.clone().normalized()));
            self.differ("the primary key", &stored, &declared, COPY_TABLE);
        }
    }

    /// The stored and declared names of something that has changed its name and no more, and whose new name is free.
    fn next_namesake<'s, T: Named + 's>(
        &self,
        stored: impl Iterator<Item = &'s T>,
        declared: &[&T],
    ) -> Option<(String, String)> {
        let stored: Vec<_> = stored.collect();
        // A name that is still declared is given up only along with a column's name.
        let gives_up_name = |old: &T| {
            declared.iter().find(|new| new.name() == old.name()).is_none_or(|successor| {
                !successor.is_like(old) && self.renamed.iter().any(|column| old.has_column(column))
            })
        };
        declared.iter().filter(|new| stored.iter().all(|old| old.name() != new.name())).find_map(|new| {
            let old = stored.iter().find(|old| old.name() != PRIMARY && old.is_like(new) && gives_up_name(old))?;
            Some((old.name().to_owned(), new.name().to_owned()))
        })
    }

    fn stored_index(&self, name: &str) -> Option<&IndexDef> {
        self.stored.all_indexes().find(|index| index.name == name)
    }

    fn rename_index(&mut self, from: String, to: String) {
        let indexes = self.stored.indexes.iter_mut().chain([&mut self.stored.key]);
        indexes.filter(|index| index.name == from).for_each(|index| index.name.clone_from(&to));
        self.alterations.push(Alteration::rename_index(from, to));
    }

    /// The index that was added for the key takes the new name too.
    fn rename_foreign_key(&mut self, from: String, to: String) {
        let Some(key) = self.stored.foreign_keys.iter_mut().find(|key| key.name == from) else { return };
        key.name.clone_from(&to);
        let implied = IndexDef::new(&from, &key.columns);
        let is_implied = self.stored_index(&from).is_some_and(|index| index.is_like(&implied));
        let is_declared = [&from, &to].iter().any(|name| self.declared.index_named(name).is_some());
        if is_implied && !is_declared && self.stored_index(&to).is_none() {
            self.rename_index(from.clone(), to.clone());
        }
        self.alterations.push(Alteration::rename_foreign_key(from, to));
    }

    fn compare_index(&mut self, declared: &IndexDef) {
        match self.stored_index(&declared.name) {
            Some(stored) if stored.is_like(declared) => {}
            Some(stored) => {
                self.differ(&format!("index {:?}", declared.name), &stored.describe(), &declared.describe(), DROP_IT)
            }
            None => {
                self.stored.indexes.push(declared.clone());
                self.alterations.push(Alteration::add_index(declared.clone()));
            }
        }
    }

    fn compare_foreign_key(&mut self, declared: &ForeignKey) {
        let name = declared.name();
        if let Some(stored) = self.stored.foreign_keys.iter().find(|key| key.name == name) {
            if !stored.is_like(declared) {
                self.differ(&format!("foreign key {name:?}"), &stored.describe(), &declared.describe(), DROP_IT);
            }
            return;
        }
        let is_undeclared = |key: &ForeignKey| self.declared.foreign_keys.iter().all(|its| its.name != key.name);
        let mut others = self.stored.foreign_keys.iter();
        // Both would hold, so the stored one could overrule it.
        if let Some(rival) = others.find(|key| key.columns == declared.columns && is_undeclared(key)) {
            let (what, stored) = (format!("foreign key {:?}", rival.name), rival.describe());
            return self.differ(&what, &stored, &declared.describe(), DROP_IT);
        }
        let needed = self.stored.index_needed_by(declared);
        if let Some(other) = self.stored_index(name).filter(|_| needed.is_some()) {
            self.differences.push(format!(
                "foreign key {name:?} is new and needs an index of its name, but one is stored as {}; \
                 rename the key, or declare an index on its columns",
                other.describe()
            ));
        }
        self.stored.indexes.extend(needed);
        self.alterations.push(Alteration::add_foreign_key(declared.clone()));
    }
}

fn describe_key(table: &TableDef) -> String {
    match table.key_name() {
        _ if table.has_row_id() => "a hidden row id".to_owned(),
        Some(name) => format!("the unique index {name:?} on {}", describe_parts(table.key())),
        None => describe_parts(table.key()),
    }
}

fn describe_parts(parts: &[KeyPart]) -> String {
    let describe = |part: &KeyPart| {
        let notes = [(part.descending, " descending"), (part.folded, " ignoring case")];
        notes.iter().filter(|(holds, _)| *holds).fold(part.column.clone(), |text, (_, note)| text + note)
    };
    format!("({})", Vec::from_iter(parts.iter().map(describe)).join(", "))
}

impl Named for IndexDef {
    fn name(&self) -> &str {
        &self.name
    }

    fn has_column(&self, name: &str) -> bool {
        IndexDef::has_column(self, name)
    }

    fn is_like(&self, other: &IndexDef) -> bool {
        self.parts == other.parts && self.unique == other.unique
    }

    fn describe(&self) -> String {
        format!("{}{}", if self.unique { "unique " } else { "" }, describe_parts(&self.parts))
    }
}

impl Named for ForeignKey {
    fn name(&self) -> &str {
        &self.name
    }

    fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column == name)
    }

    fn is_like(&self, other: &ForeignKey) -> bool {
        *self == ForeignKey { name: self.name.clone(), ..other.clone() }
    }

    fn describe(&self) -> String {
        let mut text = format!("({}) to {}", self.columns.join(", "), self.parent);
        if !self.parent_columns.is_empty() {
            text += &format!(" ({})", self.parent_columns.join(", "));
        }
        for (event, action) in [("delete", self.on_delete), ("update", self.on_update)] {
            match action {
                Action::Restrict => {}
                Action::Cascade => text += &format!(" on {event} cascade"),
                Action::SetNull => text += &format!(" on {event} set null"),
            }
        }
        text + if self.deferred { " deferred" } else { "" }
    }
}
