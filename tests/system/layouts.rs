//! Dubbo 3's application-level layout, and registries under other roots.

use std::time::Duration;

use rollcall_sdk::{Cause, Client, HistoryQuery, Registry, SubjectKind};
use serde_json::json;

use crate::cli::{client, output};
use crate::support::*;

const STARTED: i64 = 1_730_000_000_000;

fn instance_node(host: usize) -> String {
    format!("/services/stock/10.0.0.{host}:20880")
}

/// As Dubbo 3.3 writes it.
pub async fn add_instance(client: &Client, host: usize, revision: &str) {
    let metadata = json!({"dubbo.endpoints": r#"[{"port":20880,"protocol":"dubbo"}]"#,
        "dubbo.metadata.revision": revision, "timestamp": STARTED.to_string()});
    let data =
        json!({"name": "stock", "address": format!("10.0.0.{host}"), "port": 20880, "payload": {"metadata": metadata}});
    client.create(instance_node(host)).data(data.to_string()).ephemeral().parents().await.unwrap();
}

async fn put(client: &Client, path: &str, data: impl ToString) {
    client.create(path).data(data.to_string()).parents().replace().await.unwrap();
}

async fn define(client: &Client, version: &str, written: i64) {
    let parameters = json!({"parameters": {"group": "eu", "version": version, "timestamp": written.to_string()}});
    put(client, &format!("/dubbo/metadata/{STOCK}/{version}/eu/provider/stock"), parameters).await;
}

#[tokio::test]
async fn both_layouts_are_joined_and_an_instance_counts_once() {
    let mut cluster = Cluster::start_with(1, &["--snapshot-after=1KiB"]).await;
    let (registry, java) = (cluster.registry().await, cluster.client().await);
    let list = consume_stock(&registry).await;
    let until_listed = async |hosts: &[usize]| {
        let expected: Vec<_> = hosts.iter().map(|host| stock_url(*host).address()).collect();
        until(&format!("{hosts:?}"), || !list.is_stale() && addresses(&list) == expected).await;
    };
    put(&java, &format!("/dubbo/mapping/{STOCK}"), "other,stock").await;
    define(&java, "1.0.0", STARTED).await;
    define(&java, "0.9.0", STARTED - 86_400_000).await;
    java.create(stock_node(1)).ephemeral().parents().await.unwrap();
    for (host, revision) in [(1, "local"), (2, "local"), (3, "remote"), (4, "0")] {
        add_instance(&java, host, revision).await;
    }
    put(&java, &instance_node(5), "not JSON").await;
    until_listed(&[1, 2, 3]).await;

    // A revision's node, where there is one, overrules the definitions.
    let export =
        json!({"name": STOCK, "version": "2.0.0", "protocol": "dubbo", "port": 20880, "params": {"weight": "5"}});
    put(&java, "/dubbo/metadata/stock/remote", json!({"services": {"key": export}})).await;
    until_listed(&[1, 2]).await;
    let table = "ADDRESS         APPLICATION  GROUP  VERSION  PROTOCOL  WEIGHT  STATE\n\
                 10.0.0.1:20880  stock        eu     1.0.0    dubbo     100     enabled\n\
                 10.0.0.2:20880  stock        eu     1.0.0    dubbo     100     enabled\n\
                 10.0.0.3:20880  stock        -      2.0.0    dubbo     5       enabled\n";
    assert_eq!(output(client(&cluster, "providers com.acme.Stock")).await, table);
    cluster.nodes[0].stop().await;
    cluster.start_all().await;
    assert_eq!(output(client(&cluster, "providers com.acme.Stock")).await, table);
    assert!(output(client(&cluster, "services")).await.contains("com.acme.Stock  3 "));

    // One that is shutting down, or has only been slow to register, must not be listed through its instance.
    java.delete(stock_node(1)).await.unwrap();
    until_listed(&[2]).await;
    java.create(stock_node(2)).ephemeral().await.unwrap();
    until_fresh_with(&list, &[2]).await;

    let mut changes = later_changes(&list).await;
    add_instance(&java, 6, "local").await;
    until_listed(&[2, 6]).await;
    registry.disable(STOCK, "10.0.0.6:20880").await.unwrap();
    until_listed(&[2]).await;
    registry.enable(STOCK, "10.0.0.6:20880").await.unwrap();
    until_listed(&[2, 6]).await;
    changes.next().await;
    java.delete(instance_node(6)).await.unwrap();
    assert_eq!(next_removals(&mut changes).await[0].1, Cause::Unregistered);
    let query = HistoryQuery { service: Some(STOCK.into()), limit: Some(1), ..HistoryQuery::default() };
    let last = registry.history(query).await.unwrap().remove(0).subject;
    assert_eq!((last.kind, last.address.as_deref()), (SubjectKind::Instance, Some("10.0.0.6:20880")));
}

