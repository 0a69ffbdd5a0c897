//! The commands and their arguments.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::cert::CertArgs;
use super::connection::ClientOptions;
use super::history::HistoryArgs;
use super::orders::OrderCommand;
use super::token::TokenCommand;
use super::{CliError, Result};
use crate::settings::{self, Settings, SettingsError};

const EXAMPLES: &str = "\
Try it, with each command in its own terminal:
  rollcall serve
  rollcall register http://127.0.0.1:8080/com.example.Hello
  rollcall monitor";

/// What the arguments ask for.
pub enum Invocation {
    /// Help or the version, which clap prints.
    Help(clap::Error),
    Serve(Box<Settings>),
    Cert(CertArgs),
    /// A script for a shell to load.
    Completions(Vec<u8>),
    Client(Box<ClientOptions>, ClientCommand),
}

/// A replicated service-discovery registry
#[derive(Parser)]
#[command(name = "rollcall", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server
    Serve {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        settings: Vec<OsString>,
    },
    #[command(flatten)]
    Client(ClientCommand),
    Cert(CertArgs),
    /// Print a script that completes rollcall's commands and options in your shell
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Register a provider until interrupted, then drain it; optionally run it and check its health
    Register(Box<RegisterArgs>),
    /// List the services that have providers or consumers
    Services {
        #[command(flatten)]
        format: Format,
    },
    /// List a service's providers, in all groups and versions
    Providers(ListArgs),
    /// List a service's consumers
    Consumers(ListArgs),
    /// Show providers and consumers live, as they come and go
    Monitor {
        /// Show only this service
        service: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Show who came and left, and why, and how rules changed
    History(Box<HistoryArgs>),
    #[command(flatten)]
    Order(OrderCommand),
    /// Manage the tokens that the monitor of a secured server asks for
    #[command(subcommand)]
    Token(TokenCommand),
    Lock(super::lock::LockArgs),
    /// Look at the cluster itself, or change its members
    #[command(subcommand)]
    Cluster(super::cluster::ClusterCommand),
    Backup(super::backup::BackupArgs),
    Restore(super::restore::RestoreArgs),
    Inspect(super::inspect::InspectArgs),
    /// Work on the tree with zkCli's verbs, from a terminal or from a script on standard input
    Shell {
        #[command(flatten)]
        format: Format,
    },
    #[command(flatten)]
    Tree(Box<super::tree::Verb>),
}

#[derive(Args)]
pub struct RegisterArgs {
    /// A Dubbo URL, such as 'tri://10.0.0.7:50051/com.acme.Stock?version=1.0.0&weight=50'. The host 0.0.0.0
    /// stands for this machine's address
    pub url: String,
    /// List the provider only while http://HOST:PORT/PATH answers 2xx, or tcp://HOST:PORT accepts a connection
    #[arg(long, value_name = "URL")]
    pub check: Option<String>,
    /// The pause between checks
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = settings::duration, requires = "check")]
    pub check_interval: Duration,
    /// How long to wait for consumers after SIGTERM or SIGINT
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = settings::duration)]
    pub drain_deadline: Duration,
    /// How long the provider stays listed if this process is killed or cut off; the server may clamp it
    #[arg(long, value_name = "TIME", default_value = "6s", value_parser = settings::duration)]
    pub session_timeout: Duration,
    /// A program to run, and its arguments. It gets SIGTERM or SIGINT only after the drain
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct ListArgs {
    /// The service's name, such as com.acme.Stock
    pub service: String,
    /// Keep running, and print a line for each arrival and departure
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON: one array for a list, or one object a line for changes
    #[arg(long)]
    pub json: bool,
}

/// `words` start with the program's name.
pub fn parse(words: Vec<OsString>) -> Result<Invocation> {
    // A server's settings also come from a file, and its --tls-* flags are not a client's, so it parses its own.
    match words.as_slice() {
        [_, serve, settings @ ..] if serve == "serve" => parse_serve(settings.to_vec()),
        [_, help, serve] if help == "help" && serve == "serve" => parse_serve(vec!["--help".into()]),
        [_] => parse(vec!["rollcall".into(), "--help".into()]),
        _ => match command().try_get_matches_from(words).and_then(|matches| Arguments::from_arg_matches(&matches)) {
            Ok(Arguments { command: Command::Client(command), client }) => {
                Ok(Invocation::Client(client.into(), command))
            }
            Ok(Arguments { command: Command::Cert(arguments), .. }) => Ok(Invocation::Cert(arguments)),
            Ok(Arguments { command: Command::Completions { shell }, .. }) => Ok(completions(shell)),
            Ok(Arguments { command: Command::Serve { .. }, .. }) => Err(CliError::OptionsBeforeServe),
            Err(error) if error.use_stderr() => Err(CliError::Arguments(error)),
            Err(help) => Ok(Invocation::Help(help)),
        },
    }
}

fn parse_serve(settings: Vec<OsString>) -> Result<Invocation> {
    match Settings::load(settings) {
        Ok(settings) => Ok(Invocation::Serve(Box::new(settings))),
        Err(SettingsError::Help(help)) => Ok(Invocation::Help(help)),
        Err(error) => Err(error.into()),
    }
}

fn completions(shell: clap_complete::Shell) -> Invocation {
    let (mut command, mut script) = (command().mut_subcommand("serve", |_| Settings::command()), Vec::new());
    clap_complete::generate(shell, &mut command, "rollcall", &mut script);
    Invocation::Completions(script)
}

fn command() -> clap::Command {
    let command = Arguments::command();
    // These connect to nothing, so their help leaves out the client options.
    let hidden: Vec<_> = command.get_arguments().map(|option| option.clone().hide(true)).collect();
    ["cert", "restore", "inspect"].iter().fold(command, |all, name| all.mut_subcommand(name, |one| one.args(&hidden)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definitions_are_consistent() {
        super::command().debug_assert();
    }
}
