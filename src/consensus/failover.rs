//! Changing leaders faster than Raft's timers would.

use std::sync::Arc;
use std::time::Duration;

use openraft::Instant as _;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::raft::TransferLeaderRequest;
use openraft::type_config::alias::SerdeInstantOf;
use tokio::sync::watch;

use super::peers::Peers;
use super::types::{Raft, Types, Vote};
use super::{MemberId, Term};

/// Calls an election as soon as the leader's host says that its process is gone. Timers remain for a silent host.
pub(super) async fn watch_leader(raft: Raft, peers: Arc<Peers>, heartbeat: Duration) -> Result<(), Fatal<Types>> {
    let step = heartbeat / 5;
    let overdue = heartbeat + step;
    let mut mourned = None;
    loop {
        let Some((vote, leader, silence)) = followed_leader(&raft, peers.own_id()) else {
            tokio::time::sleep(heartbeat).await;
            continue;
        };
        if silence < overdue {
            tokio::time::sleep(overdue - silence).await;
            continue;
        }
        if peers.is_gone(leader, heartbeat).await {
            if mourned.replace(vote) != Some(vote) {
                tracing::warn!("the process of member {leader}, the leader, is gone; calling an election");
            }
            // A transfer to the dead leader itself only ends this member's promise not to vote for another. A
            // majority must still agree in the pre-vote, so one member that is misled disturbs nobody.
            drop(raft.handle_transfer_leader(TransferLeaderRequest::new(vote, leader.0, None)).await?);
            let rank = peers.others().filter(|(other, _)| *other != leader && *other < peers.own_id()).count();
            tokio::time::sleep(step * rank as u32).await;
            if raft.metrics().borrow_watched().vote == vote {
                raft.trigger().elect(true).await?;
            }
        }
        tokio::time::sleep(step).await;
    }
}

/// The vote for the leader that this member follows, that leader, and how long it has been silent.
fn followed_leader(raft: &Raft, own: MemberId) -> Option<(Vote, MemberId, Duration)> {
    let metrics = raft.metrics();
    let metrics = metrics.borrow_watched();
    let leader = metrics.current_leader.map(MemberId).filter(|leader| *leader != own)?;
    Some((metrics.vote, leader, metrics.last_leader_contact?.elapsed()))
}

pub(super) async fn hand_over(raft: &Raft, mut term: watch::Receiver<Option<Term>>, heartbeat: Duration) {
    let own = MemberId(*raft.node_id());
    let followers = answering_followers(raft, heartbeat).into_iter().flatten();
    let best = followers.min_by_key(|follower| (follower.entries_behind, follower.silence));
    let Some(Follower { id: successor, .. }) = best else { return };
    tracing::info!("handing leadership to member {successor}");
    raft.runtime_config().elect(false);
    if raft.trigger().transfer_leader(successor).await.is_ok() {
        let succeeded = term.wait_for(|term| term.is_some_and(|term| term.leader != own));
        drop(tokio::time::timeout(heartbeat * 20, succeeded).await);
    }
}

pub(super) struct Follower {
    id: u64,
    pub entries_behind: u64,
    silence: Duration,
}

/// None unless this member leads.
pub(super) fn answering_followers(raft: &Raft, heartbeat: Duration) -> Option<Vec<Follower>> {
    let metrics = raft.metrics().borrow_watched().clone();
    let matched = metrics.replication?;
    let follower = |(id, acknowledged): (u64, Option<SerdeInstantOf<Types>>)| {
        let entries_behind = metrics.last_log_index?.saturating_sub(matched.get(&id)?.map_or(0, |last| last.index));
        Some(Follower { id, entries_behind, silence: acknowledged?.elapsed() })
    };
    let others = metrics.heartbeat?.into_iter().filter(|(id, _)| *id != metrics.id).filter_map(follower);
    Some(others.filter(|follower| follower.silence < heartbeat * 10).collect())
}
