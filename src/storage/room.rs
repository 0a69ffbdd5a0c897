//! Telling a full disk from other failures, and finding out when it has room again.

use std::io::{self, IoSlice};

use super::file::{self, NamedFile};
use super::names::PROBE;
use super::{Disk, StorageError};

/// Enough for the log to go on for a while.
const LOG_ROOM_BYTES: usize = 2 << 20;

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Fails if writing so much to the file would leave the log too little.
pub(super) fn spare_log(disk: &dyn Disk, file: &NamedFile, bytes: usize) -> Result<(), StorageError> {
    if disk.space().is_ok_and(|space| space.free < (bytes + LOG_ROOM_BYTES) as u64) {
        let problem = format!("the disk is nearly full, and its last {} MiB are left to the log", LOG_ROOM_BYTES >> 20);
        return Err(file.failed("write", io::Error::new(io::ErrorKind::StorageFull, problem)));
    }
    Ok(())
}

/// Tries a real write, since the free space that a system reports ignores quotas. It blocks.
pub fn check_room(disk: &dyn Disk) -> Result<(), StorageError> {
    let probe = NamedFile::create(disk, PROBE)?;
    // The open file keeps its space, and a crash leaves nothing behind.
    file::discard(disk, PROBE);
    // Zeros would take no space where files are compressed.
    let mut noise = vec![0; LOG_ROOM_BYTES];
    rand::fill(&mut noise[..]);
    probe.append(&mut [IoSlice::new(&noise)])?;
    probe.sync()
}
