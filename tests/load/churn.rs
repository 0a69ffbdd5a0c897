use bytes::Bytes;
use futures_util::future::join_all;
use rollcall_sdk::Category;
use rollcall_sdk::dubbo::Root;

use crate::clients::{Dialer, consumer};
use crate::support::{dubbo_url, eventually, until, within};
use crate::{cluster, gauges, memory};

const PROVIDERS: usize = 50;
const ROUNDS: usize = 20;
/// By then the log's cache is full, and snapshots have been taken.
const WARM_ROUNDS: usize = 6;
/// So that the log turns over many times.
const DATA_BYTES: usize = 150_000;

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_killed_providers_leave_nothing_behind() {
    let (_turn, cluster) = cluster(&["--snapshot-after=4MiB"]).await;
    let (dialer, registry, root) = (Dialer::new(&cluster), consumer(cluster.config()).await, Root::default());
    registry.client().create(root.directory("a.B", Category::Providers)).parents().await.unwrap();
    let subscription = registry.subscribe("a.B").group("eu").version("1.0.0").await.unwrap();
    let total = async |name| gauges(&cluster, name).await.into_iter().sum::<u64>();
    let alike = async |name| Some(gauges(&cluster, name).await).filter(|all| all.iter().all(|one| *one == all[0]));
    let nodes = eventually("the members to agree", async || alike("nodes").await).await;
    let (tasks, data, mut warm) = (total("tasks").await, Bytes::from(vec![0; DATA_BYTES]), 0);

    for round in 0..ROUNDS {
        let start = async |number| {
            let (key, mut link) = dialer.attach(number, None).await;
            link.register(&[root.node_path(&dubbo_url("a.B", number), Category::Providers)], &data).await;
            link.watch(&[format!("/settings/{number}"), "/settings".into()]).await;
            (key, link)
        };
        let started = within("the providers", join_all((round * PROVIDERS..).take(PROVIDERS).map(start))).await;
        until("them to be listed", || subscription.providers().len() == PROVIDERS).await;
        assert_eq!(total("watches").await, 2 * PROVIDERS as u64);

        let keys: Vec<_> = started.into_iter().map(|(key, _)| key).collect();
        eventually("their watches to go", async || (total("watches").await == 0).then_some(())).await;
        join_all(keys.into_iter().map(|key| dialer.hasten_expiry(key))).await;
        eventually("their nodes to go", async || (gauges(&cluster, "nodes").await == nodes).then_some(())).await;
        if round + 1 == WARM_ROUNDS {
            warm = memory(&cluster);
        }
    }

    // A few come and go with the members' own exchanges.
    eventually("the tasks to end", async || (total("tasks").await <= tasks + 10).then_some(())).await;
    eventually("the sessions to end", async || (gauges(&cluster, "sessions").await == [1; 3]).then_some(())).await;
    assert_eq!(total("connections").await, 1);
    let files = cluster.nodes.iter().map(|node| std::fs::read_dir(node.data_dir()).unwrap().flatten());
    let disk =
        files.map(|files| files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>() >> 20).max();
    println!("memory {warm} MiB, then {}; disk {disk:?} MiB", memory(&cluster));
    assert!(disk < Some(64), "{disk:?} MiB of the {} written", (ROUNDS * PROVIDERS * DATA_BYTES) >> 20);
    assert!(memory(&cluster) < warm + 32, "{warm} MiB, then {}", memory(&cluster));
}
