//! Locks, atomics and parking. The engine takes them from here alone, so that a model checker can replace them.

mod backoff;
mod latch;
mod signal;
mod turn;

pub(crate) use backoff::Backoff;
pub(crate) use crossbeam_utils::CachePadded;
pub(crate) use latch::{Latch, Version};
pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
pub(crate) use signal::Signal;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering};
pub(crate) use std::sync::{Arc, OnceLock, Weak};
pub(crate) use std::thread;
pub(crate) use turn::Turn;

#[cfg(test)]
mod tests;
