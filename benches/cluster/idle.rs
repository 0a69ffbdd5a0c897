//! What sessions cost that do nothing but stay alive.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::{Cluster, Node, resident_mebibytes, session_of};

const DURATION: Duration = Duration::from_secs(20);

/// Of its main thread, which does all but the disk's work.
fn cpu_time(node: &Node) -> Duration {
    let figures = std::fs::read_to_string(format!("/proc/{}/schedstat", node.process().id())).unwrap();
    Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
}

pub async fn run(count: usize) {
    // Each client has a socket.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let cluster = Cluster::start(3).await;
    let connect = async |number| {
        let client = cluster.client_of(number % cluster.nodes.len()).await;
        (session_of(&client).await, client)
    };
    let clients: Vec<_> = stream::iter(0..count).map(&connect).buffer_unordered(8).collect().await;
    let before: Vec<_> = cluster.nodes.iter().map(cpu_time).collect();
    tokio::time::sleep(DURATION).await;
    for (node, before) in cluster.nodes.iter().zip(before) {
        let percent = 100.0 * (cpu_time(node) - before).div_duration_f64(DURATION);
        println!("  a member with a third of them: {percent:.1}% of a core, {} MiB", resident_mebibytes(node));
    }
    for (session, client) in &clients {
        assert_eq!(session_of(client).await, *session);
    }
}
