//! Signals that ask a command to stop.

use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use super::{CliError, Result};

/// Catches SIGTERM and SIGINT from now on. The future completes at the first of them.
pub fn stop_requested() -> Result<impl Future<Output = ()>> {
    any_of([SignalKind::terminate(), SignalKind::interrupt()])
}

/// Likewise for SIGHUP and SIGQUIT, which only a command that must restore the terminal needs to catch.
pub fn hang_up_or_quit() -> Result<impl Future<Output = ()>> {
    any_of([SignalKind::hangup(), SignalKind::quit()])
}

fn any_of(kinds: [SignalKind; 2]) -> Result<impl Future<Output = ()>> {
    let mut signals = kinds.map(signal).into_iter().collect::<std::io::Result<Vec<_>>>().map_err(CliError::Start)?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
