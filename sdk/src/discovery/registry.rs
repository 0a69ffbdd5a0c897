use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::feeds::Feeds;
use super::presence::Presence;
use super::{HealthCheck, Monitor, Provider, ProviderBuilder, SubscriptionBuilder};
use crate::dubbo::{self, Root, ServiceUrl};
use crate::session::Standing;
use crate::statistics::{Meter, Reporter};
use crate::tree::Pending;
use crate::wire::Topic;
use crate::{Client, Config, ConnectError, Error, Result, net};

/// How long `connect` still hopes for a session after a member has said that it has no quorum.
const ELECTION_PATIENCE: Duration = Duration::from_secs(1);

/// The registry, for providers, consumers and monitors. Clones share one session and one connection.
///
/// ```no_run
/// # async fn example() -> rollcall_sdk::Result<()> {
/// let registry = rollcall_sdk::Registry::connect("127.0.0.1:7181").await?;
/// let provider = registry.provider("com.acme.Stock", "0.0.0.0:8080").version("1.0.0").await?;
///
/// let stock = registry.subscribe("com.acme.Stock").version("1.0.0").await?;
/// if let Some(url) = stock.pick() {
///     println!("calling {}", url.address());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Registry {
    client: Client,
    pub(super) presence: Arc<Presence>,
    pub(super) feeds: Arc<Feeds>,
    pub(super) reporter: Arc<Reporter>,
}

impl Registry {
    /// Connects, trying the servers in random order until the connect timeout.
    ///
    /// So that consumers can start in an outage, it succeeds without a session when it reaches a member that has
    /// no quorum, and even when it reaches none if a [cache directory](Config::cache_dir) is set.
    pub async fn connect(config: impl Into<Config>) -> Result<Registry> {
        let client = Client::start(config.into())?;
        let session = client.session();
        let has_cache = session.config.cache_dir.is_some();
        let has_session = |now: &Standing| now.attached.is_some();
        let no_quorum = |now: &Standing| now.failures.iter().any(|failure| failure.reason == ConnectError::NoQuorum);
        session.wait_for(|now| has_session(now) || no_quorum(now) || (has_cache && now.exhausted)).await?;
        if no_quorum(&session.standing().borrow()) {
            drop(tokio::time::timeout(ELECTION_PATIENCE, session.wait_for(has_session)).await);
        }
        Ok(Registry::from(client))
    }

    /// Connects as the environment says; see [`Config::from_env`].
    pub async fn from_env() -> Result<Registry> {
        Registry::connect(Config::from_env()?).await
    }

    /// The tree client underneath, which also tells the connection's state.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Where its services are in the tree.
    pub fn root(&self) -> &Root {
        &self.client.session().config.root
    }

    /// Describes a provider of `service` that listens on `address` (`host:port`). Await it to register.
    pub fn provider(&self, service: impl Into<String>, address: impl Display) -> ProviderBuilder<'_> {
        ProviderBuilder::new(self, service.into(), address.to_string())
    }

    /// Registers a provider by its Dubbo URL.
    ///
    /// ```no_run
    /// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
    /// let provider = registry.register("tri://0.0.0.0:50051/com.acme.Stock?version=1.0.0".parse()?).await?;
    /// # Ok(()) }
    /// ```
    pub fn register(&self, url: ServiceUrl) -> Pending<Provider> {
        Box::pin(Provider::register(self.clone(), url, None))
    }

    /// As [`register`](Self::register), for a provider that is listed only while its check passes. It does not wait
    /// for the first pass; see [`Provider::health`].
    pub fn register_checked(&self, url: ServiceUrl, check: HealthCheck) -> Pending<Provider> {
        Box::pin(Provider::register(self.clone(), url, Some(check)))
    }

    /// A handle with which the provider that has this [URL](Provider::url) records the calls that it serves.
    pub fn meter(&self, provider: &ServiceUrl) -> Meter {
        Meter::new(self.reporter.clone(), provider.clone())
    }

    /// Describes a consumer of `service`. Await it to subscribe.
    pub fn subscribe(&self, service: impl Into<String>) -> SubscriptionBuilder<'_> {
        SubscriptionBuilder::new(self, service.into())
    }

    /// Follows the providers and consumers of every service that this client may read.
    pub async fn monitor(&self) -> Result<Monitor> {
        Monitor::start(self, Topic::Everything).await
    }

    /// Follows the providers and consumers of one service, in all its groups and versions.
    pub async fn monitor_service(&self, service: &str) -> Result<Monitor> {
        dubbo::check_service(service)?;
        Monitor::start(self, Topic::Service(service.into())).await
    }

    /// Sends the last call statistics and ends the session, so that all its providers and consumers leave at once.
    /// Call it before the process exits.
    pub async fn close(&self) {
        self.reporter.close().await;
        self.client.close().await;
    }

    /// The address of this machine that routes to the registry, once a member has been reached.
    pub(super) async fn local_address(&self) -> Result<IpAddr> {
        let mut standing = self.client.session().standing();
        let reached = standing.wait_for(|now| now.link.is_some() || now.closed).await;
        let server = reached.ok().and_then(|now| Some(now.link.as_ref()?.address())).ok_or(Error::Closed)?;
        net::route_to(server).map_err(|error| Error::Config(format!("cannot find the route to {server}: {error}")))
    }
}

impl From<Client> for Registry {
    /// Discovery on a client's session. All registries made from one client are as good as clones. It must be called
    /// inside a tokio runtime.
    fn from(client: Client) -> Self {
        Registry {
            presence: client.extension(Presence::start),
            feeds: client.extension(Feeds::start),
            reporter: client.extension(Reporter::start),
            client,
        }
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Registry").field(&self.client.state()).finish()
    }
}

/// What a provider or consumer calls its application unless told: the program's name.
pub(super) fn default_application() -> &'static str {
    static NAME: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let name = program.file_stem().unwrap_or_default().to_string_lossy();
        name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-")
    });
    &NAME
}
