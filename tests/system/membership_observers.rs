//! Members that serve clients and do not vote.

use rollcall_sdk::{MemberRole, Registry};
use rustix::process::Signal;
use serde_json::json;

use crate::cli::{self, client};
use crate::support::*;

#[tokio::test]
async fn an_observer_serves_sessions_feeds_and_drains_and_is_shown_as_one() {
    let mut cluster = Cluster::start(2).await;
    let observer = cluster.grow(true, &[]).await;
    let on = async |member| Registry::connect(cluster.config_for(member)).await.unwrap();
    let (there, elsewhere) = (on(observer).await, on(0).await);
    let lists = [consume_stock(&there).await, consume_stock(&elsewhere).await];
    for registry in [&there, &elsewhere] {
        let provider = provide_stock(registry, 1).await;
        for list in &lists {
            until_fresh_with(list, &[1]).await;
        }
        let report = provider.drain(PATIENCE).await.unwrap();
        assert_eq!((report.confirmed, report.stragglers.len()), (2, 0));
    }

    let shown = &cli::json(client(&cluster, "cluster status --json")).await[observer];
    assert_eq!(json!([shown["duty"], shown["role"], shown["level"]]), json!(["observer", "observer", 1]));
    let node = &cluster.nodes[observer];
    ZkClient::to(node).await.ok(Fields::create("/by-zookeeper", b"", 0)).await;
    assert!(word(node, "srvr").await.contains("Mode: observer\n"));
    let (configuration, port) = (word(node, "conf").await, node.peer_port.number);
    assert!(configuration.contains("peerType=1\n") && configuration.contains(&format!(":{port}:observer\n")));
    eventually("the leader to count it", async || {
        let metrics = word(&cluster.nodes[cluster.leader().await], "mntr").await;
        metrics.contains("zk_synced_followers\t1\nzk_synced_observers\t1\n").then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_observer_is_neither_waited_for_nor_counted() {
    let mut cluster = Cluster::start_with(2, &["--snapshot-after=16KiB"]).await;
    let observers = [cluster.grow(true, &[]).await, cluster.grow(true, &[]).await];
    cluster.nodes[observers[0]].process().signal(Signal::STOP);
    cluster.nodes[observers[1]].kill();
    let registry = Registry::connect(cluster.config_for(0)).await.unwrap();
    for number in 0..50 {
        within("a write", registry.client().create(format!("/{number}")).data(vec![0; 4096])).await.unwrap();
    }
    let _consumer = consume_stock(&registry).await;
    let drained = provide_stock(&registry, 1).await.drain(PATIENCE * 2);
    assert_eq!(within("a drain", drained).await.unwrap().confirmed, 1);
    assert!(cluster.report(0).await.is_some());

    cluster.nodes[observers[0]].process().signal(Signal::CONT);
    cluster.start_all().await;
    for observer in observers {
        assert!(cluster.client_of(observer).await.exists("/49").await.unwrap().is_some());
    }

    // Three of four members are left, but only one of two voters.
    let leader = cluster.leader().await;
    cluster.nodes[leader].kill();
    for member in cluster.others(leader) {
        let lost = async || cluster.report(member).await.filter(|report| !report.serving);
        let role = eventually("the loss of quorum", lost).await.role;
        assert_eq!(role == MemberRole::Observer, observers.contains(&member), "{role:?}");
    }
}
