//! A provider that drains learns when no consumer can call it any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::FutureExt;
use rollcall_sdk::{Acl, Consumer, DrainReport, Error, NodeError, Permissions, Provider, Registry, SessionId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

const SHORT: Duration = Duration::from_millis(800);
const CALL_TIME: Duration = Duration::from_millis(100);

fn consumer(session: SessionId, application: Option<&str>) -> Consumer {
    Consumer { session, address: "127.0.0.1".into(), application: application.map(Into::into) }
}

/// A provider whose calls take a while, and fail if it is dropped before they are over.
struct Instance {
    provider: Provider,
    serving: AbortOnDropHandle<()>,
}

impl Instance {
    async fn start(cluster: &Cluster) -> Instance {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = cluster.registry().await.provider(STOCK, listener.local_addr().unwrap()).await.unwrap();
        let serving = tokio::spawn(async move {
            let mut calls = JoinSet::new();
            while let Ok((mut socket, _)) = listener.accept().await {
                calls.spawn(async move {
                    tokio::time::sleep(CALL_TIME).await;
                    socket.write_u8(1).await
                });
            }
        });
        Instance { provider, serving: AbortOnDropHandle::new(serving) }
    }
}

/// Replaces 20 providers one by one under calls from 20 consumers that never retry, and kills the leader half way.
/// Returns how many calls failed.
async fn roll(leave: impl AsyncFn(Provider)) -> usize {
    let mut cluster = Cluster::start(3).await;
    let mut instances = Vec::new();
    for _ in 0..20 {
        instances.push(Instance::start(&cluster).await);
    }
    let (answered, failed, mut callers) =
        (Arc::<AtomicUsize>::default(), Arc::<AtomicUsize>::default(), JoinSet::new());
    for _ in 0..20 {
        let list = cluster.registry().await.subscribe(STOCK).await.unwrap();
        for (list, answered, failed) in std::iter::repeat_n((list, answered.clone(), failed.clone()), 4) {
            callers.spawn(async move {
                loop {
                    let pick = list.pick().unwrap();
                    let call = async { TcpStream::connect(pick.address()).await?.read_u8().await };
                    if call.await.is_ok() { &answered } else { &failed }.fetch_add(1, SeqCst);
                }
            });
        }
    }
    let more_calls = async |count| {
        let target = answered.load(SeqCst) + count;
        until("more calls", || answered.load(SeqCst) >= target).await;
    };
    for (number, slot) in instances.iter_mut().enumerate() {
        more_calls(80).await;
        let Instance { provider, serving } = std::mem::replace(slot, Instance::start(&cluster).await);
        if number == 10 {
            let leader = cluster.leader().await;
            cluster.nodes[leader].kill();
        }
        leave(provider).await;
        drop(serving);
    }
    more_calls(200).await;
    assert!(callers.try_join_next().is_none(), "a consumer found no provider");
    failed.load(SeqCst)
}

#[tokio::test]
async fn rolling_with_drain_fails_no_call() {
    let confirmed_by_all = DrainReport { confirmed: 20, ..DrainReport::default() };
    assert_eq!(roll(async |provider| assert_eq!(provider.drain(PATIENCE).await.unwrap(), confirmed_by_all)).await, 0);
}

#[tokio::test]
async fn rolling_without_drain_fails_calls() {
    assert!(roll(async |provider| provider.unregister().await.unwrap()).await > 0);
}

#[tokio::test]
async fn it_waits_for_picks_and_old_lists_of_its_own_provider_only() {
    let cluster = Cluster::start(3).await;
    let (registry, other) = (Registry::from(cluster.client_of(0).await), Registry::from(cluster.client_of(1).await));
    let (list, _unmatched) = (consume_stock(&other).await, other.subscribe(STOCK).version("9").await.unwrap());
    let first = provide_stock(&registry, 1).await;
    until_fresh_with(&list, &[1]).await;
    let call = list.pick().unwrap();

    let second = provide_stock(&registry, 2).await;
    until_fresh_with(&list, &[1, 2]).await;
    let old_list = list.providers();
    let mut draining = tokio::spawn(second.drain(PATIENCE));
    until_fresh_with(&list, &[1]).await;
    assert!(tokio::time::timeout(SHORT, &mut draining).await.is_err(), "an old list can still be picked from");
    drop(old_list);
    assert_eq!(draining.await.unwrap().unwrap(), DrainReport { confirmed: 2, ..DrainReport::default() });

    // The pick alone keeps the consumer known.
    drop(list);
    let report = first.drain(SHORT).await.unwrap();
    assert_eq!((report.confirmed, report.stragglers.len(), call.address()), (1, 1, stock_url(1).address()));
}

#[tokio::test]
async fn a_frozen_consumer_is_a_straggler_until_it_expires() {
    let cluster = Cluster::start(1).await;
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let (first, second) = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    let frozen = Registry::from(routes.client().await);
    let _lists = (frozen.subscribe(STOCK).application("till").await.unwrap(), consume_stock(&registry).await);
    let stragglers = vec![consumer(session_of(frozen.client()).await, Some("till"))];
    routes.cut();
    assert_eq!(first.drain(SHORT).await.unwrap(), DrainReport { confirmed: 1, unconfirmed: vec![], stragglers });
    assert_eq!(second.drain(PATIENCE).await.unwrap(), DrainReport { confirmed: 1, ..DrainReport::default() });
}

#[tokio::test]
async fn it_goes_on_when_the_providers_member_is_killed() {
    let mut cluster = Cluster::start(3).await;
    let provider = provide_stock(&cluster.client_starting_on(0).await.into(), 1).await;
    let list = consume_stock(&cluster.client_starting_on(0).await.into()).await;
    let call = list.pick().unwrap();
    let draining = tokio::spawn(provider.drain(PATIENCE));
    until_fresh_with(&list, &[]).await;
    cluster.nodes[0].kill();
    drop(call);
    assert_eq!(draining.await.unwrap().unwrap(), DrainReport { confirmed: 1, ..DrainReport::default() });
}

#[tokio::test]
async fn zookeeper_clients_are_found_by_their_watches_and_never_count_as_confirmed() {
    let cluster = Cluster::start_with(3, &["--drain-settle-time=2s"]).await;
    let registry = Registry::from(cluster.client_of(0).await);
    let (first, second) = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    let mut clients = Vec::new();
    for (member, watch) in [
        (1, Fields::children(STOCK_PROVIDERS, true)),
        (2, Fields::op(106).text("/dubbo").int(1)),
        (2, Fields::get("/", true)),
    ] {
        let mut zk = ZkClient::to(&cluster.nodes[member]).await;
        zk.ok(watch).await;
        clients.push(zk);
    }
    let watchers: Vec<_> = clients[..2].iter().map(|zk| consumer(SessionId(zk.session as u64), None)).collect();

    let too_soon = DrainReport { stragglers: watchers.clone(), ..DrainReport::default() };
    assert_eq!(first.drain(SHORT).await.unwrap(), too_soon);
    // The one-shot watch has been used up, as it is while Dubbo sleeps before reading the list again.
    assert_eq!(clients[0].event().await, (4, STOCK_PROVIDERS.into()));
    let (draining, listing) =
        (tokio::spawn(second.drain(Duration::from_secs(5))), consume_stock(&cluster.registry().await).await);
    until_fresh_with(&listing, &[]).await;
    drop(listing);
    // Only the first shows a sign of life afterwards.
    for request in [Fields::op(9).text("/"), Fields::children(STOCK_PROVIDERS, true)] {
        clients[0].ok(request).await;
    }
    let report = draining.await.unwrap().unwrap();
    assert_eq!((report.unconfirmed.as_slice(), report.stragglers.as_slice()), watchers.split_at(1));
}

#[tokio::test]
async fn a_consumer_on_a_slow_link_still_confirms() {
    let cluster = Cluster::start(1).await;
    let routes = Routes::to(&cluster).await;
    let provider = provide_stock(&cluster.registry().await, 1).await;
    let _list = consume_stock(&routes.client().await.into()).await;
    // Longer than an inquiry waits.
    routes.0[0].delay_replies(400);
    assert_eq!(provider.drain(PATIENCE).await.unwrap().confirmed, 1);
}

#[tokio::test]
async fn it_fails_rather_than_guess() {
    let mut cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (first, second) = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    registry.client().create(STOCK_CONSUMERS).acl([Acl::anyone(Permissions::CREATE)]).await.unwrap();
    assert_eq!(first.drain(PATIENCE).await.unwrap_err().node_error(), Some(NodeError::NoAuth));
    cluster.kill_all();
    assert!(within("the deadline", second.drain(SHORT).map(|result| matches!(result, Err(Error::DrainUnknown)))).await);
}

#[tokio::test]
async fn a_process_can_drain_many_providers_at_once() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let providers = futures_util::future::join_all((0..100).map(|number| provide_stock(&registry, number))).await;
    let list = consume_stock(&registry).await;
    let _old_list = list.providers();
    for report in futures_util::future::join_all(providers.into_iter().map(|provider| provider.drain(SHORT * 2))).await
    {
        assert_eq!(report.unwrap().stragglers.len(), 1);
    }
}
