//! Changing leaders faster than Raft's timers would.

use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::errors::Fatal;
use openraft::raft::TransferLeaderRequest;
use openraft::type_config::alias::SerdeInstantOf;
use openraft::{Instant as _, ServerState, TokioInstant};
use tokio::sync::watch;

use super::Term;
use super::peers::Peers;
use super::types::{NodeId, Raft, Types, Vote};
use super::vigil::Vigil;

/// The silence after which a follower starts to doubt its leader.
fn overdue(heartbeat: Duration) -> Duration {
    heartbeat + heartbeat / 5
}

/// This member's vote, if it follows a leader that it has no cause to doubt. Raft's own lease cannot tell: once it has
/// been given up on a false alarm, it stays so for the whole term.
pub(super) fn trusted_vote(raft: &Raft, heartbeat: Duration) -> Option<Vote> {
    followed_leader(raft).filter(|(.., contact)| contact.elapsed() < overdue(heartbeat)).map(|(vote, ..)| vote)
}

/// Calls an election as soon as the leader's host says that its process is gone, or the leader is unusually silent.
pub(super) async fn watch_leader(raft: Raft, peers: Arc<Peers>, heartbeat: Duration) -> Result<(), Fatal<Types>> {
    let (step, overdue) = (heartbeat / 5, overdue(heartbeat));
    let (mut mourned, mut vigil) = (None, Vigil::default());
    loop {
        let Some((vote, leader, contact)) = followed_leader(&raft) else {
            tokio::time::sleep(heartbeat).await;
            continue;
        };
        let silence = contact.elapsed();
        vigil.note_contact(vote, contact);
        if silence < overdue {
            tokio::time::sleep(overdue - silence).await;
            continue;
        }
        let probe_time = tokio::time::sleep(heartbeat);
        let is_gone = peers.is_gone(leader, heartbeat).await;
        if !is_gone {
            // A probe that could not even be sent must not count as a long one.
            probe_time.await;
        }
        let is_too_silent = vigil.note_probe() && followed_leader(&raft) == Some((vote, leader, contact));
        if is_gone || is_too_silent {
            if mourned.replace((vote, is_gone)) != Some((vote, is_gone)) {
                let state = if is_gone { "is gone" } else { "is silent" };
                tracing::warn!("the process of member {leader}, the leader, {state}; calling an election");
            }
            // A transfer to the dead leader itself only ends this member's promise not to vote for another. A
            // majority must still agree in the pre-vote, so one member that is misled disturbs nobody.
            drop(raft.handle_transfer_leader(TransferLeaderRequest::new(vote, leader, None)).await?);
            let rank = peers.membership().voters().range(..peers.own).filter(|voter| **voter != leader).count();
            tokio::time::sleep(step * rank as u32).await;
            if raft.metrics().borrow_watched().vote == vote && raft.runtime_config().is_elect_enabled() {
                raft.trigger().elect(true).await?;
            }
        }
        tokio::time::sleep(step).await;
    }
}

/// The vote for the leader that this member follows, that leader, and when it was last heard. None on a
/// member that does not vote.
fn followed_leader(raft: &Raft) -> Option<(Vote, NodeId, TokioInstant)> {
    let metrics = raft.metrics();
    let metrics = metrics.borrow_watched();
    let leader =
        metrics.current_leader.filter(|leader| *leader != metrics.id && metrics.state != ServerState::Learner)?;
    Some((metrics.vote, leader, metrics.last_leader_contact?.into_inner()))
}

/// For a member that is about to stop.
pub(super) async fn hand_over(raft: &Raft, term: watch::Receiver<Option<Term>>, heartbeat: Duration) {
    let Some(successor) = successors(raft, heartbeat).into_iter().next() else { return };
    raft.runtime_config().elect(false);
    transfer(raft, term, heartbeat, successor.node).await;
}

/// Returns the new leader; none if there is no other after an election's time.
pub(super) async fn transfer(
    raft: &Raft,
    mut term: watch::Receiver<Option<Term>>,
    heartbeat: Duration,
    successor: NodeId,
) -> Option<NodeId> {
    tracing::info!("handing leadership to member {successor}");
    raft.trigger().transfer_leader(successor).await.ok()?;
    let succeeded = term.wait_for(|term| term.is_some_and(|term| term.leader != *raft.node_id()));
    tokio::time::timeout(heartbeat * 20, succeeded).await.ok()?.ok()?.map(|term| term.leader)
}

pub(super) struct Follower {
    pub node: NodeId,
    pub votes: bool,
    pub entries_behind: u64,
    silence: Duration,
}

/// The voters that answer this leader, the most current first.
pub(super) fn successors(raft: &Raft, heartbeat: Duration) -> Vec<Follower> {
    let mut followers = answering_followers(raft, heartbeat).unwrap_or_default();
    followers.retain(|follower| follower.votes);
    followers.sort_by_key(|follower| (follower.entries_behind, follower.silence));
    followers
}

/// None unless this member leads.
pub(super) fn answering_followers(raft: &Raft, heartbeat: Duration) -> Option<Vec<Follower>> {
    let metrics = raft.metrics().borrow_watched().clone();
    let matched = metrics.replication?;
    let follower = |(node, acknowledged): (NodeId, Option<SerdeInstantOf<Types>>)| {
        let entries_behind = metrics.last_log_index?.saturating_sub(matched.get(&node)?.map_or(0, |last| last.index));
        let votes = metrics.membership_config.voter_ids().any(|voter| voter == node);
        Some(Follower { node, votes, entries_behind, silence: acknowledged?.elapsed() })
    };
    let others = metrics.heartbeat?.into_iter().filter(|(node, _)| *node != metrics.id).filter_map(follower);
    Some(others.filter(|follower| follower.silence < heartbeat * 10).collect())
}
