//! Finds a server that answers.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use quinn::{ClientConfig, Endpoint};
use rand::seq::SliceRandom;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::learning::{Learning, Learnt};
use super::{Credentials, Link};
use crate::net::{self, Certificate};
use crate::{Config, ConnectError, Result, ServerFailure, wire};

const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
/// How long the listed servers are tried before the learnt ones, and how often again while those are silent.
const LIST_PACE: Duration = Duration::from_millis(200);
/// A change reaches all of them at once, and what overflows the socket's buffer comes again only after a timeout.
const CONNECTIONS_PER_SOCKET: usize = 128;

type Resolver = for<'a> fn(&'a str) -> BoxFuture<'a, Result<Vec<SocketAddr>, ConnectError>>;

pub(crate) struct Dialer {
    /// In the order to try them: random at first, and then with the last one used at the end.
    servers: Vec<String>,
    learning: Learning,
    last_server: Option<Arc<str>>,
    last_address: Option<SocketAddr>,
    quic: ClientConfig,
    config: Config,
    loopback_only: bool,
    pub credentials: Credentials,
    resolve: Resolver,
}

fn quic_config(config: &Config) -> Result<ClientConfig> {
    let authorities = config.ca.as_deref().filter(|_| !config.insecure).map(net::read_authorities).transpose()?;
    let certificate = config.certificate.as_ref().map(|(chain, key)| Certificate::read(chain, key)).transpose()?;
    let mut quic = net::client_config(wire::ALPN, authorities, certificate.as_ref())?;
    quic.transport_config(Arc::new(net::transport(0, IDLE_TIMEOUT)));
    Ok(quic)
}

impl Dialer {
    pub fn new(config: &Config) -> Result<Self> {
        let credentials = Credentials::default();
        credentials.add(&config.credentials)?;
        let mut servers = config.servers()?;
        servers.shuffle(&mut rand::rng());
        Ok(Dialer {
            servers,
            learning: Learning::default(),
            last_server: None,
            last_address: None,
            quic: quic_config(config)?,
            config: config.clone(),
            loopback_only: config.ca.is_none() && !config.insecure,
            credentials,
            resolve: |server| Box::pin(net::resolve(server)),
        })
    }

    pub fn server_count(&self) -> usize {
        self.servers.len()
    }

    pub fn is_listed(&self, server: &str) -> bool {
        self.servers.iter().any(|listed| listed == server)
    }

    /// Keeps up with the members' addresses, for as long as the link lasts.
    pub async fn learn(&self, link: &Link) {
        if !self.config.keeps_to_list {
            self.learning.listen(link, &self.servers, true).await;
        }
    }

    pub async fn learn_once(&self, link: &Link) {
        if !self.config.keeps_to_list {
            self.learning.listen(link, &self.servers, false).await;
        }
    }

    /// The last link has served its purpose.
    pub fn was_served(&mut self) {
        self.learning.links_in_vain = 0;
    }

    /// Tries each server, and tells `failed` of each failure of a listed one as it happens.
    pub async fn dial(&mut self, failed: impl Fn(ServerFailure)) -> Option<Link> {
        // Certificates are renewed under running programs.
        match self.last_address.map(|_| quic_config(&self.config)) {
            Some(Ok(renewed)) => self.quic = renewed,
            Some(Err(error)) => tracing::warn!(%error, "keeping the certificates as they were"),
            None => {}
        }
        let learnt = self.learning.candidates(self.last_server.as_deref());
        let link = if learnt.servers.is_empty() {
            self.dial_listed(&failed).await?
        } else {
            let lead = self.learning.lead(self.servers.len(), learnt.servers.len());
            let link = self.dial_both(&learnt, lead, &failed).await?;
            let is_listed = self.is_listed(&link.server);
            self.learning.has_wasted_lead = is_listed && (self.learning.has_wasted_lead || lead.is_some());
            link
        };
        if let Some(used) = self.servers.iter().position(|server| **server == *link.server) {
            self.servers.rotate_left(used + 1);
        }
        self.learning.links_in_vain += 1;
        (self.last_server, self.last_address) = (Some(link.server.clone()), Some(link.address()));
        Some(link)
    }

    async fn dial_listed(&self, failed: &impl Fn(ServerFailure)) -> Option<Link> {
        let attempt = async |server: &String| {
            let dialed = self.dial_server(server, |_| true).await;
            dialed.map_err(|reason| failed(ServerFailure { server: server.clone(), reason }))
        };
        net::first_success(self.servers.iter().map(&attempt).collect()).await.ok()
    }

