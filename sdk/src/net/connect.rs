use std::net::SocketAddr;
use std::time::Duration;

use quinn::{ClientConfig, Connection, Endpoint};

use super::{first_success, port_is_closed};
use crate::ConnectError;

/// quinn's own retries back off without limit, so it is better to give up and dial again.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// Most handshakes are over by then, and cost no probe.
const PROBE_DELAY: Duration = Duration::from_millis(20);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn resolve(server: &str) -> Result<Vec<SocketAddr>, ConnectError> {
    match tokio::time::timeout(RESOLVE_TIMEOUT, tokio::net::lookup_host(server)).await {
        Ok(found) => Ok(found.map_err(|error| ConnectError::Resolve(error.to_string()))?.collect()),
        Err(elapsed) => Err(ConnectError::Resolve(elapsed.to_string())),
    }
}

/// Tries the addresses of one name. If all fail, it reports the failure that says most.
pub async fn connect_to_any<T, F: Future<Output = Result<T, ConnectError>>>(
    addresses: impl IntoIterator<Item = SocketAddr>,
    attempt: impl Fn(SocketAddr) -> F,
) -> Result<T, ConnectError> {
    let attempts = addresses.into_iter().map(attempt).collect();
    first_success(attempts).await.map_err(|errors| {
        let telling =
            errors.into_iter().max_by_key(|error| (error.is_permanent(), !matches!(error, ConnectError::Lost(_))));
        telling.unwrap_or_else(|| ConnectError::Resolve("it has no usable address".into()))
    })
}

/// Makes a connection, or fails quickly if the host says that the port is closed.
pub async fn connect(
    endpoint: &Endpoint,
    config: ClientConfig,
    address: SocketAddr,
    host: &str,
) -> Result<Connection, ConnectError> {
    let handshake = endpoint.connect_with(config, address, host).map_err(ConnectError::lost)?;
    let closed = async {
        tokio::time::sleep(PROBE_DELAY).await;
        port_is_closed(address, HANDSHAKE_TIMEOUT).await
    };
    tokio::select! {
        done = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake) => {
            Ok(done.map_err(|_| ConnectError::Silent(address.port()))??)
        }
        true = closed => Err(ConnectError::PortClosed(address.port())),
    }
}
