//! Serves the streams that other members open.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use openraft::async_runtime::WatchReceiver;
use openraft::raft::{AppendEntriesRequest, StreamAppendResult, VoteResponse};
use rollcall_sdk::wire;
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::greeting::{Greeting, PEER_VERSION, PeerError, PeerRefusal, Purpose};
use super::network::{Network, Stream};
use super::peers::Peers;
use super::types::{Snapshot, Types, Vote};
use super::{Consensus, Question, Term, failover};
use crate::storage::{self, Disk, Snapshots};

const SNAPSHOT_PAUSE: Duration = Duration::from_secs(1);
/// The answer to news of a commit tells the leader nothing, so it waits this long for another to share a packet with.
const REPEAT_DELAY: Duration = Duration::from_millis(10);

/// What there is to serve once Raft runs.
pub(super) struct Running {
    pub consensus: Arc<Consensus>,
    pub disk: Arc<dyn Disk>,
    pub snapshots: Snapshots,
    pub questions: mpsc::Sender<Question>,
}

pub(super) async fn serve(network: Arc<dyn Network>, peers: Arc<Peers>, running: Arc<OnceLock<Running>>) {
    let mut streams = JoinSet::new();
    while let Some(stream) = network.accept().await {
        while streams.try_join_next().is_some() {}
        let (peers, running) = (peers.clone(), running.clone());
        streams.spawn(async move {
            if let Err(error) = serve_stream(stream, &peers, running.get()).await {
                tracing::debug!(%error, "a member's stream ended");
            }
        });
    }
}

async fn serve_stream(mut stream: Stream, peers: &Peers, running: Option<&Running>) -> Result<(), PeerError> {
    if stream.reader.next::<u32>().await? != PEER_VERSION {
        return refuse(&mut stream, PeerRefusal::Version(PEER_VERSION)).await;
    }
    let greeting: Greeting = stream.reader.next().await?;
    let running = match (peers.admit(&greeting).and(running.ok_or(PeerRefusal::Starting)), &greeting.purpose) {
        (_, Purpose::Introduce) => return answer(&mut stream, peers.introduction()).await,
        (Ok(running), _) => running,
        (Err(refusal), _) => return refuse(&mut stream, refusal).await,
    };
    let Consensus { raft, doubt, heartbeat, .. } = &*running.consensus;
    match greeting.purpose {
        Purpose::Introduce => Ok(()),
        Purpose::Append => running.append(stream).await,
        Purpose::Vote(request) | Purpose::PreVote(request) if !doubt.lets_vote_for(request.last_log_id) => {
            refuse(&mut stream, PeerRefusal::InDoubt).await
        }
        Purpose::TransferLeader(request) if *request.to_node_id() == peers.own && doubt.lasts() => {
            refuse(&mut stream, PeerRefusal::InDoubt).await
        }
        Purpose::Reach => answer(&mut stream, running.consensus.reach().await?).await,
        Purpose::Vote(request) => answer(&mut stream, raft.vote(request).await.map_err(PeerError::failed)?).await,
        Purpose::PreVote(request) => match failover::trusted_vote(raft, *heartbeat) {
            Some(vote) => answer(&mut stream, VoteResponse::<Types>::new(vote, None, false)).await,
            None => answer(&mut stream, raft.pre_vote(request).await.map_err(PeerError::failed)?).await,
        },
        Purpose::TransferLeader(request) => {
            answer(&mut stream, raft.handle_transfer_leader(request).await.map_err(PeerError::failed)?).await
        }
        Purpose::Snapshot(vote) => {
            let Err(error) = running.install_snapshot(&mut stream, vote).await else { return Ok(()) };
            tracing::warn!(%error, "cannot take a snapshot from member {}", greeting.from);
            // The leader tries again as soon as the stream ends, and a full disk stays full for a while.
            tokio::time::sleep(SNAPSHOT_PAUSE).await;
            Err(error)
        }
        Purpose::Propose => loop {
            running.consensus.append(stream.reader.next().await?).await?;
        },
        Purpose::Restate(seat) => {
            running.consensus.record_seat(greeting.from, seat).await;
            answer(&mut stream, ()).await
        }
        Purpose::Change(attempt) => answer(&mut stream, running.consensus.take_step(attempt).await).await,
        Purpose::Ask(_) if !*peers.is_seated.borrow() => refuse(&mut stream, PeerRefusal::Starting).await,
        Purpose::Ask(body) => {
            let (sender, receiver) = oneshot::channel();
            running.questions.send(Question { body, answer: sender }).await.map_err(PeerError::failed)?;
            answer(&mut stream, receiver.await.map_err(PeerError::failed)?).await
        }
    }
}

