//! An outage is told from a scale-down, and the history says which it was.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use rollcall_sdk::{Cause, Happening, HistoryQuery, Provider, Registry, SubjectKind, Subscription};
use tokio::time::Instant;

use crate::cli::{client, output};
use crate::support::*;

/// Providers with a session each, that expire soon after the routes are cut.
async fn behind(routes: &Routes, numbers: &[usize]) -> Vec<Provider> {
    join_all(numbers.iter().map(async |number| provide_stock(&routes.brief_client().await.into(), *number).await)).await
}

async fn departures(registry: &Registry) -> Vec<Cause> {
    let events = registry.history(HistoryQuery::default()).await.unwrap().into_iter();
    let of_providers = events.filter(|event| event.subject.kind == SubjectKind::Provider);
    of_providers
        .filter_map(|event| if let Happening::Left(cause) = event.happening { Some(cause) } else { None })
        .collect()
}

async fn until_last_resort(list: &Subscription, numbers: &[usize]) {
    until("a last resort", || list.providers().is_last_resort() && lists(list, numbers)).await;
}

#[tokio::test]
async fn scaling_to_zero_empties_the_list_at_once() {
    let cluster = Cluster::start(1).await;
    let (registry, closing) = (cluster.registry().await, cluster.registry().await);
    let (first, _second, _third) =
        tokio::join!(provide_stock(&registry, 1), provide_stock(&closing, 2), provide_stock(&registry, 3));
    let list = consume_stock(&registry).await;
    let mut changes = later_changes(&list).await;
    first.unregister().await.unwrap();
    closing.close().await;
    cluster.client().await.delete(stock_node(3)).await.unwrap();
    while !list.providers().is_empty() {
        assert!(!within("an update", changes.next()).await.unwrap().last_resort);
    }
    assert!(list.pick().is_none());
    assert_eq!(departures(&registry).await, [Cause::Unregistered, Cause::SessionClosed, Cause::Deleted]);
}

#[tokio::test]
async fn providers_that_are_all_cut_off_stay_until_the_protection_lapses() {
    let (cluster, time) = (Cluster::start_brief(1).await, Duration::from_secs(3));
    let routes = Routes::to(&cluster).await;
    let _providers = behind(&routes, &[1, 2, 3]).await;
    let registry = Registry::connect(cluster.config().protection_time(time)).await.unwrap();
    let list = consume_stock(&registry).await;
    let (mut changes, cut_at) = (later_changes(&list).await, Instant::now());
    routes.cut();
    until_last_resort(&list, &[1, 2, 3]).await;
    assert!(list.pick().unwrap().is_last_resort() && list.pick_by_key("key").unwrap().is_last_resort());
    let update = changes.next().await.unwrap();
    assert!(update.last_resort && update.added.is_empty() && update.removed.is_empty(), "{update:?}");
    assert_eq!(departures(&registry).await, [Cause::SessionExpired; 3]);

    assert!(next_removals(&mut changes).await.iter().all(|(_, cause)| *cause == Cause::SessionExpired));
    until_fresh_with(&list, &[]).await;
    assert!(cut_at.elapsed() > time && list.pick().is_none() && !list.providers().is_last_resort());
}

#[tokio::test]
async fn last_resorts_stand_behind_live_providers_and_go_when_there_is_news_of_them() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let (_lost, survivor) = (behind(&routes, &[1, 2, 3]).await, provide_stock(&registry, 4).await);
    let list = consume_stock(&registry).await;
    routes.cut();
    until_fresh_with(&list, &[4]).await;
    for _ in 0..3 {
        let pick = list.pick().unwrap();
        assert!(!pick.is_last_resort());
        pick.finish(false);
    }
    assert!(list.pick().unwrap().is_last_resort(), "the only live provider is set aside");
    survivor.unregister().await.unwrap();
    until_last_resort(&list, &[1, 2, 3]).await;

    // A new process at the first one's address comes and goes, and a rule disables the second.
    let successor = registry.register(stock_url(1).with_param("pid", "2").unwrap()).await.unwrap();
    until("the successor alone", || !list.providers().is_last_resort()).await;
    successor.unregister().await.unwrap();
    let rule = registry.client().create(format!("/dubbo/config/dubbo/{STOCK}:1.0.0:eu.condition-router")).parents();
    rule.data("{force: true, conditions: ['=> host != 10.0.0.2']}").await.unwrap();
    until_last_resort(&list, &[3]).await;
}

