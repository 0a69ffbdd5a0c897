//! What survives when members die.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesOrdered;
use rollcall_sdk::{Client, Registry, Subscription};
use rustix::process::Signal;
use tokio::task::JoinHandle;

use crate::support::*;

const SERVICE: &str = "com.acme.Stock";

/// Keeps eight sequential creates in flight under a node of its own.
struct Writer {
    client: Client,
    parent: String,
    acknowledged: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Writer {
    async fn start(client: Client) -> Writer {
        let parent = client.create("/writer-").sequential().await.unwrap().path.to_string();
        let (acknowledged, stop) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let (writer, prefix, count, stopped) =
            (client.clone(), format!("{parent}/n-"), acknowledged.clone(), stop.clone());
        let task = tokio::spawn(async move {
            let mut pending = FuturesOrdered::new();
            loop {
                while pending.len() < 8 && !stopped.load(SeqCst) {
                    pending.push_back(writer.create(&prefix).sequential().into_future());
                }
                let Some(created) = pending.next().await else { return };
                // A write that was lost, repeated or reordered would put the numbers out of step.
                assert_eq!(*created.unwrap().path, format!("{prefix}{:010}", count.fetch_add(1, SeqCst)));
            }
        });
        Writer { client, parent, acknowledged, stop, task }
    }

    async fn makes_progress(&self) {
        let target = self.acknowledged.load(SeqCst) + 50;
        until("more writes", || self.acknowledged.load(SeqCst) >= target || self.task.is_finished()).await;
        assert!(!self.task.is_finished(), "a write failed");
    }

    /// Checks that every write took effect exactly once.
    async fn finish(self) {
        self.stop.store(true, SeqCst);
        within("the last writes", self.task).await.unwrap();
        let stat = self.client.exists(&self.parent).await.unwrap().unwrap();
        assert_eq!(stat.num_children as usize, self.acknowledged.load(SeqCst));
    }
}

async fn subscribe(client: Client) -> Subscription {
    Registry::from(client).subscribe(SERVICE).group("eu").version("1.0.0").await.unwrap()
}

/// Runs a writer, a provider and a consumer on every member while `fault` strikes the leader.
async fn lose_the_leader(size: usize, fault: impl AsyncFnOnce(&mut Node)) {
    let mut cluster = Cluster::start(size).await;
    let (mut clients, mut sessions, mut providers, mut writers, mut lists) = (vec![], vec![], vec![], vec![], vec![]);
    for member in 0..size {
        let client = cluster.client_starting_on(member).await;
        sessions.push(session_of(&client).await);
        providers.push(Registry::from(client.clone()).register(dubbo_url(SERVICE, member)).await.unwrap());
        clients.push(client);
    }
    for client in &clients {
        let list = subscribe(client.clone()).await;
        let mut changes = list.changes();
        assert_eq!(changes.next().await.unwrap().added.len(), size);
        let removals =
            tokio::spawn(changes.flat_map(|update| futures_util::stream::iter(update.removed)).collect::<Vec<_>>());
        lists.push((list, removals));
        writers.push(Writer::start(client.clone()).await);
    }
    let leader = cluster.leader().await;
    let mut states: Vec<_> = clients.iter().map(Client::states).collect();
    states.iter_mut().for_each(|state| state.mark_unchanged());

    fault(&mut cluster.nodes[leader]).await;

    for writer in writers {
        writer.makes_progress().await;
        writer.finish().await;
    }
    for (member, client) in clients.iter().enumerate() {
        assert_eq!(session_of(client).await, sessions[member]);
        assert_eq!(states[member].has_changed().unwrap(), member == leader, "only the leader's client reconnects");
    }
    let _newcomer = Registry::from(clients[leader].clone()).register(dubbo_url(SERVICE, 99)).await.unwrap();
    for (list, removals) in lists {
        until("a fresh and whole list", || list.providers().len() == size + 1 && !list.is_stale()).await;
        drop(list);
        assert_eq!(removals.await.unwrap(), []);
    }
}

#[tokio::test]
async fn killing_the_leader_costs_no_session_no_error_and_no_list_entry() {
    lose_the_leader(3, async |leader| leader.kill()).await;
}

#[tokio::test]
async fn nor_does_it_with_five_members() {
    lose_the_leader(5, async |leader| leader.kill()).await;
}

#[tokio::test]
async fn nor_does_a_leader_that_freezes() {
    lose_the_leader(3, async |leader| leader.process().signal(Signal::STOP)).await;
}

#[tokio::test]
async fn nor_does_a_leader_that_is_terminated() {
    lose_the_leader(3, async |leader| drop(leader.stop().await)).await;
}

#[tokio::test]
async fn sigterm_hands_over_leadership_before_the_process_ends() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let log = cluster.nodes[leader].stop().await.stderr();
    let (_, after) = log.split_once("handing leadership to member ").expect("a hand-over");
    assert!(after.contains(&format!("member {} leads", &after[..1])), "{log}");
}