    /// The two kinds are tried side by side, so that learnt members that are out of reach hold up no listed one.
    async fn dial_both(
        &self,
        learnt: &Learnt,
        lead: Option<Duration>,
        failed: &impl Fn(ServerFailure),
    ) -> Option<Link> {
        let (listed_failed, learnt_failed) = (Notify::new(), Notify::new());
        let listed = async {
            if let Some(lead) = lead
                && timeout(lead, learnt_failed.notified()).await.is_ok()
            {
                return self.dial_listed(failed).await.ok_or(());
            }
            loop {
                if let Some(link) = self.dial_listed(failed).await {
                    return Ok(link);
                }
                listed_failed.notify_one();
                if timeout(LIST_PACE, learnt_failed.notified()).await.is_ok() {
                    return Err(());
                }
            }
        };
        let attempt = async |server: &String| {
            learnt.verify(self.dial_server(server, |address| learnt.may_dial(address)).await?).await
        };
        let others = async {
            if lead.is_none() {
                drop(timeout(LIST_PACE, listed_failed.notified()).await);
            }
            let found = net::first_success(learnt.servers.iter().map(&attempt).collect()).await;
            found.map_err(|_| learnt_failed.notify_one())
        };
        tokio::select! {
            Ok(link) = listed => Some(link),
            Ok(link) = others => Some(link),
            else => None,
        }
    }

    /// Resolves the name anew, since servers move.
    async fn dial_server(&self, server: &str, may_dial: impl Fn(SocketAddr) -> bool) -> Result<Link, ConnectError> {
        let mut addresses = (self.resolve)(server).await?;
        addresses.retain(|address| may_dial(*address));
        addresses.shuffle(&mut rand::rng());
        addresses.sort_by_key(|address| Some(*address) == self.last_address);
        net::connect_to_any(addresses, |address| self.dial_address(server, address)).await
    }

    async fn dial_address(&self, server: &str, address: SocketAddr) -> Result<Link, ConnectError> {
        if self.loopback_only && !net::is_loopback(address) {
            return Err(ConnectError::NoAuthority);
        }
        let endpoint = shared_endpoint(address).map_err(ConnectError::lost)?;
        let connection = net::connect(&endpoint, self.quic.clone(), address, net::host_of(server)).await?;
        Ok(Link::new(server.into(), connection, endpoint, self.credentials.clone()))
    }
}

/// An endpoint has large buffers, so clients share the newest of their address family. It is driven by the runtime
/// that made it, so each runtime has its own.
fn shared_endpoint(remote: SocketAddr) -> std::io::Result<Arc<Endpoint>> {
    type Endpoints = HashMap<(tokio::runtime::Id, SocketAddr), Weak<Endpoint>>;
    static ENDPOINTS: LazyLock<Mutex<Endpoints>> = LazyLock::new(Mutex::default);

    let local = net::unspecified_like(remote);
    let key = (tokio::runtime::Handle::current().id(), local);
    let mut endpoints = ENDPOINTS.lock();
    let newest = endpoints.get(&key).and_then(Weak::upgrade);
    if let Some(endpoint) = newest.filter(|endpoint| endpoint.open_connections() < CONNECTIONS_PER_SOCKET) {
        return Ok(endpoint);
    }
    let endpoint = Arc::new(net::endpoint(local, net::endpoint_config(), None)?);
    endpoints.retain(|_, endpoint| endpoint.strong_count() > 0);
    endpoints.insert(key, Arc::downgrade(&endpoint));
    Ok(endpoint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn connections_share_a_socket_until_it_has_many() {
        let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let (address, config) = (silent.local_addr().unwrap(), quic_config(&Config::new("localhost")).unwrap());
        let dial = |_| {
            let endpoint = shared_endpoint(address).unwrap();
            (endpoint.connect_with(config.clone(), address, "localhost").unwrap(), endpoint)
        };
        let dialed: Vec<_> = (0..=CONNECTIONS_PER_SOCKET).map(dial).collect();
        let sharing = dialed.iter().filter(|(_, endpoint)| Arc::ptr_eq(endpoint, &dialed[0].1));
        assert_eq!(sharing.count(), CONNECTIONS_PER_SOCKET);
    }

    #[tokio::test]
    async fn a_name_is_resolved_again_at_each_attempt() {
        static ANSWER: Mutex<Option<SocketAddr>> = Mutex::new(None);
        let mut dialer = Dialer::new(&Config::new("registry.test")).unwrap();
        dialer.resolve = |_| Box::pin(async { Ok(ANSWER.lock().iter().copied().collect()) });
        for _ in 0..2 {
            let closed = std::net::UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            *ANSWER.lock() = Some(closed);
            let reasons = Mutex::new(Vec::new());
            assert!(dialer.dial(|failure| reasons.lock().push(failure.reason)).await.is_none());
            assert_eq!(reasons.into_inner(), [ConnectError::PortClosed(closed.port())]);
        }
    }
}
