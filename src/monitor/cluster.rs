//! The members.

use rollcall_sdk::{ClusterStatus, MemberStatus};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Cluster {
    id: String,
    members: Vec<Member>,
}

#[derive(Serialize, ToSchema)]
struct Member {
    id: u64,
    /// Where other members reach it; null in a cluster of one.
    peer_address: Option<String>,
    /// Null if it did not answer.
    report: Option<Report>,
}

#[derive(Serialize, ToSchema)]
struct Report {
    /// `leader`, `follower`, `candidate` or `observer`.
    role: &'static str,
    /// It is in touch with a quorum.
    serving: bool,
    client_address: String,
    term: u64,
    /// In hexadecimal.
    zxid: String,
    /// How many transactions it is behind the member that has applied most.
    lag: u64,
    nodes: u64,
    /// Of the whole cluster.
    sessions: u64,
    /// The sessions on this member.
    connections: u64,
    /// The size of its log and snapshots.
    data_bytes: u64,
    /// The space that is left on their disk.
    free_bytes: u64,
    version: String,
    insecure: bool,
}

impl From<ClusterStatus> for Cluster {
    fn from(ClusterStatus { cluster, members }: ClusterStatus) -> Self {
        let newest = members.iter().filter_map(|member| Some(member.report.as_ref()?.zxid)).max().unwrap_or_default();
        let member = |MemberStatus { id, peer_address, report, .. }| {
            let report = report.map(|report| Report {
                role: report.role.as_str(),
                serving: report.serving,
                client_address: report.client_address,
                term: report.term,
                zxid: report.zxid.to_string(),
                lag: newest.0 - report.zxid.0,
                nodes: report.nodes,
                sessions: report.sessions,
                connections: report.connections,
                data_bytes: report.data_bytes,
                free_bytes: report.free_bytes,
                version: report.version,
                insecure: report.insecure,
            });
            Member { id, peer_address, report }
        };
        Cluster { id: cluster.to_string(), members: members.into_iter().map(member).collect() }
    }
}
