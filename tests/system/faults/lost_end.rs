//! A log whose end is damaged or gone, although it was synced and acknowledged.

use std::os::unix::fs::FileExt;

use super::*;

const WRITE: &str = "/acknowledged";
const DROPPED: &str = "dropping the last record of";
const WAITING: &str = "does not vote until it hears from a leader or from";
const RESOLVED: &str = "it votes again";

/// Makes the record that holds the write the last, and spoils it.
fn tear_write(node: &Node) {
    let segment = newest_segment(node);
    edit(&segment).set_len(position_of(WRITE, &segment).unwrap()).unwrap();
}

/// It holds the founders' addresses.
fn tear_first_record(node: &Node) {
    let segment = newest_segment(node);
    edit(&segment).set_len(position_of("127.0.0.1", &segment).unwrap()).unwrap();
}

/// What a power cut leaves of a record that had only been begun.
fn tear_next_record(node: &Node) {
    let file = edit(&newest_segment(node));
    file.write_all_at(b"torn", file.metadata().unwrap().len()).unwrap();
}

async fn write_everywhere(cluster: &Cluster) {
    cluster.client().await.create(WRITE).await.unwrap();
    until("every copy", || cluster.nodes.iter().all(|node| position_of(WRITE, &newest_segment(node)).is_some())).await;
}

/// Starts the two members that now lack the write, which must elect nobody.
async fn start_without_keeper(cluster: &mut Cluster, damaged: usize, keeper: usize) {
    for member in cluster.others(keeper) {
        cluster.nodes[member].kill();
        cluster.nodes[member].start();
    }
    let waiting = format!("{WAITING} member {};", keeper + 1);
    eventually("the member to wait", async || {
        let log = cluster.nodes[damaged].process().stderr();
        assert!(!log.contains("; serving"), "a leader was elected without the write");
        log.contains(&waiting).then_some(())
    })
    .await;
}

async fn assert_recovery(mut cluster: Cluster, damaged: usize, keeper: usize) {
    cluster.start_all().await;
    assert_on_every_member(&cluster, WRITE).await;
    cluster.nodes[damaged].process().says(RESOLVED).await;
    // Its vote is needed now, and a restart brings no doubt back.
    cluster.kill_all();
    cluster.others(keeper).into_iter().for_each(|member| _ = cluster.nodes[member].start());
    assert!(cluster.client_of(damaged).await.exists(WRITE).await.unwrap().is_some());
}

/// A cluster with one follower down, its leader, and the other follower.
async fn two_of_three() -> (Cluster, usize, usize) {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let followers = cluster.others(leader);
    cluster.nodes[followers[0]].kill();
    (cluster, leader, followers[1])
}

async fn voter_and_observer() -> Cluster {
    let mut cluster = Cluster::plan(1, &[]);
    cluster.nodes[0].list_itself(1);
    cluster.start_all().await;
    cluster.grow(true, &[]).await;
    cluster
}

#[tokio::test]
async fn a_damaged_last_record_costs_no_committed_write_although_its_other_holder_is_down() {
    for strikes_leader in [false, true] {
        let (mut cluster, leader, follower) = two_of_three().await;
        let (damaged, keeper) = if strikes_leader { (leader, follower) } else { (follower, leader) };
        cluster.client_of(leader).await.create(WRITE).await.unwrap();
        cluster.kill_all();
        tear_write(&cluster.nodes[damaged]);

        start_without_keeper(&mut cluster, damaged, keeper).await;
        let segment = newest_segment(&cluster.nodes[damaged]);
        cluster.nodes[damaged].process().says(&format!("{DROPPED} {}", segment.display())).await;
        // The record has been cut off by now, and the next start must still know of it.
        start_without_keeper(&mut cluster, damaged, keeper).await;
        assert_recovery(cluster, damaged, keeper).await;
    }
}

#[tokio::test]
async fn nor_does_an_end_that_vanishes_without_a_trace() {
    let (mut cluster, keeper, damaged) = two_of_three().await;
    let segment = newest_segment(&cluster.nodes[damaged]);
    let before = std::fs::read(&segment).unwrap();
    cluster.client_of(keeper).await.create(WRITE).await.unwrap();
    cluster.nodes[keeper].kill();
    cluster.nodes[damaged].stop().await;
    std::fs::write(&segment, before).unwrap();

    start_without_keeper(&mut cluster, damaged, keeper).await;
    cluster.nodes[damaged].process().says("it was synced, and has since been damaged or lost").await;
    assert_recovery(cluster, damaged, keeper).await;
}

