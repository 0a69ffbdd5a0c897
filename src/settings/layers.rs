//! Merges flags, variables and the file. Whatever no flag sets is turned into one, so clap parses every value.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::ContextKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::{Origin, SettingsError, file, one_line};

/// The setting that names the file.
pub(super) const CONFIG: &str = "config";

/// Looks up a variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// What a variable or a key in the file says about one setting.
pub(super) struct Assignment {
    pub name: String,
    pub values: Vec<OsString>,
    pub origin: Origin,
}

/// Where each setting came from, by its field's name.
#[derive(Default)]
pub(super) struct Origins(HashMap<String, Origin>);

impl Origins {
    pub fn of(&self, name: &str) -> Origin {
        self.0.get(name).cloned().unwrap_or_else(|| Origin::Default(flag(name)))
    }
}

pub(super) fn flag(name: &str) -> String {
    format!("--{}", name.replace('_', "-"))
}

fn variable(name: &str) -> String {
    format!("ROLLCALL_{}", name.to_ascii_uppercase())
}

/// Makes every setting expressible as text, and names its variable in the help.
pub(super) fn prepare(command: Command) -> Command {
    command.mut_args(|arg| {
        let help = format!("{} [env: {}]", arg.get_help().cloned().unwrap_or_default(), variable(name_of(&arg)));
        let arg = arg.help(help);
        match arg.get_action() {
            // A switch takes an optional value, so that a higher layer can turn it off.
            ArgAction::SetTrue => arg
                .action(ArgAction::Set)
                .value_parser(BoolishValueParser::new())
                .value_name("BOOL")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .default_value("false")
                .hide_default_value(true)
                .hide_possible_values(true),
            ArgAction::Append => arg.value_delimiter(','),
            _ => arg,
        }
    })
}

pub(super) fn merge(
    command: &Command,
    arguments: Vec<OsString>,
    environment: Environment<'_>,
) -> Result<(ArgMatches, Origins), SettingsError> {
    let names = || command.get_arguments().map(name_of);
    let flags = parse(command, &arguments)?;
    let flagged = names().filter(|name| flags.value_source(name) == Some(ValueSource::CommandLine));
    let origins = Origins(flagged.map(|name| (name.to_owned(), Origin::Flag(flag(name)))).collect());
    let mut merged = Merged { command, arguments, origins };

    for name in names() {
        let variable = variable(name);
        if let Some(value) = environment(&variable).filter(|value| !value.is_empty()) {
            merged.fill(Assignment { name: name.into(), values: vec![value], origin: Origin::Variable(variable) })?;
        }
    }
    if let Some(path) = parse(command, &merged.arguments)?.get_one::<PathBuf>(CONFIG) {
        for assignment in file::read(command, path, merged.origins.of(CONFIG))? {
            merged.fill(assignment)?;
        }
    }
    Ok((parse(command, &merged.arguments)?, merged.origins))
}

struct Merged<'a> {
    command: &'a Command,
    arguments: Vec<OsString>,
    origins: Origins,
}

impl Merged<'_> {
    /// Takes the assignment unless a higher layer has set its setting.
    fn fill(&mut self, Assignment { name, values, origin }: Assignment) -> Result<(), SettingsError> {
        if self.origins.0.contains_key(&name) {
            return Ok(());
        }
        let prefix = OsString::from(flag(&name) + "=");
        let flags: Vec<OsString> = values.iter().map(|value| [&*prefix, value].into_iter().collect()).collect();
        // Parsed on their own first, so that an error is known to be theirs.
        parse(self.command, &flags).map_err(|error| origin.invalid(without_flag(&error)))?;
        self.arguments.splice(..0, flags);
        self.origins.0.insert(name, origin);
        Ok(())
    }
}

pub(super) fn name_of(arg: &Arg) -> &str {
    arg.get_id().as_str()
}

pub(super) fn parse(command: &Command, arguments: &[OsString]) -> Result<ArgMatches, clap::Error> {
    command.clone().no_binary_name(true).try_get_matches_from(arguments)
}

/// The error's message without the flag, which the user did not write.
fn without_flag(error: &clap::Error) -> String {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    one_line(error).replace(&format!(" for '{flag}'"), "")
}
