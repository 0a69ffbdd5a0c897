//! How a client finds a member, moves its session, and loses or ends it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rollcall_sdk::wire::{Request, SessionMessage};
use rollcall_sdk::{Client, Config, ConnectError, ConnectionState, Error, NodeError};

use crate::support::*;

/// An empty label makes the resolver give up without asking any name server.
const UNRESOLVABLE: &str = "no..such.invalid:7181";

#[tokio::test]
async fn a_session_moves_with_its_nodes_and_identity_when_its_member_dies() {
    let mut cluster = Cluster::start(3).await;
    cluster.configure = Box::new(|config| config.digest("ann", "secret"));
    let client = cluster.client().await;
    let session = session_of(&client).await;
    let private = [rollcall_sdk::Acl::creator(rollcall_sdk::Permissions::ALL)];
    client.create("/held").ephemeral().acl(private).await.unwrap();
    for _ in 0..3 {
        let member = cluster.member_of(&client).await;
        cluster.nodes[member].kill();
        assert_eq!(within("a write", client.set("/held", "x")).await.unwrap().ephemeral_owner, Some(session));
        assert_ne!(cluster.member_of(&client).await, member);
        assert_eq!(session_of(&client).await, session);
        cluster.start_all().await;
    }
}

#[tokio::test]
async fn writes_whose_replies_were_lost_take_effect_once_and_return_their_first_outcomes() {
    let cluster = Cluster::start(3).await;
    let routes = Routes::to(&cluster).await;
    let (client, observer) = (routes.client().await, cluster.client_of(1).await);
    client.create("/q").await.unwrap();

    routes.0[0].drop_replies();
    let numbered = client.create("/q/n-").sequential().into_future();
    let refused = client.delete("/late").into_future();
    let last = client.create("/last").into_future();
    eventually("the writes to be applied", async || observer.exists("/last").await.unwrap()).await;
    // Done again, each of the three would now end differently.
    observer.create("/late").await.unwrap();
    routes.only(2);
    let unapplied = client.create("/q/n-").sequential().into_future();

    assert_eq!(&*within("the first outcome", numbered).await.unwrap().path, "/q/n-0000000000");
    assert_eq!(refusal(refused).await, NodeError::NoNode);
    assert_eq!(Some(last.await.unwrap().stat), observer.exists("/last").await.unwrap());
    assert_eq!(&*unapplied.await.unwrap().path, "/q/n-0000000001");
    assert!(client.exists("/late").await.unwrap().is_some());
}

#[tokio::test]
async fn a_silent_client_expires_fails_its_waiting_calls_and_opens_a_new_session() {
    let cluster = Cluster::start_brief(3).await;
    let routes = Routes::to(&cluster).await;
    let (client, observer) = (routes.brief_client().await, cluster.client().await);
    let (session, mut states) = (session_of(&client).await, client.states());
    let seen = tokio::spawn(async move {
        let mut seen = Vec::new();
        while !matches!(seen.last(), Some(ConnectionState::Connected { .. })) {
            states.changed().await.unwrap();
            seen.push(*states.borrow_and_update());
        }
        seen
    });
    client.create("/held").ephemeral().await.unwrap();
    observer.sync().await.unwrap();
    let pinged = Instant::now();
    client.sync().await.unwrap();

    routes.cut();
    let (write, read) = (client.create("/never").into_future(), client.get("/").into_future());
    until_gone(&observer, "/held").await;
    assert!(pinged.elapsed() >= BRIEF, "it expired early");
    routes.only(1);

    assert!(matches!(within("the write to fail", write).await, Err(Error::SessionExpired)));
    assert!(matches!(read.await, Err(Error::SessionExpired)));
    let seen = within("a new session", seen).await.unwrap();
    assert_eq!(seen[..seen.len() - 1], [ConnectionState::Reconnecting, ConnectionState::Expired]);
    let successor = client.create("/held").ephemeral().await.unwrap().stat.ephemeral_owner;
    assert!(successor > Some(session));
    assert_eq!(client.exists("/never").await.unwrap(), None);
}

#[tokio::test]
async fn pings_keep_an_idle_session_on_a_follower_alive() {
    let cluster = Cluster::start_brief(3).await;
    let follower = cluster.others(cluster.leader().await)[0];
    let idle = Client::connect(cluster.config_for(follower).session_timeout(BRIEF)).await.unwrap();
    let (session, observer) = (session_of(&idle).await, cluster.client().await);
    observer.create("/timer").ttl(BRIEF * 2).await.unwrap();
    until_gone(&observer, "/timer").await;
    assert_eq!(idle.create("/held").ephemeral().await.unwrap().stat.ephemeral_owner, Some(session));
}

#[tokio::test]
async fn a_new_leader_expires_a_session_that_was_already_silent() {
    let mut cluster = Cluster::start_brief(3).await;
    let leader = cluster.leader().await;
    let observer = cluster.client_of(cluster.others(leader)[0]).await;
    let client = Client::connect(cluster.config_for(leader).session_timeout(BRIEF)).await.unwrap();
    client.create("/held").ephemeral().await.unwrap();
    observer.sync().await.unwrap();
    let killed = Instant::now();
    cluster.nodes[leader].kill();
    until_gone(&observer, "/held").await;
    assert!(killed.elapsed() >= BRIEF, "a new leader grants a full timeout");
}

