//! Every layout that a table's rows may have. A row is written in the newest, and read through its own.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Field, Layout, LongRef, OUTSIDE, Slot, fixed, has_long, read_u16, version_of};
use crate::base::codec::Malformed;
use crate::base::sync::OnceLock;
use crate::schema::value::{Type, Value, ValueRef};

/// One form that a column has had in rows.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    /// The column's position today, unless it has been dropped.
    pub column: Option<usize>,
    pub ty: Type,
    pub nullable: bool,
    /// The layouts that have it.
    pub versions: Range<u16>,
}

#[derive(Clone, Debug)]
pub(crate) struct Layouts {
    newest: Layout,
    oldest_version: u16,
    /// From the oldest on. Each is built when a row first needs it, and takes columns by their positions today.
    earlier: Box<[OnceLock<Box<Layout>>]>,
    shapes: Box<[Shape]>,
    /// What each column reads as in a row from before it was added.
    initial: Box<[Value]>,
}

impl Layouts {
    /// `shapes` are in the order in which a row stores them. The last of `versions` has one for each `initial` value.
    pub fn new(versions: Range<u16>, shapes: Box<[Shape]>, initial: Box<[Value]>) -> Layouts {
        Layouts {
            newest: build(versions.end - 1, &shapes, initial.len()),
            oldest_version: versions.start,
            earlier: versions.skip(1).map(|_| OnceLock::new()).collect(),
            shapes,
            initial,
        }
    }

    #[inline(always)]
    pub fn newest(&self) -> &Layout {
        &self.newest
    }

    /// Whether the row was written in a layout that came after all of these.
    #[inline]
    pub fn is_later(&self, body: &[u8]) -> bool {
        version_of(body).is_ok_and(|version| version > self.newest.version)
    }

    #[inline(always)]
    fn of(&self, body: &[u8]) -> Result<&Layout, Malformed> {
        let version = version_of(body)?;
        if version == self.newest.version {
            return Ok(&self.newest);
        }
        let cell = self.earlier(version).ok_or(Malformed("a row has an unknown layout version"))?;
        Ok(cell.get_or_init(|| Box::new(build(version, &self.shapes, self.initial.len()))))
    }

    #[inline(always)]
    fn earlier(&self, version: u16) -> Option<&OnceLock<Box<Layout>>> {
        self.earlier.get(usize::from(version.wrapping_sub(self.oldest_version)))
    }

    /// Reads one column.
    #[inline]
    pub fn field<'a>(&'a self, body: &'a [u8], column: usize) -> Result<Field<'a>, Malformed> {
        let layout = self.of(body)?;
        let slot = &layout.slots[column];
        if slot.stored { layout.field(body, slot) } else { Ok(Field::Value(self.initial[column].as_ref())) }
    }

    /// Reads a column that is likely to be of the kind of `ty`, a constant, and not NULL. Anything else is left to
    /// [`field`](Self::field).
    #[inline(always)]
    pub fn usual_field<'a>(&'a self, body: &'a [u8], column: usize, ty: Type) -> Option<ValueRef<'a>> {
        let version = version_of(body).ok()?;
        if version == self.newest.version {
            let slot = self.newest.slots.get(column).filter(|slot| slot.ty.is_kind_of(ty))?;
            return self.newest.usual_value(body, slot, ty);
        }
        // The first read of a layout goes to `field`, which builds it. So this path makes no call, and saves no registers.
        let layout = self.earlier(version)?.get()?;
        let slot = layout.slots.get(column)?;
        if !slot.stored {
            self.initial.get(column)?.as_kind_of(ty)
        } else if slot.ty.is_kind_of(ty) {
            layout.usual_value(body, slot, ty)
        } else if ty.is_integer() && !slot.is_null(body).ok()? {
            fixed::read_narrow(&slot.ty, body, slot.at.into()).map(|int| ValueRef::Int(int.into()))
        } else {
            None
        }
    }

    /// Every value that the row keeps outside, those of dropped columns too, each with where its reference starts.
    pub fn long_refs(&self, body: &[u8]) -> Result<SmallVec<[(usize, LongRef); 4]>, Malformed> {
        let mut found = SmallVec::new();
        if has_long(body) {
            let layout = self.of(body)?;
            for at in layout.end_offsets() {
                if let (bytes, true) = layout.variable_bytes(body, at)? {
                    found
                        .push((usize::from(read_u16(body, at)? & !OUTSIDE) - bytes.len(), LongRef::from_bytes(bytes)?));
                }
            }
        }
        Ok(found)
    }
}

fn build(version: u16, shapes: &[Shape], columns: usize) -> Layout {
    let shapes = shapes.iter().filter(|shape| shape.versions.contains(&version));
    let as_stored = Layout::new(version, shapes.clone().map(|shape| (shape.ty, shape.nullable)));
    let mut slots: Box<[_]> = vec![Slot::ABSENT; columns].into();
    for (column, &slot) in shapes.zip(&as_stored.slots).filter_map(|(shape, slot)| Some((shape.column?, slot))) {
        slots[column] = slot;
    }
    Layout { slots, ..as_stored }
}
