//! One override of providers' parameters, from a URL or from an item of a YAML rule.

use ahash::{HashMap, HashSet};
use serde_json::Value;

use super::address::{ANY_HOST, canonical, canonical_host, split};
use super::documents::{Item, OverrideDocument};
use super::error::{check_count, each};
use super::key::Scope;
use super::matchers::{AddressMatch, ParamMatch, TextMatch, check_regexes};
use super::yaml::scalar;
use super::{RuleError, RuleKey};
use crate::dubbo::ServiceUrl;
use crate::dubbo::checks::check_param;

/// Keys that describe the rule or say which service it is, and so are never set.
const FIXED: [&str; 15] = [
    "anyhost",
    "application",
    "category",
    "check",
    "compatible_config",
    "configVersion",
    "dynamic",
    "enabled",
    "group",
    "interface",
    "interfaces",
    "priority",
    "providerAddresses",
    "side",
    "version",
];

/// Who would apply it in Java. The provider does so first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Provider,
    Consumer,
}

const SIDES: [(Side, &str); 2] = [(Side::Provider, "provider"), (Side::Consumer, "consumer")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Url,
    Application,
    Service,
}

/// Later ones win. The flag says that it names a host.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(Side, Source, bool, i32);

#[derive(Debug)]
pub(super) struct Override {
    /// The providers that it is limited to, spelled canonically. `0.0.0.0` stands for all.
    pub providers: Vec<String>,
    scope: Scope,
    side: Side,
    source: Source,
    priority: i32,
    only_if_absent: bool,
    /// Of whoever applies it, as are `applications` and `address`. An empty set stands for all.
    hosts: HashSet<String>,
    applications: HashSet<String>,
    services: HashSet<String>,
    address: Option<AddressMatch>,
    provider_address: Option<AddressMatch>,
    application: Option<Vec<TextMatch>>,
    service: Option<Vec<TextMatch>>,
    tests: Vec<ParamMatch>,
    params: Vec<(String, String)>,
}

impl Override {
    /// The items that are switched on.
    pub fn all_in(scope: &Scope, document: &OverrideDocument) -> Result<Vec<Self>, RuleError> {
        check_regexes(document.configs.iter().filter_map(|item| item.selector.as_ref()))?;
        let overrides = each("item", &document.configs, |item| {
            let side = SIDES.into_iter().find(|(_, name)| item.side.as_deref() == Some(name));
            let selector = item.selector.as_ref().filter(|_| document.header.is_v3()).unwrap_or(&Value::Null);
            let parsed = Self::new(scope, side.map_or(Side::Consumer, |(side, _)| side), item, selector)?;
            Ok((side.is_some() && item.is_on(document.enabled)).then_some(parsed))
        })?;
        let overrides: Vec<_> = overrides.into_iter().flatten().collect();
        let mut counts = HashMap::<&str, usize>::default();
        overrides.iter().flat_map(|one| &one.providers).for_each(|name| *counts.entry(name).or_default() += 1);
        check_count(counts.into_values().max().unwrap_or(0), "items for any one address")?;
        Ok(overrides)
    }

    /// What an `override://` or `absent://` URL does on each side.
    pub fn all_of(scope: &Scope, url: &ServiceUrl) -> Result<Vec<Self>, RuleError> {
        let mut item = Item {
            parameters: url.params().map(|(key, value)| (key.into(), value.into())).collect(),
            ..Item::default()
        };
        if item.parameters.is_empty() {
            return Ok(Vec::new());
        }
        match url.port() {
            Some(_) => item.provider_addresses.push(url.address()),
            None => item.addresses.push(format!("[{}]", url.host())),
        }
        let sides = SIDES.into_iter().filter(|&(side, name)| {
            url.non_empty("side").is_none_or(|only| only == name || only == "*")
                && (side == Side::Consumer || url.port().is_some() || url.host() == ANY_HOST)
        });
        each("item", sides, |(side, _)| {
            let parsed = Self::new(scope, side, &item, &Value::Null)?;
            Ok(Self { source: Source::Url, only_if_absent: url.protocol() == "absent", ..parsed })
        })
    }

