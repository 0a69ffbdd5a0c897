//! Who the members are, and how an operator changes that.

use serde::{Deserialize, Serialize};

use crate::model::ClusterId;

/// Where clients reach the members.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advertised {
    pub cluster: ClusterId,
    pub addresses: Vec<String>,
}

/// What a member is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    /// It counts towards a quorum, and may lead.
    Voter,
    /// It serves clients, and nothing waits for it.
    Observer,
    /// It is being added, and does not vote.
    Joining,
}

impl Duty {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Duty::Voter => "voter",
            Duty::Observer => "observer",
            Duty::Joining => "joining",
        }
    }
}

/// A change of the members, or of their leader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ClusterChange {
    /// Adds a server that is waiting to join. For a member, it changes a voter into an observer or back.
    Add {
        /// Its `--id`.
        id: u64,
        /// Its `HOST:PORT` for other members, as in its own `--cluster`.
        address: String,
        /// It is not to vote.
        observer: bool,
    },
    /// Removes the member with this id, which then stops.
    Remove(u64),
    /// Makes this voter lead; with none, the most current of those that do not lead now.
    Transfer(Option<u64>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ChangeNews {
    Waiting,
    CatchingUp {
        entries_behind: u64,
    },
    /// The last news. It says whether anything changed.
    Outcome(Result<bool, ChangeError>),
}

/// Why a [`ClusterChange`] was not made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ChangeError {
    #[error("only an operator may change the cluster; use a certificate with that role")]
    NotOperator,
    #[error("the cluster has no leader with a quorum; the change may have been made in part, and can be repeated")]
    Unavailable,
    #[error(
        "that would leave no quorum: the voters would be {}, and there is no answer from {}",
        listed(voters),
        listed(silent)
    )]
    NoQuorum { voters: Vec<u64>, silent: Vec<u64> },
    #[error("member {0} is the only voter; add another first")]
    LastVoter(u64),
    #[error("there is no member {0}")]
    NotAMember(u64),
    #[error("member {0} does not vote, so it cannot lead")]
    NotAVoter(u64),
    #[error("the lead was not passed on: the voter to take it must answer and be up to date")]
    NoSuccessor,
    #[error("member {0} has no address for other members; restart it with --id {0} --cluster {0}=HOST:7182")]
    NoPeerAddress(u64),
    #[error(
        "cannot reach member {id} at {address}: {reason}; start it with --id {id} --cluster {id}={address} --join, \
         and repeat this"
    )]
    Unreachable { id: u64, address: String, reason: String },
    #[error("the server there calls itself member {id} at {address}; add it by that id and address")]
    OtherMember { id: u64, address: String },
    #[error("member {0} belongs to another cluster; start it with --join on an empty data directory")]
    OtherCluster(u64),
    #[error("the cluster has a member {0} on another disk; first run `rollcall cluster remove {0}`")]
    OtherDisk(u64),
    #[error("member {0} was removed; start it with --join on an empty data directory")]
    WasRemoved(u64),
    #[error("member {id} applies commands up to level {level}, and the cluster is at level {needed}; upgrade it")]
    TooOld { id: u64, level: u32, needed: u32 },
    #[error("the member has come no closer to the leader for 10 minutes; repeat this to wait on, or remove it")]
    Stalled,
}

fn listed(ids: &[u64]) -> String {
    ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
}
