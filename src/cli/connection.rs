//! How client commands reach the registry, and leave it.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use rollcall_sdk::{Config, Entry, Error, Monitor, Registry, Update};

use super::{Result, signals};

/// Just over the 2 s after which the SDK calls a port silent, so that the error can name the port.
pub const CONNECT_TIMEOUT: Duration = Duration::from_millis(2200);
/// How long a command that is done waits for a cluster that is down. Its session then expires by itself.
pub const FAREWELL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
pub struct ClientOptions {
    /// UDP addresses of the cluster's members [env: ROLLCALL_SERVERS] [default: 127.0.0.1:7181]
    #[arg(long, global = true, value_name = "HOST:PORT,...", value_parser = NonEmptyStringValueParser::new())]
    servers: Option<String>,
    /// Use only those servers, and not the other members that they name [env: ROLLCALL_KEEP_TO_LIST]
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    keep_to_list: Option<String>,
    /// PEM certificate of the authority that vouches for the servers [env: ROLLCALL_TLS_CA]
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<String>,
    /// This client's PEM certificate [env: ROLLCALL_TLS_CERT]
    #[arg(long, global = true, value_name = "FILE")]
    tls_cert: Option<String>,
    /// This client's PEM private key [env: ROLLCALL_TLS_KEY]
    #[arg(long, global = true, value_name = "FILE")]
    tls_key: Option<String>,
    /// Believe any server, without verifying it [env: ROLLCALL_INSECURE]
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    insecure: Option<String>,
    /// An identity for digest ACLs [env: ROLLCALL_DIGEST]
    #[arg(long, global = true, value_name = "USER:PASSWORD")]
    digest: Option<String>,
    /// The registry's top-level node, as Dubbo's registry group names it [env: ROLLCALL_ROOT] [default: dubbo]
    #[arg(long, global = true, value_name = "NAME")]
    root: Option<String>,
}

impl ClientOptions {
    /// Each flag stands in for its variable, so the SDK's rules hold for both.
    pub fn config(&self) -> Result<Config> {
        Ok(Config::from_variables(|name| {
            let flag = match name {
                "ROLLCALL_SERVERS" => &self.servers,
                "ROLLCALL_KEEP_TO_LIST" => &self.keep_to_list,
                "ROLLCALL_TLS_CA" => &self.tls_ca,
                "ROLLCALL_TLS_CERT" => &self.tls_cert,
                "ROLLCALL_TLS_KEY" => &self.tls_key,
                "ROLLCALL_INSECURE" => &self.insecure,
                "ROLLCALL_DIGEST" => &self.digest,
                "ROLLCALL_ROOT" => &self.root,
                // No command subscribes, and a cache would only put off the news that no server answers.
                "ROLLCALL_CACHE_DIR" => return None,
                _ => &None,
            };
            flag.clone().or_else(|| Some(std::env::var_os(name)?.to_string_lossy().into()))
        })?)
    }
}

/// Connects, runs `work`, and closes the session however that ends.
pub async fn visit<T>(config: Config, work: impl AsyncFnOnce(Registry) -> Result<T>) -> Result<T> {
    visit_until(config, std::future::pending(), work).await
}

async fn visit_until<T>(
    config: Config,
    stop: impl Future<Output = T>,
    work: impl AsyncFnOnce(Registry) -> Result<T>,
) -> Result<T> {
    let mut connected = None;
    let connect_and_work = async {
        let registry = connected.insert(Registry::connect(config.connect_timeout(CONNECT_TIMEOUT)).await?);
        work(registry.clone()).await
    };
    let result = tokio::select! {
        result = connect_and_work => result,
        value = stop => Ok(value),
    };
    if let Some(registry) = connected {
        drop(tokio::time::timeout(FAREWELL, registry.close()).await);
    }
    result
}

/// A look at the registry that does not count as a consumer.
pub struct Observer {
    pub registry: Registry,
    pub monitor: Monitor,
}

impl Observer {
    /// Runs `work` on an observer of one service or of all, and closes the session however that ends.
    pub async fn run<T>(
        config: Config,
        service: Option<&str>,
        work: impl AsyncFnOnce(Observer) -> Result<T>,
    ) -> Result<T> {
        Observer::run_until(config, service, std::future::pending(), work).await
    }

    /// As `run`, for work that goes on until SIGTERM or SIGINT.
    pub async fn follow(
        config: Config,
        service: Option<&str>,
        work: impl AsyncFnOnce(Observer) -> Result<()>,
    ) -> Result<()> {
        Observer::run_until(config, service, signals::stop_requested()?, work).await
    }

    async fn run_until<T>(
        config: Config,
        service: Option<&str>,
        stop: impl Future<Output = T>,
        work: impl AsyncFnOnce(Observer) -> Result<T>,
    ) -> Result<T> {
        service.map(rollcall_sdk::dubbo::check_service).transpose()?;
        let observe = async |registry: Registry| {
            let monitor = match service {
                Some(service) => registry.monitor_service(service).await?,
                None => registry.monitor().await?,
            };
            work(Observer { registry, monitor }).await
        };
        visit_until(config, stop, observe).await
    }

    /// The first update lists everything. Safe to cancel.
    pub async fn next(&mut self) -> Result<Update<Entry>> {
        Ok(self.monitor.next().await.ok_or(Error::Closed)?)
    }
}
