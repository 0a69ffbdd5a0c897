use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rollcall_sdk::Client;
use rollcall_sdk::recipes::{Counter, Lock, Queue};

use crate::support::{Cluster, eventually};
use crate::{percentile, sessions};

const ROUND: Duration = Duration::from_secs(3);
const ITEMS: usize = 10_000;

pub async fn run() {
    let cluster = Cluster::start(3).await;
    let clients: Vec<_> = sessions(&cluster, 1000).await.iter().map(|registry| registry.client().clone()).collect();
    hand_over(&clients).await;
    // Idle sessions would only add their pings to the rest.
    let clients: Vec<_> = clients.into_iter().take(64).collect();
    hand_over(&clients[..2]).await;
    for (count, amount) in [(1, 1), (64, 1), (64, 2)] {
        count_by(&clients[..count], amount).await;
    }
    for (count, lanes) in [(1, 1), (1, 64), (8, 1)] {
        drain_queue(&clients[..count], lanes).await;
    }
}

/// Every contender joins the line again as soon as it has released. Times from a release to the next holder's guard.
async fn hand_over(clients: &[Client]) {
    let path = format!("/locks/{}", clients.len());
    let first = Lock::new(&clients[0], &path).lock().await.unwrap();
    let (token, released, turns) = (Cell::new(first.token()), Cell::new(Instant::now()), Cell::new(0));
    let contend = async |client| {
        let mut waits = Vec::new();
        while turns.get() < 3000 {
            let guard = Lock::new(client, &path).lock().await.unwrap();
            waits.push(released.replace(Instant::now()).elapsed());
            assert!(token.replace(guard.token()) < guard.token());
            turns.set(turns.get() + 1);
        }
        waits
    };
    let open = async {
        let waiting = async || clients[0].exists(&path).await.unwrap().unwrap().num_children as usize;
        eventually("a full line", async || (waiting().await > clients.len()).then_some(())).await;
        drop(first);
        released.replace(Instant::now());
        Instant::now()
    };
    let (waits, started) = tokio::join!(join_all(clients.iter().map(&contend)), open);
    let (rate, mut waits) = (per_second(turns.get(), started), waits.concat());
    let (median, p99) = (percentile(&mut waits, 50), percentile(&mut waits, 99));
    println!("  lock, {} contenders: {rate} hand-overs/s; one takes {median:.2?}, p99 {p99:.2?}", clients.len());
}

async fn count_by(clients: &[Client], amount: i64) {
    let (path, started) = (format!("/counters/{}-{amount}", clients.len()), Instant::now());
    let changes = Cell::new(0);
    let count = async |client| {
        while started.elapsed() < ROUND {
            Counter::new(client, &path).add(amount).await.unwrap();
            changes.set(changes.get() + 1);
        }
    };
    join_all(clients.iter().map(&count)).await;
    println!("  counter, {} sessions adding {amount}: {}/s", clients.len(), per_second(changes.get(), started));
    assert_eq!(Counter::new(&clients[0], &path).get().await.unwrap(), changes.get() as i64 * amount);
}

async fn drain_queue(clients: &[Client], lanes: usize) {
    let path = format!("/queues/{}-{lanes}", clients.len());
    let queues: Vec<_> = clients.iter().map(|client| Queue::new(client, &path)).collect();
    let started = Instant::now();
    join_all((0..ITEMS).map(async |number| queues[0].push(number.to_string()).await.unwrap())).await;
    let (pushes, started, left) = (per_second(ITEMS, started), Instant::now(), Cell::new(ITEMS));
    let work = async |queue: &Queue| {
        while left.get() > 0 {
            left.set(left.get() - 1);
            queue.take().await.unwrap().done().await.unwrap();
        }
    };
    join_all(queues.iter().cycle().take(clients.len() * lanes).map(&work)).await;
    let takes = per_second(ITEMS, started);
    println!("  queue, {} sessions x {lanes} takers: {pushes} pushed/s, {takes} taken and done/s", clients.len());
    clients[0].sync().await.unwrap();
    assert_eq!(clients[0].exists(&path).await.unwrap().unwrap().num_children, 0);
}

fn per_second(count: usize, since: Instant) -> u64 {
    (count as f64 / since.elapsed().as_secs_f64()) as u64
}
