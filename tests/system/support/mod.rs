//! What the tests, and the benchmarks, have in common.

#![allow(dead_code, unused_imports, reason = "the tests and the benchmarks each use a part")]

mod authority;
mod cluster;
mod http;
mod ports;
mod process;
mod raw;
mod relay;
mod routes;
mod stock;
mod terminal;
mod zookeeper;

use std::time::Duration;

pub use authority::*;
pub use cluster::{Cluster, Node, resident_mebibytes};
pub use http::Http;
pub use ports::Port;
pub use process::{Process, rollcall};
pub use raw::{RawConnection, RawStream};
pub use relay::Relay;
use rollcall_sdk::{Client, ConnectError, ConnectionState, Error, NodeError, ServiceUrl, SessionId, Subscription};
pub use routes::{BRIEF, Routes};
pub use stock::*;
pub use terminal::{Terminal, spawn_in_terminal, terminal_command};
pub use zookeeper::*;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits something that must happen.
pub async fn within<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Polls until there is a value.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            if let Some(value) = look().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await
}

/// Polls until the condition holds.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, async || condition().then_some(())).await;
}

/// The client's session, once a member holds it.
pub async fn session_of(client: &Client) -> SessionId {
    eventually("a session", async || match client.state() {
        ConnectionState::Connected { session, .. } => Some(session),
        _ => None,
    })
    .await
}

/// Waits until the node is absent on the client's member.
pub async fn until_gone(client: &Client, path: &str) {
    eventually(&format!("{path} to go"), async || client.exists(path).await.unwrap().is_none().then_some(())).await;
}

/// Why the tree refuses a request.
pub async fn refusal<T>(request: impl IntoFuture<Output = rollcall_sdk::Result<T>>) -> NodeError {
    let error = within("a refusal", request).await.err().expect("the request succeeded");
    error.node_error().unwrap_or_else(|| panic!("it was not the tree that refused: {error}"))
}

/// Why a client cannot use each of its servers.
pub async fn connect_errors(config: rollcall_sdk::Config) -> Vec<ConnectError> {
    match Client::connect(config).await {
        Err(Error::Connect(failures)) => failures.into_iter().map(|failure| failure.reason).collect(),
        other => panic!("connecting gave {other:?}"),
    }
}

/// The addresses in a subscription's list, sorted.
pub fn addresses(subscription: &Subscription) -> Vec<String> {
    let mut addresses: Vec<_> = subscription.providers().iter().map(ServiceUrl::address).collect();
    addresses.sort();
    addresses
}

/// A provider's URL as Dubbo 3.3 writes it, in group `eu` at version `1.0.0`. Its node name has about 400 bytes.
/// It asks for no instance node, so that a registration is one node here as on ZooKeeper.
/// The address is data: nothing connects to it.
pub fn dubbo_url(service: &str, number: usize) -> ServiceUrl {
    let host = format!("10.{}.{}.{}", number >> 16 & 255, number >> 8 & 255, number & 255);
    let text = format!(
        "dubbo://{host}:20880/{service}?application=stock&deprecated=false&dubbo=2.0.2&dynamic=true&generic=false\
         &group=eu&interface={service}&methods=get,put&prefer.serialization=hessian2,fastjson2&release=3.3.1\
         &register-mode=interface&side=provider&timestamp={}&version=1.0.0&weight=100",
        1_730_000_000_000 + number
    );
    text.parse().unwrap()
}
