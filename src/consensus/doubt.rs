//! A member whose log has lost its end may have acknowledged what it no longer has. Its vote could then elect a leader
//! that lacks a committed write. So it first learns a floor: a log id that no such write is beyond. It supports only
//! candidates that reach the floor, and is itself again once its own log does.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use openraft::async_runtime::WatchReceiver;
use openraft::storage::RaftLogStorage;
use openraft::{RaftLogReader, ServerState};
use parking_lot::Mutex;
use rollcall_sdk::Duty;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::greeting::Purpose;
use super::log_store::{self, LogStore};
use super::types::{LogId, NodeId, Vote};
use super::{Consensus, ConsensusError, Membership};
use crate::storage::Log;

const NEW_REPORT_AFTER: Duration = Duration::from_secs(1);
const SAME_REPORT_AFTER: Duration = Duration::from_secs(10);

/// The last id of a log; none if it is empty.
type Last = Option<LogId>;

/// Ordered by how much it allows, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Over,
    Floor(Last),
    Ignorant,
}

pub(super) struct Doubt(Mutex<Stage>);

impl Doubt {
    pub fn of(log: &Log) -> Self {
        Doubt(Mutex::new(if log.doubt().is_some() { Stage::Ignorant } else { Stage::Over }))
    }

    pub fn lasts(&self) -> bool {
        *self.0.lock() != Stage::Over
    }

    pub fn lets_vote_for(&self, candidate: Last) -> bool {
        *self.0.lock() <= Stage::Floor(candidate)
    }

    /// Every floor stays true, and the lowest is kept: the only log that reached a higher one may be cut back.
    fn ease(&self, stage: Stage) {
        let mut known = self.0.lock();
        *known = stage.min(*known);
    }
}

/// How far a member's log reaches.
#[derive(Serialize, Deserialize)]
pub(super) struct Reach {
    last: Last,
    /// Its vote, if it leads.
    leads: Option<Vote>,
    membership: Membership,
    applied: Membership,
}

impl Consensus {
    pub(super) async fn reach(&self) -> io::Result<Reach> {
        let metrics = self.raft.metrics().borrow_watched().clone();
        Ok(Reach {
            last: self.last_in_log().await?.max(metrics.last_applied),
            leads: (metrics.state == ServerState::Leader).then_some(metrics.vote),
            membership: self.peers.membership(),
            applied: self.peers.applied.borrow().clone(),
        })
    }

    async fn last_in_log(&self) -> io::Result<Last> {
        Ok(LogStore(self.log.clone()).get_log_state().await?.last_log_id)
    }
}

/// Returns once there is no doubt.
pub(super) async fn resolve(consensus: Arc<Consensus>) -> Result<(), ConsensusError> {
    let Consensus { log, doubt, raft, .. } = &*consensus;
    let Some(file) = log.doubt() else { return Ok(()) };
    let vote = LogStore(log.clone()).read_vote().await.map_err(ConsensusError::stopped)?;
    // The whole log may be lost. Other founders know who has joined since, but a sole founder would hear of nobody.
    let founders = consensus.peers.roster.get().map(|roster| &roster.seats).filter(|seats| seats.len() > 1);
    let memberships = [founders.map(Membership::of_founders).unwrap_or_default(), Membership::default()];
    let mut inquiry = Inquiry { consensus: &consensus, vote, memberships };
    let (mut reported, mut reported_at) = (String::new(), Instant::now());
    loop {
        let found = inquiry.find_floor().await;
        doubt.ease(found.as_ref().map_or(Stage::Ignorant, |floor| Stage::Floor(*floor)));
        if doubt.lets_vote_for(consensus.last_in_log().await.map_err(ConsensusError::stopped)?) {
            break;
        }
        let awaited = match found {
            Err(Unheard(members)) => format!(
                "so it does not vote until it hears from a leader or from {members}; if that can never be, stop it \
                 and delete {}, which may lose the last writes",
                file.display()
            ),
            Ok(_) => "and it waits for a leader to send that again".into(),
        };
        if reported_at.elapsed() >= if awaited == reported { SAME_REPORT_AFTER } else { NEW_REPORT_AFTER } {
            tracing::warn!("this member's log has lost its end, {awaited}");
            (reported, reported_at) = (awaited, Instant::now());
        }
        tokio::time::sleep(consensus.heartbeat).await;
    }
    log_store::durably(|done| log.flush(done)).await.map_err(ConsensusError::Disk)?;
    log.end_doubt().await.map_err(ConsensusError::stopped)?;
    doubt.ease(Stage::Over);
    raft.runtime_config().elect(true);
    match consensus.membership().voters() == BTreeSet::from([consensus.peers.own]) {
        true => tracing::warn!("there is no other voter, so any write at the lost end of the log is gone"),
        false => tracing::info!("no voter has a committed write that this member lost; it votes again"),
    }
    Ok(())
}

