//! Writes to the standard streams. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use super::text::printable;
use super::{CliError, Result};

/// Writes on another thread, so that a reader who has paused holds up neither the session nor signals.
pub async fn print(text: impl Into<Vec<u8>>) -> Result<()> {
    let bytes = text.into();
    let write = move || io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
    tokio::task::spawn_blocking(write).await.unwrap_or_else(|failure| Err(failure.into())).map_err(CliError::output)
}

/// One line on standard error.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "rollcall: {}", printable(&message.to_string()));
}

/// The value as one line of JSON.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(|error| CliError::Output(error.into()))? + "\n")
}
