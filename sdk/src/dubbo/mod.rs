//! Apache Dubbo's vocabulary: service URLs, where they are stored, and which providers a consumer accepts.
//!
//! A registration is a node whose name is a form-encoded URL, so Rust and Java applications see each other.
//!
//! ```
//! use rollcall_sdk::dubbo::{Category, Root, ServiceUrl, UrlBuilder, matches};
//!
//! let provider: ServiceUrl = "tri://10.0.0.7:50051/com.acme.Stock?version=1.0.0".parse()?;
//! let consumer = UrlBuilder::new("consumer", "10.0.0.21", "com.acme.Stock").param("version", "*").build()?;
//!
//! assert!(matches(&consumer, &provider));
//! let path = Root::default().node_path(&provider, Category::Providers);
//! assert!(path.starts_with("/dubbo/com.acme.Stock/providers/tri%3A%2F%2F"));
//! # Ok::<(), rollcall_sdk::dubbo::UrlError>(())
//! ```

mod application;
mod builder;
mod checks;
mod encoding;
mod error;
#[doc(hidden)]
pub mod glance;
mod instance;
mod layout;
mod matching;
pub mod mirror;
pub mod rules;
mod secrets;
mod syntax;
mod url;

#[doc(hidden)]
pub use application::{Export, Instance, InstanceNode, mapped_applications};
pub use builder::{UrlBuilder, normal_address};
pub(crate) use encoding::decode_bytes;
pub use error::UrlError;
pub(crate) use instance::{OwnInstance, Revision};
pub use layout::{Category, Root, check_service, decode_service, encode_service, parse_directory};
pub use matching::matches;
pub use secrets::mask_secrets;
pub use url::ServiceUrl;

#[cfg(test)]
mod mutated;
