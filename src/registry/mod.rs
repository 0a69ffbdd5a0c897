//! Services, as derived from the tree: their catalog, feeds, drains, history, statistics, and operators' orders.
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

use std::borrow::Cow;

use ahash::{AHashMap, AHashSet};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{self, FeedId};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

pub use catalog::Catalog;
pub use lag::Lag;
pub use statistics::{CallBatch, FigureKey, Figures, Series, Span};
pub use stream::FeedStream;

use crate::service::{Census, Member, Observer};
use crate::state::{Change, State};
use derived::Derived;
use inquiry::{Inquiries, Inquiry};
use journal::Journal;
use lag::Timeline;
use statistics::{Row, Statistics};
use stream::{StreamId, StreamState};

type Follower = (StreamId, FeedId);

/// Each takes a stream to another member, and Raft and the sessions need theirs.
const MAX_INQUIRIES: usize = 96;

/// What one member's registry asks of another's.
#[derive(Serialize, Deserialize)]
enum Question<'a> {
    /// Answered with optional findings.
    Drain(Cow<'a, Inquiry>),
    /// Answered with a survey, of one service or of all.
    Lag(Root, Option<String>),
    /// Answered with nothing.
    Calls(Cow<'a, [Row]>),
}

pub struct Registry {
    hub: Mutex<Hub>,
    inquiry_slots: Semaphore,
    statistics: Statistics,
}

impl Default for Registry {
    fn default() -> Self {
        Registry {
            hub: Mutex::default(),
            inquiry_slots: Semaphore::new(MAX_INQUIRIES),
            statistics: Statistics::default(),
        }
    }
}

#[derive(Default)]
struct Hub {
    journal: Journal,
    timeline: Timeline,
    derived: Derived,
    streams: AHashMap<StreamId, StreamState>,
    next_stream: u64,
    /// Of feeds.
    census: Census,
    inquiries: Inquiries,
    /// Feeds that wait for this member to reach some zxid.
    ahead: AHashSet<Follower>,
}

impl Observer for Registry {
    fn changed(&self, state: &State, changes: &[Change]) {
        if !changes.is_empty() {
            let Hub { journal, timeline, derived, .. } = &mut *self.hub.lock();
            timeline.note(state.zxid());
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
        hub.timeline.note(state.zxid());
        hub.derived = Derived::of(state);
        hub.streams.values_mut().for_each(StreamState::mark_all);
    }

    fn answer<'a>(&'a self, member: &'a Member, question: Bytes) -> BoxFuture<'a, Bytes> {
        Box::pin(async move {
            match wire::decode(&question) {
                Ok(Question::Drain(inquiry)) => wire::to_bytes(&self.inquire(member, inquiry.into_owned()).await),
                Ok(Question::Lag(root, service)) => {
                    wire::to_bytes(&self.survey(member, &root, service.as_deref()).await)
                }
                Ok(Question::Calls(rows)) => wire::to_bytes(&self.store_calls(&rows).await),
                Err(_) => Bytes::new(),
            }
        })
    }
}

#[cfg(test)]
mod tests;