#[tokio::test]
async fn closing_finishes_earlier_calls_and_fails_later_ones_of_every_clone() {
    let cluster = Cluster::start(1).await;
    let (client, observer) = (cluster.client().await, cluster.client().await);
    let clone = client.clone();
    let earlier = [client.create("/held").ephemeral().into_future(), client.create("/kept").into_future()];
    client.close().await;
    assert_eq!(observer.children("/").await.unwrap().0, ["kept", "zookeeper"]);
    futures_util::future::try_join_all(earlier).await.unwrap();
    assert_eq!(clone.state(), ConnectionState::Closed);
    assert!(matches!(clone.get("/").await, Err(Error::Closed)));
}

#[tokio::test]
async fn dropping_the_last_clone_closes_the_session() {
    // No expiry can come within the test's patience.
    let cluster = Cluster::start_with(1, &["--min-session-timeout=10m", "--max-session-timeout=10m"]).await;
    let (client, observer) = (cluster.client().await, cluster.client().await);
    let clone = client.clone();
    drop(client);
    clone.create("/held").ephemeral().await.unwrap();
    drop(clone);
    until_gone(&observer, "/held").await;
}

#[tokio::test]
async fn closing_does_not_wait_for_a_cluster_that_is_down() {
    let mut cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    cluster.kill_all();
    let waiting = client.create("/never").into_future();
    within("the close", client.close()).await;
    assert!(matches!(waiting.await, Err(Error::Closed)));
}

#[tokio::test]
async fn clients_of_one_list_spread_over_all_members() {
    let cluster = Cluster::start(3).await;
    let mut chosen = BTreeSet::new();
    // A fair choice misses a member less than once in a hundred million runs.
    for _ in 0..50 {
        chosen.insert(cluster.member_of(&cluster.client().await).await);
    }
    assert_eq!(chosen.len(), 3);
}

#[tokio::test]
async fn dead_silent_and_unresolvable_servers_are_passed_over_or_else_named() {
    let cluster = Cluster::start(1).await;
    let (dead, silent) = (Port::reserve(), Port::reserve());
    let _deaf = std::net::UdpSocket::bind(silent.address()).unwrap();
    let useless = format!("{},{},{UNRESOLVABLE}", dead.address(), silent.address());
    for _ in 0..5 {
        let by_name = format!("{useless},localhost:{}", cluster.nodes[0].port.number);
        let client = Client::connect(Config::new(by_name).connect_timeout(PATIENCE)).await.unwrap();
        assert_eq!(cluster.member_of(&client).await, 0);
    }

    let Err(Error::Connect(failures)) = rollcall_sdk::cluster_status(useless).await else { panic!("one answered") };
    let reason = |server: &str| &failures.iter().find(|failure| failure.server == server).unwrap().reason;
    assert_eq!(*reason(&dead.address()), ConnectError::PortClosed(dead.number));
    assert_eq!(*reason(&silent.address()), ConnectError::Silent(silent.number));
    assert!(matches!(reason(UNRESOLVABLE), ConnectError::Resolve(_)));
}

#[tokio::test]
async fn connecting_waits_for_a_server_until_its_timeout() {
    let mut cluster = Cluster::plan(1, &[]);
    let mut patient = Box::pin(Client::connect(cluster.config()));
    let impatient = connect_errors(cluster.config().connect_timeout(Duration::from_secs(1)));
    tokio::select! {
        errors = impatient => assert_eq!(errors, [ConnectError::PortClosed(cluster.nodes[0].port.number)]),
        early = &mut patient => panic!("connecting gave {early:?}"),
    }
    cluster.start_all().await;
    patient.await.unwrap();
}

#[tokio::test]
async fn a_member_without_a_quorum_answers_no_ping_and_sheds_its_sessions() {
    for survivor_leads in [true, false] {
        let mut cluster = Cluster::start(3).await;
        let leader = cluster.leader().await;
        let survivor = if survivor_leads { leader } else { cluster.others(leader)[0] };
        let connection = RawConnection::to(&cluster.nodes[survivor].port).await;
        let (_, mut stream) = connection.session(None).await.unwrap();
        assert!(matches!(stream.ask(&Request::Ping).await, Some(SessionMessage::Pong)));
        cluster.others(survivor).into_iter().for_each(|other| cluster.nodes[other].kill());
        let answer = stream.ask(&Request::Ping).await;
        assert!(answer.is_none(), "{answer:?}");
    }
}

#[tokio::test]
async fn a_long_reply_on_a_slow_link_is_not_taken_for_silence() {
    let cluster = Cluster::start(1).await;
    let routes = Routes::to(&cluster).await;
    let client = routes.client().await;
    client.create("/large").data(vec![1; 1 << 20]).await.unwrap();
    let mut states = client.states();
    states.mark_unchanged();
    // The reply then takes longer than the third of a timeout for which the client bears silence.
    routes.0[0].throttle_replies(350_000);
    assert_eq!(within("the reply", client.get("/large")).await.unwrap().0.len(), 1 << 20);
    assert!(!states.has_changed().unwrap());
}
