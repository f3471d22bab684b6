//! What a table's record holds besides its definition and its places: ids, the history of its rows' layouts, and the
//! fields of later releases. Each list is in step with the definition's.
//!
//! H1. Columns are in the order of their ids, and so are the columns of every layout. The row id comes last.
//! H2. A column has one shape in each layout from the one that added it on, and each shape widens to the next.
//! H3. A required column that some layout lacks has an initial value.
//! H4. No layout has more than `MAX_COLUMNS` columns, besides the row id.

use std::ops::Range;

use super::column::Constant;
use super::table::ROW_ID_TYPE;
use super::tagged::Unknown;
use super::{ColumnDef, IndexDef, TableDef};
use crate::base::codec::Malformed;
use crate::base::limits::{MAX_COLUMN_CHANGES, MAX_COLUMNS};
use crate::schema::key::Folding;
use crate::schema::row::{Layouts, Shape};
use crate::schema::value::{Type, Value};

/// Names a column for as long as its table lives. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ColumnId(pub u32);

#[derive(Clone, Debug)]
pub(super) struct Details {
    pub next_column_id: ColumnId,
    /// The version of the layout in which rows are written.
    pub layout: u16,
    /// No row has an earlier layout.
    pub oldest_layout: u16,
    pub columns: Vec<ColumnDetails>,
    /// In the order in which they ended.
    pub past_shapes: Vec<PastShape>,
    pub indexes: Vec<IndexDetails>,
    pub foreign_keys: Vec<Unknown>,
    pub unknown: Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct ColumnDetails {
    pub id: ColumnId,
    /// The first layout in which it has its present type.
    pub since: u16,
    /// Its value in rows from before it was added, unless that is NULL.
    pub initial: Option<Constant>,
    pub unknown: Unknown,
}

/// How a column was stored until it was widened or dropped.
#[derive(Clone, Debug)]
pub(super) struct PastShape {
    pub id: ColumnId,
    pub ty: Type,
    pub nullable: bool,
    pub layouts: Range<u16>,
    pub unknown: Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct IndexDetails {
    /// Present if some part ignores case.
    pub folding: Option<Folding>,
    pub parts: Vec<Unknown>,
    pub unknown: Unknown,
}

impl IndexDetails {
    pub fn new(index: &IndexDef) -> IndexDetails {
        IndexDetails {
            folding: index.is_folded().then_some(Folding::CURRENT),
            parts: vec![Unknown::default(); index.parts.len()],
            unknown: Unknown::default(),
        }
    }
}

impl Details {
    /// The details of a new table.
    pub fn new(def: &TableDef) -> Details {
        let count = def.columns.len() as u32;
        let column = |id| ColumnDetails { id: ColumnId(id), since: 0, initial: None, unknown: Unknown::default() };
        Details {
            next_column_id: ColumnId(count),
            layout: 0,
            oldest_layout: 0,
            columns: (0..count).map(column).collect(),
            past_shapes: Vec::new(),
            indexes: def.all_indexes().map(IndexDetails::new).collect(),
            foreign_keys: vec![Unknown::default(); def.foreign_keys.len()],
            unknown: Unknown::default(),
        }
    }

    /// Notes that the column at `position` was stored as `def` says up to, but not in, the newest layout.
    pub fn end_shape(&mut self, position: usize, def: &ColumnDef) {
        let column = &mut self.columns[position];
        let (layouts, unknown) = (column.since..self.layout, Unknown::default());
        self.past_shapes.push(PastShape { id: column.id, ty: def.ty, nullable: def.nullable, layouts, unknown });
        column.since = self.layout;
    }

    /// The version stays, so that one number never means two layouts.
    pub fn forget_earlier_layouts(&mut self) {
        self.oldest_layout = self.layout;
        self.past_shapes.clear();
        self.columns.iter_mut().for_each(|column| column.initial = None);
    }

    fn position_of(&self, id: ColumnId) -> Option<usize> {
        self.columns.binary_search_by_key(&id, |column| column.id).ok()
    }

    pub fn layouts(&self, def: &TableDef) -> Layouts {
        let end = self.layout + 1;
        let shape = |column, ty, nullable, versions| Shape { column, ty, nullable, versions };
        let past = self.past_shapes.iter();
        let past =
            past.map(|past| (past.id, shape(self.position_of(past.id), past.ty, past.nullable, past.layouts.clone())));
        let present = def.columns.iter().zip(&self.columns).enumerate();
        let present = present.map(|(i, (def, its))| (its.id, shape(Some(i), def.ty, def.nullable, its.since..end)));
        let mut shapes: Vec<_> = past.chain(present).collect();
        shapes.sort_by_key(|&(id, _)| id);

        let row_id = def.has_row_id().then(|| shape(Some(def.columns.len()), ROW_ID_TYPE, false, 0..end));
        let initial = self.columns.iter().map(|column| column.initial.clone().map_or(Value::Null, |value| value.0));
        let initial = initial.chain(def.has_row_id().then_some(Value::Null)).collect();
        let shapes = shapes.into_iter().map(|(_, shape)| shape).chain(row_id).collect();
        Layouts::new(self.oldest_layout..end, shapes, initial)
    }

    /// Checks H1 to H4 of details that were read from a record.
    pub fn check(&self, columns: &[ColumnDef]) -> Result<(), Malformed> {
        let ids = || self.columns.iter().map(|column| column.id);
        let mut all_ids = ids().chain(self.past_shapes.iter().map(|past| past.id));
        if !ids().is_sorted_by(|a, b| a < b) || all_ids.any(|id| id >= self.next_column_id) {
            return Err(Malformed("a table's record reuses a column id"));
        }
        if self.versions_are_in_range() && self.shapes_join_up(columns) && self.widest_layout() <= MAX_COLUMNS {
            Ok(())
        } else {
            Err(Malformed("a table's record has layouts that do not fit together"))
        }
    }

    fn versions_are_in_range(&self) -> bool {
        usize::from(self.layout) <= MAX_COLUMN_CHANGES
            && self.oldest_layout <= self.layout
            && self.columns.iter().all(|column| column.since <= self.layout)
            && self.past_shapes.iter().all(|past| !past.layouts.is_empty() && past.layouts.end <= self.layout)
    }

    fn shapes_join_up(&self, columns: &[ColumnDef]) -> bool {
        let mut first_layouts: Vec<_> = self.columns.iter().map(|column| column.since).collect();
        for past in self.past_shapes.iter().rev() {
            let Some(i) = self.position_of(past.id) else { continue };
            let suits = past.nullable == columns[i].nullable && past.ty.widens_to(columns[i].ty);
            if !suits || past.layouts.end != first_layouts[i] {
                return false;
            }
            first_layouts[i] = past.layouts.start;
        }
        let has_value = |i: usize| columns[i].nullable || self.columns[i].initial.is_some();
        first_layouts.iter().enumerate().all(|(i, &first)| first <= self.oldest_layout || has_value(i))
    }

    fn widest_layout(&self) -> usize {
        let ends = |past: &PastShape| [(past.layouts.start, 1), (past.layouts.end, -1)];
        let starts = self.columns.iter().map(|column| (column.since, 1));
        let mut steps: Vec<(u16, isize)> = self.past_shapes.iter().flat_map(ends).chain(starts).collect();
        steps.sort_unstable();
        let widths = steps.iter().scan(0, |width, &(_, step)| {
            *width += step;
            Some(*width as usize)
        });
        widths.max().unwrap_or(0)
    }
}
