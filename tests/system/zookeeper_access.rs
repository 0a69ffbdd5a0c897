//! Who gets in on the ZooKeeper port.

use std::sync::Arc;

use rollcall::security::{Issued, Role};
use rollcall_sdk::net::{self, Certificate};
use rollcall_sdk::{Acl, Permissions};
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;

use crate::support::*;

/// For the passwords `secret` and `root`, from `openssl sha1 -binary | base64`.
const ANN: &str = "--zk-digest-users=ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=";
const SUPER: &str = "--zk-super-digest=super:zUZ0bpqYS7FucDXsnUgxOWTto1s=";

const AUTH_FAILED: i32 = -115;
const AUTH_REQUIRED: i32 = -124;
const NO_AUTH: i32 = -102;

async fn user(node: &Node, credentials: &str) -> ZkClient {
    let mut zk = ZkClient::to(node).await;
    zk.ok(Fields::auth(credentials)).await;
    zk
}

async fn tls_socket(node: &Node, trusted: &Authority, own: Option<&Issued>) -> impl Wire + use<> {
    let builder = rustls::ClientConfig::builder_with_provider(net::provider()).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_root_certificates(net::read_authorities(&trusted.ca).unwrap());
    let config = match own {
        Some(files) => {
            builder.with_client_cert_resolver(Certificate::read(&files.certificate, &files.key).unwrap().resolver())
        }
        None => builder.with_no_client_auth(),
    };
    TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), zk_socket(node).await).await.unwrap()
}

pub async fn over_tls(node: &Node, trusted: &Authority, own: Option<&Issued>) -> Option<ZkClient> {
    ZkClient::over(tls_socket(node, trusted, own).await, 0, &[0; 16]).await
}

async fn assert_strangers_are_kept_out(node: &Node) {
    for request in
        [Fields::children("/", false), Fields::create("/a", b"", 0), Fields::op(106).text("/").int(1), Fields::op(107)]
    {
        assert_eq!(ZkClient::to(node).await.fatal(request).await, AUTH_REQUIRED);
    }
    for credentials in ["bob:secret", "ann:wrong", "super:wrong", ""] {
        assert_eq!(user(node, credentials).await.fatal(Fields::children("/", false)).await, AUTH_FAILED);
    }
    let mut by_address = ZkClient::to(node).await;
    by_address.ok(Fields::op(100).int(0).text("ip").text("127.0.0.1")).await;
    assert_eq!(by_address.fatal(Fields::children("/", false)).await, AUTH_REQUIRED);
    for revealing in ["stat", "cons", "conf", "envi"] {
        assert!(word(node, revealing).await.starts_with(&format!("{revealing} is not executed because it needs")));
    }
    assert_eq!(word(node, "ruok").await, "imok");
    assert!(word(node, "srvr").await.contains("Mode: standalone"));
}

#[tokio::test]
async fn with_digest_users_only_they_get_in_and_the_super_user_bypasses_acls() {
    let cluster = Cluster::start_with(1, &[ANN, SUPER]).await;
    let node = &cluster.nodes[0];
    assert_strangers_are_kept_out(node).await;

    cluster.client().await.create("/private").acl([Acl::new(Permissions::ALL, "ip", "192.0.2.0/24")]).await.unwrap();
    let mut ann = user(node, "ann:secret").await;
    assert_eq!(ann.ok(Fields::op(107)).await.texts(2), ["ip", "127.0.0.1", "digest", "ann"]);
    assert_eq!(ann.call(Fields::get("/private", false)).await.error, NO_AUTH);
    user(node, "super:root").await.ok(Fields::op(5).text("/private").text("mine").int(-1)).await;

    // Identities belong to the connection, not to the session.
    let resumed = ZkClient::over(zk_socket(node).await, ann.session, &ann.password).await.unwrap();
    assert_eq!(resumed.fatal(Fields::op(-11)).await, AUTH_REQUIRED);

    // A client that reconnects may send the identity that lets it in last.
    let mut again = ZkClient::over(zk_socket(node).await, ann.session, &ann.password).await.unwrap();
    assert_eq!(again.session, ann.session);
    again.ok(Fields::auth("team:other")).await;
    again.ok(Fields::auth("ann:secret")).await;
    again.ok(Fields::op(1).text("/both").text(vec![0; 100_000]).int(1).int(31).text("auth").text("").int(0)).await;
    assert_eq!(again.ok(Fields::op(6).text("/both")).await.body[..4], 2i32.to_be_bytes());
}

