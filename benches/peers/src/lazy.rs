//! Values that are made only if they are needed.

use anyhow::Result;

/// Gives what is in `slot`, after filling it if it is empty.
pub fn on_first_use<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(make()?)),
    }
}
