//! How long a member keeps a reader waiting while it does something large.

use std::time::{Duration, Instant};

use rollcall_sdk::dubbo::{Category, Root};
use rollcall_sdk::{Client, Path};

use crate::support::{Cluster, Node, dubbo_url};

const NODES_PER_MULTI: usize = 1000;

/// The longest that a read takes while `work` goes on.
async fn longest_read(reader: &Client, work: impl Future<Output = ()>) -> Duration {
    let (mut longest, mut work, mut is_done) = (Duration::ZERO, std::pin::pin!(work), false);
    while !is_done {
        let read = async {
            let started = Instant::now();
            reader.exists("/").await.unwrap();
            longest = longest.max(started.elapsed());
            tokio::time::sleep(Duration::from_millis(1)).await;
        };
        let mut read = std::pin::pin!(read);
        tokio::select! {
            () = &mut read => {}
            () = &mut work => (is_done, ()) = (true, read.await),
        }
    }
    longest
}

async fn nodes(cluster: &Cluster, index: usize) -> usize {
    cluster.report(index).await.unwrap().nodes as usize
}

/// A session that has registered this many providers of 1,000 services closes.
pub async fn end_of_session(count: usize) {
    let cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let (owner, reader) = (cluster.client_of(leader).await, cluster.client_of(leader).await);
    let path = |number: usize| {
        let url = dubbo_url(&format!("com.acme.Service{}", number % 1000), number);
        Path::from(Root::default().node_path(&url, Category::Providers))
    };
    for first in (0..count).step_by(NODES_PER_MULTI) {
        let creates = (first..first + NODES_PER_MULTI).map(|number| owner.create(path(number)).ephemeral().parents());
        creates.fold(owner.multi(), |multi, create| multi.then(create)).await.unwrap();
    }
    let (before, started) = (nodes(&cluster, leader).await, Instant::now());
    let close = async {
        owner.close().await;
        while nodes(&cluster, leader).await != before - count {}
    };
    let pause = longest_read(&reader, close).await;
    let election = if cluster.leader().await == leader { "" } else { "; the leader changed" };
    println!("  its nodes are gone after {:.0?}; the longest read takes {pause:.1?}{election}", started.elapsed());
}

fn newest_snapshot(node: &Node) -> Option<String> {
    let names =
        std::fs::read_dir(node.data_dir()).unwrap().filter_map(|file| file.ok()?.file_name().into_string().ok());
    names.filter(|name| name.starts_with("snapshot-")).max()
}

/// Nodes all over the tree are rewritten until the leader has begun and finished a snapshot.
pub async fn snapshot(count: usize) {
    let cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let (writer, reader) = (cluster.client_of(leader).await, cluster.client_of(leader).await);
    let path = |number: usize| format!("/{}/{number}", number / NODES_PER_MULTI);
    for first in (0..count).step_by(NODES_PER_MULTI) {
        let creates = (first..first + NODES_PER_MULTI).map(|number| writer.create(path(number)).data(vec![7; 100]));
        creates.fold(writer.multi(), |multi, create| multi.then(create.parents())).await.unwrap();
    }
    writer.create("/ballast").await.unwrap();
    let rewrite = async {
        // The first may have been under way already.
        for _ in 0..2 {
            let last = newest_snapshot(&cluster.nodes[leader]);
            while newest_snapshot(&cluster.nodes[leader]) == last {
                let sets = (0..50).map(|_| writer.set(path(rand::random_range(0..count)), vec![8; 100]));
                let ballast = writer.multi().then(writer.set("/ballast", vec![0; 50_000]));
                sets.fold(ballast, |multi, set| multi.then(set)).await.unwrap();
            }
        }
    };
    println!("  the longest read takes {:.1?}", longest_read(&reader, rewrite).await);
    assert_eq!(nodes(&cluster, leader).await, count + count / NODES_PER_MULTI + 5);
}
