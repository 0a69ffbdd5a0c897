use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ahash::AHashMap;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::changes::{Change, Publisher};
use super::feeds::{FeedHandle, Sink};
use super::mirror::Mirror;
use super::{Changes, Registry, Update};
use crate::dubbo::{Category, ServiceUrl};
use crate::model::Zxid;
use crate::wire::{Delta, Position, Topic};
use crate::{Cause, Result};

/// A provider or a consumer of a service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// The service in whose directory it stands.
    pub service: Arc<str>,
    /// Which side it is on.
    pub category: Category,
    /// What it registered. Show it through [`ServiceUrl::masked`].
    pub url: ServiceUrl,
}

/// A stream of providers and consumers as they come and go, from [`Registry::monitor`]. Its first update lists
/// all that there are. A monitor is not itself listed as a consumer.
///
/// ```no_run
/// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
/// let mut monitor = registry.monitor().await?;
/// while let Some(update) = monitor.next().await {
///     for gone in update.removed {
///         println!("{} left {}: {}", gone.item.url.address(), gone.item.service, gone.cause);
///     }
/// }
/// # Ok(()) }
/// ```
#[must_use = "a stream does nothing unless it is read"]
pub struct Monitor {
    changes: Changes<Entry>,
    _feed: FeedHandle,
    _freshness: AbortOnDropHandle<()>,
    _registry: Registry,
}

impl Monitor {
    pub(super) async fn start(registry: &Registry, topic: Topic) -> Result<Monitor> {
        let lists = Arc::new(Mutex::new(Lists::default()));
        let changes = lists.lock().publisher.listen(std::iter::empty(), true);
        let mut feed = registry.feeds.add(topic, None, None, lists)?;
        let control = feed.control.clone();
        let freshness = tokio::spawn(async move { control.follow_session(|| async { Ok(Zxid(0)) }).await });
        let freshness = AbortOnDropHandle::new(freshness);
        feed.first_list().await?;
        Ok(Monitor { changes, _feed: feed, _freshness: freshness, _registry: registry.clone() })
    }

    /// The next update; none once the client is closed. Safe to cancel.
    pub async fn next(&mut self) -> Option<Update<Entry>> {
        self.changes.next().await
    }
}

impl Stream for Monitor {
    type Item = Update<Entry>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.changes.poll_next_unpin(context)
    }
}

#[derive(Default)]
struct Lists {
    mirrors: AHashMap<(Arc<str>, Category), Mirror<Entry>>,
    publisher: Publisher<Entry>,
}

impl Sink for Mutex<Lists> {
    fn apply(&self, _: Position, complete: bool, deltas: &[Delta], stale: bool) {
        let mut lists = self.lock();
        let mut unnamed = if complete { std::mem::take(&mut lists.mirrors) } else { AHashMap::new() };
        let mut changes = Vec::new();
        for delta in deltas {
            let key = (Arc::from(delta.service), delta.category);
            let mut mirror = lists.mirrors.remove(&key).or_else(|| unnamed.remove(&key)).unwrap_or_default();
            changes.extend(mirror.depart(delta).into_iter().map(|(_, entry, cause)| (entry, Change::Removed(cause))));
            mirror.arrive(delta, |url| {
                let entry = Entry { service: key.0.clone(), category: key.1, url };
                changes.push((entry.clone(), Change::Added));
                Some(entry)
            });
            if !mirror.0.is_empty() {
                lists.mirrors.insert(key, mirror);
            }
        }
        let vanished = unnamed.into_values().flat_map(|mirror| mirror.0.into_values());
        changes.extend(vanished.map(|entry| (entry, Change::Removed(Cause::Unknown))));
        lists.publisher.publish(&changes, stale);
    }

    fn end(&self) {
        self.lock().publisher.end();
    }
}
