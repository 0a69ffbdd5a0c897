use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::sync::mpsc;

use crate::support::{Cluster, dubbo_url};
use crate::{percentile, sessions};

const SERVICE: &str = "com.acme.Stock";
const CONSUMERS: usize = 1000;
const ROUNDS: usize = 60;
/// Lets acknowledgements drain, so that each round starts from rest.
const PAUSE: Duration = Duration::from_millis(100);

/// Replaces one provider, and times from before its writes until the last consumer has seen both. Then drains some.
pub async fn run(list_length: usize) {
    let cluster = Cluster::start(3).await;
    let registry = cluster.registry().await;
    let mut providers =
        try_join_all((0..list_length).map(|number| registry.register(dubbo_url(SERVICE, number)))).await.unwrap();

    let (told, mut all_told) = mpsc::unbounded_channel();
    let mut subscriptions = Vec::new();
    let consumers = sessions(&cluster, CONSUMERS).await;
    let started = Instant::now();
    for consumer in consumers {
        let subscription = consumer.subscribe(SERVICE).group("eu").version("1.0.0").await.unwrap();
        let (mut changes, told) = (subscription.changes(), told.clone());
        assert_eq!(changes.next().await.unwrap().added.len(), list_length);
        subscriptions.push(subscription);
        tokio::spawn(async move {
            let mut seen = 0;
            while let Some(update) = changes.next().await {
                seen += update.added.len() + update.removed.len();
                if seen == 2 {
                    seen = 0;
                    told.send(()).unwrap();
                }
            }
        });
    }
    let subscribing = started.elapsed() / CONSUMERS as u32;

    let mut times = Vec::new();
    for round in 0..ROUNDS {
        tokio::time::sleep(PAUSE).await;
        let (leaving, arriving) = (providers.swap_remove(round % list_length), dubbo_url(SERVICE, list_length + round));
        let started = Instant::now();
        let (left, arrived) = tokio::join!(leaving.unregister(), registry.register(arriving));
        for _ in 0..CONSUMERS {
            all_told.recv().await.unwrap();
        }
        times.push(started.elapsed());
        left.unwrap();
        providers.push(arrived.unwrap());
    }
    let newest = providers.last().unwrap().url();
    for list in subscriptions.iter().map(|subscription| subscription.providers()) {
        assert!(list.len() == list_length && list.iter().any(|url| url == newest));
    }
    let mut drains = Vec::new();
    for provider in providers.into_iter().take(9) {
        tokio::time::sleep(PAUSE).await;
        let started = Instant::now();
        assert_eq!(provider.drain(Duration::from_secs(30)).await.unwrap().confirmed, CONSUMERS);
        drains.push(started.elapsed());
    }
    println!("  a drain is confirmed by all after {:.1?}", percentile(&mut drains, 50));
    let (median, worst) = (percentile(&mut times, 50), percentile(&mut times, 100));
    println!(
        "  {CONSUMERS} consumers know after {median:.1?} (worst {worst:.1?}); subscribing takes {subscribing:.2?}"
    );
}
