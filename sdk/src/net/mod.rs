//! QUIC and TLS set-up that clients and members share. Applications do not need this module.

mod address;
mod connect;
mod probe;
mod race;
mod socket;
mod tls;

pub use address::{host_of, is_loopback, route_to, unspecified_like};
pub use connect::{connect, connect_to_any, resolve};
pub use probe::port_is_closed;
pub use race::first_success;
pub use socket::{acknowledgements, endpoint, endpoint_config, endpoint_on, transport};
pub use tls::{
    Certificate, TlsError, authorities, client_config, client_config_with, provider, read_authorities, read_pem,
    read_text,
};
