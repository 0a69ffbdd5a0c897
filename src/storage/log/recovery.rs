//! Rebuilds the log from its files. Nothing is changed until all of them have been checked.

use std::collections::BTreeMap;

use super::ledger::{Ledger, Operation, Summary};
use super::record::{self, Flaw};
use super::segment::{Header, Segment, Stored};
use crate::storage::file::{self, NamedFile};
use crate::storage::names::{LOG_HEAD, SEGMENTS};
use crate::storage::{Disk, StorageError, read_document};

pub struct Recovered {
    pub stored: Stored,
    pub newest: Option<Segment>,
    pub dropped_tail: bool,
}

pub fn recover(disk: &dyn Disk) -> Result<Recovered, StorageError> {
    let numbers = SEGMENTS.list(disk)?;
    let head = read_document::<u64>(disk, LOG_HEAD)?;
    for &number in numbers.iter().filter(|&&number| Some(number) > head) {
        check_unused(disk, number, head)?;
    }
    let stored = Stored { slots: Ledger::new(Summary::default()), files: BTreeMap::new() };
    let mut recovered = Recovered { stored, newest: None, dropped_tail: false };
    if let Some(head) = head {
        recovered.replay_through(disk, head, &numbers)?;
    }
    recovered.make_durable()?;
    recovered.stored.take_unneeded();
    SEGMENTS.discard_where(disk, |number| !recovered.stored.files.contains_key(&number))?;
    Ok(recovered)
}

/// A crash can leave one segment beyond the head, with no record in it. Anything more means that the head is wrong.
fn check_unused(disk: &dyn Disk, number: u64, head: Option<u64>) -> Result<(), StorageError> {
    let (segment, _) = Segment::open(disk, number)?;
    let holds_records = segment.file.size()? > segment.next.offset;
    if !holds_records && number.checked_sub(1) == Some(head.unwrap_or_default()) {
        return Ok(());
    }
    Err(match head {
        Some(_) => NamedFile::open(disk, LOG_HEAD)?.damaged(format!("it is older than {}", SEGMENTS.name(number))),
        None => file::missing(disk, LOG_HEAD),
    })
}

impl Recovered {
    fn replay_through(&mut self, disk: &dyn Disk, head: u64, numbers: &[u64]) -> Result<(), StorageError> {
        // Removals reach the disk in any order, so purged segments may linger before a gap.
        let unbroken = (1..=head).rev().take_while(|number| numbers.binary_search(number).is_ok());
        let oldest = unbroken.last().ok_or_else(|| file::missing(disk, &SEGMENTS.name(head)))?;
        for number in oldest..=head {
            let (mut segment, header) = Segment::open(disk, number)?;
            self.continue_with(&segment, header)?;
            self.replay_records(&mut segment, number == head)?;
            self.stored.files.insert(number, segment.file.clone());
            self.newest = Some(segment);
        }
        if self.stored.slots.holds_all() { Ok(()) } else { Err(file::missing(disk, &SEGMENTS.name(oldest - 1))) }
    }

    fn continue_with(&mut self, segment: &Segment, header: Header) -> Result<(), StorageError> {
        match &self.newest {
            None => self.stored.slots = Ledger::new(header.summary),
            Some(previous) if previous.next.offset != header.previous_size => {
                let problem = format!("it has {} bytes instead of {}", previous.next.offset, header.previous_size);
                return Err(previous.file.damaged(problem));
            }
            Some(previous) if *self.stored.slots.summary() != header.summary => {
                return Err(segment.file.damaged(format!("it does not continue {}", previous.file.name())));
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn replay_records(&mut self, segment: &mut Segment, is_newest: bool) -> Result<(), StorageError> {
        let Segment { file, next, .. } = segment;
        let records = file.read(next.offset, file.size()?.saturating_sub(next.offset) as usize)?;
        let mut rest = &records[..];
        while !record::is_unused(rest) {
            let (operations, size) = match record::decode(*next, rest) {
                Ok(decoded) => decoded,
                Err(Flaw::Torn) if is_newest => {
                    self.dropped_tail = true;
                    break;
                }
                Err(_) => return Err(file.damaged(format!("the record at byte {} is unreadable", next.offset))),
            };
            for operation in operations {
                if let Operation::Append(index, _) = operation
                    && !self.stored.slots.summary().accepts(index)
                {
                    return Err(file.damaged(format!("entry {index} is out of sequence")));
                }
                self.stored.slots.apply(operation, drop);
            }
            rest = &rest[size..];
            next.offset += size as u64;
        }
        Ok(())
    }

    /// What a killed process wrote can be read back although it was never synced.
    fn make_durable(&self) -> Result<(), StorageError> {
        if let Some(Segment { file, next, .. }) = self.newest.as_ref().filter(|_| self.dropped_tail) {
            tracing::warn!(
                "cutting off the torn or damaged last record of {}: {} bytes from byte {}",
                file.path().display(),
                file.size()?.saturating_sub(next.offset),
                next.offset,
            );
            file.truncate(next.offset)?;
        }
        self.stored.files.values().try_for_each(|file| file.sync())
    }
}
