//! One condition, `consumer test => provider test`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ahash::HashSet;

use super::RuleError;
use super::address::{canonical, canonical_host};
use super::documents::ConditionDocument;
use super::error::{check_count, each};
use super::matchers::glob;
use crate::dubbo::ServiceUrl;

const OPERATORS: [char; 4] = ['&', '!', '=', ','];
const MALFORMED: &str = "write each test as `key = a,b` or `key != a,b`, and join tests with `&`";

#[derive(Debug)]
pub(super) struct Condition {
    when: Tests,
    /// `None` allows no provider.
    then: Option<Tests>,
    force: bool,
}

type Tests = BTreeMap<String, Test>;

#[derive(Debug, Default)]
struct Test {
    wanted: Option<Values>,
    refused: Option<Values>,
}

#[derive(Debug, Default)]
struct Values {
    exact: HashSet<String>,
    globs: Vec<String>,
    ranges: Vec<RangeInclusive<i64>>,
    /// The consumer's keys, from `$key`.
    references: Vec<String>,
}

impl Condition {
    /// All of a document's conditions, whether or not it is enabled.
    pub fn all_in(document: &ConditionDocument) -> Result<Vec<Self>, RuleError> {
        check_count(document.conditions.len(), "conditions")?;
        each("condition", &document.conditions, |text| {
            Self::parse(text.as_str().ok_or("it must be a string; put it in quotes")?, document.force == Some(true))
        })
    }

    pub fn parse(text: &str, force: bool) -> Result<Self, &'static str> {
        if text.trim().is_empty() {
            return Err("it is empty");
        }
        let text = without_prefixes(text);
        let (when, then) = text.split_once("=>").unwrap_or(("", &text));
        let when = if when.trim() == "true" { Tests::new() } else { parse_tests(when)? };
        let then = if matches!(then.trim(), "" | "false") { None } else { Some(parse_tests(then)?) };
        Ok(Self { when, then, force })
    }

    pub fn concerns(&self, consumer: &ServiceUrl, method: Option<&str>) -> bool {
        self.when.iter().all(|(key, test)| {
            let is_method = key == "method" || key == "methods";
            test.passes(if is_method { method.map(Cow::from) } else { sample(consumer, key) }, None)
        })
    }

    pub fn allows(&self, consumer: &ServiceUrl, provider: &ServiceUrl) -> bool {
        let passes = |(key, test): (&String, &Test)| test.passes(sample(provider, key), Some(consumer));
        self.then.as_ref().is_some_and(|tests| tests.iter().all(passes))
    }

    /// Whether it holds even if it leaves no provider. An empty right side always does.
    pub fn is_forced(&self) -> bool {
        self.force || self.then.is_none()
    }

    /// Whether no call from any consumer can reach `provider`, or it excludes the provider by address for as long as
    /// another is left.
    pub fn bars(&self, provider: &ServiceUrl) -> bool {
        let fails = |(key, test): (&String, &Test)| {
            let open = test.wanted.as_ref().is_some_and(|values| !values.references.is_empty());
            !open && !test.passes(sample(provider, key), None)
        };
        let only_excludes = |(key, test): (&String, &Test)| key == "address" && test.wanted.is_none();
        let is_meant = self.is_forced() || self.then.iter().flatten().all(only_excludes);
        self.when.is_empty() && is_meant && self.then.as_ref().is_none_or(|tests| tests.iter().any(fails))
    }
}

/// Dubbo drops these wherever they occur, even inside a value.
pub(super) fn without_prefixes(text: &str) -> String {
    text.replace("consumer.", "").replace("provider.", "")
}

fn parse_tests(text: &str) -> Result<Tests, &'static str> {
    let mut tests = Tests::new();
    let mut rest = text.trim_start();
    let mut key = None;
    // Whether the list that a comma continues is of wanted values.
    let mut wanted = None;
    while !rest.is_empty() {
        let (operator, tail) = rest.split_at(rest.find(|c| !OPERATORS.contains(&c)).unwrap_or(rest.len()));
        let tail = tail.trim_start();
        let end = tail.find(|c: char| OPERATORS.contains(&c) || c.is_whitespace()).unwrap_or(tail.len());
        let word = &tail[..end];
        rest = tail[end..].trim_start();
        match operator {
            "," | "&" if tail.is_empty() => break,
            _ if word.is_empty() => return Err(MALFORMED),
            "" | "&" if key.is_none() || wanted.is_some() => {
                (key, wanted) = (Some(word), None);
                continue;
            }
            "=" | "!=" => wanted = Some(operator == "="),
            "," => {}
            _ => return Err(MALFORMED),
        }
        let (key, wanted) = key.zip(wanted).ok_or(MALFORMED)?;
        let test = tests.entry(key.to_owned()).or_default();
        if wanted { &mut test.wanted } else { &mut test.refused }.get_or_insert_default().add(key, word)?;
    }
    if wanted.is_none() && !text.trim().is_empty() { Err(MALFORMED) } else { Ok(tests) }
}

impl Test {
    /// As in Dubbo 3, an absent key fails even `!=`.
    fn passes(&self, value: Option<Cow<'_, str>>, consumer: Option<&ServiceUrl>) -> bool {
        value.is_some_and(|value| {
            let hold = |values: &Values| values.hold(&value, consumer);
            self.wanted.as_ref().is_none_or(hold) && !self.refused.as_ref().is_some_and(hold)
        })
    }
}

impl Values {
    fn add(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        if let Some((low, high)) = value.split_once('~') {
            let bound = |text: &str, open| if text.is_empty() { Ok(open) } else { text.parse() };
            let bounds = bound(low, i64::MIN).ok().zip(bound(high, i64::MAX).ok());
            self.ranges.push(bounds.map(|(low, high)| low..=high).ok_or("write a range as in 1~100")?);
        } else if let Some(reference) = value.strip_prefix('$') {
            self.references.push(reference.to_owned());
        } else if value.contains('*') {
            self.globs.push(value.to_owned());
        } else {
            self.exact.insert(match key {
                "address" => canonical(value),
                "host" => canonical_host(value),
                _ => value.to_owned(),
            });
        }
        Ok(())
    }

    fn hold(&self, value: &str, consumer: Option<&ServiceUrl>) -> bool {
        let is_consumers =
            |key: &String| consumer.is_some_and(|url| glob(&sample(url, key).unwrap_or_default(), value));
        self.exact.contains(value)
            || self.globs.iter().any(|pattern| glob(pattern, value))
            || self.ranges.iter().any(|range| value.parse().is_ok_and(|number| range.contains(&number)))
            || self.references.iter().any(is_consumers)
    }
}

fn sample<'a>(url: &'a ServiceUrl, key: &str) -> Option<Cow<'a, str>> {
    Some(match key {
        "address" => canonical(&url.address()).into(),
        "host" => canonical_host(url.host()).into(),
        "port" => url.port()?.to_string().into(),
        "protocol" => url.protocol().into(),
        "path" => url.path().into(),
        "interface" => url.service().into(),
        _ => url.param(key)?.into(),
    })
}
