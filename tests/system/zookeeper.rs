//! The ZooKeeper port, as far as it needs no other language. `tests/interop` runs the real clients.

use rollcall_sdk::{Cause, EventKind};
use tokio::io::AsyncWriteExt;

use crate::support::*;

const EPHEMERAL: i32 = 1;
const SEQUENTIAL: i32 = 2;

#[tokio::test]
async fn both_protocols_see_one_world() {
    let cluster = Cluster::start(3).await;
    let (mut zk, native) = (ZkClient::to(&cluster.nodes[0]).await, cluster.client_of(1).await);

    let (_, creation) = native.exists("/shared").watch().await.unwrap();
    zk.ok(Fields::create("/shared", b"from zk", 0)).await;
    assert_eq!(within("the event", creation).await.unwrap().kind, EventKind::Created);
    assert_eq!(native.get("/shared").await.unwrap().0, "from zk");

    zk.ok(Fields::get("/shared", true)).await;
    native.set("/shared", "from quic").await.unwrap();
    assert_eq!(zk.event().await, (3, "/shared".into()));
    assert_eq!(zk.ok(Fields::get("/shared", false)).await.text(), "from quic");

    let registry = rollcall_sdk::Registry::from(native);
    let _native_provider = provide_stock(&registry, 1).await;
    let list = consume_stock(&registry).await;
    zk.ok(Fields::create(&stock_node(2), b"", EPHEMERAL)).await;
    assert_eq!(
        zk.ok(Fields::children(STOCK_PROVIDERS, false)).await.texts(1),
        [1, 2].map(|n| stock_url(n).node_name())
    );
    until_fresh_with(&list, &[1, 2]).await;
    let mut changes = later_changes(&list).await;
    assert_eq!(zk.fatal(Fields::op(-11)).await, 0);
    assert_eq!(next_removals(&mut changes).await, [(stock_url(2), Cause::SessionClosed)]);
}

#[tokio::test]
async fn a_client_keeps_its_connection_through_an_election_and_each_write_applies_once() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let mut zk = ZkClient::to(&cluster.nodes[cluster.others(leader)[0]]).await;
    zk.ok(Fields::create("/queue", b"", 0)).await;
    let hundred = Fields::create("/queue/", b"", SEQUENTIAL).framed().repeat(100);
    zk.wire.write_all(&hundred).await.unwrap();
    cluster.nodes[leader].kill();
    zk.wire.write_all(&hundred).await.unwrap();
    for number in 0..200 {
        assert_eq!(zk.receive().await.unwrap().text(), format!("/queue/{number:010}"));
    }
    assert_eq!(zk.ok(Fields::children("/queue", false)).await.texts(1).len(), 200);
}

#[tokio::test]
async fn a_client_of_a_wiped_cluster_is_told_that_its_session_expired() {
    let mut cluster = Cluster::start(1).await;
    let old = ZkClient::to(&cluster.nodes[0]).await;
    cluster.nodes[0].wipe();
    cluster.start_all().await;
    let told = ZkClient::over(zk_socket(&cluster.nodes[0]).await, old.session, &old.password).await;
    assert_eq!(told.map(|told| told.session), Some(0));
}

#[tokio::test]
async fn a_bad_frame_closes_its_connection_and_nothing_else() {
    let cluster = Cluster::start(1).await;
    let node = &cluster.nodes[0];
    let (mut bystander, mut zk) = (ZkClient::to(node).await, ZkClient::to(node).await);
    zk.ok(Fields::create("/mine", b"", EPHEMERAL)).await;

    let create = Fields::create("/half", b"data", 0);
    for (bytes, then_hang_up, error) in [
        (Fields::default().int(1 << 20).0, false, None),
        (Fields::default().int(-5).0, false, None),
        (Fields::default().int(1).framed(), false, None),
        (create.framed()[..20].to_vec(), true, None),
        (Fields(create.0[..20].to_vec()).framed(), false, Some(-5)),
        (Fields::op(1).framed(), false, Some(-5)),
        (Fields::op(1).int(-7).framed(), false, Some(-5)),
        (Fields::op(1).text("/a").int(-1).int(i32::MAX).framed(), false, Some(-5)),
        (Fields::op(-10).framed(), false, Some(-6)),
    ] {
        zk.wire.write_all(&bytes).await.unwrap();
        if then_hang_up {
            zk.wire.shutdown().await.unwrap();
        }
        assert_eq!(zk.receive().await.map(|reply| reply.error), error, "{bytes:?}");
        assert!(zk.receive().await.is_none());
        zk = ZkClient::over(zk_socket(node).await, zk.session, &zk.password).await.unwrap();
        assert_eq!(bystander.ok(Fields::children("/", false)).await.texts(1), ["mine", "zookeeper"]);
    }
    assert_eq!(exchange(zk_socket(node).await, "\0\0\0\x02no").await, "");

    let overhead = Fields::create("/large", b"", 0).0.len();
    zk.ok(Fields::create("/large", &vec![0; 0xf_ffff - overhead], 0)).await;
}

