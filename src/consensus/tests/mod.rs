//! Consensus under faults of the network and the disk that real ones cannot be given.

mod disks;
mod switchboard;

use std::io;
use std::sync::OnceLock;

use openraft::raft::{TransferLeaderRequest, VoteRequest, VoteResponse};
use rollcall_sdk::wire::ChangeNews;
use rollcall_sdk::{ChangeError, ClusterChange, Duty};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::greeting::Purpose;
use super::types::{LogId, Types, Vote};
use super::*;
use crate::state::State;
use crate::storage::OsDisk;
use switchboard::{Fate, Switchboard};

const SNAPSHOT_AFTER: u64 = 16 << 10;

struct Forgetful;

impl Replica for Forgetful {
    fn apply(&self, _: i64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn capture(&self) -> State {
        State::default()
    }

    fn replace(&self, _: State) {}
}

struct Node {
    started: Arc<OnceLock<Arc<Consensus>>>,
    _task: AbortOnDropHandle<()>,
    disk: Arc<disks::Stallable>,
    _directory: TempDir,
}

fn address(id: u64) -> String {
    format!("member-{id}:1")
}

impl Node {
    /// It joins unless it is among the founders.
    fn start(board: &Arc<Switchboard>, id: u64, founders: u64) -> Node {
        Node::start_at(board, id, &address(id), founders)
    }

    fn start_at(board: &Arc<Switchboard>, id: u64, own: &str, founders: u64) -> Node {
        let directory = TempDir::new().unwrap();
        let listed = (1..=founders).map(|id| (MemberId(id), address(id))).chain([(MemberId(id), own.into())]).collect();
        let disk = Arc::new(disks::Stallable::new(OsDisk::open(directory.path()).unwrap()));
        let setup = Setup {
            identity: Identity::open(disk.clone(), Some(MemberId(id)), listed, id > founders).unwrap(),
            network: Some(board.line(own)),
            clock: Arc::new(|| 0),
            replica: Arc::new(Forgetful),
            questions: mpsc::channel(1).0,
            heartbeat: Duration::from_millis(50),
            snapshot_after: SNAPSHOT_AFTER,
            client_address: String::new(),
            level: Level(1),
        };
        let started = Arc::new(OnceLock::new());
        let slot = started.clone();
        let task = tokio::spawn(async move {
            let mut tasks = tokio::task::JoinSet::new();
            let consensus = Consensus::start(setup, &mut tasks).await.unwrap();
            slot.get_or_init(|| consensus);
            tasks.join_all().await;
        });
        Node { started, _task: AbortOnDropHandle::new(task), disk, _directory: directory }
    }

    async fn consensus(&self) -> &Consensus {
        eventually("a start", async || self.started.get()).await
    }
}

pub(crate) async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let looking = async {
        loop {
            match look().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), looking).await.unwrap_or_else(|_| panic!("no {what}"))
}

async fn leader_among<'a>(nodes: impl Iterator<Item = &'a Node> + Clone) -> &'a Consensus {
    eventually("leader", async || {
        for node in nodes.clone() {
            let consensus = node.consensus().await;
            if consensus.confirm_leadership().await.is_some() {
                return Some(consensus);
            }
        }
        None
    })
    .await
}

async fn outcome_of(mut changing: Changing<'_>) -> Result<bool, ChangeError> {
    let outcome =
        async || if let ChangeNews::Outcome(outcome) = changing.advance().await { Some(outcome) } else { None };
    eventually("outcome", outcome).await
}

async fn add(through: &Consensus, id: u64, observer: bool) {
    assert_eq!(outcome_of(through.change(ClusterChange::Add { id, address: address(id), observer })).await, Ok(true));
}

fn duty_of(id: u64, membership: &Membership) -> Option<Duty> {
    membership.duty(membership.node(MemberId(id))?)
}

