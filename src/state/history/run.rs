//! A queue of records whose labels share one buffer, and of which neighbours share their actor.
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
    /// These two may still have the parts of records that were popped.
    labels: String,
    authors: Vec<(Actor, AccessList)>,
}

#[derive(Clone)]
struct Entry {
    number: u64,
    time: i64,
    happening: Happening,
    /// A run has at most a few hundred records, with labels of a few kilobytes.
    label_start: u32,
    label_length: u16,
    author: u16,
}

impl Run {
    /// An empty one with room for as much as this holds.
    pub fn successor(&self) -> Run {
        let labels = String::with_capacity(self.labels.len() + self.labels.len() / 32);
        Run { entries: VecDeque::with_capacity(self.len()), labels, authors: Vec::with_capacity(self.authors.len()) }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, index: usize) -> Option<Record<'_>> {
        let Entry { number, time, happening, label_start, label_length, author } = *self.entries.get(index)?;
        let label = Label(self.labels.get(label_start as usize..)?.get(..label_length.into())?);
        let (actor, acl) = self.authors.get(usize::from(author))?;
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
        let text = &text[..text.floor_char_boundary(u16::MAX.into())];
        if self.labels.capacity() - self.labels.len() < text.len() {
            self.labels.reserve_exact(text.len() + self.labels.len() / 4);
        }
        if self.authors.last().is_none_or(|last| (&last.0, &last.1) != (actor, acl)) {
            self.authors.push((actor.clone(), acl.clone()));
        }
        let (label_start, label_length) = (self.labels.len() as u32, text.len() as u16);
        let author = (self.authors.len() - 1) as u16;
        self.labels.push_str(text);
        self.entries.push_back(Entry { number, time, happening, label_start, label_length, author });
    }

    pub fn pop(&mut self) {
        self.entries.pop_front();
        let is_half_unused = |first: &Entry| {
            first.label_start as usize > self.labels.len() / 2 || usize::from(first.author) > self.len()
        };
        if self.entries.front().is_none_or(is_half_unused) {
            let mut rest = self.successor();
            self.records(0).for_each(|record| rest.push(record));
            *self = rest;
        }
    }
}
