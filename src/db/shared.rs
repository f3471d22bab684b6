//! What every handle to one open database points at.

use super::workers::Workers;
use crate::base::error::Result;
use crate::base::sync::{Arc, Mutex};
use crate::engine::state::Engine;
use crate::txn::transaction::Settings;

/// Dropping it closes the database.
#[repr(align(128))] // Keeps the counts of its `Arc` off the line that readers use.
pub(crate) struct Shared {
    pub engine: Arc<Engine>,
    pub defaults: Settings,
    life: Mutex<Life>,
}

enum Life {
    Open { _workers: Option<Workers> },
    Closed(Result<()>),
}

impl Shared {
    pub fn start(engine: Engine, defaults: Settings, background_threads: bool) -> Result<Arc<Shared>> {
        let engine = Arc::new(engine);
        let _workers = background_threads.then(|| Workers::start(&engine)).transpose()?;
        Ok(Arc::new(Shared { engine, defaults, life: Mutex::new(Life::Open { _workers }) }))
    }

    /// Closing again gives the same result.
    pub fn close(&self) -> Result<()> {
        let mut life = self.life.lock();
        if let Life::Closed(result) = &*life {
            return result.clone();
        }
        *life = Life::Closed(Ok(())); // Joins the threads.
        let result = self.engine.close();
        *life = Life::Closed(result.clone());
        result
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Nothing that was acknowledged depends on this, and `Db::close` is there for those who want to know.
        let _ = self.close();
    }
}
