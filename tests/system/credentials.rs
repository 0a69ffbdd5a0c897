//! Certificates change under a running cluster, and clients cannot harm each other's registrations.

use std::fs;
use std::path::Path;

use rollcall::security::{Issued, Role};
use rollcall_sdk::dubbo::encode_service;
use rollcall_sdk::{Acl, Client, ConnectError, NodeError, Permissions, Registry, TokenRole};

use crate::layouts::add_instance;
use crate::support::*;
use crate::zookeeper_access::over_tls;

async fn until_said(cluster: &Cluster, text: &str, times: usize) {
    until(text, || cluster.nodes.iter().all(|node| node.process().stderr().matches(text).count() == times)).await;
}

fn replace(old: &Issued, new: &Issued) {
    fs::copy(&new.certificate, &old.certificate).unwrap();
    fs::copy(&new.key, &old.key).unwrap();
}

fn concatenate(to: &Path, files: &[&Path]) {
    fs::write(to, files.iter().flat_map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()).unwrap();
}

#[tokio::test]
async fn a_cluster_and_its_client_move_to_a_new_authority_without_a_restart() {
    let (old, new) = (Authority::new(), Authority::new());
    let (bundle, shop) = (old.dir.path().join("bundle.pem"), old.issue(Role::Client, "shop"));
    concatenate(&bundle, &[&old.ca]);
    let members = ["a", "b", "c"].map(|name| old.issue(Role::Member, name));
    let cluster = secured(&bundle, &members, shop.clone()).await;
    let registry = cluster.registry().await;
    let (_provider, session) = (provide_stock(&registry, 1).await, session_of(registry.client()).await);

    concatenate(&bundle, &[&old.ca, &new.ca]);
    until_said(&cluster, "reloaded the certificates", 1).await;
    members.iter().zip(["a", "b", "c"]).for_each(|(files, name)| replace(files, &new.issue(Role::Member, name)));
    replace(&shop, &new.issue(Role::Client, "shop"));
    until_said(&cluster, "reloaded the certificates", 2).await;
    let mut states = registry.client().states();
    concatenate(&bundle, &[&new.ca]);
    until_said(&cluster, "reloaded the certificates", 3).await;

    // Every connection that was made with an old certificate is closed, and made anew.
    within("the client to be thrown out", states.changed()).await.unwrap();
    within("a write", registry.client().create("/after")).await.unwrap();
    assert_eq!(session_of(registry.client()).await, session);
    let errors = connect_errors(holding(cluster.config_for(0), &old.issue(Role::Client, "late"))).await;
    assert!(matches!(errors[..], [ConnectError::CertificateRefused(_)]), "{errors:?}");
}

#[tokio::test]
async fn a_denied_certificate_is_thrown_out_of_both_ports_and_a_broken_list_changes_nothing() {
    let authority = Authority::new();
    let (deny_list, thief) = (authority.dir.path().join("deny.txt"), authority.issue(Role::Client, "thief"));
    fs::write(&deny_list, "").unwrap();
    let mut cluster = authority.cluster(1).await;
    cluster.nodes[0].stop().await;
    let flags =
        [format!("--tls-deny={}", deny_list.display()), "--log-format=json".into(), "--min-session-timeout=1s".into()];
    cluster.nodes[0].arguments.extend(flags);
    cluster.start_all().await;
    let (node, honest) = (&cluster.nodes[0], cluster.client().await);
    let native = Client::connect(holding(cluster.config().session_timeout(BRIEF), &thief)).await.unwrap();
    native.create("/loot").ephemeral().await.unwrap();
    let mut zk = over_tls(node, &authority, Some(&thief)).await.unwrap();

    fs::write(&deny_list, "\u{feff}CN=thief\r\n").unwrap();
    assert!(zk.receive().await.is_none());
    assert_eq!(ZkClient::over(zk_socket(node).await, zk.session, &zk.password).await.unwrap().session, 0, "it resumed");
    until_gone(&honest, "/loot").await;
    fs::write(&deny_list, "thief").unwrap();
    node.process().says("line 1 is not CN=NAME").await;
    assert!(over_tls(node, &authority, Some(&thief)).await.is_none());
    let errors = connect_errors(holding(cluster.config(), &thief)).await;
    assert!(matches!(errors[..], [ConnectError::CertificateRefused(_)]), "{errors:?}");

    let operator = Registry::from(authority.client(&cluster, Role::Operator, "ops").await);
    let token = format!("Bearer {}", operator.issue_token("scraper", TokenRole::Viewer).await.unwrap());
    let metrics = Http::to(node).trusting(&authority.ca).with("authorization", &token).get("/metrics").await.text;
    let value =
        |name: &str| metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok()).unwrap();
    let days_left = |name| (value(name) - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()).div_ceil(86_400);
    assert_eq!(value("rollcall_certificate_reload_failing"), 1);
    assert_eq!(
        ["rollcall_certificate_expiry_timestamp_seconds", "rollcall_authority_expiry_timestamp_seconds"].map(days_left),
        [825, 3650]
    );

    let lines: Vec<serde_json::Value> =
        node.process().stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expiry =
        lines.iter().find(|line| line["message"] == "session timed out" && line["ephemeral_nodes"] == 1).unwrap();
    assert_eq!((&expiry["client"], &expiry["timeout_ms"]), (&"127.0.0.1".into(), &2000.into()));
}

