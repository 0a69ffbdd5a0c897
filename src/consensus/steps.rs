//! The leader's part in a change of membership.
//!
//! A step writes at most one entry, and only if the membership is still the committed one from which it was planned.
//! An entry adds or drops at most one voter, so the old and new majorities overlap and no joint membership is needed.

use std::collections::BTreeSet;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, Precondition};
use rollcall_sdk::{ChangeError, ClusterChange, Duty};

use super::changes::{Attempt, Step};
use super::greeting::{Introduction, PeerError};
use super::membership::Seats;
use super::types::{NodeId, Seat};
use super::{Consensus, IN_STEP_ENTRIES, MemberId, Membership, failover};

type Result<T> = std::result::Result<T, ChangeError>;

impl Consensus {
    pub(super) async fn take_step(&self, Attempt { change, is_begun }: Attempt) -> Result<Step> {
        let now = self.settled_membership().await?;
        match change {
            ClusterChange::Add { id, .. } if is_begun && now.node(MemberId(id)).is_none() => {
                Err(ChangeError::NotAMember(id))
            }
            ClusterChange::Add { id, address, observer } => {
                self.add(&now, MemberId(id), address, if observer { Duty::Observer } else { Duty::Voter }).await
            }
            ClusterChange::Remove(id) => match now.node(MemberId(id)) {
                Some(node) => self.assign(&now, node, None).await,
                None => Ok(Step::Done { changed: false }),
            },
            ClusterChange::Transfer(None) => self.pass_lead(&now, None).await.map(|()| Step::Done { changed: true }),
            ClusterChange::Transfer(Some(id)) => match now.node(MemberId(id)).ok_or(ChangeError::NotAMember(id))? {
                node if node == self.peers.own => Ok(Step::Done { changed: false }),
                node if now.duty(node) != Some(Duty::Voter) => Err(ChangeError::NotAVoter(id)),
                node => self.pass_lead(&now, Some(node)).await.map(|()| Step::Done { changed: true }),
            },
        }
    }

    /// Records a member's addresses and level, if this member leads. The member repeats them until it sees them.
    pub(super) async fn record_seat(&self, node: NodeId, stated: Seat) -> Option<()> {
        let now = self.peers.membership();
        let seat = now.seat(node).map(|old| stated.in_place_of(old)).filter(|new| Some(new) != now.seat(node))?;
        if seat.level < now.level() {
            return None;
        }
        let mut seats = now.seats();
        seats.insert(node, seat);
        self.commit(&now, now.voters(), seats).await.ok()
    }

    /// The membership, if this member leads with a quorum and no other change is on its way.
    async fn settled_membership(&self) -> Result<Membership> {
        self.confirm_leadership().await.ok_or(ChangeError::Unavailable)?;
        let both = self.raft.with_raft_state(|state| state.membership_state.clone()).await;
        let settled = both.ok().filter(|both| both.effective().log_id() == both.committed().log_id());
        settled.map(|both| Membership((**both.committed()).clone())).ok_or(ChangeError::Unavailable)
    }

    async fn add(&self, now: &Membership, id: MemberId, address: String, duty: Duty) -> Result<Step> {
        if self.peers.seat.address.is_none() {
            return Err(ChangeError::NoPeerAddress(self.id().0));
        }
        let seated = now.node(id).filter(|node| now.duty(*node) != Some(Duty::Joining));
        // One that gains no vote need not answer, so that a voter that is down can be demoted.
        let gains_nothing = seated.filter(|node| duty == Duty::Observer || now.duty(*node) == Some(Duty::Voter));
        let answer = match self.peers.introduce(&address).await {
            // The connection may have been to an earlier process at that address.
            Err(PeerError::Io(_)) => self.peers.introduce(&address).await,
            answer => answer,
        };
        let other = match (answer, gains_nothing) {
            (Ok(other), _) => other,
            (Err(_), Some(node)) if now.peer(node).address.as_ref() == Some(&address) => {
                return self.assign(now, node, Some(duty)).await;
            }
            (Err(error), _) => return Err(ChangeError::Unreachable { id: id.0, address, reason: error.to_string() }),
        };
        if seated.is_some_and(|node| node != other.node && other.node.member == id) {
            return Err(ChangeError::OtherDisk(id.0));
        }
        self.vet(now, id, &address, &other)?;
        if now.seat(other.node).is_none() {
            let mut seats = now.seats();
            // An earlier attempt with this id may have been left unfinished.
            seats.retain(|node, _| node.member != id);
            seats.insert(other.node, other.seat);
            self.commit(now, now.voters(), seats).await?;
            tracing::info!("member {id} at {address} is joining");
            return Ok(Step::Advanced);
        }
        let entries_behind = self.entries_behind(other.node).ok_or(ChangeError::Unavailable)?;
        if gains_nothing.is_none() && !(other.is_seated && entries_behind <= IN_STEP_ENTRIES) {
            return Ok(Step::CatchingUp { entries_behind });
        }
        self.assign(now, other.node, Some(duty)).await
    }

