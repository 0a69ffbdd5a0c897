//! The messages of a session stream. Replies come in the order of their requests, so neither carries an id.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Names;
use crate::model::{Acl, Event, NodeError, Operation, Path, Stat, WatchKind, WriteResult, Zxid};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// One atomic write. It takes the session's next write number.
    Write(Vec<Operation>),
    /// Ends the session. It takes a write number too.
    Close,
    Read(Read),
    /// Answered once the member has applied every write that was committed before.
    Sync,
    /// The client has had answers to this many writes, so their outcomes can be forgotten. It has no reply.
    Acknowledge(u64),
    /// Answered with a `Pong`, out of order, once the leader has renewed the session.
    Ping,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Read {
    Exists {
        path: Path,
        watch: bool,
    },
    Get {
        path: Path,
        watch: bool,
    },
    Children {
        path: Path,
        watch: bool,
    },
    Acl {
        path: Path,
    },
    AddWatch {
        path: Path,
        recursive: bool,
    },
    RemoveWatch {
        path: Path,
        kind: WatchKind,
    },
    /// Sets watches again on a new connection. A one-shot watch whose node has changed since fires at once.
    RestoreWatches {
        since: Zxid,
        watches: Vec<(Path, WatchKind)>,
    },
}

/// `List` lets a server encode a list straight from its tree.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer<List = Names> {
    Written(WriteResult),
    Stat(Option<Stat>),
    Data(Option<Bytes>, Stat),
    Children(List, Stat),
    Acl(Vec<Acl>, Stat),
    Done,
    Failed(NodeError),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SessionMessage<List = Names> {
    /// The zxid is the member's latest; every event up to it has been sent.
    Reply(Zxid, Answer<List>),
    Event(Event),
    Pong,
}
