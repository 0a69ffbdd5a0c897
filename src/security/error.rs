//! Why a certificate could not be made or read.

use std::io;
use std::path::PathBuf;

/// Each message is one line and includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("not an X.509 certificate: {0}")]
    Malformed(String),
    #[error(
        "{0:?} cannot name a certificate; start with a letter or digit, go on with those and . - _ @ :, \
         and keep it under 250 characters"
    )]
    BadName(String),
    #[error("the name {0:?} is reserved for the certificate authority; choose another")]
    ReservedName(String),
    #[error("{0:?} is not a host that others can reach; give one name or IP address per argument, without a port")]
    BadHost(String),
    #[error("{0} already exists and is never overwritten; move it away to make a new one")]
    Exists(PathBuf),
    #[error("there is no certificate authority in {0}; make one with: rollcall cert --dir {0} ca")]
    NoAuthority(PathBuf),
    #[error("cannot sign with {path}: {reason}")]
    UnusableAuthority { path: PathBuf, reason: String },
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot make the certificate: {0}")]
    Generation(#[from] rcgen::Error),
}
