//! Moves a tree, and a live Dubbo fleet, between ZooKeeper and Rollcall. It is a client of both.
//!
//! `sides` speaks to either in one vocabulary, `walk` reads the same nodes from both, and `role` says what a node
//! means to Dubbo. The four jobs are on top: `copy`, `diff`, `follow` and `cleanup`.

mod absence;
mod cleanup;
mod copy;
mod diff;
mod error;
mod follow;
mod ledger;
mod node;
mod role;
mod sides;
mod source;
mod walk;
mod zookeeper;

use rollcall_sdk::model::Path;

pub use cleanup::clean_up;
pub use copy::{Tally, copy};
pub use diff::diff;
pub use error::Error;
use error::Result;
pub use follow::follow;
pub use role::is_private;
pub use sides::Sides;
pub use source::Source;

/// Hears what a job has to tell. Paths and messages may hold secrets and control characters.
pub trait Reporter {
    /// Something about one node.
    fn node(&self, path: &Path, message: &str);
    /// Something about the job.
    fn news(&self, message: &str);
    /// How many nodes have been read so far.
    fn progress(&self, nodes: usize);
}
