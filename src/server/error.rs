use std::io;
use std::net::SocketAddr;

use rollcall_sdk::{ConnectError, TlsError};

use crate::consensus::ConsensusError;

/// Why a server cannot start, or has stopped. Each is one line for the operator.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Consensus(#[from] ConsensusError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot listen on {protocol} port {} of {} ({flag}): {source}", address.port(), address.ip())]
    Listen { protocol: &'static str, address: SocketAddr, flag: &'static str, source: io::Error },
    #[error("this member's own address {address} in --cluster: {source}")]
    OwnAddress { address: String, source: ConnectError },
    #[error(
        "{address} ({flag}) is not on loopback, so certificates are needed: make them with `rollcall cert`, and pass \
         --tls-ca, --tls-cert and --tls-key (or --insecure, to let anyone in)"
    )]
    Exposed { address: SocketAddr, flag: &'static str },
    #[error("stopped by a fault in Rollcall: {0}")]
    Bug(String),
}
