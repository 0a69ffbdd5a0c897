//! Balancers on a live subscription. Their distributions are tested beside their code.

use std::collections::BTreeSet;

use rollcall_sdk::Balance;

use crate::support::*;

#[tokio::test]
async fn picks_count_as_calls_in_flight_and_record_failures() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _providers = futures_util::future::join_all((0..5).map(|number| provide_stock(&registry, number))).await;
    let list = registry.subscribe(STOCK).group("*").version("*").balance(Balance::LeastActive).await.unwrap();
    let mut calls: Vec<_> = (0..5).map(|_| list.pick().unwrap()).collect();
    assert_eq!(calls.iter().map(|call| call.address()).collect::<BTreeSet<_>>().len(), 5);

    let idle = calls.pop().unwrap().address();
    for _ in 0..3 {
        let call = list.pick().unwrap();
        assert_eq!(call.address(), idle);
        call.finish(false);
    }
    assert!((0..100).all(|_| list.pick().unwrap().address() != idle));
}

#[tokio::test]
async fn a_key_keeps_its_provider_until_that_one_leaves() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let mut providers = futures_util::future::join_all((0..3).map(|number| provide_stock(&registry, number))).await;
    let list = consume_stock(&registry).await;
    let owners = || (0..100).map(|key| list.pick_by_key(format!("user-{key}")).unwrap().address()).collect::<Vec<_>>();
    let (before, leaving) = (owners(), stock_url(2).address());
    assert!(before.contains(&leaving));

    // The ring of the old list must not keep the provider in use.
    assert_eq!(providers.pop().unwrap().drain(PATIENCE).await.unwrap().confirmed, 1);
    for (before, after) in before.iter().zip(owners()) {
        assert!(after != leaving && (*before == after || *before == leaving));
    }
}
