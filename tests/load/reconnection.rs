use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::clients::{Dialer, Key, Link};
use crate::support::within;
use crate::{cluster, gauges, memory};

const CLIENTS: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Pings for ever, and comes back whenever its connection is lost.
async fn stay(dialer: &Dialer, number: usize, key: Key, mut link: Link) {
    loop {
        tokio::time::sleep(TIMEOUT / 3).await;
        if link.ping().await.is_none() {
            link = dialer.attach(number, Some(key)).await.1;
        }
    }
}

/// One in five speaks QUIC, and each moves to another member.
#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_clients_reconnect_at_once_with_no_election_and_no_expiry() {
    let (_turn, cluster) = cluster(&[&format!("--max-session-timeout={}s", TIMEOUT.as_secs())]).await;
    let (dialer, cut) = (Arc::new(Dialer::new(&cluster)), CancellationToken::new());
    let (arrivals, (attached, mut attachments)) = (Arc::new(Semaphore::new(100)), mpsc::unbounded_channel());
    let mut clients = JoinSet::new();
    for number in (0..CLIENTS).map(|client| 2 * client + usize::from(client % 5 != 0)) {
        let (dialer, cut, arrivals, attached) = (dialer.clone(), cut.clone(), arrivals.clone(), attached.clone());
        clients.spawn(async move {
            let turn = arrivals.acquire().await;
            let (key, link) = dialer.attach(number, None).await;
            drop(turn);
            attached.send(()).unwrap();
            cut.run_until_cancelled(stay(&dialer, number, key, link)).await;
            let (_, link) = dialer.attach(number + 2, Some(key)).await;
            attached.send(()).unwrap();
            stay(&dialer, number + 2, key, link).await;
        });
    }
    let mut until_all_are_attached = async || {
        for _ in 0..CLIENTS {
            tokio::select! {
                _ = within("a client", attachments.recv()) => {}
                failed = clients.join_next() => panic!("{failed:?}"),
            }
        }
    };
    until_all_are_attached().await;
    println!("all are attached");
    let (terms, before, started) = (gauges(&cluster, "term").await, memory(&cluster), std::time::Instant::now());
    cut.cancel();
    until_all_are_attached().await;

    println!("back in {:?}; memory {before} MiB, then {}", started.elapsed(), memory(&cluster));
    assert_eq!(gauges(&cluster, "term").await, terms);
    assert!(gauges(&cluster, "sessions").await.into_iter().all(|sessions| sessions >= CLIENTS as u64));
}
