use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::balance::Balancer;
use super::cache::{CacheFile, SavedList};
use super::changes::{Change, Publisher};
use super::feeds::{FeedControl, FeedHandle, Sink};
use super::listing::{Listing, Now};
use super::mirror::Mirror;
use super::{Balance, Changes, Pick, Providers, Registry};
use crate::dubbo::{self, Category, ServiceUrl};
use crate::model::NodeKind;
use crate::wire::{ConsumerId, Delta, EntryId, Position, Topic};
use crate::{Error, Result};

/// A consumer's live view of a service's providers. Clones share it, and dropping the last one unsubscribes.
///
/// While the registry is out of reach it keeps its last list, marked [stale](Providers::is_stale).
///
/// ```no_run
/// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
/// let stock = registry.subscribe("com.acme.Stock").await?;
/// let mut changes = stock.changes();
/// while let Some(update) = changes.next().await {
///     println!("{} came, {} left, {} now", update.added.len(), update.removed.len(), stock.providers().len());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "dropping a subscription unsubscribes"]
pub struct Subscription(Arc<Parts>);

struct Parts {
    list: Arc<LiveList>,
    balancer: Balancer,
    _feed: FeedHandle,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Subscription {
    pub(super) async fn start(registry: Registry, consumer: ServiceUrl, balance: Balance) -> Result<Subscription> {
        let topic = Topic::Providers(consumer.service().into());
        let cache = CacheFile::of(&registry.client().session().config, &consumer)?;
        let list = Arc::new(LiveList::new(consumer.clone()));
        let mut tasks = Vec::new();
        let mut since = None;
        if let Some(cache) = cache {
            since = cache.load().await.map(|saved| list.restore(saved));
            tasks.push(AbortOnDropHandle::new(tokio::spawn(keep_saving(list.clone(), cache))));
        }
        let mut feed = registry.feeds.add(topic, since, ConsumerId::of(&consumer), list.clone())?;
        tasks.push(AbortOnDropHandle::new(tokio::spawn(stay_listed(registry, consumer, feed.control.clone()))));
        feed.first_list().await?;
        Ok(Subscription(Arc::new(Parts { list, balancer: Balancer::new(balance), _feed: feed, _tasks: tasks })))
    }

    /// The current list. It takes no lock.
    pub fn providers(&self) -> Arc<Providers> {
        self.0.list.published.load_full()
    }

    /// A provider for one call, chosen by the subscription's [`Balance`]; none if there are none.
    pub fn pick(&self) -> Option<Pick> {
        Some(Pick::new(self.0.balancer.choose(&self.0.list.published.load(), &Now::default())?, self))
    }

    /// The provider that owns `key` on the same consistent-hash ring as Dubbo's, whatever the weights. To agree with
    /// a Java consumer, give the text of the call's first argument. The first call after a change builds the ring.
    pub fn pick_by_key(&self, key: impl AsRef<[u8]>) -> Option<Pick> {
        Some(Pick::new(self.0.list.published.load().ring().owner(key.as_ref(), &Now::default())?, self))
    }

    /// Whether the registry is out of reach, so that the list is only the last one known.
    pub fn is_stale(&self) -> bool {
        self.0.list.published.load().is_stale()
    }

    /// A stream of changes, whose first update adds the current list.
    pub fn changes(&self) -> Changes<ServiceUrl> {
        let mut working = self.0.list.working.lock();
        let providers = self.providers();
        working.publisher.listen(providers.iter().cloned(), providers.is_stale())
    }
}

impl std::fmt::Debug for Subscription {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Subscription").field(&self.0.list.consumer).finish()
    }
}

/// Keeps the consumer's node in the tree. A list is fresh only from that node's zxid on, so whoever lists the
/// consumers at some zxid has found everyone who may trust an older list.
async fn stay_listed(registry: Registry, consumer: ServiceUrl, feed: FeedControl) {
    let claim = OnceCell::new();
    let make_claim = || async {
        let url = consumer.with_host(registry.local_address().await?);
        Ok::<_, Error>(
            registry.presence.claim(registry.root().node_path(&url, Category::Consumers).into(), NodeKind::Ephemeral),
        )
    };
    feed.follow_session(|| async { claim.get_or_try_init(make_claim).await?.placed().await }).await;
}

async fn keep_saving(list: Arc<LiveList>, cache: CacheFile) {
    loop {
        list.changed.notified().await;
        if let Some(saved) = list.to_saved() {
            cache.store(saved).await;
        }
    }
}

struct LiveList {
    consumer: ServiceUrl,
    published: ArcSwap<Providers>,
    working: Mutex<Working>,
    /// Tells the cache of a first list, and of each change to its entries.
    changed: Notify,
}

#[derive(Default)]
struct Working {
    position: Option<Position>,
    /// Each provider, with its place in the published list.
    mirror: Mirror<(usize, Arc<Listing>)>,
    /// Providers that have left, but that older lists or picks may still hold.
    retired: Vec<(EntryId, CancellationToken)>,
    free_places: Vec<usize>,
    publisher: Publisher<ServiceUrl>,
}

impl LiveList {
    fn new(consumer: ServiceUrl) -> Self {
        LiveList { consumer, published: ArcSwap::default(), working: Mutex::default(), changed: Notify::new() }
    }

    fn restore(&self, saved: SavedList) -> Position {
        let mut working = self.working.lock();
        let mut providers = Providers::default();
        (providers.stale, providers.zxid) = (true, saved.position.zxid);
        for (place, (id, url)) in saved.entries.into_iter().enumerate() {
            let listing = Listing::new(url);
            providers.set(place, Some(listing.clone()));
            working.mirror.0.insert(id, (place, listing));
        }
        self.published.store(Arc::new(providers));
        *working.position.insert(saved.position)
    }

    fn to_saved(&self) -> Option<SavedList> {
        let working = self.working.lock();
        let entries = working.mirror.0.iter().map(|(id, (_, listing))| (*id, listing.url.clone())).collect();
        Some(SavedList { position: working.position?, entries })
    }
}

impl Sink for LiveList {
    fn apply(&self, position: Position, _: bool, deltas: &[Delta], stale: bool) {
        let mut working = self.working.lock();
        let Working { mirror, retired, free_places, publisher, position: last_position } = &mut *working;
        let mut providers = Providers::clone(&self.published.load());
        let mut changes = Vec::new();
        retired.retain(|(_, last_use)| !last_use.is_cancelled());
        for delta in deltas {
            for (id, (place, listing), cause) in mirror.depart(delta) {
                providers.set(place, None);
                free_places.push(place);
                retired.push((id, listing.retire()));
                changes.push((listing.url.clone(), Change::Removed(cause)));
            }
            mirror.arrive(delta, |url| {
                dubbo::matches(&self.consumer, &url).then(|| {
                    let place = free_places.pop().unwrap_or(providers.len());
                    changes.push((url.clone(), Change::Added));
                    let listing = Listing::new(url);
                    providers.set(place, Some(listing.clone()));
                    (place, listing)
                })
            });
        }
        (providers.stale, providers.zxid) = (stale, position.zxid);
        self.published.store(Arc::new(providers));
        publisher.publish(&changes, stale);
        if last_position.replace(position).is_none() || !changes.is_empty() {
            self.changed.notify_one();
        }
    }

    fn last_uses(&self, provider: EntryId) -> Vec<CancellationToken> {
        let working = self.working.lock();
        working.retired.iter().filter(|(id, _)| *id == provider).map(|(_, last_use)| last_use.clone()).collect()
    }

    fn end(&self) {
        self.working.lock().publisher.end();
    }
}
