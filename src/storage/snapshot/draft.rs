//! Snapshot files that are still being written.

use std::io::{self, IoSlice};
use std::sync::Arc;

use super::handle::{Backing, SnapshotFile};
use crate::storage::file::NamedFile;
use crate::storage::names::DRAFT_SNAPSHOTS;
use crate::storage::{Disk, StorageError, room};

/// A sync of the log can have to wait for other files' dirty pages, so few may build up.
const SYNC_EVERY_BYTES: usize = 4 << 20;

pub struct Draft {
    backing: Backing,
    unsynced_bytes: usize,
    failed: bool,
}

impl Draft {
    pub fn create(disk: &Arc<dyn Disk>) -> Result<Self, StorageError> {
        let file = NamedFile::create(&**disk, &DRAFT_SNAPSHOTS.name(rand::random()))?;
        Ok(Self { backing: Backing::new(disk, file), unsynced_bytes: 0, failed: false })
    }

    pub fn file(&self) -> &NamedFile {
        self.backing.file()
    }

    /// Runs a write of about `bytes`. One failure spoils the draft, since a later sync would not report it again.
    pub fn write(
        &mut self,
        bytes: usize,
        write: impl FnOnce(&NamedFile) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        if self.failed {
            return Err(self.file().failed("write", io::Error::other("an earlier write failed")));
        }
        self.failed = true;
        room::spare_log(self.backing.disk(), self.file(), bytes)?;
        write(self.file())?;
        self.unsynced_bytes += bytes;
        if self.unsynced_bytes >= SYNC_EVERY_BYTES {
            self.file().sync()?;
            self.unsynced_bytes = 0;
        }
        self.failed = false;
        Ok(())
    }

    pub fn finish(mut self) -> Result<SnapshotFile, StorageError> {
        self.write(0, NamedFile::sync)?;
        SnapshotFile::load(self.backing)
    }
}

/// A snapshot that arrives as raw bytes. Dropping it removes its file.
pub struct IncomingSnapshot {
    draft: Draft,
}

impl IncomingSnapshot {
    pub(super) fn new(draft: Draft) -> Self {
        Self { draft }
    }

    pub fn write(&mut self, raw: &[u8]) -> Result<(), StorageError> {
        self.draft.write(raw.len(), |file| file.append(&mut [IoSlice::new(raw)]))
    }

    /// Syncs the file and verifies all of it.
    pub fn finish(self) -> Result<SnapshotFile, StorageError> {
        let verified = self.draft.finish().and_then(|file| file.verify().map(|()| file));
        verified.map_err(|error| match error {
            // The fault is the sender's: this directory needs no restoring.
            StorageError::Damaged { path, problem } => StorageError::BadSnapshotReceived { path, problem },
            other => other,
        })
    }
}
