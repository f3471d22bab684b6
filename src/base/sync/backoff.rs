//! Waiting for something that another thread is about to finish.

use crate::base::clock::Duration;

/// Spins, then yields, then naps.
#[derive(Default)]
pub(crate) struct Backoff {
    rounds: u32,
}

impl Backoff {
    const SPINS: u32 = 6;
    const YIELDS: u32 = 64;

    /// Spins a little longer each time. Returns false once it is better to give up the processor.
    pub fn spin(&mut self) -> bool {
        if self.rounds >= Self::SPINS {
            return false;
        }
        (0..1 << self.rounds).for_each(|_| std::hint::spin_loop());
        self.rounds += 1;
        true
    }

    pub fn wait(&mut self) {
        if self.spin() {
            return;
        }
        if self.rounds < Self::YIELDS {
            self.rounds += 1;
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}
