//! The four-letter words, in the layouts that health checks and exporters parse.

use std::fmt::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use rollcall_sdk::{Duty, MemberReport, MemberRole};

use super::Port;
use super::codes::op;
use super::traffic::Record;
use crate::service::Member;

/// Clients choose features by the leading digits, so they name the release whose behaviour this port has.
const VERSION: &str = concat!("3.9.0-rollcall-", env!("CARGO_PKG_VERSION"), ", built on 01/01/1970 00:00 GMT");
const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

/// Whether a connection's first bytes are a word. No frame's length starts with a letter.
pub fn parse(start: &[u8; 4]) -> Option<&str> {
    str::from_utf8(start).ok().filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))
}

pub async fn answer(word: &str, port: &Port, admitted: bool) -> String {
    let member = port.backend.member.get().filter(|member| member.is_serving());
    let mut text = String::new();
    let written = match (word, member) {
        ("ruok", _) => text.write_str("imok"),
        ("isro", _) => text.write_str(if member.is_some() { "rw" } else { "null" }),
        ("stat" | "cons" | "conf" | "envi", _) if !admitted => {
            writeln!(text, "{word} is not executed because it needs a client certificate or a listed network.")
        }
        ("envi", _) => environment(&mut text),
        ("srvr" | "stat" | "cons" | "conf" | "mntr" | "wchs", None) => text.write_str(NOT_SERVING),
        ("srvr" | "stat", Some(member)) => summary(&mut text, port, member, word == "stat"),
        ("cons", _) => connections(&mut text, &port.traffic.read().0, true),
        ("conf", Some(member)) => configuration(&mut text, port, member),
        ("mntr", Some(member)) => metrics(&mut text, port, member).await,
        ("wchs", Some(member)) => {
            let load = member.load();
            writeln!(
                text,
                "{} connections watching {} paths\nTotal watches:{}",
                load.watchers, load.watched_paths, load.watches
            )
        }
        _ => writeln!(text, "{word} is not executed because it is not in the whitelist."),
    };
    written.map(|()| text).unwrap_or_default()
}

fn mode(member: &Member, report: &MemberReport) -> &'static str {
    match report.role {
        _ if member.is_alone() => "standalone",
        MemberRole::Leader => "leader",
        MemberRole::Follower | MemberRole::Candidate => "follower",
        MemberRole::Observer => "observer",
    }
}

fn summary(text: &mut String, port: &Port, member: &Member, with_clients: bool) -> fmt::Result {
    let ((records, totals), report) = (port.traffic.read(), member.report());
    writeln!(text, "Zookeeper version: {VERSION}")?;
    if with_clients {
        writeln!(text, "Clients:")?;
        connections(text, &records, false)?;
    }
    let (least, mean, most) = totals.latency();
    writeln!(text, "Latency min/avg/max: {least}/{mean:.4}/{most}")?;
    writeln!(text, "Received: {}\nSent: {}", totals.received, totals.sent)?;
    writeln!(text, "Connections: {}\nOutstanding: {}", records.len(), totals.outstanding())?;
    writeln!(text, "Zxid: {}\nMode: {}\nNode count: {}", report.zxid, mode(member, &report), report.nodes)
}

fn connections(text: &mut String, records: &[Record], detailed: bool) -> fmt::Result {
    let unix_ms = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    for record in records {
        let counts = &record.counts;
        write!(
            text,
            " /{}[1](queued={},recved={},sent={}",
            record.address,
            counts.outstanding(),
            counts.received,
            counts.sent
        )?;
        if let Some((session, timeout_ms)) = record.session.filter(|_| detailed) {
            let operation = record.last_opcode.map_or("SESS", abbreviation);
            write!(text, ",sid={session},lop={operation},est={},to={timeout_ms}", unix_ms(record.established))?;
            if let Some(xid) = record.last_xid {
                write!(text, ",lcxid={xid:#x}")?;
            }
            let replied = record.last_reply.map_or(record.established, |at| SystemTime::now() - at.elapsed());
            write!(
                text,
                ",lzxid={},lresp={},llat={}",
                record.last_zxid,
                unix_ms(replied),
                record.last_latency.as_millis()
            )?;
            let (least, mean, most) = counts.latency();
            write!(text, ",minlat={least},avglat={mean:.0},maxlat={most}")?;
        }
        writeln!(text, ")")?;
    }
    writeln!(text)
}

