use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::cache::CacheFile;
use super::feeds::{FeedControl, FeedHandle};
use super::live_list::LiveList;
use super::protection::Protection;
use super::providers::choose;
use super::roster::Roster;
use super::tree::Tree;
use super::{Balance, Changes, Pick, Providers, Registry};
use crate::dubbo::rules::Call;
use crate::dubbo::{Category, ServiceUrl};
use crate::model::NodeKind;
use crate::statistics::{Ledger, Reporter};
use crate::wire::{ConsumerId, Topic};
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
    consumer: ServiceUrl,
    list: Arc<LiveList>,
    balance: Balance,
    statistics: Option<(Arc<Reporter>, Arc<Ledger>)>,
    _feed: FeedHandle,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Subscription {
    pub(super) async fn start(registry: Registry, consumer: ServiceUrl, balance: Balance) -> Result<Subscription> {
        let (service, application) = (consumer.service().into(), consumer.application().map(Into::into));
        let (topic, config) = (Topic::Providers { service, application }, &registry.client().session().config);
        let protection = Protection::new(config.session_timeout, config.protection_time);
        let list = Arc::new(LiveList::new(Roster::new(consumer.clone(), protection)));
        let mut tasks = vec![AbortOnDropHandle::new(tokio::spawn(list.clone().let_protection_lapse()))];
        let mut since = None;
        if let Some(cache) = CacheFile::of(config, &consumer)? {
            since = cache.load().await.map(|saved| list.restore(&saved));
            tasks.push(AbortOnDropHandle::new(tokio::spawn(list.clone().keep_saving(cache))));
        }
        let ledger = registry.reporter.ledger(consumer.service(), Category::Consumers);
        let statistics = ledger.map(|ledger| (registry.reporter.clone(), ledger));
        let mut feed = registry.feeds.add(topic, since, ConsumerId::of(&consumer), list.clone())?;
        tasks.push(AbortOnDropHandle::new(tokio::spawn(stay_listed(registry, consumer.clone(), feed.control.clone()))));
        feed.first_list().await?;
        Ok(Subscription(Arc::new(Parts { consumer, list, balance, statistics, _feed: feed, _tasks: tasks })))
    }

    /// None if they are off.
    pub(super) fn statistics(&self) -> Option<&(Arc<Reporter>, Arc<Ledger>)> {
        self.0.statistics.as_ref()
    }

    /// The current list. It takes no lock.
    pub fn providers(&self) -> Arc<Providers> {
        self.0.list.published.load_full()
    }

    /// A provider for one call, chosen by the subscription's [`Balance`]; none if there are none.
    pub fn pick(&self) -> Option<Pick> {
        self.pick_in(self.0.list.published.load().ordinary(), "")
    }

    /// As [`pick`](Self::pick), for a call whose method or tag the routing rules may ask about. The
    /// statistics count it under that method.
    pub fn pick_for(&self, call: &Call) -> Option<Pick> {
        let providers = self.0.list.published.load();
        if providers.rules.is_empty() && !call.is_tagged() {
            return self.pick_in(providers.ordinary(), call.method_name());
        }
        self.pick_in(providers.routed_for(&self.0.consumer, call).each_ref(), call.method_name())
    }

    fn pick_in(&self, trees: [&Tree; 2], method: &str) -> Option<Pick> {
        Some(Pick::new(choose(trees, |tree, now| self.0.balance.choose(tree, now))?, self, method))
    }

    /// The provider that owns `key` on the same consistent-hash ring as Dubbo's, whatever the weights. To agree with
    /// a Java consumer, give the text of the call's first argument. The first call after a change builds the ring.
    pub fn pick_by_key(&self, key: impl AsRef<[u8]>) -> Option<Pick> {
        let providers = self.0.list.published.load();
        Some(Pick::new(choose(providers.ordinary(), |tree, now| tree.ring().owner(key.as_ref(), now))?, self, ""))
    }

    /// Whether the registry is out of reach, so that the list is only the last one known.
    pub fn is_stale(&self) -> bool {
        self.0.list.published.load().is_stale()
    }

    /// A stream of changes, whose first update adds the current list.
    pub fn changes(&self) -> Changes<ServiceUrl> {
        self.0.list.changes()
    }

    /// What is wrong with each of the service's rules and provider nodes that are being skipped as broken.
    pub fn faults(&self) -> Vec<String> {
        self.0.list.faults()
    }
}

impl std::fmt::Debug for Subscription {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Subscription").field(&self.0.consumer).finish()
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
