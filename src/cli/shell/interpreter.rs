//! Runs one line of the shell.

use clap::{CommandFactory, FromArgMatches, Parser};

use super::{secrets, words};
use crate::cli::tree::{Session, Style, TreeError, Verb};
use crate::settings::one_line;

#[derive(Parser)]
#[command(no_binary_name = true, bin_name = "", subcommand_value_name = "VERB")]
#[command(help_template = "{subcommands}\n\n`help VERB` shows a verb's options. Tab completes verbs and paths.\n")]
enum Line {
    #[command(flatten)]
    Verb(Verb),
    /// List the lines typed so far
    History,
    /// Close the session and leave
    #[command(visible_alias = "exit")]
    Quit,
}

/// What is left for the caller to do.
pub enum Step {
    Print(String),
    ShowHistory,
    Quit,
}

pub struct Interpreter {
    grammar: clap::Command,
    json: bool,
}

impl Interpreter {
    pub fn new(json: bool) -> Self {
        Interpreter { grammar: Line::command(), json }
    }

    pub fn verbs(&self) -> Vec<String> {
        self.grammar.get_subcommands().map(clap::Command::get_name).chain(["help"]).map(String::from).collect()
    }

    /// How watches' news is printed.
    pub fn style(&self) -> Style {
        Style::of(self.json)
    }

    pub async fn run(&mut self, session: &mut Session, line: &str) -> Result<Step, TreeError> {
        let words = words::split(line).map_err(TreeError::usage)?;
        if words.is_empty() {
            return Ok(Step::Print(String::new()));
        }
        match self.grammar.try_get_matches_from_mut(&words).and_then(|matches| Line::from_arg_matches(&matches)) {
            Ok(Line::Verb(verb)) if verb.reads_standard_input() => {
                Err(TreeError::usage("standard input carries the shell's lines; name a file"))
            }
            Ok(Line::Verb(verb)) => {
                Ok(Step::Print(Style::of(self.json || verb.wants_json()).reply(&session.perform(&verb).await?)))
            }
            Ok(Line::History) => Ok(Step::ShowHistory),
            Ok(Line::Quit) => Ok(Step::Quit),
            Err(error) if error.use_stderr() => Err(TreeError::usage(secrets::masked(one_line(&error), &words))),
            Err(help) => Ok(Step::Print(help.to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definitions_are_consistent() {
        Line::command().debug_assert();
    }
}
