//! Opening a database.

use std::path::Path;

use super::database::Db;
use super::options::{Builder, TxnOptions};
use super::shared::Shared;
use crate::base::error::{Error, Result};
use crate::engine::build::BuildOptions;
use crate::engine::state::Engine;
use crate::storage::vfs::MemoryVfs;
use crate::txn::options::{Durability, Isolation};

impl Builder {
    /// Opens the database in `dir`, and recovers it if it was not closed.
    pub fn open(self, dir: impl AsRef<Path>) -> Result<Db> {
        self.start(dir.as_ref(), false)
    }

    /// Like [`open`](Self::open), but makes a new database if `dir` is empty or does not exist.
    pub fn open_or_create(self, dir: impl AsRef<Path>) -> Result<Db> {
        self.start(dir.as_ref(), true)
    }

    /// Makes a new database whose files are in memory, and which behaves as any other.
    pub fn in_memory(self) -> Result<Db> {
        self.vfs(MemoryVfs::new()).open_or_create("memory")
    }

    fn start(self, dir: &Path, may_create: bool) -> Result<Db> {
        if dir.as_os_str().is_empty() {
            return Err(Error::misuse("the path of the database's directory is empty"));
        }
        self.declarations.check()?;
        let db = Db(Shared::start(Engine::open(dir, &self.open_options(may_create)?)?, self.defaults)?);
        // A scan that a migration has kept would otherwise keep the directory locked.
        self.prepare(&db).inspect_err(|_| _ = db.close())?;
        Ok(db)
    }

    fn prepare(&self, db: &Db) -> Result<()> {
        let options = BuildOptions::new().progress(self.progress.clone());
        db.refold(&options)?;
        if self.declarations.is_empty() {
            return Ok(());
        }
        // Whatever the defaults are for the program's own transactions.
        let tx = db.begin_with(TxnOptions::new().isolation(Isolation::ReadCommitted).durability(Durability::Sync))?;
        self.declarations.apply(&tx, &options)?;
        tx.commit()
    }
}

impl Db {
    /// Rebuilds the indexes whose text was folded by other rules than this release has.
    fn refold(&self, options: &BuildOptions) -> Result<()> {
        let engine = &self.0.engine;
        let tables = engine.catalog.tables_in(&engine.system.registry.latest_view());
        let mut stale = tables.iter().filter(|table| table.schema.with_current_folding().is_some());
        stale.try_for_each(|table| self.write(|tx| tx.ddl(|ddl| ddl.refold(table.schema.name(), options))))
    }
}
