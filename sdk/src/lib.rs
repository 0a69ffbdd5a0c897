//! The client of Rollcall, a replicated service-discovery registry. It runs on tokio.
//!
//! A provider registers, and stays listed for as long as it holds the handle:
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let listener = tokio::net::TcpListener::bind("0.0.0.0:8080").await?;
//! let registry = rollcall_sdk::Registry::from_env().await?;
//! let _provider = registry.provider("com.acme.Stock", listener.local_addr()?).version("1.0.0").await?;
//! # Ok(()) }
//! ```
//!
//! A consumer subscribes, and picks a provider for each call:
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = rollcall_sdk::Registry::from_env().await?;
//! let stock = registry.subscribe("com.acme.Stock").version("1.0.0").await?;
//! let provider = stock.pick().ok_or("no provider")?;
//! let connection = tokio::net::TcpStream::connect(provider.address()).await?;
//! # Ok(()) }
//! ```
//!
//! [`Registry`] is service discovery. [`Client`] is the ZooKeeper-style tree under it.

#![warn(missing_docs)]

mod backup;
mod change;
mod config;
pub mod discovery;
pub mod dubbo;
mod error;
pub mod model;
#[cfg(test)]
mod mutation;
#[doc(hidden)]
pub mod net;
pub mod recipes;
mod session;
mod statistics;
mod status;
#[cfg(feature = "tower")]
pub mod transport;
pub mod tree;
#[doc(hidden)]
pub mod wire;

pub use backup::Backup;
pub use change::change_cluster;
pub use config::Config;
pub use discovery::{
    Balance, Changes, Entry, Health, HealthCheck, Monitor, Pick, Provider, Providers, Registry, Removal, Subscription,
    Update,
};
pub use dubbo::rules::Call;
pub use dubbo::{Category, ServiceUrl};
pub use error::{ConnectError, Error, Result, ServerFailure};
pub use model::{Acl, Event, EventKind, NodeError, Path, Permissions, SessionId, Stat, Zxid};
pub use net::TlsError;
pub use session::{ConnectionState, Notice};
pub use statistics::Meter;
pub use status::cluster_status;
pub use tree::Client;
pub use wire::{BackupError, BackupSource, BackupSummary};
pub use wire::{
    Cause, ChangeError, ClusterChange, ClusterStatus, Consumer, DrainReport, Duty, Happening, HistoryEvent,
    HistoryQuery, Measure, MemberReport, MemberRole, MemberStatus, OrderError, Subject, SubjectKind, Token, TokenRole,
};
