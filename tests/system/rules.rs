//! Subscriptions obey Dubbo's rules, and operators write them.

use std::collections::BTreeSet;

use rollcall::security::Role;
use rollcall_sdk::{
    Acl, Call, Cause, Error, Happening, HistoryQuery, Measure, OrderError, Permissions, Registry, ServiceUrl,
    Subscription,
};

use crate::cli::{client, output};
use crate::support::*;

const CONDITIONS: &str = "com.acme.Stock:1.0.0:eu.condition-router";
const FIRST: &str = "10.0.0.1:20880";

fn rule_path(name: &str) -> String {
    format!("/dubbo/config/dubbo/{name}")
}

async fn write_rule(registry: &Registry, name: &str, text: &'static str) {
    registry.client().create(rule_path(name)).data(text).parents().replace().await.unwrap();
}

/// The last numbers of the hosts that calls go to.
fn reached(list: &Subscription, call: &Call) -> String {
    let hosts: BTreeSet<_> = (0..200).filter_map(|_| Some(list.pick_for(call)?.host().to_owned())).collect();
    hosts.iter().map(|host| &host["10.0.0.".len()..]).collect()
}

fn weights(list: &Subscription) -> Vec<(String, u32)> {
    let sorted: BTreeSet<_> = list.providers().iter().map(|url| (url.address(), url.weight())).collect();
    sorted.into_iter().collect()
}

#[tokio::test]
async fn disable_and_weight_outlast_failover_and_restarts_and_leave_other_rules_alone() {
    let mut cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    let (first, _second, _third) =
        tokio::join!(provide_stock(&registry, 1), provide_stock(&registry, 2), provide_stock(&registry, 3));
    write_rule(&registry, CONDITIONS, "force: true\nconditions: ['=> host != 10.0.0.3']").await;
    let list = consume_stock(&cluster.registry().await).await;
    let wildcard = registry.subscribe(STOCK).group("*").version("*").await.unwrap();
    assert!(lists(&list, &[1, 2]), "the first list obeys already");
    let mut changes = later_changes(&list).await;

    let order = async |cluster: &Cluster, words: &str| output(client(cluster, words)).await;
    assert_eq!(
        order(&cluster, "disable com.acme.Stock 10.0.0.1:20880").await,
        format!("{FIRST} of {STOCK} is now disabled\n")
    );
    assert_eq!(next_removals(&mut changes).await, [(stock_url(1), Cause::Rule)]);
    until_fresh_with(&wildcard, &[2]).await;
    assert!(registry.client().exists(rule_path("com.acme.Stock:*:*.condition-router")).await.unwrap().is_some());
    assert!(order(&cluster, "disable com.acme.Stock 10.0.0.1:20880").await.contains("was already"));
    order(&cluster, "weight com.acme.Stock 10.0.0.2:20880 7").await;
    let table = order(&cluster, "providers com.acme.Stock").await;
    let states: Vec<_> =
        table.lines().skip(1).map(|line| line.split_whitespace().skip(5).collect::<String>()).collect();
    assert_eq!(states, ["100disabled", "7enabled", "100disabled"]);

    let leader = cluster.leader().await;
    cluster.nodes[leader].kill();
    first.unregister().await.unwrap();
    let _restarted = registry.register(stock_url(1).with_param("pid", "2").unwrap()).await.unwrap();
    let late = consume_stock(&registry).await;
    assert_eq!(weights(&late), [("10.0.0.2:20880".into(), 7)]);

    order(&cluster, "enable com.acme.Stock 10.0.0.1:20880").await;
    order(&cluster, "weight com.acme.Stock 10.0.0.2:20880 reset").await;
    until("the first rule alone", || weights(&list) == [(FIRST.into(), 100), ("10.0.0.2:20880".into(), 100)]).await;
    registry.client().sync().await.unwrap();
    assert_eq!(registry.client().children("/dubbo/config/dubbo").await.unwrap().0, [CONDITIONS]);
}

#[tokio::test]
async fn disable_joins_a_rule_that_is_not_forced_and_does_not_make_it_stricter() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _providers = tokio::join!(provide_stock(&registry, 1), provide_stock(&registry, 2));
    write_rule(&registry, CONDITIONS, "conditions: ['=> zone = nowhere']").await;
    assert!(registry.disable(STOCK, FIRST).await.unwrap());
    assert!(lists(&consume_stock(&registry).await, &[2]));
    assert!(output(client(&cluster, "providers com.acme.Stock")).await.contains("disabled"));
    let refusal = registry.disable(STOCK, "10.0.0.2:20880").await.unwrap_err();
    assert!(refusal.to_string().contains("the last provider can be disabled only with `force: true`"), "{refusal}");
}

