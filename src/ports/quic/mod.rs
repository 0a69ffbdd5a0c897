//! The native port, which the SDK and the command line use.

mod backup;
mod calls;
mod cluster;
mod drain;
mod feeds;
mod lists;
mod operator;
mod session;
mod turns;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use quinn::{Endpoint, Incoming, RecvStream, SendStream, ServerConfig, TransportConfig};
use rollcall_sdk::wire::{self, FrameReader, Hello, Purpose, Refusal};
use rollcall_sdk::{TlsError, net};
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::budget::Ration;
use super::{Backend, identities_of, rations};
use crate::security::Tls;
use crate::seldom::seldom;
use crate::service::{Census, allowance_among};
use crate::state::{Caller, Identity};
use lists::PackedLists;
use turns::{Kind, Turns};

/// One that is idle takes about 50 KB.
const MAX_CONNECTIONS: usize = 60_000;
/// A session, its feeds, its statistics and a query, with room for each to be replaced, and the members' addresses.
const STREAMS: u32 = 9;
/// A process that stops drains all its providers at once. Room for streams costs memory, so it comes only then.
const STREAMS_WHILE_DRAINING: u32 = 1024;
/// Each keeps a list of its service's consumers, and asks every member about them again and again.
const MAX_DRAINS: usize = 8192;
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// Answering a handshake costs a signature. Pausing after this many lets heartbeats through a storm of clients.
const HANDSHAKES_PER_TURN: usize = 16;
/// With a longer queue, a storm would have the member answer only handshakes that their clients have given up on.
const MAX_WAITING_HANDSHAKES: usize = 64;

/// Enough for a hello and for requests about feeds. Only sessions need more.
const SMALL_FRAME_BYTES: usize = 16 << 10;
/// A connection that drains can have a thousand hellos under way, so longer ones take turns.
const USUAL_HELLO_BYTES: usize = 1 << 10;

/// What all connections share.
struct Port {
    backend: Arc<Backend>,
    tls: Tls,
    turns: Turns,
    drains: Census,
    lists: PackedLists,
}

struct Client {
    port: Arc<Port>,
    connection: quinn::Connection,
    certified: Vec<Identity>,
    /// For its streams other than drains.
    slots: Semaphore,
    long_hellos: Semaphore,
    turns: Turns,
}

impl Client {
    async fn turn(&self, kind: Kind) -> io::Result<Ration> {
        self.turns.take(&self.port.turns, kind).await
    }

    async fn hear_hello(&self, stream: &mut Stream) -> io::Result<Hello> {
        stream.reader.set_max_frame_bytes(SMALL_FRAME_BYTES);
        let is_long = stream.reader.next_length().await? > USUAL_HELLO_BYTES;
        let _turn = if is_long { Some(self.long_hellos.acquire().await) } else { None };
        stream.reader.next().await
    }
}

struct Stream {
    reader: FrameReader<RecvStream>,
    writer: SendStream,
}

impl Stream {
    async fn greet(&mut self, answer: Result<impl Serialize, Refusal>) -> io::Result<()> {
        wire::send(&mut self.writer, &answer).await
    }

    async fn refuse(mut self, refusal: Refusal) -> io::Result<()> {
        self.greet(Err::<(), _>(refusal)).await
    }
}

/// Prepares the endpoint, and returns the task that serves it until it is closed.
pub fn serve(endpoint: Endpoint, tls: Tls, backend: Arc<Backend>) -> Result<impl Future<Output = ()>, TlsError> {
    let mut config = tls.quic_server(wire::ALPN)?;
    config.max_incoming(MAX_WAITING_HANDSHAKES);
    endpoint.set_server_config(Some(config.clone()));
    let port = Arc::new(Port {
        backend,
        tls,
        turns: Turns::of_port(),
        drains: Census::default(),
        lists: PackedLists::default(),
    });
    Ok(async move {
        let (mut connections, census, mut has_warned) = (JoinSet::new(), Census::default(), false);
        for accepted in 1usize.. {
            let Some(incoming) = endpoint.accept().await else { return };
            while connections.try_join_next().is_some() {}
            let from = incoming.remote_address();
            if connections.len() >= MAX_CONNECTIONS / 2 && !incoming.remote_address_validated() {
                // Forged addresses must not take the rest.
                drop(incoming.retry());
            } else if let Some(place) = census.admit(MAX_CONNECTIONS, from.ip()) {
                let mut config = config.clone();
                config.transport_config(Arc::new(transport(allowance_among(connections.len()))));
                let served = serve_connection(incoming, config, port.clone());
                connections.spawn(served.map(|()| drop(place)));
            } else {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%from, "the client port is full for this address, near {MAX_CONNECTIONS} connections");
                }
                incoming.refuse();
            }
            if accepted % HANDSHAKES_PER_TURN == 0 {
                rations::give_way().await;
            }
        }
    })
}

