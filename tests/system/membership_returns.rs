//! Members that come back with an empty disk, at another address, or after they were removed.

use rollcall_sdk::{ChangeError, ClusterChange, Duty};

use crate::cli::client;
use crate::membership_changes::{duties, kill_while_joining, lengthen_log, move_away, refused};
use crate::support::*;

/// A cluster that has grown from its first member, which still lists only itself.
async fn grown_to(size: usize) -> Cluster {
    let mut cluster = Cluster::start(1).await;
    cluster.client().await.create("/kept").await.unwrap();
    cluster.nodes[0].stop().await;
    cluster.nodes[0].list_itself(1);
    cluster.start_all().await;
    for _ in 1..size {
        cluster.grow(false, &[]).await;
    }
    cluster
}

/// Starts a newcomer. Returns its index, and what puts its directory back as it is before it has any of the log.
async fn waiting_joiner(cluster: &mut Cluster) -> (usize, impl Fn(&mut Node) + use<>) {
    let index = cluster.plan_joiner(&[]);
    cluster.nodes[index].start().says("waiting to be added").await;
    let file = cluster.nodes[index].data_dir().join("identity");
    let identity = std::fs::read(&file).unwrap();
    let rewind = move |node: &mut Node| {
        node.wipe();
        std::fs::create_dir(node.data_dir()).unwrap();
        std::fs::write(&file, &identity).unwrap();
    };
    (index, rewind)
}

#[tokio::test]
async fn a_wiped_founder_founds_nothing_and_rejoins_by_the_commands_that_it_prints() {
    // The log starts with a membership in which its id is the only voter.
    let mut cluster = grown_to(3).await;
    cluster.nodes[0].wipe();
    // It listens for longer then, so the others' speed does not matter.
    cluster.nodes[0].arguments.push("--heartbeat-interval=2s".into());
    let line = cluster.nodes[0].start().failure().await;
    assert!(line.contains("is new or was wiped"), "{line}");
    cluster.nodes[0].arguments.pop();

    cluster.nodes[0].kill();
    let list = format!(",2={}", cluster.nodes[1].peer_port.address());
    cluster.nodes[0].arguments[1].push_str(&list);
    assert_eq!(cluster.nodes[0].start().failure().await, line);
    let commands: Vec<_> = line.split('`').filter_map(|part| part.strip_prefix("rollcall ")).collect();
    let [remove, add] = commands[..] else { panic!("{line}") };

    cluster.nodes[0].kill();
    cluster.nodes[0].arguments.push("--join".into());
    cluster.nodes[0].start().says("first run `rollcall cluster remove 1`").await;
    assert_eq!(refused(&cluster, cluster.addition(0, false)).await, ChangeError::OtherDisk(1));
    for words in [remove, add] {
        assert!(Process::spawn(client(&cluster, words)).exit().await.success());
    }
    cluster.nodes[1].kill();
    let client = cluster.client_of(0).await;
    within("a write that needs its vote", client.set("/kept", "again")).await.unwrap();
}

#[tokio::test]
async fn a_founder_that_was_wiped_while_its_cluster_was_down_stops_for_good_when_that_returns() {
    let mut cluster = grown_to(2).await;
    cluster.kill_all();
    cluster.nodes[0].wipe();
    cluster.nodes[0].start();
    cluster.until_serving(0).await;

    cluster.nodes[1].start();
    let line = cluster.nodes[0].process.take().unwrap().failure().await;
    assert!(line.contains("has founded a second cluster"), "{line}");
    cluster.nodes[1].stop().await;
    assert_eq!(cluster.nodes[0].start().failure().await, line);
}

#[tokio::test]
async fn a_claim_stops_neither_an_established_cluster_of_one_nor_the_other_of_two_voters() {
    let (mut cluster, mut established) = (grown_to(2).await, Cluster::start(1).await);
    cluster.kill_all();
    established.nodes[0].stop().await;
    established.nodes[0].arguments = cluster.nodes[0].arguments.clone();
    established.start_all().await;

    cluster.nodes[1].start();
    established.nodes[0].process().says("seeks its member 1 at this address").await;
    established.client().await.create("/undisturbed").await.unwrap();
    established.nodes[0].stop().await;

    cluster.start_all().await;
    assert!(cluster.client_of(1).await.exists("/kept").await.unwrap().is_some());
}

#[tokio::test]
async fn a_member_that_moves_while_it_is_behind_finds_a_leader_that_it_has_never_heard_of() {
    let mut cluster = Cluster::start(3).await;
    cluster.nodes[2].kill();
    cluster.grow(false, &[]).await;
    cluster.change(ClusterChange::Transfer(Some(4))).await.unwrap();
    cluster.client().await.create("/news").await.unwrap();

    let _old = move_away(&mut cluster.nodes[2]);
    cluster.start_all().await;
    assert!(cluster.client_of(2).await.exists("/news").await.unwrap().is_some());
}

#[tokio::test]
async fn a_newcomer_that_is_added_again_takes_no_seat_from_its_first_addition() {
    let mut cluster = Cluster::start_with(2, &["--snapshot-after=1GiB"]).await;
    let (third, rewind) = waiting_joiner(&mut cluster).await;
    assert!(cluster.change(cluster.addition(third, true)).await.unwrap());
    rewind(&mut cluster.nodes[third]);
    // It is then seen to apply the addition, and later the removal, each by itself.
    lengthen_log(&cluster, "/added", 24).await;
    assert!(cluster.change(ClusterChange::Remove(3)).await.unwrap());
    lengthen_log(&cluster, "/removed", 48).await;

    cluster.nodes[third].start().says("waiting to be added").await;
    assert!(cluster.change(cluster.addition(third, false)).await.unwrap());
    assert_eq!(cluster.client_of(third).await.exists("/removed").await.unwrap().unwrap().version, 48);
}

#[tokio::test]
async fn an_addition_is_finished_at_the_address_to_which_the_newcomer_has_moved() {
    let mut cluster = Cluster::start(2).await;
    let (third, rewind) = waiting_joiner(&mut cluster).await;
    kill_while_joining(&cluster, third).await;
    rewind(&mut cluster.nodes[third]);
    assert_eq!(duties(&cluster).await[third], (3, Duty::Joining));

    let _old = move_away(&mut cluster.nodes[third]);
    cluster.nodes[third].start().says("waiting to be added").await;
    assert!(cluster.change(cluster.addition(third, false)).await.unwrap());
    assert_eq!(duties(&cluster).await[third], (3, Duty::Voter));
    assert!(cluster.client_of(third).await.exists("/ballast").await.unwrap().is_some());
}
