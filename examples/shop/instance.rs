//! One instance of a service. In a real shop each would be a process of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rollcall_sdk::{Call, Config, Meter, Provider, Registry, Subscription};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Result, say};

const VERSION: &str = "1.0.0";
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_ANSWER: usize = 64 * 1024;
const DRAIN_DEADLINE: Duration = Duration::from_secs(3);
/// The share of calls that an instance turns away as if it were overloaded, so that the monitor has failures to show.
const BUSY_SHARE: f64 = 0.02;

/// What an instance provides, and what it consumes.
#[derive(Clone, Copy)]
pub struct Role {
    pub service: &'static str,
    pub methods: &'static [&'static str],
    pub calls: &'static [Role],
}

pub struct Instance {
    pub role: Role,
    pub weight: u16,
    pub address: SocketAddr,
    registry: Registry,
    provider: Provider,
    /// The HTTP server stops when this is dropped.
    _serving: DropGuard,
}

impl Instance {
    pub async fn start(config: &Config, role: Role, weight: u16) -> Result<Instance> {
        let registry = Registry::connect(config.clone()).await?;
        let application = role.service.trim_start_matches("shop.").to_lowercase();

        // Subscribe and listen before registering, so that no call arrives before it can be answered.
        let mut upstreams = Vec::new();
        for &called in role.calls {
            upstreams.push(Upstream::find(&registry, &application, called).await?);
        }

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let provider =
            registry.provider(role.service, address).application(application).version(VERSION).weight(weight).await?;

        let (signature, meter) = (format!("{} {address}\n", role.service), registry.meter(provider.url()));
        let handler = Arc::new(Handler { signature, upstreams, meter });
        let routes = Router::new().route("/{method}", get(answer)).with_state(handler);
        let stop = CancellationToken::new();
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Instance { role, weight, address, registry, provider, _serving: stop.drop_guard() })
    }

    /// Goes on answering until every consumer has finished with it, so that no call is lost.
    pub async fn stop(self) {
        match self.provider.drain(DRAIN_DEADLINE).await {
            Ok(report) if report.stragglers.is_empty() => {}
            Ok(report) => say(format!("{} stops although {:?} may still call", self.address, report.stragglers)),
            Err(error) => say(format!("{} stops without a drain: {error}", self.address)),
        }
        self.registry.close().await;
    }
}

/// A service that this one calls.
pub struct Upstream {
    role: Role,
    providers: Subscription,
    http: Client<HttpConnector, Body>,
}

impl Upstream {
    pub async fn find(registry: &Registry, application: &str, role: Role) -> Result<Upstream> {
        let providers = registry.subscribe(role.service).application(application).version(VERSION).await?;
        Ok(Upstream { role, providers, http: Client::builder(TokioExecutor::new()).build_http() })
    }

    /// Calls one of its methods, and again for as long as providers are busy.
    pub async fn call(&self) -> Result<String> {
        let method = self.role.methods[rand::random_range(..self.role.methods.len())];
        loop {
            match self.attempt(method).await? {
                (StatusCode::OK, text) => return Ok(text),
                (StatusCode::TOO_MANY_REQUESTS, _) => {}
                (_, text) => return Err(text.into()),
            }
        }
    }

    /// Picks a provider for each call. That is a local look-up by weight; holding the pick makes a drain wait.
    async fn attempt(&self, method: &str) -> Result<(StatusCode, String)> {
        let provider = self.providers.pick_for(&Call::default().method(method));
        let provider = provider.ok_or_else(|| format!("{} has no provider", self.role.service))?;
        let exchange = async {
            let response = self.http.get(format!("http://{}/{method}", provider.address()).parse()?).await?;
            let (status, body) = (response.status(), Body::new(response.into_body()));
            Ok((status, String::from_utf8(to_bytes(body, LONGEST_ANSWER).await?.into())?))
        };
        let outcome = timeout(CALL_TIMEOUT, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        // This feeds the monitor. A provider that keeps failing is also set aside, even before its session expires.
        provider.finish(matches!(outcome, Ok((StatusCode::OK, _))));
        outcome
    }
}

struct Handler {
    signature: String,
    upstreams: Vec<Upstream>,
    meter: Meter,
}

async fn answer(State(handler): State<Arc<Handler>>, Path(method): Path<String>) -> (StatusCode, String) {
    let started = Instant::now();
    let (status, text) = work(&handler).await;
    handler.meter.record(&method, status.is_success(), started.elapsed());
    (status, text)
}

/// Answers with a line for each provider that had a part in the call.
async fn work(handler: &Handler) -> (StatusCode, String) {
    if rand::random_bool(BUSY_SHARE) {
        return (StatusCode::TOO_MANY_REQUESTS, "busy".into());
    }
    let mut receipt = handler.signature.clone();
    for upstream in &handler.upstreams {
        match upstream.call().await {
            Ok(lines) => receipt += &lines,
            Err(error) => return (StatusCode::BAD_GATEWAY, format!("{}: {error}", upstream.role.service)),
        }
    }
    (StatusCode::OK, receipt)
}
