//! Native providers in Dubbo 3's application-level layout. `tests/interop` shows that Dubbo reads what is written.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use rollcall_sdk::{Acl, Client, Error, HealthCheck, NodeError, Permissions, Provider, Registry, Stat};
use serde_json::{Value, json};

use crate::support::*;

const INSTANCES: &str = "/services/stock";
const MAPPING: &str = "/dubbo/mapping/com.acme.Stock";
const REVISIONS: &str = "/dubbo/metadata/stock";
const URL: &str = "tri://10.0.0.7:50051/com.acme.Stock?application=stock";

async fn register(registry: &Registry, url: &str) -> rollcall_sdk::Result<Provider> {
    within("a registration", registry.register(url.parse().unwrap())).await
}

/// The paths of a node's children; none if it is absent.
async fn below(client: &Client, directory: &str) -> Vec<String> {
    let names = match client.children(directory).await {
        Err(error) if error.node_error() == Some(NodeError::NoNode) => Vec::new(),
        listed => listed.unwrap().0,
    };
    names.iter().map(|name| format!("{directory}/{name}")).collect()
}

/// The interface-level nodes, and then the instance nodes.
async fn nodes(client: &Client) -> Vec<String> {
    [below(client, STOCK_PROVIDERS).await, below(client, INSTANCES).await].concat()
}

async fn until_nodes(client: &Client, count: usize) {
    eventually(&format!("{count} nodes"), async || (nodes(client).await.len() == count).then_some(())).await;
}

async fn stat(client: &Client, path: &str) -> Stat {
    client.exists(path).await.unwrap().unwrap()
}

async fn read_json(client: &Client, path: &str) -> Value {
    serde_json::from_slice(&client.get(path).await.unwrap().0).unwrap()
}

#[tokio::test]
async fn a_provider_is_an_instance_from_the_same_transaction_and_until_the_same_one() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let client = registry.client();
    let url = "tri://ops:pw@[fd00::7]:50051/com.acme.Stock?application=stock&group=e\"u&version=2&weight=5\
               &pid=9&timestamp=17&token=hunter2";
    let provider = register(&registry, url).await.unwrap();

    let [node, instance] = nodes(client).await.try_into().unwrap();
    let [revision] = below(client, REVISIONS).await.try_into().unwrap();
    let (id, revision_id) = (&instance[INSTANCES.len() + 1..], &revision[REVISIONS.len() + 1..]);
    assert!(id.starts_with("[fd00::7]:50051@"), "{id}");
    let metadata = json!({
        "dubbo.endpoints": r#"[{"port":50051,"protocol":"tri"}]"#, "dubbo.metadata.revision": revision_id,
        "dubbo.metadata.storage-type": "remote", "rollcall.instance": id, "timestamp": "17", "token": "hunter2",
    });
    let class = "org.apache.dubbo.registry.zookeeper.ZookeeperInstance";
    let payload = json!({"@class": class, "id": id, "name": "stock", "metadata": metadata});
    let record = json!({"name": "stock", "id": id, "address": "[fd00::7]", "port": 50051, "payload": payload});
    assert_eq!(read_json(client, &instance).await, record);
    let params = json!({"application": "stock", "group": "e\"u", "version": "2", "weight": "5"});
    let offer =
        json!({"name": STOCK, "group": "e\"u", "version": "2", "protocol": "tri", "path": STOCK, "params": params});
    let services = json!({"e\"u/com.acme.Stock:2:tri": offer});
    assert_eq!(
        read_json(client, &revision).await,
        json!({"app": "stock", "revision": revision_id, "services": services})
    );
    assert_eq!(client.get(MAPPING).await.unwrap().0, "stock");

    let created = stat(client, &instance).await.czxid;
    assert_eq!(created, stat(client, &node).await.czxid);
    assert!(stat(client, &revision).await.czxid < created && stat(client, MAPPING).await.czxid < created);
    provider.unregister().await.unwrap();
    assert_eq!(nodes(client).await, [""; 0]);
    assert_eq!(stat(client, INSTANCES).await.pzxid, stat(client, STOCK_PROVIDERS).await.pzxid);
}

#[tokio::test]
async fn only_a_dynamic_provider_that_dubbo_can_call_is_an_instance() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    for (url, expected) in [
        (URL.replace("tri:", "http:"), 0),
        (URL.replace("application=stock", "application="), 0),
        (format!("{URL}&dynamic=false"), 0),
        (format!("{URL}&register-mode=interface"), 0),
        (format!("{URL}&register-mode=all"), 1),
        (URL.replace("tri:", "dubbo:"), 1),
        (URL.replace("tri:", "grpc:"), 1),
        (URL.replace("tri:", "rest:"), 1),
    ] {
        let provider = register(&registry, &url).await.unwrap();
        assert_eq!(below(registry.client(), INSTANCES).await.len(), expected, "{url}");
        provider.unregister().await.unwrap();
    }
}

#[tokio::test]
async fn processes_share_a_revision_and_providers_at_one_address_do_not_share_a_node() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let urls = [
        format!("{URL}&timestamp=1&pid=1&token=a"),
        format!("{URL}&timestamp=2&pid=2&token=b"),
        URL.replace("7:50051", "8:50052"),
        format!("{URL}&group=eu"),
    ];
    let _providers = try_join_all(urls.iter().map(|url| register(&registry, url))).await.unwrap();
    assert_eq!(below(registry.client(), INSTANCES).await.len(), 4);
    assert_eq!(below(registry.client(), REVISIONS).await.len(), 2);

    // The session does not look at the mapping again for a revision that it has written.
    registry.client().set_acl(MAPPING, [Acl::anyone(Permissions::ADMIN)]).await.unwrap();
    let _another = register(&registry, URL).await.unwrap();
}

