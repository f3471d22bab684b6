//! The header that starts every file. It is written once, and synced before anything refers to the file.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::{FileName, Handle};
use crate::base::codec::Malformed;
use crate::base::error::Result;
use crate::base::ids::DatabaseId;

/// The bytes that a file sets aside for its header. A tablespace sets aside all of page 0.
pub(crate) const HEADER_BLOCK: u64 = 4096;

const MAGIC: [u8; 8] = *b"rowlock\0";
const FORMAT_VERSION: u32 = 1;

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct FileHeader {
    magic: [u8; 8],
    version: U32,
    kind: U32,
    number: U64, // With `kind`, exposes a file under another's name.
    database: [u8; 16],
    required_features: U64, // A reader refuses bits that it does not know.
    ignorable_features: U64,
    reserved: U32,
    checksum: U32, // Covers all that comes before it.
}
const _: () = assert!(size_of::<FileHeader>() == 64);

impl FileHeader {
    fn expected_checksum(&self) -> u32 {
        crc32fast::hash(&self.as_bytes()[..std::mem::offset_of!(FileHeader, checksum)])
    }
}

pub(super) fn write(file: &Handle, name: FileName, database: DatabaseId) -> Result<()> {
    let (kind, number) = name.kind_and_number();
    let mut header = FileHeader {
        magic: MAGIC,
        version: FORMAT_VERSION.into(),
        kind: kind.into(),
        number: number.into(),
        database: database.0,
        ..FileHeader::new_zeroed()
    };
    header.checksum = header.expected_checksum().into();
    file.write(header.as_bytes(), 0)
}

/// Checks that `file` is what its name says, and returns the database that it belongs to.
pub(super) fn read(file: &Handle, name: FileName) -> Result<DatabaseId> {
    let mut header = FileHeader::new_zeroed();
    file.read(header.as_mut_bytes(), 0)?;
    if header.magic != MAGIC {
        return Err(file.corrupt(0, Malformed("it does not start as a rowlock file does")));
    }
    if header.checksum != header.expected_checksum() {
        return Err(file.corrupt(0, Malformed("the header's checksum does not match")));
    }
    if header.version != FORMAT_VERSION || header.required_features != 0 {
        let (version, features) = (header.version, header.required_features.get());
        return Err(file.wrong(format!("it needs a later rowlock (format {version}, features {features:#x})")));
    }
    if (header.kind.get(), header.number.get()) != name.kind_and_number() {
        return Err(file.wrong("it was written under another name"));
    }
    Ok(DatabaseId(header.database))
}
