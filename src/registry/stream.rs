//! The feeds of one client stream.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::AHashMap;
use bytes::Bytes;
use rollcall_sdk::dubbo::{self, UrlError};
use rollcall_sdk::wire::{self, FeedId, FeedMessage, FeedRequest, Topic};
use tokio::sync::Notify;

use super::feed::{Feed, PULL_BUDGET, Source, Update};
use super::{Hub, Registry};
use crate::seldom::seldom;
use crate::service::Member;
use crate::state::{Caller, State};

/// About the memory of a feed with usual names. A member has room for as much of feeds as of the tree.
const FEED_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StreamId(pub u64);

pub(super) struct StreamState {
    pub feeds: AHashMap<FeedId, Feed>,
    /// Feeds that may have something to be sent.
    marked: VecDeque<FeedId>,
    /// Those for which there was no room, until the client has been told.
    refused: Vec<FeedId>,
    wake: Arc<Notify>,
}

impl StreamState {
    pub fn mark(&mut self, feed: FeedId) {
        if self.feeds.get_mut(&feed).is_some_and(|feed| !std::mem::replace(&mut feed.is_marked, true)) {
            self.marked.push_back(feed);
            self.wake.notify_one();
        }
    }

    pub fn mark_all(&mut self) {
        self.feeds.keys().copied().collect::<Vec<_>>().into_iter().for_each(|feed| self.mark(feed));
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BadFeed {
    #[error("a stream carries at most {} feeds", wire::MAX_FEEDS)]
    TooMany,
    #[error(transparent)]
    Service(#[from] UrlError),
}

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
        let mut hub = registry.hub.lock();
        hub.next_stream += 1;
        let id = StreamId(hub.next_stream);
        let (feeds, marked, refused) = Default::default();
        hub.streams.insert(id, StreamState { feeds, marked, refused, wake: wake.clone() });
        drop(hub);
        FeedStream { registry, member, caller, id, wake }
    }

    pub fn submit(&self, request: FeedRequest) -> Result<(), BadFeed> {
        let mut hub = self.registry.hub.lock();
        if let FeedRequest::Subscribe { feed, .. } | FeedRequest::Unsubscribe { feed } = request {
            hub.remove_feed(self.id, feed);
        }
        let Hub { journal, streams, inquiries, census, .. } = &mut *hub;
        let Some(stream) = streams.get_mut(&self.id) else { return Ok(()) };
        match request {
            FeedRequest::Subscribe { .. } if stream.feeds.len() + stream.refused.len() >= wire::MAX_FEEDS => {
                return Err(BadFeed::TooMany);
            }
            FeedRequest::Subscribe { feed: id, root, topic, since, consumer } => {
                if let Topic::Providers { service, .. } | Topic::Service(service) = &topic {
                    dubbo::check_service(service)?;
                }
                // A position in another cluster's history means nothing here.
                let since = since.filter(|since| since.cluster == self.member.cluster());
                let mut feed = Feed::new(&root, &topic, since.map(|since| since.zxid));
                feed.consumer = consumer.filter(|_| matches!(topic, Topic::Providers { .. }));
                let followed = feed.followed();
                let places = 1 + followed.iter().flatten().map(|path| path.len()).sum::<usize>() / FEED_BYTES;
                let capacity = self.member.limits().max_tree_size / FEED_BYTES;
                feed.place = census.admit_as(places, capacity, self.caller.address());
                if feed.place.is_none() {
                    seldom!(warn, from = %self.caller.address(), "refused a subscription: this member has too many");
                    stream.refused.push(id);
                    stream.wake.notify_one();
                    return Ok(());
                }
                followed.into_iter().for_each(|directory| journal.follow(directory, (self.id, id)));
                stream.feeds.insert(id, feed);
                stream.mark(id);
            }
            FeedRequest::Reach { feed: id, zxid } => {
                if let Some(feed) = stream.feeds.get_mut(&id) {
                    feed.owed = Some(zxid);
                    stream.mark(id);
                }
            }
            FeedRequest::Confirm { feed, departure } => {
                if let Some(feed) = stream.feeds.get_mut(&feed)
                    && let Some(consumer) = feed.consumer
                {
                    feed.confirm(departure);
                    inquiries.answer(departure, consumer);
                }
            }
            FeedRequest::Applied { feed, zxid } => {
                stream.feeds.entry(feed).and_modify(|feed| feed.acknowledge(zxid));
            }
            FeedRequest::Unsubscribe { .. } => {}
        }
        Ok(())
    }

    /// Waits for the next frames to write. They are encoded only as the iterator reaches them.
    pub async fn frames(&self) -> impl Iterator<Item = Bytes> + use<> {
        // A stream with many feeds takes turns with everything else.
        tokio::task::yield_now().await;
        self.wake.notified().await;
        let updates = self.member.with_state(|state| self.registry.hub.lock().pull(self.id, &self.caller, state));
        updates.into_iter().flat_map(|Update { header, deltas }| {
            let mut frame = Vec::with_capacity(40);
            wire::encode_frame(&mut frame, &header);
            std::iter::once(frame.into()).chain(deltas.into_iter().map(|delta| delta.into_frame()))
        })
    }
}

impl Hub {
    fn pull(&mut self, id: StreamId, caller: &Caller, state: &State) -> Vec<Update> {
        let Some(stream) = self.streams.get_mut(&id) else { return Vec::new() };
        let refusal = |feed| Update { header: FeedMessage::Full { feed }, deltas: Vec::new() };
        let mut updates: Vec<_> = std::mem::take(&mut stream.refused).into_iter().map(refusal).collect();
        let source = &mut Source { caller, state, derived: self.derived.lists(), journal: &mut self.journal };
        let mut cost = 0;
        while cost < PULL_BUDGET
            && let Some(feed_id) = stream.marked.pop_front()
        {
            let Some(feed) = stream.feeds.get_mut(&feed_id) else { continue };
            feed.is_marked = false;
            cost += feed.cost();
            updates.extend(feed.pull(feed_id, source));
            updates.extend(feed.take_inquiries(feed_id));
            if feed.is_ahead_of(state) {
                self.ahead.insert((id, feed_id));
            }
        }
        if !stream.marked.is_empty() {
            stream.wake.notify_one();
        }
        updates
    }

    fn remove_feed(&mut self, stream: StreamId, id: FeedId) {
        let Some(state) = self.streams.get_mut(&stream) else { return };
        let Some(feed) = state.feeds.remove(&id) else { return };
        // A client that never reads must not be able to grow the queue.
        if state.marked.len() > 2 * wire::MAX_FEEDS {
            state.marked.clear();
            state.feeds.values_mut().for_each(|feed| feed.is_marked = false);
            state.mark_all();
        }
        feed.followed().into_iter().for_each(|directory| self.journal.unfollow(directory, (stream, id)));
        self.ahead.remove(&(stream, id));
    }
}

impl Drop for FeedStream {
    fn drop(&mut self) {
        let mut hub = self.registry.hub.lock();
        let feeds: Vec<_> =
            hub.streams.get(&self.id).into_iter().flat_map(|stream| stream.feeds.keys().copied()).collect();
        feeds.into_iter().for_each(|feed| hub.remove_feed(self.id, feed));
        hub.streams.remove(&self.id);
    }
}