/// Those whose answer is lacking, in words.
struct Unheard(String);

struct Inquiry<'a> {
    consensus: &'a Consensus,
    /// No later leader was told anything that the log has lost.
    vote: Option<Vote>,
    /// The latest in anybody's log, and the latest that anybody has applied. The lost end may have changed either.
    memberships: [Membership; 2],
}

impl Inquiry<'_> {
    /// A leader has every committed write, and otherwise some voter has. The voters are asked twice, since a leader
    /// that still counts this member's acknowledgement can commit, and then die, between two answers of one round.
    async fn find_floor(&mut self) -> Result<Last, Unheard> {
        let mut floor = None;
        for _ in 0..2 {
            let answers = self.ask_all().await;
            if let Some(leader) = answers.values().find(|reach| self.is_from_leader(reach)) {
                return Ok(leader.last);
            }
            // One that is joining may have been given its vote in the lost end.
            let needed = self.members(|duty| duty != Duty::Observer);
            let unheard: Vec<_> =
                needed.iter().filter(|node| !answers.contains_key(node)).map(|node| format!("member {node}")).collect();
            if needed.is_empty() {
                return Err(Unheard("any other member".into()));
            } else if !unheard.is_empty() {
                return Err(Unheard(unheard.join(" and ")));
            }
            let voters = self.members(|duty| duty == Duty::Voter);
            floor = voters.iter().filter_map(|voter| answers.get(voter)?.last).max().max(floor);
        }
        Ok(floor)
    }

    fn is_from_leader(&self, reach: &Reach) -> bool {
        reach.leads.is_some() && reach.leads >= self.vote
    }

    fn members(&self, is_wanted: impl Fn(Duty) -> bool) -> BTreeSet<NodeId> {
        let nodes = self.memberships.iter().flat_map(|known| known.seats().into_keys().map(move |node| (known, node)));
        nodes.filter(|(known, node)| known.duty(*node).is_some_and(&is_wanted)).map(|(_, node)| node).collect()
    }

    fn learn(&mut self, memberships: [&Membership; 2]) {
        for (known, other) in self.memberships.iter_mut().zip(memberships) {
            if other.log_id() > known.log_id() {
                known.clone_from(other);
            }
        }
    }

    /// This member is among those asked. A leader's answer ends the round.
    async fn ask_all(&mut self) -> BTreeMap<NodeId, Reach> {
        let (consensus, peers) = (self.consensus, &self.consensus.peers);
        let applied = peers.applied.borrow().clone();
        self.learn([&peers.latest_membership(), &applied]);
        let ask = |node: NodeId| {
            let [latest, applied] = &self.memberships;
            let peer = if latest.seat(node).is_some() { latest.peer(node) } else { applied.peer(node) };
            tokio::time::timeout(consensus.patience(), async move {
                match node == peers.own {
                    true => Some((node, consensus.reach().await.ok()?)),
                    false => Some((node, peers.call(&peer, Purpose::Reach).await.ok()?)),
                }
            })
        };
        let mut asked: FuturesUnordered<_> = self.members(|_| true).into_iter().map(ask).collect();
        let mut answers = BTreeMap::new();
        while !answers.values().any(|reach| self.is_from_leader(reach))
            && let Some(answer) = asked.next().await
        {
            answers.extend(answer.ok().flatten());
        }
        if peers.membership().log_id().is_none() {
            // Two that have lost everything could together have made members of whom nobody else here knows.
            answers.retain(|node, reach| *node == peers.own || reach.membership.log_id().is_some());
        }
        answers.values().for_each(|reach| self.learn([&reach.membership, &reach.applied]));
        answers
    }
}
