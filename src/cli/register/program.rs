//! The program that `register` runs.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::cli::signals::Signals;
use crate::cli::{CliError, Result};

/// How long the program has between SIGTERM and SIGKILL when rollcall itself has failed.
const GRACE: Duration = Duration::from_secs(5);

/// Dropping it kills the program, if that still runs.
pub struct Program(Child);

impl Program {
    pub fn start(name: &OsString, arguments: &[OsString]) -> Result<Program> {
        // In a group of its own, a terminal's Ctrl-C does not reach it ahead of the drain.
        let child = Command::new(name).args(arguments).process_group(0).spawn();
        child.map(Program).map_err(|error| CliError::Program { name: name.to_string_lossy().into(), error })
    }

    /// Its status as a shell reports it. Safe to cancel, and to call again.
    pub async fn exit(&mut self) -> ExitCode {
        let status = self.0.wait().await.ok();
        let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
    }

    /// Passes on this signal, and any later ones, until it exits.
    pub async fn stop(mut self, mut signal: Signal, later: &mut Signals) -> ExitCode {
        loop {
            self.signal(signal);
            tokio::select! {
                code = self.exit() => return code,
                next = later.next() => signal = next,
            }
        }
    }

    /// Ends it, whether or not it heeds SIGTERM.
    pub async fn terminate(mut self) {
        self.signal(Signal::TERM);
        if timeout(GRACE, self.exit()).await.is_err() {
            self.signal(Signal::KILL);
            drop(timeout(GRACE, self.exit()).await);
        }
    }

    /// To the whole group, as a terminal would, so that a wrapper script's children get it too.
    fn signal(&self, signal: Signal) {
        // There is no id once it has been reaped, when the number may be someone else's.
        let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
        // A program that was stopped for reading the terminal acts on nothing until it is continued.
        for signal in [signal, Signal::CONT] {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