/// Pins an undocumented use of openraft: a transfer to the dead leader drops the follower's lease.
#[tokio::test]
async fn a_killed_leader_is_replaced_without_waiting_for_its_lease() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let survivor = cluster.client_of(cluster.others(leader)[0]).await;
    cluster.nodes[leader].kill();
    within("a write", survivor.create("/after")).await.unwrap();
    let logs: String = cluster.others(leader).iter().map(|other| cluster.nodes[*other].process().stderr()).collect();
    assert!(logs.contains(&format!("the process of member {}, the leader, is gone", leader + 1)), "{logs}");
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_without_waiting_for_its_lease() {
    // So far apart that no load on the machine makes one late.
    let cluster = Cluster::start_with(3, &["--heartbeat-interval=500ms"]).await;
    let leader = cluster.leader().await;
    let survivor = cluster.client_of(cluster.others(leader)[0]).await;
    cluster.nodes[leader].process().signal(Signal::STOP);
    within("a write", survivor.create("/after")).await.unwrap();
    let logs: String = cluster.others(leader).iter().map(|other| cluster.nodes[*other].process().stderr()).collect();
    assert!(logs.contains(&format!("the process of member {}, the leader, is silent", leader + 1)), "{logs}");
}

#[tokio::test]
async fn killing_every_member_loses_no_acknowledged_write() {
    // Snapshots are frequent, so that a restart meets them, and the log, in every state.
    let mut cluster = Cluster::start_with(3, &["--snapshot-after=64KiB"]).await;
    let registry = cluster.registry().await;
    let session = session_of(registry.client()).await;
    let providers = try_join_all((0..20).map(|number| registry.register(dubbo_url(SERVICE, number)))).await.unwrap();
    let mut writers = Vec::new();
    for member in 0..3 {
        writers.push(Writer::start(cluster.client_of(member).await).await);
    }
    for _ in 0..3 {
        for writer in &writers {
            writer.makes_progress().await;
        }
        cluster.kill_all();
        cluster.start_all().await;
    }
    for writer in writers {
        writer.finish().await;
    }
    assert_eq!(session_of(registry.client()).await, session);
    let listed: BTreeSet<_> = subscribe(cluster.client().await).await.providers().iter().cloned().collect();
    assert_eq!(listed, providers.iter().map(|provider| provider.url().clone()).collect());
}

#[tokio::test]
async fn a_member_that_fell_behind_the_log_catches_up_from_a_snapshot() {
    let mut cluster = Cluster::start_with(3, &["--snapshot-after=1MiB"]).await;
    let leader = cluster.leader().await;
    let laggard = cluster.others(leader)[0];
    let registry = Registry::from(cluster.client_of(leader).await);
    let departed = registry.register(dubbo_url(SERVICE, 1000)).await.unwrap();
    let list = subscribe(cluster.client_of(laggard).await).await;
    cluster.nodes[laggard].kill();

    departed.unregister().await.unwrap();
    let providers = try_join_all((0..200).map(|number| registry.register(dubbo_url(SERVICE, number)))).await.unwrap();
    let client = registry.client();
    for name in ["/a", "/b", "/c"] {
        client.create(name).data(vec![1; 1 << 20]).await.unwrap();
    }
    // Write until the first file of the log has been trimmed away on both members that run.
    let segments = |node: &Node| -> BTreeSet<_> {
        let names =
            std::fs::read_dir(node.data_dir()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("log-0")).collect()
    };
    let first = segments(&cluster.nodes[leader]).pop_first().unwrap();
    eventually("the log to be trimmed", async || {
        client.set("/a", vec![2; 1 << 20]).await.unwrap();
        cluster.others(laggard).iter().all(|other| !segments(&cluster.nodes[*other]).contains(&first)).then_some(())
    })
    .await;

    cluster.start_all().await;
    cluster.nodes[laggard].process().says("caught up from the leader's snapshot").await;
    let reader = cluster.client_of(laggard).await;
    assert_eq!(reader.get("/a").await.unwrap(), client.get("/a").await.unwrap());
    let expected: BTreeSet<_> = providers.iter().map(|provider| provider.url()).collect();
    until("the list to catch up", || list.providers().iter().collect::<BTreeSet<_>>() == expected).await;

    // It has the sessions too, and takes a full part again.
    let other_follower = cluster.others(leader)[1];
    cluster.nodes[other_follower].kill();
    registry.close().await;
    until("the session's providers to leave", || list.providers().is_empty()).await;
}

#[tokio::test]
async fn no_session_expires_while_there_is_no_quorum() {
    let timeout = Duration::from_secs(3);
    let mut cluster = Cluster::start_with(3, &["--min-session-timeout=3s"]).await;
    let leader = cluster.leader().await;
    let client = Client::connect(cluster.config_for(leader).session_timeout(timeout)).await.unwrap();
    let session = session_of(&client).await;
    client.create("/held").ephemeral().await.unwrap();

    cluster.others(leader).into_iter().for_each(|follower| cluster.nodes[follower].kill());
    let mut write = client.create("/during").into_future();
    assert!(tokio::time::timeout(timeout * 2, &mut write).await.is_err(), "a write needs a quorum");
    assert!(!cluster.report(leader).await.unwrap().serving);

    cluster.start_all().await;
    within("the write", write).await.unwrap();
    assert_eq!(client.exists("/held").await.unwrap().unwrap().ephemeral_owner, Some(session));
}
