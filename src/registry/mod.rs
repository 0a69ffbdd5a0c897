//! Services, as derived from the tree: feeds of their providers and consumers.
//!
//! Nothing is pushed into a subscriber's queue. A change only marks its feeds, and each stream pulls, when it can
//! write, one merged delta from where it stands. A slow subscriber therefore costs no memory.

mod delta;
mod feed;
mod journal;
mod stream;

use ahash::{AHashMap, AHashSet};
use parking_lot::Mutex;
use rollcall_sdk::wire::FeedId;

pub use stream::FeedStream;

use crate::service::Observer;
use crate::state::{Change, State};
use journal::Journal;
use stream::{StreamId, StreamState};

type Follower = (StreamId, FeedId);

#[derive(Default)]
pub struct Registry(Mutex<Catalog>);

#[derive(Default)]
struct Catalog {
    journal: Journal,
    streams: AHashMap<StreamId, StreamState>,
    next_stream: u64,
    /// Feeds that wait for this member to reach some zxid.
    ahead: AHashSet<Follower>,
}

impl Observer for Registry {
    fn changed(&self, state: &State, changes: &[Change]) {
        if !changes.is_empty() {
            let mut catalog = self.0.lock();
            changes.iter().for_each(|change| catalog.journal.record(state.zxid(), change));
        }
    }

    fn advanced(&self) {
        let Catalog { journal, streams, ahead, .. } = &mut *self.0.lock();
        let mut mark = |(stream, feed)| {
            streams.entry(stream).and_modify(|stream| stream.mark(feed));
        };
        ahead.drain().for_each(&mut mark);
        journal.announce(mark);
    }

    fn replaced(&self, state: &State) {
        let mut catalog = self.0.lock();
        catalog.journal.restart_at(state.zxid());
        catalog.streams.values_mut().for_each(StreamState::mark_all);
    }
}

#[cfg(test)]
mod tests;