async fn answer(stream: &mut Stream, answer: impl Serialize) -> Result<(), PeerError> {
    Ok(wire::send(&mut stream.writer, &Ok::<_, PeerRefusal>(answer)).await?)
}

async fn refuse(stream: &mut Stream, refusal: PeerRefusal) -> Result<(), PeerError> {
    Ok(wire::send(&mut stream.writer, &Err::<(), _>(refusal)).await?)
}

impl Consensus {
    /// Whether a later leader has another entry where this member has applied one. That takes the loss of a write by
    /// every voter that had it, and Raft would not notice: it takes all that is committed to match.
    pub(super) fn is_contradicted_by(&self, request: &AppendEntriesRequest<Types>) -> bool {
        let (Some(term), Some(applied)) = (*self.term.borrow(), *self.applied.borrow()) else { return false };
        let ids = request.prev_log_id.iter().chain(request.entries.iter().map(|entry| &entry.log_id));
        // A deposed leader may well have such entries, and Raft refuses it.
        ids.take_while(|id| id.index <= applied.0).any(|id| Term::from_raft(&id.leader_id) > term)
            && request.vote >= self.raft.metrics().borrow_watched().vote
    }
}

impl Running {
    async fn append(&self, Stream { reader, mut writer }: Stream) -> Result<(), PeerError> {
        let requests = stream::unfold((reader, self.consensus.clone()), |(mut reader, consensus)| async {
            let request = reader.next::<AppendEntriesRequest<Types>>().await.ok()?;
            if consensus.is_contradicted_by(&request) {
                consensus.contradicted.notify_one();
                return None;
            }
            Some((request, (reader, consensus)))
        });
        let mut results = std::pin::pin!(self.consensus.raft.stream_append(requests));
        let (mut answers, mut last_match) = (Vec::new(), None);
        loop {
            let next = match answers.is_empty() {
                true => Ok(results.next().await),
                false => tokio::time::timeout(REPEAT_DELAY, results.next()).await,
            };
            let has_ended = matches!(next, Ok(None));
            if let Ok(Some(result)) = next {
                let result: StreamAppendResult<Types> = result.map_err(PeerError::failed)?.map_err(Into::into);
                let matched = result.as_ref().ok().copied();
                let may_wait = answers.is_empty() && matched.is_some() && matched == last_match;
                wire::encode_frame(&mut answers, &Ok::<_, PeerRefusal>(result));
                last_match = matched;
                if may_wait {
                    continue;
                }
            }
            writer.write_all(&answers).await?;
            answers.clear();
            if has_ended {
                return Ok(());
            }
        }
    }

    async fn install_snapshot(&self, stream: &mut Stream, vote: Vote) -> Result<(), PeerError> {
        let snapshots = self.snapshots.clone();
        let mut incoming = self.on_disk(move || snapshots.receive()).await?;
        loop {
            let piece: Bytes = stream.reader.next().await?;
            if piece.is_empty() {
                break;
            }
            incoming = self.on_disk(move || incoming.write(&piece).map(|()| incoming)).await?;
        }
        let file = self.on_disk(move || incoming.finish()).await?;
        let snapshot = Snapshot { meta: wire::decode(file.meta())?, snapshot: file };
        let response = self.consensus.raft.install_full_snapshot(vote, snapshot).await.map_err(PeerError::failed)?;
        answer(stream, response).await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, storage::StorageError> + Send + 'static,
    ) -> std::io::Result<T> {
        Ok(storage::unblock(&self.disk, job).await??)
    }
}
