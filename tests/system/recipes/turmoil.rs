//! Locks, counters and queues while leaders and clients are killed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use rollcall_sdk::recipes::{Counter, Guard, Ids, Lock, Queue};
use rollcall_sdk::{Client, Zxid};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Mortal, until_children};
use crate::support::*;

/// Two clients on each member, so that some must move whichever is killed. Their sessions outlast any stall.
async fn clients(cluster: &mut Cluster) -> Vec<Client> {
    cluster.configure = Box::new(|config| config.session_timeout(Duration::from_secs(30)));
    join_all([0, 0, 1, 1, 2, 2].map(|member| cluster.client_starting_on(member))).await
}

/// Kills three leaders, each together with a client that `victim` starts, and with progress in between.
async fn kill_leaders<V>(
    cluster: &mut Cluster,
    progress: impl Fn() -> usize,
    victim: impl AsyncFn(&Cluster) -> V,
    stop: &CancellationToken,
) {
    for _ in 0..3 {
        let (leader, victim) = (cluster.leader().await, victim(cluster).await);
        cluster.nodes[leader].kill();
        drop(victim);
        let goal = progress() + 30;
        until("progress", || progress() >= goal).await;
        cluster.start_all().await;
    }
    stop.cancel();
}

/// A time limit that strikes anywhere from before the first request to after the last.
fn random_limit() -> Duration {
    Duration::from_millis(rand::random_range(0..1 << rand::random_range(1..11)))
}

#[derive(Default)]
struct Ledger {
    holder: Weak<Guard>,
    tokens: Vec<Zxid>,
}

impl Ledger {
    fn enter(&mut self, guard: Guard) -> Arc<Guard> {
        let guard = Arc::new(guard);
        if guard.is_held() {
            assert!(self.holder.upgrade().is_none_or(|holder| !holder.is_held()), "two hold the lock");
            assert!(self.tokens.last() < Some(&guard.token()), "a token fell");
            self.tokens.push(guard.token());
            self.holder = Arc::downgrade(&guard);
        }
        guard
    }
}

#[tokio::test]
async fn contenders_that_are_killed_cancelled_and_moved_never_overlap_and_their_tokens_rise() {
    let mut cluster = Cluster::start_brief(3).await;
    let (clients, stop) = (clients(&mut cluster).await, CancellationToken::new());
    let (ledger, cancelled) = (Arc::new(Mutex::new(Ledger::default())), AtomicUsize::new(0));
    let contend = async |client: &Client| {
        let (lock, session) = (Lock::new(client, "/lock"), session_of(client).await);
        while !stop.is_cancelled() {
            let Ok(guard) = timeout(random_limit(), lock.lock()).await else {
                cancelled.fetch_add(1, SeqCst);
                continue;
            };
            let _held = ledger.lock().enter(guard.unwrap());
            sleep(Duration::from_millis(2)).await;
        }
        assert_eq!(session_of(client).await, session);
    };
    let holder = async |cluster: &Cluster| {
        let ledger = ledger.clone();
        let hold = async move |client| {
            let guard = Lock::new(&client, "/lock").lock().await.unwrap();
            ledger.lock().enter(guard)
        };
        Mortal::start(cluster.config(), hold).await
    };
    // Enough contenders for holders to leave notes.
    let contenders = join_all(clients.iter().cycle().take(30).map(&contend));
    tokio::join!(contenders, kill_leaders(&mut cluster, || ledger.lock().tokens.len(), holder, &stop));
    assert!(cancelled.load(SeqCst) > 0);
    until_children(&clients[0], "/lock", 0).await;
}

#[tokio::test]
async fn a_counter_equals_its_acknowledged_changes_and_no_value_or_id_comes_twice() {
    let mut cluster = Cluster::start(3).await;
    let (clients, stop) = (clients(&mut cluster).await, CancellationToken::new());
    let (changes, ids) = (Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    let count = async |(client, amount): (&Client, i64)| {
        let (counter, source) = (Counter::new(client, "/counter"), Ids::new(client, "/ids"));
        while !stop.is_cancelled() {
            let value = counter.add(amount).await.unwrap();
            changes.lock().push((value, amount));
            let highest = ids.lock().last().copied();
            let id = source.next().await.unwrap();
            assert!(Some(id) > highest && ids.lock().insert(id));
        }
    };
    let counting = join_all(clients.iter().zip([1, 1, 1, 7, 1, 1000]).map(&count));
    tokio::join!(counting, kill_leaders(&mut cluster, || changes.lock().len(), async |_| (), &stop));

    let mut changes = changes.into_inner();
    changes.sort_unstable();
    let total = changes.into_iter().fold(0, |before, (value, amount)| {
        assert_eq!(value, before + amount);
        value
    });
    assert_eq!(Counter::new(&cluster.client().await, "/counter").get().await.unwrap(), total);
}

#[tokio::test]
async fn no_queue_item_is_lost_or_finished_twice() {
    let mut cluster = Cluster::start_brief(3).await;
    let (clients, stop) = (clients(&mut cluster).await, CancellationToken::new());
    let (pushed, done) = (Mutex::new(BTreeSet::new()), Mutex::new(BTreeSet::new()));
    let produce = async |client: &Client| {
        let queue = Queue::new(client, "/queue");
        while !stop.is_cancelled() {
            let data = bytes::Bytes::from(rand::random::<u128>().to_string());
            queue.push(data.clone()).await.unwrap();
            pushed.lock().insert(data);
            until("the takers", || stop.is_cancelled() || pushed.lock().len() < done.lock().len() + 20).await;
        }
    };
    let consume = async |client: &Client| {
        let queue = Queue::new(client, "/queue");
        loop {
            let Ok(item) = timeout(random_limit(), queue.take()).await else { continue };
            let item = item.unwrap();
            if rand::random_ratio(3, 4) {
                let data = item.data().clone();
                item.done().await.unwrap();
                assert!(done.lock().insert(data));
            }
        }
    };
    let taker = async |cluster: &Cluster| {
        Mortal::start(cluster.config(), async |client| Queue::new(&client, "/queue").take().await.unwrap()).await
    };
    let run = async {
        let killing = kill_leaders(&mut cluster, || done.lock().len(), taker, &stop);
        tokio::join!(join_all(clients.iter().step_by(2).map(&produce)), killing);
        until("every item", || *done.lock() == *pushed.lock()).await;
    };
    tokio::select! {
        () = run => {}
        _ = join_all(clients.iter().map(&consume)) => {}
    }
    until_children(&clients[0], "/queue", 0).await;
}
