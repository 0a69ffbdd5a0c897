//! Lists in bad times: outages, moves, ACLs and junk. And the monitor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rollcall_sdk::{Acl, Category, Cause, Client, Entry, Error, Monitor, NodeError, Permissions, Registry};
use tempfile::TempDir;

use crate::support::*;

/// The first member of three is left alone, with the providers 1 and 2 registered for good.
async fn cluster_without_a_quorum() -> Cluster {
    let mut cluster = Cluster::start(3).await;
    list_for_good(&cluster.client_of(0).await, &[1, 2]).await;
    cluster.nodes[1..].iter_mut().for_each(Node::kill);
    eventually("the member to notice", async || cluster.report(0).await.filter(|report| !report.serving)).await;
    cluster
}

/// Writes provider nodes that need no session.
async fn list_for_good(client: &Client, numbers: &[usize]) {
    for number in numbers {
        client.create(stock_node(*number)).parents().await.unwrap();
    }
}

async fn owner(cluster: &Cluster) -> Client {
    Client::connect(cluster.config().digest("ann", "secret")).await.unwrap()
}

async fn let_anyone(owner: &Client, permissions: Permissions) {
    owner.set_acl(STOCK_PROVIDERS, [Acl::creator(Permissions::ALL), Acl::anyone(permissions)]).await.unwrap();
}

#[tokio::test]
async fn with_the_cluster_down_a_list_is_kept_and_stale_until_it_is_back() {
    let mut cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    let _provider = provide_stock(&registry, 1).await;
    let list = consume_stock(&registry).await;
    assert!(!list.is_stale());
    let mut changes = later_changes(&list).await;
    let mut next = async || within("an update", changes.next()).await.unwrap();
    let only = |stale| rollcall_sdk::Update { last_resort: false, added: vec![], removed: vec![], stale };

    cluster.kill_all();
    assert_eq!(next().await, only(true));
    assert_eq!((list.is_stale(), list.pick().as_deref()), (true, Some(&stock_url(1))));
    cluster.start_all().await;
    assert_eq!(next().await, only(false));
    until_fresh_with(&list, &[1]).await;
}

#[tokio::test]
async fn a_feed_resumes_on_another_member_with_the_causes_that_it_missed() {
    let cluster = Cluster::start_brief(3).await;
    let routes = Routes::to(&cluster).await;
    let registry = Registry::from(cluster.client_of(1).await);
    let (_steady, leaving) = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    let list = consume_stock(&routes.brief_client().await.into()).await;
    let (before, mut changes) = (list.providers(), later_changes(&list).await);

    routes.cut();
    leaving.unregister().await.unwrap();
    let _newcomer = provide_stock(&registry, 3).await;
    routes.only(2);
    assert_eq!(next_removals(&mut changes).await, [(stock_url(2), Cause::Unregistered)]);
    until_fresh_with(&list, &[1, 3]).await;
    assert!(list.providers().zxid() > before.zxid() && before.iter().any(|url| *url == stock_url(2)));
}

#[tokio::test]
async fn a_consumer_can_start_on_a_member_that_has_no_quorum() {
    let mut cluster = cluster_without_a_quorum().await;
    let registry = Registry::connect(cluster.config()).await.unwrap();
    let list = consume_stock(&registry).await;
    assert!(list.is_stale() && lists(&list, &[1, 2]));
    let update = within("a monitor", registry.monitor()).await.unwrap().next().await.unwrap();
    assert_eq!((update.stale, update.added.len()), (true, 2));

    cluster.start_all().await;
    until_fresh_with(&list, &[1, 2]).await;
    assert_eq!(registry.client().children(STOCK_CONSUMERS).await.unwrap().0.len(), 1);
}

#[tokio::test]
async fn a_member_that_restarts_alone_still_lists_what_it_had_applied() {
    let mut cluster = cluster_without_a_quorum().await;
    cluster.nodes[0].kill();
    cluster.nodes[0].start();
    let list = consume_stock(&Registry::connect(cluster.config()).await.unwrap()).await;
    assert!(list.is_stale() && lists(&list, &[1, 2]), "{:?}", list.providers());
}

