//! Reads the TOML file of settings.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command};
use toml::{Spanned, Value};

use super::layers::{Assignment, CONFIG, flag, name_of, parse};
use super::{MemberList, Origin, SettingsError};

/// The file's assignments. `named_by` is the flag or variable that gave its path.
pub(super) fn read(command: &Command, path: &Path, named_by: Origin) -> Result<Vec<Assignment>, SettingsError> {
    let text = fs::read_to_string(path).map_err(|cause| SettingsError::Unreadable {
        origin: named_by,
        path: path.into(),
        cause,
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let line_at = |offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| SettingsError::Syntax {
        path: path.into(),
        line: line_at(error.span().map_or(0, |span| span.start)),
        reason: error.message().into(),
    })?;

    let mut assignments: Vec<Assignment> = Vec::new();
    for (key, value) in table {
        let name = key.get_ref().replace('-', "_");
        let origin = Origin::File { path: path.into(), line: line_at(key.span().start), key: key.into_inner() };
        let setting = find_setting(command, &name).ok_or_else(|| origin.invalid(unknown_key(command, &name)))?;
        if let Some(earlier) = assignments.iter().find(|earlier| earlier.name == name) {
            return Err(origin.invalid(format!("is also set as {}", earlier.origin)));
        }
        let texts = texts(setting, &value).map_err(|reason| origin.invalid(reason))?;
        let values = texts.into_iter().map(|text| anchored(setting, text, path)).collect();
        assignments.push(Assignment { name, values, origin });
    }
    Ok(assignments)
}

fn find_setting<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| name_of(arg) == name && name != CONFIG)
}

fn unknown_key(command: &Command, name: &str) -> String {
    // clap knows the nearest flag, and keys are flags by another spelling.
    let error = parse(command, &[flag(name).into()]).err();
    let suggestion = error.and_then(|error| error.get(ContextKind::SuggestedArg).map(ToString::to_string));
    let nearest = suggestion.map(|flag| flag.trim_start_matches('-').replace('-', "_"));
    match nearest.filter(|nearest| find_setting(command, nearest).is_some()) {
        Some(nearest) => format!("unknown key; did you mean {nearest}?"),
        None if name == CONFIG => "one file cannot name another".into(),
        None => "unknown key; `rollcall serve --help` lists the settings".into(),
    }
}

/// The value as it would be written after the flag, once for each use of the flag.
fn texts(setting: &Arg, value: &Value) -> Result<Vec<String>, String> {
    let items: Result<Vec<_>, _> = match value {
        Value::Array(items) if matches!(setting.get_action(), ArgAction::Append) => {
            return items.iter().map(scalar).collect();
        }
        Value::Array(items) if holds::<MemberList>(setting) => items.iter().map(scalar).collect(),
        Value::Table(members) if holds::<MemberList>(setting) => {
            members.iter().map(|(id, address)| Ok(format!("{id}={}", scalar(address)?))).collect()
        }
        single => scalar(single).map(|text| vec![text]),
    };
    Ok(vec![items?.join(",")])
}

fn scalar(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(value.to_string()),
        other => Err(format!("expected a string, number or boolean, but found a TOML {}", other.type_str())),
    }
}

/// Makes a relative path start from the file's directory. An empty one is left for clap to refuse.
fn anchored(setting: &Arg, text: String, file: &Path) -> OsString {
    match file.parent() {
        Some(dir) if holds::<PathBuf>(setting) && !text.is_empty() => dir.join(text).into(),
        _ => text.into(),
    }
}

fn holds<T: 'static>(setting: &Arg) -> bool {
    setting.get_value_parser().type_id() == TypeId::of::<T>()
}
