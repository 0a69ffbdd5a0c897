//! How a stream starts: the version, a [`Hello`], and then a `Result` with the purpose's answer or a [`Refusal`].

use serde::{Deserialize, Serialize};

use crate::model::{ClusterId, Password, SessionId, Zxid};

#[derive(Serialize, Deserialize)]
pub struct Hello {
    /// Each is `user:password`, and adds a digest identity.
    pub credentials: Vec<String>,
    pub purpose: Purpose,
}

pub fn credentials_fit(credentials: &[String]) -> bool {
    credentials.len() <= super::MAX_CREDENTIALS
        && credentials.iter().all(|one| one.len() <= super::MAX_CREDENTIAL_BYTES)
}

#[derive(Serialize, Deserialize)]
pub enum Purpose {
    /// Answered with a [`Welcome`].
    Session { timeout_ms: u32, resume: Option<Resume> },
    /// Answered with the [`ClusterId`].
    Feeds,
    /// Answered with a [`ClusterStatus`].
    Status,
    /// Answered with an [`Advertised`](super::Advertised), and with another after each change of membership.
    Members,
    /// Answered with nothing, and then with [`ChangeNews`](super::ChangeNews) up to an outcome.
    Change(super::ClusterChange),
    /// Answered with nothing, and later with a `Result` of a [`DrainReport`](super::DrainReport).
    Drain(super::DrainRequest),
    /// Answered with nothing, and later with a `Result` of a [`Receipt`](super::Receipt).
    Order(super::Order),
    /// Answered with nothing, and then with a list of [`HistoryEvent`](super::HistoryEvent)s.
    History(crate::dubbo::Root, super::HistoryQuery),
    /// Answered with nothing, and then with a `Result` of a list of [`Token`](super::Token)s.
    Tokens,
    /// Answered with nothing, then with a `Result` of a [`BackupSummary`](super::BackupSummary), and then the file.
    Backup { allow_stale: bool },
    /// Answered with nothing. The client then sends pairs of a [`Callee`](super::Callee) and its
    /// [`Calls`](super::Calls), from a period whose middle was `age_ms` ago.
    Calls { root: crate::dubbo::Root, age_ms: u32 },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Resume {
    pub session: SessionId,
    pub password: Password,
    /// The number of the first write on this stream: how many writes the client has had answers to.
    pub next_write: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub cluster: ClusterId,
    pub session: SessionId,
    pub password: Password,
    pub timeout_ms: u32,
    pub zxid: Zxid,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("the server speaks protocol version {0}, not {ours}", ours = super::VERSION)]
    Version(u32),
    #[error("the member is not in touch with a quorum")]
    Unavailable,
    #[error("the session has expired")]
    Expired,
    #[error("the cluster has as many sessions, or the member as many drains, as it may")]
    Full,
}

/// The cluster as one member sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterStatus {
    /// The cluster's id.
    pub cluster: ClusterId,
    /// Every member, by rising id.
    pub members: Vec<MemberStatus>,
}

/// One member of the cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberStatus {
    /// Its `--id`.
    pub id: u64,
    /// Where other members reach it; none in a cluster of one.
    pub peer_address: Option<String>,
    /// Whether it votes.
    pub duty: super::Duty,
    /// The level of commands that it last said it can apply. The cluster uses the least of all its members'.
    pub level: u32,
    /// None if it did not answer.
    pub report: Option<MemberReport>,
}

/// What a member says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberReport {
    /// Where clients reach it.
    pub client_address: String,
    /// Its part in consensus.
    pub role: MemberRole,
    /// Whether it is in touch with a quorum, and so holds sessions.
    pub serving: bool,
    /// Its Raft term.
    pub term: u64,
    /// The last transaction that it has applied.
    pub zxid: Zxid,
    /// How many nodes its tree has.
    pub nodes: u64,
    /// How many sessions the whole cluster has.
    pub sessions: u64,
    /// How many of them are connected to this member.
    pub connections: u64,
    /// The size of its log and snapshots.
    pub data_bytes: u64,
    /// The space that is left on their disk.
    pub free_bytes: u64,
    /// Its release.
    pub version: String,
    /// Whether it runs with `--insecure`, and so lets in anyone who can reach it.
    pub insecure: bool,
}

/// A member's part in consensus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberRole {
    /// It orders writes.
    Leader,
    /// It follows a leader, or waits for one.
    Follower,
    /// It stands for election.
    Candidate,
    /// It follows a leader, and has no vote.
    Observer,
}

impl MemberRole {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            MemberRole::Leader => "leader",
            MemberRole::Follower => "follower",
            MemberRole::Candidate => "candidate",
            MemberRole::Observer => "observer",
        }
    }
}
