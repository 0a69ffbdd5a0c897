//! Call statistics and consumers' lag, as a member that runs inside the test sees them.

use std::sync::Arc;
use std::time::Duration;

use rollcall::settings::Settings;
use rollcall::{Backend, FigureKey, Lag, Server, Span, Totals};
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{self, Callee, Calls, Purpose};
use rollcall_sdk::{Acl, Call, Category, Permissions, Registry};
use rustix::process::Signal;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

const NEVER: Duration = Duration::MAX;

/// The first member of a cluster. The others are processes.
struct Inside {
    backend: Arc<Backend>,
    _running: AbortOnDropHandle<Result<(), rollcall::ServerError>>,
}

impl Inside {
    async fn start(size: usize) -> (Inside, Cluster) {
        let mut cluster = Cluster::plan(size, &["--http-listen=127.0.0.1:0"]);
        let zookeeper = format!("--zk-listen={}", cluster.nodes[0].zk_port.address());
        let command = cluster.nodes[0].command();
        let arguments = command.get_args().skip(1).map(Into::into).chain([zookeeper.into()]);
        let server = Server::bind(Settings::load(arguments).unwrap()).await.unwrap();
        let backend = server.backend().upgrade().unwrap();
        let _running = AbortOnDropHandle::new(tokio::spawn(server.run(std::future::pending())));
        cluster.nodes[1..].iter_mut().for_each(|node| _ = node.start());
        for index in 0..size {
            eventually("a member to serve", async || cluster.report(index).await.filter(|report| report.serving)).await;
        }
        (Inside { backend, _running }, cluster)
    }

    fn methods(&self, provider: Option<&str>) -> Vec<String> {
        self.backend.registry.methods(&Root::default(), STOCK, provider)
    }

    /// Once the stock service, which must be the only one, has at least so many calls.
    async fn totals(&self, calls: u64) -> Totals {
        let is_enough = |all: &Vec<(Root, String, Totals)>| all.iter().any(|(.., totals)| totals.calls >= calls);
        let all = eventually("the calls", async || Some(self.backend.registry.totals()).filter(is_enough)).await;
        let [(_, service, totals)] = all.try_into().unwrap();
        assert_eq!(service, STOCK);
        totals
    }

    async fn lags(&self, service: Option<&str>) -> Vec<Lag> {
        let lags = self.backend.registry.lag(self.backend.member.get().unwrap(), &Root::default(), service).await;
        assert!(lags.iter().all(|(node, _)| node.parent() == Some(STOCK_CONSUMERS)), "{lags:?}");
        lags.into_iter().map(|(_, lag)| lag).collect()
    }

    async fn until_lags(&self, service: Option<&str>, are_right: impl Fn(&[Lag]) -> bool) {
        eventually("the lags", async || are_right(&self.lags(service).await).then_some(())).await;
    }
}

async fn reporting(cluster: &Cluster, member: usize, interval: Duration) -> Registry {
    Registry::connect(cluster.config_for(member).statistics_interval(interval)).await.unwrap()
}