fn abbreviation(opcode: i32) -> &'static str {
    match opcode {
        op::CREATE | op::CREATE2 | op::CREATE_CONTAINER | op::CREATE_TTL => "CREA",
        op::DELETE => "DELE",
        op::EXISTS => "EXIS",
        op::GET_DATA => "GETD",
        op::SET_DATA => "SETD",
        op::GET_ACL => "GETA",
        op::SET_ACL => "SETA",
        op::GET_CHILDREN | op::GET_CHILDREN2 => "GETC",
        op::SYNC => "SYNC",
        op::PING => "PING",
        op::MULTI => "MULT",
        op::SET_WATCHES | op::SET_WATCHES2 => "SETW",
        op::ADD_WATCH => "ADDW",
        _ => "NA",
    }
}

async fn metrics(text: &mut String, port: &Port, member: &Member) -> fmt::Result {
    let ((records, totals), report, load) = (port.traffic.read(), member.report(), member.load());
    let (least, mean, most) = totals.latency();
    writeln!(text, "zk_version\t{VERSION}\nzk_server_state\t{}", mode(member, &report))?;
    writeln!(text, "zk_avg_latency\t{mean:.4}\nzk_min_latency\t{least}\nzk_max_latency\t{most}")?;
    let open_files = crate::ports::rations::off_thread(|| std::fs::read_dir("/dev/fd").map(Iterator::count).ok())
        .await
        .ok()
        .flatten();
    let followers = member.followers().filter(|_| !member.is_alone());
    for (key, value) in [
        ("packets_received", Some(totals.received)),
        ("packets_sent", Some(totals.sent)),
        ("num_alive_connections", Some(records.len() as u64)),
        ("outstanding_requests", Some(totals.outstanding())),
        ("znode_count", Some(report.nodes)),
        ("watch_count", Some(load.watches as u64)),
        ("ephemerals_count", Some(load.ephemerals as u64)),
        ("approximate_data_size", Some(load.tree_bytes as u64)),
        ("open_file_descriptor_count", open_files.map(|count| count as u64)),
        ("max_file_descriptor_count", rustix::process::getrlimit(rustix::process::Resource::Nofile).current),
        ("uptime", Some(port.started.elapsed().as_millis() as u64)),
        ("global_sessions", Some(report.sessions)),
        ("learners", followers.map(|followers| followers.answering as u64)),
        ("synced_followers", followers.map(|followers| followers.in_step as u64)),
        ("synced_observers", followers.map(|followers| followers.observers_in_step as u64)),
        ("pending_syncs", followers.map(|_| load.pending_syncs as u64)),
    ] {
        value.map_or(Ok(()), |value| writeln!(text, "zk_{key}\t{value}"))?;
    }
    Ok(())
}

fn configuration(text: &mut String, port: &Port, member: &Member) -> fmt::Result {
    let (settings, number) = (&port.settings, port.address.port());
    let directory = std::path::absolute(&settings.data_dir).unwrap_or_else(|_| settings.data_dir.clone());
    let files = std::fs::read_dir(&directory).into_iter().flatten().flatten();
    let size: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    writeln!(
        text,
        "clientPort={number}\nsecureClientPort={}",
        if port.tls.is_some() { i32::from(number) } else { -1 }
    )?;
    writeln!(text, "dataDir={0}\ndataDirSize={size}\ndataLogDir={0}\ndataLogSize={size}", directory.display())?;
    let (least, most) = (settings.min_session_timeout.as_millis(), settings.max_session_timeout.as_millis());
    writeln!(text, "tickTime={}\nmaxClientCnxns=0\nminSessionTimeout={least}\nmaxSessionTimeout={most}", least / 2)?;
    writeln!(text, "clientPortListenBacklog={}\nserverId={}", super::BACKLOG, member.id())?;
    if !member.is_alone() {
        writeln!(text, "peerType={}\nmembership: ", u8::from(member.report().role == MemberRole::Observer))?;
        for (id, address, duty) in member.peers() {
            let kind = if duty == Duty::Voter { "participant" } else { "observer" };
            writeln!(text, "server.{id}={address}:{}:{kind}", address.rsplit(':').next().unwrap_or_default())?;
        }
        write!(text, "version=0")?;
    }
    Ok(())
}

fn environment(text: &mut String) -> fmt::Result {
    let system = rustix::system::uname();
    let [host, name, release] =
        [system.nodename(), system.sysname(), system.release()].map(|field| field.to_string_lossy());
    writeln!(text, "Environment:\nzookeeper.version={VERSION}\nhost.name={host}")?;
    writeln!(text, "os.name={name}\nos.arch={}\nos.version={release}", std::env::consts::ARCH)?;
    writeln!(text, "user.dir={}", std::env::current_dir().unwrap_or_default().display())
}
