use std::sync::Arc;

use rollcall_sdk::model::{Operation, Path, WatchKinds};
use rollcall_sdk::wire::{self, Answer, Order, Read};

use crate::state::{Children, Identity, Session, Tree};

/// What a port can ask on a session.
pub enum Request {
    /// One that every protocol has.
    Common(wire::Request),
    /// Adds identities for the rest of the connection.
    Authenticate(Vec<Identity>),
    /// An operator's order, with the operations that carry it out.
    Govern(Order, Vec<Operation>),
    Query(Query),
    /// Only takes its turn, for a request that the port answers itself.
    Turn,
}

/// The reads that only ZooKeeper's protocol has.
pub enum Query {
    Descendants(Path),
    /// This session's ephemeral nodes.
    Ephemerals {
        prefix: String,
    },
    /// Reads that all see one state.
    Several(Vec<Read>),
    /// Fails unless the connection has a watch of one of these kinds.
    Watches {
        path: Path,
        kinds: WatchKinds,
        remove: bool,
    },
}

/// The answer to a [`Query`].
pub enum Finding {
    /// The tree as it was, in which the descendants of the path can be counted with no lock held.
    Subtree(Tree, Path),
    /// The session as it was, and a prefix. Its nodes too are sorted with no lock held.
    Ephemerals(Option<Arc<Session>>, String),
    Several(Vec<Answer<Children>>),
}
