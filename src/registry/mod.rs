//! Services, as derived from the tree: their catalog, feeds, drains, history, and what operators do to them.
//!
//! Nothing is pushed into a subscriber's queue. A change only marks its feeds, and each stream pulls, when it can
//! write, one merged delta from where it stands. A slow subscriber therefore costs no memory.

mod catalog;
mod delta;
mod derived;
mod drain;
mod feed;
mod history;
mod inquiry;
mod journal;
mod lag;
mod lists;
mod orders;
mod statistics;
mod stream;

use ahash::{AHashMap, AHashSet};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rollcall_sdk::wire::{self, FeedId};
use tokio::sync::Semaphore;

pub use catalog::Catalog;
pub use lag::Lag;
pub use statistics::{FigureKey, Figures, Series, Span, Totals};
pub use stream::FeedStream;

use crate::service::{Member, Observer};
use crate::state::{Change, State};
use derived::Derived;
use inquiry::Inquiries;
use journal::Journal;
use stream::{StreamId, StreamState};

type Follower = (StreamId, FeedId);

/// Each takes a stream to another member, and Raft and the sessions need theirs.
const MAX_INQUIRIES: usize = 96;

pub struct Registry {
    hub: Mutex<Hub>,
    inquiry_slots: Semaphore,
}

impl Default for Registry {
    fn default() -> Self {
        Registry { hub: Mutex::default(), inquiry_slots: Semaphore::new(MAX_INQUIRIES) }
    }
}

#[derive(Default)]
struct Hub {
    journal: Journal,
    derived: Derived,
    streams: AHashMap<StreamId, StreamState>,
    next_stream: u64,
    inquiries: Inquiries,
    /// Feeds that wait for this member to reach some zxid.
    ahead: AHashSet<Follower>,
}

impl Observer for Registry {
    fn changed(&self, state: &State, changes: &[Change]) {
        if !changes.is_empty() {
            let Hub { journal, derived, .. } = &mut *self.hub.lock();
            for change in changes {
                journal.record(state.zxid(), change);
                derived.observe(state, change, journal);
            }
        }
    }

    fn advanced(&self) {
        let Hub { journal, streams, ahead, .. } = &mut *self.hub.lock();
        let mut mark = |(stream, feed)| {
            streams.entry(stream).and_modify(|stream| stream.mark(feed));
        };
        ahead.drain().for_each(&mut mark);
        journal.announce(mark);
    }

    fn replaced(&self, state: &State) {
        let mut hub = self.hub.lock();
        hub.journal.restart_at(state.zxid());
        hub.derived = Derived::of(state);
        hub.streams.values_mut().for_each(StreamState::mark_all);
    }

    fn answer<'a>(&'a self, member: &'a Member, question: Bytes) -> BoxFuture<'a, Bytes> {
        Box::pin(async move {
            let findings = async { self.inquire(member, wire::decode(&question).ok()?).await };
            wire::to_bytes(&findings.await)
        })
    }
}

#[cfg(test)]
mod tests;
