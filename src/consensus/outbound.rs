//! Raft's requests to other members.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream as Requests, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use rollcall_sdk::wire;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::sync::Notify;

use super::greeting::{PeerError, PeerRefusal, Purpose};
use super::network::Stream;
use super::peers::{Peer, Peers};
use super::types::{NodeId, Seat, Snapshot, Types, Vote};
use crate::storage::{self, Disk, SnapshotFile, StorageError};

const SNAPSHOT_PIECE_BYTES: usize = 1 << 20;

type Rpc<T> = Result<T, RPCError<Types>>;

pub(super) struct Outbound {
    pub peers: Arc<Peers>,
    pub disk: Arc<dyn Disk>,
    pub snapshot_due: Arc<Notify>,
}

impl openraft::RaftNetworkFactory<Types> for Outbound {
    type Network = Remote;

    async fn new_client(&mut self, target: NodeId, seat: &Seat) -> Remote {
        let peer = Peer { node: target, address: seat.address.clone() };
        Remote {
            peers: self.peers.clone(),
            disk: self.disk.clone(),
            snapshot_due: self.snapshot_due.clone(),
            peer,
            failing: None,
        }
    }

    /// Heartbeats are what tells the operator of a peer that is out of reach.
    async fn new_heartbeat_client(&mut self, target: NodeId, seat: &Seat) -> Remote {
        Remote { failing: Some(AtomicBool::new(false)), ..self.new_client(target, seat).await }
    }
}

pub(super) struct Remote {
    peers: Arc<Peers>,
    disk: Arc<dyn Disk>,
    snapshot_due: Arc<Notify>,
    peer: Peer,
    /// Whether the last request failed, if changes of that are to be logged.
    failing: Option<AtomicBool>,
}

impl Remote {
    fn judge<T>(&self, result: Result<T, PeerError>) -> Rpc<T> {
        if self.failing.as_ref().is_some_and(|failing| failing.swap(result.is_err(), Relaxed) != result.is_err()) {
            match &result {
                Ok(_) => tracing::info!("member {} is in touch", self.peer.node),
                Err(error) => tracing::warn!("member {} is out of touch: {error}", self.peer.node),
            }
        }
        result.inspect_err(|_| self.peers.doubt(self.peer.node)).map_err(|error| Unreachable::new(&error).into())
    }

    async fn call<T: DeserializeOwned>(&self, purpose: Purpose) -> Rpc<T> {
        self.judge(self.peers.call(&self.peer, purpose).await)
    }

    async fn send_snapshot(&self, vote: Vote, file: SnapshotFile) -> Result<SnapshotResponse<Types>, PeerError> {
        if file.is_condemned() {
            // Raft ignores a request for a snapshot while it is taking another.
            self.snapshot_due.notify_one();
            return Err(PeerError::failed("the snapshot is damaged, and is being replaced"));
        }
        let mut stream = self.peers.open(&self.peer, Purpose::Snapshot(vote)).await?;
        let mut offset = 0;
        loop {
            let source = file.clone();
            let piece = storage::unblock(&self.disk, move || read_piece(&source, offset)).await?;
            let piece = piece.inspect_err(|failure| self.replace(&file, failure)).map_err(io::Error::from)?;
            wire::send(&mut stream.writer, &piece).await?;
            if piece.is_empty() {
                return Ok(stream.reader.next::<Result<_, PeerRefusal>>().await??);
            }
            offset += piece.len() as u64;
        }
    }

    /// The state in memory is sound, so the file can be made anew.
    fn replace(&self, file: &SnapshotFile, failure: &StorageError) {
        if file.condemn() {
            tracing::error!("{}; taking a new snapshot in its place, but check the disk", failure.without_advice());
            self.snapshot_due.notify_one();
        }
    }
}

/// The empty piece at the end vouches for the file.
fn read_piece(file: &SnapshotFile, offset: u64) -> Result<Bytes, StorageError> {
    if offset == file.size() {
        file.verify()?;
    }
    file.read_raw(offset, SNAPSHOT_PIECE_BYTES)
}

fn too_slow() -> io::Error {
    io::Error::other("it is too far behind")
}

impl NetStreamAppend<Types> for Remote {
    /// Requests go out without waiting for answers. The peer ends the stream once it has answered the last.
    fn stream_append<'s, S>(
        &'s mut self,
        mut requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Rpc<BoxStream<'s, Rpc<AppendResult<Types>>>>>
    where
        S: Requests<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let this = &*self;
        Box::pin(async move {
            // Heartbeats hold no log back.
            let broken_off =
                if this.failing.is_none() { this.peers.replication(this.peer.node) } else { Default::default() };
            let opened = broken_off.run_until_cancelled(this.peers.open(&this.peer, Purpose::Append)).await;
            let Stream { reader, mut writer } = match opened.unwrap_or_else(|| Err(too_slow().into())) {
                Ok(stream) => stream,
                Err(error) => return this.judge(Err(error)),
            };
            let all_sent = Arc::new(AtomicBool::new(false));
            let mark = all_sent.clone();
            let send = async move {
                let mut buffer = Vec::new();
                while let Some(request) = requests.next().await {
                    buffer.clear();
                    wire::encode_frame(&mut buffer, &request);
                    writer.write_all(&buffer).await?;
                }
                mark.store(true, Relaxed);
                writer.shutdown().await
            };
            let answers = stream::unfold(Some((reader, all_sent, broken_off)), move |state| async move {
                let (mut reader, all_sent, broken_off) = state?;
                let next = reader.next::<Result<StreamAppendResult<Types>, PeerRefusal>>();
                let answer = match broken_off.run_until_cancelled(next).await.unwrap_or_else(|| Err(too_slow())) {
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && all_sent.load(Relaxed) => {
                        return None;
                    }
                    Err(error) => Err(error.into()),
                    Ok(answer) => answer.map(|result| result.map_err(Into::into)).map_err(Into::into),
                };
                let rest = answer.is_ok().then_some((reader, all_sent, broken_off));
                Some((this.judge(answer), rest))
            });
            // A failure to send is not reported: the peer stops reading after a conflict, and its answer says why.
            let sending = send.then(|_: io::Result<()>| std::future::pending::<()>());
            Ok(answers.take_until(sending).boxed())
        })
    }
}

impl NetVote<Types> for Remote {
    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Rpc<VoteResponse<Types>> {
        self.call(Purpose::Vote(request)).await
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Rpc<VoteResponse<Types>> {
        self.call(Purpose::PreVote(request)).await
    }
}

impl NetTransferLeader<Types> for Remote {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Rpc<TransferLeaderResponse<Types>> {
        self.call(Purpose::TransferLeader(request)).await
    }
}

impl NetSnapshot<Types> for Remote {
    type SnapshotData = SnapshotFile;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_snapshot(vote, snapshot.snapshot) => sent.map_err(|error| Unreachable::new(&error).into()),
            closed = cancel => Err(closed.into()),
        }
    }
}

impl NetBackoff<Types> for Remote {
    fn backoff(&self) -> Option<Backoff> {
        None
    }
}
