//! Binds a server's sockets, and keeps ports for a server that is not running.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

/// A loopback port that the system gives to nobody else, and that looks closed while no server is bound to it.
pub(crate) struct Reservation {
    pub address: SocketAddr,
    socket: Socket,
}

impl Reservation {
    pub fn udp() -> io::Result<Self> {
        let reservation = Self::new(Type::DGRAM)?;
        // Connected to itself, it takes nobody else's packets.
        reservation.socket.connect(&reservation.address.into())?;
        Ok(reservation)
    }

    pub fn tcp() -> io::Result<Self> {
        Self::new(Type::STREAM)
    }

    fn new(kind: Type) -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, kind, None)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        // Only now: a socket that shares could have been given the port of another reservation.
        share(&socket)?;
        let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Reservation { address, socket })
    }
}

/// A non-blocking socket. It has its port to itself, except that it may stand beside a [`Reservation`].
pub(super) fn bind(address: SocketAddr, kind: Type, reserved: &[SocketAddr]) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_nonblocking(true)?;
    if reserved.contains(&address) {
        share(&socket)?;
    } else if kind == Type::STREAM {
        // Connections of an earlier run must not hold up a restart.
        socket.set_reuse_address(true)?;
    }
    socket.bind(&address.into())?;
    Ok(socket)
}

fn share(socket: &Socket) -> io::Result<()> {
    socket.set_reuse_address(true)?;
    // Other systems need this too, and on Linux it would spread packets over both sockets.
    socket.set_reuse_port(!cfg!(target_os = "linux"))
}
