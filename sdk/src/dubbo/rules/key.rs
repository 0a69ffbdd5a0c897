//! Which nodes are rules, and whom they are about.

use std::fmt;

use crate::dubbo::layout::{RESERVED, split_root};
use crate::dubbo::{ServiceUrl, decode_service};

const CONFIGURATORS: &str = ".configurators";
const CONDITIONS: &str = ".condition-router";
const TAGS: &str = ".tag-router";

/// Whom a rule is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// Some version and group of the service with this name.
    Service(String),
    /// The application with this name, as a consumer or as a provider.
    Application(String),
}

/// Whether the node at this whole path, under any root, is a rule. It allocates nothing, and does not read the
/// name of a provider or a consumer.
pub fn is_rule(path: &str) -> bool {
    Node::at(path).is_some()
}

/// Whom the rule at this whole path is about, or `None` if the node is no rule.
pub fn subject_of(path: &str) -> Option<Subject> {
    Some(match Node::at(path)? {
        Node::OverrideUrl { service, .. } | Node::RouteUrl { service, .. } => Subject::Service(decode_service(service)),
        Node::Yaml { key, .. } => match Scope::named(key) {
            Scope::Service(key) => Subject::Service(key.service),
            Scope::Application(name) => Subject::Application(name),
        },
    })
}

/// A rule's path, taken apart but still encoded.
pub(super) enum Node<'a> {
    OverrideUrl { service: &'a str, name: &'a str },
    RouteUrl { service: &'a str, name: &'a str },
    Yaml { key: &'a str, schema: Schema },
}

#[derive(Clone, Copy)]
pub(super) enum Schema {
    Configurators,
    Conditions,
    Tags,
}

impl<'a> Node<'a> {
    pub fn at(path: &'a str) -> Option<Self> {
        let (service, rest) = split_root(path)?.1.split_once('/')?;
        let child = |directory| rest.strip_prefix(directory).filter(|name| !name.is_empty() && !name.contains('/'));
        if service == "config" {
            let (key, schema) = split_name(child("dubbo/")?)?;
            return Some(Self::Yaml { key, schema });
        }
        let node = child("configurators/").map(|name| Self::OverrideUrl { service, name });
        let node = node.or_else(|| child("routers/").map(|name| Self::RouteUrl { service, name }));
        node.filter(|_| !service.is_empty() && !RESERVED.contains(&service))
    }
}

fn split_name(name: &str) -> Option<(&str, Schema)> {
    [(CONFIGURATORS, Schema::Configurators), (CONDITIONS, Schema::Conditions), (TAGS, Schema::Tags)]
        .into_iter()
        .find_map(|(suffix, schema)| Some((name.strip_suffix(suffix)?, schema)))
        .filter(|(key, _)| !key.is_empty())
}

/// One version and group of a service. It displays as `interface:version:group`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleKey {
    service: String,
    version: String,
    group: String,
}

impl RuleKey {
    /// The key of a provider, or the one whose rules a consumer reads.
    pub fn of(url: &ServiceUrl) -> Self {
        Self::in_service(url.service().to_owned(), url)
    }

    /// The key in the name of a YAML rule's node, unless that is an application's rule or no rule.
    pub fn parse(node_name: &str) -> Option<Self> {
        Self::split(split_name(node_name)?.0)
    }

    /// The service's name.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// The name of the node that holds its condition routes.
    pub fn condition_node(&self) -> String {
        format!("{self}{CONDITIONS}")
    }

    /// The name of the node that holds its overrides.
    pub fn configurator_node(&self) -> String {
        format!("{self}{CONFIGURATORS}")
    }

    pub(super) fn in_service(service: String, url: &ServiceUrl) -> Self {
        Self { service, version: url.version().unwrap_or("").into(), group: url.group().unwrap_or("").into() }
    }

    pub(super) fn names(&self, url: &ServiceUrl) -> bool {
        self.service == url.service()
            && self.version == url.version().unwrap_or("")
            && self.group == url.group().unwrap_or("")
    }

    /// `[group/]interface[:version]`, the form used inside overrides.
    pub(super) fn service_key(&self) -> String {
        let slash = if self.group.is_empty() { "" } else { "/" };
        let colon = if self.version.is_empty() { "" } else { ":" };
        [&self.group, slash, &self.service, colon, &self.version].concat()
    }

    fn split(key: &str) -> Option<Self> {
        let (service, rest) = key.split_once(':')?;
        let (version, group) = rest.split_once(':')?;
        Some(Self { service: service.into(), version: version.into(), group: group.into() })
    }
}

impl fmt::Display for RuleKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.service, self.version, self.group)
    }
}

/// Exactly whom a rule is about.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    Service(RuleKey),
    Application(String),
}

impl Scope {
    pub fn named(key: &str) -> Self {
        RuleKey::split(key).map_or_else(|| Self::Application(key.into()), Self::Service)
    }

    /// Whether this is the service or the application of a provider or a consumer.
    pub fn covers(&self, url: &ServiceUrl) -> bool {
        match self {
            Self::Service(key) => key.names(url),
            Self::Application(name) => url.application() == Some(name),
        }
    }
}
