//! What a database should hold, and the rules that it must keep.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use rowlock::{Action, ColumnDef, ForeignKey, IndexDef, IndexHandle, Reader, TableDef, Type, Value, asc, desc};

use crate::schema::fixture::values;

/// The tablespace.
pub const SHARED: &str = "shared";

/// Sorts as a value does in an index.
type SortKey = Option<(i128, String)>;

#[derive(Clone, Default)]
pub struct Tables(pub BTreeMap<String, Table>);

/// Its first column is the primary key.
#[derive(Clone, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    pub keys: Vec<Key>,
    pub rows: BTreeMap<i128, Rc<Vec<Value>>>,
    pub metadata: Vec<u8>,
    pub is_temporary: bool,
    pub is_shared: bool,
}

/// Any but the first allows NULL.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub default: Value,
    pub variants: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Index {
    pub name: String,
    pub column: String,
    pub is_unique: bool,
    pub is_descending: bool,
    pub ignores_case: bool,
}

/// A foreign key to another table, whose deletes cascade.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub column: String,
    pub parent: String,
}

impl Column {
    pub fn def(&self) -> ColumnDef {
        let def = ColumnDef::new(&self.name, self.ty).nullable().default(self.default.clone());
        if self.variants.is_empty() { def } else { def.variants(&self.variants) }
    }
}

impl Index {
    pub fn def(&self) -> IndexDef {
        let part = if self.is_descending { desc(&self.column) } else { asc(&self.column) };
        let def = IndexDef::new(&self.name, [if self.ignores_case { part.ignore_case() } else { part }]);
        if self.is_unique { def.unique() } else { def }
    }
}

impl Key {
    pub fn def(&self) -> ForeignKey {
        ForeignKey::new(&self.name, [&self.column], &self.parent).on_delete(Action::Cascade)
    }
}

impl Table {
    pub fn def(&self, name: &str) -> TableDef {
        let id = &self.columns[0];
        let def = TableDef::new(name).column(&id.name, id.ty).primary_key([asc(&id.name)]);
        let def = self.columns[1..].iter().map(Column::def).fold(def, TableDef::with_column);
        let def = self.indexes.iter().map(Index::def).fold(def, TableDef::with_index);
        let def = self.keys.iter().map(Key::def).fold(def, TableDef::foreign_key).metadata(self.metadata.clone());
        let def = if self.is_shared { def.tablespace(SHARED) } else { def };
        if self.is_temporary { def.temporary() } else { def }
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|its| its.name == column)
    }

    pub fn edit_rows(&mut self, edit: impl Fn(&mut Vec<Value>)) {
        self.rows.values_mut().for_each(|row| edit(Rc::make_mut(row)));
    }

    /// The rows in the order of an index.
    fn entries(&self, index: &Index) -> Vec<(SortKey, &Vec<Value>)> {
        let at = self.position(&index.column).unwrap();
        let key = |value: &Value| match value {
            Value::Int(int) => Some((*int, String::new())),
            Value::Text(text) => match self.columns[at].variants.iter().position(|variant| variant == text) {
                Some(rank) => Some((rank as i128, String::new())),
                None => Some((0, if index.ignores_case { text.to_lowercase() } else { text.clone() })),
            },
            _ => None,
        };
        let mut entries: Vec<_> = self.rows.values().map(|row| (key(&row[at]), &**row)).collect();
        let direct = if index.is_descending { Ordering::reverse } else { std::convert::identity };
        entries.sort_by(|a, b| direct(a.0.cmp(&b.0)));
        entries
    }

    fn suits(&self, index: &Index) -> bool {
        let is_distinct = || self.entries(index).windows(2).all(|pair| pair[0].0.is_none() || pair[0].0 != pair[1].0);
        self.position(&index.column).is_some() && (!index.is_unique || is_distinct())
    }

    /// The rows whose parent under `key` is not in `parent`.
    fn orphans(&self, key: &Key, parent: &Table) -> Vec<i128> {
        let at = self.position(&key.column).unwrap();
        let is_orphan = |row: &[Value]| matches!(row[at], Value::Int(id) if !parent.rows.contains_key(&id));
        self.rows.iter().filter(|(_, row)| is_orphan(row)).map(|(&id, _)| id).collect()
    }
}

impl Tables {
    /// A call must succeed exactly if this holds after it.
    pub fn is_sound(&self) -> bool {
        self.0.values().all(|table| {
            let holds = |key: &Key| {
                let fits =
                    |parent: &Table| parent.is_temporary == table.is_temporary && table.orphans(key, parent).is_empty();
                table.indexes.iter().any(|index| index.column == key.column)
                    && self.0.get(&key.parent).is_some_and(fits)
            };
            table.indexes.iter().all(|index| table.suits(index)) && table.keys.iter().all(holds)
        })
    }

    pub fn cascade(&mut self) {
        while let Some((name, id)) = self.first_orphan() {
            self.0.get_mut(&name).unwrap().rows.remove(&id);
        }
    }

    fn first_orphan(&self) -> Option<(String, i128)> {
        self.0.iter().find_map(|(name, table)| {
            table.keys.iter().find_map(|key| Some((name.clone(), *table.orphans(key, &self.0[&key.parent]).first()?)))
        })
    }

    /// `index` gives a table's index by both their names.
    pub fn assert_seen_by(
        &self,
        reader: &impl Reader,
        definitions: Vec<TableDef>,
        index: impl Fn(&str, &str) -> IndexHandle,
    ) {
        assert_eq!(definitions, Vec::from_iter(self.0.iter().map(|(name, table)| table.def(name))));
        for (name, table) in &self.0 {
            let rows = values(index(name, "primary").scan(reader));
            assert!(rows.iter().eq(table.rows.values().map(|row| &**row)), "the rows of {name} differ");
            for its in &table.indexes {
                let rows = values(index(name, &its.name).scan(reader));
                assert!(rows.iter().eq(table.entries(its).iter().map(|entry| entry.1)), "{} differs", its.name);
            }
        }
    }
}
