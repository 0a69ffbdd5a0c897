//! Servers inside the test's own process.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use futures_util::future::try_join_all;
use rollcall::embedded::{Cluster, Error};
use rollcall_sdk::{Client, Config, ConnectError, MemberRole, SessionId, cluster_status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::cli::{STOCK, command};
use crate::support::{PATIENCE, Process, connect_errors, eventually, session_of, within};

async fn connect(config: Config) -> Client {
    Client::connect(config.connect_timeout(PATIENCE)).await.unwrap()
}

async fn exchange(address: Option<std::net::SocketAddr>, request: &str) -> String {
    let mut stream = tokio::net::TcpStream::connect(address.unwrap()).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    within("an answer", stream.read_to_string(&mut answer)).await.unwrap();
    answer
}

#[tokio::test]
async fn it_serves_on_every_port_and_leaves_nothing_behind() {
    let cluster = Cluster::start(3).await.unwrap();
    for member in cluster.members() {
        assert!(exchange(member.http_address(), "GET /readyz HTTP/1.0\r\n\r\n").await.contains(" 200 "));
        assert!(exchange(member.zookeeper_address(), "srvr").await.contains("Mode: "));
        connect(member.config()).await.create("/node-").sequential().await.unwrap();
    }
    assert_eq!(cluster.zookeeper_servers().split(',').count(), 3);
    let client = connect(cluster.config()).await;
    assert!(client.exists("/node-0000000002").await.unwrap().is_some());

    let places = cluster.members().iter().map(|one| (one.data_dir().to_owned(), one.client_address()));
    let places: Vec<_> = places.collect();
    assert!(places.iter().all(|(directory, _)| directory.join("identity").exists()));
    drop(cluster);
    for (directory, address) in places {
        assert!(!directory.exists());
        eventually("the port to be free", async || UdpSocket::bind(address).ok()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn members_stop_and_come_back_with_their_ports_and_data() {
    let mut cluster = Cluster::start(3).await.unwrap();
    let (servers, client) = (cluster.servers(), connect(cluster.config().session_timeout(PATIENCE)).await);
    client.create("/mine").ephemeral().await.unwrap();

    let first = cluster.leader().await.unwrap();
    cluster.kill(first).unwrap();
    let second = cluster.leader().await.unwrap();
    assert_ne!(first, second);
    eventually("the members to name the same leader", async || {
        let leader = cluster.leader().await.unwrap();
        let report = cluster_status(cluster.config()).await.ok()?.members.swap_remove(leader).report?;
        (report.role == MemberRole::Leader).then_some(())
    })
    .await;
    client.create("/kept").await.unwrap();

    let stopped = &cluster.members()[first];
    let errors = connect_errors(stopped.config().connect_timeout(Duration::from_secs(1))).await;
    assert_eq!(errors, [ConnectError::PortClosed(stopped.client_address().port())]);
    assert!(TcpStream::connect(stopped.zookeeper_address().unwrap()).is_err());
    assert!(UdpSocket::bind(stopped.client_address()).is_err(), "its port must stay reserved");

    cluster.stop(second).await.unwrap();
    assert!(matches!(cluster.leader().await, Err(Error::NoQuorum { running: 1, members: 3 })));
    cluster.stop(3 - first - second).await.unwrap();
    for index in [0, 1, 2, 0] {
        cluster.restart(index).await.unwrap();
    }
    assert_eq!(cluster.servers(), servers);
    assert_eq!(client.children("/").await.unwrap().0, ["kept", "mine", "zookeeper"]);
}

#[tokio::test]
async fn an_expiry_is_a_real_one() {
    let cluster = Cluster::start(3).await.unwrap();
    let client = connect(cluster.config().session_timeout(PATIENCE)).await;
    let session = session_of(&client).await;
    client.create("/mine").ephemeral().await.unwrap();
    let registry = rollcall_sdk::Registry::from(client.clone());
    let _provider = registry.provider(STOCK, "10.0.0.7:80").await.unwrap();
    let monitor = Process::spawn(command(&format!("monitor --servers {}", cluster.servers())));
    monitor.says(STOCK).await;
    let mut observers = Vec::new();
    for member in cluster.members() {
        observers.push(connect(member.config()).await);
    }

    cluster.expire(session).await.unwrap();
    for observer in observers {
        assert_eq!(observer.exists("/mine").await.unwrap(), None);
    }
    monitor.says("left: session expired").await;
    eventually("a new session", async || (session_of(&client).await != session).then_some(())).await;
    assert!(matches!(cluster.expire(session).await, Err(Error::NoSuchSession(_))));
}

#[tokio::test(start_paused = true)]
async fn the_tests_clock_does_not_reach_the_servers() {
    let mut cluster = Cluster::start(3).await.unwrap();
    tokio::time::advance(Duration::from_secs(3600)).await;
    let leader = cluster.leader().await.unwrap();
    cluster.restart(leader).await.unwrap();
    assert!(matches!(cluster.expire(SessionId(1)).await, Err(Error::NoSuchSession(_))));
    tokio::time::resume();
    connect(cluster.config()).await.create("/alive").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn many_run_side_by_side() {
    let run = async || {
        let mut cluster = Cluster::start(1).await.unwrap();
        let client = connect(cluster.config()).await;
        client.create("/only-once").await.unwrap();
        cluster.restart(0).await.unwrap();
        cluster.leader().await.unwrap();
        assert_eq!(client.children("/").await.unwrap().0, ["only-once", "zookeeper"]);
        let mine = client.create("/mine").ephemeral().await.unwrap();
        cluster.expire(mine.stat.ephemeral_owner.unwrap()).await.unwrap();
    };
    try_join_all((0..16).map(|_| tokio::spawn(run()))).await.unwrap();
}

#[tokio::test]
async fn settings_are_taken_and_checked() {
    let cluster = Cluster::start_with(1, |settings| (settings.zk_listen, settings.insecure) = (None, true)).await;
    let mut cluster = cluster.unwrap();
    assert_eq!(cluster.members()[0].zookeeper_address(), None);
    assert!(cluster_status(cluster.config()).await.unwrap().members[0].report.as_ref().unwrap().insecure);
    assert!(matches!(cluster.stop(1).await, Err(Error::NoSuchMember(1))));

    assert!(matches!(Cluster::start(0).await, Err(Error::NoMembers)));
    let error = Cluster::start_with(1, |settings| settings.min_session_timeout = PATIENCE).await.unwrap_err();
    assert!(error.to_string().contains("is longer than"), "{error}");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = Cluster::start_with(3, |settings| settings.http_listen = taken.local_addr().ok()).await.unwrap_err();
    assert!(error.to_string().starts_with("cannot listen on TCP port"), "{error}");
}
