use std::net::SocketAddr;
use std::time::Duration;

use quinn::{ClientConfig, Connection, Endpoint};

use super::port_is_closed;
use crate::ConnectError;

/// quinn's own retries back off without limit, so it is better to give up and dial again.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// Most handshakes are over by then, and cost no probe.
const PROBE_DELAY: Duration = Duration::from_millis(20);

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
