//! The numbers of ZooKeeper's protocol.

use rollcall_sdk::model::{EventKind, NodeError};

pub mod op {
    pub const CREATE: i32 = 1;
    pub const DELETE: i32 = 2;
    pub const EXISTS: i32 = 3;
    pub const GET_DATA: i32 = 4;
    pub const SET_DATA: i32 = 5;
    pub const GET_ACL: i32 = 6;
    pub const SET_ACL: i32 = 7;
    pub const GET_CHILDREN: i32 = 8;
    pub const SYNC: i32 = 9;
    pub const PING: i32 = 11;
    pub const GET_CHILDREN2: i32 = 12;
    pub const CHECK: i32 = 13;
    pub const MULTI: i32 = 14;
    pub const CREATE2: i32 = 15;
    pub const RECONFIG: i32 = 16;
    pub const CHECK_WATCHES: i32 = 17;
    pub const REMOVE_WATCHES: i32 = 18;
    pub const CREATE_CONTAINER: i32 = 19;
    pub const CREATE_TTL: i32 = 21;
    pub const MULTI_READ: i32 = 22;
    pub const AUTH: i32 = 100;
    pub const SET_WATCHES: i32 = 101;
    pub const SASL: i32 = 102;
    pub const GET_EPHEMERALS: i32 = 103;
    pub const GET_ALL_CHILDREN_NUMBER: i32 = 104;
    pub const SET_WATCHES2: i32 = 105;
    pub const ADD_WATCH: i32 = 106;
    pub const WHO_AM_I: i32 = 107;
    pub const CLOSE_SESSION: i32 = -11;
    /// The type of a failed entry in a multi's reply, and of the entry that ends a multi.
    pub const ERROR: i32 = -1;
}

pub const EVENT_XID: i32 = -1;
pub const PING_XID: i32 = -2;
/// The connection state in every event.
pub const SYNC_CONNECTED: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Ok = 0,
    RuntimeInconsistency = -2,
    MarshallingError = -5,
    Unimplemented = -6,
    BadArguments = -8,
    NoNode = -101,
    NoAuth = -102,
    BadVersion = -103,
    NoChildrenForEphemerals = -108,
    NodeExists = -110,
    NotEmpty = -111,
    InvalidAcl = -114,
    AuthFailed = -115,
    NoWatcher = -121,
    ReconfigDisabled = -123,
    SessionClosedRequireAuth = -124,
    QuotaExceeded = -125,
}

impl From<NodeError> for Code {
    fn from(error: NodeError) -> Self {
        match error {
            NodeError::NoNode => Code::NoNode,
            NodeError::NodeExists => Code::NodeExists,
            NodeError::NotEmpty => Code::NotEmpty,
            NodeError::BadVersion => Code::BadVersion,
            NodeError::NoAuth | NodeError::NotOwner | NodeError::OperatorsOnly => Code::NoAuth,
            NodeError::NoChildrenForEphemerals => Code::NoChildrenForEphemerals,
            NodeError::InvalidAcl => Code::InvalidAcl,
            NodeError::NoWatcher => Code::NoWatcher,
            NodeError::NoQuotas | NodeError::TooNew => Code::Unimplemented,
            NodeError::InvalidPath | NodeError::InvalidTtl | NodeError::TooManyParents | NodeError::BuiltIn => {
                Code::BadArguments
            }
            NodeError::TooDeep | NodeError::TooManyOperations => Code::BadArguments,
            NodeError::TreeFull | NodeError::TooManyEphemerals | NodeError::TooManyWatches => Code::QuotaExceeded,
        }
    }
}

pub fn event_type(kind: EventKind) -> i32 {
    match kind {
        EventKind::Created => 1,
        EventKind::Deleted => 2,
        EventKind::DataChanged => 3,
        EventKind::ChildrenChanged => 4,
    }
}
