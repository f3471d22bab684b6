//! The settings that may change speed, and never a result.

use std::sync::Mutex;

use rowlock::limits::MIN_POOL_BYTES;
use rowlock::{Builder, Db, Switch};

#[derive(Debug)]
pub struct Tuning {
    change_buffer: Switch,
    adaptive_hash: Switch,
    pool_size: usize,
    /// Changes buffered, changes merged and hash hits, in all the databases so far.
    counts: Mutex<[u64; 3]>,
}

impl Tuning {
    pub fn all() -> Vec<Tuning> {
        let switch = |is_on| if is_on { Switch::On } else { Switch::Off };
        let tuning = |bits: u8| Tuning {
            change_buffer: switch(bits & 1 != 0),
            adaptive_hash: switch(bits & 2 != 0),
            pool_size: if bits & 4 != 0 { 1 << 30 } else { MIN_POOL_BYTES },
            counts: Mutex::default(),
        };
        (0..8).map(tuning).collect()
    }

    pub fn apply(&self, builder: Builder) -> Builder {
        builder.change_buffer(self.change_buffer).adaptive_hash(self.adaptive_hash).pool_size(self.pool_size)
    }

    pub fn count(&self, db: &Db) {
        let (stats, mut counts) = (db.stats(), self.counts.lock().unwrap());
        let more = [stats.change_buffer.buffered, stats.change_buffer.merged, stats.adaptive_hash.hits];
        counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
    }

    /// Each feature has been at work if it is on, and not if it is off.
    pub fn assert_took_effect(&self) {
        let expected = [self.change_buffer, self.change_buffer, self.adaptive_hash].map(|switch| switch == Switch::On);
        let counts = *self.counts.lock().unwrap();
        assert_eq!(counts.map(|count| count > 0), expected, "{self:?}");
    }
}
