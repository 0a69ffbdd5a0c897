//! Raft's view of the log.

use std::io;
use std::ops::{Bound, RangeBounds};
use std::time::Duration;

use bytes::Bytes;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};
use rollcall_sdk::wire::{self, to_bytes};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::types::{Entry, LogId, Types, Vote};
use crate::storage::{Done, Log};

/// How much of the log goes into one request to a follower.
const APPEND_BYTES: usize = 1 << 20;
const COMMIT_MARK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct LogStore(pub Log);

/// Starts a write, and waits until it is on disk.
pub(super) async fn durably(write: impl FnOnce(Done)) -> io::Result<()> {
    let (sender, receiver) = oneshot::channel();
    write(Box::new(move |result| drop(sender.send(result))));
    receiver.await.map_err(io::Error::other)?
}

/// The commit mark is written with the next entry. This writes it when none comes, so that a member that is killed,
/// and restarts with no quorum to ask, still serves what it had applied.
pub(super) async fn keep_commit_mark(log: Log) -> io::Error {
    loop {
        tokio::time::sleep(COMMIT_MARK_INTERVAL).await;
        if let Err(failure) = durably(|done| log.flush(done)).await {
            return failure;
        }
    }
}

fn parse<T: DeserializeOwned>(bytes: Option<Bytes>) -> io::Result<Option<T>> {
    bytes.map(|bytes| wire::decode(&bytes)).transpose()
}

fn encode_entry(entry: &Entry) -> Bytes {
    let batch_bytes = if let EntryPayload::Normal(stamped) = &entry.payload { stamped.batch.len() } else { 0 };
    let mut bytes = Vec::with_capacity(batch_bytes + 64);
    wire::encode(&mut bytes, entry);
    bytes.into()
}

impl LogStore {
    async fn read(&self, start: u64, end: u64, max_bytes: usize) -> io::Result<Vec<Entry>> {
        self.0.read(start..end, max_bytes).await?.iter().map(|bytes| wire::decode(bytes)).collect()
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Send>(&mut self, range: R) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(index) => index.saturating_add(1),
            Bound::Excluded(index) => *index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start, end, usize::MAX).await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start, end, APPEND_BYTES).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        parse(self.0.vote())
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = parse(self.0.purged())?;
        let last = match self.0.last_index() {
            Some(index) => self.read(index, index + 1, 0).await?.pop(),
            None => None,
        };
        Ok(LogState { last_log_id: last.map(|entry| entry.log_id).or(last_purged_log_id), last_purged_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        durably(|done| self.0.save_vote(to_bytes(vote), done)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.0.save_committed(to_bytes(&committed));
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(parse::<Option<LogId>>(self.0.committed())?.flatten())
    }

    async fn append<I: IntoIterator<Item = Entry> + Send>(
        &mut self,
        entries: I,
        flushed: IOFlushed<Types>,
    ) -> io::Result<()> {
        let entries = entries.into_iter().map(|entry| (entry.log_id.index, encode_entry(&entry))).collect();
        self.0.append(entries, Box::new(move |result| flushed.io_completed(result)));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        durably(|done| self.0.truncate_from(last.map_or(0, |last| last.index + 1), done)).await
    }

    /// Raft need not wait: a purge that is lost only leaves more log, and one that fails fails every later write.
    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        self.0.purge_through(through.index, to_bytes(&through), Box::new(drop));
        Ok(())
    }
}
