use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ahash::{AHashMap, AHashSet};
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::census::Census;
use super::changes::{Change, Condition, Publisher};
use super::feeds::{FeedHandle, Sink};
use super::mirror::{Mirror, News, Patch, read_url};
use super::rulebook::Rulebook;
use super::{Changes, Registry, Update};
use crate::dubbo::{Category, ServiceUrl};
use crate::model::Zxid;
use crate::wire::{List, Renewed, Topic};
use crate::{Cause, Result};

/// A provider or a consumer of a service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// The service in whose directory it stands.
    pub service: Arc<str>,
    /// Which side it is on.
    pub category: Category,
    /// What it registered, with the rules applied that hold for every consumer. When those change, it leaves with
    /// [`Cause::Rule`] and arrives anew. Show it through [`ServiceUrl::masked`].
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
    lists: Arc<Mutex<Lists>>,
    _feed: FeedHandle,
    _freshness: AbortOnDropHandle<()>,
    _registry: Registry,
}

impl Monitor {
    pub(super) async fn start(registry: &Registry, topic: Topic) -> Result<Monitor> {
        let lists = Arc::new(Mutex::new(Lists::default()));
        let changes = lists.lock().publisher.listen(std::iter::empty(), Condition { stale: true, last_resort: false });
        let mut feed = registry.feeds.add(topic, None, None, lists.clone())?;
        let control = feed.control.clone();
        let freshness = tokio::spawn(async move { control.follow_session(|| async { Ok(Zxid(0)) }).await });
        let freshness = AbortOnDropHandle::new(freshness);
        feed.first_list().await?;
        Ok(Monitor { changes, lists, _feed: feed, _freshness: freshness, _registry: registry.clone() })
    }

    /// Each rule and node that is being skipped as broken: its service, and what is wrong. They are sorted.
    pub fn faults(&self) -> Vec<(Arc<str>, String)> {
        let mut faults = Vec::new();
        for (name, Service { mirrors, rulebook }) in &self.lists.lock().services {
            let own = mirrors.values().flat_map(|mirror| mirror.faults.values()).chain(rulebook.faults());
            faults.extend(own.map(|fault| (name.clone(), fault.clone())));
        }
        faults.sort();
        faults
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
    services: AHashMap<Arc<str>, Service>,
    census: Census<Entry>,
    publisher: Publisher<Entry>,
}

#[derive(Default)]
struct Service {
    mirrors: AHashMap<List, Mirror<Known>>,
    rulebook: Rulebook,
}

struct Known {
    registered: ServiceUrl,
    shown: Entry,
}

impl Service {
    fn apply(&mut self, name: &Arc<str>, patch: &Patch, changes: &mut Vec<(Entry, Change)>) {
        let category = match patch.list {
            List::Side(category) => category,
            List::Instances => Category::Providers,
            List::Rules | List::ApplicationRules => return self.apply_rules(patch, changes),
        };
        let mirror = self.mirrors.entry(patch.list).or_default();
        changes.extend(mirror.depart(patch).into_iter().map(|(_, known, cause)| (known.shown, Change::Removed(cause))));
        mirror.arrive(patch, |_, node| {
            let registered = read_url(node)?;
            let is_provider = category == Category::Providers;
            let url = if is_provider { self.rulebook.rules.standing(&registered) } else { registered.clone() };
            let shown = Entry { service: name.clone(), category, url };
            changes.push((shown.clone(), Change::Added));
            Ok(Some(Known { registered, shown }))
        });
        self.mirrors.retain(|_, mirror| !mirror.is_empty());
    }

    fn apply_rules(&mut self, patch: &Patch, changes: &mut Vec<(Entry, Change)>) {
        if !self.rulebook.apply(patch) {
            return;
        }
        let known = self.mirrors.values_mut().flat_map(|mirror| mirror.kept.values_mut());
        for Known { registered, shown } in known.filter(|known| known.shown.category == Category::Providers) {
            let url = self.rulebook.rules.standing(registered);
            if url != shown.url {
                changes.push((shown.clone(), Change::Removed(Cause::Rule)));
                shown.url = url;
                changes.push((shown.clone(), Change::Added));
            }
        }
    }
}

impl Sink for Mutex<Lists> {
    fn apply(&self, news: &News) {
        let Lists { services, census, publisher } = &mut *self.lock();
        let mut changes = Vec::new();
        let mut patch = |services: &mut AHashMap<Arc<str>, Service>, name: &str, patch: &Patch| {
            let (name, mut service) = services.remove_entry(name).unwrap_or_else(|| (name.into(), Service::default()));
            service.apply(&name, patch, &mut changes);
            if !(service.mirrors.is_empty() && service.rulebook.is_empty()) {
                services.insert(name, service);
            }
        };
        if news.renewed != Renewed::Nothing {
            let named: AHashSet<_> = news.patches.iter().map(|patch| (patch.service, patch.list)).collect();
            for name in services.keys().cloned().collect::<Vec<_>>() {
                let unnamed = |list: &List| news.renewed.covers(*list) && !named.contains(&(&name, *list));
                List::ALL.into_iter().filter(unnamed).for_each(|list| patch(services, &name, &Patch::emptying(list)));
            }
        }
        news.patches.iter().for_each(|one| patch(services, one.service, one));
        publisher.publish(&census.net(changes), Condition { stale: news.stale, last_resort: false });
    }

    fn end(&self) {
        self.lock().publisher.end();
    }
}
