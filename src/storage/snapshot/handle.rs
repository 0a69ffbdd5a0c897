//! A complete snapshot, open for reading.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;

use super::contents::ContentsReader;
use crate::storage::file::{self, NamedFile};
use crate::storage::format::{BlockCursor, FileKind};
use crate::storage::names::DRAFT_SNAPSHOTS;
use crate::storage::{Disk, StorageError};

/// An open snapshot file, which is removed on drop if it is still a draft.
pub struct Backing {
    file: Arc<NamedFile>,
    /// Dropped after `file`, so that it passes on the last reference.
    _disposal: Disposal,
}

impl Backing {
    pub fn new(disk: &Arc<dyn Disk>, file: NamedFile) -> Self {
        let file = Arc::new(file);
        Self { file: file.clone(), _disposal: Disposal { disk: disk.clone(), file: Some(file) } }
    }

    pub fn file(&self) -> &NamedFile {
        &self.file
    }
}

/// Async code drops handles too, and freeing gigabytes is slow, whether on removal or on the last close after it.
struct Disposal {
    disk: Arc<dyn Disk>,
    file: Option<Arc<NamedFile>>,
}

impl Drop for Disposal {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        let draft_on = DRAFT_SNAPSHOTS.number(&file.name()).map(|_| self.disk.clone());
        self.disk.background(Box::new(move || {
            if let Some(disk) = draft_on {
                file::discard(&*disk, &file.name());
            }
        }));
    }
}

/// A snapshot, which stays readable after it is replaced.
#[derive(Clone)]
pub struct SnapshotFile {
    loaded: Arc<Loaded>,
}

struct Loaded {
    backing: Backing,
    meta: Vec<u8>,
    size: u64,
    contents_start: BlockCursor,
}

impl SnapshotFile {
    pub(super) fn load(backing: Backing) -> Result<Self, StorageError> {
        let mut cursor = BlockCursor::read_preamble(backing.file(), FileKind::SNAPSHOT)?;
        let mut meta = Vec::new();
        cursor.read_block(backing.file(), &mut meta)?;
        let size = backing.file().size()?;
        Ok(Self { loaded: Arc::new(Loaded { backing, meta, size, contents_start: cursor }) })
    }

    pub fn meta(&self) -> &[u8] {
        &self.loaded.meta
    }

    /// The size of the whole file.
    pub fn size(&self) -> u64 {
        self.loaded.size
    }

    /// Up to `max` bytes of the file as it is, and none at its end. Their receiver verifies them.
    pub fn read_raw(&self, offset: u64, max: usize) -> Result<Bytes, StorageError> {
        let length = self.size().saturating_sub(offset).min(max as u64);
        self.file().read(offset, length as usize).map(Bytes::from)
    }

    /// Gives `parse` only verified bytes, and succeeds only if the whole file is sound, however much `parse` reads.
    pub fn read_contents<T>(&self, parse: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T, StorageError> {
        let mut reader = ContentsReader::new(self.file(), self.loaded.contents_start);
        let outcome = parse(&mut reader);
        reader.finish(outcome)
    }

    pub(super) fn verify(&self) -> Result<(), StorageError> {
        self.read_contents(|_| Ok(()))
    }

    pub(in crate::storage) fn file(&self) -> &NamedFile {
        self.loaded.backing.file()
    }
}

impl fmt::Debug for SnapshotFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SnapshotFile").field("path", &self.file().path()).field("size", &self.size()).finish()
    }
}
