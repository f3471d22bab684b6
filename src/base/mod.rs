//! What every layer needs.

pub(crate) mod clock;
pub(crate) mod codec;
pub(crate) mod error;
pub(crate) mod ids;
pub mod limits;
pub(crate) mod sync;
