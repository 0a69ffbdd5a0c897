//! The tags that a rule gives to one application's providers.

use std::sync::Arc;

use ahash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::address::AddressSet;
use super::documents::Header;
use super::error::{check_count, each};
use super::matchers::{ParamMatch, check_regexes};
use super::{RuleError, yaml};
use crate::dubbo::ServiceUrl;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    #[serde(flatten)]
    header: Header,
    enabled: Option<bool>,
    force: Option<bool>,
    #[serde(deserialize_with = "yaml::list")]
    tags: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: Option<String>,
    #[serde(deserialize_with = "yaml::list")]
    addresses: Vec<String>,
    #[serde(rename = "match")]
    selector: Value,
}

#[derive(Debug)]
pub(super) enum Members {
    Listed(AddressSet),
    Matching(Vec<ParamMatch>),
}

impl Members {
    pub fn include(&self, provider: &ServiceUrl) -> bool {
        match self {
            Self::Listed(addresses) => addresses.contains(provider),
            Self::Matching(params) => params.iter().all(|param| param.value.matches(provider.param(&param.key))),
        }
    }
}

#[derive(Debug)]
pub(super) struct Tags {
    pub force: bool,
    by_name: HashMap<String, Arc<Members>>,
    /// Those that use `match`, and then all the listed addresses as one.
    all: Vec<Arc<Members>>,
}

impl Tags {
    /// Gives nothing for a rule that is switched off.
    pub fn parse(data: &[u8]) -> Result<Option<Self>, RuleError> {
        let document: Document = yaml::read(data)?;
        let uses_match =
            |entry: &Entry| entry.addresses.is_empty() && document.header.is_v3() && !entry.selector.is_null();
        check_count(document.tags.iter().filter(|entry| uses_match(entry)).count(), "tags that use match")?;
        check_regexes(document.tags.iter().map(|entry| &entry.selector))?;
        let named = each("tag", &document.tags, |entry| {
            let name = entry.name.clone().ok_or("it has no name")?;
            Ok(if uses_match(entry) {
                Some((name, Arc::new(Members::Matching(ParamMatch::parse_list(&entry.selector)?))))
            } else {
                (!entry.addresses.is_empty())
                    .then(|| (name, Arc::new(Members::Listed(AddressSet::new(&entry.addresses)))))
            })
        })?;
        let by_name: HashMap<_, _> = named.into_iter().flatten().collect();
        let listed = AddressSet::new(document.tags.iter().flat_map(|entry| &entry.addresses));
        let matching = by_name.values().filter(|members| matches!(***members, Members::Matching(_))).cloned();
        let all = matching.chain([Arc::new(Members::Listed(listed))]).collect();
        Ok((document.enabled != Some(false)).then_some(Self { force: document.force == Some(true), by_name, all }))
    }

    pub fn include(&self, provider: &ServiceUrl) -> bool {
        self.all.iter().any(|members| members.include(provider))
    }

    /// Who may take a call with `tag`, best first. Unless it is forced, `a|b` falls back to `a`. A tag that lists
    /// addresses ends the search, even if none of them is there.
    pub fn choices(&self, tag: &str, forced: bool) -> Vec<Arc<Members>> {
        let broader = tag.rmatch_indices('|').map(|(end, _)| &tag[..end]).filter(|_| !forced);
        let mut choices = Vec::new();
        for members in [tag].into_iter().chain(broader).filter_map(|name| self.by_name.get(name)) {
            choices.push(members.clone());
            if matches!(**members, Members::Listed(_)) {
                break;
            }
        }
        choices
    }
}
