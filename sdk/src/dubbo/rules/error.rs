//! Why a rule was refused, and the limits on one.

use crate::dubbo::UrlError;

pub(super) const MAX_BYTES: usize = 1 << 20;
/// Of the things that are tried one by one for each provider.
const MAX_SCANNED: usize = 256;

/// Why a rule cannot be read or edited. No message quotes a value from the rule, which may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// The path is not one at which Dubbo keeps a rule.
    #[error("the node is not a traffic rule")]
    NotARule,
    /// The text is longer than any real rule.
    #[error("a rule has at most {MAX_BYTES} bytes")]
    TooLarge,
    /// There are too many of something that each provider is tried against.
    #[error("a rule has at most {MAX_SCANNED} {0}")]
    TooMany(&'static str),
    /// The text is in another encoding.
    #[error("the rule is not UTF-8 text; if it was saved as UTF-16, save it again as UTF-8")]
    NotUtf8,
    /// The text is not YAML, or a field holds the wrong kind of value.
    #[error("bad YAML{}: {cause}", line.map(|line| format!(" at line {line}")).unwrap_or_default())]
    Yaml {
        /// Where, counting from 1.
        line: Option<u64>,
        /// What is wrong there.
        cause: String,
    },
    /// Dubbo knows this kind of rule, but Rollcall does not.
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    /// One condition, override or tag makes no sense.
    #[error("{part} {number}: {cause}")]
    Invalid {
        /// `condition`, `item` or `tag`.
        part: &'static str,
        /// Which one, counting from 1.
        number: usize,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// The node's name is not a URL.
    #[error(transparent)]
    Url(#[from] UrlError),
    /// The address to disable or weigh is not one provider's.
    #[error("the address must be one provider's host and port, as in 10.0.0.7:20880 or [fd00::7]:20880")]
    BadAddress,
    /// Java would not read the weight.
    #[error("a weight is at most {}", i32::MAX)]
    BadWeight,
    /// Disabling an address would switch on other conditions.
    #[error(
        "the service's condition rule has `enabled: false`, and its conditions would be switched on too; enable or delete it first"
    )]
    SwitchedOff,
    /// Disabling an address would make other conditions stricter.
    #[error(
        "the last provider can be disabled only with `force: true`, which would make the other conditions stricter; set that or delete them first"
    )]
    NotForced,
    /// Dubbo 3 ignores the existing overrides, and would ignore a weight among them.
    #[error(
        "Dubbo 3 ignores the service's configurator rule unless it has `scope: service` and `key: {0}`; correct or delete it first"
    )]
    WrongKey(String),
}

pub(super) fn check_count(count: usize, what: &'static str) -> Result<(), RuleError> {
    if count > MAX_SCANNED { Err(RuleError::TooMany(what)) } else { Ok(()) }
}

/// Converts each of a rule's parts, and names the first that fails.
pub(super) fn each<T, U>(
    part: &'static str,
    parts: impl IntoIterator<Item = T>,
    mut convert: impl FnMut(T) -> Result<U, &'static str>,
) -> Result<Vec<U>, RuleError> {
    let numbered = parts.into_iter().zip(1..);
    numbered.map(|(one, number)| convert(one).map_err(|cause| RuleError::Invalid { part, number, cause })).collect()
}
