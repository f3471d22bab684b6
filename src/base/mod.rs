//! What every layer needs.

pub(crate) mod clock;
pub(crate) mod codec;
pub(crate) mod error;
pub(crate) mod health;
pub(crate) mod ids;
pub mod limits;
pub(crate) mod memo;
pub(crate) mod prefetch;
pub(crate) mod progress;
pub(crate) mod step;
pub(crate) mod switch;
pub(crate) mod sync;
