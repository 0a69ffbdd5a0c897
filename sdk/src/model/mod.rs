//! The vocabulary that clients and servers share: paths, nodes, operations, ACLs and watches.

mod acl;
mod ids;
mod operation;
mod path;
mod watch;
mod watch_table;

pub use acl::{Acl, Permissions};
pub use ids::{ClusterId, Password, SessionId, Zxid};
pub use operation::{Create, Failure, NodeError, NodeKind, Operation, Outcome, Past, Stat, WriteResult};
pub use path::Path;
pub use watch::{Event, EventKind, WatchKind, WatchKinds};
#[doc(hidden)]
pub use watch_table::{MAX_RECURSIVE_DEPTH, WatchTable};