    /// Whether the server that has answered is the one that the operator means, and may be a member.
    fn vet(&self, now: &Membership, id: MemberId, address: &str, other: &Introduction) -> Result<()> {
        let own_address = other.seat.address.clone().unwrap_or_default();
        let (id, level, needed) = (id.0, other.seat.level.0, now.level().0);
        if other.node.member.0 != id || !own_address.eq_ignore_ascii_case(address) {
            return Err(ChangeError::OtherMember { id: other.node.member.0, address: own_address });
        }
        if other.roster.as_ref().is_some_and(|roster| roster.cluster != self.cluster()) {
            return Err(ChangeError::OtherCluster(id));
        }
        if other.is_seated && now.seat(other.node).is_none() {
            return Err(ChangeError::WasRemoved(id));
        }
        if level < needed { Err(ChangeError::TooOld { id, level, needed }) } else { Ok(()) }
    }

    fn entries_behind(&self, node: NodeId) -> Option<u64> {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let matched = metrics.replication.as_ref()?.get(&node)?.map_or(0, |last| last.index + 1);
        Some((metrics.last_log_index? + 1).saturating_sub(matched))
    }

    /// Gives a member a duty, or with none removes it.
    async fn assign(&self, now: &Membership, node: NodeId, duty: Option<Duty>) -> Result<Step> {
        if now.duty(node) == duty {
            return Ok(Step::Done { changed: false });
        }
        let (mut voters, mut seats) = (now.voters(), now.seats());
        if if duty == Some(Duty::Voter) { voters.insert(node) } else { voters.remove(&node) } {
            self.require_quorum(now, &voters, node).await?;
        }
        if node == self.peers.own {
            // Its successor does the rest, so that the cluster is never led from outside.
            return self.pass_lead(now, None).await.map(|()| Step::Advanced);
        }
        match duty {
            Some(duty) => drop(seats.entry(node).and_modify(|seat| seat.observes = duty == Duty::Observer)),
            None => drop(seats.remove(&node)),
        }
        self.commit(now, voters, seats).await?;
        tracing::info!("member {node} is now: {}", duty.map_or("removed", Duty::as_str));
        Ok(Step::Done { changed: true })
    }

    /// Asks anew, since a member that died a moment ago has answered its last heartbeat.
    async fn require_quorum(&self, now: &Membership, voters: &BTreeSet<NodeId>, changed: NodeId) -> Result<()> {
        if voters.is_empty() {
            return Err(ChangeError::LastVoter(changed.member.0));
        }
        let ask = |voter: &NodeId| {
            let peer = now.peer(*voter);
            async move { (peer.node, self.peers.is_present(&peer).await) }
        };
        let (mut answers, mut silent) = (voters.iter().map(ask).collect::<FuturesUnordered<_>>(), voters.clone());
        while voters.len() - silent.len() <= voters.len() / 2 {
            let Some((voter, is_present)) = answers.next().await else {
                let ids = |nodes: &BTreeSet<NodeId>| nodes.iter().map(|node| node.member.0).collect();
                return Err(ChangeError::NoQuorum { voters: ids(voters), silent: ids(&silent) });
            };
            silent.retain(|other| !(is_present && *other == voter));
        }
        Ok(())
    }

    /// Makes another voter lead: the one that is named, or else the most current.
    pub(super) async fn pass_lead(&self, now: &Membership, named: Option<NodeId>) -> Result<()> {
        if now.voters().iter().all(|voter| *voter == self.peers.own) {
            return Err(ChangeError::LastVoter(self.id().0));
        }
        for follower in failover::successors(&self.raft, self.heartbeat) {
            if named.is_none_or(|named| named == follower.node)
                && follower.entries_behind <= IN_STEP_ENTRIES
                && self.peers.is_present(&now.peer(follower.node)).await
            {
                let leader = failover::transfer(&self.raft, self.term(), self.heartbeat, follower.node).await;
                let is_wanted = leader.is_some_and(|leader| named.is_none_or(|named| named == leader));
                return if is_wanted { Ok(()) } else { Err(ChangeError::NoSuccessor) };
            }
        }
        Err(ChangeError::NoSuccessor)
    }

    async fn commit(&self, before: &Membership, voters: BTreeSet<NodeId>, mut seats: Seats) -> Result<()> {
        // A server that ran alone has had no address on record.
        seats.entry(self.peers.own).and_modify(|seat| *seat = self.peers.seat.in_place_of(seat));
        let edits = vec![ChangeMembers::ReplaceAllVoters(voters), ChangeMembers::ReplaceAllNodes(seats)];
        let unchanged = Precondition::LastMembershipLogId { last_membership_log_id: before.log_id() };
        let written = self.raft.change_membership_if(ChangeMembers::Batch(edits), true, [unchanged]).await;
        written.map(drop).map_err(|error| {
            tracing::debug!(%error, "the membership was not changed");
            ChangeError::Unavailable
        })
    }
}
