//! `rollcall serve`

use std::error::Error;
use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::Server;
use crate::settings::Settings;

/// Raft reports each failed request to a dead peer; Rollcall's own messages say what an operator needs.
const DEFAULT_LOG: &str = "info,openraft=off,quinn=error";

pub fn run(settings: Settings) -> Result<(), Box<dyn Error>> {
    let filter = EnvFilter::try_from_env("ROLLCALL_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    logs.with_ansi(std::io::stderr().is_terminal()).init();

    // One thread serves faster than several, because a write passes through many tasks in turn.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let server = Server::bind(settings).await?;
        println!("Listening for clients on {} (UDP)", server.client_address());
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        Ok(server.run(stop).await?)
    })
}
