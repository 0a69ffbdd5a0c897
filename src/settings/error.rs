//! Says in one line what is wrong with a setting, and where it was set.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use clap::error::ErrorKind;

/// Where a setting's value came from. Names are as the user would write them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Flag(String),
    Variable(String),
    File { path: PathBuf, line: usize, key: String },
    Default(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(name) | Self::Variable(name) => formatter.write_str(name),
            Self::File { path, line, key } => {
                write!(formatter, "{} ({}, line {line})", key.escape_debug(), shown(path))
            }
            Self::Default(flag) => write!(formatter, "the default {flag}"),
        }
    }
}

/// Why there are no settings to run with. All but `Help` display as one line.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// `--help` was given; the error prints it.
    #[error(transparent)]
    Help(clap::Error),
    #[error("{}", one_line(.0))]
    Arguments(clap::Error),
    #[error("{origin}: cannot read {}: {cause}", shown(path))]
    Unreadable { origin: Origin, path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: not valid TOML: {}", shown(path), squeeze(reason))]
    Syntax { path: PathBuf, line: usize, reason: String },
    #[error("{origin}: {reason}")]
    Invalid { origin: Origin, reason: String },
}

impl From<clap::Error> for SettingsError {
    fn from(error: clap::Error) -> Self {
        if error.kind() == ErrorKind::DisplayHelp { Self::Help(error) } else { Self::Arguments(error) }
    }
}

impl Origin {
    pub(super) fn invalid(&self, reason: impl Into<String>) -> SettingsError {
        SettingsError::Invalid { origin: self.clone(), reason: reason.into() }
    }
}

/// The cause and tips of a clap error on one line, without its `error:` prefix and its usage text.
pub fn one_line(error: &clap::Error) -> String {
    if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return "a command or an argument is missing; see --help".into();
    }
    let text = error.render().to_string();
    let paragraphs = text.strip_prefix("error: ").unwrap_or(&text).split("\n\n");
    let message =
        paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more information"));
    message.map(squeeze).collect::<Vec<_>>().join("; ")
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use clap::{Arg, Command};

    use super::*;

    #[test]
    fn clap_errors_keep_their_cause_and_tip() {
        let get = Command::new("get").arg(Arg::new("PATH").required(true));
        let command = Command::new("x").no_binary_name(true).arg_required_else_help(true).subcommand(get);
        for (words, expected) in [
            (&["get"][..], "the following required arguments were not provided: <PATH>"),
            (&["gett"], "unrecognized subcommand 'gett'; tip: a similar subcommand exists: 'get'"),
            (&[], "a command or an argument is missing; see --help"),
        ] {
            assert_eq!(one_line(&command.clone().try_get_matches_from(words).unwrap_err()), expected);
        }
    }
}
