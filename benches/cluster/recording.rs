//! What counting a call costs.

use std::time::{Duration, Instant};

use rollcall_sdk::Call;

use crate::support::{Cluster, consume_stock, provide_stock};

const CALLS: u32 = 1_000_000;

pub async fn run() {
    let cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    let provider = provide_stock(&registry, 1).await;
    let (meter, stock) = (registry.meter(provider.url()), consume_stock(&registry).await);
    let call = Call::default().method("get");
    for threads in [1, std::thread::available_parallelism().unwrap().get()] {
        let served = time(threads, |number| meter.record("get", true, Duration::from_micros(number.into())));
        let made = time(threads, |_| stock.pick_for(&call).unwrap().finish(true));
        println!("  on {threads} threads: {served:.0?} to record a served call, {made:.0?} to pick and finish");
    }
}

fn time(threads: usize, call: impl Fn(u32) + Sync) -> Duration {
    let started = Instant::now();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(|| (0..CALLS).for_each(&call)))));
    started.elapsed() / CALLS
}
