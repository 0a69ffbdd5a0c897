use std::process::Command;

use rollcall_sdk::recipes::{Election, Leader};
use rustix::process::Signal;

use super::{assert_waits, expire, until_children};
use crate::shop::example;
use crate::support::*;

#[tokio::test]
async fn an_observer_follows_the_leaders_and_is_not_woken_by_candidates() {
    let cluster = Cluster::start(1).await;
    let (client, observer) = (cluster.client().await, cluster.client().await);
    let election = Election::new(&client, "/election");
    let mut leaders = Election::new(&observer, "/election").observe();
    assert_eq!(leaders.next().await.unwrap(), None);
    let ann = election.campaign("ann").await.unwrap();
    assert_eq!(leaders.next().await.unwrap(), Some(Leader { id: "ann".into(), token: ann.token() }));

    let events = observer.traffic().events;
    let (mut bob, mut cyd) = (Box::pin(election.campaign("bob")), Box::pin(election.campaign("cyd")));
    assert_waits(&client, &mut bob).await;
    assert_waits(&client, &mut cyd).await;
    drop(bob);
    assert_waits(&client, &mut cyd).await;
    assert_waits(&observer, &mut Box::pin(leaders.next())).await;
    assert_eq!(observer.traffic().events, events);

    drop(ann);
    let cyd = within("the next leader", cyd).await.unwrap();
    let expected = Some(Leader { id: "cyd".into(), token: cyd.token() });
    assert_eq!([leaders.next().await.unwrap(), election.leader().await.unwrap()], [expected.clone(), expected]);
    drop(cyd);
    assert_eq!(leaders.next().await.unwrap(), None);
    observer.close().await;
    assert!(within("the end", leaders.next()).await.is_err());
}

#[tokio::test]
async fn an_observer_outlives_its_session() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, client) = (Routes::to(&cluster).await, cluster.client().await);
    let (observer, election) = (routes.brief_client().await, Election::new(&client, "/election"));
    let (ann, mut leaders) = (election.campaign("ann").await, Election::new(&observer, "/election").observe());
    assert_eq!(leaders.next().await.unwrap().unwrap().id, "ann");
    let mut bob = None;
    let hand_over = async {
        drop(ann);
        bob = Some(election.campaign("bob").await);
    };
    expire(&routes, &observer, &client, hand_over).await;
    assert_eq!(within("the news", leaders.next()).await.unwrap().unwrap().id, "bob");
}

#[tokio::test]
async fn the_example_hands_over_at_ctrl_c() {
    let program = example("election");
    let cluster = Cluster::start(1).await;
    let candidate = |name| {
        let mut command = Command::new(&program);
        command.arg(name).env_clear().env("ROLLCALL_SERVERS", cluster.servers());
        Process::spawn(command)
    };
    let mut ann = candidate("ann");
    ann.says("Elected").await;
    let bob = candidate("bob");
    bob.says("The leader is \"ann\"").await;
    until_children(&cluster.client().await, "/examples/election", 2).await;
    assert!(!bob.stdout().contains("Elected"));
    ann.signal(Signal::INT);
    assert!(ann.exit().await.success());
    bob.says("Elected").await;
    bob.says("The leader is \"bob\"").await;
}
