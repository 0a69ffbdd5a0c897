//! Adding and removing members, and passing on the lead.

use std::cell::Cell;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use rollcall::security::Role;
use rollcall_sdk::{
    ChangeError, ClusterChange, Config, Duty, Error, Provider, Registry, change_cluster, cluster_status,
};
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use crate::cli::{client, command, output};
use crate::support::*;

/// Often enough that newcomers are sent snapshots.
const SNAPSHOTS: [&str; 1] = ["--snapshot-after=64KiB"];

async fn duties(cluster: &Cluster) -> Vec<(u64, Duty)> {
    // Through the leader, since another member may not have the last entry yet.
    let members = cluster_status(cluster.config_for(cluster.leader().await)).await.unwrap().members;
    members.iter().map(|member| (member.id, member.duty)).collect()
}

async fn refused(cluster: &Cluster, change: ClusterChange) -> ChangeError {
    match cluster.change(change).await {
        Err(Error::Change(error)) => error,
        other => panic!("the change gave {other:?}"),
    }
}

/// Registers providers and counts in the tree until it is stopped. It fails if its session changes, if a write
/// does not take effect exactly once, or if its consumer's list loses a provider.
async fn load(config: Config, first: usize, rounds: &Cell<usize>, stop: &CancellationToken) -> Vec<Provider> {
    let config = config.session_timeout(Duration::from_secs(20)).protection_time(Duration::ZERO);
    let registry = Registry::connect(config).await.unwrap();
    let (client, list) = (registry.client(), consume_stock(&registry).await);
    let (session, mut changes, counter) = (session_of(client).await, list.changes(), format!("/count-{first}"));
    client.create(&counter).ephemeral().await.unwrap();
    let work = async {
        let mut providers = Vec::new();
        for round in 1.. {
            assert_eq!(within("a write", client.set(&counter, "")).await.unwrap().version, round);
            if round % 10 == 1 {
                providers.push(provide_stock(&registry, first + providers.len()).await);
            }
            rounds.set(rounds.get() + 1);
            if stop.is_cancelled() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        providers
    };
    let providers = tokio::select! {
        providers = work => providers,
        removals = async { loop {
            let removed = changes.next().await.unwrap().removed;
            if !removed.is_empty() {
                break removed;
            }
        } } => panic!("the list lost {removals:?}"),
    };
    assert_eq!(session_of(client).await, session);
    providers
}

/// Returns the index of the member that was removed.
async fn grow_replace_and_restart(cluster: &mut Cluster, rounds: &[Cell<usize>; 3]) -> usize {
    let work_goes_on = async || {
        let before = rounds.each_ref().map(Cell::get);
        until("the clients to go on", || (0..3).all(|n| rounds[n].get() >= before[n] + 10)).await;
    };
    work_goes_on().await;

    let second = cluster.plan_joiner(&SNAPSHOTS);
    assert_eq!(refused(cluster, cluster.addition(second, false)).await, ChangeError::NoPeerAddress(1));
    cluster.nodes.pop();
    cluster.nodes[0].stop().await;
    cluster.nodes[0].list_itself(1);
    cluster.start_all().await;
    for observer in [false, false, false, false, true] {
        cluster.grow(observer, &SNAPSHOTS).await;
        work_goes_on().await;
    }

    let leader = cluster.leader().await;
    assert!(cluster.change(ClusterChange::Remove(leader as u64 + 1)).await.unwrap());
    let line = cluster.nodes[leader].process.as_mut().unwrap().failure().await;
    assert!(line.contains(&format!("member {} was removed from cluster", leader + 1)), "{line}");
    cluster.grow(false, &SNAPSHOTS).await;
    work_goes_on().await;
    for member in cluster.others(leader) {
        cluster.nodes[member].stop().await;
        work_goes_on().await;
        cluster.nodes[member].start();
        cluster.until_serving(member).await;
    }
    leader
}

#[tokio::test]
async fn under_load_a_cluster_grows_from_one_to_five_and_an_observer_replaces_its_leader_and_restarts() {
    let mut cluster = Cluster::start_with(1, &SNAPSHOTS).await;
    let (stop, rounds): (CancellationToken, [Cell<usize>; 3]) = Default::default();
    // They know of the first member only.
    let loads = join_all([0, 1, 2].map(|n| load(cluster.config(), n << 16, &rounds[n], &stop)));
    let changes = grow_replace_and_restart(&mut cluster, &rounds).inspect(|_| stop.cancel());
    let (providers, leader) = tokio::join!(loads, changes);
    let providers: Vec<_> = providers.into_iter().flatten().collect();
    let ids = cluster.others(leader).into_iter().map(|index| index as u64 + 1);
    let expected: Vec<_> = ids.map(|id| (id, if id == 6 { Duty::Observer } else { Duty::Voter })).collect();
    assert_eq!(duties(&cluster).await, expected);
    for member in cluster.others(leader) {
        let client = cluster.client_of(member).await;
        assert_eq!(client.children(STOCK_PROVIDERS).await.unwrap().0.len(), providers.len());
    }
}

#[tokio::test]
async fn the_commands_work_through_any_member_and_may_be_repeated() {
    let mut cluster = Cluster::start(3).await;
    // With no --join, and the founders in its list, it finds out by itself that there is a cluster.
    let fourth = cluster.plan_joiner(&[]);
    let (address, founders) = (cluster.nodes[fourth].peer_port.address(), cluster.nodes[0].arguments[1].clone());
    cluster.nodes[fourth].arguments = vec!["--id=4".into(), format!("{founders},4={address}")];
    cluster.nodes[fourth].start().says(&format!("`rollcall cluster add 4 {address}`")).await;

    let follower = cluster.others(cluster.leader().await)[0];
    let server = cluster.nodes[follower].port.address();
    for (words, result) in [
        (format!("add 4 {address}"), "Member 4 is a voter"),
        ("transfer 4".into(), "Member 4 leads"),
        (format!("add 4 {address} --observer"), "Member 4 is an observer"),
        (format!("add 4 {address}"), "Member 4 is a voter"),
        (format!("remove {}", follower + 1), &format!("Member {} is not in the cluster", follower + 1)),
    ] {
        let mut first = Process::spawn(command(&format!("cluster {words} --servers {server}")));
        assert!(first.exit().await.success());
        assert_eq!(first.stdout(), format!("{result} now.\n"));
        let servers: Vec<_> =
            cluster.others(follower).iter().map(|other| cluster.nodes[*other].port.address()).collect();
        let again = output(command(&format!("cluster {words} --servers {}", servers.join(",")))).await;
        assert_eq!(again, format!("{result}; nothing changed.\n"));
    }
    // It is refused again at each start.
    for _ in 0..2 {
        let line = cluster.nodes[follower].process.take().unwrap().failure().await;
        assert!(line.contains("was removed") && line.contains("`rollcall cluster add "), "{line}");
        cluster.nodes[follower].start();
    }
    cluster.nodes[follower].kill();

    let leader = cluster.leader().await;
    assert_eq!(output(client(&cluster, "cluster transfer")).await, "Another member leads now.\n");
    assert_ne!(cluster.leader().await, leader);
    for (words, complaint) in [("transfer 9", "there is no member 9"), ("add 9 nowhere", "such as HOST:7182")] {
        let line = Process::spawn(client(&cluster, &format!("cluster {words}"))).failure().await;
        assert!(line.contains(complaint), "{line}");
    }
}

#[tokio::test]
async fn a_change_that_would_lose_the_quorum_or_the_last_voter_is_refused() {
    let mut cluster = Cluster::start(3).await;
    let leader = cluster.leader().await;
    let [dead, alive] = cluster.others(leader)[..] else { panic!("not two others") };
    let id = |index: usize| index as u64 + 1;
    cluster.nodes[dead].kill();
    for change in [ClusterChange::Remove(id(alive)), ClusterChange::Remove(id(leader)), cluster.addition(alive, true)] {
        let error = refused(&cluster, change).await;
        assert!(matches!(&error, ChangeError::NoQuorum { silent, .. } if *silent == [id(dead)]), "{error}");
    }
    assert!(cluster.change(ClusterChange::Remove(id(dead))).await.unwrap());
    assert!(cluster.change(cluster.addition(alive, true)).await.unwrap());
    assert_eq!(refused(&cluster, ClusterChange::Remove(id(leader))).await, ChangeError::LastVoter(id(leader)));
    assert_eq!(refused(&cluster, ClusterChange::Transfer(Some(id(alive)))).await, ChangeError::NotAVoter(id(alive)));

    // It was down when it was removed, and still has the founders' list.
    assert!(cluster.nodes[dead].start().failure().await.contains("was removed"));
    cluster.client().await.create("/undisturbed").await.unwrap();
}

#[tokio::test]
async fn a_failed_addition_says_why_and_blocks_nothing() {
    let (mut cluster, mut stranger) = (Cluster::plan(1, &[]), Cluster::plan(1, &[]));
    cluster.nodes[0].list_itself(1);
    stranger.nodes[0].list_itself(2);
    stranger.nodes[0].start().says("serving").await;
    cluster.start_all().await;
    let add = |id, node: &Node| ClusterChange::Add { id, address: node.peer_port.address(), observer: false };
    assert_eq!(refused(&cluster, add(2, &stranger.nodes[0])).await, ChangeError::OtherCluster(2));
    assert!(matches!(refused(&cluster, add(3, &stranger.nodes[0])).await, ChangeError::OtherMember { id: 2, .. }));
    let second = cluster.plan_joiner(&[]);
    let error = refused(&cluster, cluster.addition(second, false)).await.to_string();
    assert!(error.contains("nothing listens on UDP port") && error.contains("--join"), "{error}");
    assert_eq!(duties(&cluster).await, [(1, Duty::Voter)]);

    // It dies while it catches up, before it has a vote that the cluster would need.
    let client = cluster.client_of(0).await;
    for number in 0..16 {
        client.create(format!("/{number}")).data(vec![0; 1 << 20]).await.unwrap();
    }
    cluster.nodes[second].start().says("waiting to be added").await;
    let kill = |_| cluster.nodes[second].process().signal(Signal::KILL);
    let failure = change_cluster(cluster.config_for(0), cluster.addition(second, false), kill).await;
    assert!(matches!(failure, Err(Error::Change(ChangeError::Unreachable { id: 2, .. }))), "{failure:?}");
    assert_eq!(duties(&cluster).await, [(1, Duty::Voter), (2, Duty::Joining)]);
    client.create("/meanwhile").await.unwrap();

    cluster.nodes[second].wipe();
    cluster.nodes[second].start().says("waiting to be added").await;
    assert!(cluster.change(cluster.addition(second, false)).await.unwrap());
    assert_eq!(duties(&cluster).await, [(1, Duty::Voter), (2, Duty::Voter)]);
    assert!(cluster.client_of(second).await.exists("/meanwhile").await.unwrap().is_some());
}

#[tokio::test]
async fn a_wiped_founder_rejoins_by_the_commands_that_it_prints() {
    // The log then starts with a membership in which its id is the only voter.
    let mut cluster = Cluster::plan(1, &[]);
    cluster.nodes[0].list_itself(1);
    cluster.start_all().await;
    cluster.client().await.create("/kept").await.unwrap();
    for _ in 0..2 {
        cluster.grow(false, &[]).await;
    }
    cluster.nodes[0].wipe();
    let list = format!(",2={}", cluster.nodes[1].peer_port.address());
    cluster.nodes[0].arguments[1].push_str(&list);
    let line = cluster.nodes[0].start().failure().await;
    let commands: Vec<_> = line.split('`').filter_map(|part| part.strip_prefix("rollcall ")).collect();
    let [remove, add] = commands[..] else { panic!("{line}") };

    cluster.nodes[0].kill();
    cluster.nodes[0].arguments.push("--join".into());
    cluster.nodes[0].start().says("waiting to be added").await;
    assert_eq!(refused(&cluster, cluster.addition(0, false)).await, ChangeError::OtherDisk(1));
    for words in [remove, add] {
        assert!(Process::spawn(client(&cluster, words)).exit().await.success());
    }
    cluster.nodes[1].kill();
    let client = cluster.client_of(0).await;
    within("a write that needs its vote", client.set("/kept", "again")).await.unwrap();
}

#[tokio::test]
async fn a_member_that_is_behind_votes_for_and_follows_one_that_it_has_never_heard_of() {
    let mut cluster = Cluster::start(3).await;
    // Not killed, so that it is sure to remember that the founders' membership was committed.
    cluster.nodes[2].stop().await;
    let newcomer = cluster.grow(false, &[]).await;
    assert!(cluster.change(ClusterChange::Remove(1)).await.unwrap());
    cluster.client_of(newcomer).await.create("/news").await.unwrap();
    cluster.kill_all();

    for member in [2, newcomer] {
        cluster.nodes[member].start();
    }
    assert!(cluster.client_of(2).await.exists("/news").await.unwrap().is_some());
    assert_eq!(cluster.leader().await, newcomer);
}

#[tokio::test]
async fn a_member_that_moves_is_found_although_the_others_keep_their_old_list() {
    let mut cluster = Cluster::start(3).await;
    cluster.nodes[2].kill();
    let old = std::mem::replace(&mut cluster.nodes[2].peer_port, Port::reserve());
    let new = cluster.nodes[2].peer_port.address();
    cluster.nodes[2].arguments[1] = cluster.nodes[2].arguments[1].replace(&old.address(), &new);
    cluster.start_all().await;
    let status = cluster_status(cluster.config_for(2)).await.unwrap();
    assert_eq!(status.members[2].peer_address, Some(new));

    cluster.client().await.create("/known-to-all").await.unwrap();
    assert!(cluster.client_of(0).await.exists("/known-to-all").await.unwrap().is_some());
    cluster.kill_all();
    for member in [0, 2] {
        cluster.nodes[member].start();
    }
    within("a write", cluster.client_of(0).await.create("/found")).await.unwrap();
}

#[tokio::test]
async fn on_a_secured_cluster_only_an_operator_changes_the_members() {
    let authority = Authority::new();
    let mut cluster = authority.cluster(2).await;
    let third = cluster.plan_joiner(&[]);
    secure(&mut cluster.nodes[third], &authority.ca, &authority.issue(Role::Member, "third"));
    cluster.nodes[third].start().says("waiting to be added").await;
    for change in [cluster.addition(third, false), ClusterChange::Remove(2), ClusterChange::Transfer(None)] {
        assert_eq!(refused(&cluster, change).await, ChangeError::NotOperator);
    }
    assert_eq!(duties(&cluster).await, [(1, Duty::Voter), (2, Duty::Voter)]);

    let operator = holding(cluster.config(), &authority.issue(Role::Operator, "ops"));
    assert!(change_cluster(operator, cluster.addition(third, false), drop).await.unwrap());
    cluster.client_of(third).await.create("/secured").await.unwrap();
}
