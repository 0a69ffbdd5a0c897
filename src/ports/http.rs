//! The HTTP port: health probes, which need no credentials.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::{Backend, tcp};

/// A probe is one short request, so a connection that stays longer is only in the way.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn serve(listener: TcpListener, capacity: usize, backend: Arc<Backend>) {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(backend);
    let serve = |socket, _| {
        let service = TowerToHyperService::new(routes.clone());
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
        async { tokio::time::timeout(CONNECTION_TIMEOUT, connection).await?.map_err(io::Error::other) }
    };
    tcp::accept(listener, "HTTP", capacity, tcp::WhenFull::DropOldest, serve).await;
}

/// Ready means that it holds a tree and can serve subscriptions, even stale ones.
async fn readiness(State(backend): State<Arc<Backend>>) -> (StatusCode, &'static str) {
    match backend.member.get() {
        Some(_) => (StatusCode::OK, "ready\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the other members, or loading\n"),
    }
}
