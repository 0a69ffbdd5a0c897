//! What all files share: a preamble (magic, version), then blocks (length, checksum, data). Integers are little-endian.
//!
//! A block's checksum continues that of the block before, so blocks cannot be reordered or mixed between files.

use std::io::{self, IoSlice};

use bytes::Buf;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StorageError;
use super::file::NamedFile;

pub const FORMAT_VERSION: u32 = 1;

const PREAMBLE_BYTES: usize = 12;
const BLOCK_HEADER_BYTES: usize = 8;
/// Bounds what a damaged length can make a reader allocate.
const MAX_BLOCK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct FileKind {
    magic: &'static [u8; 8],
    description: &'static str,
}

impl FileKind {
    pub const DOCUMENT: Self = Self { magic: b"RCALLDOC", description: "document" };
    pub const SEGMENT: Self = Self { magic: b"RCALLLOG", description: "log segment" };
    pub const SNAPSHOT: Self = Self { magic: b"RCALLSNP", description: "snapshot" };
}

/// The place between two blocks of a file, for either writing or reading on.
#[derive(Clone, Copy)]
pub struct BlockCursor {
    offset: u64,
    checksum: u32,
}

impl BlockCursor {
    const FIRST: Self = Self { offset: PREAMBLE_BYTES as u64, checksum: 0 };

    pub fn write_preamble(file: &NamedFile, kind: FileKind) -> Result<Self, StorageError> {
        file.write_at(0, &mut [IoSlice::new(kind.magic), IoSlice::new(&FORMAT_VERSION.to_le_bytes())])?;
        Ok(Self::FIRST)
    }

    pub fn read_preamble(file: &NamedFile, kind: FileKind) -> Result<Self, StorageError> {
        let preamble = file.read(0, PREAMBLE_BYTES)?;
        let Some(mut version) = preamble.strip_prefix(kind.magic) else {
            return Err(file.damaged(format!("it does not start like a Rollcall {}", kind.description)));
        };
        match version.get_u32_le() {
            FORMAT_VERSION => Ok(Self::FIRST),
            found => Err(StorageError::UnsupportedVersion { path: file.path(), found }),
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn write_block(&mut self, file: &NamedFile, data: &[u8]) -> Result<(), StorageError> {
        if data.len() > MAX_BLOCK_BYTES {
            let problem = format!("a block of {} bytes exceeds the limit of {MAX_BLOCK_BYTES}", data.len());
            return Err(file.failed("write", io::Error::new(io::ErrorKind::InvalidInput, problem)));
        }
        let start = self.offset;
        *self = self.after(data);
        let (length, checksum) = ((data.len() as u32).to_le_bytes(), self.checksum.to_le_bytes());
        file.write_at(start, &mut [IoSlice::new(&length), IoSlice::new(&checksum), IoSlice::new(data)])
    }

    /// Replaces `data` with the next block. After a failure, `data` must not be used.
    pub fn read_block(&mut self, file: &NamedFile, data: &mut Vec<u8>) -> Result<(), StorageError> {
        let mut header = [0; BLOCK_HEADER_BYTES];
        file.read_into(self.offset, &mut header)?;
        let mut fields = &header[..];
        let (length, checksum) = (fields.get_u32_le() as usize, fields.get_u32_le());
        if length > MAX_BLOCK_BYTES || length as u64 > file.size()? {
            return Err(file.damaged(format!("the block at byte {} has an impossible length", self.offset)));
        }
        data.resize(length, 0);
        file.read_into(self.offset + BLOCK_HEADER_BYTES as u64, data)?;
        let next = self.after(data);
        if next.checksum != checksum {
            return Err(file.damaged(format!("the block at byte {} fails its checksum", self.offset)));
        }
        *self = next;
        Ok(())
    }

    pub fn expect_end(&self, file: &NamedFile) -> Result<(), StorageError> {
        if file.size()? == self.offset { Ok(()) } else { Err(file.damaged("it continues past its end")) }
    }

    fn after(&self, data: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(&(data.len() as u32).to_le_bytes());
        hasher.update(data);
        Self { offset: self.offset + (BLOCK_HEADER_BYTES + data.len()) as u64, checksum: hasher.finalize() }
    }
}

/// Starts a file with a preamble and one block of MessagePack, and syncs it.
pub fn write_value<T: Serialize>(file: &NamedFile, kind: FileKind, value: &T) -> Result<BlockCursor, StorageError> {
    let encoded = rmp_serde::to_vec_named(value).map_err(|cause| file.failed("encode", io::Error::other(cause)))?;
    let mut cursor = BlockCursor::write_preamble(file, kind)?;
    cursor.write_block(file, &encoded)?;
    file.sync()?;
    Ok(cursor)
}

pub fn read_value<T: DeserializeOwned>(file: &NamedFile, kind: FileKind) -> Result<(T, BlockCursor), StorageError> {
    let mut cursor = BlockCursor::read_preamble(file, kind)?;
    let mut encoded = Vec::new();
    cursor.read_block(file, &mut encoded)?;
    let value =
        rmp_serde::from_slice(&encoded).map_err(|cause| file.damaged(format!("it does not decode ({cause})")))?;
    Ok((value, cursor))
}
