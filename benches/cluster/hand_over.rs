use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::percentile;
use crate::support::Cluster;

const ROUNDS: usize = 9;
const WRITING: Duration = Duration::from_millis(500);

/// The longest stall of a writer on a follower, when the leader is told to stop.
pub async fn run() {
    let mut cluster = Cluster::start(3).await;
    cluster.client().await.create("/counter").await.unwrap();
    let (mut stalls, mut writes) = (Vec::new(), 0);
    for round in 0..ROUNDS {
        let leader = cluster.leader().await;
        let writer = cluster.client_of(cluster.others(leader)[round % 2]).await;
        let mut longest = Duration::ZERO;
        for is_after in [false, true] {
            if is_after {
                cluster.nodes[leader].process().signal(Signal::TERM);
            }
            let started = Instant::now();
            while started.elapsed() < WRITING {
                let began = Instant::now();
                writes += 1;
                assert_eq!(writer.set("/counter", "").await.unwrap().version, writes);
                longest = longest.max(began.elapsed());
            }
        }
        stalls.push(longest);
        cluster.nodes[leader].kill();
        cluster.start_all().await;
    }
    println!("  writes stall {:.0?} (worst {:.0?})", percentile(&mut stalls, 50), percentile(&mut stalls, 100));
}