fn is_long_behind(lag: &Lag) -> bool {
    matches!(lag, Lag::Behind(time) if *time > Duration::from_secs(2))
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_reported_to_any_member_show_on_another_and_outlive_the_first() {
    let (inside, mut cluster) = Inside::start(3).await;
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
    assert_eq!(inside.totals(31).await.failures, 3);

    let meter = at_close.meter(called.url());
    (0..15).for_each(|_| meter.record("<b>put</b>", true, Duration::from_millis(35)));
    tokio::join!(at_close.close(), silent.close());
    let totals = inside.totals(46).await;
    cluster.nodes[2].kill();
    assert_eq!((totals.calls, totals.failures), (46, 3));

    let (registry, root, address) = (&inside.backend.registry, Root::default(), called.url().address());
    assert_eq!([inside.methods(None), inside.methods(Some(&address))], [["<b>put</b>", "get"]; 2]);
    let put = FigureKey::ProviderMethod(address, "<b>put</b>".into());
    let points = registry.series(&root, STOCK, &put, Span::Minutes).unwrap().points;
    let busy: Vec<_> = points.iter().filter(|point| point.rate > 0.0).map(|point| (point.rate, point.p50_ms)).collect();
    assert_eq!(busy, [(3.0, Some(35.0))]);
    assert_eq!(registry.figures(&root, STOCK, &FigureKey::Provider(idle)), None);
    assert!(!registry.statistics_are_partial());
}

#[tokio::test(flavor = "multi_thread")]
async fn reports_that_are_malformed_or_of_foreign_services_count_for_nothing() {
    let (inside, cluster) = Inside::start(1).await;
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
    assert_eq!(inside.totals(4).await.calls, 4);
    assert_eq!(inside.methods(None), ["a", "b", "c", "d"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_that_is_cut_off_shows_as_behind_and_then_as_current_again() {
    let (inside, cluster) = Inside::start(3).await;
    let (routes, registry) = (Routes::to(&cluster).await, Registry::from(cluster.client_of(0).await));
    routes.only(1);
    let cut_off = Registry::connect(routes.config().session_timeout(PATIENCE)).await.unwrap();
    let (far, _near) = (consume_stock(&cut_off).await, consume_stock(&registry).await);
    inside.until_lags(Some(STOCK), |lags| lags == [Lag::Current; 2]).await;

    routes.cut();
    let changed = std::time::Instant::now();
    let _provider = provide_stock(&registry, 1).await;
    // Nobody asks the other consumer, so only its own acknowledgement keeps it out of this list.
    inside.until_lags(None, |lags| matches!(lags, [lag] if is_long_behind(lag))).await;
    let is_timed =
        |lag: &Lag| matches!(lag, Lag::Behind(time) if *time < changed.elapsed() + Duration::from_millis(100));
    inside.until_lags(Some(STOCK), |lags| lags.contains(&Lag::Current) && lags.iter().any(is_timed)).await;

    routes.only(1);
    until_fresh_with(&far, &[1]).await;
    inside.until_lags(None, <[Lag]>::is_empty).await;
    inside.until_lags(Some(STOCK), |lags| lags == [Lag::Current; 2]).await;

    cluster.nodes[1].process().signal(Signal::STOP);
    inside.until_lags(Some(STOCK), |lags| lags.contains(&Lag::Current) && lags.contains(&Lag::Unknown)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_zookeeper_consumer_is_told_then_behind_then_disconnected() {
    let (inside, cluster) = Inside::start(3).await;
    let registry = cluster.registry().await;
    let _first = provide_stock(&registry, 1).await;
    let mut zk = ZkClient::to(&cluster.nodes[1]).await;
    zk.ok(Fields::create(STOCK_CONSUMERS, b"", 0)).await;
    zk.ok(Fields::create(&format!("{STOCK_CONSUMERS}/consumer%3A%2F%2Fjava%2F{STOCK}"), b"", 1)).await;
    inside.until_lags(Some(STOCK), |lags| lags == [Lag::Unknown]).await;
    zk.ok(Fields::children(STOCK_PROVIDERS, true)).await;
    inside.until_lags(Some(STOCK), |lags| lags == [Lag::Told]).await;

    let _second = provide_stock(&registry, 2).await;
    for service in [None, Some(STOCK)] {
        inside.until_lags(service, |lags| matches!(lags, [lag] if is_long_behind(lag))).await;
    }
    zk.event().await;
    zk.ok(Fields::children(STOCK_PROVIDERS, true)).await;
    inside.until_lags(Some(STOCK), |lags| lags == [Lag::Told]).await;
    assert_eq!(inside.lags(None).await, []);

    drop(zk);
    for service in [None, Some(STOCK)] {
        inside.until_lags(service, |lags| lags == [Lag::Disconnected]).await;
    }
}
