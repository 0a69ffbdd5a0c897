//! Providers and consumers: what they write, whom they see, and how they come back.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rollcall_sdk::discovery::SubscriptionBuilder;
use rollcall_sdk::{Acl, Cause, Error, NodeError, Permissions, Registry, ServiceUrl};

use crate::support::*;

async fn names(registry: &Registry, directory: &str) -> Vec<String> {
    registry.client().children(directory).await.map_or(Vec::new(), |(names, _)| names)
}

/// Waits until the only node in the directory belongs to the registry's present session.
async fn until_owned_by(registry: &Registry, directory: &str) {
    eventually("the session's own node", async || {
        let [name] = names(registry, directory).await.try_into().ok()?;
        let stat = registry.client().exists(format!("{directory}/{name}")).await.ok()??;
        (stat.ephemeral_owner == Some(session_of(registry.client()).await)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_builder_and_a_url_both_write_the_ephemeral_node_that_dubbo_would() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let built = registry.provider(STOCK, "10.0.0.7:8080").protocol("tri").application("stock").group("eu");
    let _built = built.version("1.0.0").weight(25).param("methods", "get,put").await.unwrap();
    let expected = "tri%3A%2F%2F10.0.0.7%3A8080%2Fcom.acme.Stock%3Fapplication%3Dstock%26group%3Deu%26interface%3D\
                    com.acme.Stock%26methods%3Dget%2Cput%26side%3Dprovider%26version%3D1.0.0%26weight%3D25";
    assert_eq!(names(&registry, STOCK_PROVIDERS).await, [expected]);
    until_owned_by(&registry, STOCK_PROVIDERS).await;

    let _parsed = registry.register("tri://ops:pw@[fd00::7]:50051/a.B$C?n=é&k=x y~*".parse().unwrap()).await.unwrap();
    let expected = "tri%3A%2F%2Fops%3Apw%40%5Bfd00%3A%3A7%5D%3A50051%2Fa.B%24C%3Fk%3Dx+y%7E*%26n%3D%C3%A9";
    assert_eq!(names(&registry, "/dubbo/a.B%24C/providers").await, [expected]);
    assert_eq!(registry.subscribe("a.B$C").await.unwrap().pick().unwrap().address(), "[fd00::7]:50051");
}

#[tokio::test]
async fn a_provider_that_cannot_be_listed_is_an_error_that_shows_no_password() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    assert!(matches!(registry.provider(STOCK, "10.0.0.7").await, Err(Error::Config(_))));
    assert!(matches!(registry.provider("mapping", "10.0.0.7:80").await, Err(Error::Url(_))));
    registry.client().create("/dubbo").acl([Acl::anyone(Permissions::READ)]).await.unwrap();
    let error = registry.provider(STOCK, "10.0.0.7:80").param("token", "hunter2").await.unwrap_err();
    assert_eq!(error.node_error(), Some(NodeError::NoAuth));
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[tokio::test]
async fn an_unspecified_host_is_announced_as_the_route_to_the_registry_unless_one_is_named() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _providers = [
        registry.provider(STOCK, "0.0.0.0:1").await.unwrap(),
        registry.provider(STOCK, "[::]:2").await.unwrap(),
        registry.register(format!("tri://0.0.0.0:3/{STOCK}").parse().unwrap()).await.unwrap(),
        registry.provider(STOCK, "0.0.0.0:4").host("stock.example").await.unwrap(),
        registry.provider(STOCK, "[::]:5").host("fd00::7").await.unwrap(),
    ];
    let listed = addresses(&registry.subscribe(STOCK).await.unwrap());
    assert_eq!(listed, ["127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3", "[fd00::7]:5", "stock.example:4"]);
}

#[tokio::test]
async fn every_departure_has_its_cause() {
    let cluster = Cluster::start(1).await;
    let (registry, closing) = (cluster.registry().await, cluster.registry().await);
    let (dropped, unregistered) = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    let _others = [provide_stock(&closing, 3).await, provide_stock(&closing, 4).await];
    let list = consume_stock(&cluster.registry().await).await;
    let mut changes = list.changes();
    assert_eq!(changes.next().await.unwrap().added, [1, 2, 3, 4].map(stock_url));

    drop(dropped);
    assert_eq!(next_removals(&mut changes).await, [(stock_url(1), Cause::Unregistered)]);
    unregistered.unregister().await.unwrap();
    assert_eq!(next_removals(&mut changes).await, [(stock_url(2), Cause::Unregistered)]);
    registry.client().delete(stock_node(3)).await.unwrap();
    assert_eq!(next_removals(&mut changes).await, [(stock_url(3), Cause::Deleted)]);
    closing.close().await;
    assert_eq!(next_removals(&mut changes).await, [(stock_url(4), Cause::SessionClosed)]);
    assert!(list.pick().is_none());
}

#[tokio::test]
async fn a_killed_provider_leaves_every_list_within_its_session_timeout_plus_a_second() {
    let cluster = Cluster::start(3).await;
    // One provider is on each member, since a follower's word reaches the leader later than the leader's own.
    let providers = [0, 1, 2].map(|member| {
        let (url, server) = (stock_url(member).to_string(), cluster.nodes[member].port.address());
        Process::spawn(rollcall(["register", &url, "--session-timeout", "4s", "--servers", &server]))
    });
    let mut consumers = Vec::new();
    for member in 0..3 {
        // Protection would keep them, since they are all that there are.
        let unprotected = Registry::connect(cluster.config_for(member).protection_time(Duration::ZERO));
        let list = consume_stock(&unprotected.await.unwrap()).await;
        until_fresh_with(&list, &[0, 1, 2]).await;
        consumers.push((later_changes(&list).await, list));
    }

    // They have only just been heard from, so they have nearly all of their timeout left.
    let killed = Instant::now();
    providers.iter().for_each(|provider| provider.signal(rustix::process::Signal::KILL));
    for (changes, list) in &mut consumers {
        let mut removals = Vec::new();
        while removals.len() < providers.len() {
            removals.extend(next_removals(changes).await);
        }
        assert!([0, 1, 2].iter().all(|number| removals.contains(&(stock_url(*number), Cause::SessionExpired))));
        assert!(lists(list, &[]));
    }
    let elapsed = killed.elapsed();
    assert!(elapsed <= Duration::from_secs(4 + 1), "it took {elapsed:?}");
}

#[tokio::test]
async fn a_url_that_is_registered_twice_on_a_session_stays_until_both_handles_are_gone() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let (first, second) =
        (provide_stock(&client.clone().into(), 1).await, provide_stock(&client.clone().into(), 1).await);
    first.unregister().await.unwrap();
    assert!(client.exists(stock_node(1)).await.unwrap().is_some());
    second.unregister().await.unwrap();
    assert_eq!(client.exists(stock_node(1)).await.unwrap(), None);
}

#[tokio::test]
async fn a_provider_that_is_not_dynamic_outlives_its_session_until_it_is_unregistered() {
    let cluster = Cluster::start(1).await;
    let (first, second) = (cluster.registry().await, cluster.registry().await);
    let url = stock_url(1).with_param("dynamic", "false").unwrap();
    let provider = first.register(url.clone()).await.unwrap();
    first.close().await;
    drop(provider);
    assert_eq!(names(&second, STOCK_PROVIDERS).await, [url.node_name()]);
    second.register(url).await.unwrap().unregister().await.unwrap();
    assert!(names(&second, STOCK_PROVIDERS).await.is_empty());
}

#[tokio::test]
async fn providers_and_consumers_come_back_after_their_session_expires() {
    let cluster = Cluster::start_brief(1).await;
    let routes = Routes::to(&cluster).await;
    let (cut_off, steady) = (Registry::from(routes.brief_client().await), cluster.registry().await);
    let (_kept, abandoned) = (provide_stock(&cut_off, 1).await, provide_stock(&cut_off, 2).await);
    let (own_list, witness) = (consume_stock(&cut_off).await, consume_stock(&steady).await);
    let persistent = cut_off.register(stock_url(4).with_param("dynamic", "false").unwrap()).await.unwrap();
    let mut changes = later_changes(&witness).await;

    routes.cut();
    drop((abandoned, persistent));
    assert_eq!(next_removals(&mut changes).await, [1, 2].map(|number| (stock_url(number), Cause::SessionExpired)));
    let _newcomer = provide_stock(&steady, 3).await;
    routes.only(0);

    until_fresh_with(&witness, &[1, 3]).await;
    until_fresh_with(&own_list, &[1, 3]).await;
    drop(witness);
    until_owned_by(&cut_off, STOCK_CONSUMERS).await;
}

#[tokio::test]
async fn providers_and_consumers_come_back_after_the_cluster_is_wiped() {
    let mut cluster = Cluster::start(3).await;
    let (providing, consuming) = (cluster.registry().await, cluster.registry().await);
    let _provider = provide_stock(&providing, 1).await;
    providing.client().create(stock_node(2)).await.unwrap();
    let list = consume_stock(&consuming).await;
    assert!(lists(&list, &[1, 2]));
    let mut changes = later_changes(&list).await;

    cluster.nodes.iter_mut().for_each(Node::wipe);
    cluster.start_all().await;

    assert!(next_removals(&mut changes).await.contains(&(stock_url(2), Cause::Unknown)));
    until_fresh_with(&list, &[1]).await;
    until_owned_by(&providing, STOCK_PROVIDERS).await;
    until_owned_by(&consuming, STOCK_CONSUMERS).await;
}

#[tokio::test]
async fn a_restarted_provider_takes_over_unseen_and_outlasts_its_predecessors() {
    let cluster = Cluster::start_brief(1).await;
    let routes = Routes::to(&cluster).await;
    let (crashed, successor) = (routes.brief_client().await, cluster.registry().await);
    crashed.create("/crashed").ephemeral().await.unwrap();
    let _crashed = provide_stock(&crashed.into(), 1).await;
    let list = consume_stock(&successor).await;
    // Read all the time, since a removal and a return that are both unread cancel out.
    let mut changes = later_changes(&list).await;
    let first_update = tokio::spawn(async move { changes.next().await.unwrap() });
    routes.cut();

    let stopping = provide_stock(&cluster.registry().await, 1).await;
    let _provider = provide_stock(&successor, 1).await;
    stopping.unregister().await.unwrap();
    until_gone(successor.client(), "/crashed").await;

    until_owned_by(&successor, STOCK_PROVIDERS).await;
    let _marker = provide_stock(&successor, 2).await;
    let update = within("the marker", first_update).await.unwrap();
    assert_eq!((update.added, update.removed), (vec![stock_url(2)], vec![]));
}

#[tokio::test]
async fn each_subscription_has_a_consumer_node_until_its_last_clone_is_dropped() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let subscribe = async || registry.subscribe(STOCK).application("shop").group("eu").version("1.0.0").await.unwrap();
    let (first, second) = (subscribe().await, subscribe().await);
    let listed = names(&registry, STOCK_CONSUMERS).await;
    assert_eq!(listed.len(), 2);
    let url = ServiceUrl::from_node_name(&listed[0]).unwrap().to_string();
    let start = "consumer://127.0.0.1/com.acme.Stock?application=shop&category=consumers&check=false&group=eu\
                 &interface=com.acme.Stock&pid=";
    assert!(url.starts_with(start) && url.contains("&side=consumer&") && url.ends_with("&version=1.0.0"), "{url}");

    let (clone, mut changes) = (second.clone(), later_changes(&first).await);
    drop((first, second));
    assert_eq!(within("the changes to end", changes.next()).await, None);
    until_owned_by(&registry, STOCK_CONSUMERS).await;
    drop(clone);
    eventually("no consumers", async || names(&registry, STOCK_CONSUMERS).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_consumer_sees_the_providers_that_match_by_dubbos_rules() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let offers = ["", "group=eu&version=1", "group=us&version=1", "group=eu&version=2", "enabled=false"];
    let mut providers = vec![registry.provider("com.acme.Other", "host:9").await.unwrap()];
    for (port, offer) in (1..).zip(offers) {
        let protocol = if port == 3 { "dubbo" } else { "tri" };
        providers.push(
            registry.register(format!("{protocol}://host:{port}/{STOCK}?{offer}").parse().unwrap()).await.unwrap(),
        );
    }
    let ports =
        async |consumer: SubscriptionBuilder<'_>| addresses(&consumer.await.unwrap()).concat().replace("host:", "");
    let stock = || registry.subscribe(STOCK);
    assert_eq!(ports(stock()).await, "1");
    assert_eq!(ports(stock().group("eu")).await, "");
    assert_eq!(ports(stock().group("eu").version("1")).await, "2");
    assert_eq!(ports(stock().group("eu,us").version("1")).await, "23");
    assert_eq!(ports(stock().group("*").version("*")).await, "1234");
    assert_eq!(ports(stock().group("*").version("*").protocol("tri")).await, "124");
}

#[tokio::test]
async fn picks_follow_the_registered_weights() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let provider = |port| registry.provider(STOCK, format!("host:{port}"));
    let _providers = tokio::try_join!(provider(1), provider(2).weight(300), provider(3).weight(0)).unwrap();
    let list = registry.subscribe(STOCK).await.unwrap();
    let mut picks = BTreeMap::<_, usize>::new();
    (0..10_000).for_each(|_| *picks.entry(list.pick().unwrap().port().unwrap()).or_default() += 1);
    // More than ten standard deviations either way.
    assert!((2000..3000).contains(&picks[&1]) && !picks.contains_key(&3), "{picks:?}");
}

#[tokio::test]
async fn one_client_serves_any_number_of_registries() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let mut lists = Vec::new();
    for _ in 0..20 {
        lists.push(consume_stock(&client.clone().into()).await);
    }
    let _provider = provide_stock(&client.into(), 1).await;
    for list in &lists {
        until_fresh_with(list, &[1]).await;
    }
}
