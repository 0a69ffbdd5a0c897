//! Coordination on the tree: locks, elections, counters, queues, groups and live configuration.
//!
//! Every future here is safe to cancel, and leaves no node behind. Paths are created as they are needed.
//!
//! ```no_run
//! # async fn example(client: rollcall_sdk::Client) -> rollcall_sdk::Result<()> {
//! # async fn migrate(_token: rollcall_sdk::Zxid) {}
//! let guard = rollcall_sdk::recipes::Lock::new(&client, "/locks/schema").lock().await?;
//! tokio::select! {
//!     biased;
//!     why = guard.lost() => eprintln!("stopped: {why}"),
//!     () = migrate(guard.token()) => {}
//! }
//! guard.release().await
//! # }
//! ```

mod backoff;
mod barrier;
mod cache;
mod configuration;
mod counter;
mod election;
mod ephemeral;
mod group;
mod guard;
mod ids;
mod line;
mod lock;
mod names;
mod place;
mod queue;

pub use barrier::Barrier;
pub use cache::{CachedNode, Change, Snapshot, TreeCache, TreeChanges};
pub use configuration::Configuration;
pub use counter::Counter;
pub use election::{Election, Leader, Leaders};
pub use group::{Group, Members, Membership, Roster};
pub use guard::{Guard, Loss};
pub use ids::Ids;
pub use lock::{Lock, ReadWriteLock};
pub use queue::{Item, Queue};
