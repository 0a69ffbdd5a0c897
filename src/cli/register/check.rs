//! The HTTP and TCP health checks of `--check`.

use std::io;

use hyper::header::{CONNECTION, HOST, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use rollcall_sdk::HealthCheck;
use tokio::net::TcpStream;

use crate::cli::{CliError, Result};

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("cannot connect: {0}")]
    Connect(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
    #[error("the answer was {0}")]
    Status(StatusCode),
}

/// Errors leave the URL out, because it may hold a secret.
pub fn parse(url: &str) -> Result<HealthCheck> {
    let malformed = || CliError::CheckUrl("it is malformed");
    let url: Uri = url.parse().map_err(|_| malformed())?;
    let is_http = match url.scheme_str() {
        Some("http") => true,
        Some("tcp") => false,
        _ => return Err(CliError::CheckUrl("the scheme must be http or tcp")),
    };
    let authority = url.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(malformed)?;
    if authority.as_str().contains('@') {
        return Err(CliError::CheckUrl("it cannot hold a user or password"));
    }
    let port = match authority.port_u16() {
        Some(port @ 1..) => port,
        None if is_http && authority.as_str() == authority.host() => 80,
        _ => return Err(CliError::CheckUrl("it needs a port from 1 to 65535")),
    };
    let address = format!("{}:{port}", authority.host());
    if !is_http {
        return Ok(HealthCheck::new(move || connect(address.clone())));
    }
    let target = url.query().map_or_else(|| url.path().into(), |query| format!("{}?{query}", url.path()));
    let request = Request::get(target).header(HOST, authority.as_str());
    let request = request.header(CONNECTION, HeaderValue::from_static("close")).body(String::new());
    let request = request.map_err(|_| malformed())?;
    Ok(HealthCheck::new(move || get(address.clone(), request.clone())))
}

async fn connect(address: String) -> std::result::Result<TcpStream, Failure> {
    Ok(TcpStream::connect(address).await?)
}

async fn get(address: String, request: Request<String>) -> std::result::Result<(), Failure> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(connect(address).await?)).await?;
    let status = tokio::select! {
        biased;
        response = sender.send_request(request) => response?.status(),
        // However the connection ends, the request hears of it.
        never = async { drop(connection.await); std::future::pending().await } => never,
    };
    if status.is_success() { Ok(()) } else { Err(Failure::Status(status)) }
}
