//! `rollcall lock`

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use rollcall_sdk::recipes::{Guard, Lock};
use rollcall_sdk::{Client, Config, NodeError, Path};
use rustix::process::Signal;
use tokio::time::timeout;

use super::connection::FAREWELL;
use super::program::Program;
use super::signals::{HANG_UP_OR_QUIT, STOP, Signals};
use super::{Result, output};
use crate::settings;

const TOKEN_VARIABLE: &str = "ROLLCALL_FENCING_TOKEN";
/// The exit codes, from sysexits.h, which few programs use for themselves.
const BUSY: u8 = 75;
const LOST: u8 = 76;
/// Bounds `--wait 0`, in case the quorum is lost just after the session has opened.
const PATIENCE_WITHOUT_WAIT: Duration = Duration::from_secs(5);

/// Run a command while holding a lock, and exit with its code
#[derive(clap::Args)]
#[command(after_help = "Exits with 75 if the wait is over first, and with 76 if it had to end the command.")]
pub struct LockArgs {
    /// The lock's node, such as /locks/backup
    #[arg(value_parser = lock_path)]
    path: Path,
    /// Give up after waiting this long for the lock; 0 takes it only if it is free [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = wait_limit)]
    wait: Option<Duration>,
    /// How long the lock stays taken if this process is killed or cut off; the server may clamp it
    #[arg(long, value_name = "TIME", default_value = "6s", value_parser = settings::duration)]
    session_timeout: Duration,
    /// The program and its arguments. It gets ROLLCALL_FENCING_TOKEN, and is ended if the lock may be lost
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn lock_path(text: &str) -> std::result::Result<Path, NodeError> {
    Some(Path::from(text)).filter(Path::is_valid).ok_or(NodeError::InvalidPath)
}

fn wait_limit(text: &str) -> std::result::Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Ok(Duration::ZERO),
        _ => settings::duration(text).map_err(|error| error.to_string()),
    }
}

pub async fn run(config: Config, arguments: LockArgs) -> Result<ExitCode> {
    let mut signals = Signals::catch(&[STOP, HANG_UP_OR_QUIT, [Signal::USR1, Signal::USR2]].concat())?;
    let client = tokio::select! {
        client = Client::connect(config.session_timeout(arguments.session_timeout)) => client?,
        signal = signals.next() => return Ok(interrupted_by(signal)),
    };
    let work = async {
        let guard = tokio::select! {
            guard = acquire(Lock::new(&client, &arguments.path), arguments.wait) => guard?,
            signal = signals.next() => return Ok(interrupted_by(signal)),
        };
        let Some(guard) = guard else {
            output::note(format_args!("gave up waiting for the lock {}", arguments.path));
            return Ok(BUSY.into());
        };
        supervise(&guard, &arguments, &mut signals).await
    };
    let result = work.await;
    drop(timeout(FAREWELL, client.close()).await);
    result
}

async fn acquire(lock: Lock, limit: Option<Duration>) -> rollcall_sdk::Result<Option<Guard>> {
    match limit {
        None => lock.lock().await.map(Some),
        Some(Duration::ZERO) => timeout(PATIENCE_WITHOUT_WAIT, lock.try_lock()).await.unwrap_or(Ok(None)),
        Some(limit) => timeout(limit, lock.lock()).await.ok().transpose(),
    }
}

async fn supervise(guard: &Guard, arguments: &LockArgs, signals: &mut Signals) -> Result<ExitCode> {
    // Ctrl-Z would stop this process alone, and the command would run on without the lock.
    let _ignored = Signals::catch(&[Signal::TSTP])?;
    let Some((name, words)) = arguments.command.split_first() else { return Ok(ExitCode::SUCCESS) };
    let mut program = Program::start(name, words, &[(TOKEN_VARIABLE, &guard.token().0.to_string())])?;
    let loss = loop {
        tokio::select! {
            biased;
            loss = guard.lost() => break loss,
            code = program.exit() => return Ok(code),
            signal = signals.next() => program.signal(signal),
        }
    };
    // Before the message, which a full pipe could hold up.
    program.terminate(guard.remaining() / 2).await;
    output::note(format_args!("ended the command, because the lock {} may be lost: {loss}", arguments.path));
    Ok(LOST.into())
}

/// As a shell reports a process that the signal ended.
fn interrupted_by(signal: Signal) -> ExitCode {
    u8::try_from(128 + signal.as_raw()).map_or(ExitCode::FAILURE, ExitCode::from)
}
