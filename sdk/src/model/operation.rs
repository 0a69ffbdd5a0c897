use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Acl, Path, SessionId, Zxid};

/// A node's metadata, with the meanings that ZooKeeper gives it. Times are Unix milliseconds on the leader's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    /// The transaction that created the node.
    pub czxid: Zxid,
    /// The transaction that last set its data.
    pub mzxid: Zxid,
    /// When it was created.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data has been set.
    pub version: i32,
    /// How many children have been created or deleted.
    pub cversion: i32,
    /// How often its ACL has been set.
    pub aversion: i32,
    /// The session that owns it, if it is ephemeral.
    pub ephemeral_owner: Option<SessionId>,
    /// The size of its data in bytes.
    pub data_length: u32,
    /// How many children it has.
    pub num_children: u32,
    /// The transaction that last created or deleted a child.
    pub pzxid: Zxid,
}

/// How long a node lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeKind {
    /// Until it is deleted.
    #[default]
    Persistent,
    /// Until its session ends. It cannot have children.
    Ephemeral,
    /// Until shortly after its last child has gone.
    Container,
    /// Until it has no children and its data has not been set for this many milliseconds.
    Ttl(u64),
}

/// Everything about a node to be created.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Create {
    /// Where, or for a sequential node the text before its number.
    pub path: Path,
    /// ZooKeeper tells absent data from empty data.
    pub data: Option<Bytes>,
    /// None allows everybody everything.
    pub acl: Option<Vec<Acl>>,
    /// How long it lives.
    pub kind: NodeKind,
    /// Append the parent's next number to the name.
    pub sequential: bool,
    /// Create missing ancestors, as persistent nodes with the same ACL.
    pub parents: bool,
    /// Delete a node that already has this path.
    pub replace: bool,
}

impl Create {
    /// An empty persistent node, open to everybody.
    pub fn new(path: impl Into<Path>) -> Self {
        Create {
            path: path.into(),
            data: Some(Bytes::new()),
            acl: None,
            kind: NodeKind::Persistent,
            sequential: false,
            parents: false,
            replace: false,
        }
    }
}

/// What a node went through in the tree that it is imported from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Past {
    /// As [`Stat::ctime`].
    pub ctime: i64,
    /// As [`Stat::mtime`].
    pub mtime: i64,
    /// As [`Stat::version`].
    pub version: i32,
    /// As [`Stat::aversion`].
    pub aversion: i32,
    /// The number of its next sequential child.
    pub sequence: i32,
}

/// One step of a write. A `version` of none matches any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are the same throughout")]
pub enum Operation {
    /// Creates a node.
    Create(Create),
    /// Deletes a childless node; with `owned`, only an ephemeral node of this session.
    Delete { path: Path, version: Option<i32>, owned: bool },
    /// Replaces a node's data.
    Set { path: Path, data: Option<Bytes>, version: Option<i32> },
    /// Replaces a node's ACL. The version is compared with [`Stat::aversion`].
    SetAcl { path: Path, acl: Vec<Acl>, version: Option<i32> },
    /// Changes nothing, but fails unless the node exists at this version.
    Check { path: Path, version: Option<i32> },
    /// Gives a past to a node that this write has created. Of an older node it only raises the versions and the
    /// sequence number, as far as the caller could by other writes. On a secured server it is for operators.
    Backdate { path: Path, past: Past },
}

impl Operation {
    /// The path that the operation names.
    pub fn path(&self) -> &Path {
        match self {
            Operation::Create(Create { path, .. })
            | Operation::Delete { path, .. }
            | Operation::Set { path, .. }
            | Operation::SetAcl { path, .. }
            | Operation::Check { path, .. }
            | Operation::Backdate { path, .. } => path,
        }
    }
}

/// What one operation did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The node just after the operation, or just before its deletion.
    pub stat: Stat,
    /// The number that a sequential create appended; see [`Path::numbered`].
    pub sequence: Option<i32>,
}

/// The operation that made a write fail. A failed write changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its place in the write, from 0.
    pub step: usize,
    /// Why it failed.
    pub error: NodeError,
}

/// An outcome for every operation of a write, or the first failure.
pub type WriteResult = Result<Vec<Outcome>, Failure>;

/// Why the tree refused an operation or a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum NodeError {
    #[error("the node or its parent does not exist")]
    NoNode,
    #[error("the node already exists")]
    NodeExists,
    #[error("the node has children")]
    NotEmpty,
    #[error("the node has another version")]
    BadVersion,
    #[error("the ACL does not allow this")]
    NoAuth,
    #[error("an ephemeral node cannot have children")]
    NoChildrenForEphemerals,
    #[error("the node does not belong to this session")]
    NotOwner,
    #[error("the ACL is empty or too large, has an unknown scheme or a malformed id, or names a nameless creator")]
    InvalidAcl,
    #[error("a path starts with `/`, has no empty, `.` or `..` segment, and has no control characters or emoji")]
    InvalidPath,
    #[error("a time to live is from 1 to 2^40 - 1 milliseconds")]
    InvalidTtl,
    #[error("one operation creates at most 32 missing parents")]
    TooManyParents,
    #[error("a recursive watch's path has at most 64 segments")]
    TooDeep,
    #[error("the write changes too many nodes, or too many outcomes are unacknowledged")]
    TooManyOperations,
    #[error("the tree is full; delete nodes, or raise the servers' --max-tree-size")]
    TreeFull,
    #[error("the session has as many ephemeral nodes as it may")]
    TooManyEphemerals,
    #[error("the connection, or its member, has as many watches as it may")]
    TooManyWatches,
    #[error("a built-in node cannot be deleted")]
    BuiltIn,
    #[error("quotas are not supported")]
    NoQuotas,
    #[error("only an operator may import, write rules, or remove or hide what another identity has registered")]
    OperatorsOnly,
    #[error("there is no such watch")]
    NoWatcher,
    #[error("some member runs a release that cannot do this; upgrade every member first")]
    TooNew,
}
