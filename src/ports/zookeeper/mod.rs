//! The ZooKeeper port: a codec over the service layer for unchanged ZooKeeper clients, in plain text or TLS.

mod admission;
mod codes;
mod jute;
mod probation;
mod reply;
mod request;
mod session;
mod traffic;
mod words;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rollcall_sdk::TlsError;
use rollcall_sdk::wire::FrameReader;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::{Backend, identities_of, tcp};
use crate::security::{Holder, Tls};
use crate::seldom::seldom;
use crate::service::Census;
use crate::settings::Settings;
use crate::state::Identity;
use admission::{Policy, Standing};
use probation::Probation;
use session::{Handshake, Peer};
use traffic::Traffic;

/// Connections that may wait to be accepted, as when a whole fleet reconnects.
pub const BACKLOG: u32 = 4096;
/// How long a connection may take to say what it wants, and to get in.
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);

struct Port {
    backend: Arc<Backend>,
    settings: Settings,
    address: SocketAddr,
    policy: Policy,
    tls: Option<(TlsAcceptor, Tls)>,
    strangers: Census,
    traffic: Traffic,
    started: Instant,
}

/// Returns the task that serves the port.
pub fn serve(
    listener: TcpListener,
    address: SocketAddr,
    capacity: usize,
    settings: &Settings,
    tls: &Tls,
    backend: Arc<Backend>,
) -> Result<impl Future<Output = ()> + use<>, TlsError> {
    let policy = Policy {
        secured: tls.is_secured(),
        digest_users: settings.zk_digest_users.clone(),
        super_digest: settings.zk_super_digest.clone(),
        anonymous_networks: settings.zk_anonymous_networks.clone(),
    };
    let tls = tls.tcp_server()?.map(|config| (config.into(), tls.clone()));
    let (settings, traffic, started) = (settings.clone(), Traffic::default(), Instant::now());
    let port =
        Arc::new(Port { backend, settings, address, policy, tls, strangers: Census::default(), traffic, started });
    Ok(tcp::accept(listener, "ZooKeeper", capacity, tcp::WhenFull::Wait, move |socket, from| {
        port.clone().serve_socket(socket, from)
    }))
}

impl Port {
    async fn serve_socket(self: Arc<Self>, mut socket: TcpStream, from: SocketAddr) -> io::Result<()> {
        let deadline = Instant::now() + OPENING_TIMEOUT;
        socket.set_nodelay(true)?;
        let is_tls = timeout_at(deadline, tcp::starts_with_tls(&socket)).await??;
        let Some((acceptor, tls)) = self.tls.as_ref().filter(|_| is_tls) else {
            let (reader, writer) = socket.split();
            return self.serve_stream(reader, writer, from, Vec::new(), deadline).await;
        };
        // Boxed, so that plain connections do not carry the size of a TLS session.
        Box::pin(async {
            let vigil = tls.vigil();
            let stream = timeout_at(deadline, acceptor.accept(socket)).await?;
            let stream = stream.inspect_err(|error| seldom!(info, %from, %error, "refused a ZooKeeper client"))?;
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
            let certified =
                chain.first().and_then(|own| Holder::of(own).ok()).into_iter().flat_map(identities_of).collect();
            let (reader, writer) = tokio::io::split(stream);
            tokio::select! {
                served = self.serve_stream(reader, writer, from, certified, deadline) => served,
                () = vigil.until_distrusted(from, || chain.clone()) => Ok(()),
            }
        })
        .await
    }

    async fn serve_stream(
        &self,
        mut reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        from: SocketAddr,
        certified: Vec<Identity>,
        deadline: Instant,
    ) -> io::Result<()> {
        let meter = self.traffic.open(from);
        let standing = Standing::new(&self.policy, from.ip(), certified);
        let mut start = [0; 4];
        timeout_at(deadline, reader.read_exact(&mut start)).await??;
        if let Some(word) = words::parse(&start) {
            let text = words::answer(word, self, standing.admitted).await;
            timeout_at(deadline, session::finish(writer, text.as_bytes())).await??;
            // Closing with input unread, such as the newline after `echo ruok`, would reset the connection.
            return timeout_at(deadline, tokio::io::copy(&mut reader.take(64), &mut tokio::io::sink()))
                .await?
                .map(drop);
        }
        let mut reader = FrameReader::new(start.as_slice().chain(reader), session::STRANGER_FRAME_BYTES);
        let handshake =
            Handshake::decode(&timeout_at(deadline, reader.next_bytes()).await??).map_err(io::Error::other)?;
        let Some(member) = self.backend.member.get() else { return Ok(()) };
        let probation = match standing.admitted {
            true => None,
            false => tokio::select! {
                begun = timeout_at(deadline, Probation::begin(&self.strangers, standing.address)) => Some(begun?),
                () = reader.until_end() => return Ok(()),
            },
        };
        let rations = &self.backend.rations;
        session::serve(
            Peer { member, policy: &self.policy, standing, probation, meter: &meter, rations, deadline },
            handshake,
            reader,
            writer,
        )
        .await
    }
}

#[cfg(test)]
mod mutated;
