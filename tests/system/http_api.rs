//! The monitor's API.

use futures_util::future::join_all;
use rollcall_sdk::{Acl, Permissions, Registry};
use serde_json::{Value, json};

use crate::cli::{HOSTILE, assert_harmless, plant};
use crate::support::*;

const FIRST: &str = "/api/v1/services/com.acme.Stock/providers/10.0.0.1:20880";

/// One field of each object in a list.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[tokio::test]
async fn services_are_found_by_name_application_and_address_on_any_member() {
    let cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    let _providers = join_all([10, 2, 1].map(|number| provide_stock(&registry, number))).await;
    let _other = registry.provider("shop/Cart", "10.1.0.1:80").application("Basket").await.unwrap();
    let _list = registry.subscribe(STOCK).group("eu").version("1.0.0").application("Basket").await.unwrap();
    for (index, node) in cluster.nodes.iter().enumerate() {
        cluster.client_of(index).await.sync().await.unwrap();
        assert_eq!(column(&Http::to(node).api("services").await, "providers"), json!([3, 1]));
    }
    let http = Http::to(&cluster.nodes[0]);
    for (search, expected) in [
        ("q=ACME", json!([STOCK])),
        ("q=basket", json!([STOCK, "shop/Cart"])),
        ("q=basket+10.1.0", json!(["shop/Cart"])),
        ("offset=1&limit=5", json!(["shop/Cart"])),
        ("root=other", json!([])),
    ] {
        assert_eq!(column(&http.api(&format!("services?{search}")).await, "service"), expected, "{search}");
    }
    assert_eq!(http.get("/api/v1/services?limit=1").await.headers["x-total-count"], "2");

    let service = http.api("services/com.acme.Stock?offset=1").await;
    assert_eq!(column(&service["providers"], "address"), json!(["10.0.0.2:20880", "10.0.0.10:20880"]));
    assert_eq!(column(&service["providers"], "calls"), json!([null, null]), "not reported is not zero");
    assert_eq!((column(&service["consumers"], "lag"), &service["providers_total"]), (json!(["current"]), &json!(3)));
    assert_eq!(http.api("services/shop%2FCart").await["summary"]["applications"], json!(["Basket"]));
    let dependency = json!({"consumer": "Basket", "provider": "stock", "services": [STOCK], "services_total": 1});
    assert_eq!(http.api("graph?application=stock").await["dependencies"], json!([dependency]));
    let members = http.api("cluster").await["members"].take();
    assert!(
        column(&members, "report").as_array().unwrap().iter().all(|report| report["free_bytes"].as_u64() > Some(0))
    );
    for (route, status) in [
        ("services/absent", 404),
        ("services/*", 400),
        ("services?limit=x", 400),
        ("services?root=a/b", 400),
        ("no", 404),
    ] {
        let reply = http.get(&format!("/api/v1/{route}")).await;
        assert!(reply.status == status && reply.text.starts_with("{\"error\":"), "{route}: {}", reply.text);
    }
}

#[tokio::test]
async fn the_overview_names_each_kind_of_trouble_worst_first() {
    let cluster = Cluster::start_brief(1).await;
    let (routes, registry, http) = (Routes::to(&cluster).await, cluster.registry().await, Http::to(&cluster.nodes[0]));
    let _healthy = (provide_stock(&registry, 1).await, consume_stock(&registry).await);
    assert_eq!(http.api("overview").await["attention"], json!([]));

    let _orphan = registry.subscribe("absent").await.unwrap();
    let doomed = Registry::from(routes.brief_client().await);
    let _cut_off = join_all((1..4).map(|number| doomed.register(dubbo_url("outage", number)))).await;
    let long = |number| dubbo_url("large", number).with_param("padding", "x".repeat(100_000)).unwrap();
    let _large = join_all((0..9).map(|number| registry.register(long(number)))).await;
    registry.client().create("/dubbo/broken/providers/garbage").parents().await.unwrap();
    for _ in 0..3 {
        registry.register(dubbo_url("flapping", 1)).await.unwrap().unregister().await.unwrap();
    }
    plant(registry.client(), "tri://10.0.0.9:1/leftover?dynamic=false").await;
    let frozen = Registry::connect(routes.config().session_timeout(PATIENCE)).await.unwrap();
    let _behind = consume_stock(&frozen).await;
    routes.cut();
    let _news = provide_stock(&registry, 2).await;

    let expected = json!(["no_provider", "mass_expiry", "large_list", "broken", "flapping", "lagging", "persistent"]);
    let attention = eventually("every kind", async || {
        Some(http.api("overview").await["attention"].take()).filter(|attention| column(attention, "kind") == expected)
    });
    let attention = attention.await;
    assert_eq!(
        column(&attention, "service"),
        json!(["absent", "outage", "large", "broken", "flapping", STOCK, "leftover"])
    );
    assert_eq!(attention[1]["detail"], "3 of 3 providers expired together");
}

