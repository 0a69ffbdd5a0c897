//! What an operator does, in a small and a large registry.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rollcall_sdk::{HistoryQuery, Registry};

use crate::support::{Cluster, Http, dubbo_url, rollcall};
use crate::{percentile, sessions};

const PROVIDERS_PER_SERVICE: usize = 20;
const ROUNDS: usize = 9;

fn service(number: usize) -> String {
    format!("com.acme.Service{number}")
}

/// Prints the first time, which for a view is the one that reads every URL, and the median.
async fn time<T>(what: &str, mut work: impl AsyncFnMut(usize) -> T) {
    let mut times = Vec::new();
    for round in 0..ROUNDS {
        let started = Instant::now();
        work(round).await;
        times.push(started.elapsed());
    }
    let first = times[0];
    println!("  {what}: {:.1?} (first {first:.1?})", percentile(&mut times, 50));
}

/// Besides the services of 20 providers, one has a twentieth of them all.
pub async fn run(services: usize) {
    let cluster = Cluster::start(3).await;
    let (sessions, large) = (sessions(&cluster, 16).await, services * PROVIDERS_PER_SERVICE / 20);
    let name = |number: usize| if number < large { "Large".into() } else { service(number % services) };
    let register = |number: usize| sessions[number % sessions.len()].register(dubbo_url(&name(number), number));
    let _providers = try_join_all((0..services * PROVIDERS_PER_SERVICE).map(register)).await.unwrap();
    let registry = Registry::from(cluster.client_of(0).await);
    let http = Http::to(&cluster.nodes[0]);
    for route in [
        "overview",
        "services?limit=50",
        "services?q=10.0.0.7:&limit=50",
        "services",
        "services/Large?limit=50&charts=true",
        "graph",
        "history",
    ] {
        let path = format!("/api/v1/{route}");
        time(&path, async |_| assert_eq!(http.get(&path).await.status, 200)).await;
    }
    time("/metrics", async |_| assert_eq!(http.get("/metrics").await.status, 200)).await;

    let address = |number| dubbo_url("Large", number).address();
    let of_address = HistoryQuery { address: Some(address(7)), ..HistoryQuery::default() };
    time("history of one address", async |_| assert_eq!(registry.history(of_address.clone()).await.unwrap().len(), 1))
        .await;
    let list = registry.subscribe("Large").group("eu").version("1.0.0").await.unwrap();
    let mut changes = list.changes();
    changes.next().await;
    time(&format!("disable one of {large}, until a consumer knows"), async |round| {
        registry.disable("Large", &address(round)).await.unwrap();
        assert_eq!(changes.next().await.unwrap().removed.len(), 1);
    })
    .await;
    time("weight", async |round| {
        assert!(registry.set_weight("Large", &address(ROUNDS + round), Some(5)).await.unwrap())
    })
    .await;
    time("drain", async |round| {
        let report = registry.drain("Large", &address(2 * ROUNDS + round), Duration::from_secs(30)).await;
        assert_eq!(report.unwrap().confirmed, 1);
    })
    .await;
    for words in ["get /dubbo", "history", "services"] {
        time(&format!("rollcall {words}"), async |_| {
            let mut command = tokio::process::Command::from(rollcall(words.split(' ')));
            assert!(command.env("ROLLCALL_SERVERS", cluster.servers()).output().await.unwrap().status.success());
        })
        .await;
    }
}
