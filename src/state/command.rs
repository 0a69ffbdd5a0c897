//! What goes into the state machine, and what comes out. Commands are stored in the log: their form is a format.

use rollcall_sdk::Cause;
use rollcall_sdk::model::{Operation, Password, Path, SessionId};
use rollcall_sdk::wire::Order;
use serde::{Deserialize, Serialize};

use super::{AccessList, Caller, Identity};

/// Names one connection's hold on a session. It is random, and never comes back once it has been replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Attachment(pub u64);

/// The connection that has a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    pub attachment: Attachment,
    pub timeout_ms: u32,
    pub caller: Caller,
    /// The setting of the connection's member. It is in the log so that members set otherwise refuse the same writes.
    pub max_tree_size: usize,
}

/// Any command may be applied twice. A repeated `Open` leaves an empty session that nobody holds, which expires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Open {
        password: Password,
        holder: Holder,
    },
    /// Takes the session over, if its attachment is still the one that the member saw.
    Resume {
        session: SessionId,
        seen: Attachment,
        holder: Holder,
    },
    /// Applies only if `number` is the session's next.
    Write {
        session: SessionId,
        attachment: Attachment,
        number: u64,
        /// The client has the outcomes of the writes below this number.
        acknowledged: u64,
        action: Action,
    },
    Expire {
        session: SessionId,
        attachment: Attachment,
    },
    /// Removes a container or TTL node, if it is still due.
    Reap {
        path: Path,
    },
    /// Ends a pause of expiry, if its time is up.
    ResumeExpiry,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Transact(Vec<Operation>),
    Authenticate(Vec<Identity>),
    Close,
    /// An operator's order, with the operations that carry it out.
    Govern(Box<Order>, Vec<Operation>),
    /// Uses up the number of a write that some member could not have applied, and fails it.
    TooNew,
}

/// What a command did to a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Attached {
        session: SessionId,
        attachment: Attachment,
        fenced: Option<Attachment>,
    },
    /// The session ended or moved while it was being resumed.
    ResumeLost {
        attachment: Attachment,
    },
    /// The session has one more outcome.
    Wrote {
        attachment: Attachment,
    },
    Ended {
        session: SessionId,
        attachment: Attachment,
        cause: Cause,
    },
}

/// What a command did to one node.
#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    pub path: Path,
    /// Who may learn of it: the node's ACL, or for a deletion its last one.
    pub acl: AccessList,
    /// The parent's ACL, if the parent's children changed.
    pub parent_acl: Option<AccessList>,
    /// The session of an ephemeral node that was created or deleted.
    pub owner: Option<SessionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Created,
    Deleted(Cause),
    DataSet,
    AclSet,
}
