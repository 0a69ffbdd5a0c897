//! The members' network on QUIC: an endpoint of its own, so that clients cannot crowd out heartbeats.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use quinn::{Connection, Endpoint};
use rollcall_sdk::{ConnectError, TlsError, net};
use tokio::sync::mpsc;

use super::network::{Network, Stream};
use crate::security::{Role, Tls};
use crate::seldom::seldom;

pub const PEER_ALPN: &[u8] = b"rollcall-member";
const STREAMS: u32 = 256;
/// A silent connection is given up and dialled anew, since quinn's retries would back off for too long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// After losses, a sender may have too few packets under way to be acknowledged at once, and heartbeats wait with it.
const ACK_DELAY: Duration = Duration::from_millis(5);

pub struct QuicNetwork {
    endpoint: Endpoint,
    client: quinn::ClientConfig,
    tls: Tls,
    /// The inner lock lets one caller dial while others wait for its connection.
    connections: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Connection>>>>>,
    /// Where each peer was last reached.
    resolved: Mutex<HashMap<String, SocketAddr>>,
    incoming: tokio::sync::Mutex<mpsc::Receiver<Stream>>,
}

impl QuicNetwork {
    /// Serves on `endpoint` until that is closed.
    pub fn start(endpoint: Endpoint, tls: Tls) -> Result<Self, TlsError> {
        let (mut transport, mut acknowledgements) = (net::transport(STREAMS, IDLE_TIMEOUT), net::acknowledgements());
        acknowledgements.max_ack_delay(Some(ACK_DELAY));
        transport.ack_frequency_config(Some(acknowledgements));
        let transport = Arc::new(transport);
        let (mut server, mut client) = (tls.quic_server(PEER_ALPN)?, tls.quic_client(PEER_ALPN)?);
        server.transport_config(transport.clone());
        client.transport_config(transport);
        endpoint.set_server_config(Some(server));
        let (streams, incoming) = mpsc::channel(STREAMS as usize);
        tokio::spawn(accept_connections(endpoint.clone(), tls.clone(), streams));
        let (connections, resolved) = Default::default();
        Ok(QuicNetwork { endpoint, client, tls, connections, resolved, incoming: incoming.into() })
    }

    async fn connection(&self, address: &str) -> Result<Connection, ConnectError> {
        let slot = self.connections.lock().entry(address.into()).or_default().clone();
        let alive = |slot: &Option<Connection>| slot.clone().filter(|connection| connection.close_reason().is_none());
        let Ok(mut slot) = slot.try_lock() else {
            // Sharing the other caller's failure keeps callers from queueing up behind a dead peer.
            return alive(&*slot.lock().await).ok_or_else(|| ConnectError::lost("it could not be dialled"));
        };
        match alive(&slot) {
            Some(connection) => Ok(connection),
            None => Ok(slot.insert(self.dial(address).await?).clone()),
        }
    }

    async fn dial(&self, address: &str) -> Result<Connection, ConnectError> {
        let local_is_v4 = self.endpoint.local_addr().map_err(ConnectError::lost)?.is_ipv4();
        let remotes = net::resolve(address).await?.into_iter().filter(|remote| remote.is_ipv4() == local_is_v4);
        let vigil = self.tls.vigil();
        let connection = net::connect_to_any(remotes, |remote| {
            net::connect(&self.endpoint, self.client.clone(), remote, net::host_of(address))
        })
        .await?;
        if !is_member(&self.tls, &connection) {
            return Err(ConnectError::Untrusted("it is not a member's".into()));
        }
        tokio::spawn(vigil.over_quic(connection.clone()));
        self.resolved.lock().insert(address.into(), connection.remote_address());
        Ok(connection)
    }
}

impl Network for QuicNetwork {
    fn open<'a>(&'a self, address: &'a str) -> BoxFuture<'a, Result<Stream, ConnectError>> {
        Box::pin(async move {
            let (writer, reader) = self.connection(address).await?.open_bi().await?;
            Ok(Stream::new(reader, writer))
        })
    }

    fn accept(&self) -> BoxFuture<'_, Option<Stream>> {
        Box::pin(async { self.incoming.lock().await.recv().await })
    }

    fn is_gone<'a>(&'a self, address: &'a str, patience: Duration) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(remote) = self.resolved.lock().get(address).copied() else { return false };
            net::port_is_closed(remote, patience).await
        })
    }
}

fn is_member(tls: &Tls, connection: &Connection) -> bool {
    !tls.is_secured() || tls.holder(connection).is_some_and(|holder| holder.role == Role::Member)
}

async fn accept_connections(endpoint: Endpoint, tls: Tls, streams: mpsc::Sender<Stream>) {
    while let Some(incoming) = endpoint.accept().await {
        let (tls, streams) = (tls.clone(), streams.clone());
        tokio::spawn(async move {
            let (from, vigil) = (incoming.remote_address(), tls.vigil());
            let connection = match incoming.await {
                Ok(connection) => connection,
                Err(error @ quinn::ConnectionError::TransportError(_)) => {
                    return seldom!(warn, %from, %error, "refused a peer");
                }
                Err(_) => return,
            };
            if !is_member(&tls, &connection) {
                let by = tls.holder(&connection).map(|holder| holder.subject);
                seldom!(warn, %from, by, "refused a peer whose certificate is not a member's");
                return connection.close(0u32.into(), b"this port is for members only");
            }
            tokio::spawn(vigil.over_quic(connection.clone()));
            while let Ok((writer, reader)) = connection.accept_bi().await
                && streams.send(Stream::new(reader, writer)).await.is_ok()
            {}
        });
    }
}
