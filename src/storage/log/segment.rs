//! The files of the log: a header that sums up all earlier segments, then records, and perhaps zeros.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, Summary};
use super::record::{Position, Slot};
use crate::storage::file::NamedFile;
use crate::storage::format::{self, FileKind};
use crate::storage::names::{DRAFT_SEGMENT, LOG_HEAD, SEGMENTS};
use crate::storage::{Disk, StorageError, write_document};

#[derive(Serialize, Deserialize)]
pub struct Header {
    number: u64,
    salt: u64,
    /// Reveals a previous segment that has lost whole records.
    pub previous_size: u64,
    pub summary: Summary,
}

/// A segment, and the place of its next record.
pub struct Segment {
    pub file: Arc<NamedFile>,
    pub next: Position,
    /// Up to here the file has records or zeros.
    prepared: u64,
}

impl Segment {
    /// Durably starts the segment after `previous`. Until the head names it, it is a leftover that recovery removes.
    pub fn create(disk: &dyn Disk, previous: Option<Position>, summary: Summary) -> Result<Self, StorageError> {
        let (number, previous_size) = previous.map_or((1, 0), |end| (end.segment + 1, end.offset));
        let header = Header { number, salt: rand::random(), previous_size, summary };
        let file = NamedFile::create(disk, DRAFT_SEGMENT)?;
        let offset = format::write_value(&file, FileKind::SEGMENT, &header)?.offset();
        file.rename_durably(disk, &SEGMENTS.name(number))?;
        write_document(disk, LOG_HEAD, &number)?;
        Ok(Self::new(file, &header, offset))
    }

    /// Opens a segment at its first record.
    pub fn open(disk: &dyn Disk, number: u64) -> Result<(Self, Header), StorageError> {
        let file = NamedFile::open(disk, &SEGMENTS.name(number))?;
        let (header, cursor) = format::read_value::<Header>(&file, FileKind::SEGMENT)?;
        if header.number != number {
            return Err(file.damaged(format!("it holds segment {}", header.number)));
        }
        Ok((Self::new(file, &header, cursor.offset()), header))
    }

    fn new(file: NamedFile, header: &Header, offset: u64) -> Self {
        Self {
            file: Arc::new(file),
            next: Position { segment: header.number, salt: header.salt, offset },
            prepared: offset,
        }
    }

    /// Durably writes the next record, and after a small one that reaches new ground, a runway of zeros.
    pub fn write(&mut self, parts: Vec<IoSlice<'_>>, runway_bytes: usize) -> Result<(), StorageError> {
        let start = self.next.offset;
        // Nobody was told of a record that failed. Left in place, it would pass for damage and put the log in doubt.
        self.write_and_sync(parts, runway_bytes).inspect_err(|_| drop(self.file.truncate(start)))
    }

    fn write_and_sync(&mut self, mut parts: Vec<IoSlice<'_>>, runway_bytes: usize) -> Result<(), StorageError> {
        let (start, size) = (self.next.offset, parts.iter().map(|part| part.len()).sum::<usize>());
        self.next.offset += size as u64;
        self.file.write_at(start, &mut parts)?;
        if self.next.offset > self.prepared && size < runway_bytes / 8 {
            self.file.write_at(self.next.offset, &mut [IoSlice::new(&vec![0; runway_bytes])])?;
            self.prepared = self.next.offset + runway_bytes as u64;
        }
        self.file.sync()
    }
}

/// The log as it is on disk.
pub struct Stored {
    pub slots: Ledger<Slot>,
    pub files: BTreeMap<u64, Arc<NamedFile>>,
}

impl Stored {
    /// Takes out the segments that come before every entry. The newest always stays, for its summary.
    pub fn take_unneeded(&mut self) -> Vec<Arc<NamedFile>> {
        let newest = self.files.keys().next_back().copied().unwrap_or_default();
        let oldest_needed = self.slots.oldest_held().map_or(newest, |slot| slot.segment);
        self.files.extract_if(..oldest_needed, |_, _| true).map(|(_, file)| file).collect()
    }
}
