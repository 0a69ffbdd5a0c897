//! Certificates: issuing them, reading who holds one, and running a server with them.

mod authority;
mod denial;
mod error;
mod files;
mod holder;
mod issuing;
mod live;
mod reload;
mod subject;
mod tls;
mod trust;

pub use error::CertificateError;
pub use files::Issued;
pub use holder::{Holder, Role};
pub use issuing::{create_authority, issue};
pub(crate) use tls::{Tls, restartable_endpoint};
pub(crate) use trust::TlsFiles;
