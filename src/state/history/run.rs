//! A queue of records whose labels share one buffer.
//!
//! A record outlives its place in the processor's caches. With an allocation of its own, freeing it would hand cold
//! memory to the next write.

use std::collections::VecDeque;

use rollcall_sdk::wire::Happening;

use super::{Actor, Label, Record};
use crate::state::AccessList;

#[derive(Clone, Default)]
pub(super) struct Run {
    entries: VecDeque<Entry>,
    labels: String,
    /// How many bytes have been cut off the start of `labels`.
    cut: usize,
}

#[derive(Clone)]
struct Entry {
    number: u64,
    time: i64,
    /// Counted from the first label that the run ever had.
    label: std::ops::Range<usize>,
    happening: Happening,
    actor: Actor,
    acl: AccessList,
}

impl Run {
    /// An empty one with room for as much as this holds.
    pub fn successor(&self) -> Run {
        let labels = String::with_capacity(self.labels.len() + self.labels.len() / 8);
        Run { entries: VecDeque::with_capacity(self.len()), labels, cut: 0 }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, index: usize) -> Option<Record<'_>> {
        let Entry { number, time, ref label, happening, ref actor, ref acl } = *self.entries.get(index)?;
        let label = Label(&self.labels[label.start - self.cut..label.end - self.cut]);
        Some(Record { number, time, label, happening, actor, acl })
    }

    pub fn last(&self) -> Option<Record<'_>> {
        self.get(self.len().checked_sub(1)?)
    }

    /// Oldest first, from the one at `first`.
    pub fn records(&self, first: usize) -> impl DoubleEndedIterator<Item = Record<'_>> {
        (first..self.len()).filter_map(|index| self.get(index))
    }

    pub fn push(&mut self, Record { number, time, label: Label(text), happening, actor, acl }: Record) {
        if self.labels.capacity() - self.labels.len() < text.len() {
            self.make_room(text.len());
        }
        let start = self.cut + self.labels.len();
        self.labels.push_str(text);
        let (label, actor, acl) = (start..start + text.len(), actor.clone(), acl.clone());
        self.entries.push_back(Entry { number, time, label, happening, actor, acl });
    }

    pub fn pop(&mut self) {
        self.entries.pop_front();
    }

    fn make_room(&mut self, bytes: usize) {
        let unused = self.entries.front().map_or(self.labels.len(), |first| first.label.start - self.cut);
        self.labels.drain(..unused);
        self.cut += unused;
        self.labels.reserve_exact(bytes + self.labels.len() / 4);
    }
}
