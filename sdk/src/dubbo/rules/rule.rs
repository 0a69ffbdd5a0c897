//! One rule node, parsed.

use std::sync::Arc;

use super::condition::Condition;
use super::documents::ConditionDocument;
use super::error::{MAX_BYTES, each};
use super::key::{Node, Schema, Scope};
use super::overrides::Override;
use super::tags::Tags;
use super::{RuleError, RuleKey, yaml};
use crate::dubbo::encoding::decode;
use crate::dubbo::{ServiceUrl, decode_service};

/// The rule in one node. Clones share one copy.
#[derive(Clone)]
pub struct Rule(pub(super) Arc<Parsed>);

pub(super) struct Parsed {
    pub path: String,
    pub scope: Scope,
    pub body: Body,
}

pub(super) enum Body {
    Off,
    Overrides(Vec<Arc<Override>>),
    Conditions(Vec<Arc<Condition>>),
    RouteUrl { priority: i32, conditions: Vec<Arc<Condition>> },
    Tags(Arc<Tags>),
}

impl Rule {
    /// Reads the node at this whole path. A rule that is empty or switched off is valid, and does nothing.
    pub fn parse(path: &str, data: &[u8]) -> Result<Self, RuleError> {
        let (scope, body) = match Node::at(path).ok_or(RuleError::NotARule)? {
            Node::OverrideUrl { service, name } => read_url(service, name, override_url)?,
            Node::RouteUrl { service, name } => read_url(service, name, |_, url| route_url(url))?,
            Node::Yaml { key, schema } => {
                let scope = Scope::named(key);
                let body = read_yaml(&scope, schema, data)?;
                (scope, body)
            }
        };
        Ok(Self(Arc::new(Parsed { path: path.into(), scope, body })))
    }
}

/// Shows only whom it is about, because the rest may hold passwords.
impl std::fmt::Debug for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Rule").field(&self.0.scope).finish()
    }
}

fn read_yaml(scope: &Scope, schema: Schema, data: &[u8]) -> Result<Body, RuleError> {
    Ok(match schema {
        Schema::Configurators => Body::Overrides(shared(Override::all_in(scope, &yaml::read(data)?)?)),
        Schema::Conditions => {
            let document = ConditionDocument::read(data)?;
            if document.enabled == Some(false) {
                Body::Off
            } else {
                Body::Conditions(shared(Condition::all_in(&document)?))
            }
        }
        Schema::Tags if matches!(scope, Scope::Service(_)) => {
            return Err(RuleError::Unsupported("tag rules for a service, not an application,"));
        }
        Schema::Tags => Tags::parse(data)?.map_or(Body::Off, |tags| Body::Tags(Arc::new(tags))),
    })
}

fn read_url(
    service: &str,
    name: &str,
    read: impl FnOnce(&Scope, &ServiceUrl) -> Result<Body, RuleError>,
) -> Result<(Scope, Body), RuleError> {
    if name.len() > MAX_BYTES {
        return Err(RuleError::TooLarge);
    }
    let url = ServiceUrl::from_node_name(name)?;
    let scope = Scope::Service(RuleKey::in_service(decode_service(service), &url));
    // Dubbo Admin copies YAML rules into URLs for Dubbo 2.6, and marks the copies.
    let is_off = url.flag("enabled") == Some(false) || url.param("compatible_config").is_some();
    let body = if is_off { Body::Off } else { read(&scope, &url)? };
    Ok((scope, body))
}

fn override_url(scope: &Scope, url: &ServiceUrl) -> Result<Body, RuleError> {
    match url.protocol() {
        "override" | "absent" => Ok(Body::Overrides(shared(Override::all_of(scope, url)?))),
        _ => Err(RuleError::Unsupported("configurators other than override:// and absent://")),
    }
}

fn route_url(url: &ServiceUrl) -> Result<Body, RuleError> {
    if !matches!(url.non_empty("router").unwrap_or(url.protocol()), "condition" | "route") {
        return Err(RuleError::Unsupported("routers other than conditions"));
    }
    let text = decode(url.param("rule").unwrap_or(""))?;
    let conditions = each("condition", [text], |text| Condition::parse(&text, url.flag("force") == Some(true)))?;
    let priority = url.param("priority").and_then(|priority| priority.parse().ok()).unwrap_or(0);
    Ok(Body::RouteUrl { priority, conditions: shared(conditions) })
}

fn shared<T>(parts: Vec<T>) -> Vec<Arc<T>> {
    parts.into_iter().map(Arc::new).collect()
}