/// Runs a consumer until it has saved its list, and returns the file.
async fn fill_cache(cluster: &Cluster, directory: &Path) -> PathBuf {
    let registry = Registry::connect(cluster.config().cache_dir(directory)).await.unwrap();
    let _list = consume_stock(&registry).await;
    eventually("a cache file", async || {
        let mut files = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
        files.find(|file| file.extension().is_some_and(|extension| extension == "providers"))
    })
    .await
}

#[tokio::test]
async fn a_consumer_starts_from_its_cache_and_catches_up_later() {
    let (mut cluster, cache) = (Cluster::start(1).await, TempDir::new().unwrap());
    let client = cluster.client().await;
    list_for_good(&client, &[1, 2]).await;
    fill_cache(&cluster, &cache.path().join("new/directory")).await;
    client.multi().then(client.delete(stock_node(2))).then(client.create(stock_node(3))).await.unwrap();
    cluster.kill_all();

    let registry = Registry::connect(cluster.config().cache_dir(cache.path().join("new/directory"))).await.unwrap();
    let list = consume_stock(&registry).await;
    assert!(list.is_stale() && lists(&list, &[1, 2]));
    cluster.start_all().await;
    until_fresh_with(&list, &[1, 3]).await;
}

#[tokio::test]
async fn a_cache_file_that_is_damaged_or_for_another_filter_is_not_believed() {
    let (mut cluster, cache) = (Cluster::start(1).await, TempDir::new().unwrap());
    list_for_good(&cluster.client().await, &[1]).await;
    let file = fill_cache(&cluster, cache.path()).await;
    cluster.kill_all();
    let config = cluster.config().cache_dir(cache.path());
    let registry = Registry::connect(config.clone().connect_timeout(BRIEF / 2)).await.unwrap();
    let subscribe = |group| registry.subscribe(STOCK).group(group).version("1.0.0");
    assert!(matches!(subscribe("us").await, Err(Error::Connect(_))));

    // The damage leaves a well-formed file with another port in it.
    let mut bytes = std::fs::read(&file).unwrap();
    let port = bytes.windows(5).position(|window| window == b"20880").unwrap();
    bytes[port] = b'3';
    std::fs::write(&file, bytes).unwrap();
    assert!(matches!(subscribe("eu").await, Err(Error::Connect(_))));

    cluster.start_all().await;
    assert!(lists(&consume_stock(&Registry::connect(config).await.unwrap()).await, &[1]));
}

#[tokio::test]
async fn a_feed_needs_read_permission_at_its_start_and_ever_after() {
    let cluster = Cluster::start(1).await;
    let (owner, stranger) = (owner(&cluster).await, cluster.registry().await);
    list_for_good(&owner, &[1]).await;
    let list = consume_stock(&stranger).await;

    let_anyone(&owner, Permissions::CREATE).await;
    until("a stale list", || list.is_stale()).await;
    list_for_good(&owner, &[2]).await;
    assert!(lists(&consume_stock(&owner.clone().into()).await, &[1, 2]));
    // This refusal follows, on the same stream, anything that was sent about the second provider.
    assert_eq!(refusal(stranger.subscribe(STOCK)).await, NodeError::NoAuth);
    assert!(list.is_stale() && lists(&list, &[1]));

    let_anyone(&owner, Permissions::READ).await;
    until_fresh_with(&list, &[1, 2]).await;
}

#[tokio::test]
async fn a_broken_node_name_costs_no_other_entry() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let client = registry.client();
    let junk = async |name| client.create(format!("{STOCK_PROVIDERS}/{name}")).parents().await.unwrap().path;
    let _first = provide_stock(&registry, 1).await;
    let broken = junk("dubbo%3A%2F%2Fhost%3A1%2Fa%ZZ").await;
    junk("no-scheme").await;
    let list = registry.subscribe(STOCK).group("*").version("*").await.unwrap();
    assert!(lists(&list, &[1]));

    junk("dubbo%3A%2F%2Fhost%3Aport%2Fa").await;
    client.delete(broken).await.unwrap();
    let _second = provide_stock(&registry, 2).await;
    until_fresh_with(&list, &[1, 2]).await;
}

