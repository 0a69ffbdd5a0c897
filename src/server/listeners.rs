//! A server's sockets, and the rule on which of them may be open without certificates.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use quinn::Endpoint;
use rollcall_sdk::{ConnectError, net, wire};
use socket2::Type;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::Instant;

use super::{ServerError, sockets};
use crate::consensus::{Identity, PEER_ALPN};
use crate::ports::zookeeper;
use crate::security::{Tls, TlsFiles, restartable_endpoint};
use crate::settings::Settings;

/// A new pod's name may be published only after it has started.
const NAME_PATIENCE: Duration = Duration::from_secs(60);
const NAME_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Listeners {
    pub tls: Tls,
    pub clients: Endpoint,
    pub client_address: SocketAddr,
    pub peers: Option<Endpoint>,
    pub zookeeper: Option<(SocketAddr, TcpListener)>,
    pub http: Option<(SocketAddr, TcpListener)>,
}

impl Listeners {
    pub async fn bind(settings: &Settings, identity: &Identity, reserved: &[SocketAddr]) -> Result<Self, ServerError> {
        let peer_address = match identity.peer_address() {
            Some(address) => Some(resolve_own(address, || net::resolve(address)).await?),
            None => None,
        };
        let tls = match (&settings.tls_ca, &settings.tls_cert, &settings.tls_key) {
            (Some(authorities), Some(chain), Some(key)) => Tls::secured(TlsFiles {
                authorities: authorities.clone(),
                chain: chain.clone(),
                key: key.clone(),
                deny_list: settings.tls_deny.clone(),
                has_peers: peer_address.is_some(),
            })?,
            _ => Tls::unsecured()?,
        };
        let permitted = |address: SocketAddr, flag| {
            let is_safe = tls.is_secured() || settings.insecure || net::is_loopback(address);
            if is_safe { Ok(address) } else { Err(ServerError::Exposed { address, flag }) }
        };
        let quic = |address, flag, purpose| {
            let failed = |source| ServerError::Listen { protocol: "UDP", address, flag, source };
            let config = restartable_endpoint(identity.secret(), purpose);
            let socket = sockets::bind(permitted(address, flag)?, Type::DGRAM, reserved).map_err(failed)?;
            let endpoint = net::endpoint_on(socket.into(), config, None).map_err(failed)?;
            Ok::<_, ServerError>((endpoint.local_addr().map_err(failed)?, endpoint))
        };
        let (client_address, clients) = quic(settings.listen, "--listen", wire::ALPN)?;
        let peers = peer_address.map(|address| quic(address, "--cluster", PEER_ALPN)).transpose()?;
        let tcp = |address: Option<SocketAddr>, flag| {
            let failed = |address, source| ServerError::Listen { protocol: "TCP", address, flag, source };
            address
                .map(|address| listen(permitted(address, flag)?, reserved).map_err(|source| failed(address, source)))
                .transpose()
        };
        let (zookeeper, http) = (tcp(settings.zk_listen, "--zk-listen")?, tcp(settings.http_listen, "--http-listen")?);
        Ok(Listeners { tls, clients, client_address, peers: peers.map(|(_, endpoint)| endpoint), zookeeper, http })
    }

    fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        std::iter::once(&self.clients).chain(&self.peers)
    }

    /// Tells everyone who is connected, so that nobody waits out a timeout.
    pub fn close(&self) {
        self.endpoints().for_each(|endpoint| endpoint.close(0u32.into(), b"the server is stopping"));
    }

    pub async fn until_quiet(&self) {
        futures_util::future::join_all(self.endpoints().map(Endpoint::wait_idle)).await;
    }
}

fn listen(address: SocketAddr, reserved: &[SocketAddr]) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = TcpSocket::from_std_stream(sockets::bind(address, Type::STREAM, reserved)?.into());
    Ok((socket.local_addr()?, socket.listen(zookeeper::BACKLOG)?))
}

/// IPv4 is preferred, so that members whose names have both kinds of address choose alike.
async fn resolve_own<F>(address: &str, resolve: impl Fn() -> F) -> Result<SocketAddr, ServerError>
where
    F: Future<Output = Result<Vec<SocketAddr>, ConnectError>>,
{
    let (deadline, mut has_warned) = (Instant::now() + NAME_PATIENCE, false);
    loop {
        let source = match resolve().await.map(|found| found.into_iter().min_by_key(SocketAddr::is_ipv6)) {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => ConnectError::Resolve("it has no address".into()),
            Err(error) => error,
        };
        let error = ServerError::OwnAddress { address: address.into(), source };
        if Instant::now() >= deadline {
            return Err(error);
        }
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("{error}; trying for up to {NAME_PATIENCE:?}");
        }
        tokio::time::sleep(NAME_PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_member_waits_a_while_for_its_own_name() {
        let address = SocketAddr::from(([127, 0, 0, 1], 7182));
        let resolve_after = async |delay| {
            let published = Instant::now() + delay;
            let unknown = || ConnectError::Resolve("unknown".into());
            resolve_own("one:7182", || async {
                (Instant::now() >= published).then(|| vec![address]).ok_or_else(unknown)
            })
            .await
        };
        assert_eq!(resolve_after(NAME_PATIENCE / 2).await.unwrap(), address);
        assert!(matches!(resolve_after(NAME_PATIENCE * 2).await, Err(ServerError::OwnAddress { .. })));
    }
}
