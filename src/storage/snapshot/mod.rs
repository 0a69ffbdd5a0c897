//! Snapshot files: a block of metadata, blocks of contents, and an empty block as the end mark. Every call may block.

mod contents;
mod draft;
mod handle;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use self::contents::ContentsWriter;
use self::draft::Draft;
pub use self::draft::IncomingSnapshot;
use self::handle::Backing;
pub use self::handle::SnapshotFile;
use super::file::{self, NamedFile};
use super::names::{DRAFT_SNAPSHOTS, SNAPSHOTS};
use super::{Disk, StorageError};

/// The current snapshot of a directory, and the making of its successors.
#[derive(Clone)]
pub struct Snapshots {
    shared: Arc<Shared>,
}

struct Shared {
    disk: Arc<dyn Disk>,
    /// Held throughout a publication. It is apart from `current` so that readers never wait for the disk.
    current_index: Mutex<Option<u64>>,
    current: Mutex<Option<SnapshotFile>>,
}

impl Snapshots {
    /// Finds the current snapshot and removes all others. Its contents are checked as they are read.
    pub fn open(disk: Arc<dyn Disk>) -> Result<Snapshots, StorageError> {
        let mut older = SNAPSHOTS.list(&*disk)?;
        let index = older.pop();
        let current = index.map(|index| open_published(&disk, &SNAPSHOTS.name(index))).transpose()?;
        if let Some(current) = current.as_ref().filter(|_| !older.is_empty()) {
            // An older snapshot could be the only sound one.
            current.verify()?;
            SNAPSHOTS.discard_where(&*disk, |other| Some(other) < index)?;
        }
        DRAFT_SNAPSHOTS.discard_where(&*disk, |_| true)?;
        let shared = Shared { disk, current_index: Mutex::new(index), current: Mutex::new(current) };
        Ok(Snapshots { shared: Arc::new(shared) })
    }

    /// Streams a snapshot to a synced temporary file, which is removed unless it is published.
    pub fn write(
        &self,
        meta: &[u8],
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<SnapshotFile, StorageError> {
        let mut writer = ContentsWriter::new(Draft::create(&self.shared.disk)?, meta)?;
        let outcome = contents(&mut writer);
        writer.finish(outcome)
    }

    /// Starts a copy of a snapshot from what [`SnapshotFile::read_raw`] gives elsewhere.
    pub fn receive(&self) -> Result<IncomingSnapshot, StorageError> {
        Draft::create(&self.shared.disk).map(IncomingSnapshot::new)
    }

    /// Durably makes `file` current and removes older ones, unless the current one is later, or as late and sound.
    pub fn publish(&self, index: u64, file: &SnapshotFile) -> Result<(), StorageError> {
        let disk = &*self.shared.disk;
        let mut current_index = self.shared.current_index.lock();
        let is_sound = self.current().is_some_and(|current| !current.is_condemned());
        if *current_index > Some(index) || (*current_index == Some(index) && is_sound) {
            return Ok(());
        }
        file.file().rename_durably(disk, &SNAPSHOTS.name(index))?;
        *current_index = Some(index);
        let _replaced = self.shared.current.lock().replace(file.clone());
        SNAPSHOTS.discard_where(disk, |other| other < index)
    }

    /// Does no I/O.
    pub fn current(&self) -> Option<SnapshotFile> {
        self.shared.current.lock().clone()
    }
}

pub(super) fn open_published(disk: &Arc<dyn Disk>, name: &str) -> Result<SnapshotFile, StorageError> {
    let file = NamedFile::open(&**disk, name)?;
    // Its publisher may have been killed before the rename was durable.
    file::sync_directory(&**disk)?;
    SnapshotFile::load(Backing::new(disk, file))
}

#[cfg(test)]
mod mutated;
