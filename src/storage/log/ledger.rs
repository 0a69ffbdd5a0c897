//! The rules of the log, free of I/O: what each operation does to its contents.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// One change to the log. `E` stands for an entry: its bytes, or its place on disk.
#[derive(Clone)]
pub enum Operation<E> {
    Append(u64, E),
    TruncateFrom(u64),
    PurgeThrough(u64, Bytes),
    Vote(Bytes),
    Committed(Bytes),
}

/// All of a log but its entries.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub present: Range<u64>,
    pub purged: Option<(u64, Bytes)>,
    pub vote: Option<Bytes>,
    pub committed: Option<Bytes>,
}

impl Summary {
    /// Whether an entry with this index may come next.
    pub fn accepts(&self, index: u64) -> bool {
        let follows = if self.present.is_empty() { !self.has_purged(index) } else { index == self.present.end };
        follows && index < u64::MAX
    }

    fn has_purged(&self, index: u64) -> bool {
        self.purged.as_ref().is_some_and(|(purged, _)| index <= *purged)
    }
}

/// A log of which only the newest entries may be at hand.
pub struct Ledger<E> {
    summary: Summary,
    held: VecDeque<E>,
}

impl<E> Ledger<E> {
    pub fn new(summary: Summary) -> Self {
        Self { summary, held: VecDeque::new() }
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn holds_all(&self) -> bool {
        self.first_held() == self.summary.present.start
    }

    pub fn get(&self, index: u64) -> Option<&E> {
        self.held.get(usize::try_from(index.checked_sub(self.first_held())?).ok()?)
    }

    pub fn oldest_held(&self) -> Option<&E> {
        self.held.front()
    }

    /// Stops holding the oldest entry, which remains part of the log.
    pub fn release_oldest(&mut self) {
        self.held.pop_front();
    }

    /// Passes the held entries that leave the log to `removed`. An append must be one that the summary accepts.
    pub fn apply(&mut self, operation: Operation<E>, removed: impl FnMut(E)) {
        match operation {
            Operation::Append(index, entry) => {
                let present = &mut self.summary.present;
                *present = if present.is_empty() { index } else { present.start }..index + 1;
                self.held.push_back(entry);
            }
            Operation::TruncateFrom(index) => {
                let end = self.nearest_boundary(index);
                self.held.drain(self.held_below(end)..).for_each(removed);
                self.summary.present.end = end;
            }
            Operation::PurgeThrough(index, _) if index < u64::MAX && self.summary.has_purged(index + 1) => {}
            Operation::PurgeThrough(index, marker) => {
                let start = self.nearest_boundary(index.saturating_add(1));
                self.held.drain(..self.held_below(start)).for_each(removed);
                self.summary.present.start = start;
                self.summary.purged = Some((index, marker));
            }
            Operation::Vote(vote) => self.summary.vote = Some(vote),
            Operation::Committed(committed) => self.summary.committed = Some(committed),
        }
    }

    fn nearest_boundary(&self, index: u64) -> u64 {
        index.max(self.summary.present.start).min(self.summary.present.end)
    }

    fn first_held(&self) -> u64 {
        self.summary.present.end - self.held.len() as u64
    }

    fn held_below(&self, boundary: u64) -> usize {
        boundary.saturating_sub(self.first_held()) as usize
    }
}
