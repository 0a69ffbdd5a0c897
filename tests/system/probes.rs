//! What health checks and exporters see: the four-letter words, and the HTTP probes.

use std::collections::HashMap;

use tokio::net::TcpStream;

use crate::support::*;

fn pairs<'a>(text: &'a str, separator: &str) -> HashMap<&'a str, &'a str> {
    text.lines().filter_map(|line| line.split_once(separator)).collect()
}

async fn http_status(node: &Node, path: &str) -> Option<u16> {
    let socket = TcpStream::connect(node.http_port.address()).await.ok()?;
    exchange(socket, &format!("GET {path} HTTP/1.0\r\n\r\n")).await.split(' ').nth(1)?.parse().ok()
}

#[tokio::test]
async fn the_words_report_a_serving_member() {
    let cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let node = &cluster.nodes[leader];
    let mut zk = ZkClient::to(node).await;
    let size = async || pairs(&word(node, "mntr").await, "\t")["zk_approximate_data_size"].parse::<usize>().unwrap();
    let empty = size().await;
    zk.ok(Fields::create("/a", b"12345", 1)).await;
    zk.ok(Fields::get("/a", true)).await;
    assert_eq!(size().await, empty + 7);

    assert_eq!([word(node, "ruok").await, word(node, "isro").await], ["imok", "rw"]);
    assert_eq!(word(node, "wchs").await, "1 connections watching 1 paths\nTotal watches:1\n");
    assert_eq!(word(node, "dump").await, "dump is not executed because it is not in the whitelist.\n");

    let summary = word(node, "srvr").await;
    let zxid = cluster.report(leader).await.unwrap().zxid.to_string();
    for (key, value) in [
        ("Mode", "leader"),
        ("Node count", "5"),
        ("Received", "2"),
        ("Sent", "2"),
        ("Outstanding", "0"),
        ("Zxid", &zxid),
    ] {
        assert_eq!(pairs(&summary, ": ")[key], value, "{summary}");
    }
    assert!(summary.starts_with("Zookeeper version: 3.9.0-"));
    assert!(word(&cluster.nodes[cluster.others(leader)[0]], "srvr").await.contains("Mode: follower\n"));

    let stat = word(node, "stat").await;
    assert!(stat.contains("Clients:\n /127.0.0.1:") && stat.contains("[1](queued=0,recved=2,sent=2)\n"), "{stat}");
    let connections = word(node, "cons").await;
    assert!(
        connections.contains(&format!("sid={:#x},lop=GETD,", zk.session))
            && connections.contains("to=40000,lcxid=0x1,")
    );

    let metrics = word(node, "mntr").await;
    let counts = [("znode_count", "5"), ("watch_count", "1"), ("ephemerals_count", "1"), ("global_sessions", "1")];
    for (key, value) in counts.into_iter().chain([("server_state", "leader"), ("synced_followers", "2")]) {
        assert_eq!(pairs(&metrics, "\t")[format!("zk_{key}").as_str()], value, "{metrics}");
    }

    let configuration = word(node, "conf").await;
    assert_eq!(pairs(&configuration, "=")["clientPort"], node.zk_port.number.to_string());
    assert_eq!(pairs(&configuration, "=")["serverId"], (leader + 1).to_string());
    assert!(configuration.contains(&format!("server.2={}:", cluster.nodes[1].peer_port.address())));
    assert!(word(node, "envi").await.starts_with("Environment:\nzookeeper.version=3.9.0-"));
}

#[tokio::test]
async fn a_member_without_a_quorum_is_alive_but_does_not_serve() {
    let mut cluster = Cluster::plan(3, &[]);
    cluster.nodes[0].start();
    assert_eq!(eventually("the HTTP port", async || http_status(&cluster.nodes[0], "/healthz").await).await, 200);
    assert_eq!(http_status(&cluster.nodes[0], "/readyz").await, Some(503));

    cluster.start_all().await;
    let mut zk = ZkClient::to(&cluster.nodes[0]).await;
    cluster.nodes[1..].iter_mut().for_each(Node::kill);
    assert!(zk.receive().await.is_none(), "its session is shed");
    let node = &cluster.nodes[0];
    assert!(ZkClient::over(zk_socket(node).await, 0, &[0; 16]).await.is_none(), "there is no read-only mode");
    assert_eq!([word(node, "ruok").await, word(node, "isro").await], ["imok", "null"]);
    assert_eq!(word(node, "mntr").await, "This ZooKeeper instance is not currently serving requests\n");
    assert_eq!(http_status(node, "/readyz").await, Some(200), "it still serves subscriptions");
}

#[tokio::test]
async fn a_server_raises_its_limit_on_open_files() {
    let mut cluster = Cluster::plan(1, &[]);
    cluster.nodes[0].start_with_ulimit("-S -n 100");
    cluster.until_serving(0).await;
    let metrics = word(&cluster.nodes[0], "mntr").await;
    assert!(pairs(&metrics, "\t")["zk_max_file_descriptor_count"].parse::<u64>().unwrap() > 100, "{metrics}");
}

#[tokio::test]
async fn idle_connections_cannot_take_the_descriptors_that_storage_needs() {
    let mut cluster = Cluster::plan(1, &["--snapshot-after=64KiB"]);
    cluster.nodes[0].start_with_ulimit("-n 100");
    let (client, node) = (cluster.client().await, &cluster.nodes[0]);

    let mut idle = Vec::new();
    for port in [&node.zk_port, &node.http_port] {
        idle.extend(
            futures_util::future::try_join_all((0..100).map(|_| TcpStream::connect(port.address()))).await.unwrap(),
        );
    }
    node.process().says("the ZooKeeper port is full").await;
    node.process().says("the HTTP port is full").await;
    client.create("/large").data(vec![1; 100_000]).await.unwrap();
    let is_snapshot = |file: std::fs::DirEntry| file.file_name().to_string_lossy().starts_with("snapshot-");
    until("a snapshot", || std::fs::read_dir(node.data_dir()).unwrap().flatten().any(is_snapshot)).await;
    assert_eq!(http_status(node, "/readyz").await, Some(200));
    drop(idle);
}