#[tokio::test]
async fn applications_that_start_together_all_get_into_the_mapping() {
    let cluster = Cluster::start(3).await;
    let client = cluster.client().await;
    client.create(MAPPING).data("java, app1\n").parents().await.unwrap();
    let start = async |number: usize| {
        let registry = Registry::from(cluster.client_of(number % 3).await);
        register(&registry, &URL.replace("=stock", &format!("=app{number}"))).await
    };
    let _providers = try_join_all((0..8).map(start)).await.unwrap();

    client.sync().await.unwrap();
    let mapping = String::from_utf8(client.get(MAPPING).await.unwrap().0.into()).unwrap();
    let mut names: Vec<_> = mapping.split(',').map(str::trim).collect();
    names.sort();
    assert_eq!(names, ["app0", "app1", "app2", "app3", "app4", "app5", "app6", "app7", "java"]);
}

#[tokio::test]
async fn leaving_succeeds_whatever_is_gone_already() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let client = registry.client();
    for deleted in [&[0][..], &[1], &[0, 1], &[1, 2]] {
        for is_awaited in [true, false] {
            let provider = register(&registry, URL).await.unwrap();
            let paths = [nodes(client).await, vec![INSTANCES.into()]].concat();
            try_join_all(deleted.iter().map(|index| client.delete(&paths[*index]).into_future())).await.unwrap();
            if is_awaited {
                provider.unregister().await.unwrap();
                assert_eq!(nodes(client).await, [""; 0], "{deleted:?}");
            } else {
                drop(provider);
                until_nodes(client, 0).await;
            }
        }
    }
}

#[tokio::test]
async fn a_successor_takes_over_both_nodes() {
    let cluster = Cluster::start(1).await;
    let (old, new) = (cluster.registry().await, cluster.registry().await);
    let predecessor = register(&old, URL).await.unwrap();
    let _successor = register(&new, URL).await.unwrap();
    predecessor.unregister().await.unwrap();

    let [node, instance] = nodes(new.client()).await.try_into().unwrap();
    for path in [node, instance] {
        assert_eq!(stat(new.client(), &path).await.ephemeral_owner, Some(session_of(new.client()).await));
    }
}

#[tokio::test]
async fn a_health_check_lists_and_withdraws_both_nodes() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let is_well = Arc::new(AtomicBool::new(true));
    let observed = is_well.clone();
    let check = HealthCheck::new(move || std::future::ready(observed.load(Relaxed).then_some(()).ok_or("ill")));
    let check = check.interval(Duration::from_millis(10));
    let _provider = registry.register_checked(URL.parse().unwrap(), check).await.unwrap();
    for (well, count) in [(true, 2), (false, 0), (true, 2)] {
        is_well.store(well, Relaxed);
        until_nodes(registry.client(), count).await;
    }
}

#[tokio::test]
async fn everything_is_written_again_after_a_wipe() {
    let mut cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _provider = register(&registry, URL).await.unwrap();
    let revisions = below(registry.client(), REVISIONS).await;

    cluster.nodes[0].wipe();
    cluster.start_all().await;
    let client = cluster.client().await;
    until_nodes(&client, 2).await;
    assert_eq!(below(&client, REVISIONS).await, revisions);
    assert_eq!(client.get(MAPPING).await.unwrap().0, "stock");
}

#[tokio::test]
async fn a_refused_part_is_named_and_nothing_is_registered() {
    let cluster = Cluster::start(1).await;
    let owner = Client::connect(cluster.config().digest("dubbo", "secret")).await.unwrap();
    let parts = [REVISIONS, MAPPING, INSTANCES];
    try_join_all(parts.map(|path| owner.create(path).parents().into_future())).await.unwrap();
    for locked in parts {
        owner.set_acl(locked, [Acl::creator(Permissions::ALL)]).await.unwrap();
        let registry = cluster.registry().await;
        let error = register(&registry, URL).await.unwrap_err();
        assert!(
            matches!(&error, Error::ApplicationLevel { error: NodeError::NoAuth, path } if path.starts_with(locked)),
            "{error}"
        );
        assert_eq!(nodes(&owner).await, [""; 0]);

        register(&registry, &format!("{URL}&register-mode=interface")).await.unwrap().unregister().await.unwrap();
        owner.set_acl(locked, [Acl::anyone(Permissions::ALL)]).await.unwrap();
        register(&registry, URL).await.unwrap().unregister().await.unwrap();
    }
}

#[tokio::test]
async fn another_root_holds_its_own_applications_and_refuses_names_that_would_clash() {
    let cluster = Cluster::start(1).await;
    let registry = Registry::connect(cluster.config().root("staging".parse().unwrap())).await.unwrap();
    let _provider = register(&registry, URL).await.unwrap();
    for directory in ["/staging/stock", "/staging/metadata/stock", "/staging/mapping"] {
        assert_eq!(below(registry.client(), directory).await.len(), 1, "{directory}");
    }
    for name in ["a/b", "a,b", "mapping", STOCK] {
        let error = register(&registry, &URL.replace("=stock", &format!("={name}"))).await.unwrap_err();
        assert!(error.to_string().starts_with(&format!("Dubbo cannot list the application {name:?}")), "{error}");
    }
}