#[tokio::test]
async fn an_operators_drain_covers_both_layouts_and_ends_with_the_session() {
    let cluster = Cluster::start_with(3, &["--drain-settle-time=100ms"]).await;
    let (registry, java) = (cluster.registry().await, cluster.client().await);
    put(&java, &format!("/dubbo/mapping/{STOCK}"), "stock").await;
    java.create(stock_node(1)).ephemeral().parents().await.unwrap();
    add_instance(&java, 1, "local").await;
    let list = consume_stock(&registry).await;
    until_fresh_with(&list, &[1]).await;
    let call = list.pick().unwrap();

    let mut impatient = Process::spawn(client(&cluster, "drain com.acme.Stock 10.0.0.1:20880 --deadline 500ms"));
    assert!(impatient.exit().await.code() == Some(1) && impatient.stdout().contains("Straggler, may still call"));
    drop(call);
    // A consumer of the application level has no node, and is known only by its watch.
    let watcher = cluster.client().await;
    let _watch = watcher.watch("/services/stock").recursive().await.unwrap();
    let report = output(client(&cluster, "drain com.acme.Stock 10.0.0.1:20880")).await;
    assert!(report.starts_with("Drained: 1 consumer confirmed\nTold, but cannot confirm: "), "{report}");

    add_instance(&java, 1, "local").await;
    let changed = format!("{STOCK_PROVIDERS}/{}", stock_url(1).with_param("weight", "1").unwrap().node_name());
    java.create(&changed).ephemeral().await.unwrap();
    for path in [instance_node(1), changed, stock_node(1)] {
        assert!(java.exists(&path).await.unwrap().is_none(), "{path}");
    }
    let _restarted = provide_stock(&registry, 1).await;
    until_fresh_with(&list, &[1]).await;
    assert!(output(client(&cluster, "history --address 10.0.0.1")).await.contains("left: drained"));
}

#[tokio::test]
async fn a_drain_with_no_time_or_by_an_instances_second_port_still_finds_its_watchers() {
    let cluster = Cluster::start(1).await;
    let (registry, java) = (cluster.registry().await, cluster.client().await);
    put(&java, &format!("/dubbo/mapping/{STOCK}"), "stock").await;
    add_instance(&java, 1, "local").await;
    let (data, _) = java.get(instance_node(1)).await.unwrap();
    java.delete(instance_node(1)).await.unwrap();
    java.create("/services/stock/10.0.0.1:50051").data(data).ephemeral().await.unwrap();
    let watcher = cluster.client().await;
    let _watch = watcher.watch("/services/stock").recursive().await.unwrap();
    for attempt in ["first", "repeated"] {
        let report = registry.drain(STOCK, "10.0.0.1:20880", Duration::ZERO).await.unwrap();
        assert_eq!(report.stragglers.len(), 1, "{attempt}");
    }
}

#[tokio::test]
async fn another_root_is_a_registry_of_its_own() {
    let cluster = Cluster::start(1).await;
    let staging = Registry::connect(cluster.config().root("staging".parse().unwrap())).await.unwrap();
    let usual = cluster.registry().await;
    let mut monitor = usual.monitor().await.unwrap();
    let (first, _second, _third) =
        tokio::join!(provide_stock(&staging, 1), provide_stock(&staging, 2), provide_stock(&usual, 3));
    let (list, usual_list) = (consume_stock(&staging).await, consume_stock(&usual).await);
    assert!(lists(&list, &[1, 2]) && lists(&usual_list, &[3]));
    assert!(usual.client().exists(stock_node(1).replacen("dubbo", "staging", 1)).await.unwrap().is_some());

    output(client(&cluster, "disable com.acme.Stock 10.0.0.2:20880 --root /staging")).await;
    until_fresh_with(&list, &[1]).await;
    assert_eq!(usual.client().children("/staging/config/dubbo").await.unwrap().0.len(), 1);
    assert_eq!(first.drain(PATIENCE).await.unwrap().confirmed, 1);
    assert!(output(client(&cluster, "services --root staging")).await.contains("com.acme.Stock  1          1 "));
    assert_eq!(monitor.next().await.unwrap().added.len(), 2, "one provider and one consumer");
}

#[tokio::test]
async fn instances_that_expire_while_a_consumer_is_away_are_still_protected() {
    let cluster = Cluster::start_brief(1).await;
    let (java_routes, own_routes, observer) =
        (Routes::to(&cluster).await, Routes::to(&cluster).await, cluster.client().await);
    let java = java_routes.brief_client().await;
    put(&java, &format!("/dubbo/mapping/{STOCK}"), "stock").await;
    add_instance(&java, 1, "local").await;
    let away = Registry::from(own_routes.brief_client().await);
    let list = away.subscribe(STOCK).await.unwrap();
    assert_eq!(list.providers().len(), 1);
    java_routes.cut();
    own_routes.cut();
    until_gone(&observer, &instance_node(1)).await;
    until("the consumer to lose its stream", || list.is_stale()).await;
    own_routes.only(0);
    until("a last resort", || list.providers().is_last_resort()).await;
}

#[tokio::test]
async fn an_applications_directory_guards_its_instances() {
    let cluster = Cluster::start(1).await;
    let (registry, java) =
        (cluster.registry().await, Client::connect(cluster.config().digest("ann", "a")).await.unwrap());
    put(&java, &format!("/dubbo/mapping/{STOCK}"), "stock").await;
    add_instance(&java, 1, "local").await;
    let list = registry.subscribe(STOCK).await.unwrap();
    assert_eq!(list.providers().len(), 1);
    java.set_acl("/services/stock", [rollcall_sdk::Acl::creator(rollcall_sdk::Permissions::ALL)]).await.unwrap();
    until_fresh_with(&list, &[]).await;
    assert_eq!(Registry::from(java).subscribe(STOCK).await.unwrap().providers().len(), 1);
}