/// What a monitor has reported so far.
struct View {
    monitor: Monitor,
    entries: BTreeSet<Entry>,
    causes: Vec<Cause>,
}

impl View {
    fn of(monitor: rollcall_sdk::Result<Monitor>) -> View {
        View { monitor: monitor.unwrap(), entries: BTreeSet::new(), causes: Vec::new() }
    }

    /// Reads at least one update, and on until it is fresh with exactly these entries, in order.
    async fn becomes(&mut self, expected: &[(&str, Category)]) {
        loop {
            let update = within(&format!("a monitor to show {expected:?}"), self.monitor.next()).await.unwrap();
            for removal in update.removed {
                assert!(self.entries.remove(&removal.item));
                self.causes.push(removal.cause);
            }
            assert!(update.added.into_iter().all(|entry| self.entries.insert(entry)));
            let shown = self.entries.iter().map(|entry| (&*entry.service, entry.category));
            if !update.stale && shown.eq(expected.iter().copied()) {
                return;
            }
        }
    }
}

const PROVIDER: (&str, Category) = (STOCK, Category::Providers);
const CONSUMER: (&str, Category) = (STOCK, Category::Consumers);

#[tokio::test]
async fn a_monitor_follows_the_providers_and_consumers_of_every_service_or_of_one() {
    let cluster = Cluster::start(3).await;
    let (watching, busy) = (Registry::from(cluster.client_of(0).await), Registry::from(cluster.client_of(1).await));
    let provider = provide_stock(&busy, 1).await;
    let metadata = format!("/dubbo/metadata/providers/{}", stock_url(1).node_name());
    busy.client().create(metadata).parents().await.unwrap();
    let (mut all, mut one) = (View::of(watching.monitor().await), View::of(watching.monitor_service(STOCK).await));
    all.becomes(&[PROVIDER]).await;
    one.becomes(&[PROVIDER]).await;
    assert_eq!(one.entries.first().unwrap().url, *provider.url());

    let _other = busy.provider("a.B$C", "host:1").await.unwrap();
    let _consumer = consume_stock(&busy).await;
    provider.unregister().await.unwrap();
    all.becomes(&[("a.B$C", Category::Providers), CONSUMER]).await;
    one.becomes(&[CONSUMER]).await;

    busy.close().await;
    for view in [&mut all, &mut one] {
        view.becomes(&[]).await;
        assert_eq!(view.causes[..2], [Cause::Unregistered, Cause::SessionClosed]);
    }
    watching.close().await;
    within("the monitor to end", async { while all.monitor.next().await.is_some() {} }).await;
}

#[tokio::test]
async fn a_monitor_shows_only_what_it_may_read_even_in_a_new_cluster() {
    let mut cluster = Cluster::start_brief(1).await;
    let routes = Routes::to(&cluster).await;
    let (first_owner, watching) = (owner(&cluster).await, Registry::from(routes.brief_client().await));
    list_for_good(&first_owner, &[1]).await;
    let mut views = [View::of(watching.monitor().await), View::of(watching.monitor_service(STOCK).await)];
    let mut all_become = async |expected| {
        for view in &mut views {
            view.becomes(expected).await;
        }
    };
    all_become(&[PROVIDER]).await;
    let_anyone(&first_owner, Permissions::CREATE).await;
    all_become(&[]).await;
    let_anyone(&first_owner, Permissions::READ).await;
    all_become(&[PROVIDER]).await;

    routes.cut();
    cluster.nodes[0].wipe();
    cluster.start_all().await;
    owner(&cluster).await.create(stock_node(2)).parents().acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    routes.only(0);
    all_become(&[]).await;
}
