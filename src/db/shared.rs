//! What every handle to one open database points at.

use super::meter::LogMeter;
use super::workers::Workers;
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::base::sync::{Arc, Mutex};
use crate::engine::pipeline::Pipeline;
use crate::engine::state::Engine;
use crate::txn::transaction::Settings;

/// Dropping it closes the database.
#[repr(align(128))] // Keeps the counts of its `Arc` off the line that readers use.
pub(crate) struct Shared {
    pub engine: Arc<Engine>,
    pub defaults: Settings,
    pub pipeline: Arc<Pipeline>,
    /// What the layers above have worked out about this database.
    pub memo: Memo,
    pub log_meter: LogMeter,
    life: Mutex<Life>,
}

enum Life {
    Open { _workers: Option<Workers> },
    Closed(Result<()>),
}

impl Shared {
    pub fn start(engine: Engine, defaults: Settings) -> Result<Arc<Shared>> {
        let (engine, pipeline) = (Arc::new(engine), Arc::default());
        let _workers = engine.may_spawn.then(|| Workers::start(&engine, &pipeline)).transpose()?;
        Ok(Arc::new(Shared {
            log_meter: LogMeter::starting_at(engine.system.store.log().end()),
            engine,
            defaults,
            pipeline,
            memo: Memo::default(),
            life: Mutex::new(Life::Open { _workers }),
        }))
    }

    /// Closing again gives the same result.
    pub fn close(&self) -> Result<()> {
        let mut life = self.life.lock();
        if let Life::Closed(result) = &*life {
            return result.clone();
        }
        *life = Life::Closed(Ok(())); // Joins the threads.
        self.pipeline.close(&self.engine);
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
