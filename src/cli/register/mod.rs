//! `rollcall register`

mod check;
mod departure;
mod news;

use std::process::ExitCode;
use std::time::Duration;

use rollcall_sdk::{Client, Config, HealthCheck, Provider, Registry, ServiceUrl};
use tokio::time::timeout;

use super::arguments::RegisterArgs;
use super::program::Program;
use super::signals::{HANG_UP_OR_QUIT, STOP, Signals};
use super::{CliError, Result};
use departure::Departure;
use news::News;

/// Bounds the first write, in case the quorum is lost just after the session has opened.
const RECORDING_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a drain bears with a silent registry. With a program's calls at stake, it sits out a move and an election.
const PATIENCE_WITH_PROGRAM: Duration = Duration::from_secs(5);
const PATIENCE_ALONE: Duration = Duration::from_millis(1500);
/// How long the program has between SIGTERM and SIGKILL when rollcall itself has failed.
const GRACE: Duration = Duration::from_secs(5);

pub async fn run(config: Config, arguments: RegisterArgs) -> Result<ExitCode> {
    let url: ServiceUrl = arguments.url.parse()?;
    let check = arguments.check.as_deref().map(check::parse).transpose()?;
    let check = check.map(|check| check.interval(arguments.check_interval));
    let command = arguments.command.split_first();
    let (news, patience, mut signals) = match command {
        Some(_) => (News::Stderr, PATIENCE_WITH_PROGRAM, Signals::catch(&[STOP, HANG_UP_OR_QUIT].concat())?),
        None => (News::Stdout, PATIENCE_ALONE, Signals::catch(&STOP)?),
    };
    // Unlike `Registry::connect`, this insists on a session, and says why it got none.
    let registry = tokio::select! {
        client = Client::connect(config.session_timeout(arguments.session_timeout)) => Registry::from(client?),
        _ = signals.next() => return Ok(ExitCode::SUCCESS),
    };
    let mut departure = Departure::new(&registry, news);
    let mut program = match command.map(|(name, arguments)| Program::start(name, arguments, &[])).transpose() {
        Ok(program) => program,
        Err(error) => {
            departure.finish(None).await;
            return Err(error);
        }
    };

    let mut provider = None;
    let stop = tokio::select! {
        error = stay_registered(&registry, url, check, &mut provider, news) => Err(error),
        signal = signals.next() => Ok(signal),
        code = exit_of(&mut program) => {
            departure.finish(provider).await;
            return Ok(code);
        }
    };
    if let Some(provider) = provider.take_if(|_| stop.is_ok()) {
        tokio::select! {
            biased;
            () = departure.drain(provider, arguments.drain_deadline, patience) => {}
            _ = signals.next() => news.say("Not waiting for consumers any longer").await,
            _ = exit_of(&mut program) => {}
        }
    }
    let end_program = async {
        match (program, stop) {
            (None, stop) => stop.map(|_| ExitCode::SUCCESS),
            (Some(program), Ok(signal)) => Ok(program.stop(signal, &mut signals).await),
            (Some(program), Err(error)) => {
                program.terminate(GRACE).await;
                Err(error)
            }
        }
    };
    tokio::join!(departure.finish(provider), end_program).1
}

/// Returns only on failure. The provider outlives this future, so that it can be drained.
async fn stay_registered(
    registry: &Registry,
    url: ServiceUrl,
    check: Option<HealthCheck>,
    slot: &mut Option<Provider>,
    news: News,
) -> CliError {
    let registration = match check {
        Some(check) => registry.register_checked(url, check),
        None => registry.register(url),
    };
    let provider = match timeout(RECORDING_TIMEOUT, registration).await {
        Ok(Ok(provider)) => slot.insert(provider),
        Ok(Err(error)) => return error.into(),
        Err(_) => return CliError::NotRecorded(RECORDING_TIMEOUT),
    };
    tokio::select! {
        never = async { news.health(provider).await; std::future::pending().await } => never,
        error = news.connection(registry.client()) => error,
    }
}

async fn exit_of(program: &mut Option<Program>) -> ExitCode {
    match program {
        Some(program) => program.exit().await,
        None => std::future::pending().await,
    }
}
