use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout_at;

use super::announcement::Announcement;
use super::presence::Claim;
use super::registry::default_application;
use super::warden::Warden;
use super::{Health, HealthCheck, Registry, drain};
use crate::dubbo::{self, Category, ServiceUrl, UrlBuilder};
use crate::model::NodeKind;
use crate::tree::Pending;
use crate::wire::EntryId;
use crate::{DrainReport, Error, Result};

/// A registered provider. Dropping it unregisters.
///
/// It registers itself again after its session has expired or the cluster has been wiped.
///
/// If Dubbo can call it (`tri`, `dubbo`, `grpc` or `rest`), it is listed as an instance of its application too, where
/// Dubbo 3's consumers look. The parameter `register-mode=interface` turns that off.
#[must_use = "dropping a provider unregisters it"]
pub struct Provider {
    url: ServiceUrl,
    /// It is listed as an instance too.
    has_instance: bool,
    hold: Hold,
    /// None without a check.
    health: Option<watch::Receiver<Health>>,
    /// Keeps the session open, and is dropped after the hold.
    registry: Registry,
}

/// What keeps the provider's node in the tree.
enum Hold {
    Always(Claim),
    WhileHealthy(Warden),
}

impl Hold {
    async fn release(self) -> Result<()> {
        match self {
            Hold::Always(claim) => claim.release().await,
            Hold::WhileHealthy(warden) => warden.release().await,
        }
    }
}

impl Provider {
    pub(super) async fn register(
        registry: Registry,
        mut url: ServiceUrl,
        check: Option<HealthCheck>,
    ) -> Result<Provider> {
        dubbo::check_service(url.service())?;
        if url.port().is_none() {
            return Err(Error::Config(format!("a provider needs a port: {}", url.masked())));
        }
        if url.has_unspecified_host() {
            url = url.with_host(registry.local_address().await?);
        }
        let kind = if url.is_dynamic() { NodeKind::Ephemeral } else { NodeKind::Persistent };
        let path = registry.root().node_path(&url, Category::Providers).into();
        let announcement = Announcement::of(&url, &path, registry.root())?;
        let has_instance = announcement.is_some();
        let (hold, health) = if let Some(check) = check {
            let (warden, health) = Warden::start(registry.clone(), path, kind, announcement, check);
            (Hold::WhileHealthy(warden), Some(health))
        } else {
            let claim = registry.presence.claim_announced(path, kind, announcement);
            claim.placed().await?;
            (Hold::Always(claim), None)
        };
        Ok(Provider { url, has_instance, hold, health, registry })
    }

    /// Its health, now and as it changes. Without a [`HealthCheck`] it is `Passing`, and the channel is closed.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.clone().unwrap_or_else(|| watch::channel(Health::Passing).1)
    }

    /// The URL that consumers see.
    pub fn url(&self) -> &ServiceUrl {
        &self.url
    }

    /// Unregisters, and waits until the registry has recorded it.
    pub async fn unregister(self) -> Result<()> {
        self.hold.release().await
    }

    /// Unregisters, and returns as soon as every consumer has dropped this provider and finished the calls that it
    /// had [picked](super::Pick) it for. After `deadline` it returns anyway, and names the stragglers.
    /// A provider that its check has withdrawn waits likewise, for calls that were picked before.
    ///
    /// ```no_run
    /// # async fn example(provider: rollcall_sdk::Provider) -> rollcall_sdk::Result<()> {
    /// let report = provider.drain(std::time::Duration::from_secs(30)).await?;
    /// for straggler in report.stragglers {
    ///     eprintln!("{} may still call", straggler.address);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn drain(self, deadline: Duration) -> Result<DrainReport> {
        let deadline = drain::deadline_in(deadline);
        timeout_at(deadline, self.hold.release()).await.map_err(|_| Error::DrainUnknown)??;
        let (id, applications) =
            (EntryId::of(&self.url.node_name()), self.url.application().filter(|_| self.has_instance).map(Into::into));
        let removed = drain::Removed { service: self.url.service(), id, applications: Vec::from_iter(applications) };
        drain::await_consumers(self.registry.client().session(), removed, deadline).await
    }
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Provider").field(&self.url).finish()
    }
}

/// A provider to be registered, from [`Registry::provider`].
///
/// A host of `0.0.0.0` or `[::]` is announced as the address that routes to the registry, unless
/// [`host`](Self::host) names another.
#[must_use = "nothing is registered until this is awaited"]
pub struct ProviderBuilder<'a> {
    registry: &'a Registry,
    service: String,
    address: String,
    protocol: String,
    params: Vec<(String, String)>,
    check: Option<HealthCheck>,
}

impl<'a> ProviderBuilder<'a> {
    pub(super) fn new(registry: &'a Registry, service: String, address: String) -> Self {
        let builder =
            ProviderBuilder { registry, service, address, protocol: "http".into(), params: Vec::new(), check: None };
        builder.param("side", "provider").application(default_application())
    }

    /// The URL's scheme. The default is `http`.
    pub fn protocol(mut self, protocol: impl Into<String>) -> Self {
        self.protocol = protocol.into();
        self
    }

    /// The host name or IP address to announce, in place of the one listened on.
    pub fn host(mut self, host: impl std::fmt::Display) -> Self {
        let port = self.address.rsplit_once(':').map_or("", |(_, port)| port);
        let host = host.to_string();
        let is_ipv6 = host.parse::<std::net::Ipv6Addr>().is_ok();
        self.address = if is_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        self
    }

    /// The application that it belongs to. The default is the program's name.
    pub fn application(self, name: impl Into<String>) -> Self {
        self.param("application", name)
    }

    /// Only consumers that ask for this group see it.
    pub fn group(self, group: impl Into<String>) -> Self {
        self.param("group", group)
    }

    /// Only consumers that ask for this version see it.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.param("version", version)
    }

    /// Its share of picks. The default is 100.
    pub fn weight(self, weight: u16) -> Self {
        self.param("weight", weight.to_string())
    }

    /// Lists it only while the check passes. Awaiting then does not wait for the first pass; see [`Provider::health`].
    pub fn check(mut self, check: HealthCheck) -> Self {
        self.check = Some(check);
        self
    }

    /// Any other URL parameter.
    pub fn param(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.params.push((key.into(), value.into()));
        self
    }
}

impl IntoFuture for ProviderBuilder<'_> {
    type Output = Result<Provider>;
    type IntoFuture = Pending<Provider>;

    fn into_future(self) -> Self::IntoFuture {
        let url = UrlBuilder::new(&self.protocol, &self.address, &self.service);
        let url = self.params.into_iter().fold(url, |url, (key, value)| url.param(key, value)).build();
        let registry = self.registry.clone();
        Box::pin(async move { Provider::register(registry, url?, self.check).await })
    }
}
