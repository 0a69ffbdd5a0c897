//! The `match` blocks of `configVersion: v3.0`.

use regex_lite::{Regex, RegexBuilder};
use serde_json::Value;

use super::RuleError;
use super::address::{ANY_HOST, IpPattern, canonical, canonical_host};
use super::error::check_count;
use super::yaml::scalar;
use crate::dubbo::ServiceUrl;

const MAX_REGEX_BYTES: usize = 64 << 10;

type Parsed<T> = Result<T, &'static str>;

/// Dubbo's patterns, in which only the last `*` is special.
pub(super) fn glob(pattern: &str, text: &str) -> bool {
    pattern.rsplit_once('*').map_or(pattern == text, |(start, end)| text.starts_with(start) && text.ends_with(end))
}

/// Refuses a rule whose `match` blocks would compile to much more than their text.
pub(super) fn check_regexes<'a>(blocks: impl Iterator<Item = &'a Value>) -> Result<(), RuleError> {
    fn count(block: &Value) -> usize {
        match block {
            Value::Array(blocks) => blocks.iter().map(count).sum(),
            Value::Object(fields) => usize::from(!block["regex"].is_null()) + fields.values().map(count).sum::<usize>(),
            _ => 0,
        }
    }
    check_count(blocks.map(count).sum(), "regexes")
}

#[derive(Debug)]
pub(super) enum TextMatch {
    Exact(String),
    Prefix(String),
    Regex(Regex),
    Present,
    Empty,
    NotEmpty,
}

impl TextMatch {
    fn parse(block: &Value) -> Parsed<Self> {
        let mut fields = ["exact", "prefix", "regex", "wildcard", "empty", "noempty"].into_iter();
        let first = fields.find_map(|name| Some((name, scalar(&block[name])?)));
        Ok(match first.ok_or("a match needs one of exact, prefix, regex, wildcard, empty and noempty")? {
            ("prefix", prefix) => Self::Prefix(prefix),
            ("regex", regex) => {
                let whole = RegexBuilder::new(&format!("^(?:{regex})$")).size_limit(MAX_REGEX_BYTES).build();
                Self::Regex(
                    whole.map_err(|_| "a regex is malformed, too large, or uses look-around or back-references")?,
                )
            }
            ("wildcard", pattern) if pattern == "*" => Self::Present,
            ("empty", _) => Self::Empty,
            ("noempty", _) => Self::NotEmpty,
            (_, text) => Self::Exact(text),
        })
    }

    /// A `oneof` list, if there is one.
    pub fn parse_list(block: &Value) -> Parsed<Option<Vec<Self>>> {
        let parse =
            || block["oneof"].as_array().ok_or("a match lacks its oneof list")?.iter().map(Self::parse).collect();
        (!block.is_null()).then(parse).transpose()
    }

    pub fn matches(&self, text: Option<&str>) -> bool {
        let Some(text) = text else { return matches!(self, Self::Empty) };
        match self {
            Self::Exact(exact) => text == exact,
            Self::Prefix(prefix) => text.starts_with(prefix),
            Self::Regex(regex) => regex.is_match(text),
            Self::Present => true,
            Self::Empty => text.is_empty(),
            Self::NotEmpty => !text.is_empty(),
        }
    }
}

#[derive(Debug)]
pub(super) struct ParamMatch {
    pub key: String,
    pub value: TextMatch,
}

impl ParamMatch {
    pub fn parse_list(list: &Value) -> Parsed<Vec<Self>> {
        let parse = |block: &Value| {
            let key = scalar(&block["key"]).ok_or("a match lacks its key")?;
            Ok(Self { key, value: TextMatch::parse(&block["value"])? })
        };
        match list {
            Value::Null => Ok(Vec::new()),
            Value::Array(blocks) => blocks.iter().map(parse).collect(),
            _ => Err("the parameters to match must be a list"),
        }
    }
}

#[derive(Debug)]
pub(super) enum AddressMatch {
    Pattern(IpPattern),
    Glob(String),
    Exact(String),
}

impl AddressMatch {
    /// Gives nothing for a block that is absent or matches all.
    pub fn parse(block: &Value) -> Parsed<Option<Self>> {
        // `cird` is Dubbo's spelling.
        Ok(match ["cird", "wildcard", "exact"].map(|name| scalar(&block[name])) {
            [Some(text), ..] => {
                Some(IpPattern::parse(&text).map_or_else(|| Self::Exact(canonical(&text)), Self::Pattern))
            }
            [_, Some(pattern), _] => (pattern != "*" && pattern != ANY_HOST).then_some(Self::Glob(pattern)),
            [_, _, Some(text)] => Some(Self::Exact(canonical(&text))),
            _ if block.is_null() => None,
            _ => return Err("an address match needs one of cird, wildcard and exact"),
        })
    }

    /// Matches the host, or the host and the port.
    pub fn matches(&self, url: &ServiceUrl) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.matches(url.host(), url.port()),
            Self::Glob(pattern) => glob(pattern, url.host()) || glob(pattern, &url.address()),
            Self::Exact(text) => *text == canonical_host(url.host()) || *text == canonical(&url.address()),
        }
    }
}
