//! The HTTP port: health probes, which need no credentials.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

use super::Backend;

pub async fn serve(listener: TcpListener, backend: Arc<Backend>) {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(backend);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the HTTP port has failed");
    }
}

/// Ready means that it holds a tree and can serve subscriptions, even stale ones.
async fn readiness(State(backend): State<Arc<Backend>>) -> (StatusCode, &'static str) {
    match backend.member.get() {
        Some(_) => (StatusCode::OK, "ready\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the other members, or loading\n"),
    }
}
