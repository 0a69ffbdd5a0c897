//! Diagnostic logs, on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

use super::{CliError, Result};
use crate::settings::LogFormat;

/// `ROLLCALL_LOG` replaces the default filter.
pub fn start(default_filter: &str, format: LogFormat) -> Result<()> {
    let chosen = std::env::var("ROLLCALL_LOG").ok().filter(|filter| !filter.is_empty());
    let filter = EnvFilter::try_new(chosen.as_deref().unwrap_or(default_filter)).map_err(CliError::LogFilter)?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        // It would report a closed standard error on standard error, and panic.
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().flatten_event(true).with_ansi(false).init(),
    }
    Ok(())
}
