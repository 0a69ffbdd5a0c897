//! A complete snapshot, open for reading.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
    disposal: Disposal,
}

impl Backing {
    pub fn new(disk: &Arc<dyn Disk>, file: NamedFile) -> Self {
        let file = Arc::new(file);
        Self { file: file.clone(), disposal: Disposal { disk: disk.clone(), file: Some(file) } }
    }

    pub fn file(&self) -> &NamedFile {
        &self.file
    }

    pub fn disk(&self) -> &dyn Disk {
        &*self.disposal.disk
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
    is_condemned: AtomicBool,
}

impl SnapshotFile {
    pub(super) fn load(backing: Backing) -> Result<Self, StorageError> {
        let (meta, contents_start) = read_meta(backing.file())?;
        let size = backing.file().size()?;
        Ok(Self { loaded: Arc::new(Loaded { backing, meta, size, contents_start, is_condemned: false.into() }) })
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

    /// Checks all of the file as it is now.
    pub fn verify(&self) -> Result<(), StorageError> {
        read_meta(self.file())?;
        self.read_contents(|_| Ok(()))
    }

    /// Notes that it has become unreadable, so that another of the same index may replace it. True the first time.
    pub fn condemn(&self) -> bool {
        !self.loaded.is_condemned.swap(true, Relaxed)
    }

    pub fn is_condemned(&self) -> bool {
        self.loaded.is_condemned.load(Relaxed)
    }

    pub(in crate::storage) fn file(&self) -> &NamedFile {
        self.loaded.backing.file()
    }
}

fn read_meta(file: &NamedFile) -> Result<(Vec<u8>, BlockCursor), StorageError> {
    let (mut cursor, mut meta) = (BlockCursor::read_preamble(file, FileKind::SNAPSHOT)?, Vec::new());
    cursor.read_block(file, &mut meta)?;
    Ok((meta, cursor))
}

impl fmt::Debug for SnapshotFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SnapshotFile").field("path", &self.file().path()).field("size", &self.size()).finish()
    }
}