#[tokio::test]
async fn half_of_the_providers_are_not_most() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let (_lost, survivor) = (behind(&routes, &[1]).await, provide_stock(&registry, 2).await);
    let list = consume_stock(&registry).await;
    routes.cut();
    until_fresh_with(&list, &[2]).await;
    survivor.unregister().await.unwrap();
    until_fresh_with(&list, &[]).await;
}

#[tokio::test]
async fn a_cluster_that_comes_back_empty_leaves_the_list_as_a_last_resort() {
    let mut cluster = Cluster::start(1).await;
    let routes = Routes::to(&cluster).await;
    let _providers = behind(&routes, &[1, 2]).await;
    let list = consume_stock(&cluster.registry().await).await;
    routes.cut();
    cluster.nodes[0].wipe();
    cluster.start_all().await;
    until_last_resort(&list, &[1, 2]).await;
    routes.only(0);
    until("the providers to be back", || !list.providers().is_last_resort() && lists(&list, &[1, 2])).await;
}

#[tokio::test]
async fn a_pause_holds_off_expiry_through_an_election_and_ends_by_itself() {
    let mut cluster = Cluster::start_brief(3).await;
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let _provider = behind(&routes, &[1]).await;
    assert!(output(client(&cluster, "expiry pause --for 6s")).await.starts_with("No session expires for 6s"));
    routes.cut();
    let leader = cluster.leader().await;
    cluster.nodes[leader].kill();
    until_gone(registry.client(), &stock_node(1)).await;

    let events = registry.history(HistoryQuery::default()).await.unwrap();
    let happenings: Vec<_> = events.iter().map(|event| event.happening).collect();
    let expired = Happening::Left(Cause::SessionExpired);
    assert_eq!(happenings, [Happening::Arrived, Happening::ExpiryPaused(6000), Happening::ExpiryResumed, expired]);
    assert!(events[2].time >= events[1].time + Duration::from_secs(6));
    assert_eq!((events[1].client, events[2].client), (Some([127, 0, 0, 1].into()), None));

    assert_eq!(output(client(&cluster, "expiry resume")).await, "Expiry was not paused\n");
    assert!(registry.pause_expiry(PATIENCE).await.unwrap());
    assert_eq!(output(client(&cluster, "expiry resume")).await, "Sessions expire again\n");
    assert!(Process::spawn(client(&cluster, "expiry pause --for 25h")).failure().await.contains("a day at most"));
}

#[tokio::test]
async fn a_provider_that_drains_after_its_session_expired_is_no_last_resort() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let (provider, others) = (behind(&routes, &[1]).await.remove(0), Routes::to(&cluster).await);
    let _lost = behind(&others, &[2]).await;
    let list = consume_stock(&registry).await;
    routes.cut();
    others.cut();
    until_last_resort(&list, &[1, 2]).await;
    let call = eventually("a pick", async || list.pick().filter(|pick| pick.host() == "10.0.0.1")).await;

    // The drain begins while it is still cut off, so it never registers again.
    let mut draining = Box::pin(provider.drain(PATIENCE));
    assert!((&mut draining).now_or_never().is_none());
    routes.only(0);
    tokio::select! {
        report = &mut draining => panic!("it did not wait for the call: {report:?}"),
        () = until_last_resort(&list, &[2]) => drop(call),
    }
    assert_eq!(draining.await.unwrap().confirmed, 1);
    assert_eq!(departures(&registry).await, [Cause::SessionExpired; 2]);
}
