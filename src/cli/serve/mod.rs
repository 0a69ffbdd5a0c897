//! `rollcall serve`

mod banner;
mod client_flags;

use std::io::{self, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{CliError, Result, logs, signals};
use crate::Server;
use crate::settings::Settings;

/// Raft reports each failed request to a dead peer; Rollcall's own messages say what an operator needs.
const DEFAULT_LOG: &str = "info,openraft=off,quinn=error";
/// What to ask for where there is no hard limit. It is the most that every macOS grants.
const UNLIMITED_FILES: u64 = 10_240;

pub fn run(settings: Settings) -> Result<()> {
    logs::start(DEFAULT_LOG, settings.log_format)?;
    // Each ZooKeeper client takes a file descriptor, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) =
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(Some(UNLIMITED_FILES)), ..limit })
    {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }

    // One thread serves faster than several, because a write passes through many tasks in turn.
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(CliError::Start)?.block_on(async {
        let mut stop = std::pin::pin!(signals::stop_requested()?);
        let server = tokio::select! {
            server = Server::bind(settings.clone()) => server?,
            () = &mut stop => return Ok(()),
        };
        // A server is of use even if nobody reads its output.
        let _ = io::stdout().write_all(banner::text(&settings, &server).as_bytes());
        Ok(server.run(stop).await?)
    })
}