#[tokio::test]
async fn rules_lapse_only_once_their_address_has_been_gone() {
    let cluster = Cluster::start_with(3, &["--rule-lapse-time=1s"]).await;
    let registry = cluster.registry().await;
    let (first, _second) = tokio::join!(provide_stock(&registry, 1), provide_stock(&registry, 2));
    for address in ["10.0.0.2:20880", FIRST] {
        assert!(
            registry.disable(STOCK, address).await.unwrap()
                && registry.set_weight(STOCK, address, Some(1)).await.unwrap()
        );
    }
    first.unregister().await.unwrap();
    let history = async || registry.history(HistoryQuery::default()).await.unwrap();
    let lapse = Happening::Governed(Measure::Lapse);
    let events = eventually("a lapse", async || {
        Some(history().await).filter(|events| events.last().unwrap().happening == lapse)
    })
    .await;
    let [.., left, lapsed] = &events[..] else { panic!("{events:?}") };
    assert!(
        lapsed.time.duration_since(left.time).unwrap().as_millis() >= 900
            && lapsed.subject.address == left.subject.address
    );
    let _newcomer = provide_stock(&registry, 1).await;
    assert_eq!(weights(&consume_stock(&registry).await), [(FIRST.into(), 100)]);
}

#[tokio::test]
async fn a_provider_that_keeps_crashing_keeps_its_rule_and_a_lapse_spares_the_rules_of_others() {
    let cluster = Cluster::start_with(1, &["--rule-lapse-time=1s"]).await;
    let registry = cluster.registry().await;
    let first = provide_stock(&registry, 1).await;
    registry.set_weight(STOCK, FIRST, Some(1)).await.unwrap();
    write_rule(&registry, CONDITIONS, "force: true\nconditions: ['=> address != 10.0.0.1:20880']").await;
    first.unregister().await.unwrap();
    // Each visit is one transaction, so that no look at the tree can find it.
    for _ in 0..8 {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        let client = registry.client();
        client.multi().then(client.create(stock_node(1))).then(client.delete(stock_node(1))).await.unwrap();
    }
    let lapse = Happening::Governed(Measure::Lapse);
    let up_to_lapse = eventually("a lapse", async || {
        let events = registry.history(HistoryQuery::default()).await.unwrap();
        Some(events[..=events.iter().position(|event| event.happening == lapse)?].to_vec())
    })
    .await;
    let [.., left, lapsed] = &up_to_lapse[..] else { panic!("{up_to_lapse:?}") };
    assert!(lapsed.time.duration_since(left.time).unwrap().as_millis() >= 900, "{up_to_lapse:?}");
    assert_eq!(registry.client().children("/dubbo/config/dubbo").await.unwrap().0, [CONDITIONS]);
}

#[tokio::test]
async fn two_urls_that_a_rule_makes_equal_do_not_cancel_out_in_a_monitor() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _old = provide_stock(&registry, 1).await;
    let _new = registry.register(stock_url(1).with_param("weight", "1").unwrap()).await.unwrap();
    registry.set_weight(STOCK, FIRST, Some(7)).await.unwrap();
    let first = registry.monitor().await.unwrap().next().await.unwrap();
    assert_eq!(first.added.iter().map(|entry| entry.url.weight()).collect::<Vec<_>>(), [7]);
}

#[tokio::test]
async fn rules_of_services_and_of_applications_on_both_sides_route_each_call() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let provide = async |host: u8, application: &str| {
        registry.provider(STOCK, format!("10.0.0.{host}:1")).application(application).await.unwrap()
    };
    write_rule(&registry, "late.tag-router", "key: late\ntags: [{name: canary, addresses: ['10.0.0.4:1']}]").await;
    let _providers = [provide(1, "stock").await, provide(2, "stock").await, provide(3, "stock").await];
    let list = registry.subscribe(STOCK).application("cart").await.unwrap();
    let (plain, put, canary) = (Call::default(), Call::default().method("put"), Call::default().tag("canary"));
    let routes = async |expected: [&str; 3]| {
        until(&format!("{expected:?}"), || [&plain, &put, &canary].map(|call| reached(&list, call)) == expected).await;
    };
    routes(["123", "123", "123"]).await;
    write_rule(&registry, "stock.tag-router", "key: stock\ntags: [{name: canary, addresses: ['10.0.0.3:1']}]").await;
    routes(["12", "12", "3"]).await;
    let _late = provide(4, "late").await;
    routes(["12", "12", "34"]).await;
    write_rule(&registry, "cart.condition-router", "conditions: ['method = put => host = 10.0.0.1']").await;
    routes(["12", "1", "34"]).await;
    let legacy: ServiceUrl =
        "override://10.0.0.2:1/com.acme.Stock?category=configurators&disabled=true".parse().unwrap();
    registry.client().create(format!("/dubbo/{STOCK}/configurators/{}", legacy.node_name())).parents().await.unwrap();
    routes(["1", "1", "34"]).await;
    registry.client().delete(rule_path("stock.tag-router")).await.unwrap();
    routes(["13", "1", "4"]).await;
}

