use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

/// The host of `host:port`, without an IPv6 address's brackets.
pub fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_start_matches('[').trim_end_matches(']')
}

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// Any local address and port of the same family.
pub fn unspecified_like(address: SocketAddr) -> SocketAddr {
    let ip: IpAddr = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    SocketAddr::new(ip, 0)
}

/// The local address from which packets to `remote` leave. Nothing is sent.
pub fn route_to(remote: SocketAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(unspecified_like(remote))?;
    socket.connect(remote)?;
    Ok(socket.local_addr()?.ip())
}
