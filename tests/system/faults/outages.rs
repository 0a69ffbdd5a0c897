//! Members that are wiped, lost again and again, or frozen for long.

use std::time::Duration;

use futures_util::future::join_all;
use rollcall_sdk::{Client, Registry, cluster_status};
use rustix::process::Signal;

use super::*;

const SERVICE: &str = "com.acme.Stock";

#[tokio::test]
async fn wiped_members_form_no_second_cluster_while_another_is_down() {
    let mut cluster = Cluster::start(3).await;
    cluster.client().await.create("/kept").await.unwrap();
    let id = cluster_status(cluster.config()).await.unwrap().cluster;
    cluster.kill_all();

    // Two empty disks are a majority of the list, and nobody is there to tell them of the cluster.
    let missing = format!("waiting for member 1 at {}", cluster.nodes[0].peer_port.address());
    let aside = cluster.nodes[2].data_dir().with_file_name("aside");
    std::fs::rename(cluster.nodes[2].data_dir(), &aside).unwrap();
    cluster.nodes[1].wipe();
    cluster.nodes[1..].iter_mut().for_each(|node| _ = node.start());
    for node in &cluster.nodes[1..] {
        node.process().says(&missing).await;
        assert!(files(node, "log-").is_empty());
    }

    cluster.nodes[2].wipe();
    std::fs::rename(aside, cluster.nodes[2].data_dir()).unwrap();
    cluster.nodes[2].start();
    let line = cluster.nodes[1].process.as_mut().unwrap().failure().await;
    assert!(line.contains("knows member 2 by another disk"), "{line}");
    cluster.nodes[0].start();
    assert!(cluster.client_of(2).await.exists("/kept").await.unwrap().is_some());
    assert_eq!(cluster_status(cluster.config_for(2)).await.unwrap().cluster, id);
}

#[tokio::test]
async fn every_subscription_converges_after_each_of_twenty_losses_of_the_quorum() {
    let mut cluster = Cluster::start(3).await;
    let mut lists = Vec::new();
    for member in 0..3 {
        for client in [cluster.client_of(member).await, cluster.client_starting_on(member).await] {
            lists.push(Registry::from(client).subscribe(SERVICE).group("eu").version("1.0.0").await.unwrap());
        }
    }
    let registry = cluster.registry().await;
    let mut provider = registry.register(dubbo_url(SERVICE, 0)).await.unwrap();
    for round in 1..=20 {
        let survivor = round % 3;
        cluster.others(survivor).into_iter().for_each(|member| cluster.nodes[member].kill());
        // Most outages are too short for the survivor to give up its sessions.
        if round % 10 == 0 {
            until("every list to be stale", || lists.iter().all(|list| list.is_stale())).await;
        }
        let change = async { tokio::join!(provider.unregister(), registry.register(dubbo_url(SERVICE, round))) };
        let ((left, came), ()) = tokio::join!(within("the change", change), cluster.start_all());
        (_, provider) = (left.unwrap(), came.unwrap());
        let expected = [provider.url().address()];
        until("every list to converge", || lists.iter().all(|list| addresses(list) == expected && !list.is_stale()))
            .await;
    }
}

#[tokio::test]
async fn a_leader_that_freezes_for_three_session_timeouts_expires_no_live_session() {
    let timeout = Duration::from_secs(3);
    let cluster = Cluster::start_with(3, &["--min-session-timeout=3s"]).await;
    let leader = cluster.leader().await;
    let connect = async |member| Client::connect(cluster.config_for(member).session_timeout(timeout)).await.unwrap();
    let clients = join_all(cluster.others(leader).into_iter().map(connect)).await;
    let mut held = Vec::new();
    for client in &clients {
        held.push((client.create("/held-").sequential().ephemeral().await.unwrap().path, session_of(client).await));
    }

    cluster.nodes[leader].process().signal(Signal::STOP);
    let (write, ()) = tokio::join!(within("a write", clients[0].create("/meanwhile")), tokio::time::sleep(timeout * 3));
    write.unwrap();
    cluster.nodes[leader].process().signal(Signal::CONT);

    // It wakes as a leader that has heard from nobody, and whatever it does about that comes before this session.
    let witness = cluster.client_of(leader).await;
    for (client, (path, session)) in clients.iter().zip(held) {
        assert_eq!(witness.exists(&*path).await.unwrap().unwrap().ephemeral_owner, Some(session));
        assert_eq!(session_of(client).await, session);
    }
}
