//! The YAML schemas that are edited as well as read. Fields that mean nothing here are kept in `rest`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RuleError, yaml};

type Fields = BTreeMap<String, Value>;

/// What every kind of rule starts with. Its node's name, not `scope` and `key`, says whom it is about.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_version: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Value>,
    #[serde(flatten)]
    pub rest: Fields,
}

impl Header {
    fn version(&self) -> &str {
        self.config_version.as_ref().and_then(Value::as_str).unwrap_or("")
    }

    /// Only this version has `match`.
    pub fn is_v3(&self) -> bool {
        self.version().starts_with("v3.0")
    }
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct ConditionDocument {
    #[serde(flatten)]
    pub header: Header,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<bool>,
    /// Strings, except in the schema of v3.1.
    #[serde(default, deserialize_with = "yaml::list")]
    pub conditions: Vec<Value>,
}

impl ConditionDocument {
    pub fn read(data: &[u8]) -> Result<Self, RuleError> {
        let document: Self = yaml::read(data)?;
        if document.header.version().to_ascii_lowercase().as_str() >= "v3.1" {
            return Err(RuleError::Unsupported("condition rules of configVersion v3.1 and later"));
        }
        Ok(document)
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct OverrideDocument {
    #[serde(flatten)]
    pub header: Header,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(default, deserialize_with = "yaml::list")]
    pub configs: Vec<Item>,
}

/// The `type` of items that only work around Java consumers, and that mean nothing to any other reader.
pub(super) const JAVA_ONLY: &str = "rollcall-java";

#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Item {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<String>,
    #[serde(deserialize_with = "yaml::list", skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    #[serde(deserialize_with = "yaml::list", skip_serializing_if = "Vec::is_empty")]
    pub provider_addresses: Vec<String>,
    #[serde(deserialize_with = "yaml::list", skip_serializing_if = "Vec::is_empty")]
    pub applications: Vec<String>,
    #[serde(deserialize_with = "yaml::list", skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<String>,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub selector: Option<Value>,
    pub parameters: Fields,
    #[serde(flatten)]
    pub rest: Fields,
}

impl Item {
    /// An item with a type has its own switch, and any other follows the rule's.
    pub fn is_on(&self, rule_enabled: Option<bool>) -> bool {
        match self.kind.as_deref() {
            None | Some("general") => rule_enabled != Some(false),
            Some(kind) => kind != JAVA_ONLY && self.enabled == Some(true),
        }
    }
}
