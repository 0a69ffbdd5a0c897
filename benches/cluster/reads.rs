use std::hint::black_box;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rollcall_sdk::{Balance, Client, Pick, Registry};

use crate::sessions;
use crate::support::{Cluster, dubbo_url};

const DURATION: Duration = Duration::from_secs(3);
const LIST: &str = "/dubbo/com.acme.Stock/providers";

pub async fn tree() {
    let cluster = Cluster::start(3).await;
    let writer = cluster.registry().await;
    let _providers =
        try_join_all((0..100).map(|number| writer.register(dubbo_url("com.acme.Stock", number)))).await.unwrap();
    writer.client().create("/setting").data(vec![7; 100]).await.unwrap();
    let sessions = sessions(&cluster, 64).await;
    let gets =
        rate(&sessions, |client| async move { assert_eq!(client.get("/setting").await.unwrap().0.len(), 100) }).await;
    let lists =
        rate(&sessions, |client| async move { assert_eq!(client.children(LIST).await.unwrap().0.len(), 100) }).await;
    println!("  {gets} gets/s; {lists} lists of 100 providers/s");
}

/// With 16 in flight on each session.
async fn rate<F: Future<Output = ()> + Send + 'static>(sessions: &[Registry], read: fn(Client) -> F) -> u64 {
    let started = Instant::now();
    let lanes = sessions.iter().cycle().take(sessions.len() * 16).cloned().map(|registry| {
        tokio::spawn(async move {
            let mut count = 0;
            while started.elapsed() < DURATION {
                read(registry.client().clone()).await;
                count += 1;
            }
            count
        })
    });
    let total: u64 = try_join_all(lanes).await.unwrap().into_iter().sum();
    (total as f64 / started.elapsed().as_secs_f64()) as u64
}

pub async fn picks() {
    let cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    for length in [10, 10_000] {
        let service = format!("com.acme.Of{length}");
        let _providers =
            try_join_all((0..length).map(|number| registry.register(dubbo_url(&service, number)))).await.unwrap();
        let subscribe =
            async |balance| registry.subscribe(&service).group("*").version("*").balance(balance).await.unwrap();
        for balance in [Balance::Random, Balance::TwoChoices, Balance::LeastActive, Balance::RoundRobin] {
            let subscription = subscribe(balance).await;
            println!("  {balance:?} among {length}: {:.0?}", time(|_| subscription.pick()));
        }
        let (subscription, started) = (subscribe(Balance::Random).await, Instant::now());
        drop(subscription.pick_by_key("first"));
        let building = started.elapsed();
        let by_key = time(|number| subscription.pick_by_key(number.to_le_bytes()));
        let mut changes = subscription.changes();
        changes.next().await;
        let _newcomer = registry.register(dubbo_url(&service, length)).await.unwrap();
        assert_eq!(changes.next().await.unwrap().added.len(), 1);
        let started = Instant::now();
        drop(subscription.pick_by_key("first").unwrap());
        let renewing = started.elapsed();
        println!(
            "  by key among {length}: {by_key:.0?}; the first takes {building:.1?}, or {renewing:.1?} after a change"
        );
    }
}

fn time(pick: impl Fn(u32) -> Option<Pick>) -> Duration {
    let (started, mut count) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_millis(200) {
        (count..count + 1000).for_each(|number| drop(black_box(pick(number).unwrap())));
        count += 1000;
    }
    started.elapsed() / count
}