#[tokio::test]
async fn denying_an_authority_of_the_bundle_denies_all_that_it_has_signed() {
    let (kept, denied) = (Authority::new(), Authority::new());
    let bundle = kept.dir.path().join("bundle.pem");
    concatenate(&bundle, &[&kept.ca, &denied.ca]);
    let mut cluster = secured(&bundle, &[kept.issue(Role::Member, "a")], kept.issue(Role::Client, "shop")).await;
    let stranger = holding(cluster.config(), &denied.issue(Role::Client, "stranger"));
    Client::connect(stranger.clone()).await.unwrap().close().await;
    cluster.nodes[0].stop().await;
    cluster.nodes[0].arguments.push(format!("--tls-deny={}", denied.ca.display()));
    cluster.start_all().await;
    assert!(matches!(connect_errors(stranger).await[..], [ConnectError::CertificateRefused(_)]));
}

#[tokio::test]
async fn a_client_cannot_write_rules_or_remove_what_another_identity_registered() {
    let authority = Authority::new();
    let cluster = authority.cluster(1).await;
    let (shop, operator) =
        (authority.issue(Role::Client, "shop"), authority.client(&cluster, Role::Operator, "ops").await);
    let connect = async || Registry::connect(holding(cluster.config(), &shop)).await.unwrap();
    let (owner, rival) = (connect().await, cluster.client().await);
    let _provider = owner.provider(STOCK, "10.0.0.1:1").protocol("tri").application("stock").await.unwrap();
    let _list = owner.subscribe(STOCK).await.unwrap();
    owner.client().create(stock_node(2)).await.unwrap();
    let rule = format!("/dubbo/config/dubbo/{STOCK}::.condition-router");
    operator.create(&rule).parents().await.unwrap();

    let (mapping, mut theirs) = (format!("/dubbo/mapping/{STOCK}"), vec![rule.clone()]);
    for directory in [STOCK_PROVIDERS, STOCK_CONSUMERS, "/services/stock"] {
        theirs.extend(rival.children(directory).await.unwrap().0.iter().map(|name| format!("{directory}/{name}")));
        assert_eq!(refusal(rival.set_acl(directory, [Acl::creator(Permissions::ALL)])).await, NodeError::OperatorsOnly);
    }
    assert_eq!(theirs.len(), 5);
    let mut zk = over_tls(&cluster.nodes[0], &authority, Some(&authority.issue(Role::Client, "java"))).await.unwrap();
    for path in theirs.iter().chain([&mapping]) {
        let attempts = [
            refusal(rival.delete(path)).await,
            refusal(rival.create(path).replace()).await,
            refusal(rival.set(path, "other")).await,
        ];
        assert_eq!(attempts, [NodeError::OperatorsOnly; 3], "{path}");
        assert_eq!(zk.call(Fields::delete(path)).await.error, -102);
    }
    for path in [
        "/dubbo/config/dubbo/stock.tag-router",
        "/g/config/dubbo/stock.script-router",
        "/dubbo/a/routers/route%3A%2F%2Fh",
    ] {
        assert_eq!(refusal(rival.create(path).parents()).await, NodeError::OperatorsOnly, "{path}");
    }

    for name in ["override://0.0.0.0/s", "tri://h:1/s?category=routers", "tri://h:port/s"].map(encode_service) {
        assert_eq!(
            refusal(rival.create(format!("{STOCK_PROVIDERS}/{name}"))).await,
            NodeError::OperatorsOnly,
            "{name}"
        );
    }
    let revision = format!("/dubbo/metadata/stock/{}", rival.children("/dubbo/metadata/stock").await.unwrap().0[0]);
    rival.create("/dubbo/empty/providers").parents().await.unwrap();
    let attempts = [
        refusal(rival.set(&revision, r#"{"services":{}}"#)).await,
        refusal(rival.delete("/dubbo/empty/providers")).await,
        refusal(rival.create("/g/config/dubbo").parents().ephemeral()).await,
    ];
    assert_eq!(attempts, [NodeError::OperatorsOnly; 3]);

    // A stranger's node at an instance's address is no sign that the instance has registered at interface level.
    add_instance(owner.client(), 7, "local").await;
    let impostor = format!("{STOCK_PROVIDERS}/{}", encode_service("dubbo://10.0.0.7:20880/com.acme.Stock"));
    rival.create(&impostor).await.unwrap();
    rival.delete(&impostor).await.unwrap();
    assert!(addresses(&cluster.registry().await.subscribe(STOCK).await.unwrap()).contains(&"10.0.0.7:20880".into()));

    rival.set(&revision, rival.get(&revision).await.unwrap().0).await.unwrap();
    rival.create("/network/site/routers/first").parents().await.unwrap();
    rival.set(&mapping, "stock,other").await.unwrap();
    rival.create("/kafka/config/topics/orders").parents().await.unwrap();
    connect().await.client().delete(stock_node(2)).await.unwrap();
    operator.delete(&theirs[4]).await.unwrap();
}
