//! A write-ahead log of opaque entries, with a vote, a purge marker and a committed mark.
//!
//! A write changes the cache at once and joins a queue. One background writer at a time makes the queue durable, and
//! then applies it to the index of what is stored.

mod cache;
mod ledger;
mod mark;
mod reader;
mod record;
mod recovery;
mod segment;
#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use self::cache::Cache;
use self::ledger::{Operation, Summary};
use self::reader::ReadPlan;
use self::recovery::Recovered;
use self::segment::Stored;
use self::writer::{Batch, Failure, Writer};
use super::file::{self, NamedFile};
use super::names::LOG_DOUBT;
use super::{Disk, StorageError, unblock};

/// Told once a write and all before it are durable, or why they never will be.
///
/// It must not block, as it runs on the writer's thread; or on the caller's, if there is nothing to wait for.
pub type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

/// A handle on the log. Writes take effect in call order, are visible at once, and never block on the disk.
#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
}

#[derive(Clone, Copy)]
struct Limits {
    /// A segment takes no further record once it has reached this size.
    segment_bytes: u64,
    /// How much stays in memory after it is flushed.
    cache_bytes: usize,
    /// How many zeros go ahead of small records. Overwriting them needs no sync of the file system's own journal.
    runway_bytes: usize,
}

const LIMITS: Limits = Limits { segment_bytes: 16 << 20, cache_bytes: 4 << 20, runway_bytes: 512 << 10 };

struct Shared {
    disk: Arc<dyn Disk>,
    limits: Limits,
    dropped_tail: bool,
    doubt: Option<PathBuf>,
    /// Never held during I/O or a callback.
    state: Mutex<State>,
}

struct State {
    cache: Cache,
    stored: Stored,
    queue: Batch,
    unsaved_committed: Option<Bytes>,
    idle_writer: Option<Box<Writer>>,
    failure: Option<Failure>,
}

impl Log {
    /// Checks and indexes every segment, which blocks.
    pub fn open(disk: Arc<dyn Disk>) -> Result<Log, StorageError> {
        Self::open_with(disk, LIMITS)
    }

    fn open_with(disk: Arc<dyn Disk>, limits: Limits) -> Result<Log, StorageError> {
        let mut recovered = recovery::recover(&*disk)?;
        recovered.repair(&*disk)?;
        Self::new(disk, limits, recovered)
    }

    /// As [`Log::open`], but for reading only: it repairs nothing.
    pub fn examine(disk: Arc<dyn Disk>) -> Result<Log, StorageError> {
        let recovered = recovery::recover(&*disk)?;
        Self::new(disk, LIMITS, recovered)
    }

    fn new(disk: Arc<dyn Disk>, limits: Limits, recovered: Recovered) -> Result<Log, StorageError> {
        let Recovered { stored, newest, dropped_tail, unreached, .. } = recovered;
        let mut state = State {
            cache: Cache::new(stored.slots.summary().clone(), limits.cache_bytes),
            stored,
            queue: Batch::default(),
            unsaved_committed: None,
            idle_writer: Some(Writer::new(newest)),
            failure: None,
        };
        if let Some(vote) = unreached.and_then(|mark| mark.vote) {
            state.enqueue(Operation::Vote(vote));
        }
        let doubt = NamedFile::open_if_present(&*disk, LOG_DOUBT)?.map(|file| file.path());
        Ok(Log { shared: Arc::new(Shared { disk, limits, dropped_tail, doubt, state: Mutex::new(state) }) })
    }

    /// Whether this opening found the end of the log spoiled or missing.
    pub fn dropped_tail(&self) -> bool {
        self.shared.dropped_tail
    }

    /// The file that said, at opening, that the log has dropped its end, then or earlier. If damage rather than a crash
    /// spoiled that end, it may have held entries that were acknowledged. The vote is never lost with it.
    pub fn doubt(&self) -> Option<PathBuf> {
        self.shared.doubt.clone()
    }

    /// Spares later openings the doubt. Should a crash undo this, they are only more careful than they need be.
    pub async fn end_doubt(&self) -> io::Result<()> {
        let disk = self.shared.disk.clone();
        unblock(&self.shared.disk, move || file::discard(&*disk, LOG_DOUBT)).await
    }

    /// Why the log accepts no more writes.
    pub fn failure(&self) -> Option<io::Error> {
        self.shared.state.lock().failure.as_ref().map(Failure::to_error)
    }

    /// None until the first write.
    pub fn newest_segment(&self) -> Option<PathBuf> {
        self.shared.state.lock().stored.files.values().next_back().map(|file| file.path())
    }

    /// Adds entries with consecutive indexes, which follow the last entry or, in an empty log, lie anywhere above the
    /// purged index. Any others are refused as a whole, and the log stays usable.
    pub fn append(&self, entries: Vec<(u64, Bytes)>, done: Done) {
        let state = self.shared.state.lock();
        let checked = check_entries(state.cache.summary(), &entries);
        self.submit(
            state,
            checked.map(|()| entries.into_iter().map(|(index, entry)| Operation::Append(index, entry))),
            done,
        );
    }

