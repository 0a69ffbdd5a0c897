//! What happens past a limit, and what others notice of a greedy client.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rollcall_sdk::NodeError;
use rollcall_sdk::model::{Operation, WatchKind, Zxid};
use rollcall_sdk::wire::{self, Measure, OrderError, Purpose, Read, Receipt, Request};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;

use crate::support::*;

const QUOTA_EXCEEDED: i32 = -125;

/// Linux has all of 127.0.0.0/8 on loopback.
async fn zk_from_another_address(node: &Node) -> ZkClient {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
    let socket = socket.connect(node.zk_port.address().parse().unwrap()).await.unwrap();
    ZkClient::over(socket, 0, &[0; 16]).await.expect("a session")
}

/// The root is sent as it is typed. None if the member ends the stream.
async fn disable(node: &Node, root: &str, address: &str) -> Option<Result<Receipt, OrderError>> {
    let hello = serde_json::json!([[], { "Order": { "Govern": [[root, "a.B", address], Measure::Disable] } }]);
    let connection = RawConnection::to(&node.port).await;
    let mut stream = connection.stream(&[wire::frame(&wire::VERSION), wire::frame(&hello)].concat()).await;
    stream.next::<Result<(), wire::Refusal>>().await.ok()?.unwrap();
    stream.next().await.ok()
}

#[tokio::test]
async fn a_full_tree_refuses_alike_on_members_that_are_set_otherwise() {
    let mut cluster = Cluster::plan(3, &[]);
    cluster.nodes[0].arguments.push("--max-tree-size=1MiB".into());
    cluster.start_all().await;
    let client = cluster.client_of(0).await;
    client.create("/dubbo/a.B/providers/tri%3A%2F%2Fh%3A1%2Fa.B").parents().await.unwrap();
    client.create("/large").data(vec![0; 1_040_000]).await.unwrap();
    let mut errors = Vec::new();
    for number in 0..40 {
        errors.extend(client.create(format!("/{number}")).await.err().map(|error| error.node_error()));
    }
    assert!((1..40).contains(&errors.len()) && errors.iter().all(|error| *error == Some(NodeError::TreeFull)));
    let mut newcomer = ZkClient::to(&cluster.nodes[0]).await;
    assert_eq!(newcomer.call(Fields::create("/more", b"", 0)).await.error, QUOTA_EXCEEDED);
    assert!(disable(&cluster.nodes[0], "/dubbo", "h:1").await.unwrap().unwrap().changed);
    let names = client.children("/").await.unwrap().0;

    // Each applies its log again, and none is set as the member was that refused.
    cluster.kill_all();
    cluster.nodes[0].arguments.retain(|argument| !argument.starts_with("--max-tree-size"));
    cluster.nodes[1].arguments.push("--max-tree-size=64KiB".into());
    cluster.start_all().await;
    for index in 0..3 {
        assert_eq!(cluster.client_of(index).await.children("/").await.unwrap().0, names);
    }
    let client = cluster.client_of(1).await;
    assert_eq!(refusal(client.create("/more")).await, NodeError::TreeFull);
    client.delete("/large").await.unwrap();
    client.create("/more").await.unwrap();
}

#[tokio::test]
async fn an_order_whose_root_would_not_read_back_from_the_log_stops_no_member() {
    let cluster = Cluster::start(1).await;
    let client = cluster.client().await;
    client.create("/ /a.B/providers/tri%3A%2F%2Fh%3A1%2Fa.B").parents().await.unwrap();
    assert!(disable(&cluster.nodes[0], "/ /", "h:1").await.is_none());
    within("a write", client.create("/after")).await.unwrap();
}

