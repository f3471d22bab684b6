//! The redo log: a stream of checksummed frames, whose meaning the layers above decide.
//!
//! R1. An LSN is a position in the stream, and the stream is laid end to end over pre-written segment files.
//! R2. A frame's checksum covers its LSN and the log's epoch, so stale bytes in a recycled segment never parse.
//! R3. After each sync the log gets a seal, a frame that says how much is durable. A frame that does not parse is a
//!     torn tail unless a later seal, or the control file, proves that it had been synced.
//! R4. The control file names a segment before it is written to, and stops naming it before it is reused.
//! R5. Each opening starts an epoch at the log's end. The control file says where each that replay may meet starts.
//! R6. A file that the log names after its checkpoint is deleted only once a durable frame says so.

mod control;
pub(crate) mod frame;
mod group;
mod log;
mod reader;
mod ring;
mod segments;

pub(crate) use log::{DurableLsn, Log, LogSizes};
pub(crate) use reader::{Frames, StoredLog};

#[cfg(test)]
mod tests;
