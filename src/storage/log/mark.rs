//! A note beside the log of how far it has been synced, and of the vote then. It reveals an end that was zeroed or cut
//! off, which looks like a log that was never longer, and it keeps the vote from being lost with that end.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::record::Position;
use crate::storage::file::{self, NamedFile};
use crate::storage::format::{self, FileKind};
use crate::storage::names::LOG_MARK;
use crate::storage::{Disk, StorageError};

/// Where the records of a log end. Later ends are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct End {
    segment: u64,
    offset: u64,
}

impl From<Position> for End {
    fn from(Position { segment, offset, .. }: Position) -> Self {
        End { segment, offset }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub end: End,
    pub vote: Option<Bytes>,
}

impl Mark {
    /// A crash can tear the mark, but only while the log has all that it says, so one that is unreadable is ignored.
    pub fn read(disk: &dyn Disk) -> Result<Option<Mark>, StorageError> {
        let Some(file) = NamedFile::open_if_present(disk, LOG_MARK)? else { return Ok(None) };
        match format::read_value(&file, FileKind::DOCUMENT) {
            Ok((mark, _)) => Ok(Some(mark)),
            Err(StorageError::Damaged { .. } | StorageError::UnsupportedVersion { .. }) => {
                tracing::warn!("ignoring {}, which is torn or damaged", file.path().display());
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Overwrites the mark in place: elections wait for it, and a rename would wait for the file system's journal.
#[derive(Default)]
pub struct Marker {
    written: Option<(NamedFile, End)>,
}

impl Marker {
    pub fn is_at(&self, end: End) -> bool {
        self.written.as_ref().is_some_and(|(_, marked)| *marked == end)
    }

    pub fn write(&mut self, disk: &dyn Disk, mark: &Mark) -> Result<(), StorageError> {
        let is_new = self.written.is_none();
        // One that is there is not emptied, lest a crash leave the last record with the only copy of the vote.
        let file = match self.written.take() {
            Some((file, _)) => file,
            None => {
                NamedFile::open_if_present(disk, LOG_MARK)?.map_or_else(|| NamedFile::create(disk, LOG_MARK), Ok)?
            }
        };
        format::write_value(&file, FileKind::DOCUMENT, mark)?;
        self.written = Some((file, mark.end));
        if is_new { file::sync_directory(disk) } else { Ok(()) }
    }
}
