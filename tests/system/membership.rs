//! Who is, and who is not, a member of a cluster.

use rollcall_sdk::{Client, Config, ConnectError, Error, cluster_status};

use crate::support::*;

#[tokio::test]
async fn founding_waits_for_every_member_in_any_order() {
    let mut cluster = Cluster::plan(3, &[]);
    cluster.nodes[2].start();
    cluster.nodes[0].start();
    let missing = format!("waiting for member 2 at {}", cluster.nodes[1].peer_port.address());
    cluster.nodes[0].process().says(&missing).await;
    let impatient = Config::new(cluster.nodes[0].port.address()).connect_timeout(std::time::Duration::from_secs(1));
    let Err(Error::Connect(failures)) = Client::connect(impatient).await else {
        panic!("a majority founded a cluster")
    };
    assert_eq!(failures[0].reason, ConnectError::NoQuorum);

    cluster.start_all().await;
    let id = cluster_status(cluster.config_for(0)).await.unwrap().cluster;
    for member in 0..3 {
        assert_eq!(cluster_status(cluster.config_for(member)).await.unwrap().cluster, id);
        cluster.client_of(member).await.create(format!("/from-{member}")).await.unwrap();
    }
    assert_eq!(cluster.client().await.children("/").await.unwrap().0, ["from-0", "from-1", "from-2", "zookeeper"]);
}

#[tokio::test]
async fn a_wiped_member_is_refused_even_when_the_cluster_needs_its_vote() {
    let mut cluster = Cluster::start(3).await;
    cluster.client().await.create("/kept").await.unwrap();
    cluster.nodes[0].kill();
    cluster.nodes[1].wipe();
    let line = cluster.nodes[1].start().failure().await;
    assert!(line.contains("knows member 2 by another disk"), "{line}");

    cluster.nodes[0].start();
    assert!(cluster.client_of(0).await.exists("/kept").await.unwrap().is_some());
}

#[tokio::test]
async fn a_directory_of_another_cluster_or_member_is_refused() {
    let mut stranger = Cluster::start(3).await;
    stranger.kill_all();
    let mut alone = Cluster::start(1).await;
    alone.kill_all();
    let mut cluster = Cluster::start(3).await;
    cluster.nodes[2].kill();
    let own = cluster.nodes[2].data_dir().with_file_name("own");
    std::fs::rename(cluster.nodes[2].data_dir(), &own).unwrap();
    std::fs::create_dir(cluster.nodes[2].data_dir()).unwrap();
    for (source, complaint) in [
        (&stranger.nodes[2], "but the other members are cluster"),
        (&stranger.nodes[1], "belongs to member 2, not to member 3"),
    ] {
        cluster.nodes[2].wipe();
        std::fs::rename(source.data_dir(), cluster.nodes[2].data_dir()).unwrap();
        let line = cluster.nodes[2].start().failure().await;
        assert!(line.contains(complaint), "{line}");
    }
    cluster.client().await.create("/undisturbed").await.unwrap();

    cluster.nodes[2].wipe();
    std::fs::rename(own, cluster.nodes[2].data_dir()).unwrap();
    cluster.start_all().await;
    cluster.nodes[0].wipe();
    std::fs::rename(alone.nodes[0].data_dir(), cluster.nodes[0].data_dir()).unwrap();
    let line = cluster.nodes[0].start().failure().await;
    assert!(line.contains("but the other members are cluster"), "{line}");
}

#[tokio::test]
async fn a_directory_that_has_lost_its_log_or_identity_is_refused() {
    for (lost, complaint) in [("log-", "its log is missing"), ("identity", "it has a log but no identity")] {
        let mut cluster = Cluster::start(1).await;
        let node = &mut cluster.nodes[0];
        node.kill();
        for entry in std::fs::read_dir(node.data_dir()).unwrap().map(Result::unwrap) {
            if entry.file_name().to_str().unwrap().starts_with(lost) {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
        let line = node.start().failure().await;
        assert!(line.contains(complaint), "{line}");
    }
}

#[tokio::test]
async fn founders_with_different_lists_say_so() {
    let mut cluster = Cluster::plan(3, &[]);
    let list = cluster.nodes[1].arguments.last_mut().unwrap();
    list.truncate(list.find(",3=").unwrap());
    cluster.nodes[0].start();
    cluster.nodes[1].start();
    // Whichever asks first stops, and the other then has nobody to ask.
    let complaint = "give every member the same --cluster";
    until("a complaint", || cluster.nodes[..2].iter().any(|node| node.process().stderr().contains(complaint))).await;
}

#[tokio::test]
async fn members_keep_their_cluster_without_the_list_and_at_new_addresses() {
    let mut cluster = Cluster::start(3).await;
    cluster.client().await.create("/kept").await.unwrap();
    cluster.kill_all();
    cluster.nodes.iter_mut().for_each(|node| node.arguments.clear());
    cluster.start_all().await;
    assert!(cluster.client().await.exists("/kept").await.unwrap().is_some());

    cluster.kill_all();
    let mut moved = Cluster::plan(3, &[]);
    for (old, new) in cluster.nodes.iter().zip(&moved.nodes) {
        std::fs::rename(old.data_dir(), new.data_dir()).unwrap();
    }
    moved.start_all().await;
    assert!(moved.client().await.exists("/kept").await.unwrap().is_some());
}

#[tokio::test]
async fn a_start_that_was_refused_does_not_tie_the_directory_to_its_id() {
    let mut cluster = Cluster::plan(1, &["--zk-listen=0.0.0.0:0"]);
    let node = &mut cluster.nodes[0];
    assert!(node.start().failure().await.contains("certificates"));
    (node.process, node.arguments) = (None, vec!["--id=2".into()]);
    node.start().says("serving").await;
    assert_eq!(cluster_status(cluster.config()).await.unwrap().members[0].id, 2);
}