#[tokio::test]
async fn watches_are_refused_past_a_connections_share_and_past_the_members() {
    let cluster = Cluster::start_with(1, &["--max-tree-size=1MiB"]).await;
    let node = &cluster.nodes[0];
    let path = |owner: usize, number: usize| format!("/{owner}{number}{}", "x".repeat(100_000));
    let (mut clients, mut counts) = (Vec::new(), Vec::new());
    for owner in 0..4 {
        let (mut zk, mut granted) = (ZkClient::to(node).await, 0);
        for number in 0..8 {
            let error = zk.call(Fields::op(106).text(path(owner, number)).int(0)).await.error;
            assert!([0, QUOTA_EXCEEDED].contains(&error));
            granted += usize::from(error == 0);
        }
        clients.push(zk);
        counts.push(granted);
    }
    assert_eq!(counts, [5, 5, 1, 1], "even a full member takes a few");

    let connection = RawConnection::to(&node.port).await;
    let (_, mut stream) = connection.session(None).await.unwrap();
    let watches = (0..2).map(|number| (path(9, number).into(), WatchKind::Persistent)).collect();
    let restore = Request::Read(Read::RestoreWatches { since: Zxid(0), watches });
    assert!(stream.ask(&restore).await.is_none(), "it must not go on without its watches");

    drop(clients);
    eventually("the watches to go", async || word(node, "wchs").await.starts_with("0 conn").then_some(())).await;
    let (client, deepest) = (cluster.client().await, "/a".repeat(64));
    assert_eq!(refusal(client.watch(format!("{deepest}/a")).recursive()).await, NodeError::TooDeep);
    client.create("/a".repeat(32)).parents().await.unwrap();
    let mut watch = client.watch(&deepest).recursive().await.unwrap();
    client.create(format!("{deepest}/b")).parents().await.unwrap();
    for _ in 0..2 {
        within("an event", watch.next()).await.unwrap();
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn strangers_get_sessions_only_so_fast_and_keep_no_user_out() {
    let cluster = Cluster::start_with(1, &["--zk-digest-users=ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM="]).await;
    let node = &cluster.nodes[0];
    let visit = async |credentials| ZkClient::to(node).await.ok(Fields::auth(credentials)).await;
    let crowd = async |size, credentials| stream::iter(0..size).map(|_| visit(credentials)).buffered(64).count().await;
    crowd(1100, "ann:secret").await;

    let started = Instant::now();
    crowd(1024 / 8 * 7, "ann:wrong").await;
    let user = async {
        let mut ann = zk_from_another_address(node).await;
        ann.ok(Fields::auth("ann:secret")).await;
        ann.ok(Fields::create("/a", b"", 0)).await;
    };
    let one_more = async {
        let granted = tokio::time::timeout(Duration::from_secs(1), ZkClient::over(zk_socket(node).await, 0, &[0; 16]));
        assert!(granted.await.is_err() || started.elapsed() >= Duration::from_secs(10));
    };
    tokio::join!(user, one_more);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn one_address_cannot_take_every_connection() {
    let mut cluster = Cluster::plan(1, &[]);
    cluster.nodes[0].start_with_ulimit("-n 400");
    let (_client, node) = (cluster.client().await, &cluster.nodes[0]);
    let mut held = Vec::new();
    while let Some(zk) = ZkClient::over(zk_socket(node).await, 0, &[0; 16]).await {
        held.push(zk);
    }
    assert_eq!(held.len(), 175 - 175 / 8);
    zk_from_another_address(node).await.ok(Fields::create("/a", b"", 0)).await;
}

/// Sends the request again and again, and reads nothing.
async fn flood_zookeeper(node: &Node, request: Fields) {
    let (mut zk, frames) = (ZkClient::to(node).await, request.framed());
    let frames = frames.repeat(100_000_usize.div_ceil(frames.len()));
    while zk.wire.write_all(&frames).await.is_ok() {}
}

async fn flood_natively(node: &Node, request: Request) {
    let connection = RawConnection::to(&node.port).await;
    let ((_, mut stream), frame) = (connection.session(None).await.unwrap(), wire::frame(&request));
    while stream.try_send_bytes(&frame).await.is_ok() {}
}

#[tokio::test]
async fn clients_that_flood_and_never_read_hold_up_nobody_and_cost_bounded_memory() {
    let cluster = Cluster::start(1).await;
    let node = &cluster.nodes[0];
    let client = rollcall_sdk::Client::connect(cluster.config().session_timeout(PATIENCE)).await.unwrap();
    let session = session_of(&client).await;
    client.create("/large").data(vec![0; 1_000_000]).await.unwrap();
    for number in 0..5 {
        client.create(format!("/list/{number}{}", "x".repeat(1_000_000))).parents().await.unwrap();
    }
    let before = resident_mebibytes(node);

    let checks = (0..5000).fold(Fields::op(14), |multi, _| multi.int(13).flag(false).int(-1).text("/").int(-1));
    let check = Operation::Check { path: "/".into(), version: None };
    let set = Operation::Set { path: "/large".into(), data: Some(vec![1; 1_000_000].into()), version: None };
    let floods = async {
        tokio::join!(
            flood_zookeeper(node, Fields::op(5).text("/large").text(vec![2; 1_000_000]).int(-1)),
            flood_zookeeper(node, Fields::get("/large", false)),
            flood_zookeeper(node, Fields::children("/list", false)),
            flood_zookeeper(node, Fields::op(103).text("/")),
            flood_zookeeper(node, checks.int(-1).flag(true).int(-1)),
            flood_natively(node, Request::Write(vec![set])),
            flood_natively(node, Request::Write(vec![check; 5000])),
            flood_natively(node, Request::Read(Read::Children { path: "/list".into(), watch: false })),
        );
        std::future::pending().await
    };
    let work = async {
        let (mut rounds, mut most) = (0, 0);
        // Until the floods of writes have gone on for long, too.
        while rounds < 10 || client.exists("/large").await.unwrap().unwrap().version < 100 {
            let path = format!("/mine{rounds}");
            within("a write", client.create(&path).ephemeral()).await.unwrap();
            within("a delete", client.delete(&path)).await.unwrap();
            (rounds, most) = (rounds + 1, most.max(resident_mebibytes(node)));
        }
        let history = Purpose::History(Default::default(), Default::default());
        let connection = RawConnection::to(&node.port).await;
        connection.greet::<()>(history).await.unwrap().1.next::<Vec<wire::HistoryEvent>>().await.unwrap();
        most
    };
    let most = tokio::select! {
        most = work => most,
        never = floods => never,
    };
    println!("{before} MiB, then at most {most}");
    assert!(most < before + 256, "{before} MiB, then {most}");
    assert_eq!(session_of(&client).await, session);
}

#[tokio::test]
async fn a_member_with_no_room_refuses_a_subscription_and_serves_a_returning_one_once_it_has() {
    let mut cluster = Cluster::start_with(1, &["--max-tree-size=16KiB"]).await;
    let registry = cluster.registry().await;
    let mut monitors = Vec::new();
    let error = loop {
        match registry.monitor_service("a.B").await {
            Ok(monitor) => monitors.push(monitor),
            Err(error) => break error,
        }
    };
    assert!(matches!(error, rollcall_sdk::Error::MemberFull) && monitors.len() == 16, "{error}");
    monitors.clear();

    let mut lists = vec![registry.subscribe("a.B").await.unwrap(), registry.subscribe("a.C").await.unwrap()];
    cluster.kill_all();
    until("both to be stale", || lists.iter().all(|list| list.is_stale())).await;
    cluster.nodes[0].arguments.retain(|argument| !argument.starts_with("--max-tree-size"));
    // Room for one feed, and the sessions' nodes are there already.
    cluster.nodes[0].arguments.push("--max-tree-size=1KiB".into());
    cluster.start_all().await;
    cluster.nodes[0].process().says("refused a subscription").await;
    until("one to be served", || lists.iter().any(|list| !list.is_stale())).await;
    lists.retain(|list| list.is_stale());
    until("the other to be served", || !lists[0].is_stale()).await;
}

#[tokio::test]
async fn drains_past_the_limit_are_refused_until_others_end() {
    const ROOM_OF_ONE_ADDRESS: usize = 8192 / 8 * 7;
    let cluster = Cluster::start(1).await;
    // It has no feed, so it never confirms.
    let consumer = cluster.client().await;
    consumer.create("/dubbo/a.B/consumers/consumer%3A%2F%2Fh%2Fa.B").parents().ephemeral().await.unwrap();
    let drain = async |connection: &RawConnection| {
        let (root, service, provider) = (Default::default(), "a.B".into(), wire::EntryId(1));
        let request = wire::DrainRequest { root, service, provider, applications: Vec::new(), patience_ms: 600_000 };
        connection.greet::<()>(Purpose::Drain(request)).await
    };
    let mut held = Vec::new();
    for _ in 0..ROOM_OF_ONE_ADDRESS / 1024 {
        let connection = RawConnection::to(&cluster.nodes[0].port).await;
        let streams = futures_util::future::try_join_all((0..1024).map(|_| drain(&connection))).await.unwrap();
        held.push((streams, connection));
    }
    let late = RawConnection::to(&cluster.nodes[0].port).await;
    assert!(matches!(drain(&late).await, Err(wire::Refusal::Full)));
    held.pop();
    eventually("room", async || drain(&late).await.ok()).await;
}