#[tokio::test]
async fn a_cluster_whose_every_log_is_torn_recovers_by_itself_and_keeps_the_only_copy_of_a_write() {
    let mut cluster = Cluster::start(3).await;
    write_everywhere(&cluster).await;
    cluster.kill_all();
    cluster.nodes[1..].iter().for_each(tear_write);
    tear_next_record(&cluster.nodes[0]);
    cluster.start_all().await;
    assert_on_every_member(&cluster, WRITE).await;
    for node in &cluster.nodes {
        node.process().says(RESOLVED).await;
    }
}

#[tokio::test]
async fn a_founder_that_has_lost_even_the_list_of_members_still_knows_whom_to_ask() {
    let mut cluster = Cluster::start(3).await;
    write_everywhere(&cluster).await;
    cluster.kill_all();
    tear_first_record(&cluster.nodes[0]);
    tear_write(&cluster.nodes[1]);
    start_without_keeper(&mut cluster, 0, 2).await;
    assert_recovery(cluster, 0, 2).await;
}

#[tokio::test]
async fn two_such_founders_do_not_vouch_for_each_other() {
    let mut cluster = Cluster::start(3).await;
    cluster.kill_all();
    cluster.nodes[..2].iter().for_each(tear_first_record);
    cluster.nodes.iter_mut().rev().for_each(|node| _ = node.start());
    cluster.nodes[0].process().says(&format!("{WAITING} member 2;")).await;
    cluster.nodes[1].process().says(&format!("{WAITING} member 1;")).await;
}

#[tokio::test]
async fn a_leader_ends_the_doubt_while_another_voter_is_down() {
    let mut cluster = Cluster::start(5).await;
    write_everywhere(&cluster).await;
    cluster.nodes[..2].iter_mut().for_each(Node::kill);
    tear_write(&cluster.nodes[0]);
    cluster.nodes[0].start().says(RESOLVED).await;
    assert!(cluster.client_of(0).await.exists(WRITE).await.unwrap().is_some());
}

#[tokio::test]
async fn a_sole_voter_waits_for_no_observer_and_an_observer_is_sent_what_it_lost() {
    let mut cluster = voter_and_observer().await;
    write_everywhere(&cluster).await;
    cluster.kill_all();
    tear_next_record(&cluster.nodes[0]);
    tear_write(&cluster.nodes[1]);
    cluster.nodes[0].start().says("there is no other voter").await;
    cluster.until_serving(0).await;
    cluster.start_all().await;
    assert_on_every_member(&cluster, WRITE).await;
    until("the doubt to end", || files(&cluster.nodes[1], "log-doubt").is_empty()).await;
}

#[tokio::test]
async fn an_observer_stops_rather_than_serve_a_write_that_its_only_voter_has_lost() {
    let mut cluster = voter_and_observer().await;
    cluster.client_of(1).await.create(WRITE).await.unwrap();
    cluster.nodes[0].kill();
    tear_write(&cluster.nodes[0]);
    cluster.nodes[0].start();
    let line = cluster.nodes[1].process.as_mut().unwrap().failure().await;
    assert!(line.contains("the leader has lost writes that this member has applied"), "{line}");
}

#[tokio::test]
async fn an_operator_can_give_up_on_a_member_that_will_never_return() {
    let mut cluster = Cluster::start(3).await;
    write_everywhere(&cluster).await;
    cluster.kill_all();
    tear_next_record(&cluster.nodes[0]);
    start_without_keeper(&mut cluster, 0, 2).await;
    let log = cluster.nodes[0].stop().await.stderr();
    let (_, advice) = log.split_once("stop it and delete ").unwrap();
    std::fs::remove_file(advice.split_once(", which").unwrap().0).unwrap();
    cluster.nodes[0].start();
    assert!(cluster.client_of(0).await.exists(WRITE).await.unwrap().is_some());
}
