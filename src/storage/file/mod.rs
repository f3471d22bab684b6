//! The files of a database: their names, their common header, and handles that name them in errors.

mod directory;
mod draft;
mod handle;
mod header;
mod readers;
mod tablespaces;
#[cfg(test)]
mod tests;

pub(crate) use directory::{Directory, FileName, Found, PageIo};
pub(crate) use draft::Draft;
pub(crate) use handle::Handle;
pub(crate) use header::HEADER_BLOCK;
pub(crate) use tablespaces::Tablespaces;

/// The size of a page, in bytes.
pub(crate) const PAGE_SIZE: usize = 16 * 1024;
