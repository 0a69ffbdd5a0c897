//! The names of the files in a data directory.

use super::{Disk, StorageError, file};

/// The document that holds the number of the newest segment, whose loss nothing else would reveal.
pub const LOG_HEAD: &str = "log-head";
/// How far the log is known to have been synced, and the vote.
pub const LOG_MARK: &str = "log-mark";
/// Present from when the log loses its end until that is known to cost nothing.
pub const LOG_DOUBT: &str = "log-doubt";
/// A segment until its header is durable, so that no crash can tear the header of a numbered one.
pub const DRAFT_SEGMENT: &str = "log-next.tmp";
/// Written to see whether there is space, and removed at once.
pub const PROBE: &str = "probe.tmp";
/// What `rollcall restore` leaves, until the cluster is founded.
pub const SEED: &str = "seed";
/// Numbered in sequence from 1.
pub const SEGMENTS: Series = Series("log-");
/// Numbered by log index.
pub const SNAPSHOTS: Series = Series("snapshot-");
/// Numbered at random.
pub const DRAFT_SNAPSHOTS: Series = Series("draft-snapshot-");

/// Files that share a prefix and end in a number.
pub struct Series(&'static str);

impl Series {
    pub fn name(&self, number: u64) -> String {
        format!("{}{number:020}", self.0)
    }

    /// The numbers that are present, in rising order.
    pub fn list(&self, disk: &dyn Disk) -> Result<Vec<u64>, StorageError> {
        let mut numbers: Vec<u64> = file::list(disk)?.iter().filter_map(|name| self.number(name)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn discard_where(&self, disk: &dyn Disk, unneeded: impl Fn(u64) -> bool) -> Result<(), StorageError> {
        for number in self.list(disk)?.into_iter().filter(|&number| unneeded(number)) {
            file::discard(disk, &self.name(number));
        }
        Ok(())
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        name.strip_prefix(self.0)?.parse().ok().filter(|&number| self.name(number) == name)
    }
}

/// Whether any log file is present. Opening a log creates no file; its first write does.
pub fn holds_log(disk: &dyn Disk) -> Result<bool, StorageError> {
    Ok(file::list(disk)?.iter().any(|name| name == LOG_HEAD || SEGMENTS.number(name).is_some()))
}

/// Whether any log file or published snapshot is present.
pub fn holds_history(disk: &dyn Disk) -> Result<bool, StorageError> {
    Ok(holds_log(disk)? || !SNAPSHOTS.list(disk)?.is_empty())
}