    fn new(scope: &Scope, side: Side, item: &Item, selector: &Value) -> Result<Self, &'static str> {
        if item.parameters.is_empty() {
            return Err("it has no parameters");
        }
        let is_service = matches!(scope, Scope::Service(_));
        let listed = if item.provider_addresses.is_empty() && side == Side::Provider {
            &item.addresses
        } else {
            &item.provider_addresses
        };
        let providers = listed.iter().flat_map(|list| list.split(',')).map(|address| canonical(address.trim()));
        let mut parsed = Self {
            providers: providers.chain(listed.is_empty().then(|| ANY_HOST.into())).collect(),
            scope: scope.clone(),
            side,
            source: if is_service { Source::Service } else { Source::Application },
            priority: 0,
            only_if_absent: false,
            hosts: item.addresses.iter().map(|address| canonical_host(split(address.trim()).0)).collect(),
            applications: item.applications.iter().filter(|_| is_service).cloned().collect(),
            services: item.services.iter().filter(|_| !is_service).cloned().collect(),
            address: AddressMatch::parse(&selector["address"])?,
            provider_address: AddressMatch::parse(&selector["providerAddress"])?,
            application: TextMatch::parse_list(&selector["app"])?,
            service: TextMatch::parse_list(&selector["service"])?,
            tests: ParamMatch::parse_list(&selector["param"])?,
            params: Vec::new(),
        };
        for (key, value) in &item.parameters {
            parsed.add(key, scalar(value).ok_or("each parameter needs one plain value")?.trim())?;
        }
        Ok(parsed)
    }

    fn add(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        if let Some(tested) = key.strip_prefix('~').or((key == "application").then_some(key)) {
            let test = ParamMatch { key: tested.into(), value: TextMatch::Exact(value.into()) };
            self.tests.extend((value != "*").then_some(test));
        } else if key == "priority" {
            self.priority = value.parse().map_err(|_| "its priority is not a number")?;
        } else if !value.is_empty() && !FIXED.contains(&key.strip_prefix("default.").unwrap_or(key)) {
            check_param(key, value).map_err(|_| "a parameter holds a character that URLs cannot, such as & or ;")?;
            self.params.push((key.into(), value.into()));
        }
        Ok(())
    }

    /// When to apply this to one of its `providers`, if at all. Without a consumer, it must hold for every one.
    pub fn turn(&self, consumer: Option<&ServiceUrl>, provider: &ServiceUrl) -> Option<Turn> {
        let reader = self.reader(consumer, provider);
        let application = reader.and_then(ServiceUrl::application);
        let service = || RuleKey::of(provider).service_key();
        let in_scope = reader.is_some_and(|reader| self.scope.covers(reader))
            || self.source != Source::Application && self.scope.covers(provider);
        let names_reader = reader
            .map(|url| canonical_host(url.host()))
            .is_some_and(|host| host != ANY_HOST && self.hosts.contains(&host));
        let is_open = |set: &HashSet<String>, any| set.is_empty() || set.contains(any);
        let any_match = |list: &[TextMatch], text| list.iter().any(|one| one.matches(text));

        let applies = in_scope
            && (names_reader || is_open(&self.hosts, ANY_HOST))
            && (is_open(&self.applications, "*") || application.is_some_and(|name| self.applications.contains(name)))
            && (is_open(&self.services, "*") || self.services.contains(&service()))
            && self.address.as_ref().is_none_or(|address| reader.is_some_and(|reader| address.matches(reader)))
            && self.provider_address.as_ref().is_none_or(|address| address.matches(provider))
            && self.application.as_ref().is_none_or(|list| reader.is_some() && any_match(list, application))
            && self.service.as_ref().is_none_or(|list| list.iter().any(|one| one.matches(Some(&service()))));
        let names_provider = self.source == Source::Url && self.providers.iter().any(|one| split(one).0 != ANY_HOST);
        applies.then_some(Turn(self.side, self.source, names_reader || names_provider, self.priority))
    }

    /// The provider with this override, unless a test of its parameters fails or nothing would change.
    pub fn apply(&self, consumer: Option<&ServiceUrl>, provider: &ServiceUrl) -> Option<ServiceUrl> {
        let reader = self.reader(consumer, provider);
        let value_of = |key: &str| match key {
            "application" => reader?.application(),
            "side" => SIDES.into_iter().find(|&(side, _)| side == self.side).map(|(_, name)| name),
            "interface" => Some(provider.service()),
            _ => provider.param(key).or_else(|| reader?.param(key)),
        };
        if !self.tests.iter().all(|test| test.value.matches(value_of(&test.key))) {
            return None;
        }
        let params = self.params.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut changes = params
            .filter(|&(key, new)| provider.non_empty(key).is_none_or(|old| old != new && !self.only_if_absent))
            .peekable();
        changes.peek().is_some().then(|| provider.with_checked_params(changes))
    }

    fn reader<'a>(&self, consumer: Option<&'a ServiceUrl>, provider: &'a ServiceUrl) -> Option<&'a ServiceUrl> {
        if self.side == Side::Provider { Some(provider) } else { consumer }
    }
}
