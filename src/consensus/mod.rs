//! Raft among the members. Nothing above this layer names openraft: batches and questions are opaque bytes.

mod changes;
mod claims;
mod compaction;
mod doubt;
mod error;
mod failover;
mod founding;
mod greeting;
mod identity;
mod inbound;
mod log_store;
mod machine;
mod membership;
mod network;
mod outbound;
mod peers;
mod quic;
mod seed;
mod stall;
mod standing;
mod start;
mod steps;
#[cfg(test)]
mod storage_suite;
mod survey;
#[cfg(test)]
pub(crate) mod tests;
mod types;
mod vigil;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::WriteOption;
use openraft::{ReadPolicy, ServerState};
use rollcall_sdk::model::ClusterId;
use rollcall_sdk::{MemberRole, wire};
use tokio::sync::{Notify, oneshot, watch};

pub use changes::Changing;
pub use error::ConsensusError;
pub use identity::Identity;
pub use machine::Replica;
pub use membership::Membership;
pub use network::{Network, Stream};
pub use quic::{PEER_ALPN, QuicNetwork};
pub use start::Setup;
pub use survey::{Survey, survey};
pub use types::{LogIndex, MemberId, Term};

use futures_util::StreamExt;
use greeting::{PeerError, Purpose};
use peers::Peers;
use types::{Raft, Stamped};

use crate::state::Level;

/// How far behind a follower may be merely because entries are on their way.
const IN_STEP_ENTRIES: u64 = 100;
/// In heartbeats: the longest election timeout, which is also how long Raft waits for a quorum to answer.
const LEASE: u32 = 6;

/// Unix milliseconds.
pub type WallClock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// A question that the layers above on another member have asked.
pub struct Question {
    pub body: Bytes,
    pub answer: oneshot::Sender<Bytes>,
}

/// A leader's view of the other members.
#[derive(Clone, Copy)]
pub struct Followers {
    pub answering: usize,
    /// Of those, the voters that are not catching up.
    pub in_step: usize,
    pub observers_in_step: usize,
}

pub struct Consensus {
    raft: Raft,
    peers: Arc<Peers>,
    log: crate::storage::Log,
    doubt: doubt::Doubt,
    contradicted: Notify,
    /// This member leads, and its entries are not being committed.
    is_stuck: watch::Sender<bool>,
    install_failure: machine::InstallFailure,
    clock: WallClock,
    term: watch::Receiver<Option<Term>>,
    applied: watch::Receiver<Option<LogIndex>>,
    level: Arc<AtomicU32>,
    heartbeat: Duration,
}

impl Consensus {
    pub fn id(&self) -> MemberId {
        self.peers.own.member
    }

    pub fn cluster(&self) -> ClusterId {
        self.peers.cluster()
    }

    /// The members as of the last entry in the log.
    pub fn membership(&self) -> Membership {
        self.peers.membership()
    }

    /// The members as of the last entry applied.
    pub fn applied_membership(&self) -> watch::Receiver<Membership> {
        self.peers.applied.subscribe()
    }

    /// Every member can apply commands up to this level, and always will.
    pub fn level(&self) -> Level {
        Level(self.level.load(Relaxed))
    }

    /// Waits until a member that is being added has the state as of its admission.
    pub async fn seated(&self) {
        drop(self.peers.is_seated.subscribe().wait_for(|is_seated| *is_seated).await);
    }

    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    /// The term of the last entry applied. It changes when a new leader has committed its first entry, which is
    /// the first moment at which that leader is sure to accept proposals.
    pub fn term(&self) -> watch::Receiver<Option<Term>> {
        self.term.clone()
    }

    /// This member's role, and its Raft term.
    pub fn role(&self) -> (MemberRole, u64) {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let role = match metrics.state {
            ServerState::Leader => MemberRole::Leader,
            ServerState::Candidate => MemberRole::Candidate,
            ServerState::Learner => MemberRole::Observer,
            _ => MemberRole::Follower,
        };
        (role, metrics.current_term)
    }

