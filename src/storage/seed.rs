//! The state that a restored directory founds its cluster with. It has the form of a snapshot. Every call may block.

use std::io::{self, Write};
use std::sync::Arc;

use super::names::{DRAFT_SNAPSHOTS, SEED};
use super::snapshot::open_published;
use super::{Disk, SnapshotFile, Snapshots, StorageError, file};

/// Its metadata is the `id` that it was written with.
pub fn read_seed(disk: &Arc<dyn Disk>) -> Result<Option<SnapshotFile>, StorageError> {
    file::list(&**disk)?.iter().any(|name| name == SEED).then(|| open_published(disk, SEED)).transpose()
}

/// Refuses a directory that holds anything of worth.
pub fn write_seed(
    disk: &Arc<dyn Disk>,
    id: &[u8],
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), StorageError> {
    // A volume's root has the one, and an interrupted restore leaves the other.
    let is_litter = |name: &String| name == "lost+found" || DRAFT_SNAPSHOTS.number(name).is_some();
    if let Some(file) = file::list(&**disk)?.into_iter().filter(|name| !is_litter(name)).min() {
        return Err(StorageError::NotEmpty { path: disk.path().to_owned(), file });
    }
    Snapshots::open(disk.clone())?.write(id, contents)?.file().rename_durably(&**disk, SEED)
}

pub fn discard_seed(disk: &dyn Disk) {
    file::discard(disk, SEED);
}
