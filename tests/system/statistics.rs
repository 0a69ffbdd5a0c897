//! Call statistics and consumers' lag, as the monitor's API gives them.

use std::time::Duration;

use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{self, Callee, Calls, Purpose};
use rollcall_sdk::{Acl, Call, Category, Permissions, Registry};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::http_api::column;
use crate::support::*;

const NEVER: Duration = Duration::MAX;
const SERVICE: &str = "services/com.acme.Stock";

/// A cluster, and the monitor of its first member.
async fn start(size: usize) -> (Http, Cluster) {
    let cluster = Cluster::start(size).await;
    (Http::to(&cluster.nodes[0]), cluster)
}

/// The calls and failures of the stock service, which must be the only one, once it has at least so many calls.
async fn totals(http: &Http, least: u64) -> [u64; 2] {
    eventually("the calls", async || {
        let metrics = http.get("/metrics").await.text;
        let [calls, failures] =
            ["rollcall_call_duration_seconds_count{", "rollcall_call_failures_total{"].map(|name| {
                let samples: Vec<_> = metrics.lines().filter(|line| line.starts_with(name)).collect();
                assert!(samples.iter().all(|sample| sample.contains(STOCK)), "{samples:?}");
                samples.first()?.rsplit(' ').next()?.parse().ok()
            });
        Some([calls.filter(|calls| *calls >= least)?, failures?])
    })
    .await
}

/// Waits until the consumers' lags are these, worst first, and returns the consumers.
async fn until_lags(http: &Http, expected: Value) -> Value {
    let look = async || {
        let mut service: Value = serde_json::from_str(&http.get(&format!("/api/v1/{SERVICE}")).await.text).unwrap();
        Some(service["consumers"].take()).filter(|all| all.is_array() && column(all, "lag") == expected)
    };
    eventually(&format!("the lags {expected}"), look).await
}

/// Waits until this is all that the overview says of lag.
async fn until_overview(http: &Http, expected: Option<&str>) {
    let look = async || {
        let attention = http.api("overview").await["attention"].take();
        let lagging = attention.as_array().unwrap().iter().find(|concern| concern["kind"] == "lagging");
        (lagging.and_then(|concern| concern["detail"].as_str()) == expected).then_some(())
    };
    eventually(&format!("the overview to say {expected:?}"), look).await;
}

async fn reporting(cluster: &Cluster, member: usize, interval: Duration) -> Registry {
    Registry::connect(cluster.config_for(member).statistics_interval(interval)).await.unwrap()
}

#[tokio::test]
async fn an_observer_passes_on_its_clients_calls_and_shows_those_of_the_voters() {
    let (voter, mut cluster) = start(2).await;
    let observer = cluster.grow(true, &[]).await;
    let monitors = [voter, Http::to(&cluster.nodes[observer])];
    let _provider = provide_stock(&cluster.registry().await, 1).await;
    for (member, calls) in [(0, 1), (observer, 2)] {
        let registry = reporting(&cluster, member, Duration::from_millis(50)).await;
        let stock = consume_stock(&registry).await;
        until_fresh_with(&stock, &[1]).await;
        stock.pick().unwrap().finish(false);
        for http in &monitors {
            assert_eq!(totals(http, calls).await, [calls, calls]);
        }
    }
}

#[tokio::test]
async fn calls_reported_to_any_member_show_on_another_and_outlive_the_first() {
    let (http, mut cluster) = start(3).await;
    let (often, at_close) =
        (reporting(&cluster, 1, Duration::from_millis(50)).await, reporting(&cluster, 2, NEVER).await);
    let silent = reporting(&cluster, 0, Duration::ZERO).await;
    let (called, idle) = (provide_stock(&silent, 1).await, stock_url(2).address());
    let stock = consume_stock(&often).await;
    until_fresh_with(&stock, &[1]).await;

    (0..30).for_each(|number| stock.pick_for(&Call::default().method("get")).unwrap().finish(number % 10 > 0));
    stock.pick().unwrap().finish(true);
    drop(stock.pick_for(&Call::default().method("dropped")));
    silent.meter(called.url()).record("off", true, Duration::ZERO);
    assert_eq!(totals(&http, 31).await, [31, 3]);

    let meter = at_close.meter(called.url());
    (0..15).for_each(|_| meter.record("<b>put</b>", true, Duration::from_millis(35)));
    tokio::join!(at_close.close(), silent.close());
    totals(&http, 46).await;
    cluster.nodes[2].kill();
    assert_eq!(totals(&http, 46).await, [46, 3]);

    let series = async |query: String| http.api(&format!("{SERVICE}/series?{query}")).await;
    assert_eq!(column(&http.api(SERVICE).await["methods"], "name"), json!(["<b>put</b>", "get"]));
    let put = series(format!("provider={}&method=%3Cb%3Eput%3C/b%3E", called.url().address())).await;
    let busy = put["points"].as_array().unwrap().iter().filter(|point| point["rate"] != 0.0);
    assert_eq!(busy.map(|point| [&point["rate"], &point["p50_ms"]]).collect::<Vec<_>>(), [[3.0, 35.0]]);
    assert_eq!(series(format!("provider={idle}")).await, Value::Null);
    assert_eq!(http.api("overview").await["statistics_are_partial"], false);
}

