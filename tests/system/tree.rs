//! The tree client's reads and writes.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::future::try_join_all;
use rollcall_sdk::{Acl, Client, Error, NodeError, Permissions, wire};
use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn a_node_is_created_read_set_and_deleted_at_its_version() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    let before = now();
    let created = client.create("/app/limit").data("10").parents().await.unwrap().stat;
    assert!((before..=now()).contains(&created.ctime), "{created:?}");
    assert_eq!(client.get("/app/limit").await.unwrap(), ("10".into(), created));
    assert_eq!(refusal(client.create("/app/limit")).await, NodeError::NodeExists);

    let changed = client.set("/app/limit", "200").version(0).await.unwrap();
    assert_eq!((changed.version, changed.data_length, changed.czxid), (1, 3, created.czxid));
    assert_eq!(refusal(client.set("/app/limit", "30").version(0)).await, NodeError::BadVersion);
    assert_eq!(refusal(client.delete("/app/limit").version(0)).await, NodeError::BadVersion);
    assert_eq!(refusal(client.delete("/app/limit").if_owned()).await, NodeError::NotOwner);
    assert_eq!(client.exists("/app/limit").await.unwrap(), Some(changed));

    client.delete("/app/limit").version(1).await.unwrap();
    assert_eq!(client.exists("/app/limit").await.unwrap(), None);
    assert_eq!(refusal(client.get("/app/limit")).await, NodeError::NoNode);
    assert_eq!(refusal(client.children("no path")).await, NodeError::NoNode);
    let (children, parent) = client.children("/app").await.unwrap();
    assert_eq!((children.len(), parent.cversion), (0, 2));
}

#[tokio::test]
async fn sequential_nodes_are_numbered_and_ephemeral_ones_end_with_their_session() {
    let cluster = Cluster::start(1).await;
    let (client, observer) = (cluster.client().await, cluster.client().await);
    assert_eq!(&*client.create("/q/job-").sequential().parents().await.unwrap().path, "/q/job-0000000000");
    let lock = client.create("/q/lock-").ephemeral().sequential().await.unwrap();
    assert_eq!((&*lock.path, lock.stat.ephemeral_owner), ("/q/lock-0000000001", Some(session_of(&client).await)));
    client.create("/q/alive").ephemeral().await.unwrap();
    assert_eq!(refusal(client.create("/q/alive/child")).await, NodeError::NoChildrenForEphemerals);
    assert_eq!(observer.children("/q").await.unwrap().0, ["alive", "job-0000000000", "lock-0000000001"]);
    client.close().await;
    assert_eq!(observer.children("/q").await.unwrap().0, ["job-0000000000"]);
}

#[tokio::test]
async fn ttl_nodes_and_emptied_containers_are_reaped() {
    let cluster = Cluster::start(3).await;
    let client = cluster.client().await;
    let (ttl, started) = (Duration::from_millis(500), Instant::now());
    let nodes = client
        .multi()
        .then(client.create("/brief").ttl(ttl))
        .then(client.create("/parent").ttl(ttl))
        .then(client.create("/parent/child"))
        .then(client.create("/unused").container())
        .then(client.create("/emptied").container())
        .then(client.create("/emptied/child"))
        .then(client.delete("/emptied/child"));
    nodes.await.unwrap();
    until_gone(&client, "/brief").await;
    assert!(started.elapsed() >= ttl);
    until_gone(&client, "/emptied").await;
    assert_eq!(client.children("/").await.unwrap().0, ["parent", "unused", "zookeeper"]);
    assert_eq!(refusal(client.create("/instant").ttl(Duration::ZERO)).await, NodeError::InvalidTtl);
}

#[tokio::test]
async fn a_multi_is_all_or_nothing_and_names_the_step_that_failed() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/jobs/pending").parents().await.unwrap();
    let start = |version| {
        client.multi().then(client.delete("/jobs/pending")).then(client.create("/jobs/running")).check("/jobs", version)
    };
    let Err(Error::Node { error, path, step }) = start(7).await else { panic!("the check passed") };
    assert_eq!((error, &*path, step), (NodeError::BadVersion, "/jobs", 2));
    assert_eq!(client.children("/jobs").await.unwrap().0, ["pending"]);

    let outcomes = start(0).await.unwrap();
    let (children, stat) = client.children("/jobs").await.unwrap();
    assert_eq!((children, stat.pzxid, stat), (vec!["running".into()], outcomes[1].stat.czxid, outcomes[2].stat));
}

#[tokio::test]
async fn after_sync_a_member_that_lagged_shows_every_acknowledged_write() {
    let cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let laggard = cluster.others(leader)[0];
    let (writer, reader) = (cluster.client_of(leader).await, cluster.client_of(laggard).await);
    writer.create("/a").await.unwrap();
    for _ in 0..3 {
        cluster.nodes[laggard].process().signal(Signal::STOP);
        let writes = (0..4).map(|_| writer.set("/a", vec![0; 256 << 10]).into_future());
        let last = within("the writes", try_join_all(writes)).await.unwrap().pop();
        let (synced, read) = (reader.sync(), reader.exists("/a").into_future());
        cluster.nodes[laggard].process().signal(Signal::CONT);
        within("the sync", synced).await.unwrap();
        assert_eq!(read.await.unwrap(), last);
    }
}

