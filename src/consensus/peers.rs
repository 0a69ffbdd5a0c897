//! Finds other members, and decides whose streams to admit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::select_ok;
use openraft::RaftMetrics;
use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::WatchReceiverOf;
use parking_lot::Mutex;
use rollcall_sdk::model::ClusterId;
use rollcall_sdk::wire;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Membership;
use super::greeting::{Greeting, Introduction, PEER_VERSION, PeerError, PeerRefusal, Purpose};
use super::identity::{Addresses, Identity, Roster};
use super::network::{Network, Stream};
use super::types::{LogId, NodeId, Seat, Types};

const INTRODUCTION_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Peers {
    /// None on a server that has no address for other members.
    network: Option<Arc<dyn Network>>,
    pub own: NodeId,
    /// What this member says of itself.
    pub seat: Seat,
    /// The operator's `--cluster`.
    pub listed: Addresses,
    seed: Option<Vec<u8>>,
    /// Set once it is on disk.
    pub roster: OnceLock<Roster>,
    pub is_joining: AtomicBool,
    /// A cluster that has addressed this very disk, before it had one.
    pub invitation: watch::Sender<Option<ClusterId>>,
    /// The last other cluster to have addressed this member's id on another disk.
    pub claim: watch::Sender<Option<ClusterId>>,
    /// The last membership in the log of the leader that called last. A leader calls only on its members.
    pub called_under: watch::Sender<Option<LogId>>,
    pub is_seated: watch::Sender<bool>,
    started_seated: bool,
    /// The latest membership that another member has said it has applied.
    heard: Mutex<Membership>,
    /// The last membership applied. Unlike the last one in the log, it cannot be truncated.
    pub applied: watch::Sender<Membership>,
    pub metrics: OnceLock<WatchReceiverOf<Types, RaftMetrics<Types>>>,
    routes: Mutex<HashMap<NodeId, Route>>,
}

#[derive(Default)]
struct Route {
    /// Where the member was last sought.
    address: Option<String>,
    /// It has answered there, and nothing has failed since.
    is_proven: bool,
    replication: CancellationToken,
}

impl Peers {
    pub fn new(identity: &Identity, seat: Seat, network: Option<Arc<dyn Network>>) -> Self {
        Peers {
            network,
            own: identity.node(),
            seat,
            listed: identity.listed.clone(),
            seed: identity.seed.clone(),
            roster: identity.record.roster.clone().map_or_else(OnceLock::new, OnceLock::from),
            is_joining: AtomicBool::new(identity.joins),
            invitation: Default::default(),
            claim: Default::default(),
            called_under: Default::default(),
            is_seated: Default::default(),
            started_seated: identity.record.seated_at.is_some(),
            heard: Mutex::default(),
            applied: Default::default(),
            metrics: OnceLock::new(),
            routes: Mutex::default(),
        }
    }

    pub fn cluster(&self) -> ClusterId {
        self.roster.get().map(|roster| roster.cluster).unwrap_or_default()
    }

    /// The last membership in the log, which is the one that Raft goes by.
    pub fn membership(&self) -> Membership {
        let stored = self.metrics.get().map(|metrics| metrics.borrow_watched().membership_config.clone());
        stored.map(|stored| Membership((*stored).clone())).unwrap_or_default()
    }

    pub fn hear_of(&self, membership: Membership) {
        let mut heard = self.heard.lock();
        if membership.log_id() > heard.log_id() {
            *heard = membership;
        }
    }

    /// The last membership in the log, or a later one that this member has only heard of.
    pub fn latest_membership(&self) -> Membership {
        let heard = self.heard.lock().clone();
        std::cmp::max_by_key(heard, self.membership(), Membership::log_id)
    }

    pub fn introduction(&self) -> Introduction {
        let is_seated = *self.is_seated.borrow();
        Introduction {
            node: self.own,
            seat: self.seat.clone(),
            listed: self.listed.clone(),
            roster: self.roster.get().cloned(),
            is_joining: self.is_joining.load(Relaxed),
            is_seated,
            was_seated: is_seated || self.started_seated,
            applied: self.applied.borrow().clone(),
            seed: self.seed.clone(),
        }
    }

    /// Whether the greeting is meant for this very disk, and comes from a member. A sender that is unknown here is
    /// believed if it has a later membership, or a member that is behind could never follow a newcomer.
    pub fn admit(&self, greeting: &Greeting) -> Result<(), PeerRefusal> {
        let is_foreign = greeting.cluster.is_some_and(|theirs| theirs != self.cluster());
        if is_foreign && greeting.to.is_some_and(|to| to.member == self.own.member && to != self.own) {
            self.claim.send_replace(greeting.cluster);
        }
        match (self.roster.get(), greeting.to) {
            (Some(roster), _) if greeting.cluster != Some(roster.cluster) => {
                Err(PeerRefusal::OtherCluster(roster.cluster))
            }
            (_, to) if to.map(|to| to.member) != Some(self.own.member) => {
                Err(PeerRefusal::OtherMember(self.own.member))
            }
            (_, to) if to != Some(self.own) => Err(PeerRefusal::OtherDisk),
            (None, _) => {
                self.invitation.send_replace(greeting.cluster);
                Err(PeerRefusal::Starting)
            }
            (Some(roster), _) => {
                let known = self.applied.borrow().clone();
                let is_member = match known.log_id() {
                    Some(_) => known.seat(greeting.from).is_some(),
                    None => roster.seats.contains_key(&greeting.from),
                };
                if !is_member && greeting.membership <= known.log_id() {
                    return Err(PeerRefusal::NotAMember);
                }
                if matches!(greeting.purpose, Purpose::Append) {
                    self.called_under.send_replace(greeting.membership);
                }
                Ok(())
            }
        }
    }

