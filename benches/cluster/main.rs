//! Times features on three real members on loopback: `cargo bench --bench cluster [-- NAME...]`.
//!
//! Every scenario gets a fresh cluster with default settings, and checks its results as well as timing them.
//! The comparison with ZooKeeper and etcd is `benches/peers`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod backup;
mod bulk;
mod fan_out;
mod hand_over;
mod idle;
mod import;
mod operator;
mod pauses;
mod reads;
mod recipes;
mod recording;
mod registration;
#[path = "../../tests/system/support/mod.rs"]
mod support;
mod zookeeper;

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use rollcall_sdk::Registry;
use support::Cluster;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let scenarios: [(&str, LocalBoxFuture<()>); _] = [
        ("register-both-levels", registration::both_levels().boxed_local()),
        ("register-fill", registration::fill(100_000).boxed_local()),
        ("fan-out-10", fan_out::run(10).boxed_local()),
        ("fan-out-1000", fan_out::run(1000).boxed_local()),
        ("fan-out-5000", fan_out::run(5000).boxed_local()),
        ("reads", reads::tree().boxed_local()),
        ("picks", reads::picks().boxed_local()),
        ("operator-1000", operator::run(50).boxed_local()),
        ("operator-100000", operator::run(5000).boxed_local()),
        ("large-writes", bulk::writes().boxed_local()),
        ("sequential", bulk::sequential().boxed_local()),
        ("recursive-watches", bulk::recursive_watches().boxed_local()),
        ("end-of-session-25k", pauses::end_of_session(25_000).boxed_local()),
        ("end-of-session-250k", pauses::end_of_session(250_000).boxed_local()),
        ("snapshot-100k", pauses::snapshot(100_000).boxed_local()),
        ("snapshot-1000k", pauses::snapshot(1_000_000).boxed_local()),
        ("idle-1.5k", idle::run(1500).boxed_local()),
        ("recipes", recipes::run().boxed_local()),
        ("backup", backup::run(1_000_000).boxed_local()),
        ("recording", recording::run().boxed_local()),
        ("leader-terminated", hand_over::run().boxed_local()),
        ("import", import::run().boxed_local()),
        ("idle-15k", idle::run(15_000).boxed_local()),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, scenario) in scenarios {
        if wanted.is_empty() || wanted.iter().any(|prefix| name.starts_with(prefix)) {
            println!("{name}");
            scenario.await;
        }
    }
}

/// Sessions of their own, spread evenly over the members.
async fn sessions(cluster: &Cluster, count: usize) -> Vec<Registry> {
    let mut sessions = Vec::new();
    for number in 0..count {
        let config = cluster.config_for(number % cluster.nodes.len()).session_timeout(Duration::from_secs(6));
        sessions.push(Registry::connect(config).await.unwrap());
    }
    sessions
}

fn percentile(samples: &mut [Duration], percent: usize) -> Duration {
    samples.sort_unstable();
    samples[(samples.len() - 1) * percent / 100]
}
