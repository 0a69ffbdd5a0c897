//! Accepting TCP connections, but never so many that the log and snapshots run out of file descriptors.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use crate::seldom::seldom;
use crate::service::Census;

const TLS_RECORD: u8 = 0x16;
/// Pausing after this many lets heartbeats through a storm of clients.
const ACCEPTS_PER_TURN: usize = 32;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// For storage, name look-ups and probes.
const RESERVED_DESCRIPTORS: u64 = 256;
const MAX_HTTP_CONNECTIONS: u64 = 256;

/// How many connections each port may have at once.
pub struct Capacity {
    pub zookeeper: usize,
    pub http: usize,
}

impl Capacity {
    pub fn of_this_process() -> Self {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u32::MAX.into());
        let spare = limit - RESERVED_DESCRIPTORS.min(limit / 2);
        let http = MAX_HTTP_CONNECTIONS.min(spare / 8);
        Capacity { zookeeper: (spare - http) as usize, http: http as usize }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    /// New connections stay in the listener's backlog. Shortly before, those of an address that has many are closed.
    Wait,
    /// For short exchanges, where an old connection is an idle one and a new one must not be kept waiting.
    DropOldest,
}

/// Waits for the first byte. No HTTP method, and no ZooKeeper frame of a permitted length, starts as TLS does.
pub(super) async fn starts_with_tls(socket: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    socket.peek(&mut first).await.map(|_| first == [TLS_RECORD])
}

/// Serves connections for ever.
pub(super) async fn accept<F>(
    listener: TcpListener,
    port: &'static str,
    capacity: usize,
    when_full: WhenFull,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let (mut connections, mut has_warned) = (JoinSet::new(), false);
    let mut by_age = VecDeque::<AbortHandle>::new();
    let census = Census::default();
    for accepted in 1usize.. {
        if accepted % ACCEPTS_PER_TURN == 0 {
            super::rations::give_way().await;
        }
        while connections.try_join_next().is_some() {}
        if connections.len() >= capacity {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("the {port} port is full at {capacity} connections");
            }
            if let Some(oldest) = by_age.pop_front() {
                oldest.abort();
            }
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((socket, from)) => {
                let place = census.admit(capacity, from.ip());
                if place.is_none() && when_full == WhenFull::Wait {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(%from, "the {port} port is full for this address, near {capacity} connections");
                    }
                    continue;
                }
                let served = serve(socket, from);
                let connection = connections.spawn(async move {
                    let _place = place;
                    served.await.inspect_err(|error| tracing::debug!(port, %from, %error, "a connection ended"))
                });
                if when_full == WhenFull::DropOldest {
                    by_age.retain(|older| !older.is_finished());
                    by_age.push_back(connection);
                }
            }
            Err(error) => {
                seldom!(warn, %error, "cannot accept a client on the {port} port");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