#[tokio::test]
async fn a_stranger_holds_no_session_no_large_frame_and_no_connection_for_long() {
    let cluster = Cluster::start_with(1, &[ANN]).await;
    let node = &cluster.nodes[0];
    let (mut idle, mut greedy) = (ZkClient::to(node).await, ZkClient::to(node).await);
    drop(ZkClient::to(node).await);
    greedy.wire.write_all(&Fields::default().int(100_000).0).await.unwrap();
    assert!(greedy.receive().await.is_none());
    eventually("their sessions to end", async || cluster.report(0).await.filter(|report| report.sessions == 1)).await;
    // The pings would keep its session for ever, and are too few to count as talking too much.
    let mut pace = tokio::time::interval(std::time::Duration::from_secs(2));
    eventually("the idle one to be dropped although it pings", async || {
        pace.tick().await;
        let _ = idle.wire.write_all(&Fields::op(11).framed()).await;
        idle.receive().await.is_none().then_some(())
    })
    .await;
}

#[tokio::test]
async fn anonymous_clients_get_in_only_from_listed_networks() {
    let elsewhere = Cluster::start_with(1, &["--zk-anonymous-networks=192.0.2.0/24"]).await;
    assert_strangers_are_kept_out(&elsewhere.nodes[0]).await;
    let here = Cluster::start_with(1, &["--zk-anonymous-networks=192.0.2.0/24, 127.0.0.0/8", ANN]).await;
    ZkClient::to(&here.nodes[0]).await.ok(Fields::create("/a", b"", 0)).await;
    assert!(word(&here.nodes[0], "conf").await.starts_with("clientPort="));
}

#[tokio::test]
async fn a_secured_server_takes_a_certificate_or_a_password_and_nothing_less() {
    let authority = Authority::new();
    let mut cluster = authority.cluster(1).await;
    assert_strangers_are_kept_out(&cluster.nodes[0]).await;
    cluster.nodes[0].kill();
    cluster.nodes[0].arguments.push(ANN.into());
    cluster.start_all().await;
    let node = &cluster.nodes[0];

    let shop = authority.issue(Role::Client, "shop");
    let mut zk = over_tls(node, &authority, Some(&shop)).await.unwrap();
    assert_eq!(zk.ok(Fields::op(107)).await.texts(2), ["ip", "127.0.0.1", "x509", "CN=shop,OU=rollcall-client"]);
    zk.ok(Fields::op(1).text("/shop").text("").int(1).int(31).text("auth").text("").int(0)).await;
    zk.ok(Fields::get("/shop", false)).await;
    assert!(exchange(tls_socket(node, &authority, Some(&shop)).await, "conf").await.starts_with("clientPort="));

    for (role, error) in [(Role::Client, NO_AUTH), (Role::Operator, 0)] {
        let other = authority.issue(role, &role.to_string());
        assert_eq!(
            over_tls(node, &authority, Some(&other)).await.unwrap().call(Fields::get("/shop", false)).await.error,
            error
        );
    }
    let stranger = Authority::new();
    assert!(over_tls(node, &authority, Some(&stranger.issue(Role::Operator, "forged"))).await.is_none());
    assert_eq!(over_tls(node, &authority, None).await.unwrap().fatal(Fields::get("/", false)).await, AUTH_REQUIRED);

    let mut ann = over_tls(node, &authority, None).await.unwrap();
    ann.ok(Fields::auth("ann:secret")).await;
    ann.ok(Fields::get("/", false)).await;
    user(node, "ann:secret").await.ok(Fields::get("/", false)).await;
}

#[tokio::test]
async fn bad_settings_of_the_tcp_ports_are_refused_in_one_line() {
    let running = Cluster::start(1).await;
    let taken = running.nodes[0].zk_port.number;
    for (flag, complaint) in [
        ("--zk-listen=0.0.0.0:0".into(), "(--zk-listen) is not on loopback".into()),
        ("--http-listen=0.0.0.0:0".into(), "(--http-listen) is not on loopback".into()),
        (format!("--zk-listen=127.0.0.1:{taken}"), format!("cannot listen on TCP port {taken}")),
        ("--zk-digest-users=ann:hunter2".into(), "openssl sha1".into()),
        ("--zk-anonymous-networks=everywhere".into(), String::from("expected a network")),
    ] {
        let line = Cluster::plan(1, &[&flag]).nodes[0].start().failure().await;
        assert!(line.contains(&complaint) && !line.contains("hunter2"), "{line}");
    }
}