#[tokio::test]
async fn reports_that_are_malformed_or_of_foreign_services_count_for_nothing() {
    let (http, cluster) = start(1).await;
    let registry = cluster.registry().await;
    let _provider = provide_stock(&registry, 1).await;
    registry.client().create("/dubbo/secret/providers").parents().await.unwrap();
    registry.client().set_acl("/dubbo/secret/providers", [Acl::anyone(Permissions::CREATE)]).await.unwrap();

    let callee = |service: &str, method: &str| Callee {
        service: service.into(),
        reported_by: Category::Consumers,
        address: Some("a:1".into()),
        method: Some(method.into()),
    };
    let mut one = Calls::default();
    one.record(true, Duration::MAX);
    let connection = RawConnection::to(&cluster.nodes[0].port).await;
    for (good, bad) in [
        ("a", wire::frame(&(callee(STOCK, &"m".repeat(129)), one))),
        ("b", wire::frame(&(callee(STOCK, "bucket"), (0, 0, [(57, 1)])))),
        ("c", wire::frame(&(callee(STOCK, "failures"), (2, 0, [(0, 1)])))),
        ("d", wire::frame(&"nonsense")),
    ] {
        let hello = Purpose::Calls { root: Root::default(), age_ms: u32::MAX };
        let ((), mut stream) = connection.greet(hello).await.unwrap();
        let rows = ["secret", "absent", "", STOCK].map(|service| wire::frame(&(callee(service, good), one)));
        stream.send_bytes(&[rows.concat(), bad].concat()).await;
        assert_eq!(stream.frames_until_end().await, 0);
    }
    assert_eq!(totals(&http, 4).await, [4, 0]);
    assert_eq!(column(&http.api(SERVICE).await["methods"], "name"), json!(["a", "b", "c", "d"]));
}

#[tokio::test]
async fn a_consumer_that_is_cut_off_shows_as_behind_and_then_as_current_again() {
    let (http, cluster) = start(3).await;
    let (routes, registry) = (Routes::to(&cluster).await, Registry::from(cluster.client_of(0).await));
    routes.only(1);
    let cut_off = Registry::connect(routes.config().session_timeout(PATIENCE)).await.unwrap();
    let (far, _near) = (consume_stock(&cut_off).await, consume_stock(&registry).await);
    until_lags(&http, json!(["current", "current"])).await;

    routes.cut();
    let changed = std::time::Instant::now();
    let _provider = provide_stock(&registry, 1).await;
    // Nobody asks the other consumer, so only its own acknowledgement keeps it out of this list.
    until_overview(&http, Some("1 consumer behind")).await;
    let behind = until_lags(&http, json!(["behind", "current"])).await[0]["behind_ms"].as_u64().unwrap();
    assert!((2000..changed.elapsed().as_millis() + 100).contains(&behind.into()), "{behind}");

    routes.only(1);
    until_fresh_with(&far, &[1]).await;
    until_overview(&http, None).await;
    until_lags(&http, json!(["current", "current"])).await;

    cluster.nodes[1].process().signal(Signal::STOP);
    until_lags(&http, json!(["unknown", "current"])).await;
}

#[tokio::test]
async fn a_zookeeper_consumer_is_told_then_behind_then_disconnected() {
    let (http, cluster) = start(3).await;
    let registry = cluster.registry().await;
    let _first = provide_stock(&registry, 1).await;
    let mut zk = ZkClient::to(&cluster.nodes[1]).await;
    zk.ok(Fields::create(STOCK_CONSUMERS, b"", 0)).await;
    zk.ok(Fields::create(&format!("{STOCK_CONSUMERS}/consumer%3A%2F%2Fjava%2F{STOCK}"), b"", 1)).await;
    until_lags(&http, json!(["unknown"])).await;
    zk.ok(Fields::children(STOCK_PROVIDERS, true)).await;
    until_lags(&http, json!(["told"])).await;

    let _second = provide_stock(&registry, 2).await;
    until_overview(&http, Some("1 consumer behind")).await;
    until_lags(&http, json!(["behind"])).await;
    zk.event().await;
    zk.ok(Fields::children(STOCK_PROVIDERS, true)).await;
    until_lags(&http, json!(["told"])).await;
    until_overview(&http, None).await;

    drop(zk);
    until_overview(&http, Some("1 consumer disconnected")).await;
    until_lags(&http, json!(["disconnected"])).await;
}
