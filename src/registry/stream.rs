//! The feeds of one client stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use bytes::Bytes;
use rollcall_sdk::wire::{self, FeedId, FeedRequest};
use tokio::sync::Notify;

use super::feed::{Feed, Update};
use super::{Catalog, Registry};
use crate::service::Member;
use crate::state::{Caller, State};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StreamId(pub u64);

pub(super) struct StreamState {
    feeds: AHashMap<FeedId, Feed>,
    /// Feeds that may have something to be sent.
    marked: BTreeSet<FeedId>,
    wake: Arc<Notify>,
}

impl StreamState {
    pub fn mark(&mut self, feed: FeedId) {
        if self.marked.insert(feed) {
            self.wake.notify_one();
        }
    }

    pub fn mark_all(&mut self) {
        self.marked.extend(self.feeds.keys());
        self.wake.notify_one();
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a stream carries at most {} feeds", wire::MAX_FEEDS)]
pub struct TooManyFeeds;

/// A port's handle on one stream's feeds. Dropping it ends them.
pub struct FeedStream {
    registry: Arc<Registry>,
    member: Arc<Member>,
    caller: Caller,
    id: StreamId,
    wake: Arc<Notify>,
}

impl FeedStream {
    pub fn open(registry: Arc<Registry>, member: Arc<Member>, caller: Caller) -> Self {
        let wake = Arc::<Notify>::default();
        let mut catalog = registry.0.lock();
        catalog.next_stream += 1;
        let id = StreamId(catalog.next_stream);
        catalog.streams.insert(id, StreamState { feeds: AHashMap::new(), marked: BTreeSet::new(), wake: wake.clone() });
        drop(catalog);
        FeedStream { registry, member, caller, id, wake }
    }

    pub fn submit(&self, request: FeedRequest) -> Result<(), TooManyFeeds> {
        let mut catalog = self.registry.0.lock();
        if let FeedRequest::Subscribe { feed, .. } | FeedRequest::Unsubscribe { feed } = request {
            catalog.remove_feed(self.id, feed);
        }
        let Catalog { journal, streams, .. } = &mut *catalog;
        let Some(stream) = streams.get_mut(&self.id) else { return Ok(()) };
        match request {
            FeedRequest::Subscribe { .. } if stream.feeds.len() >= wire::MAX_FEEDS => return Err(TooManyFeeds),
            FeedRequest::Subscribe { feed: id, topic, since } => {
                // A position in another cluster's history means nothing here.
                let since = since.filter(|since| since.cluster == self.member.cluster());
                let feed = Feed::new(&topic, since.map(|since| since.zxid));
                feed.followed().into_iter().for_each(|directory| journal.follow(directory, (self.id, id)));
                stream.feeds.insert(id, feed);
                stream.mark(id);
            }
            FeedRequest::Reach { feed: id, zxid } => {
                if let Some(feed) = stream.feeds.get_mut(&id) {
                    feed.owed = Some(zxid);
                    stream.mark(id);
                }
            }
            FeedRequest::Unsubscribe { .. } => {}
        }
        Ok(())
    }

    /// Waits for the next frames to write. They are encoded only as the iterator reaches them.
    pub async fn frames(&self) -> impl Iterator<Item = Bytes> + use<> {
        self.wake.notified().await;
        let updates = self.member.with_state(|state| self.registry.0.lock().pull(self.id, &self.caller, state));
        updates.into_iter().flat_map(|Update { header, deltas }| {
            let mut frame = Vec::with_capacity(40);
            wire::encode_frame(&mut frame, &header);
            std::iter::once(frame.into()).chain(deltas.into_iter().map(|delta| delta.into_frame()))
        })
    }
}

impl Catalog {
    fn pull(&mut self, id: StreamId, caller: &Caller, state: &State) -> Vec<Update> {
        let Some(stream) = self.streams.get_mut(&id) else { return Vec::new() };
        let mut updates = Vec::new();
        while let Some(feed_id) = stream.marked.pop_first() {
            let Some(feed) = stream.feeds.get_mut(&feed_id) else { continue };
            updates.extend(feed.pull(feed_id, caller, state, &mut self.journal));
            if feed.is_ahead_of(state) {
                self.ahead.insert((id, feed_id));
            }
        }
        updates
    }

    fn remove_feed(&mut self, stream: StreamId, id: FeedId) {
        let Some(feed) = self.streams.get_mut(&stream).and_then(|stream| stream.feeds.remove(&id)) else { return };
        feed.followed().into_iter().for_each(|directory| self.journal.unfollow(directory, (stream, id)));
        self.ahead.remove(&(stream, id));
    }
}

impl Drop for FeedStream {
    fn drop(&mut self) {
        let mut catalog = self.registry.0.lock();
        let feeds: Vec<_> =
            catalog.streams.get(&self.id).into_iter().flat_map(|stream| stream.feeds.keys().copied()).collect();
        feeds.into_iter().for_each(|feed| catalog.remove_feed(self.id, feed));
        catalog.streams.remove(&self.id);
    }
}
