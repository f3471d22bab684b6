//! What sits on the run-time API.

#[cfg(feature = "tokio")]
pub(crate) mod asynchronous;
pub mod prelude;
pub(crate) mod typed;