    /// None unless this member leads.
    pub fn followers(&self) -> Option<Followers> {
        let answering = failover::answering_followers(&self.raft, self.heartbeat)?;
        let in_step = answering.iter().filter(|follower| follower.entries_behind <= IN_STEP_ENTRIES);
        let (voters, observers): (Vec<_>, Vec<_>) = in_step.partition(|follower| follower.votes);
        Some(Followers { answering: answering.len(), in_step: voters.len(), observers_in_step: observers.len() })
    }

    /// A way to propose batches to this term's leader, in order.
    pub async fn proposer(&self, term: Term) -> Result<Proposer<'_>, PeerError> {
        let remote = match term.leader == self.peers.own {
            true => None,
            false => Some(self.peers.open(&self.membership().peer(term.leader), Purpose::Propose).await?),
        };
        Ok(Proposer { consensus: self, remote })
    }

    async fn append(&self, batch: Bytes) -> Result<(), PeerError> {
        self.raft.write(Stamped { time: self.now(), batch }).await.map_err(PeerError::failed)
    }

    /// Commits a batch only if this member still leads in `term`. False means that it does not, or has no quorum.
    pub async fn commit_as_leader(&self, term: Term, batch: Bytes) -> bool {
        let entry = Stamped { time: self.now(), batch };
        let Ok(mut results) = self.raft.client_write_many([entry], WriteOption::expect_leader(term.to_raft())).await
        else {
            return false;
        };
        matches!(results.next().await, Some(Ok(Ok(_))))
    }

    /// Has a quorum confirm, after this call began, that this member leads, and applies all that was committed
    /// before. Returns the term, and the index up to which any member must apply to be as current. A quorum that
    /// answers but commits nothing does not count.
    pub async fn confirm_leadership(&self) -> Option<(Term, LogIndex)> {
        if *self.is_stuck.borrow() {
            let mut is_stuck = self.is_stuck.subscribe();
            tokio::time::timeout(self.heartbeat * LEASE, is_stuck.wait_for(|is_stuck| !is_stuck)).await.ok()?.ok()?;
        }
        let read = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.ok()?;
        Some((Term::from_raft(read.committed_leader_id()), LogIndex(read.index())))
    }

    pub async fn applied(&self, index: LogIndex) {
        if self.applied.clone().wait_for(|applied| *applied >= Some(index)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Puts a question to the layers above on another member.
    pub async fn ask(&self, member: MemberId, question: Bytes) -> Result<Bytes, PeerError> {
        let membership = self.membership();
        let node = membership.node(member).ok_or_else(|| PeerError::failed("it is not a member"))?;
        self.peers.call(&membership.peer(node), Purpose::Ask(question)).await
    }

    /// Returns when Raft has stopped by itself, as it does when the disk fails.
    pub async fn failure(&self) -> ConsensusError {
        let mut metrics = self.raft.server_metrics();
        while metrics.changed().await.is_ok() {}
        if let Err(too_old) = standing::check_level(&self.peers, &self.peers.applied.borrow()) {
            return too_old;
        }
        if let Some(failure) = self.log.failure().or_else(|| self.install_failure.lock().take()) {
            return ConsensusError::Disk(failure);
        }
        let stopped = self.raft.metrics().borrow_watched().running_state.clone();
        ConsensusError::stopped(stopped.err().map_or("it was shut down".into(), |fatal| fatal.to_string()))
    }

    /// If this member leads, makes another lead before it returns, or gives up after an election's time.
    pub async fn hand_over(&self) {
        failover::hand_over(&self.raft, self.term(), self.heartbeat).await;
    }

    pub async fn shut_down(&self) {
        drop(self.raft.shutdown().await);
        // The commit mark lets the next start recover all that was applied, with or without a quorum.
        if self.log.failure().is_none()
            && let Err(error) = log_store::durably(|done| self.log.flush(done)).await
        {
            tracing::warn!(%error, "cannot flush the log");
        }
    }
}

/// Sends batches to one leader. Nothing comes back: a batch has succeeded when it is applied.
pub struct Proposer<'a> {
    consensus: &'a Consensus,
    remote: Option<Stream>,
}

impl Proposer<'_> {
    pub async fn propose(&mut self, batch: Bytes) -> Result<(), PeerError> {
        match &mut self.remote {
            Some(stream) => Ok(wire::send(&mut stream.writer, &batch).await?),
            None => self.consensus.append(batch).await,
        }
    }
}
