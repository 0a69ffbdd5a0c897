//! Barriers and group membership.

use futures_util::future::join_all;
use parking_lot::Mutex;
use rollcall_sdk::recipes::{Barrier, Group, Members, Roster};
use rollcall_sdk::{Client, Error, NodeError};

use super::{assert_waits, expire, until_children};
use crate::support::*;

#[tokio::test]
async fn a_barrier_keeps_its_parties_in_step_round_after_round() {
    let cluster = Cluster::start(3).await;
    let arrivals = Mutex::new([0; 20]);
    let party = async |number: usize| {
        let barrier = Barrier::new(&cluster.client_of(number % 3).await, "/barrier", 5);
        for round in 0..20 {
            arrivals.lock()[round] += 1;
            barrier.wait().await.unwrap();
            assert_eq!(arrivals.lock()[round], 5);
        }
    };
    within("every round", join_all((0..5).map(&party))).await;
}

#[tokio::test]
async fn a_party_that_left_does_not_count_and_an_extra_one_waits_for_the_next_round() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let barrier = Barrier::new(&client, "/barrier", 2);
    for _ in 0..2 {
        assert_waits(&client, &mut Box::pin(barrier.wait())).await;
        until_children(&client, "/barrier", 0).await;
    }
    let waits = [(); 3].map(|()| Box::pin(barrier.wait()));
    let (first, _, rest) = within("a first party", futures_util::future::select_all(waits)).await;
    let (second, _, mut rest) = within("a second party", futures_util::future::select_all(rest)).await;
    first.and(second).unwrap();
    assert_waits(&client, &mut rest[0]).await;

    // Closing deletes its node, as letting it through would.
    client.close().await;
    assert!(matches!(rest.remove(0).await, Err(Error::Closed)));
}

#[tokio::test]
async fn parties_that_arrive_together_do_not_each_list_and_admit_them_all() {
    let cluster = Cluster::start(1).await;
    let client = Client::connect(cluster.config().session_timeout(PATIENCE * 6)).await.unwrap();
    client.create("/barrier").await.unwrap();
    let barrier = Barrier::new(&client, "/barrier", 200);
    within("every party", join_all((0..200).map(async |_| barrier.wait().await.unwrap()))).await;
    assert_eq!((client.traffic().writes, client.traffic().names), (202, 200));
}

#[tokio::test]
async fn a_full_group_goes_through_although_the_last_to_arrive_does_nothing() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/barrier").await.unwrap();
    let barrier = Barrier::new(&client, "/barrier", 2);
    let mut first = Box::pin(barrier.wait());
    assert!(futures_util::poll!(&mut first).is_pending());
    client.create("/barrier/frozen-party-").sequential().await.unwrap();
    within("the first party", first).await.unwrap();
}

async fn until_members(roster: &mut Roster, expected: &[(&str, &'static str)]) {
    let expected: Members = expected.iter().map(|&(id, data)| (id.into(), data.into())).collect();
    let mut members = roster.members();
    while members != expected {
        members = within("a change of members", roster.next()).await.unwrap();
    }
}

#[tokio::test]
async fn a_member_returns_after_an_expiry_or_a_deletion_and_leaves_when_dropped() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, witness) = (Routes::to(&cluster).await, cluster.client().await);
    let (client, group) = (routes.brief_client().await, Group::new(&witness, "/group"));
    let mut roster = group.observe().await.unwrap();
    let ann = Group::new(&client, "/group").join("ann", "1").await.unwrap();
    let bob = group.join("bob", "2").await.unwrap();
    until_members(&mut roster, &[("ann", "1"), ("bob", "2")]).await;
    expire(&routes, &client, &witness, until_members(&mut roster, &[("bob", "2")])).await;
    until_members(&mut roster, &[("ann", "1"), ("bob", "2")]).await;

    witness.delete("/group/ann").await.unwrap();
    until_children(&witness, "/group", 2).await;
    drop(ann);
    until_members(&mut roster, &[("bob", "2")]).await;
    bob.leave().await.unwrap();
    assert_eq!(witness.exists("/group/bob").await.unwrap(), None);
    for id in ["", "a/b", ".."] {
        assert_eq!(refusal(group.join(id, "")).await, NodeError::InvalidPath, "{id:?}");
    }
}

#[tokio::test]
async fn the_latest_member_with_an_id_has_it() {
    let cluster = Cluster::start(1).await;
    let group = Group::new(&cluster.client().await, "/group");
    let mut roster = group.observe().await.unwrap();
    let (_first, second) = (group.join("ann", "1").await.unwrap(), group.join("ann", "2").await.unwrap());
    let third = group.join("ann", "3").await.unwrap();
    second.leave().await.unwrap();
    until_members(&mut roster, &[("ann", "3")]).await;
    drop(third);
    until_members(&mut roster, &[("ann", "1")]).await;
}
