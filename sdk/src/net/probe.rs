use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::unspecified_like;

/// Whether the host answers, within `patience`, that nothing listens on this UDP port.
///
/// To QUIC a killed process is only silence, but its kernel says "port unreachable" at once. A live endpoint
/// ignores the probe's one byte. False proves nothing: the host may be gone, or a firewall may be in the way.
pub async fn port_is_closed(address: SocketAddr, patience: Duration) -> bool {
    let probe = async {
        let socket = UdpSocket::bind(unspecified_like(address)).await?;
        socket.connect(address).await?;
        socket.send(&[0]).await?;
        // Linux reports the refusal as an error condition, and macOS as readability.
        socket.ready(Interest::READABLE | Interest::ERROR).await?;
        socket.take_error()?.map_or(Ok(()), Err)
    };
    matches!(tokio::time::timeout(patience, probe).await, Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn tells_a_closed_port_from_a_silent_one() {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        assert!(!port_is_closed(address, Duration::from_millis(50)).await);
        drop(socket);
        assert!(port_is_closed(address, Duration::from_secs(10)).await);
    }
}
