//! Large writes, long directories and recursive watches.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use rollcall_sdk::{EventKind, Notice};

use crate::support::Cluster;
use crate::{percentile, sessions};

const ROUNDS: usize = 9;
const IN_FLIGHT: usize = 1000;

async fn median(mut work: impl AsyncFnMut(usize)) -> Duration {
    let mut times = Vec::new();
    for round in 0..ROUNDS {
        let started = Instant::now();
        work(round).await;
        times.push(started.elapsed());
    }
    percentile(&mut times, 50)
}

pub async fn writes() {
    let cluster = Cluster::start(3).await;
    let client = cluster.client().await;
    for count in [1000, 10_000] {
        let creates = |round| {
            let directory = client.multi().then(client.create(format!("/{count}-{round}")));
            (1..count).fold(directory, |multi, number| multi.then(client.create(format!("/{count}-{round}/{number}"))))
        };
        let undone = median(async |round| assert!(creates(round).check("/absent", 0).await.is_err())).await;
        let done = median(async |round| assert_eq!(creates(round).await.unwrap().len(), count)).await;
        println!("  a multi of {count} creates: {done:.1?}; if its last step fails, {undone:.1?}");
    }
    client.create("/large").await.unwrap();
    for bytes in [100_000, 1_000_000] {
        let data: Vec<_> = (0..ROUNDS).map(|round| Bytes::from(vec![round as u8; bytes])).collect();
        let set = median(async |round| _ = client.set("/large", data[round].clone()).await.unwrap()).await;
        let get = median(async |_| assert_eq!(client.get("/large").await.unwrap().0, data[ROUNDS - 1])).await;
        println!("  a node of {bytes} bytes: {set:.1?} to set, {get:.1?} to get");
    }
}

pub async fn sequential() {
    let cluster = Cluster::start(3).await;
    let client = cluster.client().await;
    for count in [50_000, 500_000] {
        let (directory, started) = (format!("/{count}"), Instant::now());
        let create = |_| client.create(format!("{directory}/item-")).sequential().parents().into_future();
        stream::iter(0..count).map(create).buffered(IN_FLIGHT).try_for_each(async |_| Ok(())).await.unwrap();
        let rate = count as f64 / started.elapsed().as_secs_f64();
        let list = median(async |_| {
            let names = client.children(&directory).await.unwrap().0;
            assert_eq!((names.len(), names.last()), (count, Some(&format!("item-{:010}", count - 1))));
        });
        println!("  {count} sequential children: {rate:.0}/s; listing them takes {:.1?}", list.await);
    }
}

/// Each watcher has its own session, and hears of every node that is created five levels under its watch.
pub async fn recursive_watches() {
    const WATCHERS: usize = 100;
    let cluster = Cluster::start(3).await;
    let (writer, watchers) = (cluster.client().await, sessions(&cluster, WATCHERS).await);
    for count in [2000, 20_000] {
        let (top, path) = (format!("/{count}"), |number| format!("/{count}/a/b/c/d/{number}"));
        writer.create(format!("{top}/a/b/c/d")).parents().await.unwrap();
        let mut hearers = Vec::new();
        for watcher in &watchers {
            watcher.client().sync().await.unwrap();
            let (mut watch, last) = (watcher.client().watch(&top).recursive().await.unwrap(), path(count - 1));
            hearers.push(tokio::spawn(async move {
                for number in 0..count {
                    let Some(Notice::Event(event)) = watch.next().await else { panic!("an event was missed") };
                    assert_eq!((event.kind, *event.path == last), (EventKind::Created, number == count - 1));
                }
            }));
        }
        let started = Instant::now();
        let creates = stream::iter(0..count).map(|number| writer.create(path(number)).into_future());
        creates.buffered(IN_FLIGHT).try_for_each(async |_| Ok(())).await.unwrap();
        try_join_all(hearers).await.unwrap();
        let rate = (count * WATCHERS) as f64 / started.elapsed().as_secs_f64();
        println!("  {count} creates under {WATCHERS} recursive watches: {rate:.0} events/s");
    }
}
