//! Who gets in.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use rollcall::security::{Issued, Role};
use rollcall_sdk::net::{self, Certificate};
use rollcall_sdk::{Acl, Client, Config, ConnectError, NodeError, Permissions};
use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn a_secured_cluster_serves_a_client_configured_by_variables_and_survives_its_leader() {
    let authority = Authority::new();
    let mut cluster = authority.cluster(3).await;
    let shop = authority.issue(Role::Client, "shop");
    let config = Config::from_variables(|name| match name {
        "ROLLCALL_SERVERS" => Some(cluster.servers()),
        "ROLLCALL_TLS_CA" => Some(authority.ca.display().to_string()),
        "ROLLCALL_TLS_CERT" => Some(shop.certificate.display().to_string()),
        "ROLLCALL_TLS_KEY" => Some(shop.key.display().to_string()),
        _ => None,
    });
    let list = consume_stock(&rollcall_sdk::Registry::connect(config.unwrap()).await.unwrap()).await;
    let leader = cluster.leader().await;
    cluster.nodes[leader].kill();
    let _provider = provide_stock(&cluster.registry().await, 1).await;
    until_fresh_with(&list, &[1]).await;
}

#[tokio::test]
async fn even_on_loopback_both_sides_need_a_certificate_that_the_other_trusts() {
    let (authority, foreign) = (Authority::new(), Authority::new());
    let cluster = authority.cluster(1).await;
    let bare = || Config::new(cluster.servers()).connect_timeout(PATIENCE);
    for anonymous in [bare(), bare().ca(&authority.ca), bare().insecure()] {
        assert_eq!(connect_errors(anonymous.clone()).await, [ConnectError::CertificateRequired]);
        assert!(rollcall_sdk::cluster_status(anonymous).await.is_err());
    }
    let errors = connect_errors(holding(cluster.config(), &foreign.issue(Role::Operator, "stranger"))).await;
    assert!(matches!(errors[..], [ConnectError::CertificateRefused(_)]), "{errors:?}");
    let errors = connect_errors(cluster.config().ca(&foreign.ca)).await;
    assert!(matches!(errors[..], [ConnectError::Untrusted(_)]), "{errors:?}");
    Client::connect(cluster.config().ca(&foreign.ca).insecure()).await.unwrap();
}

#[tokio::test]
async fn a_server_without_certificates_is_not_trusted_and_honours_no_role() {
    let (authority, cluster) = (Authority::new(), Cluster::start(1).await);
    let errors = connect_errors(cluster.config().ca(&authority.ca)).await;
    assert!(matches!(errors[..], [ConnectError::Untrusted(_)]), "{errors:?}");
    let operator = authority.client(&cluster, Role::Operator, "ops").await;
    assert_eq!(refusal(operator.set("/zookeeper/config", "x")).await, NodeError::NoAuth);
}

#[tokio::test]
async fn a_member_does_not_start_with_a_certificate_that_its_peers_would_refuse() {
    let (authority, foreign) = (Authority::new(), Authority::new());
    for (files, complaint) in [
        (authority.issue(Role::Client, "shop"), "not a member's certificate"),
        (authority.issue(Role::Operator, "ops"), "not a member's certificate"),
        (foreign.issue(Role::Member, "stranger"), "would refuse it"),
    ] {
        let mut cluster = Cluster::plan(3, &[]);
        secure(&mut cluster.nodes[0], &authority.ca, &files);
        let line = cluster.nodes[0].start().failure().await;
        assert!(line.contains(complaint), "{line}");
    }
}

#[tokio::test]
async fn the_members_port_turns_away_clients_and_operators() {
    let authority = Authority::new();
    let cluster = authority.cluster(3).await;
    let port = &cluster.nodes[0].peer_port;
    for role in [Role::Client, Role::Operator] {
        let files = authority.issue(role, &role.to_string());
        let certificate = Certificate::read(&files.certificate, &files.key).unwrap();
        let config = net::client_config(b"rollcall-member", None, Some(&certificate)).unwrap();
        let reason = within("a refusal", RawConnection::with(config, port).await.quic.closed()).await;
        assert!(reason.to_string().contains("for members only"), "{reason}");
    }
    assert_eq!(connect_errors((cluster.configure)(Config::new(port.address()))).await, [ConnectError::WrongPort]);
}

