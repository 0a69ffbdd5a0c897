//! `rollcall cluster status`

use rollcall_sdk::{ClusterStatus, Config, MemberStatus, cluster_status};
use serde::Serialize;

use crate::cli::arguments::Format;
use crate::cli::output::{json_line, print};
use crate::cli::text::{ABSENT, Table, printable};
use crate::cli::{CliError, Result};

/// What a member that did not answer would have said is null. Ids are text, as JSON numbers lose 64-bit values.
#[derive(Serialize)]
struct Member {
    cluster: String,
    id: u64,
    duty: &'static str,
    role: &'static str,
    serving: bool,
    client_address: Option<String>,
    peer_address: Option<String>,
    term: Option<u64>,
    zxid: Option<String>,
    nodes: Option<u64>,
    sessions: Option<u64>,
    connections: Option<u64>,
    version: Option<String>,
    level: u32,
}

pub async fn run(config: Config, format: Format) -> Result<()> {
    let status = cluster_status(config).await?;
    let members: Vec<_> = status.members.iter().map(|member| Member::of(&status, member)).collect();
    let printed = print(if format.json { json_line(&members)? } else { text(&status, &members) }).await;
    if members.iter().any(|member| member.serving) {
        return printed;
    }
    let answered = status.members.iter().filter(|member| member.report.is_some()).count();
    Err(CliError::NoMemberServes { answered, members: members.len() })
}

fn text(status: &ClusterStatus, members: &[Member]) -> String {
    let serving = members.iter().filter(|member| member.serving).count();
    let headings =
        ["ID", "DUTY", "ROLE", "SERVING", "ADDRESS", "PEER", "TERM", "ZXID", "NODES", "CLIENTS", "VERSION", "LEVEL"];
    let table = Table::new(&headings, members.iter().map(Member::cells));
    format!("Cluster {}: {serving} of {} serving\n{}", status.cluster, members.len(), table.text())
}

impl Member {
    fn of(status: &ClusterStatus, member: &MemberStatus) -> Member {
        let report = member.report.as_ref();
        Member {
            cluster: status.cluster.to_string(),
            id: member.id,
            duty: member.duty.as_str(),
            role: report.map_or("unreachable", |report| report.role.as_str()),
            serving: report.is_some_and(|report| report.serving),
            client_address: report.map(|report| printable(&report.client_address)),
            peer_address: member.peer_address.as_deref().map(printable),
            term: report.map(|report| report.term),
            zxid: report.map(|report| report.zxid.to_string()),
            nodes: report.map(|report| report.nodes),
            sessions: report.map(|report| report.sessions),
            connections: report.map(|report| report.connections),
            version: report.map(|report| printable(&report.version)),
            level: member.level,
        }
    }

    fn cells(&self) -> Vec<String> {
        fn cell(value: &Option<impl ToString>) -> String {
            value.as_ref().map_or(ABSENT.into(), ToString::to_string)
        }
        vec![
            self.id.to_string(),
            self.duty.into(),
            self.role.into(),
            if self.serving { "yes" } else { "no" }.into(),
            cell(&self.client_address),
            cell(&self.peer_address),
            cell(&self.term),
            cell(&self.zxid),
            cell(&self.nodes),
            cell(&self.connections),
            cell(&self.version),
            self.level.to_string(),
        ]
    }
}
