//! What sits on the run-time API.

#[cfg(feature = "tokio")]
pub(crate) mod asynchronous;
