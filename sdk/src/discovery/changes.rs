//! Streams of changes in which a slow reader costs no more memory than the list itself.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use ahash::AHashMap;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;

use crate::Cause;

/// How a list differs from the last time that it was read. The first update adds the whole list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update<T> {
    /// Arrivals, sorted.
    pub added: Vec<T>,
    /// Departures, sorted.
    pub removed: Vec<Removal<T>>,
    /// Whether the registry is out of reach. An update comes whenever this changes.
    pub stale: bool,
    /// Whether the list is [a last resort](super::Providers::is_last_resort). An update comes whenever this changes.
    pub last_resort: bool,
}

/// What an update says of the list as a whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Condition {
    pub stale: bool,
    pub last_resort: bool,
}

/// A departure from a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal<T> {
    /// What left.
    pub item: T,
    /// Why.
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    Added,
    Removed(Cause),
}

struct Backlog<T> {
    changes: AHashMap<T, Change>,
    condition: Condition,
    /// None before the first update.
    reported: Option<Condition>,
    ended: bool,
    reader: Option<Waker>,
}

/// A stream of [`Update`]s. Changes that have not been read yet are merged into one update.
#[must_use = "a stream does nothing unless it is read"]
pub struct Changes<T>(Arc<Mutex<Backlog<T>>>);

impl<T: Ord> Changes<T> {
    /// The next update; none once the subscription is dropped or the client is closed. Safe to cancel.
    pub async fn next(&mut self) -> Option<Update<T>> {
        StreamExt::next(self).await
    }
}

impl<T: Ord> Stream for Changes<T> {
    type Item = Update<T>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Update<T>>> {
        let mut backlog = self.0.lock();
        if backlog.changes.is_empty() && backlog.reported == Some(backlog.condition) {
            backlog.reader = Some(context.waker().clone());
            return if backlog.ended { Poll::Ready(None) } else { Poll::Pending };
        }
        backlog.reported = Some(backlog.condition);
        let Condition { stale, last_resort } = backlog.condition;
        let mut update = Update { added: Vec::new(), removed: Vec::new(), stale, last_resort };
        for (item, change) in std::mem::take(&mut backlog.changes) {
            match change {
                Change::Added => update.added.push(item),
                Change::Removed(cause) => update.removed.push(Removal { item, cause }),
            }
        }
        drop(backlog);
        update.added.sort_unstable();
        update.removed.sort_unstable_by(|a, b| a.item.cmp(&b.item));
        Poll::Ready(Some(update))
    }
}

/// The writing end of any number of [`Changes`].
pub(super) struct Publisher<T> {
    backlogs: Vec<Weak<Mutex<Backlog<T>>>>,
    ended: bool,
}

impl<T> Default for Publisher<T> {
    fn default() -> Self {
        Publisher { backlogs: Vec::new(), ended: false }
    }
}

impl<T: Hash + Eq + Clone> Publisher<T> {
    pub fn listen(&mut self, present: impl Iterator<Item = T>, condition: Condition) -> Changes<T> {
        let changes = present.map(|item| (item, Change::Added)).collect();
        let backlog = Backlog { changes, condition, reported: None, ended: self.ended, reader: None };
        let backlog = Arc::new(Mutex::new(backlog));
        self.backlogs.retain(|backlog| backlog.strong_count() > 0);
        self.backlogs.push(Arc::downgrade(&backlog));
        Changes(backlog)
    }

    pub fn publish(&self, changes: &[(T, Change)], condition: Condition) {
        self.each_backlog(|backlog| {
            backlog.condition = condition;
            backlog.changes.reserve(changes.len());
            for (item, change) in changes {
                // An item's changes alternate, so a second one undoes the first.
                match backlog.changes.entry(item.clone()) {
                    Entry::Occupied(first) => drop(first.remove()),
                    Entry::Vacant(none) => drop(none.insert(*change)),
                }
            }
        });
    }

    pub fn end(&mut self) {
        self.ended = true;
        self.each_backlog(|backlog| backlog.ended = true);
    }

    fn each_backlog(&self, edit: impl Fn(&mut Backlog<T>)) {
        for backlog in self.backlogs.iter().filter_map(Weak::upgrade) {
            let mut backlog = backlog.lock();
            edit(&mut backlog);
            if let Some(reader) = backlog.reader.take() {
                reader.wake();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn unread_changes_merge() {
        let mut publisher = Publisher::default();
        let mut changes = publisher.listen([1, 2].into_iter(), Condition::default());
        let mut next = || changes.next().now_or_never();
        assert_eq!(next(), Some(Some(Update { added: vec![1, 2], removed: vec![], stale: false, last_resort: false })));

        let gone = Change::Removed(Cause::SessionExpired);
        publisher.publish(&[(1, gone), (2, gone), (3, Change::Added)], Condition::default());
        publisher.publish(&[(1, Change::Added), (3, gone), (4, Change::Added)], Condition::default());
        let removed = vec![Removal { item: 2, cause: Cause::SessionExpired }];
        assert_eq!(next(), Some(Some(Update { added: vec![4], removed, stale: false, last_resort: false })));
        assert_eq!(next(), None);

        publisher.publish(&[], Condition { stale: true, last_resort: false });
        publisher.end();
        assert_eq!(next(), Some(Some(Update { added: vec![], removed: vec![], stale: true, last_resort: false })));
        assert_eq!(next(), Some(None));
    }
}