#[tokio::test]
async fn on_any_member_and_beyond_the_window_a_read_sees_the_writes_before_it_and_none_after() {
    let cluster = Cluster::start(3).await;
    for member in 0..3 {
        let (client, path) = (cluster.client_of(member).await, format!("/{member}"));
        client.create(&path).await.unwrap();
        let pair = |_| (client.set(&path, "x").into_future(), client.exists(&path).into_future());
        let pairs: Vec<_> = (0..wire::WINDOW + 100).map(pair).collect();
        for ((write, read), version) in pairs.into_iter().zip(1..) {
            let written = within("a write", write).await.unwrap();
            assert_eq!((written.version, read.await.unwrap()), (version, Some(written)));
        }
    }
}

#[tokio::test]
async fn a_burst_of_writes_beyond_the_window_is_held_back_and_keeps_its_connection() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let states = client.states();
    let writes: Vec<_> = (0..3 * wire::WINDOW).map(|_| client.set("/", "x").into_future()).collect();
    let stats = within("the writes", try_join_all(writes)).await.unwrap();
    assert!(stats.iter().zip(1..).all(|(stat, version)| stat.version == version));
    assert!(!states.has_changed().unwrap());
}

#[tokio::test]
async fn a_mebibyte_of_data_is_replicated_and_more_is_refused_unsent() {
    let cluster = Cluster::start(3).await;
    let (writer, reader) = (cluster.client_of(0).await, cluster.client_of(1).await);
    let data: Vec<u8> = (0..1 << 20).map(|index| (index % 251) as u8).collect();
    writer.create("/big").data(data.clone()).await.unwrap();
    let refused = writer.set("/big", vec![0; wire::MAX_REQUEST_BYTES]).await;
    assert!(matches!(refused, Err(Error::TooLarge(_))), "{refused:?}");
    within("a later write", writer.create("/small")).await.unwrap();
    reader.sync().await.unwrap();
    assert!(reader.get("/big").await.unwrap().0 == data);
}

#[tokio::test]
async fn a_creator_only_node_admits_the_same_password_on_any_member_and_nobody_else() {
    let cluster = Cluster::start(3).await;
    let ann =
        async |member, password| Client::connect(cluster.config_for(member).digest("ann", password)).await.unwrap();
    let (creator, twin, guesser) = (ann(0, "secret").await, ann(1, "secret").await, ann(0, "guess").await);
    let private = [Acl::creator(Permissions::ALL)];
    assert_eq!(refusal(cluster.client().await.create("/a").acl(private.clone())).await, NodeError::InvalidAcl);
    creator.create("/a").acl(private.clone()).await.unwrap();
    twin.set("/a", "shared").await.unwrap();
    let refusals = [
        refusal(guesser.get("/a")).await,
        refusal(guesser.exists("/a")).await,
        refusal(guesser.children("/a")).await,
        refusal(guesser.acl("/a")).await,
        refusal(guesser.set("/a", "x")).await,
        refusal(guesser.create("/a/b")).await,
    ];
    assert_eq!(refusals, [NodeError::NoAuth; 6]);

    let published = [private[0].clone(), Acl::new(Permissions::READ, "ip", "127.0.0.0/8")];
    assert_eq!(refusal(creator.set_acl("/a", published.clone()).version(1)).await, NodeError::BadVersion);
    creator.set_acl("/a", published).version(0).await.unwrap();
    assert_eq!(guesser.get("/a").await.unwrap().0, "shared");
    assert_eq!(guesser.acl("/a").await.unwrap().0[0].id, "ann:x");
    assert_eq!(creator.acl("/a").await.unwrap().0[0].id.len(), "ann:".len() + 28);
}

#[tokio::test]
async fn a_long_list_travels_packed_and_shows_every_change() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.nodes[0].port.address()).await;
    let client = Client::connect(rollcall_sdk::Config::new(&relay.address).keep_to_list()).await.unwrap();
    let mut names: Vec<_> = (0..1000).map(|number| format!("{number:0>400}")).collect();
    try_join_all(names.iter().map(|name| client.create(format!("/list/{name}")).parents().into_future()))
        .await
        .unwrap();
    let before = relay.reply_bytes();
    for _ in 0..3 {
        for _ in 0..2 {
            assert!(client.children("/list").await.unwrap().0 == names);
        }
        client.delete(format!("/list/{}", names.remove(7))).await.unwrap();
    }
    assert!(relay.reply_bytes() - before < 400 * 1000, "six lists took more than one that is not packed");
}
