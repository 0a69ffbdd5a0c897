use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rollcall_sdk::{Registry, ServiceUrl};

use crate::support::{Cluster, dubbo_url};
use crate::{percentile, sessions};

const SERVICES: usize = 100;
const SESSIONS: usize = 64;
const LANES: usize = SESSIONS * 16;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);

fn url(number: usize) -> ServiceUrl {
    dubbo_url(&format!("com.acme.Service{}", number % SERVICES), number)
}

/// Registers and unregisters in turn, in both of Dubbo's layouts. Each of the two is one write.
pub async fn both_levels() {
    let cluster = Cluster::start(3).await;
    let sessions = sessions(&cluster, SESSIONS).await;
    let (mut rates, mut latencies) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let started = Instant::now();
        let lanes = (0..LANES).map(|lane| {
            let (registry, url) =
                (sessions[lane % SESSIONS].clone(), url(lane).with_param("register-mode", "all").unwrap());
            tokio::spawn(async move {
                let mut latencies = Vec::new();
                while started.elapsed() < ROUND {
                    let began = Instant::now();
                    let provider = registry.register(url.clone()).await.unwrap();
                    latencies.push(began.elapsed());
                    provider.unregister().await.unwrap();
                }
                latencies
            })
        });
        let round = try_join_all(lanes).await.unwrap().concat();
        rates.push((2.0 * round.len() as f64 / started.elapsed().as_secs_f64()) as u64);
        latencies.extend(round);
    }
    assert_eq!(listed(&sessions[0]).await, 0);
    rates.sort_unstable();
    let (median, p99) = (percentile(&mut latencies, 50), percentile(&mut latencies, 99));
    let (low, middle, high) = (rates[0], rates[ROUNDS / 2], rates[ROUNDS - 1]);
    println!("  {middle} writes/s ({low} to {high}); a registration takes {median:.2?}, p99 {p99:.2?}");
}

/// Registers distinct providers, which all stay, through 64 sessions with 16 in flight.
pub async fn fill(count: usize) {
    let cluster = Cluster::start(3).await;
    let sessions = sessions(&cluster, SESSIONS).await;
    let work: Vec<Vec<_>> = (0..LANES).map(|lane| (lane..count).step_by(LANES).map(url).collect()).collect();
    let started = Instant::now();
    let lanes = work.into_iter().zip(sessions.iter().cycle().cloned()).map(|(urls, registry)| {
        tokio::spawn(async move {
            let mut providers = Vec::new();
            for url in urls {
                providers.push(registry.register(url).await.unwrap());
            }
            providers
        })
    });
    let _providers = try_join_all(lanes).await.unwrap();
    let rate = (count as f64 / started.elapsed().as_secs_f64()) as u64;
    let started = Instant::now();
    assert_eq!(listed(&sessions[0]).await, count);
    println!("  {rate} registrations/s; a new monitor has all {count} after {:.2?}", started.elapsed());
}

async fn listed(registry: &Registry) -> usize {
    registry.client().sync().await.unwrap();
    registry.monitor().await.unwrap().next().await.unwrap().added.len()
}
