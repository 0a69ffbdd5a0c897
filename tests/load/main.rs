//! Crowds of clients against three real members. The cases take turns, and assert on counts and memory, not speed.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod churn;
mod clients;
mod greed;
mod reconnection;
mod restart;
#[path = "../system/support/mod.rs"]
mod support;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Mutex, MutexGuard};

use support::{Cluster, Http, resident_mebibytes};

/// Waits until no other case runs.
async fn cluster(arguments: &[&str]) -> (MutexGuard<'static, ()>, Cluster) {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(Some(10_240)), ..limit }).unwrap();
    (turn, Cluster::start_with(3, &[&["--min-session-timeout=200ms"], arguments].concat()).await)
}

/// One of `/metrics`, from each member.
async fn gauges(cluster: &Cluster, name: &str) -> Vec<u64> {
    let (prefix, mut values) = (format!("rollcall_{name} "), Vec::new());
    for node in &cluster.nodes {
        let text = Http::to(node).get("/metrics").await.text;
        values.push(text.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap());
    }
    values
}

/// Of the largest member, in mebibytes.
fn memory(cluster: &Cluster) -> u64 {
    cluster.nodes.iter().map(resident_mebibytes).max().unwrap()
}
