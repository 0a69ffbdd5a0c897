//! Rebuilds the log from its files. Nothing is changed until all of them have been checked.

use std::collections::BTreeMap;
use std::io::IoSlice;

use super::ledger::{Ledger, Operation, Summary};
use super::mark::{End, Mark};
use super::record::{self, Flaw};
use super::segment::{Header, Segment, Stored};
use crate::storage::file::{self, NamedFile};
use crate::storage::names::{LOG_DOUBT, LOG_HEAD, SEGMENTS};
use crate::storage::{Disk, StorageError, read_document, write_document};

pub struct Recovered {
    pub stored: Stored,
    pub newest: Option<Segment>,
    pub dropped_tail: bool,
    /// The mark, if the log no longer reaches it.
    pub unreached: Option<Mark>,
    /// Where the last record starts, unless the mark says that it was synced.
    unproven: Option<u64>,
}

/// Changes nothing.
pub fn recover(disk: &dyn Disk) -> Result<Recovered, StorageError> {
    let numbers = SEGMENTS.list(disk)?;
    let head = read_document::<u64>(disk, LOG_HEAD)?;
    for &number in numbers.iter().filter(|&&number| Some(number) > head) {
        check_unused(disk, number, head)?;
    }
    let stored = Stored { slots: Ledger::new(Summary::default()), files: BTreeMap::new() };
    let mut recovered = Recovered { stored, newest: None, dropped_tail: false, unreached: None, unproven: None };
    if let Some(head) = head {
        recovered.replay_through(disk, head, &numbers)?;
    }
    if let Some(mark) = Mark::read(disk)? {
        let end = recovered.newest.as_ref().map(|newest| End::from(newest.next));
        recovered.unproven.take_if(|_| end <= Some(mark.end));
        recovered.unreached = Some(mark).filter(|mark| end < Some(mark.end));
        recovered.dropped_tail |= recovered.unreached.is_some();
    }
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
            self.unproven = is_newest.then_some(next.offset);
            rest = &rest[size..];
            next.offset += size as u64;
        }
        Ok(())
    }

    /// Makes the files say durably what was read from them, and removes those that are not needed.
    pub fn repair(&mut self, disk: &dyn Disk) -> Result<(), StorageError> {
        if self.dropped_tail {
            // First, since the cut removes the evidence.
            write_document(disk, LOG_DOUBT, &())?;
        }
        if let Some(Segment { file, next, .. }) = &self.newest {
            if self.dropped_tail {
                let (path, offset) = (file.path(), next.offset);
                let what = match self.unreached {
                    Some(_) => "it was synced, and has since been damaged or lost",
                    None => "it is torn or damaged",
                };
                tracing::warn!("dropping the last record of {}, from byte {offset} on: {what}", path.display());
                file.truncate(offset)?;
            }
            // After a failed sync the system may show data that it will never write, and let the next sync succeed.
            if let Some(start) = self.unproven {
                file.write_at(start, &mut [IoSlice::new(&file.read(start, (next.offset - start) as usize)?)])?;
            }
        }
        // What a killed process wrote can be read back although it was never synced.
        self.stored.files.values().try_for_each(|file| file.sync())?;
        self.stored.take_unneeded();
        SEGMENTS.discard_where(disk, |number| !self.stored.files.contains_key(&number))
    }
}