    /// Removes the entries from `index` on.
    pub fn truncate_from(&self, index: u64, done: Done) {
        self.submit(self.shared.state.lock(), Ok([Operation::TruncateFrom(index)]), done);
    }

    /// Removes the entries up to and including `index`, which may exceed the last. A purge that falls short of an
    /// earlier one changes nothing, not even the marker.
    pub fn purge_through(&self, index: u64, marker: Bytes, done: Done) {
        let checked = check_size(&marker).map(|()| [Operation::PurgeThrough(index, marker)]);
        self.submit(self.shared.state.lock(), checked, done);
    }

    pub fn save_vote(&self, vote: Bytes, done: Done) {
        let checked = check_size(&vote).map(|()| [Operation::Vote(vote)]);
        self.submit(self.shared.state.lock(), checked, done);
    }

    /// Causes no I/O: the mark goes to disk at the end of the next flush.
    pub fn save_committed(&self, committed: Bytes) {
        if let Err(problem) = check_size(&committed) {
            return tracing::error!("{}", self.refusal(problem));
        }
        let mut state = self.shared.state.lock();
        state.cache.apply(Operation::Committed(committed.clone()));
        state.unsaved_committed = Some(committed);
    }

    /// Makes everything so far durable, the committed mark included, and sees to it that its loss would be noticed.
    pub fn flush(&self, done: Done) {
        let mut state = self.shared.state.lock();
        let is_marked = state.idle_writer.as_ref().is_some_and(|writer| writer.unmarked_end().is_none());
        state.queue.moves_mark = !(is_marked && state.is_durable());
        self.submit(state, Ok([]), done);
    }

    pub fn purged(&self) -> Option<Bytes> {
        self.shared.state.lock().cache.summary().purged.clone().map(|(_, marker)| marker)
    }

    pub fn vote(&self) -> Option<Bytes> {
        self.shared.state.lock().cache.summary().vote.clone()
    }

    pub fn committed(&self) -> Option<Bytes> {
        self.shared.state.lock().cache.summary().committed.clone()
    }

    /// The index of the last entry that is present.
    pub fn last_index(&self) -> Option<u64> {
        self.shared.state.lock().cache.summary().present.clone().next_back()
    }

    /// The entries present in `range` at one instant, up to and including the one that reaches `max_bytes`.
    pub async fn read(&self, range: Range<u64>, max_bytes: usize) -> Result<Vec<Bytes>, StorageError> {
        let plan = {
            let state = self.shared.state.lock();
            // Raft takes an entry for readable as soon as it has handed it over, and would skip one that was refused.
            if let Some(failure) = &state.failure {
                return Err(self.failed("read the log in", failure.to_error()));
            }
            ReadPlan::new(&state.cache, &state.stored, range, max_bytes)
        };
        if !plan.needs_disk() {
            return plan.execute();
        }
        unblock(&self.shared.disk, || plan.execute()).await.map_err(|cause| self.failed("read the log in", cause))?
    }

    fn submit(
        &self,
        mut state: MutexGuard<'_, State>,
        checked: Result<impl IntoIterator<Item = Operation<Bytes>>, &'static str>,
        done: Done,
    ) {
        let admitted = match &state.failure {
            Some(failure) => Err(failure.to_error()),
            None => checked.map_err(|problem| self.refusal(problem)),
        };
        let outcome = admitted.map(|operations| operations.into_iter().for_each(|operation| state.enqueue(operation)));
        if outcome.is_err() || state.is_durable() {
            drop(state);
            return done(outcome);
        }
        state.queue.waiters.push(done);
        let idle_writer = state.idle_writer.take();
        drop(state);
        if let Some(writer) = idle_writer {
            let shared = self.shared.clone();
            self.shared.disk.background(Box::new(move || writer.run(&shared)));
        }
    }

    fn refusal(&self, problem: &'static str) -> io::Error {
        self.failed("write the log in", io::Error::new(io::ErrorKind::InvalidInput, problem)).into()
    }

    fn failed(&self, action: &'static str, cause: io::Error) -> StorageError {
        StorageError::Io { action, path: self.shared.disk.path().to_owned(), cause }
    }
}

impl State {
    fn enqueue(&mut self, operation: Operation<Bytes>) {
        self.queue.moves_mark |= matches!(operation, Operation::Vote(_));
        self.cache.apply(operation.clone());
        self.queue.operations.push(operation);
    }

    fn is_durable(&self) -> bool {
        let is_queue_empty = self.queue.operations.is_empty() && !self.queue.moves_mark;
        self.idle_writer.is_some() && is_queue_empty && self.unsaved_committed.is_none()
    }
}

fn check_entries(summary: &Summary, entries: &[(u64, Bytes)]) -> Result<(), &'static str> {
    let mut expected = None;
    for (index, entry) in entries {
        check_size(entry)?;
        if !expected.map_or_else(|| summary.accepts(*index), |expected| *index == expected && expected < u64::MAX) {
            return Err("the entries are out of sequence");
        }
        expected = Some(index + 1);
    }
    Ok(())
}

fn check_size(payload: &[u8]) -> Result<(), &'static str> {
    if payload.len() <= record::MAX_PAYLOAD_BYTES { Ok(()) } else { Err("a value has 4 GiB or more") }
}
