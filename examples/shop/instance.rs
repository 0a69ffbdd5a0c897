//! One instance of a service. In a real shop each would be a process of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rollcall_sdk::{Config, Provider, Registry, Subscription};
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Result, say};

const VERSION: &str = "1.0.0";
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_ANSWER: usize = 64 * 1024;
const DRAIN_DEADLINE: Duration = Duration::from_secs(3);

/// What an instance provides, and what it consumes.
#[derive(Clone, Copy)]
pub struct Role {
    pub service: &'static str,
    pub calls: &'static [&'static str],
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

        // Subscribe first and register last, so that no call arrives before it can be answered.
        let mut upstreams = Vec::new();
        for service in role.calls {
            upstreams.push(Upstream::find(&registry, &application, service).await?);
        }

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let handler = Arc::new(Handler { signature: format!("{} {address}\n", role.service), upstreams });
        let routes = Router::new().route("/", get(answer)).with_state(handler);
        let stop = CancellationToken::new();
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        let serving = stop.drop_guard();

        let provider =
            registry.provider(role.service, address).application(application).version(VERSION).weight(weight).await?;
        Ok(Instance { role, weight, address, registry, provider, _serving: serving })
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
    service: &'static str,
    providers: Subscription,
    http: Client<HttpConnector, Body>,
}

impl Upstream {
    pub async fn find(registry: &Registry, application: &str, service: &'static str) -> Result<Upstream> {
        let providers = registry.subscribe(service).application(application).version(VERSION).await?;
        Ok(Upstream { service, providers, http: Client::builder(TokioExecutor::new()).build_http() })
    }

    /// Picks a provider for each call. That is a local look-up by weight; holding the pick makes a drain wait.
    pub async fn call(&self) -> Result<String> {
        let provider = self.providers.pick().ok_or_else(|| format!("{} has no provider", self.service))?;
        let exchange = async {
            let response = self.http.get(format!("http://{}/", provider.address()).parse()?).await?;
            let succeeded = response.status().is_success();
            let text = String::from_utf8(to_bytes(Body::new(response.into_body()), LONGEST_ANSWER).await?.into())?;
            if succeeded { Ok(text) } else { Err(text.into()) }
        };
        let outcome = timeout(CALL_TIMEOUT, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        // A provider that keeps failing is set aside, even before its session expires.
        provider.finish(outcome.is_ok());
        outcome
    }
}

struct Handler {
    signature: String,
    upstreams: Vec<Upstream>,
}

/// Answers with a line for each provider that had a part in the call.
async fn answer(State(handler): State<Arc<Handler>>) -> (StatusCode, String) {
    let mut receipt = handler.signature.clone();
    for upstream in &handler.upstreams {
        match upstream.call().await {
            Ok(lines) => receipt += &lines,
            Err(error) => return (StatusCode::BAD_GATEWAY, format!("{}: {error}", upstream.service)),
        }
    }
    (StatusCode::OK, receipt)
}