#[tokio::test]
async fn what_is_out_of_scope_is_refused_cleanly() {
    let cluster = Cluster::start(1).await;
    let mut zk = ZkClient::to(&cluster.nodes[0]).await;
    assert_eq!(zk.call(Fields::op(16).int(-1).int(-1).int(-1).long(-1)).await.error, -123, "reconfig");
    assert_eq!(zk.call(Fields::create("/zookeeper/quota/app", b"", 0)).await.error, -6, "quota");
    assert_eq!(zk.call(Fields::op(1).text("/a").int(-1).int(-1).int(0)).await.error, -114, "a null ACL");
    assert_eq!(zk.fatal(Fields::op(102).text("token")).await, -115, "SASL");
}

#[tokio::test]
async fn a_client_that_stops_reading_costs_bounded_memory_and_is_dropped() {
    let cluster = Cluster::start_brief(1).await;
    let node = &cluster.nodes[0];
    let (mut stuck, native) = (ZkClient::to(node).await, cluster.client().await);
    native.create("/large").data(vec![1; 1_000_000]).await.unwrap();
    stuck.ok(Fields::op(106).text("/").int(1)).await;
    let before = resident_mebibytes(node);

    // Twenty gigabytes of replies.
    stuck.wire.write_all(&Fields::get("/large", false).framed().repeat(20_000)).await.unwrap();
    let outstanding = |text: String| text.split("Outstanding: ").nth(1)?.lines().next()?.parse::<u64>().ok();
    let piled_up = async || outstanding(word(node, "srvr").await).filter(|count| *count > 4);
    assert!(eventually("requests to pile up", piled_up).await < 20, "each keeps a megabyte from being freed");
    assert!(resident_mebibytes(node) < before + 32);

    let long_path = format!("/{}", "x".repeat(1_000_000));
    native.create(&long_path).await.unwrap();
    for _ in 0..80 {
        native.set(&long_path, "").await.unwrap();
    }
    node.process().says("dropping a connection that does not read its events").await;
    eventually("it to be closed", async || word(node, "srvr").await.contains("Connections: 1\n").then_some(())).await;
}

#[tokio::test]
async fn one_multi_read_cannot_ask_for_gigabytes() {
    let cluster = Cluster::start(1).await;
    let mut zk = ZkClient::to(&cluster.nodes[0]).await;
    zk.ok(Fields::create("/large", &vec![1; 1_000_000], 0)).await;
    let reads =
        (0..20_000).fold(Fields::op(22), |fields, _| fields.int(4).flag(false).int(-1).text("/large").flag(false));
    assert_eq!(zk.call(reads.int(-1).flag(true).int(-1)).await.error, -5);
    zk.ok(Fields::delete("/large")).await;
}

#[tokio::test]
async fn one_multi_read_cannot_ask_for_a_long_list_again_and_again() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    let create = |number| client.create(format!("/d/{number}")).data(vec![1; 300]).parents().into_future();
    futures_util::future::try_join_all((0..10_000).map(create)).await.unwrap();
    let mut zk = ZkClient::to(&cluster.nodes[0]).await;
    let reads = (0..60_000).fold(Fields::op(22), |fields, _| fields.int(8).flag(false).int(-1).text("/d").flag(false));
    assert_eq!(zk.call(reads.int(-1).flag(true).int(-1)).await.error, -5);
    zk.ok(Fields::delete("/d/0")).await;
}

#[tokio::test]
async fn a_client_that_works_through_a_backlog_of_replies_counts_as_alive() {
    const REPLIES: u32 = 2100;
    let cluster = Cluster::start_with(1, &["--min-session-timeout=2s", "--max-session-timeout=2s"]).await;
    let mut zk = ZkClient::to(&cluster.nodes[0]).await;
    zk.ok(Fields::create("/large", &vec![1; 100_000], 0)).await;
    zk.wire.write_all(&Fields::get("/large", false).framed().repeat(REPLIES as usize)).await.unwrap();
    // Reading takes more than twice the timeout, in which the server reads nothing new.
    let mut pace = tokio::time::interval(std::time::Duration::from_secs(5) / REPLIES);
    for _ in 0..REPLIES {
        pace.tick().await;
        assert_eq!(zk.receive().await.expect("a reply").error, 0);
    }
    zk.ok(Fields::delete("/large")).await;
}

#[tokio::test]
async fn a_write_and_a_close_that_are_sent_together_are_both_answered_on_a_follower() {
    let cluster = Cluster::start(3).await;
    let follower = &cluster.nodes[cluster.others(cluster.leader().await)[0]];
    let visit = async |lane: usize| {
        for round in 0..50 {
            let mut zk = ZkClient::to(follower).await;
            // A sync makes the member report its sessions to the leader at once.
            let requests =
                [Fields::op(9).text("/"), Fields::create(&format!("/{lane}-{round}"), b"", 1), Fields::op(-11)];
            zk.wire.write_all(&requests.each_ref().map(Fields::framed).concat()).await.unwrap();
            for _ in requests {
                assert_eq!(zk.receive().await.expect("a reply").error, 0);
            }
        }
    };
    futures_util::future::join_all((0..16).map(visit)).await;
}
