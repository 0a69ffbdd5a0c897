//! Certificates: issuing them, and reading who holds one.

mod authority;
mod error;
mod files;
mod holder;
mod issuing;
mod subject;

pub use error::CertificateError;
pub use files::Issued;
pub use holder::{Holder, Role};
pub use issuing::{create_authority, issue};
