//! What a server says as it starts: where it listens, and what to try next.

use std::path::{Path, PathBuf};

use super::client_flags::client_flags;
use crate::Server;
use crate::cli::text::{printable, shell_word};
use crate::settings::Settings;

const NEXT_STEPS: [&str; 3] = ["register http://127.0.0.1:8080/com.example.Hello", "monitor", "cluster status"];
const INSECURE: &str = "WARNING: insecure. Anyone who can reach this server may read and change everything.";

pub fn text(settings: &Settings, server: &Server) -> String {
    let mut lines = vec![format!("Rollcall {}", env!("CARGO_PKG_VERSION"))];
    lines.extend(facts(settings, server).filter_map(|(label, fact)| Some(format!("  {label:<11}{}", fact?))));
    lines.extend([String::new(), "Try, in other terminals:".into()]);
    let client = [vec![program()], client_flags(settings, server)].concat().join(" ");
    lines.extend(NEXT_STEPS.map(|step| format!("  {client} {step}")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// A line each, unless it does not apply to this server.
fn facts(settings: &Settings, server: &Server) -> impl Iterator<Item = (&'static str, Option<String>)> {
    let access = match (&settings.tls_ca, settings.insecure) {
        (Some(authority), _) => format!("holders of certificates from {}", absolute(authority).display()),
        (None, true) => INSECURE.into(),
        (None, false) => "anyone on this machine".into(),
    };
    let scheme = if settings.tls_ca.is_some() { "https" } else { "http" };
    [
        ("Clients", Some(format!("{} (QUIC, UDP)", server.client_address()))),
        ("ZooKeeper", server.zookeeper_address().map(|address| format!("{address} (TCP)"))),
        ("Monitor", server.http_address().map(|address| format!("{scheme}://{address}/"))),
        ("Members", server.peer_address().map(|address| format!("{address} (QUIC, UDP), as member {}", server.id()))),
        ("Data", Some(absolute(&settings.data_dir).display().to_string())),
        ("Access", Some(access)),
    ]
    .into_iter()
}

/// The program as it was started, since `cargo run` does not put it on the PATH.
fn program() -> String {
    let started_as = std::env::args_os().next().map_or_else(|| "rollcall".into(), PathBuf::from);
    shell_word(if started_as.components().count() > 1 { absolute(&started_as) } else { started_as })
}

/// Another terminal may be in another directory.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
