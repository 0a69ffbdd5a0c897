//! The `rollcall` command.

mod arguments;
mod backup;
mod catalog;
mod cert;
mod cluster;
mod connection;
mod error;
mod events;
mod exit;
mod history;
mod inspect;
mod listings;
mod lock;
mod logs;
mod monitor;
mod orders;
mod output;
mod program;
mod record;
mod register;
mod restore;
mod serve;
mod shell;
mod signals;
mod text;
mod token;
mod tree;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use rollcall_sdk::Category;

use arguments::{ClientCommand, Invocation};
use connection::ClientOptions;
use error::{CliError, Result};

/// Runs the command that the process was given. Any failure is one line on standard error.
pub fn main() -> ExitCode {
    match arguments::parse(std::env::args_os().collect()).and_then(run) {
        Ok(code) => code,
        Err(CliError::ReaderLeft) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(&error);
            error.exit_code()
        }
    }
}

fn run(invocation: Invocation) -> Result<ExitCode> {
    match invocation {
        Invocation::Help(help) => help.print().map_err(CliError::output)?,
        Invocation::Serve(settings) => serve::run(*settings)?,
        Invocation::Cert(arguments) => cert::run(arguments)?,
        Invocation::Completions(script) => std::io::stdout().write_all(&script).map_err(CliError::output)?,
        Invocation::Client(options, command) => {
            logs::start("off", crate::settings::LogFormat::Text)?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(CliError::Start)?;
            let result = runtime.block_on(run_client(&options, command));
            // Neither a slow name lookup nor a full pipe may hold up the exit.
            runtime.shutdown_background();
            return result;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_client(options: &ClientOptions, command: ClientCommand) -> Result<ExitCode> {
    let config = options.config()?;
    match command {
        ClientCommand::Register(arguments) => return register::run(config, *arguments).await,
        ClientCommand::Lock(arguments) => return lock::run(config, arguments).await,
        ClientCommand::Services { format } => listings::services(config, format).await,
        ClientCommand::Providers(list) => listings::side(config, Category::Providers, list).await,
        ClientCommand::Consumers(list) => listings::side(config, Category::Consumers, list).await,
        ClientCommand::Monitor { service, format } => monitor::run(config, service.as_deref(), format).await,
        ClientCommand::History(arguments) => history::run(config, *arguments).await,
        ClientCommand::Order(command) => return orders::run(config, command).await,
        ClientCommand::Token(command) => token::run(config, command).await,
        ClientCommand::Cluster(command) => cluster::run(config, command).await,
        ClientCommand::Backup(arguments) => backup::run(config, arguments).await,
        ClientCommand::Restore(arguments) => restore::run(arguments).await,
        ClientCommand::Inspect(arguments) => inspect::run(arguments).await,
        ClientCommand::Shell { format } => shell::run(config, format.json).await,
        ClientCommand::Tree(verb) => tree::run(config, *verb).await,
    }?;
    Ok(ExitCode::SUCCESS)
}
