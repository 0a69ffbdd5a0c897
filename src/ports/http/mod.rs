//! The HTTP port: the monitor, its API, metrics, and health probes.

mod api;
mod assets;
mod gate;
mod metrics;
mod reply;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rollcall_sdk::TlsError;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::{Backend, tcp};
use crate::monitor::Memory;
use crate::security::Tls;
use crate::settings::Settings;

/// For a handshake, and for each request's head. An idle connection is closed after it too.
const SILENCE: Duration = Duration::from_secs(5);
const MAX_BODY_BYTES: usize = 4096;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Views that are worked out at once. Others wait, so that the monitor cannot take the cores from the member.
const WORKERS: usize = 2;

struct Port {
    backend: Arc<Backend>,
    memory: Arc<Memory>,
    workers: Arc<Semaphore>,
    /// The names by which browsers may reach a server that asks for no token.
    hosts: Vec<String>,
    insecure: bool,
    tls: Tls,
}

/// The other end of a connection.
#[derive(Clone, Copy)]
struct Peer {
    address: SocketAddr,
    is_encrypted: bool,
}

/// Returns the task that serves the port.
pub fn serve(
    listener: TcpListener,
    capacity: usize,
    settings: &Settings,
    tls: &Tls,
    backend: Arc<Backend>,
) -> Result<impl Future<Output = ()> + use<>, TlsError> {
    let hosts = settings.http_hosts.iter().chain(&settings.advertise).cloned().collect();
    let (memory, workers, insecure) = (Arc::default(), Arc::new(Semaphore::new(WORKERS)), settings.insecure);
    let port = Arc::new(Port { backend, memory, workers, hosts, insecure, tls: tls.clone() });
    let routes = api::routes()
        .route("/metrics", get(metrics::all))
        .fallback(assets::serve)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(port.clone(), gate::guard))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(port);
    let acceptor = tls.https_server()?.map(TlsAcceptor::from);
    let serve = move |socket, from| serve_socket(socket, from, acceptor.clone(), routes.clone());
    Ok(tcp::accept(listener, "HTTP", capacity, tcp::WhenFull::DropOldest, serve))
}

/// A secured server takes plain text too, for probes and to send browsers to `https`.
async fn serve_socket(
    socket: TcpStream,
    address: SocketAddr,
    acceptor: Option<TlsAcceptor>,
    routes: Router,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let is_tls = timeout(SILENCE, tcp::starts_with_tls(&socket)).await??;
    match acceptor.filter(|_| is_tls) {
        Some(acceptor) => {
            let stream = timeout(SILENCE, acceptor.accept(socket)).await??;
            serve_stream(stream, Peer { address, is_encrypted: true }, routes).await
        }
        None => serve_stream(socket, Peer { address, is_encrypted: false }, routes).await,
    }
}

async fn serve_stream(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> io::Result<()> {
    let service = TowerToHyperService::new(tower_layer::Layer::layer(&Extension(peer), routes));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SILENCE).max_buf_size(MAX_HEAD_BYTES);
    http.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

/// Ready means that it holds a tree and can serve subscriptions, even stale ones.
async fn readiness(State(port): State<Arc<Port>>) -> (StatusCode, &'static str) {
    match port.backend.member.get() {
        Some(_) => (StatusCode::OK, "ready\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the other members, or loading\n"),
    }
}
