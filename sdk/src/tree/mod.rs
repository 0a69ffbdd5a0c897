//! The tree client: ZooKeeper's nodes, sessions and watches behind a fluent API.

mod client;
mod multi;
mod read;
mod watch;
mod write;

pub use crate::session::Traffic;
pub use client::Client;
pub(crate) use client::write;
pub use multi::Multi;
pub use read::{ReadBuilder, WatchedRead};
pub use watch::{OneShotWatch, PersistentWatch, WatchBuilder};
pub use write::{CreateBuilder, Created, DeleteBuilder, UpdateBuilder};

/// The future of a request. The request was queued when this was made, so requests keep the order in which they
/// were awaited, or in which `into_future` was called.
pub type Pending<T> = futures_util::future::BoxFuture<'static, crate::Result<T>>;