fn transport(allowance: usize) -> TransportConfig {
    let mut transport = net::transport(STREAMS, IDLE_TIMEOUT);
    // It is for clients to keep their connections alive.
    transport.keep_alive_interval(None).send_window(allowance as u64);
    // A session that is not being read must leave room for the feeds' confirmations.
    let window = allowance as u32;
    transport.stream_receive_window((window - window / 4).into()).receive_window(window.into());
    transport
}

async fn serve_connection(incoming: Incoming, config: ServerConfig, port: Arc<Port>) {
    let (from, vigil) = (incoming.remote_address(), port.tls.vigil());
    let handshake = async { incoming.accept_with(Arc::new(config))?.await };
    let connection =
        match tokio::time::timeout(HELLO_TIMEOUT, handshake).await.unwrap_or(Err(quinn::ConnectionError::TimedOut)) {
            Ok(connection) => connection,
            Err(error @ quinn::ConnectionError::TransportError(_)) => {
                return seldom!(info, %from, %error, "refused a client");
            }
            Err(error) => return tracing::debug!(%from, %error, "a handshake failed"),
        };
    let certified = port.tls.holder(&connection).into_iter().flat_map(identities_of).collect();
    let ([slots, long_hellos], turns) = ([STREAMS as usize; 2].map(Semaphore::new), Turns::of_connection());
    let client = Arc::new(Client { port, connection, certified, slots, long_hellos, turns });
    let mut streams = JoinSet::new();
    streams.spawn(vigil.over_quic(client.connection.clone()).map(Ok));
    while let Ok((writer, reader)) = client.connection.accept_bi().await {
        while streams.try_join_next().is_some() {}
        let stream = Stream { reader: FrameReader::new(reader, USUAL_HELLO_BYTES), writer };
        let served = serve_stream(stream, client.clone());
        streams
            .spawn(async move { served.await.inspect_err(|error| tracing::debug!(%from, %error, "a stream ended")) });
    }
}

async fn serve_stream(mut stream: Stream, client: Arc<Client>) -> io::Result<()> {
    let backend = &*client.port.backend;
    if tokio::time::timeout(HELLO_TIMEOUT, stream.reader.next::<u32>()).await?? != wire::VERSION {
        return stream.refuse(Refusal::Version(wire::VERSION)).await;
    }
    let hello = tokio::time::timeout(HELLO_TIMEOUT, client.hear_hello(&mut stream)).await??;
    if !wire::credentials_fit(&hello.credentials) {
        return Err(io::Error::other("too many or too long credentials"));
    }
    let Some(member) = backend.member.get() else { return stream.refuse(Refusal::Unavailable).await };
    let digests = hello.credentials.iter().map(|credentials| Identity::digest(credentials));
    let caller = Caller::new(client.connection.remote_address().ip(), client.certified.iter().cloned().chain(digests))
        .on_server(backend.is_secured);
    let _slot = if matches!(hello.purpose, Purpose::Drain(_)) {
        client.connection.set_max_concurrent_bi_streams(STREAMS_WHILE_DRAINING.into());
        None
    } else {
        Some(client.slots.try_acquire().map_err(io::Error::other)?)
    };
    match hello.purpose {
        Purpose::Session { timeout_ms, resume } => {
            session::serve(stream, &client.port, member, caller, timeout_ms, resume).await
        }
        Purpose::Feeds => feeds::serve(stream, &backend.registry, member, caller).await,
        Purpose::Drain(request) => match client.port.drains.admit(MAX_DRAINS, caller.address()) {
            Some(_place) => drain::serve(stream, backend, member, caller, request).await,
            None => stream.refuse(Refusal::Full).await,
        },
        Purpose::Order(order) => operator::order(stream, &client, member, caller, order).await,
        Purpose::History(root, query) => operator::history(stream, &client, member, caller, (root, query)).await,
        Purpose::Tokens => operator::tokens(stream, backend, member, caller).await,
        Purpose::Backup { allow_stale } => backup::serve(stream, &client, member, caller, allow_stale).await,
        Purpose::Calls { root, age_ms } => calls::serve(stream, &backend.registry, member, caller, root, age_ms).await,
        Purpose::Status => {
            let turn = client.turn(Kind::Status).await?;
            let status = member.cluster_status().await;
            drop(turn);
            stream.greet(Ok(status)).await
        }
        Purpose::Members => cluster::advertise(stream, member).await,
        Purpose::Change(change) => cluster::change(stream, backend, member, caller, change).await,
    }
}