    /// Either the list or the membership may be out of date, so where they differ the member is sought at both.
    async fn locate(&self, node: NodeId, recorded: Option<&str>) -> Result<String, PeerError> {
        let mut candidates: Vec<_> =
            recorded.into_iter().chain(self.listed.get(&node.member).map(|at| &**at)).collect();
        candidates.dedup();
        let proven = self.routes.lock().get(&node).filter(|route| route.is_proven).and_then(|at| at.address.clone());
        let address = match (candidates.as_slice(), proven) {
            ([only], _) => only.to_string(),
            (_, Some(proven)) if candidates.contains(&proven.as_str()) => return Ok(proven),
            ([], _) => return Err(PeerError::failed("it has no address")),
            _ => select_ok(candidates.iter().map(|address| Box::pin(self.find_at(node, address)))).await?.0.to_owned(),
        };
        let mut routes = self.routes.lock();
        let route = routes.entry(node).or_default();
        (route.address, route.is_proven) = (Some(address.clone()), candidates.len() > 1);
        Ok(address)
    }

    async fn find_at<'a>(&self, node: NodeId, address: &'a str) -> Result<&'a str, PeerError> {
        match self.introduce_to(address, Some(node)).await?.node {
            found if found == node => Ok(address),
            found if found.member == node.member => Err(PeerRefusal::OtherDisk.into()),
            found => Err(PeerRefusal::OtherMember(found.member).into()),
        }
    }

    /// Has the member sought anew, after a failure.
    pub fn doubt(&self, node: NodeId) {
        self.routes.lock().entry(node).and_modify(|route| route.is_proven = false);
    }

    async fn greet(&self, address: &str, to: Option<NodeId>, purpose: Purpose) -> Result<Stream, PeerError> {
        let network = self.network.as_deref().ok_or_else(|| PeerError::failed("this member has no --cluster"))?;
        let mut stream = network.open(address).await?;
        let cluster = self.roster.get().map(|roster| roster.cluster);
        let membership = self.metrics.get().and_then(|metrics| *metrics.borrow_watched().membership_config.log_id());
        let mut greeting = wire::frame(&PEER_VERSION);
        wire::encode_frame(&mut greeting, &Greeting { cluster, from: self.own, membership, to, purpose });
        stream.writer.write_all(&greeting).await?;
        Ok(stream)
    }

    pub async fn open(&self, to: &Peer, purpose: Purpose) -> Result<Stream, PeerError> {
        let address = self.locate(to.node, to.address.as_deref()).await?;
        self.greet(&address, Some(to.node), purpose).await.inspect_err(|_| self.doubt(to.node))
    }

    /// A request with one answer.
    pub async fn call<T: DeserializeOwned>(&self, to: &Peer, purpose: Purpose) -> Result<T, PeerError> {
        answer_on(self.open(to, purpose).await?).await.inspect_err(|_| self.doubt(to.node))
    }

    /// Asks whoever is at the address who it is.
    pub async fn introduce(&self, address: &str) -> Result<Introduction, PeerError> {
        self.introduce_to(address, None).await
    }

    /// The same, and tells it who was expected there.
    pub async fn introduce_to(&self, address: &str, expected: Option<NodeId>) -> Result<Introduction, PeerError> {
        let exchange = async { answer_on(self.greet(address, expected, Purpose::Introduce).await?).await };
        let answer = tokio::time::timeout(INTRODUCTION_TIMEOUT, exchange).await;
        answer.unwrap_or_else(|_| Err(PeerError::failed("it does not answer")))
    }

    /// Whether the member answers now, and can take part.
    pub async fn is_present(&self, peer: &Peer) -> bool {
        if peer.node == self.own {
            return true;
        }
        let Ok(address) = self.locate(peer.node, peer.address.as_deref()).await else { return false };
        self.introduce(&address).await.is_ok_and(|other| other.node == peer.node && other.is_seated)
    }

    pub async fn is_gone(&self, node: NodeId, patience: Duration) -> bool {
        let address = self.routes.lock().get(&node).and_then(|route| route.address.clone());
        let Some((network, address)) = self.network.as_deref().zip(address) else { return false };
        network.is_gone(&address, patience).await
    }

    /// Cancelled when the present streams of the log to this member are to be broken off.
    pub fn replication(&self, node: NodeId) -> CancellationToken {
        self.routes.lock().entry(node).or_default().replication.clone()
    }

    pub fn break_off_replication(&self, node: NodeId) {
        std::mem::take(&mut self.routes.lock().entry(node).or_default().replication).cancel();
    }
}

/// Another member, with the address that the membership has for it.
pub(super) struct Peer {
    pub node: NodeId,
    pub address: Option<String>,
}

impl Membership {
    pub(super) fn peer(&self, node: NodeId) -> Peer {
        Peer { node, address: self.seat(node).and_then(|seat| seat.address.clone()) }
    }
}

async fn answer_on<T: DeserializeOwned>(mut stream: Stream) -> Result<T, PeerError> {
    stream.writer.shutdown().await?;
    Ok(stream.reader.next::<Result<T, PeerRefusal>>().await??)
}