#[tokio::test]
async fn an_x509_acl_admits_its_subject_and_operators_but_no_other_client() {
    let authority = Authority::new();
    let cluster = authority.cluster(1).await;
    let (shop, other) = (authority.client(&cluster, Role::Client, "shop").await, cluster.client().await);
    shop.create(stock_node(1)).parents().acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    let expected = Acl::new(Permissions::ALL, "x509", "CN=shop,OU=rollcall-client");
    assert_eq!(shop.acl("/dubbo").await.unwrap().0, [expected]);
    assert_eq!(refusal(other.get("/dubbo")).await, NodeError::NoAuth);
    assert_eq!(refusal(other.delete(stock_node(1))).await, NodeError::NoAuth);

    let operator = authority.client(&cluster, Role::Operator, "ops").await;
    let list = consume_stock(&operator.clone().into()).await;
    assert!(lists(&list, &[1]));
    operator.delete(stock_node(1)).await.unwrap();
    operator.set_acl("/dubbo", [Acl::new(Permissions::READ, "x509", "CN=default,OU=rollcall-client")]).await.unwrap();
    other.get("/dubbo").await.unwrap();
    assert_eq!(refusal(shop.get("/dubbo")).await, NodeError::NoAuth);
}

fn named(name: &str, unit: Option<&str>, is_ca: bool) -> CertificateParams {
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "Acme");
    unit.into_iter().for_each(|unit| params.distinguished_name.push(DnType::OrganizationalUnitName, unit));
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = if is_ca { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
    params
}

#[tokio::test]
async fn users_own_files_work_with_an_intermediate_windows_line_ends_and_no_role() {
    let dir = TempDir::new().unwrap();
    let save = |name: String, pem: String| {
        let path = dir.path().join(name);
        std::fs::write(&path, format!("Exported by Acme\n{pem}").replace('\n', "\r\n")).unwrap();
        path
    };
    let key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let root = CertifiedIssuer::self_signed(named("root", None, true), key()).unwrap();
    let intermediate = CertifiedIssuer::signed_by(named("issuing", None, true), key(), &root).unwrap();
    let leaf = |name: &str, unit| {
        let key = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let chain = named(name, unit, false).signed_by(&key, &intermediate).unwrap().pem() + &intermediate.pem();
        Issued {
            certificate: save(format!("{name}.crt"), chain),
            key: save(format!("{name}.key"), key.serialize_pem()),
        }
    };
    let ca = save("root.crt".into(), root.pem());
    let members = ["one", "two", "three"].map(|name| leaf(name, Some("rollcall-member")));
    // A server with no peers needs no role either.
    for members in [&members[..], &[leaf("alone", None)]] {
        let cluster = secured(&ca, members, leaf("shop", None)).await;
        let client = cluster.client().await;
        client.create("/a").acl([Acl::creator(Permissions::READ)]).await.unwrap();
        assert_eq!(client.acl("/a").await.unwrap().0[0].id, "CN=shop,O=Acme");
        assert_eq!(refusal(client.set("/a", "x")).await, NodeError::NoAuth);
    }
}

#[tokio::test]
async fn a_server_beyond_loopback_does_not_start_without_certificates() {
    let (dir, port) = (TempDir::new().unwrap(), Port::reserve());
    let mut command = rollcall(["serve", "--listen", &format!("0.0.0.0:{}", port.number), "--data-dir"]);
    command.arg(dir.path());
    let line = Process::spawn(command).failure().await;
    assert!(line.contains("--listen") && line.contains("rollcall cert"), "{line}");
}

#[tokio::test]
async fn without_a_ca_the_sdk_sends_nothing_to_a_server_beyond_loopback() {
    // Packets for 0.0.0.0 would arrive here.
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let config = Config::new(format!("0.0.0.0:{}", socket.local_addr().unwrap().port()));
    assert_eq!(connect_errors(config).await, [ConnectError::NoAuthority]);
    assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_members_port_beyond_loopback_needs_certificates_too() {
    // It is refused before anything is bound or sent.
    let mut cluster = Cluster::plan(1, &["--id=1", "--cluster=1=192.0.2.1:7182"]);
    let line = cluster.nodes[0].start().failure().await;
    assert!(line.contains("(--cluster) is not on loopback") && line.contains("rollcall cert"), "{line}");
}

#[tokio::test]
async fn a_process_takes_its_servers_and_certificates_from_its_environment() {
    let authority = Authority::new();
    let (cluster, shop) = (authority.cluster(1).await, authority.issue(Role::Client, "shop"));
    let mut command = rollcall(["register", &stock_url(1).to_string()]);
    command.env("ROLLCALL_SERVERS", cluster.servers()).env("ROLLCALL_TLS_CA", &authority.ca);
    command.env("ROLLCALL_TLS_CERT", &shop.certificate).env("ROLLCALL_TLS_KEY", &shop.key);
    let _provider = Process::spawn(command);
    until_fresh_with(&consume_stock(&cluster.registry().await).await, &[1]).await;
}