#[tokio::test]
async fn broken_rules_and_nodes_are_reported_and_skipped() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let _provider = provide_stock(&registry, 1).await;
    write_rule(&registry, CONDITIONS, "force: true\nconditions: ['=> host = nowhere'").await;
    registry.client().create(format!("{STOCK_PROVIDERS}/garbage")).await.unwrap();
    let list = consume_stock(&registry).await;
    assert!(lists(&list, &[1]) && list.faults().len() == 2, "{:?}", list.faults());

    let mut listing = Process::spawn(client(&cluster, "providers com.acme.Stock"));
    assert!(listing.exit().await.success() && listing.stdout().contains(FIRST));
    assert!(listing.stderr().contains(&format!("{CONDITIONS} is broken")) && listing.stderr().contains("no scheme"));
    for (words, complaint) in [
        ("disable com.acme.Stock 10.0.0.1:20880", "cannot be changed"),
        ("disable com.acme.Stock 10.0.0.9:20880", "has no provider at 10.0.0.9:20880"),
        ("enable com.acme.Stok 10.0.0.1:20880", "has no provider"),
        ("drain com.acme.Stock 10.0.0.9:20880", "has no provider"),
        ("disable com.acme.Stock 10.0.0.1", "HOST:PORT"),
        ("disable com.acme.Stock a=>b:1", "not a name or an IP address"),
        ("weight com.acme.Stock 10.0.0.1:20880 -1", "a whole number"),
    ] {
        let message = Process::spawn(client(&cluster, words)).failure().await;
        assert!(message.contains(complaint), "{words}: {message}");
    }
    write_rule(&registry, CONDITIONS, "force: true\nconditions: ['=> host != 10.0.0.*']").await;
    until("the mended rule", || list.providers().is_empty() && list.faults().len() == 1).await;
    assert!(matches!(registry.enable(STOCK, FIRST).await, Err(Error::Order(OrderError::StillDisabled))));
}

#[tokio::test]
async fn rules_reach_a_consumer_that_was_away_or_starts_from_its_cache() {
    let (mut cluster, cache) = (Cluster::start(1).await, tempfile::TempDir::new().unwrap());
    let (routes, registry) = (Routes::to(&cluster).await, cluster.registry().await);
    let _providers = tokio::join!(provide_stock(&registry, 1), provide_stock(&registry, 2));
    registry.disable(STOCK, FIRST).await.unwrap();
    let config = routes.config().cache_dir(cache.path());
    let away = Registry::connect(config.clone()).await.unwrap();
    let (list, mut monitor) = (consume_stock(&away).await, away.monitor().await.unwrap());
    let providers_enabled = |added: Vec<rollcall_sdk::Entry>| {
        added.iter().filter(|one| one.url.port().is_some() && one.url.is_enabled()).count()
    };
    assert_eq!(providers_enabled(monitor.next().await.unwrap().added), 1);
    until("the cache", || {
        std::fs::read_dir(cache.path()).unwrap().any(|file| file.unwrap().path().extension().is_some())
    })
    .await;
    routes.cut();
    assert!(lists(&consume_stock(&Registry::connect(config).await.unwrap()).await, &[2]));

    // The member derives its lists anew, and has no record of the rule's end.
    registry.enable(STOCK, FIRST).await.unwrap();
    cluster.nodes[0].stop().await;
    cluster.start_all().await;
    routes.only(0);
    until_fresh_with(&list, &[1, 2]).await;
    while providers_enabled(within("the monitor", monitor.next()).await.unwrap().added) == 0 {}
}

#[tokio::test]
async fn on_a_secured_server_only_operators_give_orders_and_rules_keep_their_acls() {
    let authority = Authority::new();
    let cluster = authority.cluster(1).await;
    let (registry, operator) =
        (cluster.registry().await, Registry::from(authority.client(&cluster, Role::Operator, "ops").await));
    let _providers = tokio::join!(provide_stock(&registry, 1), provide_stock(&registry, 2));
    for refused in [registry.disable(STOCK, FIRST).await, registry.pause_expiry(PATIENCE).await] {
        assert!(matches!(refused, Err(Error::Order(OrderError::NotOperator))), "{refused:?}");
    }
    let list = consume_stock(&registry).await;
    operator.disable(STOCK, FIRST).await.unwrap();
    until_fresh_with(&list, &[2]).await;
    let last = registry.history(HistoryQuery::default()).await.unwrap().pop().unwrap();
    assert!(last.happening == Happening::Governed(Measure::Disable) && last.by.unwrap().contains("CN=ops"));

    operator.client().set_acl(rule_path(CONDITIONS), [Acl::creator(Permissions::ALL)]).await.unwrap();
    until_fresh_with(&list, &[1, 2]).await;
    assert!(lists(&consume_stock(&operator).await, &[2]));
}
