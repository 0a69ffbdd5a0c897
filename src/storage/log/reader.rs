//! Reads of entries: planned in one step under the log's lock, and carried out without it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::cache::Cache;
use super::record::Slot;
use super::segment::Stored;
use crate::storage::StorageError;
use crate::storage::file::NamedFile;

/// Entries this close together are fetched with one read.
const MAX_GAP_BYTES: u64 = 512;

/// A plan stays valid whatever happens to the log: records are never overwritten, and open files outlive removal.
#[derive(Default)]
pub struct ReadPlan {
    runs: Vec<Run>,
    /// These follow the entries on disk.
    cached: Vec<Bytes>,
}

/// Neighbouring entries of one segment.
struct Run {
    file: Arc<NamedFile>,
    span: Range<u64>,
    slots: Vec<Slot>,
}

impl ReadPlan {
    pub fn new(cache: &Cache, stored: &Stored, range: Range<u64>, max_bytes: usize) -> Self {
        let present = &cache.summary().present;
        let mut plan = Self::default();
        let mut bytes = 0;
        for index in range.start.max(present.start)..range.end.min(present.end) {
            if let Some(entry) = cache.get(index) {
                bytes += entry.len();
                plan.cached.push(entry.clone());
            } else if let Some(slot) = stored.slots.get(index)
                && let Some(file) = stored.files.get(&slot.segment)
            {
                bytes += slot.length as usize;
                plan.add_slot(file, *slot);
            } else {
                break;
            }
            if bytes >= max_bytes {
                break;
            }
        }
        plan
    }

    fn add_slot(&mut self, file: &Arc<NamedFile>, slot: Slot) {
        match self.runs.last_mut() {
            Some(run) if Arc::ptr_eq(&run.file, file) && slot.offset <= run.span.end + MAX_GAP_BYTES => {
                run.span.end = slot.end();
                run.slots.push(slot);
            }
            _ => self.runs.push(Run { file: file.clone(), span: slot.offset..slot.end(), slots: vec![slot] }),
        }
    }

    pub fn needs_disk(&self) -> bool {
        !self.runs.is_empty()
    }

    pub fn execute(self) -> Result<Vec<Bytes>, StorageError> {
        if !self.needs_disk() {
            return Ok(self.cached);
        }
        let mut entries = Vec::new();
        for Run { file, span, slots } in self.runs {
            let bytes = Bytes::from(file.read(span.start, (span.end - span.start) as usize)?);
            for slot in slots {
                let entry = bytes.slice((slot.offset - span.start) as usize..(slot.end() - span.start) as usize);
                if crc32fast::hash(&entry) != slot.checksum {
                    return Err(file.damaged(format!("the entry at byte {} fails its checksum", slot.offset)));
                }
                entries.push(entry);
            }
        }
        entries.extend(self.cached);
        Ok(entries)
    }
}
