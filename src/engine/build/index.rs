//! One index of an online build. A repeated unique value fails the build only if it is still repeated after catching up.

use std::collections::BTreeSet;

use super::source::Source;
use super::unique_value;
use crate::base::codec::KeyBuf;
use crate::base::error::Result;
use crate::base::progress::Task;
use crate::base::sync::Arc;
use crate::storage::btree::{Cursor, Direction, Tree};
use crate::table::open_table::Table;
use crate::table::row::RowBuf;
use crate::table::scan::keys_with_prefix;
use crate::table::session::Session;
use crate::table::sort::Sorter;
use crate::txn::stamp::Stamp;
use crate::txn::view::View;

/// With more repeated values than this, a build fails at once.
const MAX_SUSPECTS: usize = 1000;

pub(super) struct IndexBuild {
    pub index: usize,
    pub tree: Arc<Tree>,
    row: RowBuf,
    suspects: Suspects,
}

/// Unique values that have been seen twice.
#[derive(Default)]
struct Suspects(BTreeSet<KeyBuf>);

impl Suspects {
    fn add(&mut self, table: &Table, index: usize, value: &[u8]) -> Result<()> {
        self.0.insert(value.into());
        if self.0.len() > MAX_SUSPECTS { Err(table.duplicate(index, value)) } else { Ok(()) }
    }
}

impl IndexBuild {
    /// Builds the tree from the sorted entries of `view`.
    pub fn start(source: &mut Source<'_>, session: &mut Session, view: &View, index: usize) -> Result<IndexBuild> {
        let row = source.buffer_for(source.table.schema.indexes()[index].columns())?;
        let (mut sorter, mut key) =
            (Sorter::new(source.store(), source.options.sort_bytes(source.store())), KeyBuf::new());
        source.scan(Task::Read, view, &row, |primary, row| {
            row.key_in(index, primary, &mut key)?;
            sorter.push(&key, &[])
        })?;
        let mut meter = source.meter(Task::Write, Some(sorter.count()))?;
        let (mut sorted, mut new, mut suspects) = (sorter.finish()?, source.start_tree(index)?, Suspects::default());
        while let Some((key, _)) = sorted.next()? {
            if let Some(value) = new.push_entry(&source.table, index, key)? {
                suspects.add(&source.table, index, value)?;
            }
            source.brake.tick();
            meter.tick()?;
        }
        source.brake.release();
        drop(sorted);
        Ok(IndexBuild { index, tree: meter.finish().and_then(|_| new.finish(session))?, row, suspects })
    }

    /// Moves the entry of one row from one view to the next.
    pub fn follow(&mut self, source: &Source<'_>, (before, after): (&View, &View), primary: &[u8]) -> Result<()> {
        let (old, new) = (self.entry_of(source, before, primary)?, self.entry_of(source, after, primary)?);
        if old == new {
            return Ok(());
        }
        old.map_or(Ok(()), |old| self.tree.remove(source.store(), &old))?;
        let Some(new) = new else { return Ok(()) };
        self.tree.put(source.store(), &new, &Stamp::BUILT.entry())?;
        match unique_value(&source.table, self.index, &new) {
            Some(value) if self.is_repeated(source, after, value)? => {
                self.suspects.add(&source.table, self.index, value)
            }
            _ => Ok(()),
        }
    }

    /// Fails if a unique value is there twice. The tree agrees with `view`.
    pub fn judge(&mut self, source: &Source<'_>, view: &View) -> Result<()> {
        while let Some(value) = self.suspects.0.pop_first() {
            if self.is_repeated(source, view, &value)? {
                return Err(source.table.duplicate(self.index, &value));
            }
        }
        Ok(())
    }

    /// Whether two rows have a unique value. In the middle of a round, an entry may be of a row that has lost it.
    fn is_repeated(&mut self, source: &Source<'_>, view: &View, value: &[u8]) -> Result<bool> {
        let mut cursor = Cursor::new(keys_with_prefix(value.into()), Direction::Forward);
        let (mut key, mut rows) = (KeyBuf::new(), 0);
        while rows < 2 && cursor.advance(source.store(), &self.tree)? {
            cursor.key(&mut key);
            rows += usize::from(self.entry_of(source, view, &key[value.len()..])?.is_some_and(|its| its == key));
        }
        Ok(rows == 2)
    }

    /// The entry of one row, if `view` has that.
    fn entry_of(&mut self, source: &Source<'_>, view: &View, primary: &[u8]) -> Result<Option<KeyBuf>> {
        let (mut key, Some(row)) = (KeyBuf::new(), source.get(view, primary, &mut self.row)?) else { return Ok(None) };
        row.key_in(self.index, primary, &mut key).map(|_| Some(key))
    }
}
