//! Why did it disappear?

use rollcall_sdk::{Acl, Client, HistoryQuery, Permissions, Registry};
use serde_json::json;

use crate::cli::{HOSTILE, assert_harmless, client, json, output, plant};
use crate::support::*;

/// The table without its times.
async fn table(cluster: &Cluster, words: &str) -> Vec<String> {
    let text = output(client(cluster, words)).await;
    assert_harmless(&text);
    text.lines().skip(1).map(|line| line.split_whitespace().skip(2).collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test]
async fn it_gives_the_cause_and_who_did_it_by_service_address_and_time() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (_first, _second) = (provide_stock(&registry, 1).await, provide_stock(&registry, 12).await);
    let _restarted = provide_stock(&cluster.registry().await, 12).await;
    let ann = Client::connect(cluster.config().digest("ann", "hunter2")).await.unwrap();
    ann.delete(stock_node(1)).await.unwrap();
    let rule = format!("/dubbo/config/dubbo/{STOCK}::.condition-router");
    ann.create(&rule).parents().await.unwrap();
    ann.delete(&rule).await.unwrap();
    plant(&ann, HOSTILE).await;
    drop(registry.subscribe("other").application("cart").await.unwrap());

    assert_eq!(
        table(&cluster, "history --address 10.0.0.1 --at 1m").await,
        [
            "com.acme.Stock provider 10.0.0.1:20880 stock eu 1.0.0 arrived 127.0.0.1",
            "com.acme.Stock provider 10.0.0.1:20880 stock eu 1.0.0 left: deleted 127.0.0.1 ann"
        ]
    );
    assert_eq!(
        table(&cluster, "history com.acme.Stock --since 1h").await[2..],
        [
            "com.acme.Stock provider 10.0.0.12:20880 stock eu 1.0.0 left: replaced 127.0.0.1",
            "com.acme.Stock provider 10.0.0.12:20880 stock eu 1.0.0 arrived 127.0.0.1",
            "com.acme.Stock provider 10.0.0.1:20880 stock eu 1.0.0 left: deleted 127.0.0.1 ann",
            "com.acme.Stock rule com.acme.Stock::.condition-router written 127.0.0.1 ann",
            "com.acme.Stock rule com.acme.Stock::.condition-router deleted 127.0.0.1 ann",
        ]
    );
    assert_eq!(table(&cluster, "history").await.len(), 10);
    assert_harmless(&output(client(&cluster, "history --json")).await);
    for filter in ["--until 1h", "--at 1h", "--address 10.0.0.1:1", "--root elsewhere", "unknown"] {
        assert_eq!(output(client(&cluster, &format!("history {filter}"))).await, "No events match.\n", "{filter}");
    }

    let mut last = json(client(&cluster, "history other --json")).await[1].take();
    assert!(humantime::parse_rfc3339(last["time"].take().as_str().unwrap()).is_ok());
    let expected = json!({"number": 10, "time": null, "kind": "consumer", "service": "other", "application": "cart",
        "address": "127.0.0.1", "group": null, "version": null, "name": null, "event": "left", "cause": "unregistered",
        "client": "127.0.0.1", "by": null});
    assert_eq!(last, expected);

    let mut cut = Process::spawn(client(&cluster, "history --limit 1"));
    assert!(cut.exit().await.success() && cut.stderr().contains("only the latest 1"));
    assert!(cut.stdout().lines().count() == 2 && cut.stdout().contains("left: unregistered"));

    ann.set_acl(STOCK_PROVIDERS, [Acl::creator(Permissions::ALL)]).await.unwrap();
    assert_eq!(output(client(&cluster, "history com.acme.Stock")).await, "No events match.\n");
    assert_eq!(table(&cluster, "history com.acme.Stock --digest ann:hunter2").await.len(), 7);
}

#[tokio::test]
async fn it_is_the_same_on_every_member_and_survives_snapshots_restarts_and_the_quorum() {
    let mut cluster = Cluster::start_with(3, &["--snapshot-after=16KiB"]).await;
    cluster.nodes[2].kill();
    let registry = cluster.registry().await;
    for number in 0..150 {
        provide_stock(&registry, number).await.unregister().await.unwrap();
    }
    let events = registry.history(HistoryQuery::default()).await.unwrap();
    assert_eq!(events.len(), 300);
    cluster.kill_all();
    cluster.start_all().await;
    let history_on = async |cluster: &Cluster, member| {
        Registry::connect(cluster.config_for(member)).await.unwrap().history(HistoryQuery::default()).await.unwrap()
    };
    for member in 0..3 {
        assert_eq!(history_on(&cluster, member).await, events);
    }
    cluster.nodes[..2].iter_mut().for_each(Node::kill);
    assert_eq!(history_on(&cluster, 2).await, events);
}

#[tokio::test]
async fn what_was_guarded_stays_so_when_its_directory_is_gone() {
    let cluster = Cluster::start(1).await;
    let ann = Client::connect(cluster.config().digest("ann", "hunter2")).await.unwrap();
    let (instance, rule) = ("/services/stock/10.0.0.1:1", "/dubbo/config/dubbo/a.B::.condition-router");
    for path in [instance, rule] {
        ann.create(path).ephemeral().parents().acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    }
    for path in [instance, "/services/stock", "/services"] {
        ann.delete(path).await.unwrap();
    }
    assert_eq!(output(client(&cluster, "history")).await, "No events match.\n");
    assert_eq!(table(&cluster, "history --digest ann:hunter2").await.len(), 3);
}
