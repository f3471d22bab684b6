//! Measures the log's rate from the calls that ask for it, so that nothing need run between them.

use crate::base::clock::{Duration, Instant};
use crate::base::ids::Lsn;
use crate::base::sync::Mutex;

pub(crate) struct LogMeter {
    pub opened: Instant,
    /// The log's end at two moments, a second or more apart, the older first.
    samples: Mutex<[(Instant, Lsn); 2]>,
}

impl LogMeter {
    pub fn starting_at(end: Lsn) -> LogMeter {
        let opened = Instant::now();
        LogMeter { opened, samples: Mutex::new([(opened, end); 2]) }
    }

    pub fn bytes_per_second(&self, end: Lsn) -> f64 {
        let (mut samples, now) = (self.samples.lock(), Instant::now());
        if now - samples[1].0 >= Duration::from_secs(1) {
            *samples = [samples[1], (now, end)];
        }
        let (then, start) = samples[0];
        end.0.saturating_sub(start.0) as f64 / (now - then).as_secs_f64().max(1e-9)
    }
}
