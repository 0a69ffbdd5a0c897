//! Why a command failed.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use rollcall_sdk::dubbo::UrlError;
use rollcall_sdk::{ConnectError, Error as SdkError, ServerFailure};

use super::exit::{UNREACHABLE, USAGE};
use super::tree::TreeError;
use crate::ServerError;
use crate::security::CertificateError;
use crate::settings::{SettingsError, one_line};

pub type Result<T> = std::result::Result<T, CliError>;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error("{}", one_line(.0))]
    Arguments(clap::Error),
    #[error("the options of serve come after it, as in `rollcall serve --insecure`; see `rollcall serve --help`")]
    OptionsBeforeServe,
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("ROLLCALL_LOG: {0}; use a level such as debug, or a list such as info,rollcall=debug")]
    LogFilter(tracing_subscriber::filter::ParseError),
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error("cannot use the URL of --check: {0}; write http://HOST:PORT/PATH or tcp://HOST:PORT")]
    CheckUrl(&'static str),
    #[error("cannot run {name}: {error}")]
    Program { name: String, error: io::Error },
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Backup(#[from] crate::backup::BackupFault),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error("{0}{hint}", hint = hint(.0))]
    Client(#[from] SdkError),
    #[error("{0}{hint}", hint = .0.client_error().map_or("", hint))]
    Tree(#[from] TreeError),
    #[error("the registration was not recorded within {0:?}; `rollcall cluster status` shows if there is a quorum")]
    NotRecorded(Duration),
    #[error("no member is serving: {answered} of {members} answered, and a majority must be in touch with a leader")]
    NoMemberServes { answered: usize, members: usize },
    #[error("there is no token named {0}")]
    NoToken(String),
    #[error("cannot start: {0}")]
    Start(io::Error),
    #[error("cannot use the terminal: {0}")]
    Terminal(io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    /// Whoever read the output has seen enough, as `head` has after ten lines. It is not reported.
    #[error("the output was closed")]
    ReaderLeft,
}

impl CliError {
    pub fn output(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ReaderLeft } else { Self::Output(error) }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Arguments(_)
            | Self::OptionsBeforeServe
            | Self::Settings(_)
            | Self::LogFilter(_)
            | Self::Url(_)
            | Self::CheckUrl(_)
            | Self::Client(SdkError::Config(_) | SdkError::Url(_)) => USAGE.into(),
            Self::Client(SdkError::Connect(_)) => UNREACHABLE.into(),
            Self::Tree(error) => error.exit_code().into(),
            _ => ExitCode::FAILURE,
        }
    }
}

fn hint(error: &SdkError) -> &'static str {
    let SdkError::Connect(failures) = error else { return "" };
    match failures.as_slice() {
        [ServerFailure { reason: ConnectError::PortClosed(_), .. }] => {
            "; start a server with `rollcall serve`, or name one with --servers"
        }
        _ => "",
    }
}