#[tokio::test]
async fn actions_take_effect_and_reach_the_event_stream_which_resumes_on_another_member() {
    let mut cluster = Cluster::start(3).await;
    let (registry, http) = (Registry::from(cluster.client_of(0).await), Http::to(&cluster.nodes[0]));
    let _providers = (provide_stock(&registry, 1).await, provide_stock(&registry, 2).await);
    let (list, mut events) = (consume_stock(&registry).await, http.events().await);
    assert_eq!(events.next("status").await.unwrap()["stale"], false);

    assert_eq!(http.post(&format!("{FIRST}/disable"), "").await.text, "{\"changed\":true}\n");
    until_fresh_with(&list, &[2]).await;
    let disabled = events.next("history").await.unwrap();
    assert_eq!([&disabled["event"], &disabled["by"], &disabled["client"]], ["disabled", "monitor", "127.0.0.1"]);
    for (action, body, status) in [
        ("weight", r#"{"weight":7}"#, 200),
        ("weight", "{}", 422),
        ("weight", r#"{"weight":4000000000}"#, 400),
        ("enable", "", 200),
    ] {
        assert_eq!(http.post(&format!("{FIRST}/{action}"), body).await.status, status, "{action} {body}");
    }
    let service = http.api("services/com.acme.Stock").await;
    assert_eq!(
        (column(&service["providers"], "weight"), service["rules"].as_array().unwrap().len()),
        (json!([7, 100]), 1)
    );
    let drained = http.post(&format!("{FIRST}/drain"), "").await.text;
    assert_eq!(drained, "{\"confirmed\":1,\"unconfirmed\":[],\"stragglers\":[]}\n");
    assert_eq!(http.post(&format!("{FIRST}9/disable"), "").await.status, 400);
    assert_eq!(http.post(&format!("{FIRST}/disable"), "").await.status, 404);
    assert_eq!(http.post("/api/v1/expiry", r#"{"pause_ms":60000}"#).await.status, 200);
    assert!(http.api("status").await["expiry_paused_until_ms"].is_number());

    let mut resumed = Http::to(&cluster.nodes[1]).with("last-event-id", &disabled["number"].to_string()).events().await;
    for expected in ["weight set to 7", "enabled", "left", "expiry paused for 60 s"] {
        assert_eq!(resumed.next("history").await.unwrap()["event"], expected);
    }
    let page = http.api(&format!("history?kind=provider&address=10.0.0.1&before={}&limit=5", disabled["number"])).await;
    assert_eq!(column(&page, "event"), json!(["arrived"]));
    cluster.nodes[1..].iter_mut().for_each(Node::kill);
    while events.next("status").await.unwrap()["stale"] == false {}
    assert_eq!(http.post("/api/v1/expiry", r#"{"pause_ms":0}"#).await.status, 503);
}

#[tokio::test]
async fn secrets_are_masked_and_text_stays_text_on_every_route() {
    let cluster = Cluster::start(1).await;
    let (client, http) = (cluster.client().await, Http::to(&cluster.nodes[0]));
    plant(&client, &format!("{HOSTILE}&metrics.port=9")).await;
    plant(&client, "tri://ops:hunter2@10.0.0.1:1/a?token=hunter2").await;
    client
        .create("/dubbo/a/configurators/override%3A%2F%2Fops%3Ahunter2%400.0.0.0%2Fa%3Ftoken%3Dhunter2")
        .parents()
        .await
        .unwrap();
    plant(&client, "tri://h:1/a.Token?backup=zk://ops:hunter2@zk:1&export=tri%3A%2F%2Fh%3Ftoken%3Dhunter2").await;
    client.create("/dubbo/config/dubbo/a.Token::.condition-router").data("[").parents().await.unwrap();
    let service = http.api("services/a.Token").await;
    assert_harmless(&service.to_string());
    assert!(service["faults"][0].as_str().unwrap().contains("a.Token::.condition-router is broken: "));
    let rule = client.create("/dubbo/config/dubbo/a::.configurators").parents();
    rule.data("configs: [{parameters: {token: hunter2}}").await.unwrap();
    client.create("/settings").data("registry=zookeeper://ops:hunter2@h:1\npassword=hunter2").await.unwrap();

    let directory = http.api("tree?path=/dubbo/a/providers").await;
    assert_eq!(directory["children"][0]["name"], "tri://ops:***@10.0.0.1:1/a?token=***");
    let encoded = |path: &Value| rollcall_sdk::dubbo::encode_service(path.as_str().unwrap());
    let node = format!("tree?path={}", encoded(&directory["children"][0]["path"]));
    assert_eq!(http.api(&node).await["trail"][3], directory["children"][0]);
    assert_eq!(http.api("tree?path=/dubbo/a/providers&q=hunter").await["children_total"], 0);
    assert_eq!(http.api("services/a?q=hunter").await["providers_total"], 0);
    let hostile = format!("services/{}", encoded(&http.api("services?q=evil").await[0]["service"]));
    let trees = ["/settings", "/dubbo/a/providers", "/dubbo/a/configurators", "/dubbo/config/dubbo/a::.configurators"];
    let routes = ["overview", "services", "services/a", &hostile, "graph", "history", "prometheus/targets", &node]
        .map(String::from);
    let routes =
        routes.into_iter().chain(trees.map(|path| format!("tree?path={path}"))).map(|route| format!("/api/v1/{route}"));
    for route in routes.chain(["/metrics".into()]) {
        let reply = http.get(&route).await;
        assert_eq!(reply.status, 200, "{route}");
        assert_harmless(&reply.text);
    }
    assert_harmless(&cluster.nodes[0].process().stderr());
}

#[tokio::test]
async fn acls_hold() {
    let cluster = Cluster::start(1).await;
    let (registry, http) = (cluster.registry().await, Http::to(&cluster.nodes[0]));
    let _provider = provide_stock(&registry, 1).await;
    assert_eq!(http.api("overview").await["providers"], 1);
    registry.client().set_acl(STOCK_PROVIDERS, [Acl::anyone(Permissions::CREATE)]).await.unwrap();
    let overview = http.api("overview").await;
    assert_eq!([&overview["providers"], &overview["hidden_services"]], [0, 1]);
    assert_eq!([http.api("services").await, http.api("history").await], [json!([]), json!([])]);
    for route in
        ["services/com.acme.Stock", "services/com.acme.Stock/series", "tree?path=/dubbo/com.acme.Stock/providers"]
    {
        assert_eq!(http.get(&format!("/api/v1/{route}")).await.status, 403, "{route}");
    }
    assert!(!http.get("/metrics").await.text.contains(STOCK));
    assert_eq!(http.post(&format!("{FIRST}/drain"), "").await.status, 403);
}

#[tokio::test]
async fn prometheus_gets_each_process_once_and_every_root_in_the_metrics() {
    let cluster = Cluster::start(1).await;
    let (registry, http) = (cluster.registry().await, Http::to(&cluster.nodes[0]));
    let provide =
        |service| registry.provider(service, "[fd00::7]:80").application("shop").param("metrics.port", "9090");
    let staging = Registry::connect(cluster.config().root("staging".parse().unwrap())).await.unwrap();
    let _providers =
        (provide("a").await, provide("b").await, provide_stock(&registry, 1).await, provide_stock(&staging, 1).await);
    let labels = json!({"__metrics_path__": "/metrics", "__meta_rollcall_application": "shop",
        "__meta_rollcall_root": "/dubbo", "__meta_rollcall_services": ",a,b,"});
    assert_eq!(http.api("prometheus/targets").await, json!([{"targets": ["[fd00::7]:9090"], "labels": labels}]));
    let metrics = http.get("/metrics").await.text;
    for line in ["rollcall_leader 1", "rollcall_providers{root=\"/staging\",service=\"com.acme.Stock\"} 1"] {
        assert!(metrics.lines().any(|other| other == line), "{metrics}");
    }
    assert_eq!(http.api("status").await["roots"], json!(["/dubbo", "/staging"]));
}

#[tokio::test]
async fn the_openapi_document_defines_every_schema_that_it_refers_to() {
    let cluster = Cluster::start(1).await;
    let document = Http::to(&cluster.nodes[0]).api("openapi.json").await;
    assert!(document["paths"]["/api/v1/services/{name}"]["get"].is_object());
    let text = document.to_string();
    let references: Vec<_> = text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 20);
    references.iter().for_each(|reference| assert!(document.pointer(reference).is_some(), "{reference}"));
}
