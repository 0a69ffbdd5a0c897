//! An operator's change, on the member that was asked for it. It has the leader take one step after another, and
//! the leader remembers nothing in between, so a change survives an election and may be repeated.

use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use rollcall_sdk::wire::ChangeNews;
use rollcall_sdk::{ChangeError, ClusterChange};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Consensus;
use super::greeting::Purpose;

const PAUSE: Duration = Duration::from_millis(50);
/// A newcomer shows no progress while it is sent a snapshot.
const LONGEST_STALL: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub change: ClusterChange,
    /// An earlier step has changed something.
    pub is_begun: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Done {
        changed: bool,
    },
    /// Something has changed, and more is to do.
    Advanced,
    CatchingUp {
        entries_behind: u64,
    },
}

pub struct Changing<'a> {
    consensus: &'a Consensus,
    attempt: Attempt,
    /// When a step last succeeded.
    stepped_at: Instant,
    /// The least that the newcomer has been behind, and since when.
    closest: (u64, Instant),
}

impl Consensus {
    pub fn change(&self, change: ClusterChange) -> Changing<'_> {
        let (attempt, now) = (Attempt { change, is_begun: false }, Instant::now());
        Changing { consensus: self, attempt, stepped_at: now, closest: (u64::MAX, now) }
    }

    /// Enough for an election, or for a server to start.
    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs(5).max(self.heartbeat * 40)
    }
}

impl Changing<'_> {
    /// Takes one step. The change is over with the first news that is an outcome.
    pub async fn advance(&mut self) -> ChangeNews {
        let step = tokio::time::timeout(self.consensus.patience() * 2, self.ask_leader()).await;
        let news = match step.unwrap_or(Err(ChangeError::Unavailable)) {
            Ok(Step::Done { changed }) => return ChangeNews::Outcome(Ok(changed || self.attempt.is_begun)),
            Ok(Step::Advanced) => {
                (self.attempt.is_begun, self.stepped_at) = (true, Instant::now());
                return ChangeNews::Waiting;
            }
            Ok(Step::CatchingUp { entries_behind }) => {
                (self.attempt.is_begun, self.stepped_at) = (true, Instant::now());
                if entries_behind < self.closest.0 {
                    self.closest = (entries_behind, Instant::now());
                } else if self.closest.1.elapsed() > LONGEST_STALL {
                    return ChangeNews::Outcome(Err(ChangeError::Stalled));
                }
                ChangeNews::CatchingUp { entries_behind }
            }
            Err(error) if may_pass(&error) && self.stepped_at.elapsed() < self.consensus.patience() => {
                ChangeNews::Waiting
            }
            Err(error) => return ChangeNews::Outcome(Err(error)),
        };
        tokio::time::sleep(PAUSE).await;
        news
    }

    async fn ask_leader(&self) -> Result<Step, ChangeError> {
        let Consensus { raft, peers, .. } = self.consensus;
        let leader = raft.metrics().borrow_watched().current_leader.ok_or(ChangeError::Unavailable)?;
        if leader == peers.own {
            return self.consensus.take_step(self.attempt.clone()).await;
        }
        let answer = peers.call(&peers.membership().peer(leader), Purpose::Change(self.attempt.clone())).await;
        answer.unwrap_or(Err(ChangeError::Unavailable))
    }
}

fn may_pass(error: &ChangeError) -> bool {
    matches!(error, ChangeError::Unavailable | ChangeError::Unreachable { .. } | ChangeError::NoSuccessor)
}
