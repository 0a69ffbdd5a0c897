//! Turns a node's data into a document and back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_saphyr::{alias_limits, budget, options, ser_options};

use super::RuleError;
use super::error::MAX_BYTES;

/// The deepest real rule, an override with `match`, has seven levels.
const MAX_DEPTH: usize = 16;
const MAX_ALIASED_EVENTS: usize = 100_000;

/// Reads as SnakeYAML and Dubbo do. Text without a document gives the default.
pub(super) fn read<T: DeserializeOwned + Default>(data: &[u8]) -> Result<T, RuleError> {
    if data.len() > MAX_BYTES {
        return Err(RuleError::TooLarge);
    }
    // UTF-16 without a byte order mark is often valid UTF-8, but full of zeros.
    let text = str::from_utf8(data).ok().filter(|text| !text.contains('\0')).ok_or(RuleError::NotUtf8)?;
    let options = options! {
        budget: budget! { max_depth: MAX_DEPTH, max_total_scalar_bytes: 2 * MAX_BYTES },
        alias_limits: alias_limits! { max_total_replayed_events: MAX_ALIASED_EVENTS },
        legacy_octal_numbers: true,
        coerce_quoted_scalars: true,
        with_snippet: false,
    };
    let document: Option<T> = serde_saphyr::from_str_with_options(text, options).map_err(|error| RuleError::Yaml {
        line: error.location().map(|location| location.line()),
        cause: unquoted(&error.to_string()),
    })?;
    Ok(document.unwrap_or_default())
}

/// Reads a list that may be written as `null`, as Dubbo Admin writes those that it does not use.
pub(super) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// Quotes every string, because YAML 1.1 takes more words for numbers and booleans than YAML 1.2.
pub(super) fn write(document: &impl Serialize) -> Result<String, RuleError> {
    serde_saphyr::to_string_with_options(document, ser_options! { quote_all: true })
        .map_err(|error| RuleError::Yaml { line: None, cause: unquoted(&error.to_string()) })
}

/// A string, number or boolean as Java would print it.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The start of a message, before its position and anything that it quotes.
fn unquoted(message: &str) -> String {
    let start = message.split(" at line ").next().and_then(|start| start.split([':', '"', '`', '\n']).next());
    start.unwrap_or_default().trim().to_owned()
}
