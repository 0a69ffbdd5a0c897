use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, stream};
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::{Category, Subscription};

use crate::clients::{Dialer, consumer};
use crate::support::{dubbo_url, until, within};
use crate::{cluster, memory};

const HOSTS: usize = 5;
const SERVICES: usize = 300;
const CONSUMERS: usize = 1000;
const SERVICES_PER_CONSUMER: usize = 3;
const ROUNDS: usize = 7;
const WARM_ROUNDS: usize = 2;

fn service(number: usize) -> String {
    format!("com.acme.Service{}", number % SERVICES)
}

#[tokio::test(flavor = "multi_thread")]
async fn hosts_restart_at_once_under_a_thousand_consumers_in_bounded_memory() {
    let (_turn, cluster) = cluster(&[]).await;
    let (dialer, client, root) = (Dialer::new(&cluster), cluster.client().await, Root::default());
    let directory = |number| client.create(root.directory(&service(number), Category::Providers)).parents();
    try_join_all((0..SERVICES).map(directory).map(IntoFuture::into_future)).await.unwrap();
    let subscribe = async |number: usize| {
        let registry = consumer(cluster.config()).await;
        let to =
            |which| registry.subscribe(service(number * SERVICES_PER_CONSUMER + which)).group("eu").version("1.0.0");
        try_join_all((0..SERVICES_PER_CONSUMER).map(to).map(IntoFuture::into_future)).await.unwrap()
    };
    let subscriptions: Vec<Subscription> = stream::iter(0..CONSUMERS).map(subscribe).buffered(50).concat().await;

    let (mut hosts, mut warm) = (Vec::new(), 0);
    for round in 0..ROUNDS {
        let numbers = round * HOSTS..(round + 1) * HOSTS;
        let start = async |number| {
            let (key, mut link) = dialer.attach(number, None).await;
            let path = |which| root.node_path(&dubbo_url(&service(which), number), Category::Providers);
            link.register(&Vec::from_iter((0..SERVICES).map(path)), &Bytes::new()).await;
            (key, link)
        };
        let expiries = join_all(Vec::drain(&mut hosts, ..).map(|(key, _)| dialer.hasten_expiry(key)));
        (_, hosts) = tokio::join!(expiries, within("the hosts", join_all(numbers.clone().map(start))));

        let expected: Vec<_> = numbers.map(|number| dubbo_url("a.B", number).address()).collect();
        let is_current = |list: &Subscription| {
            let providers = list.providers();
            providers.len() == HOSTS && providers.iter().all(|url| expected.contains(&url.address()))
        };
        for list in &subscriptions {
            until("a consumer to have the new hosts and no others", || is_current(list)).await;
        }
        if round + 1 == WARM_ROUNDS {
            warm = memory(&cluster);
        }
    }
    // The history, the journal and the log's cache are still filling up, by about 3 MiB a round.
    println!("memory {warm} MiB, then {}", memory(&cluster));
    assert!(memory(&cluster) < warm + 32, "{warm} MiB, then {}", memory(&cluster));
}
