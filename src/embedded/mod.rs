//! A real server or cluster inside a test's own process.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = rollcall::embedded::Cluster::start(1).await?;
//! let client = rollcall_sdk::Client::connect(cluster.config()).await?;
//! client.create("/greeting").data("hello").await?;
//! # Ok(()) }
//! ```

mod cluster;
mod error;
mod member;
mod running;

pub use cluster::Cluster;
pub use error::Error;
pub use member::Member;
