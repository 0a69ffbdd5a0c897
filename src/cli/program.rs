//! The program that `register` or `lock` runs.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::signals::Signals;
use super::{CliError, Result};

/// How long a killed program is waited for.
const REAPING: Duration = Duration::from_secs(5);

/// Dropping it kills the program, if that still runs.
pub struct Program(Child);

impl Program {
    pub fn start(name: &OsString, arguments: &[OsString], variables: &[(&str, &str)]) -> Result<Program> {
        // In a group of its own, a terminal's Ctrl-C does not reach it ahead of the drain.
        let child = Command::new(name).args(arguments).envs(variables.iter().copied()).process_group(0).spawn();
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

    /// Ends it and the rest of its group, whether or not they heed SIGTERM within `grace`.
    pub async fn terminate(mut self, grace: Duration) {
        // The number stays taken for as long as any of the group is left.
        let group = self.group();
        self.signal(Signal::TERM);
        drop(timeout(grace, self.exit()).await);
        let _ = group.map(|group| kill_process_group(group, Signal::KILL));
        drop(timeout(REAPING, self.exit()).await);
    }

    /// To the whole group, as a terminal would, so that a wrapper script's children get it too.
    pub fn signal(&self, signal: Signal) {
        let Some(group) = self.group() else { return };
        // A program that was stopped for reading the terminal acts on nothing until it is continued.
        for signal in [signal, Signal::CONT] {
            let _ = kill_process_group(group, signal);
        }
    }

    /// None once it has been reaped, when the number may be someone else's.
    fn group(&self) -> Option<Pid> {
        Pid::from_raw(self.0.id()?.try_into().ok()?)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
