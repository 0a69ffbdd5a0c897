use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::{AckFrequencyConfig, Endpoint, EndpointConfig, MtuDiscoveryConfig, ServerConfig, TransportConfig, VarInt};

/// One socket carries every connection, so the system's default buffers drop packets in a burst.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// Used where path discovery finds jumbo frames. quinn hands the kernel ten packets at once, which must fit 64 KiB.
const LARGEST_PACKET: u16 = 6400;

pub fn endpoint_config() -> EndpointConfig {
    let mut config = EndpointConfig::default();
    // It fails only for sizes outside QUIC's range.
    let _ = config.max_udp_payload_size(LARGEST_PACKET);
    config
}

pub fn endpoint(address: SocketAddr, config: EndpointConfig, server: Option<ServerConfig>) -> io::Result<Endpoint> {
    endpoint_on(UdpSocket::bind(address)?, config, server)
}

pub fn endpoint_on(socket: UdpSocket, config: EndpointConfig, server: Option<ServerConfig>) -> io::Result<Endpoint> {
    let options = socket2::SockRef::from(&socket);
    options.set_recv_buffer_size(SOCKET_BUFFER_BYTES)?;
    options.set_send_buffer_size(SOCKET_BUFFER_BYTES)?;
    Endpoint::new(config, server, socket, Arc::new(quinn::TokioRuntime))
}

/// Were every second packet acknowledged at once, an answer would often come just too late to carry that.
pub fn acknowledgements() -> AckFrequencyConfig {
    let mut config = AckFrequencyConfig::default();
    config.ack_eliciting_threshold(VarInt::from_u32(3));
    config
}

/// Settings for a connection on which the other side may open `incoming_streams` streams.
pub fn transport(incoming_streams: u32, idle_timeout: Duration) -> TransportConfig {
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.upper_bound(LARGEST_PACKET);
    let mut congestion = quinn::congestion::CubicConfig::default();
    // With room for only a couple of large packets, a new connection would wait on delayed acknowledgements.
    congestion.initial_window(10 * u64::from(LARGEST_PACKET));
    let mut transport = TransportConfig::default();
    transport
        .ack_frequency_config(Some(acknowledgements()))
        .congestion_controller_factory(Arc::new(congestion))
        .mtu_discovery_config(Some(discovery))
        // The default of 333 ms makes one lost handshake packet cost a second.
        .initial_rtt(Duration::from_millis(20))
        .max_idle_timeout(idle_timeout.try_into().ok())
        .keep_alive_interval(Some(idle_timeout / 3))
        .max_concurrent_bidi_streams(incoming_streams.into())
        .max_concurrent_uni_streams(0u32.into())
        .datagram_receive_buffer_size(None)
        .receive_window(VarInt::from_u32(8 << 20));
    transport
}
