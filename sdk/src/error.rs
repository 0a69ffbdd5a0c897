use std::fmt;

use crate::dubbo::UrlError;
use crate::model::{NodeError, Path};
use crate::net::TlsError;
use crate::wire::{ChangeError, MAX_FEEDS, MAX_REQUEST_BYTES, OrderError, Refusal};

/// The result of an SDK call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an SDK call failed. A lost connection is not among the reasons: calls wait for the next one.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tree refused the request, and nothing changed.
    #[error("{path:?}: {error}")]
    Node {
        /// Why.
        error: NodeError,
        /// The path that the request named.
        path: Path,
        /// In a multi, the place of the operation that failed; otherwise 0.
        step: usize,
    },
    /// The tree refused a node that Dubbo 3's application-level consumers need, so the provider is not registered.
    #[error("{path:?}: {error}; Dubbo 3 consumers need this node, and register-mode=interface does without it")]
    ApplicationLevel {
        /// Why.
        error: NodeError,
        /// The mapping, the revision node or the application's directory.
        path: Path,
    },
    /// The session ended before the answer came, so a write may or may not have taken effect. The session's
    /// ephemeral nodes are gone. Later calls use a new session.
    #[error("the session expired")]
    SessionExpired,
    /// The client has been closed.
    #[error("the client is closed")]
    Closed,
    /// No server could be used. Holds the latest failure of each.
    #[error("cannot connect to {}", Joined(.0))]
    Connect(Vec<ServerFailure>),
    /// A drain's deadline passed while the registry was out of reach, so any consumer may still call the provider.
    #[error("the registry was out of reach until the drain's deadline")]
    DrainUnknown,
    /// An operator's order or question failed.
    #[error(transparent)]
    Order(#[from] OrderError),
    /// No member gave a backup.
    #[error(transparent)]
    Backup(#[from] crate::BackupError),
    /// The cluster was not changed as asked.
    #[error(transparent)]
    Change(#[from] ChangeError),
    /// The request was not sent.
    #[error("the request takes {0} bytes, and the limit is {MAX_REQUEST_BYTES}")]
    TooLarge(usize),
    /// The registry handle has too many subscriptions and monitors.
    #[error("one connection carries at most {MAX_FEEDS} subscriptions")]
    TooManySubscriptions,
    /// The member has no room for another subscription or monitor.
    #[error("the member has as many subscriptions as it may; add observers, or raise the servers' --max-tree-size")]
    MemberFull,
    /// A node's data is not what a recipe expects.
    #[error("{path:?}: {reason}")]
    Data {
        /// The node.
        path: Path,
        /// What is wrong with it.
        reason: String,
    },
    /// The configuration makes no sense.
    #[error("{0}")]
    Config(String),
    /// Certificates could not be used.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// A service URL is malformed.
    #[error(transparent)]
    Url(#[from] UrlError),
    /// The server's answer does not fit the request.
    #[error("the server's answer does not fit the request")]
    Protocol,
}

impl Error {
    /// The tree's reason, if it was the tree that refused.
    pub fn node_error(&self) -> Option<NodeError> {
        match self {
            Error::Node { error, .. } | Error::ApplicationLevel { error, .. } => Some(*error),
            _ => None,
        }
    }
}

/// Why one server could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{server}: {reason}")]
pub struct ServerFailure {
    /// The server, as configured.
    pub server: String,
    /// What went wrong.
    pub reason: ConnectError,
}

/// What went wrong with a connection.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ConnectError {
    #[error("cannot resolve the name ({0})")]
    Resolve(String),
    #[error("nothing listens on UDP port {0}")]
    PortClosed(u16),
    #[error("no answer on UDP port {0} (QUIC needs UDP to get through)")]
    Silent(u16),
    #[error("it is not on loopback, so a CA is needed to verify it (--tls-ca or ROLLCALL_TLS_CA)")]
    NoAuthority,
    #[error("it requires a client certificate (--tls-cert and --tls-key, or ROLLCALL_TLS_CERT and ROLLCALL_TLS_KEY)")]
    CertificateRequired,
    #[error("it refused our certificate ({0})")]
    CertificateRefused(String),
    #[error("its certificate is not trusted ({0})")]
    Untrusted(String),
    #[error("it is not a Rollcall client port")]
    WrongPort,
    #[error("it speaks protocol version {0}, which this release does not")]
    Version(u32),
    #[error("it is not in touch with a quorum")]
    NoQuorum,
    #[error("the connection failed ({0})")]
    Lost(String),
}

impl ConnectError {
    /// Whether only a change of configuration can help.
    pub(crate) fn is_permanent(&self) -> bool {
        use ConnectError::*;
        !matches!(self, Resolve(_) | PortClosed(_) | Silent(_) | NoQuorum | Lost(_))
    }

    #[doc(hidden)]
    pub fn lost(error: impl ToString) -> Self {
        ConnectError::Lost(error.to_string())
    }
}

impl From<quinn::ConnectionError> for ConnectError {
    fn from(error: quinn::ConnectionError) -> Self {
        use rustls::AlertDescription as Alert;
        // QUIC carries TLS alerts as the error codes 0x100 to 0x1ff.
        let alert = |code| u64::from(code).checked_sub(0x100).and_then(|code| u8::try_from(code).ok()).map(Alert::from);
        match &error {
            quinn::ConnectionError::ConnectionClosed(close) => match alert(close.error_code) {
                Some(Alert::CertificateRequired) => ConnectError::CertificateRequired,
                Some(Alert::NoApplicationProtocol) => ConnectError::WrongPort,
                Some(_) => {
                    ConnectError::CertificateRefused(String::from_utf8_lossy(&close.reason).escape_debug().to_string())
                }
                None => ConnectError::lost(error),
            },
            quinn::ConnectionError::TransportError(local) if alert(local.code).is_some() => {
                ConnectError::Untrusted(local.reason.clone())
            }
            _ => ConnectError::lost(error),
        }
    }
}

impl From<Refusal> for ConnectError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Version(version) => ConnectError::Version(version),
            Refusal::Unavailable => ConnectError::NoQuorum,
            Refusal::Expired | Refusal::Full => ConnectError::lost(refusal),
        }
    }
}

struct Joined<'a>(&'a [ServerFailure]);

impl fmt::Display for Joined<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("the registry: no server answered in time on its UDP port");
        }
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
    }
}