#[tokio::test]
async fn an_addition_that_is_truncated_seats_nobody_and_can_be_made_again() {
    let board = Switchboard::new();
    let nodes: Vec<_> = (1..=4).map(|id| Node::start(&board, id, 3)).collect();
    let newcomer = address(4);
    // An entry that names the newcomer reaches only the newcomer.
    board.set_rule(move |from, to, bytes| {
        let names_it = bytes.windows(newcomer.len()).any(|window| window == newcomer.as_bytes());
        if names_it && from != newcomer && to != newcomer { Fate::Break } else { Fate::Pass }
    });
    let old = eventually("uncommitted entry", async || {
        let leader = leader_among(nodes[..3].iter()).await;
        let mut changing = leader.change(ClusterChange::Add { id: 4, address: address(4), observer: false });
        let arrival = eventually("entry", async || duty_of(4, &nodes[3].started.get()?.membership()));
        tokio::select! {
            _ = changing.advance() => None,
            _ = arrival => Some(leader),
        }
    })
    .await;
    let (newcomer, cut_off) = (nodes[3].consensus().await, [address(old.id().0), address(4)]);
    board.set_rule(
        move |from, to, _| {
            if cut_off.iter().any(|one| one == from || one == to) { Fate::Break } else { Fate::Pass }
        },
    );
    let new = leader_among(nodes[..3].iter().filter(|node| node.started.get().unwrap().id() != old.id())).await;
    board.set_rule(|_, _, _| Fate::Pass);
    eventually("truncation", async || duty_of(4, &old.membership()).is_none().then_some(())).await;
    assert_eq!((duty_of(4, &new.membership()), *newcomer.peers.is_seated.borrow()), (None, false));

    add(old, 4, false).await;
    eventually("vote", async || {
        duty_of(4, &newcomer.applied_membership().borrow()).filter(|duty| *duty == Duty::Voter)
    })
    .await;
    assert_eq!(newcomer.membership().0.get_joint_config().len(), 1);
}

#[tokio::test]
async fn of_two_additions_of_one_id_the_later_wins() {
    let board = Switchboard::new();
    let founders = [1, 2].map(|id| Node::start(&board, id, 2));
    let leader = leader_among(founders.iter()).await;
    let begin = async |at: &str| {
        let node = Node::start_at(&board, 3, at, 2);
        let mut changing = leader.change(ClusterChange::Add { id: 3, address: at.into(), observer: true });
        eventually("seat", async || {
            changing.advance().await;
            let applied = leader.applied_membership().borrow().clone();
            applied.members().any(|(_, seat, _)| seat.address.as_deref() == Some(at)).then_some(())
        })
        .await;
        (node, changing)
    };
    // The entry that names it never reaches it, so it takes no seat.
    board.set_rule(|_, to, bytes| {
        let is_log = to == "earlier:1" && bytes.windows(to.len()).any(|window| window == to.as_bytes());
        if is_log { Fate::Break } else { Fate::Pass }
    });
    let ((_first, earlier), (_second, later)) = (begin("earlier:1").await, begin("later:1").await);
    assert_eq!(outcome_of(earlier).await, Err(ChangeError::Displaced(3)));
    assert_eq!(outcome_of(later).await, Ok(true));
}

#[tokio::test]
async fn an_observer_that_reads_nothing_holds_up_neither_writes_nor_the_trimming_of_the_log() {
    let board = Switchboard::new();
    let nodes = [1, 2].map(|id| Node::start(&board, id, 1));
    let leader = leader_among(nodes[..1].iter()).await;
    add(leader, 2, true).await;
    let metrics = || leader.raft.metrics().borrow_watched().clone();
    let write = async || {
        let (term, _) = leader.confirm_leadership().await.unwrap();
        assert!(leader.commit_as_leader(term, vec![0; SNAPSHOT_AFTER as usize / 4].into()).await);
    };

    board.set_rule(|_, to, _| if to == address(2) { Fate::Stall } else { Fate::Pass });
    let stalled_at = metrics().last_log_index.unwrap();
    eventually("trimming", async || {
        write().await;
        metrics().purged.filter(|purged| purged.index > stalled_at + 1)
    })
    .await;

    board.set_rule(|_, _, _| Fate::Pass);
    let (observer, last) = (nodes[1].consensus().await, metrics().last_log_index.map(LogIndex));
    eventually("catching up", async || (*observer.applied.borrow() >= last).then_some(())).await;
}

#[tokio::test]
async fn a_follower_that_once_gave_up_its_leader_in_error_stands_by_it_again() {
    let board = Switchboard::new();
    let nodes = [1, 2, 3].map(|id| Node::start(&board, id, 3));
    let leader = leader_among(nodes.iter()).await;
    let follower = |step| nodes[(leader.id().0 + step) as usize % 3].consensus();
    let (misled, rival) = (follower(0).await, follower(1).await);
    let vote = leader.raft.metrics().borrow_watched().vote;
    eventually("a follower", async || (misled.raft.metrics().borrow_watched().vote == vote).then_some(())).await;
    drop(misled.raft.handle_transfer_leader(TransferLeaderRequest::new(vote, leader.peers.own, None)).await.unwrap());

    let later = Vote::new(leader.role().1 + 1, rival.peers.own);
    let beyond_any_log = LogId::new(vote.leader_id, u64::MAX / 2);
    let peer = rival.membership().peer(misled.peers.own);
    eventually("a refusal", async || {
        let request = Purpose::PreVote(VoteRequest::new(later, Some(beyond_any_log)));
        rival.peers.call::<VoteResponse<Types>>(&peer, request).await.ok().filter(|answer| !answer.vote_granted)
    })
    .await;
}
