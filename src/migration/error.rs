use rollcall_sdk::NodeError;

use super::node::Side;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(&'static str),
    #[error(transparent)]
    Connect(rollcall_sdk::Error),
    #[error("cannot reach {0}: {1}")]
    Lost(Side, String),
    /// This and the next concern one node, so a job goes on with the others.
    #[error("{0} refused it: {1}")]
    Refused(Side, NodeError),
    #[error("{0}")]
    Unfit(String),
    #[error("ZooKeeper did not understand a write; the bridge needs ZooKeeper 3.5 or later")]
    TooOld,
    #[error("only an operator may do this; use a certificate with that role")]
    NotOperator,
    #[error("ZooKeeper has no node {0}")]
    NoSubtree(String),
    #[error("cannot keep the bridge's own nodes under /rollcall-bridge: {0}")]
    Ledger(Box<Error>),
    #[error("a bridge is running; stop it first. One that was killed counts for ten seconds more")]
    BridgeRuns,
    #[error("nothing was removed, because of the nodes above; see to them, or add --force")]
    MirrorsNeeded,
}

impl Error {
    pub(super) fn concerns_one_node(&self) -> bool {
        matches!(self, Error::Refused(..) | Error::Unfit(_))
    }

    /// Whether somebody else changed the node after it was read.
    pub(super) fn is_race(&self) -> bool {
        matches!(self, Error::Refused(_, NodeError::NodeExists | NodeError::BadVersion | NodeError::NoNode))
    }
}
